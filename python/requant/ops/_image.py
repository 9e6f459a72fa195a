"""Pools and resizes of NHWC images, and the choice among detected boxes."""

import numpy as np

from requant.ops._run import Operand, Pair, Result, ResultType, Target, enum, like, pair, run, run_many

__all__ = [
    "average_pool2d",
    "detection_postprocess",
    "l2_pool2d",
    "max_pool2d",
    "non_max_suppression_v4",
    "non_max_suppression_v5",
    "resize_bilinear",
    "resize_nearest_neighbor",
]


def average_pool2d(
    x: Operand,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: str = "valid",
    activation: str | None = None,
    target: Target = "litert",
) -> Result:
    """Return the mean of each window, not counting cells in the padding.

    `size` and `stride` are one number or (height, width); by default windows do not overlap. `padding` is
    "same" or "valid", and `activation` is None, "relu", "relu6" or "relu_n1_to_1".

    >>> average_pool2d(np.arange(8.0).reshape(1, 2, 4, 1), 2).ravel()
    array([2.5, 4.5], dtype=float32)
    """
    return _pool("AVERAGE_POOL_2D", x, size, stride, padding, activation, target)


def max_pool2d(
    x: Operand,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: str = "valid",
    activation: str | None = None,
    target: Target = "litert",
) -> Result:
    """Return the greatest value of each window. The arguments are those of `average_pool2d`."""
    return _pool("MAX_POOL_2D", x, size, stride, padding, activation, target)


def l2_pool2d(
    x: Operand,
    size: Pair,
    *,
    stride: Pair | None = None,
    padding: str = "valid",
    activation: str | None = None,
    target: Target = "litert",
) -> Result:
    """Return the root mean square of each window of floats. The arguments are those of `average_pool2d`."""
    return _pool("L2_POOL_2D", x, size, stride, padding, activation, target)


def resize_bilinear(
    x: Operand,
    size: Pair,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    target: Target = "litert",
) -> Result:
    """Interpolate `x` to `size`, (height, width).

    By default only the first pixels of input and output coincide. `align_corners` makes the last ones do so
    too, and `half_pixel_centers` aligns the images' edges instead.

    >>> resize_bilinear([[[[0.0], [3.0]]]], (1, 4), align_corners=True).ravel()
    array([0., 1., 2., 3.], dtype=float32)
    """
    options = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return run("RESIZE_BILINEAR", [x, pair(size, "size")], like(x), target, **options)


def resize_nearest_neighbor(
    x: Operand,
    size: Pair,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    target: Target = "litert",
) -> Result:
    """Resize `x` by repeating or dropping pixels. The arguments are those of `resize_bilinear`."""
    options = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    return run("RESIZE_NEAREST_NEIGHBOR", [x, pair(size, "size")], like(x), target, **options)


def non_max_suppression_v4(
    boxes: Operand,
    scores: Operand,
    max_output_size: int,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = -np.inf,
    target: Target = "litert",
) -> tuple[Result, Result]:
    """Pick `boxes`, rows of (y1, x1, y2, x2), by falling score, without those that overlap an earlier pick.

    Returns the picks' positions, padded with 0 to `max_output_size`, and their number.
    """
    inputs = [boxes, scores, max_output_size, float(iou_threshold), float(score_threshold)]
    picks, count = run_many("NON_MAX_SUPPRESSION_V4", inputs, [ResultType(np.int32)] * 2, target)
    return picks, count


def non_max_suppression_v5(
    boxes: Operand,
    scores: Operand,
    max_output_size: int,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = -np.inf,
    sigma: float = 0.0,
    target: Target = "litert",
) -> tuple[Result, Result, Result]:
    """As `non_max_suppression_v4`, but a `sigma` above 0 also lowers the scores of boxes that overlap less.

    Returns the picks' positions, their scores and their number.
    """
    inputs = [boxes, scores, max_output_size, float(iou_threshold), float(score_threshold), float(sigma)]
    kinds = [ResultType(np.int32), ResultType(np.float32), ResultType(np.int32)]
    picks, picked_scores, count = run_many("NON_MAX_SUPPRESSION_V5", inputs, kinds, target)
    return picks, picked_scores, count


def detection_postprocess(
    encodings: Operand,
    predictions: Operand,
    anchors: Operand,
    *,
    num_classes: int,
    max_detections: int = 10,
    max_classes_per_detection: int = 1,
    detections_per_class: int = 100,
    regular_nms: bool = False,
    iou_threshold: float = 0.5,
    score_threshold: float = 0.0,
    scales: tuple[float, float, float, float] = (10.0, 10.0, 5.0, 5.0),
    target: Target = "litert",
) -> tuple[Result, Result, Result, Result]:
    """Decode an SSD's outputs, as TFLite_Detection_PostProcess does, into boxes, classes, scores and a count.

    `encodings` (1, n, 4), `anchors` (n, 4) and `scales` are in the order y, x, height, width. `predictions`
    is (1, n, num_classes), or has a background class first. With `regular_nms`, a box only suppresses those
    of its own class.
    """
    options = {
        "num_classes": num_classes,
        "max_detections": max_detections,
        "max_classes_per_detection": max_classes_per_detection,
        "detections_per_class": detections_per_class,
        "use_regular_nms": regular_nms,
        "nms_iou_threshold": iou_threshold,
        "nms_score_threshold": score_threshold,
        **dict(zip(("y_scale", "x_scale", "h_scale", "w_scale"), scales, strict=True)),
    }
    boxes, classes, scores, count = run_many(
        "TFLite_Detection_PostProcess",
        [encodings, predictions, anchors],
        [ResultType(np.float32)] * 4,
        target,
        options,
    )
    return boxes, classes, scores, count


def _pool(
    op: str, x: Operand, size: Pair, stride: Pair | None, padding: str, activation: str | None, target: Target
) -> Result:
    height, width = pair(size, "size")
    stride_h, stride_w = pair(size if stride is None else stride, "stride")
    window = {"filter_height": height, "filter_width": width, "stride_h": stride_h, "stride_w": stride_w}
    return run(
        op, [x], like(x), target, padding=enum(padding), fused_activation_function=enum(activation), **window
    )

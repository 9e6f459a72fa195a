"""NON_MAX_SUPPRESSION_V4 and V5, and TFLite_Detection_PostProcess."""

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import assert_matches, assert_same
from support.graphs import const, one_op, random_values, var

f32 = np.float32


@pytest.mark.parametrize("sigma", [None, 0.0, 0.3])
@pytest.mark.parametrize(
    ("limit", "iou", "least"), [(10, 0.3, 0.0), (80, 0.1, 0.4), (60, 0.9, 0.2), (3, 0.5, 2.0)]
)
@pytest.mark.parametrize("levels", [8, 2**20])
def test_non_max_suppression(rng, sigma, limit, iou, least, levels):
    boxes, scores = rng.random((60, 4), f32), f32(rng.integers(levels, size=60) / levels)
    inputs = [var("float32", (60, 4)), var("float32", (60,)), limit, iou, least]
    picks, count = var("int32", (limit,)), var("int32", ())
    if sigma is None:
        model = one_op("NON_MAX_SUPPRESSION_V4", inputs, [picks, count])
        ours = rq.ops.non_max_suppression_v4(boxes, scores, limit, iou_threshold=iou, score_threshold=least)
    else:
        model = one_op("NON_MAX_SUPPRESSION_V5", [*inputs, sigma], [picks, var("float32", (limit,)), count])
        ours = rq.ops.non_max_suppression_v5(
            boxes, scores, limit, iou_threshold=iou, score_threshold=least, sigma=sigma
        )
    for pair in zip(ours, assert_matches(model, [boxes, scores]), strict=True):
        assert_same(*pair)


def test_a_box_without_area_is_picked_as_often_as_litert_picks_it():
    inputs = [var("float32", (3, 4)), var("float32", (3,)), 4, 0.5, 0.0]
    model = one_op("NON_MAX_SUPPRESSION_V4", inputs, [var("int32", (4,)), var("int32", ())])
    assert_matches(model, [f32([[0, 0, 1, 1], [2, 2, 2, 2], [0, 0, 1, 1]]), f32([3, 2, 1])])


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(
    ("regular", "background", "labels", "least"),
    [(False, 1, 1, 0.3), (False, 0, 3, 0.0), (False, 1, 1, 0.993), (True, 1, 1, 0.5), (True, 0, 1, 0.995)],
)
def test_detection(rng, dtype, regular, background, labels, least):
    def tensor(shape, q):
        return var(dtype, shape, q if dtype == "uint8" else None)

    encodings, predictions = tensor((1, 50, 6), (0.02, 128)), tensor((1, 50, 20 + background), (2**-8, 0))
    anchors = rng.integers(40, 200, (50, 4), np.uint8)
    # The order of one box's equal scores is left open by the reference, so only different boxes tie.
    scores = rng.permuted(np.tile(np.arange(256, dtype=np.uint8), (1, 50, 1)), axis=2)[..., : 20 + background]
    model = one_op(
        "TFLite_Detection_PostProcess",
        [encodings, predictions, const(anchors, (2**-8, 0)) if dtype == "uint8" else anchors / f32(256)],
        [var("float32", ())] * 4,
        num_classes=20,
        max_detections=12,
        max_classes_per_detection=labels,
        detections_per_class=2,
        use_regular_nms=regular,
        nms_score_threshold=least,
        nms_iou_threshold=0.4,
        y_scale=10,
        x_scale=9,
        h_scale=5,
        w_scale=4,
    )
    inputs = [random_values(rng, encodings), scores if dtype == "uint8" else scores / f32(256)]
    ((*expected, count),) = oracle.run(model.to_bytes(), [inputs])
    assert count[0] > 0
    for array in expected:
        array[0, int(count[0]) * labels :] = 0  # the reference leaves these unwritten
    for pair in zip(rq.Interpreter(model).invoke(*inputs), [*expected, count], strict=True):
        assert_same(*pair, min_db=np.inf)


def test_detection_function():
    anchors = np.float32([[0.5, 0.5, 1, 1], [0.5, 0.5, 1, 0.9], [3, 3, 2, 2]])
    predictions = np.float32([[[0.5, 0], [0, 0.75], [0.25, 0]]])
    found = rq.ops.detection_postprocess(
        np.zeros((1, 3, 4)), predictions, anchors, num_classes=2, max_detections=3
    )
    assert found[0][0, 1].tolist() == [2, 2, 4, 4]
    assert [array.tolist() for array in found[1:]] == [[[1, 0, 0]], [[0.75, 0.25, 0]], [2]]
    nothing = rq.ops.detection_postprocess(
        np.zeros((1, 0, 4)), predictions[:, :0], anchors[:0], num_classes=2
    )
    assert nothing[3].tolist() == [0]


@pytest.mark.parametrize(
    ("anchors", "options", "message"),
    [
        (2, {}, r"shape must be \[3,4\]"),
        (3, {"num_classes": 5}, "must be num_classes, 5, or one more"),
        (3, {"max_detections": -1}, "max_detections is -1"),
        (3, {"iou_threshold": 0}, "nms_iou_threshold is 0"),
    ],
)
def test_bad_detection_graphs(anchors, options, message):
    with pytest.raises(rq.ModelError, match=message):
        rq.ops.detection_postprocess(
            np.ones((1, 3, 4)), np.ones((1, 3, 2)), np.ones((anchors, 4)), **{"num_classes": 2} | options
        )


def test_bad_suppression_graphs():
    with pytest.raises(rq.ModelError, match=r"shape must be \[2\]"):
        rq.ops.non_max_suppression_v4(np.ones((2, 4)), np.ones(3), 1)
    with pytest.raises(ValueError, match="sigma is -1"):
        rq.ops.non_max_suppression_v5(np.ones((2, 4)), np.ones(2), 1, sigma=-1)

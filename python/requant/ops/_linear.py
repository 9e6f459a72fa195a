"""The operators that have weights. Images are NHWC, and weights are laid out as in a .tflite file."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from requant._model import Quantization
from requant._model.qarray import QArray
from requant.ops._run import Operand, Pair, Result, ResultType, Target, enum, operand, pair, rescaled, run

__all__ = [
    "batch_matmul",
    "conv2d",
    "conv3d",
    "conv3d_transpose",
    "depthwise_conv2d",
    "fully_connected",
    "transpose_conv2d",
]

Triple = int | tuple[int, int, int]


def conv2d(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: str = "same",
    dilation: Pair = 1,
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Convolve `x` with `weights` of shape (out_channels, height, width, in_channels / groups).

    `stride` and `dilation` are one number or (height, width), `padding` is "same" or "valid", and
    `activation` is None, "relu", "relu6" or "relu_n1_to_1".

    A QArray needs quantized weights and `output`, and gives a QArray. Its bias is a QArray or plain
    integers, in steps of the input's scale times the weights'. int16 sums have 64 bits unless the bias is
    an int32 array. A float `x` gives floats; with quantized weights it is quantized on the fly, as in a
    dynamic-range model.

    >>> conv2d(np.ones((1, 2, 3, 1)), np.ones((1, 2, 2, 1)), [0.5], padding="valid").ravel()
    array([4.5, 4.5], dtype=float32)
    """
    options = _window(stride, padding, activation) | _dilation(dilation)
    inputs = [x, weights, _needed_bias(x, weights, bias, axis=0)]
    return run("CONV_2D", inputs, rescaled(x, output), target, **options)


def depthwise_conv2d(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    *,
    stride: Pair = 1,
    padding: str = "same",
    dilation: Pair = 1,
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Convolve each channel of `x` on its own, with `weights` of shape (1, height, width, out_channels).

    Each input channel gives out_channels / in_channels consecutive outputs. The rest is as in `conv2d`.
    """
    options = _window(stride, padding, activation) | _dilation(dilation)
    options["depth_multiplier"] = _depth_multiplier(x, weights)
    inputs = [x, weights, _needed_bias(x, weights, bias, axis=3)]
    return run("DEPTHWISE_CONV_2D", inputs, rescaled(x, output), target, **options)


def transpose_conv2d(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    *,
    output_shape: Sequence[int] | None = None,
    stride: Pair = 1,
    padding: str = "same",
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """The transpose of `conv2d`, with `weights` of shape (out_channels, height, width, in_channels).

    `output_shape` is (batch, height, width, out_channels). By default each side grows by the stride, and with
    "valid" padding also by as much as the kernel exceeds the stride. The rest is as in `conv2d`.
    """
    if output_shape is None:
        output_shape = _upsampled(operand(x).shape, operand(weights).shape, pair(stride, "stride"), padding)
    inputs = [output_shape, weights, x, _bias(x, weights, bias)]
    return run("TRANSPOSE_CONV", inputs, rescaled(x, output), target, **_window(stride, padding, activation))


def conv3d(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    *,
    stride: Triple = 1,
    padding: str = "same",
    dilation: Triple = 1,
    activation: str | None = None,
    target: Target = "litert",
) -> Result:
    """Convolve float NDHWC volumes with `weights` of shape (depth, height, width, in, out)."""
    options = _volume_window(stride, padding, dilation, activation)
    return run("CONV_3D", [x, weights, bias], ResultType(np.float32), target, **options)


def conv3d_transpose(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    *,
    output_shape: Sequence[int],
    stride: Triple = 1,
    padding: str = "same",
    dilation: Triple = 1,
    activation: str | None = None,
    target: Target = "litert",
) -> Result:
    """The transpose of `conv3d`, with `weights` of shape (depth, height, width, out, in)."""
    options = _volume_window(stride, padding, dilation, activation)
    return run(
        "CONV_3D_TRANSPOSE", [output_shape, weights, x, bias], ResultType(np.float32), target, **options
    )


def fully_connected(
    x: Operand,
    weights: Operand,
    bias: Operand | None = None,
    *,
    activation: str | None = None,
    keep_num_dims: bool = False,
    asymmetric_quantize_inputs: bool = False,
    output: Quantization | None = None,
    dtype: DTypeLike | None = None,
    target: Target = "litert",
) -> Result:
    """Return ``x @ weights.T + bias``, with `x` read as rows as long as those of `weights`.

    The result is a matrix, or with `keep_num_dims` has the leading axes of `x`. `dtype` may ask for int16
    from 8-bit operands. `asymmetric_quantize_inputs` applies to a float `x` with quantized weights. The
    rest is as in `conv2d`.
    """
    kind = rescaled(x, output)
    return run(
        "FULLY_CONNECTED",
        [x, weights, _bias(x, weights, bias)],
        kind if dtype is None else ResultType(dtype, kind.quantization),
        target,
        fused_activation_function=enum(activation),
        keep_num_dims=keep_num_dims,
        asymmetric_quantize_inputs=asymmetric_quantize_inputs,
    )


def batch_matmul(
    a: Operand,
    b: Operand,
    *,
    adj_x: bool = False,
    adj_y: bool = False,
    asymmetric_quantize_inputs: bool = False,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return ``a @ b`` over broadcast leading axes. `adj_x` and `adj_y` first transpose `a` and `b`.

    QArrays need `output`. Plain int8 arrays give their exact product as int32. `asymmetric_quantize_inputs`
    applies to a float `a` with a quantized `b`.
    """
    kind = rescaled(a, output)
    return run(
        "BATCH_MATMUL",
        [a, b],
        ResultType(np.int32) if kind.dtype == np.int8 and kind.quantization is None else kind,
        target,
        adj_x=adj_x,
        adj_y=adj_y,
        asymmetric_quantize_inputs=asymmetric_quantize_inputs,
    )


def _depth_multiplier(x: Operand, weights: Operand) -> int:
    """Some runtimes trust this option, and not the shapes. Shapes that do not fit are left to the core."""
    channels, out_channels = ((operand(value).shape or (0,))[-1] for value in (x, weights))
    return out_channels // channels if channels else 1


def _bias(x: Operand, weights: Operand, bias: Operand | None) -> Operand | None:
    """Give a plain bias its scale and, if its width was left to Python or NumPy, the type for `x`."""
    if bias is None or isinstance(bias, QArray):
        return bias
    values = np.asarray(bias)
    if not isinstance(x, QArray):
        return values.astype(np.float32) if values.dtype == np.int64 else values
    if x.dtype.itemsize == 1 and values.dtype == np.int64:
        values = np.asarray(operand(values.tolist()))
    if not isinstance(weights, QArray) or values.dtype.kind != "i":
        return values
    with np.errstate(all="ignore"):
        scales = x.quantization.scales[0] * weights.quantization.scales
    return QArray(values, Quantization.unchecked(scales)) if scales.size == 1 else values


def _needed_bias(x: Operand, weights: Operand, bias: Operand | None, axis: int) -> Operand | None:
    """The same, with zeros for none: runtimes refuse or crash on a convolution without a bias."""
    shape = operand(weights).shape
    if bias is None and len(shape) == 4:
        bias = np.zeros(shape[axis], np.int64)
    return _bias(x, weights, bias)


def _window(stride: Pair, padding: str, activation: str | None) -> dict[str, int | str]:
    height, width = pair(stride, "stride")
    return {
        "stride_h": height,
        "stride_w": width,
        "padding": enum(padding),
        "fused_activation_function": enum(activation),
    }


def _dilation(dilation: Pair) -> dict[str, int | str]:
    height, width = pair(dilation, "dilation")
    return {"dilation_h_factor": height, "dilation_w_factor": width}


def _volume_window(
    stride: Triple, padding: str, dilation: Triple, activation: str | None
) -> dict[str, int | str]:
    strides, dilations = np.broadcast_to(stride, 3).tolist(), np.broadcast_to(dilation, 3).tolist()
    depth = {"stride_d": strides[0], "dilation_d_factor": dilations[0]}
    return _window(strides[1:], padding, activation) | _dilation(dilations[1:]) | depth


def _upsampled(x: Sequence[int], weights: Sequence[int], strides: tuple[int, int], padding: str) -> list[int]:
    """Keras's choice. Operands of the wrong rank pass through, for the operator to refuse."""
    sides = [
        size * stride + (max(kernel - stride, 0) if enum(padding) == "VALID" else 0)
        for size, kernel, stride in zip(x[1:], weights[1:], strides, strict=False)
    ]
    return [*x[:1], *sides, *weights[:1]]

"""Random quantized nodes, aimed at where the kernels of one runtime's family part ways.

That is at ties, at multipliers above 1, in the tails of vector loops and at the shapes that select a kernel.
`CORNERS` maps a name to a function from a generator to a model and its calls.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from support import layers, recurrent
from support.elementwise import random_q
from support.graphs import const, one_op, random_values, var
from support.layers import CONV, DENSE, DEPTHWISE, MATMUL, TRANSPOSED


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _extent(rng, high=40):
    """Often a whole number of vectors."""
    return int(pick(rng, rng.integers(1, high), rng.integers(1, high), 8 * rng.integers(1, 4)))


def _with_calls(rng, model):
    return model, [[random_values(rng, tensor) for tensor in model.inputs]]


def _convolution(rng, op, form, **options):
    square = rng.random() < 0.7
    kernel = np.array([pick(rng, 1, 2, 3, 3, 3, 3, 4, 5, 7)] * 2) if square else rng.integers(1, 6, 2)
    strides = np.array([pick(rng, 1, 1, 2, 2, 3)] * 2) if square else rng.integers(1, 4, 2)
    dilation = 1 if op == TRANSPOSED else pick(rng, 1, 1, 1, 1, 2)
    padding, span = pick(rng, "SAME", "VALID"), (kernel - 1) * dilation + 1
    least = span if padding == "VALID" else 1
    large = least + rng.integers(0, pick(rng, 1, 7, 7, 7), 2)
    small = (large - least) // strides + 1
    batch, depth, channels = pick(rng, 1, 1, 2), _extent(rng, 24), _extent(rng)
    options |= {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    if op == TRANSPOSED:
        shapes = (batch, *small, depth), (channels, *kernel, depth), (batch, *large, channels)
        return layers.make_layer(rng, op, form, *shapes, **options)
    options |= {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
    if op == DEPTHWISE:
        options["depth_multiplier"] = multiplier = pick(rng, 1, 1, 1, 2, 3)
        depth, channels = channels, channels * multiplier
        weights = (1, *kernel, channels)
    else:
        groups = pick(rng, 1, 1, 1, 1, 2)
        weights = (groups * channels, *kernel, depth)
        depth, channels = groups * depth, groups * channels
    shapes = (batch, *large, depth), weights, (batch, *small, channels)
    return layers.make_layer(rng, op, form, *shapes, **options)


def _product(rng, op, form, **options):
    rows, depth, channels = pick(rng, 1, 1, 3, 20), 2 * _extent(rng, 12), _extent(rng)
    if op == MATMUL:
        return layers.make_layer(
            rng, op, form, (2, rows, depth), (2, depth, channels), (2, rows, channels), **options
        )
    leading = pick(rng, (rows,), (1, rows))
    shapes = (*leading, depth), (channels, depth), (*leading, channels)
    return layers.make_layer(rng, op, form, *shapes, keep_num_dims=True, **options)


def _near(rng, tensor, reach):
    """Codes within `reach` of the zero point."""
    zero_point = int(tensor.quantization.zero_points[0])
    return (zero_point + rng.integers(-reach, reach, tensor.shape, endpoint=True)).astype(tensor.dtype)


def layer(op, form, rng):
    """Half have small sums and a large multiplier, where the roundings differ at every tenth output or so."""
    gain = pick(rng, None, None, 0.04, 0.17, 0.4, 1.6)
    options = {} if op == MATMUL else {"fused_activation_function": pick(rng, "NONE", "NONE", "NONE", "RELU")}
    made = (_product if op in (DENSE, MATMUL) else _convolution)(rng, op, form, gain=gain, **options)
    inputs = made.inputs(rng)
    if gain:
        made, inputs = made.holding(weights=_near(rng, made.weights, 4)), [_near(rng, made.x, 5)]
        if made.bias:
            made = made.holding(bias=rng.integers(-30, 30, made.bias.shape))
    if op != MATMUL and rng.random() < 0.15:
        made = replace(made, bias=None)
    return made.model(), [inputs]


def near_ties(op, form, rng):
    """Shows the precision in which the multiplier is formed."""
    made, x = layers.boundary_case(rng, op, form, channels=64)
    return made.model(), [[x]]


def _scale_pair(rng, dtype):
    """Two quantizations, sometimes with scales in a simple ratio, which gives exact ties."""
    first, second = random_q(rng, dtype, 8), random_q(rng, dtype, pick(rng, 1, 8, 8, 50))
    return first, pick(rng, second, second, (first[0] * pick(rng, 0.25, 0.5, 2, 4), second[1]))


def binary(op, dtype, rng):
    shape = (pick(rng, 1, 3), _extent(rng), _extent(rng), _extent(rng))
    shapes = [shape, shape]
    if rng.random() < 0.6:
        shapes = [tuple(pick(rng, extent, extent, 1) for extent in shape) for _ in range(2)]
    qa, qb = _scale_pair(rng, dtype)
    span = 16 if op != "MUL" else qa[0] * qb[0] * 2.0 ** (2 * np.iinfo(dtype).bits - 3)
    output = random_q(rng, dtype, span)
    if op != "MUL" and rng.random() < 0.5:  # so close to ties that the operands' last bits decide
        qb = (qa[0] * pick(rng, 0.1, 0.3, 1 / 6, 0.05), qb[1])
        output = (qa[0] * pick(rng, 0.2, 1, 2), output[1])
    result = var(dtype, np.broadcast_shapes(*shapes), output)
    options = {} if op == "MUL" else {"pot_scale_int16": False}
    return _with_calls(
        rng, one_op(op, [var(dtype, shapes[0], qa), var(dtype, shapes[1], qb)], [result], **options)
    )


def requantize(source, result, rng):
    shape, q = (3, _extent(rng)), random_q(rng, source, 8)
    scale, zero_point = random_q(rng, result, pick(rng, 2, 20, 60))
    output = (pick(rng, scale, q[0] * pick(rng, 2, 4, 8)), zero_point)
    return _with_calls(rng, one_op("QUANTIZE", [var(source, shape, q)], [var(result, shape, output)]))


def quantize(dtype, rng):
    shape, q = (_extent(rng),), random_q(rng, dtype, 8)
    halves = (rng.integers(-100, 100, shape) + 0.5) * q[0]
    return one_op("QUANTIZE", [var("float32", shape)], [var(dtype, shape, q)]), [[halves.astype(np.float32)]]


def unary(op, dtype, rng):
    shape, (q, output) = (101, _extent(rng)), _scale_pair(rng, dtype)
    options = {"alpha": pick(rng, 0.1, 0.25, 0.3)} if op == "LEAKY_RELU" else {}
    if op in ("LOGISTIC", "TANH"):
        low, span = int(np.iinfo(dtype).min), 1 if op == "LOGISTIC" else 2
        output = (2.0**-15, 0) if dtype == "int16" else (span / 256, low + 128 * (span - 1))
    return _with_calls(rng, one_op(op, [var(dtype, shape, q)], [var(dtype, shape, output)], **options))


def softmax(dtype, rng):
    shape = (200, _extent(rng, 70))
    output = (2.0**-15, 0) if dtype == "int16" else (2.0**-8, int(np.iinfo(dtype).min))
    x = var(dtype, shape, random_q(rng, dtype, pick(rng, 2, 8, 30)))
    return _with_calls(rng, one_op("SOFTMAX", [x], [var(dtype, shape, output)], beta=pick(rng, 1.0, 0.7)))


def reduction(op, dtype, rng):
    shape, (q, output) = (9, pick(rng, 1, 2, 3), pick(rng, 1, 2, 4), _extent(rng)), _scale_pair(rng, dtype)
    axes, keep = pick(rng, (1, 2), (1, 2), (2, 1), (3,)), pick(rng, True, True, False)
    result = var(dtype, np.zeros(shape).sum(axes, keepdims=keep).shape, pick(rng, output, output, q))
    return _with_calls(rng, one_op(op, [var(dtype, shape, q), list(axes)], [result], keep_dims=keep))


def pool(op, dtype, rng):
    size, stride, channels = pick(rng, 2, 3, 5), pick(rng, 1, 2), _extent(rng)
    q, side = random_q(rng, dtype, 20), -(-7 // stride)
    options = {"filter_height": size, "filter_width": size, "stride_h": stride, "stride_w": stride}
    options["fused_activation_function"] = pick(rng, "NONE", "RELU6")
    x, y = var(dtype, (2, 7, 7, channels), q), var(dtype, (2, side, side, channels), q)
    return _with_calls(rng, one_op(op, [x], [y], padding="SAME", **options))


def resize(op, dtype, rng):
    sides, channels, q = rng.integers(1, 8, 2), _extent(rng, 10), random_q(rng, dtype, 8)
    resized = pick(rng, 2 * sides, 8 * sides, *rng.integers(1, 30, (3, 2)))
    options = pick(
        rng, {}, {"align_corners": True}, {"half_pixel_centers": True}, {"half_pixel_centers": True}
    )
    x, y = var(dtype, (1, *sides, channels), q), var(dtype, (1, *resized, channels), q)
    return _with_calls(rng, one_op(op, [x, const(resized.astype(np.int32))], [y], **options))


def lstm(dtype, rng):
    options = {"time_major": pick(rng, False, True), "cell_clip": pick(rng, 10.0, 10.0, 2.0, 0.0)}
    model = recurrent.integer_lstm(rng, exponent=pick(rng, -11, -12, -14), dtype=dtype, **options)
    return model, recurrent.calls(rng, model, 2)


def svdf(dtype, rng):
    q_state = (0.11, pick(rng, 0, 0, -4)) if dtype == "int8" else (pick(rng, 3.7e-4, 2e-3), 0)
    model = recurrent.integer_svdf(rng, units=5, dtype=dtype, batch=20, q_state=q_state)
    return model, recurrent.calls(rng, model, 6)


def _corners():
    for op in (CONV, DEPTHWISE, TRANSPOSED, DENSE, MATMUL):
        forms = (
            ["int8", "int16x16"] if op == MATMUL else ["uint8", "int8", "int8-channels", "int16x8-channels"]
        )
        if op in (CONV, DENSE):
            forms += ["int8x4", "int16x8", "int16x8-narrow"]
        if op == TRANSPOSED:
            forms += ["int16x8-narrow-channels"]
        for form in forms:
            yield f"{op} {form}", partial(layer, op, form)
        yield f"{op} int8 near-ties", partial(near_ties, op, "int8")
    for dtype in ("int8", "uint8", "int16"):
        for make, ops in [
            (binary, ["ADD", "SUB", "MUL"]),
            (
                unary,
                ["RELU", "LEAKY_RELU", "LOGISTIC", "TANH"] + ([] if dtype == "int16" else ["HARD_SWISH"]),
            ),
            (reduction, ["MEAN", "SUM"]),
            (pool, ["AVERAGE_POOL_2D", "MAX_POOL_2D"]),
            (resize, ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]),
        ]:
            yield from ((f"{op} {dtype}", partial(make, op, dtype)) for op in ops)
        yield f"SOFTMAX {dtype}", partial(softmax, dtype)
        yield f"QUANTIZE float32 to {dtype}", partial(quantize, dtype)
        for source in ("int8", "uint8", "int16"):
            yield f"QUANTIZE {source} to {dtype}", partial(requantize, source, dtype)
    for dtype in ("int8", "int16"):
        yield f"LSTM {dtype}", partial(lstm, dtype)
        yield f"SVDF {dtype}", partial(svdf, dtype)


CORNERS = dict(_corners())

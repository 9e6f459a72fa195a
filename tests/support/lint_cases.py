"""Small models whose defaults are healthy, so that one argument plants one fault."""

import numpy as np

import requant as rq
from requant._model import Builder
from support.graphs import const, one_op, var

raw = rq.Quantization.unchecked
PROBABILITY = (1 / 256, -128)


def causes(model, target=None):
    return [finding.cause for finding in rq.lint(model, target)]


def codes(q=(0.1, 0), dtype="int8", shape=(1, 64)):
    return var(dtype, shape, q)


def unary(op, x=(0.1, 0), y=(0.1, 0), dtype="int8", shape=(1, 64), **options):
    return one_op(op, [codes(x, dtype, shape)], [codes(y, dtype, shape)], **options)


def binary(op, a=(0.1, 0), b=(0.1, 0), y=(0.2, 0), dtype="int8", shape=(1, 64), **options):
    return one_op(op, [codes(a, dtype, shape), codes(b, dtype, shape)], [codes(y, dtype, shape)], **options)


def filters(shape, dtype=np.int8):
    return np.random.default_rng(0).integers(-127, 128, shape).astype(dtype)


def layer(
    op="CONV_2D", *, x=(0.5, 3), w=(0.01, 0), b=(0.005, 0), y=(2.0, 0), weights=None, bias=(10, -20, 30),
    dtype="int8", y_dtype=None, weight_type=None, bias_type="int32", **options,
):  # fmt: skip
    """A layer with three output channels. Its tensors are the input, the weights, the bias and the output."""
    if weights is None:
        weights = filters(
            {"FULLY_CONNECTED": (3, 8), "DEPTHWISE_CONV_2D": (1, 2, 2, 3)}.get(op, (3, 2, 2, 3))
        )
    if dtype == "float32":
        x, y, b, bias_type = None, None, None, dtype
    x_shape, y_shape = (1, 4, 4, 3), (1, 4, 4, 3)
    if op == "FULLY_CONNECTED":
        x_shape, y_shape = (1, weights.shape[1]), (1, 3)
    else:
        options = {"padding": "SAME", "stride_h": 1, "stride_w": 1} | options
    if op == "DEPTHWISE_CONV_2D":
        options["depth_multiplier"] = 1
    inputs = [var(dtype, x_shape, x), const(weights, w, weight_type), const(bias, b, bias_type)]
    if op == "TRANSPOSE_CONV":
        inputs = [list(y_shape), inputs[1], inputs[0], inputs[2]]
    return one_op(op, inputs, [var(y_dtype or dtype, y_shape, y)], **options)


def chain(*steps, start=(0.1, 0)):
    """Each step is (op, the output's quantization or None for float32, and any further constant input)."""

    def describe(q):
        return ("int8", (1, 8), rq.Quantization(*q)) if q else ("float32", (1, 8))

    builder = Builder()
    x = builder.input(*describe(start))
    for op, q, *constants in steps:
        others = [x if c == "itself" else builder.constant(c.data, c.quantization) for c in constants]
        y = builder.tensor(*describe(q))
        builder.node(op, [x, *others], [y])
        x = y
    return builder.model([x])

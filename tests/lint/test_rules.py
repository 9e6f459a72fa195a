"""Each rule for all targets has a model that trips it, and a near twin that does not."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.graphs import const, one_op, var
from support.lint_cases import PROBABILITY, binary, causes, chain, codes, filters, layer, raw, unary


def per_channel(*scales, axis=0, zero_point=0, **fields):
    biases = raw(np.float32(0.5) * np.float32(scales), axis=0) if len(scales) == 3 else None
    return layer(w=raw(scales, zero_point, axis), b=biases, **fields)


def with_filter(channel, value):
    weights = filters((3, 2, 2, 3))
    weights[channel] = value
    return weights


def deep(depth, dtype="int8", **fields):
    weights = np.full((3, depth), 127, np.int8)
    return layer("FULLY_CONNECTED", x=(0.5, 0), weights=weights, bias=(0, 0, 0), dtype=dtype, **fields)


def mean(count):
    return one_op("MEAN", [codes(dtype="int16", shape=(1, count)), [1]], [codes(dtype="int16", shape=(1,))])


def join(other, dtype="int8"):
    inputs = [codes((0.1, 5), dtype), codes(other, dtype)]
    return one_op("CONCATENATION", inputs, [codes((0.1, 5), dtype, (2, 64))])


def padded(value):
    return one_op("PADV2", [codes(), [[0, 0], [1, 0]], const(np.int8(3), value)], [codes(shape=(1, 65))])


def divided_by(*divisors):
    return one_op("DIV", [codes(shape=(2,)), const(np.int8(divisors), (0.1, 3))], [codes(shape=(2,))])


def divided_by_square_plus(epsilon):
    builder, shape = Builder(), (1, 8)
    x = builder.input("int8", shape, rq.Quantization(0.1))
    square, total = (builder.tensor("int8", shape, rq.Quantization(0.1, -128)) for _ in range(2))
    y = builder.tensor("int8", shape, rq.Quantization(1e-3))
    builder.node("MUL", [x, x], [square])
    builder.node("ADD", [square, builder.constant(np.int8([100]), rq.Quantization(epsilon / 100))], [total])
    builder.node("DIV", [x, total], [y])
    return builder.model([y])


def softmax(y, dtype="int8"):
    return unary("SOFTMAX", y=y, dtype=dtype, beta=1.0)


Q = (0.1, 0)
TO_FLOAT, TO_CODES = ("DEQUANTIZE", None), ("QUANTIZE", Q)

# name: (cause, tensor, channel, faulty, healthy)
CASES = {
    "zero scale": ("illegal-scale", 0, None, layer(x=raw(0.0)), layer()),
    "negative scale": ("illegal-scale", 3, None, layer(y=raw(-2.0)), layer()),
    "infinite scale": ("illegal-scale", 1, None, unary("RELU", y=raw(np.inf)), unary("RELU")),
    "subnormal scale": ("illegal-scale", 1, 2, per_channel(0.01, 0.01, 1e-40), per_channel(0.01, 0.01, 0.02)),
    "NaN scale": ("illegal-scale", 1, 1, per_channel(0.01, np.nan, 0.01), per_channel(0.01, 0.02, 0.01)),
    "zero scale that is only cast": (
        "illegal-scale", 0, None,
        one_op("DEQUANTIZE", [codes(raw(0.0))], [codes(None, "float32")]),
        one_op("CAST", [codes(raw(0.0))], [codes(raw(0.0), "float32")]),
    ),
    "no scale": ("missing-quantization", 1, None, layer(w=None), binary("ADD", None, None, None, "int16")),
    "too few scales": ("scale-count", 1, None, per_channel(0.01, 0.02), per_channel(0.01, 0.02, 0.03)),
    "no such axis": ("scale-count", 1, None, per_channel(0.01, 0.02, 0.03, axis=4), layer()),
    "wrong axis": (
        "scale-count", 1, None,
        per_channel(0.01, 0.02, 0.03, axis=3), per_channel(0.01, 0.02, 0.03, axis=3, op="DEPTHWISE_CONV_2D"),
    ),
    "zero point out of type": ("illegal-zero-point", 0, None, layer(x=(0.5, 128)), layer(x=(0.5, 127))),
    "int16 zero point": (
        "illegal-zero-point", 0, None, unary("RELU", (0.1, 1), dtype="int16"), unary("RELU", (0.1, 1)),
    ),
    "weight zero point": (
        "illegal-zero-point", 1, 1,
        per_channel(0.01, 0.01, 0.01, zero_point=[0, 4, 0]),
        layer(w=(0.01, 4), dtype="uint8", weight_type="uint8"),
    ),
    "bias zero point": ("illegal-zero-point", 2, None, layer(b=(0.005, 1)), layer()),
    "bias scale": ("bias-scale", 2, None, layer(b=(0.0051, 0)), layer(b=(0.0050001, 0))),
    "one bias scale": (
        "bias-scale", 2, 2, layer(b=raw([0.005, 0.005, np.nan], axis=0)), layer(b=raw([0.005] * 3, axis=0)),
    ),
    "saturated bias": ("saturated-bias", 2, 1, layer(bias=(0, -(2**30), 0)), layer(bias=(0, -(2**29), 0))),
    "zero filter": ("dead-filter", 1, 1, layer(weights=with_filter(1, 0)), layer(weights=with_filter(1, 1))),
    "zero filter with a zero scale": (
        "dead-filter", 1, 2, per_channel(0.01, 0.01, 0, weights=with_filter(2, 0)), layer(),
    ),
    "faint filter": ("dead-filter", 1, 0, per_channel(1e-12, 0.01, 0.01), per_channel(1e-4, 0.01, 0.01)),
    # 2^31 / (128 * 127) = 132104.06 and 2^31 / (32768 * 127) = 516.03
    "int8 sum": ("accumulator-overflow", 3, 0, deep(132105), deep(132104)),
    "int16 sum": ("accumulator-overflow", 3, 0, deep(517, "int16"), deep(516, "int16")),
    "int16 sum in 64 bits": (
        "accumulator-overflow", 3, 0, deep(600, "int16"), deep(600, "int16", bias_type="int64"),
    ),
    "long mean": ("accumulator-overflow", 2, None, mean(2**16 + 1), mean(2**16)),
    "large multiplier": ("multiplier-range", 3, None, layer(y=(1e-5, 0)), layer(y=(1e-3, 0))),
    "vanishing multiplier": ("multiplier-range", 3, None, layer(y=(1e9, 0)), layer(y=(100.0, 0))),
    "MUL that wraps": (
        "multiplier-range", 2, None, binary("MUL", y=(1e-8, 0)), binary("MUL", y=(1e-6, 0)),
    ),
    "HARD_SWISH": (
        "multiplier-range", 1, None, unary("HARD_SWISH", y=(7e-4, 0)), unary("HARD_SWISH", y=(8e-4, 0)),
    ),
    "RESHAPE": (
        "quantization-changed", 1, None,
        unary("RESHAPE", y=(0.1, 1), new_shape=(1, 64)), unary("RESHAPE", new_shape=(1, 64)),
    ),
    "CONCATENATION": ("quantization-changed", 2, None, join((0.2, 5)), join((0.2, 5), "uint8")),
    "pad value": ("quantization-changed", 3, None, padded((0.2, 0)), padded(Q)),
    "SOFTMAX": ("fixed-output-range", 1, None, softmax((1 / 255, -128)), softmax(PROBABILITY)),
    "int16 SOFTMAX": (
        "fixed-output-range", 1, None, softmax((2**-16, 0), "int16"), softmax((2**-15, 0), "int16"),
    ),
    "LOGISTIC": (
        "fixed-output-range", 1, None, unary("LOGISTIC", y=(1 / 256, 0)), unary("LOGISTIC", y=PROBABILITY),
    ),
    "TANH": ("fixed-output-range", 1, None, unary("TANH", y=(1 / 64, 0)), unary("TANH", y=(1 / 128, 0))),
    "LOG_SOFTMAX": (
        "fixed-output-range", 1, None, unary("LOG_SOFTMAX"), unary("LOG_SOFTMAX", y=(1 / 16, 127)),
    ),
    "L2_NORMALIZATION": (
        "fixed-output-range", 1, None,
        unary("L2_NORMALIZATION", y=(1 / 128, 0), dtype="uint8"),
        unary("L2_NORMALIZATION", y=(1 / 128, 128), dtype="uint8"),
    ),
    "RSQRT": ("input-domain", 0, None, unary("RSQRT", (0.1, -127)), unary("RSQRT", (0.1, -128))),
    "LOG": (
        "input-domain", 2, None, chain(("ABS", Q), ("NEG", Q), ("LOG", Q)), chain(("RELU", Q), ("LOG", Q)),
    ),
    "SQRT in float": (
        "input-domain", 1, None, chain(TO_FLOAT, ("SQRT", None)), chain(("SQRT", None), start=None),
    ),
    "constant divisor": ("input-domain", 1, None, divided_by(3, 4), divided_by(2, 4)),
    "lost epsilon": ("input-domain", 2, None, divided_by_square_plus(1e-3), divided_by_square_plus(0.1)),
    "float island": (
        "float-island", 2, None, chain(TO_FLOAT, ("SIN", None), TO_CODES), chain(TO_FLOAT, ("SIN", None)),
    ),
    "unknown operator": ("cannot-run", None, None, unary("Mystery"), unary("RELU")),
    "wrong arity": ("cannot-run", None, None, unary("ADD"), binary("ADD")),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_found_and_its_twin_is_clean(name):
    cause, tensor, channel, faulty, healthy = CASES[name]
    assert [(f.cause, f.tensor, f.channel) for f in rq.lint(faulty)] == [(cause, tensor, channel)]
    assert rq.lint(healthy) == []


@pytest.mark.parametrize(("depth", "wraps"), [(516, False), (517, True)])
def test_the_worst_case_of_a_sum_is_real(depth, wraps):
    (y,) = rq.Interpreter(deep(depth, "int16"), "tflm").invoke(np.full((1, depth), -32768, np.int16))
    assert (y > 0).all() == wraps


def test_a_bias_of_zeros_may_serve_layers_of_different_scales():
    def two_layers(bias):
        builder = Builder()
        x, y, z = (builder.tensor("int8", (1, 3), rq.Quantization(scale)) for scale in (0.5, 2.0, 9.0))
        builder.inputs.append(x)
        weights = builder.constant(filters((3, 3)), rq.Quantization(0.01))
        shared = builder.constant(np.int32(bias), rq.Quantization(0.005))
        builder.node("FULLY_CONNECTED", [x, weights, shared], [y])
        builder.node("FULLY_CONNECTED", [y, weights, shared], [z])
        return builder.model([z])

    assert causes(two_layers([0, 0, 0])) == []
    assert [(f.cause, f.node) for f in rq.lint(two_layers([0, 1, 0]))] == [("bias-scale", 1)]


def test_a_softmax_that_widens_has_its_own_range():
    def widening(q):
        return one_op("SOFTMAX", [codes(shape=(1, 600))], [var("int16", (1, 600), q)], beta=1.0)

    assert causes(widening((2**-16, -32768))) == []
    assert causes(widening((2**-15, 0))) == ["fixed-output-range"]

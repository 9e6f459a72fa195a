"""SOFTMAX and LOG_SOFTMAX."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import requant as rq
from support.arithmetic import away
from support.check import assert_matches, assert_same, target_warns
from support.graphs import one_op, random_values, var

f32 = np.float32
PROBABILITY = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0), "float32": None}
LOGARITHM = {"int8": (1 / 16, 127), "uint8": (1 / 16, 255), "float32": None}
CASES = [
    ((300, 2), 0.03),
    ((3, 50, 12), 0.11),
    ((40, 197), 0.06),
    ((2, 1001), 0.3),
    ((9, 1), 0.1),
    ((20, 33), 40),
]


def logits(dtype, shape, scale):
    return var(dtype, shape, {"float32": None, "int16": (scale / 256, 0)}.get(dtype, (scale, 17)))


def softmax(values):
    weights = np.exp(values - values.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("target", ["litert", "tflite", "tflm", "xnnpack"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int8 to int16"])
def test_quantized_softmax(rng, target, dtype):
    source, _, wider = dtype.partition(" to ")
    fall_back = {"oracle": "litert", "warns": "no working"} if (target, dtype) == ("tflm", "uint8") else {}
    for (shape, scale), beta in zip(CASES, [1, 0.7, 1, 1.3, 1, 1], strict=True):
        x = logits(source, shape, scale)
        y = var(wider, shape, (2**-16, -32768)) if wider else var(source, shape, PROBABILITY[source])
        assert_matches(one_op("SOFTMAX", [x], [y], beta=beta), random_values(rng, x), target, **fall_back)


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("op", ["SOFTMAX", "LOG_SOFTMAX"])
def test_a_mask_of_two_classes(op, target, dtype):
    result, options = (PROBABILITY, {"beta": 1.0}) if op == "SOFTMAX" else (LOGARITHM, {})
    x, y = logits(dtype, (256, 256, 2), 0.04), var(dtype, (256, 256, 2), result[dtype])
    every_pair = np.stack(np.indices((256, 256)), -1).astype(dtype)
    assert_matches(one_op(op, [x], [y], **options), every_pair, target)


@pytest.mark.parametrize("beta", [1, 0.2, 30, -1])
def test_float_softmax(rng, beta):
    for shape in (5, 3), (2, 3, 8), (7, 99), (0, 4):
        x = var("float32", shape)
        values = 4 * random_values(rng, x)
        values[::2, ..., 0] = -1e9 if beta > 0 else 0
        assert_matches(one_op("SOFTMAX", [x], [x], beta=beta), values, min_db=110)


def test_float_softmax_of_infinities_and_nan(rng):
    values = rng.standard_normal((5, 19)).astype(f32)
    values[0, 3], values[1, 18], values[2, 0], values[3] = -np.inf, np.nan, np.inf, -np.inf
    x = var("float32", values.shape)
    assert_matches(one_op("SOFTMAX", [x], [x], beta=1), values)


@pytest.mark.parametrize(
    ("target", "dtypes"),
    [("litert", "float32 int8 uint8"), ("tflite", "int8 uint8"), ("tflm", "int8"), ("xnnpack", "int8 uint8")],
)
def test_log_softmax(rng, target, dtypes):
    for dtype in dtypes.split():
        for shape, scale in [*CASES, ((30, 300), 0.001)]:
            x = logits(dtype, shape, scale)
            model = one_op("LOG_SOFTMAX", [x], [var(dtype, shape, LOGARITHM[dtype])])
            assert_matches(model, random_values(rng, x), target)


@pytest.mark.parametrize(("dtype", "length"), [("int8", 600), ("uint8", 5000), ("int16", 70_000)])
def test_rows_whose_sum_overflows_on_the_targets(rng, isa, dtype, length):
    x = rq.QArray(rng.integers(0, 3, (2, length)).astype(dtype), rq.Quantization(1e-4, 0))
    expected = softmax(x.dequantize().astype(np.float64))
    y = rq.ops.softmax(x)
    assert_allclose(y.dequantize(), expected, atol=0.51 * y.quantization.scale)
    if dtype != "int16":
        assert_allclose(rq.ops.log_softmax(x).dequantize(), np.log(expected), atol=0.51 / 16)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("scale", [1e-30, 1e-9, 7.0, 1e30])
def test_extreme_scales(isa, dtype, scale):
    limits = np.iinfo(dtype)
    x = rq.QArray(np.array([limits.min, limits.max, 0, 1] * 4, dtype), rq.Quantization(scale, 0))
    with target_warns("SOFTMAX", when=scale > 5 if dtype == "int16" else scale < 2**-26):
        assert_allclose(rq.ops.softmax(x).dequantize(), softmax(x.codes * scale), atol=1e-4)


@pytest.mark.parametrize("op", ["SOFTMAX", "LOG_SOFTMAX"])
def test_luci_calls_the_optimized_kernels(rng, op):
    x = logits("uint8", (200, 30), 0.04)
    y = var("uint8", x.shape, (PROBABILITY if op == "SOFTMAX" else LOGARITHM)["uint8"])
    model = one_op(op, [x], [y], **({"beta": 1} if op == "SOFTMAX" else {}))
    assert_matches(model, random_values(rng, x), "luci", oracle="builtin")


def test_onert_micro_computes_in_float(rng):
    x = logits("int8", (2000, 10), 0.02)
    codes = random_values(rng, x)
    real = (codes.astype(f32) - 17) * f32(0.02)
    weights = np.exp((real - real.max(1, keepdims=True)).astype(np.float64)).astype(f32)
    expected = away(weights / weights.cumsum(1)[:, -1:] / f32(0.003)) - 100
    model = one_op("SOFTMAX", [x], [var("int8", x.shape, (0.003, -100))], beta=1)
    assert_array_equal(rq.Interpreter(model, "onert-micro").invoke(codes)[0], expected.clip(-128, 127))


def test_threads_share_out_rows(rng):
    x = logits("int8", (300, 196), 0.05)
    model, codes = (
        one_op("SOFTMAX", [x], [var("int8", x.shape, PROBABILITY["int8"])], beta=1),
        random_values(rng, x),
    )
    assert_array_equal(
        rq.Interpreter(model, threads=3).invoke(codes), rq.Interpreter(model, threads=1).invoke(codes)
    )


def test_functions(rng):
    x = rng.standard_normal((3, 11)).astype(f32)
    assert_same(rq.ops.softmax(x, beta=2), softmax(2 * x))
    assert_same(rq.ops.log_softmax(x), np.log(softmax(x)))


@pytest.mark.parametrize(
    ("op", "x", "y", "options", "message"),
    [
        ("SOFTMAX", var("float32", ()), var("float32", ()), {}, "rank must be 1"),
        ("SOFTMAX", var("int8", (2,), (1.0, 0)), var("int8", (2,), (0.5, 0)), {}, "must be 1/256 and -128"),
        ("SOFTMAX", var("int8", (2,), (1.0, 0)), var("uint8", (2,), (0.5, 0)), {}, "one of int8, int16"),
        ("SOFTMAX", var("uint8", (2,), (1.0, 0)), var("uint8", (2,), (0.5, 0)), {"beta": -1}, "beta is -1"),
        (
            "LOG_SOFTMAX",
            var("int8", (2,), (1.0, 0)),
            var("int8", (2,), (1 / 16, 0)),
            {},
            "must be 1/16 and 127",
        ),
    ],
)
def test_bad_graphs(op, x, y, options, message):
    with pytest.raises(rq.ModelError, match=message):
        rq.Interpreter(one_op(op, [x], [y], **options))

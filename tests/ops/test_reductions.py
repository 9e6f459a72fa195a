"""MEAN, SUM, the REDUCE operators, CUMSUM and SEGMENT_SUM."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import requant as rq
from support.arithmetic import away, rescale_double
from support.check import assert_matches, assert_same, target_warns
from support.graphs import one_op, random_values, var

f32 = np.float32

# Between them: the last axis, a middle one, scattered and repeated axes, all, none, and narrow channels.
LAYOUTS = [
    ((2, 7, 7, 150), [1, 2], False),
    ((3, 3, 4, 20), [2, 1], True),
    ((1, 70, 37), [-1], True),
    ((2, 3, 4, 5, 3), [0, 2, -1, 2], False),
    ((2, 30, 3), [1], False),
    ((4, 5), [0, 1], False),
    ((4, 5), [], False),
]


def quantization(rng, dtype, gain=1):
    if dtype not in ("int8", "uint8", "int16"):
        return None
    middle = 128 if dtype == "uint8" else 0
    return gain * rng.uniform(0.02, 0.05), 0 if dtype == "int16" else middle + int(rng.integers(-20, 20))


def reduction(op, x, axes, keep, q, constant_axes=True):
    shape = np.zeros(x.shape).sum(tuple({axis % len(x.shape) for axis in axes}), keepdims=keep).shape
    given = np.array(axes, np.int32) if constant_axes else var("int32", (len(axes),))
    return one_op(op, [x, given], [var(x.type, shape, q)], keep_dims=keep)


def quantized(rng, dtype, shape):
    return rq.QArray(random_values(rng, var(dtype, shape)), rq.Quantization(*quantization(rng, dtype)))


@pytest.mark.parametrize(
    ("op", "target", "dtypes"),
    [
        ("MEAN", "litert", "float32 int8 uint8 int16 int32"),
        ("MEAN", "tflite", "int8 uint8 int16"),
        ("MEAN", "tflm", "int8 int16"),
        ("MEAN", "xnnpack", "float32 int8 uint8 int16"),
        ("SUM", "litert", "float32 int8 uint8 int16 int32 int64"),
        ("SUM", "tflite", "uint8"),
        ("SUM", "tflm", "int8 int16"),
        ("SUM", "xnnpack", "float32 int8 uint8 int16"),
    ],
)
def test_means_and_sums(rng, op, target, dtypes):
    for dtype in dtypes.split():
        for shape, axes, keep in LAYOUTS:
            x = var(dtype, shape, quantization(rng, dtype))
            model = reduction(op, x, axes, keep, quantization(rng, dtype, 6 if op == "SUM" else 0.5))
            assert_matches(model, random_values(rng, x), target)


@pytest.mark.parametrize("target", ["litert", "tflm", "xnnpack"])
@pytest.mark.parametrize("length", [2, 6, 49])
def test_mean_of_every_sum(rng, target, length):
    """With equal scales and an even length, many of them are ties."""
    sums = np.arange(-128 * length, 127 * length + 1)
    codes = ((sums[:, None] + np.arange(length)) // length).astype(np.int8)
    for scale in 0.03, 0.0171:
        assert_matches(
            reduction("MEAN", var("int8", codes.shape, (0.03, -7)), [1], False, (scale, 4)), codes, target
        )


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize(("op", "dtype"), [("MEAN", "int8"), ("MEAN", "uint8"), ("SUM", "uint8")])
def test_axes_given_at_run_time(rng, target, op, dtype):
    x = var(dtype, (2, 3, 2, 400), quantization(rng, dtype))
    for keep in False, True:
        model = reduction(op, x, [1, 2], keep, quantization(rng, dtype, 2), constant_axes=False)
        assert_matches(model, [[random_values(rng, x), np.int32(axes)] for axes in ([1, 2], [0, 1])], target)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_signed_sums_are_right_where_tensorflow_gets_them_wrong(rng, dtype):
    x = var(dtype, (40, 9), quantization(rng, dtype))
    model = reduction("SUM", x, [1], False, quantization(rng, dtype, 4))
    assert_matches(model, random_values(rng, x), "tflite", oracle="litert", warns="no working SUM")


@pytest.mark.parametrize("pairs", [1, 4])
def test_int16_sum_past_32_bits(isa, pairs):
    x = rq.QArray(np.tile(np.int16([32767, -32768]), (70_001, pairs)), rq.Quantization(0.5, 0))
    assert_array_equal(rq.ops.mean(x, 0).codes, [32767, -32768] * pairs)


def test_rank_8_and_threads(rng, isa):
    x = rng.integers(-99, 99, (2, 3, 20, 1, 5, 2, 9, 30)).astype(f32)
    for axes in [2, 3, 4], [7], [0, 4, 6]:
        model = reduction("SUM", var("float32", x.shape), axes, False, None)
        assert_array_equal(rq.Interpreter(model, threads=3).invoke(x)[0], x.sum(tuple(axes)))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize("op", ["REDUCE_MAX", "REDUCE_MIN"])
def test_extremes(rng, op, dtype):
    q = quantization(rng, dtype)
    for shape, axes, keep in [*LAYOUTS[1:5], ((3, 0), [1], False)]:
        x = var(dtype, shape, q)
        assert_matches(reduction(op, x, axes, keep, q), random_values(rng, x))


@pytest.mark.parametrize(("op", "fraction"), [("REDUCE_ANY", 0.05), ("REDUCE_ALL", 0.95)])
def test_any_and_all(rng, op, fraction):
    for shape, axes, keep in [*LAYOUTS[1:], ((3, 0), [1], False)]:
        assert_matches(reduction(op, var("bool", shape), axes, keep, None), rng.random(shape) < fraction)


@pytest.mark.parametrize(
    ("dtype", "q", "output"),
    [
        ("float32", None, None),
        ("int32", None, None),
        ("int64", None, None),
        ("int8", (0.01, 3), (0.004, -9)),
        ("int16", (4e-5, 0), (3e-5, 0)),
    ],
)
def test_product(rng, dtype, q, output):
    x = var(dtype, (2, 50, 3), q)
    for axes in [2], [0], [0, 2]:
        assert_matches(reduction("REDUCE_PROD", x, axes, False, output), random_values(rng, x))


@pytest.mark.parametrize("target", ["litert", "builtin", "xnnpack"])
@pytest.mark.parametrize(("dtype", "scale"), [("int8", 0.02), ("int16", 4e-5)])
def test_a_product_of_one_factor(rng, dtype, scale, target):
    x = var(dtype, (2, 1, 3), (scale, 0))
    assert_matches(reduction("REDUCE_PROD", x, [1], False, (2 * scale, 0)), random_values(rng, x), target)


@pytest.mark.parametrize("op", ["MEAN", "SUM", "REDUCE_PROD"])
def test_empty_and_scalar_inputs(op):
    for shape, axes in ((2, 0, 3), [1]), ((0, 3), [1]), ((), []):
        assert_matches(reduction(op, var("float32", shape), axes, False, None), np.full(shape, 3, f32))


def test_onert_micro_multiplies_real_values(rng):
    x = quantized(rng, "int8", (500, 2))
    real = (x.codes.astype(f32) - f32(x.quantization.zero_point)) * f32(x.quantization.scale)
    expected = away(real[:, 0] * real[:, 1] / f32(0.05) + 3).clip(-128, 127)
    ours = rq.ops.reduce_prod(x, 1, output=rq.Quantization(0.05, 3), target="onert-micro")
    assert_array_equal(ours.codes, expected)


def test_luci_means(rng, isa):
    """These are the formulas of its source."""
    x, out = quantized(rng, "uint8", (2, 3, 2, 500)), rq.Quantization(0.03, 120)
    scale, zero_point = f32(x.quantization.scale), f32(x.quantization.zero_point)
    sums = x.codes.sum((1, 2), np.int64)

    ratio = scale / f32(0.03)
    in_float = away(sums.astype(f32) / 6 * ratio - zero_point * ratio) + 120
    assert_array_equal(rq.ops.mean(x, (1, 2), output=out, target="luci").codes, in_float.clip(0, 255))

    x = quantized(rng, "int16", (2, 3, 2, 500))
    rescaled = rescale_double(
        x.codes.sum((1, 2), np.int64), float(f32(x.quantization.scale)) / float(f32(0.01))
    )
    ours = rq.ops.mean(x, (1, 2), keepdims=True, output=rq.Quantization(0.01, 0), target="luci")
    assert_array_equal(ours.codes[:, 0, 0], away(rescaled / 6).clip(-32767, 32767))


@pytest.mark.parametrize(("function", "divisor"), [(rq.ops.mean, 6), (rq.ops.sum, 1)])
def test_onert_micro_adds_real_values(rng, function, divisor):
    x = quantized(rng, "int8", (900, 6))
    real = (x.codes.astype(f32) - f32(x.quantization.zero_point)) * f32(x.quantization.scale)
    expected = away(real.cumsum(1)[:, -1] / divisor / f32(0.05) + 3).clip(-128, 127)
    assert_array_equal(function(x, 1, output=rq.Quantization(0.05, 3), target="onert-micro").codes, expected)


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumsum(rng, exclusive, reverse):
    options = {"exclusive": exclusive, "reverse": reverse}
    for dtype, axis in ("float32", 0), ("int32", -1), ("int64", 1):
        x = var(dtype, (3, 4, 5))
        assert_matches(one_op("CUMSUM", [x, axis], [x], **options), random_values(rng, x))
    x = var("int8", (20, 9, 5), (0.02, 0))
    model = one_op("CUMSUM", [x, 1], [var("int8", x.shape, (0.08, 7))], **options)
    assert_matches(model, random_values(rng, x), "tflm")


def test_cumsum_starts_from_zero_whatever_the_zero_point():
    """TFLite Micro starts from minus the zero point."""
    q = rq.Quantization(0.5, 10)
    with target_warns("no working"):
        assert_array_equal(rq.ops.cumsum(rq.QArray(np.int8([11, 12, 7]), q), output=q).codes, [11, 13, 10])


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_segment_sum(rng, dtype):
    x = var(dtype, (5, 2, 3))
    model = one_op("SEGMENT_SUM", [x, var("int32", (5,))], [var(dtype, ())])
    calls = [[random_values(rng, x), np.int32(ids)] for ids in ([0, 0, 1, 2, 2], [0, 0, 0, 0, 0])]
    assert_matches(model, calls, oracle="builtin")


def test_functions(rng):
    x = rng.standard_normal((3, 4, 5)).astype(f32)
    pairs = {
        "mean": np.mean,
        "sum": np.sum,
        "reduce_prod": np.prod,
        "reduce_max": np.max,
        "reduce_min": np.min,
    }
    for name, expected in (pairs | {"reduce_any": np.any, "reduce_all": np.all}).items():
        given = x if name in pairs else x > 0
        assert_same(getattr(rq.ops, name)(given), np.asarray(expected(given)))
        assert_same(
            getattr(rq.ops, name)(given, (0, -1), keepdims=True), expected(given, (0, -1), keepdims=True)
        )
    assert_same(rq.ops.sum(x, ()), x)
    assert_same(rq.ops.cumsum(x, 1), x.cumsum(1))
    assert_array_equal(rq.ops.segment_sum([1, 2, 4], [0, 2, 2]), [1, 0, 6])


@pytest.mark.parametrize(
    ("op", "inputs", "output", "message"),
    [
        ("MEAN", [var("float32", (2, 3)), [2]], var("float32", ()), r"axis 2 is outside \[-2, 2\)"),
        ("MEAN", [var("int8", (2, 3)), [1]], var("int8", (2,)), "needs a scale"),
        ("SUM", [var("float32", (2, 3)), [1]], var("int32", (2,)), "type must be float32"),
        ("SUM", [var("float32", (2, 3)), [1.0]], var("float32", (2,)), "type must be one of int32, int64"),
        ("REDUCE_MAX", [var("int8", (2,), (1.0, 0)), [0]], var("int8", (), (2.0, 0)), "must be the input's"),
        ("CUMSUM", [var("float32", (2,)), [0, 0]], var("float32", (2,)), "2 values, not 1"),
        ("SEGMENT_SUM", [var("float32", (2,)), [1, 0]], var("float32", ()), "must be sorted"),
        ("SEGMENT_SUM", [var("float32", (2,)), [0]], var("float32", ()), r"shape must be \[2\]"),
    ],
)
def test_bad_graphs(op, inputs, output, message):
    with pytest.raises(rq.ModelError, match=message):
        rq.Interpreter(one_op(op, inputs, [output]))

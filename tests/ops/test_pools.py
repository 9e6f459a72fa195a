"""AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import requant as rq
from support.check import assert_matches, assert_same
from support.graphs import one_op, random_values, var

QUANTIZATION = {"float32": None, "int8": (0.07, -20), "uint8": (0.07, 100), "int16": (0.0003, 0)}
# shape, size, stride, padding, activation
WINDOWS = [
    ((2, 9, 12, 40), (3, 3), (2, 2), "SAME", "NONE"),
    ((1, 8, 7, 16), (2, 2), (2, 2), "VALID", "RELU"),
    ((1, 25, 5, 64), (25, 5), (25, 5), "VALID", "NONE"),
    ((1, 5, 11, 3), (2, 4), (1, 3), "SAME", "RELU6"),
    ((1, 4, 3, 9), (13, 6), (1, 1), "SAME", "RELU_N1_TO_1"),
    ((1, 6, 9, 1), (1, 2), (3, 4), "SAME", "NONE"),
]


def pool(op, x, size, stride, padding="VALID", activation="NONE", q=None):
    starts = np.array(x.shape[1:3]) - (np.array(size) - 1) * (padding == "VALID")
    y = var(x.type, (x.shape[0], *(-(-starts // stride)).tolist(), x.shape[3]), q or x.quantization)
    window = {"filter_height": size[0], "filter_width": size[1], "stride_h": stride[0], "stride_w": stride[1]}
    return one_op(op, [x], [y], padding=padding, fused_activation_function=activation, **window)


@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize(
    ("target", "dtypes"),
    [
        ("litert", "float32 int8 uint8 int16"),
        ("tflite", "int8 uint8 int16"),
        ("tflm", "int8 int16"),
        ("xnnpack", "float32 int8 uint8 int16"),
    ],
)
def test_pools(rng, op, target, dtypes):
    for dtype in dtypes.split():
        for shape, *window in WINDOWS:
            x = var(dtype, shape, QUANTIZATION[dtype])
            assert_matches(pool(op, x, *window), random_values(rng, x), target)


@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_activation_limits_on_ties(rng, op, target, dtype):
    x = var(dtype, (1, 4, 4, 8), (2.0, 0))
    assert_matches(pool(op, x, (2, 2), (2, 2), activation="RELU_N1_TO_1"), random_values(rng, x), target)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("channels", [3, 22])
def test_wide_overlapping_averages(rng, dtype, channels):
    x = var(dtype, (2, 17, 23, channels), QUANTIZATION[dtype])
    for window in ((13, 12), (1, 2), "SAME", "RELU"), ((9, 10), (2, 1), "VALID", "NONE"):
        assert_matches(pool("AVERAGE_POOL_2D", x, *window), random_values(rng, x))


def test_l2_pool(rng):
    for shape, *window in WINDOWS:
        x = var("float32", shape)
        assert_matches(pool("L2_POOL_2D", x, *window), random_values(rng, x))


@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_sloppy_quantization_and_empty_batches(rng, op):
    for x, q in (var("int8", (1, 4, 4, 8)), None), (var("int8", (1, 4, 4, 8), (0.5, 3)), (0.7, -2)):
        assert_matches(pool(op, x, (2, 2), (2, 2), q=q), random_values(rng, x), oracle="tflite")
    x = var("float32", (0, 4, 4, 8))
    assert_matches(pool(op, x, (2, 2), (2, 2)), random_values(rng, x))


def test_max_pool_passes_over_nan(rng):
    values = rng.choice(np.float32([np.nan, -np.inf, np.inf, 1, -2]), (1, 4, 6, 19))
    assert_matches(pool("MAX_POOL_2D", var("float32", values.shape), (1, 2), (1, 2)), values)


def test_functions_and_threads(rng):
    x = rng.integers(-99, 99, (2, 60, 60, 32)).astype(np.float32)
    windows = x.reshape(2, 30, 2, 20, 3, 32)
    assert_array_equal(rq.ops.max_pool2d(x, (2, 3), activation="relu"), windows.max((2, 4)).clip(0))
    assert_same(rq.ops.l2_pool2d(x, (2, 3)), np.sqrt((windows**2).mean((2, 4))))
    assert rq.ops.average_pool2d(x, 3, stride=(1, 2), padding="same").shape == (2, 60, 30, 32)
    net = rq.Interpreter(pool("AVERAGE_POOL_2D", var("float32", x.shape), (2, 3), (2, 3)), threads=3)
    assert_same(net.invoke(x)[0], windows.mean((2, 4)))


def test_bad_graphs():
    with pytest.raises(rq.ModelError, match="a stride is 0"):
        rq.ops.max_pool2d(np.ones((1, 2, 2, 1)), 2, stride=0)
    with pytest.raises(rq.ModelError, match="a filter size is 0"):
        rq.ops.average_pool2d(np.ones((1, 2, 2, 1)), 0, stride=1)
    with pytest.raises(rq.ModelError, match="rank must be 4"):
        rq.ops.max_pool2d(np.ones((2, 2)), 2)
    with pytest.raises(rq.ModelError, match="needs a scale"):
        rq.ops.max_pool2d(np.ones((1, 2, 2, 1), np.int8), 2, activation="relu6")

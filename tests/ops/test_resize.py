"""RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import requant as rq
from support.check import assert_matches, target_warns
from support.graphs import one_op, random_values, var

QUANTIZATION = {"float32": None, "int8": (0.1, -3), "uint8": (0.1, 99), "int16": (0.001, 0)}
MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
SIZES = [
    ((2, 6, 5, 24), (12, 10)),
    ((1, 3, 7, 21), (33, 30)),
    ((1, 29, 14, 3), (1, 46)),
    ((1, 1, 26, 1), (5, 22)),
]


def resize(op, dtype, shape, size, mode, constant_size=True):
    q = QUANTIZATION[dtype]
    inputs = [var(dtype, shape, q), list(size) if constant_size else var("int32", (2,))]
    return one_op(op, inputs, [var(dtype, (shape[0], *size, shape[3]), q)], **mode)


@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("mode", MODES, ids=lambda mode: next(iter(mode), "plain"))
@pytest.mark.parametrize(
    ("target", "dtypes"),
    [
        ("litert", "float32 int8 uint8 int16"),
        ("tflite", "int8 uint8 int16"),
        ("tflm", "int8"),
        ("xnnpack", "int8 uint8 int16"),
    ],
)
def test_resizes(rng, op, mode, target, dtypes):
    for dtype in dtypes.split():
        for shape, size in SIZES:
            model = resize(op, dtype, shape, size, mode)
            assert_matches(model, random_values(rng, model.inputs[0]), target)


@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("target", ["litert", "xnnpack"])
def test_size_given_at_run_time(rng, op, dtype, target):
    model = resize(op, dtype, (1, 7, 5, 9), (1, 1), {}, constant_size=False)
    x = random_values(rng, model.inputs[0])
    assert_matches(model, [[x, np.int32(size)] for size in ([42, 30], [3, 4])], target)


@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_luci_calls_the_optimized_kernels(rng, op):
    for shape, size in SIZES:
        model = resize(op, "uint8", shape, size, {})
        assert_matches(model, random_values(rng, model.inputs[0]), "luci", oracle="builtin")


def test_nearest_with_both_options(rng):
    model = resize("RESIZE_NEAREST_NEIGHBOR", "float32", (1, 4, 5, 2), (7, 3), MODES[1] | MODES[2])
    assert_matches(model, random_values(rng, model.inputs[0]))


def test_rounded_steps_stay_inside_the_image(isa):
    """A ratio of 1024 / 600 rounds to 2, which takes the reference past the end of the row."""
    with target_warns("reads past the input"):
        y = rq.ops.resize_bilinear(np.int8([5, 100]).reshape(2, 1, 1, 1), (1, 600))
    assert_array_equal(y[:, 0, :, 0], [[5] * 600, [100] * 600])


def test_functions_and_threads(rng):
    x = random_values(rng, var("int8", (2, 40, 40, 24)))
    assert_array_equal(rq.ops.resize_nearest_neighbor(x, (80, 120)), x.repeat(2, 1).repeat(3, 2))
    for op in "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR":
        net = rq.Interpreter(resize(op, "int8", x.shape, (90, 90), MODES[2]), threads=3)
        assert_array_equal(net.invoke(x)[0], getattr(rq.ops, op.lower())(x, 90, half_pixel_centers=True))


def test_bad_graphs():
    x = np.ones((1, 2, 2, 1))
    with pytest.raises(rq.ModelError, match="must be at least 1"):
        rq.ops.resize_bilinear(x, (0, 3))
    with pytest.raises(rq.ModelError, match="cannot both be set"):
        rq.ops.resize_bilinear(x, 3, align_corners=True, half_pixel_centers=True)
    with pytest.raises(rq.ModelError, match="no pixels"):
        rq.ops.resize_nearest_neighbor(x[:, :0], 3)
    with pytest.raises(rq.ModelError, match="a tensor holds"):
        rq.ops.resize_nearest_neighbor(x, 100_000)

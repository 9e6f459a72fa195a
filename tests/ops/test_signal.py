"""RFFT2D, and what may be done with its complex results."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.check import assert_matches, assert_same, target_warns
from support.graphs import one_op, random_values, var


def complex_values(rng, *shape):
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [
        ((3, 1, 400), (1, 512)),
        ((2, 2, 8, 16), (8, 16)),
        ((5, 9), (4, 8)),
        ((2, 3, 3), (32, 4)),
        ((4, 2), (2, 2)),
    ],
)
def test_rfft2d(rng, shape, lengths):
    x = var("float32", shape)
    spectrum = var("complex64", (*shape[:-2], lengths[0], lengths[1] // 2 + 1))
    values = random_values(rng, x)
    (expected,) = assert_matches(one_op("RFFT2D", [x, lengths], [spectrum]), values, min_db=130)
    assert_same(rq.ops.rfft2d(values, lengths), expected, np.inf)


@pytest.mark.parametrize(
    ("shape", "lengths"), [((3, 4), (4, 1)), ((1, 1), (1, 1)), ((0, 2, 4), (2, 4)), ((2, 3, 0), (2, 4))]
)
def test_rfft2d_of_single_columns_and_of_nothing(rng, shape, lengths):
    x = rng.standard_normal(shape, np.float32)
    assert_same(rq.ops.rfft2d(x, lengths), np.fft.rfft2(x, lengths).astype(np.complex64), 120)


@pytest.mark.parametrize("op", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_parts(rng, op):
    x = complex_values(rng, 3, 50)
    (expected,) = assert_matches(one_op(op, [var("complex64", x.shape)], [var("float32", x.shape)]), x)
    assert_same(getattr(rq.ops, op.lower())(x), expected)


@pytest.mark.parametrize("other", ["float32", "int32", "complex64"])
def test_cast_keeps_the_real_part(rng, other):
    x = complex_values(rng, 20) * 9
    ends = var("complex64", x.shape), var(other, x.shape)
    (y,) = assert_matches(one_op("CAST", ends[:1], ends[1:]), x, min_db=np.inf)
    assert_matches(one_op("CAST", ends[1:], ends[:1]), y, min_db=np.inf)


def test_complex_numbers_move_whole(rng):
    x = complex_values(rng, 3, 4, 5)
    assert_same(rq.ops.transpose(x, (2, 0, 1)), x.transpose(2, 0, 1), np.inf)
    with target_warns("no working"):
        assert_same(rq.ops.gather(x, [3, 0], axis=1), x[:, [3, 0]], np.inf)
        assert_same(rq.ops.concatenation([x, x], axis=1), np.concatenate([x, x], 1), np.inf)


def test_a_model_with_a_spectrogram_is_quantized_and_compared(rng):
    builder = Builder()
    frames = builder.input("float32", (1, 1, 16))
    spectrum, row = builder.tensor("complex64", (1, 1, 9)), builder.tensor("complex64", (1, 9))
    magnitudes, scores = builder.tensor("float32", (1, 9)), builder.tensor("float32", (1, 3))
    weights = rng.standard_normal((3, 9), np.float32)
    builder.node("RFFT2D", [frames, builder.constant(np.int32([1, 16]))], [spectrum])
    builder.node("RESHAPE", [spectrum, builder.constant(np.int32([1, 9]))], [row])
    builder.node("COMPLEX_ABS", [row], [magnitudes])
    builder.node("FULLY_CONNECTED", [magnitudes, builder.constant(weights), None], [scores])
    model, x = builder.model([scores]), rng.standard_normal((30, 1, 16), np.float32)
    assert_same(rq.Interpreter(model).predict(x), np.float32(np.abs(np.fft.rfft(x[:, 0])) @ weights.T))
    with pytest.warns(UserWarning, match="RFFT2D"):
        quantized = rq.quantize(model, rq.calibrate(model, x))
    rq.compare(model, quantized, x).require(min_sqnr_db=25)


def test_bad_graphs():
    for length in 0, 6, -4:
        with pytest.raises(rq.ModelError, match=f"the length {length} is not a power of two"):
            rq.ops.rfft2d(np.ones((2, 4)), (2, length))
    with pytest.raises(rq.UnsupportedError, match="ADD on complex64"):
        rq.ops.add(np.complex64([1]), np.complex64([1]))

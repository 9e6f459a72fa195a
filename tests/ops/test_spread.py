"""DILATE, the diagonal operators, UNIQUE and the unsorted segment operators."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same
from support.graphs import const, one_op, random_values, var


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
@pytest.mark.parametrize(
    ("shape", "factors"), [((5,), [3]), ((2, 1, 4), [2, 9, 1]), ((3, 2, 2, 3), [1, 2, 3, 2])]
)
def test_dilate(rng, dtype, shape, factors):
    x = random_values(rng, var(dtype, shape))
    model = one_op("DILATE", [var(dtype, shape), factors, const(np.array(7, dtype))], [var(dtype, ())])
    assert_same(rq.ops.dilate(x, factors, 7), *assert_matches(model, x))


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16"])
@pytest.mark.parametrize("shape", [(4, 4), (3, 5), (2, 3, 5, 2)])
def test_diagonals(rng, dtype, shape):
    specs = [var(dtype, shape), var(dtype, (*shape[:-2], min(shape[-2:])))]
    x, diagonal = (random_values(rng, spec) for spec in specs)
    model = one_op("MATRIX_SET_DIAG", specs, [var(dtype, ())])
    assert_same(rq.ops.matrix_set_diag(x, diagonal), *assert_matches(model, [x, diagonal]))
    model = one_op("MATRIX_DIAG", specs[1:], [var(dtype, ())])
    assert_same(rq.ops.matrix_diag(diagonal), *assert_matches(model, diagonal))


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_unique(rng, dtype, index_type):
    calls = [[(rng.integers(-spread, spread, 60) * -1.0).astype(dtype)] for spread in (50, 1, 6)]
    outputs = [var(dtype, (1,)), var(index_type, (60,))]
    expected = assert_matches(one_op("UNIQUE", [var(dtype, (60,))], outputs, idx_out_type=index_type), calls)
    for pair in zip(rq.ops.unique(*calls[-1], dtype=index_type), expected, strict=True):
        assert_same(*pair)


def test_unique_takes_both_zeros_for_one_value():
    values, positions = rq.ops.unique(np.float32([-0.0, 2, 0.0]))
    assert (np.signbit(values).tolist(), positions.tolist()) == ([True, False], [0, 1, 0])


@pytest.mark.parametrize("kind", ["sum", "prod", "max", "min"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_unsorted_segments(rng, kind, dtype, axes):
    x = rng.uniform(-4, 4, (3, 4, 2)).astype(dtype)
    ids = rng.integers(-1, 5, x.shape[:axes], np.int32)
    inputs = [var(dtype, x.shape), var("int32", ids.shape), 7]
    (expected,) = assert_matches(
        one_op(f"UNSORTED_SEGMENT_{kind.upper()}", inputs, [var(dtype, ())]), [x, ids], min_db=np.inf
    )
    assert_same(getattr(rq.ops, f"unsorted_segment_{kind}")(x, ids, 7), expected)


def test_empty_tensors():
    empty = np.zeros((0, 3), np.float32)
    assert rq.ops.dilate(empty, [2, 2]).shape == (0, 5)
    assert rq.ops.matrix_diag(empty).shape == (0, 3, 3)
    assert rq.ops.matrix_set_diag(empty, empty[:, 0]).shape == (0, 3)
    assert [part.shape for part in rq.ops.unique(empty[:, 0])] == [(0,), (0,)]
    assert rq.ops.unsorted_segment_prod(empty, np.zeros(0, np.int32), 1).tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda x: rq.ops.dilate(x, [1, 0]), "factor 1 is 0"),
        (lambda x: rq.ops.dilate(x, [2**31 - 1, 1]), "DILATE"),
        (lambda x: rq.ops.matrix_set_diag(x, x[0]), "input 1"),
        (lambda x: rq.ops.unique(x), "rank"),
        (lambda x: rq.ops.unsorted_segment_sum(x, [0, 2], 2), "id 2 is not below the 2 segments"),
        (lambda x: rq.ops.unsorted_segment_sum(x, [0, 0, 0], 2), "input 1"),
    ],
)
def test_bad_operands(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(np.ones((2, 3), np.float32))

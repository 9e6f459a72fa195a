"""ARG_MAX, ARG_MIN and TOPK_V2."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import requant as rq
from support.check import assert_matches, target_warns
from support.graphs import one_op, random_values, var


def with_ties(rng, x):
    return rng.choice(random_values(rng, var(x.type, (12,))), x.shape)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "bool"])
@pytest.mark.parametrize("op", ["ARG_MAX", "ARG_MIN"])
def test_arg_extremes(rng, op, dtype):
    for shape, axis, index in ((30, 20, 21), -1, "int64"), ((2, 90, 17), 1, "int32"), ((5, 3), 0, "int32"):
        x = var(dtype, shape)
        model = one_op(op, [x, axis], [var(index, ())], output_type=index)
        assert_matches(model, with_ties(rng, x))


@pytest.mark.parametrize("dtype", ["int16", "int64"])
def test_arg_extremes_of_types_that_litert_lacks(rng, isa, dtype):
    x = with_ties(rng, var(dtype, (4, 600, 3)))
    with target_warns("no working"):
        assert_array_equal(rq.ops.arg_max(x, 1), x.argmax(1))
        assert_array_equal(rq.ops.arg_min(x, dtype=np.int32), x.argmin(-1).astype(np.int32), strict=True)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32", "int64"])
def test_top_k(rng, dtype):
    x = var(dtype, (2, 3, 40))
    model = one_op("TOPK_V2", [x, var("int32", ())], [var(dtype, ()), var("int32", ())])
    assert_matches(model, [[with_ties(rng, x), np.array(k, np.int32)] for k in (1, 7, 40)])


def test_top_k_of_special_floats_with_int16_positions():
    values = np.float32([0.0, np.nan, -np.inf, -0.0, np.inf, -1, 0.0])
    model = one_op("TOPK_V2", [var("float32", (7,)), np.int16(7)], [var("float32", (7,)), var("int16", (7,))])
    assert_matches(model, values)


def test_top_k_keeps_the_quantization():
    q = rq.Quantization(0.5, 1)
    values, positions = rq.ops.topk_v2(rq.QArray(np.int8([3, -5, 9]), q), 2)
    assert (values.dequantize().tolist(), positions.tolist()) == ([4, 1], [2, 0])
    assert rq.ops.topk_v2(np.ones((2, 3)), 0)[0].shape == (2, 0)


def test_bad_graphs():
    with pytest.raises(rq.ModelError, match="axis 1 is empty"):
        rq.ops.arg_max(np.ones((2, 0)), 1)
    with pytest.raises(rq.ModelError, match="axis -3 is outside"):
        rq.ops.arg_min(np.ones((2, 2)), -3)
    with pytest.raises(rq.ModelError, match="k is 4; it must be from 0 to the row's length, 3"):
        rq.ops.topk_v2([1, 2, 3], 4)
    with pytest.raises(rq.ModelError, match="cannot count through"):
        rq.Interpreter(
            one_op("TOPK_V2", [var("int8", (40_000,)), 1], [var("int8", (1,)), var("int16", (1,))])
        )

"""int2 weights, and the scale of 0 that converters give a row of zeros, against LiteRT."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches
from support.graphs import one_op, var


def int2(rng, shape, per_channel=True):
    scales = rng.uniform(0.1, 1, shape[0] if per_channel else 1)
    codes = rng.integers(-2, 2, shape).astype(np.int8)
    return rq.Tensor(0, "weights", "int2", shape, rq.Quantization(scales, axis=0), codes)


def codes(type, shape, scale):
    return rq.Tensor(0, type, type, shape, None if type == "float32" else rq.Quantization(scale))


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("depth", [32, 10])
@pytest.mark.parametrize("type", ["float32", "int8", "int16"])
def test_a_dense_layer_takes_int2_weights(rng, type, depth, per_channel, target):
    operands = [codes(type, (3, depth), 0.01), int2(rng, (16, depth), per_channel), None]
    model = one_op("FULLY_CONNECTED", operands, [codes(type, (3, 16), 0.07)])
    assert_matches(model, [rng.integers(-100, 100, (3, depth)).astype(type)], target)


@pytest.mark.parametrize("per_channel", [True, False])
def test_int2_is_looked_up_and_dequantized(rng, per_channel):
    table = int2(rng, (6, 8), per_channel)
    lookup = one_op("EMBEDDING_LOOKUP", [var("int32", (3,)), table], [var("float32", (3, 8))])
    assert_matches(lookup, [np.array([5, 0, 2], np.int32)])
    assert_matches(one_op("DEQUANTIZE", [table], [var("float32", (6, 8))]), [])


def test_a_row_of_zeros_may_have_a_scale_of_zero():
    data = np.array([[0, 0], [3, -4]], np.int8)
    table = rq.Tensor(0, "table", "int8", (2, 2), rq.Quantization.unchecked([0, 0.5], axis=0), data)
    lookup = one_op("EMBEDDING_LOOKUP", [var("int32", (2,)), table], [var("float32", (2, 2))])
    assert_matches(lookup, [np.array([1, 0], np.int32)])
    assert_matches(one_op("DEQUANTIZE", [table], [var("float32", (2, 2))]), [])

"""A weight-only layer of a row or two is read as bytes, and gives the bits of the float layer."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.check import assert_matches

UNITS, DEPTH = 333, 801


def layer(op, rows, weights, quantization=None, type=None):
    b = Builder()
    x, y = b.input("float32", (rows, DEPTH)), b.tensor("float32", ())
    w = b.tensor(type or weights.dtype, weights.shape, quantization, data=weights)
    if quantization:
        codes, w = w, b.tensor("float32", weights.shape)
        b.node("DEQUANTIZE", [codes], [w])
    if op == "BATCH_MATMUL":
        b.node(op, [x, w], [y], adj_y=True)
    else:
        bias = b.constant(np.linspace(-1, 1, UNITS, dtype=np.float32))
        b.node(op, [x, w, bias], [y], fused_activation_function="RELU")
    return b.model([y])


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "BATCH_MATMUL"])
@pytest.mark.parametrize(("type", "limit"), [("int8", 128), ("int4", 8)])
@pytest.mark.parametrize(("axis", "zero_point"), [(None, 0), (0, 0), (0, 3), (1, 0)])
@pytest.mark.parametrize("rows", [1, 2, 3])
def test_codes_give_the_bits_of_their_floats(rng, op, type, limit, axis, zero_point, rows):
    codes = rng.integers(-limit, limit, (UNITS, DEPTH), np.int8)
    entries = {None: (1, 1), 0: (UNITS, 1), 1: (1, DEPTH)}[axis]
    scales = rng.uniform(1e-3, 1e-2, entries).astype(np.float32)
    zero_points = np.full(entries, zero_point)
    model = layer(op, rows, codes, rq.Quantization(scales.ravel(), zero_points.ravel(), axis or 0), type)
    floats = layer(op, rows, (codes - zero_points).astype(np.float32) * scales)
    x = rng.normal(size=(rows, DEPTH)).astype(np.float32)
    net = rq.Interpreter(model, threads=2)
    np.testing.assert_array_equal(net.invoke(x)[0], rq.Interpreter(floats).invoke(x)[0])
    assert_matches(model, x)
    reads_bytes = axis != 1 and not zero_point and rows < 3 and rq.info()["isa"].startswith("avx")
    assert net.profile(x, runs=1).kernel[1].startswith("weight_only") == reads_bytes

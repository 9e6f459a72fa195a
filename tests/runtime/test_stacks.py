"""`predict` takes dense models through several samples at a time, and gives what `invoke` gives for each."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder

SAMPLES = 131  # some whole stacks, and a remainder


def dense(b, rng, x, kind, depth, units):
    dtype = "int8" if kind == "int8" else "float32"
    weights = b.constant(rng.normal(size=(units, depth)).astype(np.float32))
    if kind != "float32":
        weights = b.constant(rng.integers(-127, 128, (units, depth), np.int8), rq.Quantization(0.002))
    y = b.tensor(dtype, (), rq.Quantization(0.05, 3) if kind == "int8" else None)
    b.node("FULLY_CONNECTED", [x, weights], [y], asymmetric_quantize_inputs=kind == "hybrid")
    return y


def residual_network(rng, kind):
    """Two layers with a view, a table and a sum between them. The input is an output too."""
    b, dtype = Builder(), "int8" if kind == "int8" else "float32"
    q = rq.Quantization(0.05, 3) if kind == "int8" else None
    x, flat, positive, total = b.input(dtype, (1, 5, 7), q), *(b.tensor(dtype, (), q) for _ in range(3))
    b.node("RESHAPE", [x, b.constant(np.int32([1, 35]))], [flat])
    b.node("RELU", [dense(b, rng, flat, kind, 35, 35)], [positive])
    b.node("ADD", [positive, flat], [total])
    return b.model([dense(b, rng, total, kind, 35, 41), total, x])


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflite"])
@pytest.mark.parametrize("kind", ["int8", "float32", "hybrid"])
def test_stacks_give_the_results_of_single_calls(rng, kind, target):
    model = residual_network(rng, kind)
    x = rng.integers(-128, 128, (SAMPLES, 5, 7)).astype(model.inputs[0].dtype)
    net = rq.Interpreter(model, target, threads=2)
    singly = [np.concatenate(parts) for parts in zip(*(net.invoke(row[None]) for row in x), strict=True)]
    if kind == "int8":
        singly = [rq.Quantization(0.05, 3).dequantize(codes) for codes in singly]
    for count in (SAMPLES, 5, 96):  # a frame that has a stack still runs single samples
        for actual, expected in zip(net.predict(x[:count], codes=kind == "int8"), singly, strict=True):
            np.testing.assert_array_equal(actual, expected[:count])


def test_a_failure_within_a_stack_names_its_sample(rng):
    b = Builder()
    index, row = b.input("int32", (1,)), b.tensor("float32", ())
    b.node("GATHER", [b.constant(rng.normal(size=(10, 8)).astype(np.float32)), index], [row])
    net = rq.Interpreter(b.model([dense(b, rng, row, "float32", 8, 4)]), threads=1)
    indices = np.zeros((SAMPLES, 1), np.int32)
    indices[77] = 10
    with pytest.raises(ValueError, match=r"sample 77: .*index 10 is outside"):
        net.predict(indices)

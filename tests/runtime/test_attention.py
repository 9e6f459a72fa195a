"""Attention that runs head by head gives the bytes of its separate nodes."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.check import assert_matches
from support.graphs import random_values

HEADS, QUERIES, KEYS, DEPTH = 12, 150, 161, 8
WEIGHTS = {"float32": None, "int8": (1 / 256, -128), "int16": (1 / 32768, 0)}


def attention(dtype, style):
    b, step = Builder(), 1 / 5000 if dtype == "int16" else 1 / 20

    def quantization(scale, zero_point=0):
        return None if dtype == "float32" else rq.Quantization(scale, zero_point)

    def given(*shape):
        return b.input(dtype, shape, quantization(step / 4))

    def node(op, *inputs, q=(step,), **options):
        y = b.tensor(dtype, (), q and quantization(*q))
        b.node(op, [b.constant(np.int32(x)) if isinstance(x, list) else x for x in inputs], [y], **options)
        return y

    shared = 1 if style == "grouped" else 4  # grouped queries share their keys and values
    scores = node("BATCH_MATMUL", given(3, 4, QUERIES, DEPTH), given(3, shared, KEYS, DEPTH), adj_y=True)
    if style == "reshaped":
        scores = node("RESHAPE", scores, [2, 6, QUERIES, KEYS])
    if style == "across heads":
        scores = node("RESHAPE", scores, [HEADS * QUERIES * KEYS // 8, 8])
    else:
        scores = node("ADD", given(QUERIES, 1), node("SUB", scores, given(KEYS)))
    weights = node("SOFTMAX", scores, q=WEIGHTS[dtype], beta=1.0)
    if style in ("reshaped", "across heads"):
        weights = node("RESHAPE", weights, [3, 4, QUERIES, KEYS], q=WEIGHTS[dtype])
    values = given(3, shared, QUERIES if style == "transposed" else KEYS, DEPTH)
    y = node("BATCH_MATMUL", weights, values, q=(step / 8,), adj_x=style == "transposed")
    return b.model([y, weights] if style == "weights kept" else [y])


@pytest.mark.parametrize("dtype", WEIGHTS)
@pytest.mark.parametrize(
    "style", ["plain", "grouped", "reshaped", "transposed", "weights kept", "across heads"]
)
def test_heads_give_the_bytes_of_the_separate_nodes(rng, dtype, style):
    model = attention(dtype, style)
    inputs = [random_values(rng, tensor) for tensor in model.inputs]
    assert_matches(model, inputs)
    traced = rq.Interpreter(model).trace(*inputs)[model.outputs[0].index]
    whole = traced if dtype == "float32" else traced.codes
    assert len(np.unique(whole)) > 50
    for threads in (1, 3):
        net = rq.Interpreter(model, threads=threads)
        np.testing.assert_array_equal(net.invoke(*inputs)[0], whole)
        kernels = [kernel for kernel in net.profile(*inputs, runs=1).kernel if kernel != "view"]
        if style == "across heads":  # a row of the SOFTMAX has values of two heads
            assert "heads" not in kernels
        else:
            end = len(kernels) - 1 - (style == "weights kept")
            assert kernels[: end + 1] == ["fused"] * end + ["heads"]

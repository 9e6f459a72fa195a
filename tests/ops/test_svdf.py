"""SVDF against the runtimes, over more calls than it remembers."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same
from support.graphs import one_op, random_values, var
from support.recurrent import (
    assert_equals_model,
    calls,
    integer_svdf,
    matrix,
    operands,
    reals,
    showing_state,
    state,
)


def real_svdf(rng, kind="float", rank=2, bias=True, activation="RELU"):
    weights = [
        matrix(rng, kind, 12, 9),
        matrix(rng, kind, 12, 4),
        reals(rng, 12 // max(rank, 1)) if bias else None,
    ]
    return one_op(
        "SVDF",
        [var("float32", (3, 9)), *weights, state("float32", (3, 48))],
        [var("float32", (3, 12 // max(rank, 1)))],
        rank=rank,
        fused_activation_function=activation,
        asymmetric_quantize_inputs=kind == "asymmetric",
    )


@pytest.mark.parametrize("kind", ["float", "symmetric", "asymmetric"])
@pytest.mark.parametrize("options", [(1, True, "NONE"), (2, False, "TANH"), (3, True, "RELU6")])
def test_float_activations(rng, kind, options):
    model = real_svdf(rng, kind, *options)
    assert_matches(model, calls(rng, model, 6))


@pytest.mark.parametrize("target", ["litert", "tflite", "tflm", "xnnpack"])
@pytest.mark.parametrize("sizes", [(1, 1, 3), (1, 8, 32), (2, 5, 19)])
def test_int16_state(rng, target, sizes):
    model = showing_state(integer_svdf(rng, *sizes))
    assert_matches(model, calls(rng, model, 10), target)


def test_integers_without_a_bias(rng):
    model = integer_svdf(rng, bias=False)
    assert_matches(model, calls(rng, model))


def test_int8_state(rng):
    model = showing_state(integer_svdf(rng, dtype="int8"))
    assert_matches(model, calls(rng, model, 7), "tflm")


@pytest.mark.parametrize("target", ["luci", "onert-micro"])
def test_circle_runtimes_start_each_call_afresh(rng, target):
    model = real_svdf(rng)
    net = rq.Interpreter(model, target)
    for inputs in calls(rng, model):
        assert_same(net.invoke(*inputs)[0], assert_matches(model, inputs)[0])


def test_an_empty_batch(rng):
    (y,) = rq.Interpreter(integer_svdf(rng, batch=0)).invoke(np.zeros((0, 9), np.int8))
    assert y.shape == (0, 19)


@pytest.mark.parametrize("rank", [0, -1, 5])
def test_a_rank_that_does_not_divide_the_filters(rng, rank):
    with pytest.raises(rq.ModelError, match="does not divide its 12 filters"):
        rq.Interpreter(real_svdf(rng, rank=rank)).invoke(np.zeros((3, 9), np.float32))


@pytest.mark.parametrize("build", [real_svdf, integer_svdf])
def test_function(rng, build):
    model = build(rng)
    x = random_values(rng, model.inputs[0])
    results = rq.ops.svdf(
        *operands(model, x), rank=2, activation="relu", output=model.outputs[0].quantization
    )
    assert_equals_model(results, model, x)

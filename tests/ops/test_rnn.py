"""The plain recurrent layers against LiteRT, over several calls."""

import pytest

import requant as rq
from support.check import assert_matches
from support.graphs import one_op, random_values, var
from support.recurrent import assert_equals_model, calls, matrix, operands, reals, state

kinds = pytest.mark.parametrize("kind", ["float", "symmetric", "asymmetric"])


def layer(rng, kind, batch, units):
    return [
        matrix(rng, kind, units, 7),
        matrix(rng, kind, units, units),
        reals(rng, units),
        state("float32", (batch, units)),
    ]


def build(op, kind, inputs, shapes, activation="TANH", **options):
    options |= {"fused_activation_function": activation, "asymmetric_quantize_inputs": kind == "asymmetric"}
    return one_op(op, inputs, [var("float32", shape) for shape in shapes], **options)


def one_way(rng, kind, op, shape, batch, **options):
    return build(
        op, kind, [var("float32", shape), *layer(rng, kind, batch, 9)], [(*shape[:-1], 9)], **options
    )


def both_ways(rng, kind, second_input, flag):
    shape, batch = (2, 4, 7), 4 if flag else 2
    inputs = [var("float32", shape), *layer(rng, kind, batch, 9), *layer(rng, kind, batch, 5)]
    inputs.append(var("float32", shape) if second_input else None)
    inputs += [matrix(rng, kind, units, 7) if second_input == "weighted" else None for units in (9, 5)]
    shapes = [(2, 4, units) for units in ([14] if flag else [9, 5])]
    return build("BIDIRECTIONAL_SEQUENCE_RNN", kind, inputs, shapes, time_major=flag, merge_outputs=flag)


@kinds
@pytest.mark.parametrize("activation", ["NONE", "RELU", "TANH"])
def test_one_step(rng, kind, activation):
    model = one_way(rng, kind, "RNN", (3, 7), 3, activation=activation)
    assert_matches(model, calls(rng, model))


@kinds
@pytest.mark.parametrize("time_major", [False, True])
def test_sequence(rng, kind, time_major):
    model = one_way(
        rng, kind, "UNIDIRECTIONAL_SEQUENCE_RNN", (2, 4, 7), 4 if time_major else 2, time_major=time_major
    )
    assert_matches(model, calls(rng, model))


@kinds
@pytest.mark.parametrize("second_input", [None, "weighted"])
def test_bidirectional(rng, kind, second_input):
    model = both_ways(rng, kind, second_input, False)
    assert_matches(model, calls(rng, model))


@pytest.mark.parametrize("second_input", [None, "backward", "weighted"])
def test_bidirectional_time_major(rng, second_input):
    """Only here does LiteRT read the backward pass's own input; but here its hybrid form is wrong."""
    model = both_ways(rng, "float", second_input, True)
    assert_matches(model, calls(rng, model))


@pytest.mark.parametrize(("op", "shape"), [("RNN", (2, 7)), ("UNIDIRECTIONAL_SEQUENCE_RNN", (2, 4, 7))])
def test_functions(rng, op, shape):
    model = one_way(rng, "float", op, shape, 2)
    x = random_values(rng, model.inputs[0])
    assert_equals_model(getattr(rq.ops, op.lower())(*operands(model, x)), model, x)


def test_bidirectional_function(rng):
    model = both_ways(rng, "float", None, True)
    x = random_values(rng, model.inputs[0])
    a = operands(model, x)
    assert_equals_model(rq.ops.bidirectional_sequence_rnn(x, a[1:5], a[5:9], time_major=True), model, x)

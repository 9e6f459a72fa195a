"""Circle's GRU against its published vector and the textbook formula."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_same
from support.shared import shared


def textbook(x, weights, recurrent, state, bias, recurrent_bias):
    for x_t in x.astype(np.float64):
        given, recalled = (
            np.split(sums, 3, -1) for sums in (x_t @ weights.T + bias, state @ recurrent.T + recurrent_bias)
        )
        keep, reset = (1 / (1 + np.exp(-given[gate] - recalled[gate])) for gate in range(2))
        state = keep * state + (1 - keep) * np.tanh(given[2] + reset * recalled[2])
        yield state


def test_against_the_formula(isa, rng):
    shapes = [(6, 2, 7), (33, 7), (33, 11), (2, 11), 33, 33]
    arguments = [rng.standard_normal(shape).astype(np.float32) / 2 for shape in shapes]
    expected = np.array(list(textbook(*arguments)), np.float32)
    with pytest.warns(rq.TargetWarning, match="only the last time step|more than one sequence"):
        assert_same(rq.ops.gru(*arguments, return_sequences=True), expected)
    with pytest.warns(rq.TargetWarning, match="more than one sequence"):
        assert_same(rq.ops.gru(*arguments), expected[-1:])


@pytest.mark.parametrize("target", ["luci", "onert-micro"])
def test_the_published_vector_on_every_call(isa, target):
    path = shared("corpus/circle/gru_f32.circle")
    net = rq.Interpreter(path, target)
    with np.load(path.with_suffix(".npz")) as vector:
        for _ in range(2):
            assert_same(net.invoke(vector["x"])[0], vector["y"])


def test_no_steps_give_the_initial_state():
    state = np.array([[1, 2]], np.float32)
    assert_same(rq.ops.gru(np.zeros((0, 1, 4)), np.ones((6, 4)), np.ones((6, 2)), state), state[None])


def test_weights_that_do_not_hold_three_gates():
    with pytest.raises(rq.ModelError, match="three rows for each column"):
        rq.ops.gru(np.zeros((1, 1, 4)), np.ones((4, 4)), np.ones((4, 2)), np.zeros((1, 2)))

"""Batches reach the subgraph that they name: in predict, and in the core's compare."""

import numpy as np
import pytest

import requant as rq
from requant._cli import main
from requant._compare.runners import run_both
from requant._compare.statistics import Tally
from requant._evaluate.runner import Runner
from requant._runtime.instance import CoreBatch, Instance
from support.graphs import one_op, var

X = np.arange(12, dtype=np.float32).reshape(6, 2)


def two_signatures(addend=(10, 20)):
    """The second has another shape and more tensors than the first, so that no mix-up can pass."""
    negate = one_op("NEG", [var("float32", (3,))], [var("float32", (3,))])
    add = one_op("ADD", [var("float32", (2,)), np.float32(addend)], [var("float32", (2,))])
    signatures = rq.Signature("negate", 0, {"a": 0}, {"b": 1}), rq.Signature("add", 1, {"x": 0}, {"y": 2})
    return rq.Model(negate.subgraphs + add.subgraphs, signatures)


@pytest.mark.parametrize("stream", [False, True])
def test_predict_takes_a_signature(stream):
    net = rq.Interpreter(two_signatures(), threads=2)
    np.testing.assert_array_equal(
        net.predict({"x": X}, signature="add", stream=stream), X + np.array([10, 20])
    )
    np.testing.assert_array_equal(net.predict(X.reshape(4, 3), stream=stream), -X.reshape(4, 3))
    with pytest.raises(ValueError, match="no signature 'times'"):
        net.predict(X, signature="times")


def test_two_models_are_compared_on_a_second_signature():
    reference, candidate = (
        Runner(Instance(two_signatures(c), threads=2), "add") for c in ((10, 20), (11, 23))
    )
    tally = Tally(reference.entry.outputs[0], candidate.entry.outputs[0], threads=2)
    (batch,) = reference.open(X).batches()
    expected, actual = run_both(reference, candidate, batch, (tally.pair,))
    np.testing.assert_array_equal(actual[0] - expected[0], [[1, 3]] * 6)
    assert tally.statistics().noise.tolist() == [6 * 1**2, 6 * 3**2]


def test_diff_takes_a_signature(tmp_path):
    model, right = two_signatures(), np.float32([10, 21])
    assert rq.diff(model, X[0], {"y": right}, signature="add").first is None
    first = rq.diff(model, X[0], {2: right + 1}, signature="add").first
    assert (first.cause, first.subgraph, first.node, first.tensor) == ("different-result", 1, 0, 2)

    paths = [str(tmp_path / name) for name in ("model.tflite", "x.npy", "dump.npz")]
    model.save(paths[0])
    np.save(paths[1], X)
    np.savez(paths[2], y=right)
    statuses = [main(["diff", *paths, "--signature", "add", "--sample", n]) for n in "01"]
    assert statuses == [0, 1]


def test_a_missing_subgraph_is_refused():
    with pytest.raises(ValueError, match="no subgraph 2"):
        Instance(two_signatures()).predict(CoreBatch(2, (X,), 0, None, np.empty((0, 2), np.int64)))

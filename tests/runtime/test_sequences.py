"""Threads that take whole sequences change no result, wherever the batches end."""

import numpy as np
import pytest

import requant as rq
from requant._data import dataset
from support.stateful import accumulator, cell


@pytest.mark.threaded
@pytest.mark.parametrize(
    ("make", "feedback", "signature"), [(accumulator, None, None), (cell, {"state_out": "state_in"}, "step")]
)
def test_threads_and_batches_change_nothing(rng, monkeypatch, make, feedback, signature):
    clips = [np.float32(rng.normal(size=(length, 2))) for length in rng.integers(1, 60, 40)]
    model, data = make(), rq.Sequences(clips, feedback)

    def results(threads):
        outputs = rq.Interpreter(model, threads=threads).predict(data, signature=signature)
        digest = rq.calibrate(model, data, signature=signature, threads=threads).digest
        layers = rq.compare(model, model, data, signature=signature, threads=threads).layers
        return [np.ravel(output).tolist() for output in outputs], digest, layers.reference_max.tolist()

    expected = results(1)
    monkeypatch.setattr(dataset, "BATCH_BYTES", 150 << 10)
    assert results(4) == expected

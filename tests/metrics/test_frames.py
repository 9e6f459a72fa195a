"""Frames that err together must not pass for independent evidence."""

import numpy as np
import pytest

from requant._data import Batch
from requant._evaluate.evaluation import evaluate_joined, paired_accuracy
from requant.metrics import MAE


@pytest.mark.parametrize("sequences", [1, 12])
def test_the_interval_covers_the_true_drop(sequences, rng):
    """Both models' errors have one distribution, so the true drop is 0. Each lasts for 25 frames."""
    positions, labels, trials = np.arange(1200) % (1200 // sequences), np.zeros((1200, 1)), 60
    covered = {"frames": 0, "independent": 0}
    for _ in range(trials):
        outputs = rng.uniform(0, 1, (2, 48, 1)).repeat(25, axis=1)
        for kind, places in (("frames", positions), ("independent", None)):
            batch = Batch(0, (labels,), labels, places)
            halves = [batch[:550], batch[550:]]
            low, high = paired_accuracy(*(evaluate_joined([x], halves, MAE()) for x in outputs)).interval
            covered[kind] += low <= 0 <= high
    assert 0.87 * trials <= covered["frames"] and covered["independent"] < trials / 2

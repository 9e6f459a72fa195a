"""Scores and intervals, against hand-worked cases and simulation."""

import numpy as np
import pytest

from requant._evaluate.metrics import as_metric
from requant.metrics._intervals import mean_drop_interval


def sample_scores(outputs, labels, metric="top1", start=0):
    metric = as_metric(metric)
    return metric.sample_scores(metric.collect(outputs, labels, start))


def test_top_k_breaks_ties_by_the_lowest_index():
    rng = np.random.default_rng(0)
    output, labels = rng.integers(0, 3, (300, 6)).astype(np.float32), rng.integers(0, 6, 300)
    order = np.argsort(-output, axis=1, kind="stable")
    for k in (1, 2, 5, 9):
        expected = (order[:, :k] == labels[:, None]).any(axis=1)
        np.testing.assert_array_equal(sample_scores([output], labels, f"top{k}"), expected)


def test_masks_classes_and_nan():
    pixels = np.array([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], np.float32)
    assert sample_scores([pixels], np.array([[0, 1], [0, 1]])).tolist() == [1, 0.5]
    assert sample_scores([np.array([3, 4])], np.array([3, 3])).tolist() == [1, 0]
    assert sample_scores([np.full((1, 3), np.nan)], np.array([0]), "top5").tolist() == [0]


def test_a_function_may_score_samples_or_batches():
    output, labels = np.array([[1.0], [4.0]]), np.array([1.5, 2.0])
    for metric in (lambda p, y: -abs(p[:, 0] - y), lambda p, y: -np.mean(abs(p[:, 0] - y))):
        assert sample_scores([output], labels, metric).tolist() == [-0.5, -2]


@pytest.mark.parametrize(
    ("labels", "metric", "message"),
    [
        ([0, 3], "top1", "sample 11 has label 3"),
        ([0.5, 1], "top1", "class numbers"),
        ([0, 1], "top0", "unknown metric"),
        ([0, 1], lambda p, y: p, "one score for each"),
        ([0, 1], lambda p, y: [0, np.nan], "not finite for sample 11"),
    ],
)
def test_refusals(labels, metric, message):
    with pytest.raises(ValueError, match=message):
        sample_scores([np.zeros((2, 3))], np.array(labels), metric, start=10)


@pytest.mark.parametrize(("count", "lost", "won"), [(30, 0.02, 0), (200, 0.03, 0.01), (1000, 0.3, 0.05)])
def test_the_interval_covers_the_true_drop(count, lost, won):
    draws = np.random.default_rng(1).random((600, count))
    intervals = np.array([mean_drop_interval(1.0 * (u <= 1 - won), 1.0 * (u >= lost)) for u in draws])
    assert np.mean((intervals[:, 0] <= lost - won) & (lost - won <= intervals[:, 1])) > 0.93


def test_agreeing_samples_leave_a_narrow_interval_around_zero():
    scores = np.arange(1000.0) % 2
    low, high = mean_drop_interval(scores, scores)
    assert -0.004 < low == -high < 0


@pytest.mark.parametrize(
    ("count", "quantile"), [(2, 12.706), (3, 4.303), (4, 3.182), (11, 2.228), (101, 1.984)]
)
def test_real_scores_follow_students_table(count, quantile):
    scores = np.arange(count) + 0.5
    low, high = mean_drop_interval(scores, np.zeros(count))
    assert (low + high) / 2 == pytest.approx(scores.mean())
    assert (high - low) / 2 == pytest.approx(quantile * scores.std(ddof=1) / count**0.5, rel=0.01)

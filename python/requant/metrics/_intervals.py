"""Confidence intervals for a score, and paired ones for the difference between two models' scores."""

import math
from collections.abc import Callable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
_RESAMPLES = 400
_FEWEST_SEQUENCES, _RUNS = 8, 20
_RESAMPLES_AT_ONCE = 20  # bounds the tables that a metric builds, which have a row for each


def mean_interval(scores: NDArray[np.float64]) -> tuple[float, float]:
    """Return the 95% confidence interval of a mean: Wilson's for scores of 0 and 1, else Student's."""
    if not np.isin(scores, (0, 1)).all():
        return _student_interval(scores)
    count, mean = len(scores), float(scores.mean())
    centre = (count * mean + _Z**2 / 2) / (count + _Z**2)
    margin = _Z * math.sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return centre - margin, centre + margin


def mean_drop_interval(reference: NDArray[np.float64], candidate: NDArray[np.float64]) -> tuple[float, float]:
    """Return the 95% confidence interval of ``mean(reference - candidate)``, for scores of the same samples.

    Scores of 0 and 1 get Bonett and Price's adjusted Wald interval, which adds one sample lost and one won,
    and so keeps its width when few samples differ, or none. Other scores get Student's interval.
    """
    differences = reference - candidate
    count = len(differences)
    if np.isin(reference, (0, 1)).all() and np.isin(candidate, (0, 1)).all():
        lost, won = ((np.count_nonzero(differences == sign) + 1) / (count + 2) for sign in (1, -1))
        margin = _Z * math.sqrt((lost + won - (lost - won) ** 2) / (count + 2))
        return float(max(lost - won - margin, -1)), float(min(lost - won + margin, 1))
    return _student_interval(differences)


def bootstrap_interval(
    statistic: Callable[[NDArray[np.int64]], NDArray[np.float64]], count: int
) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval of a statistic of `count` samples, the same every time.

    `statistic` gets a row for each resample, which says how often it holds each sample. It returns a value
    for each, or NaN where there is none, as for the AUC of a resample that has only one class.
    """
    random, values = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = random.integers(count, size=(_RESAMPLES_AT_ONCE, count))
        values.append(statistic(np.stack([np.bincount(row, minlength=count) for row in draws])))
    finite = (joined := np.concatenate(values))[np.isfinite(joined)]
    if count < 2 or len(finite) < _RESAMPLES // 2:
        return -math.inf, math.inf
    low, high = np.quantile(finite, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def block_bootstrap_interval(
    statistic: Callable[[NDArray[np.int64]], NDArray[np.float64]], starts: NDArray[np.int64], count: int
) -> tuple[float, float]:
    """Like `bootstrap_interval`, for `count` frames of sequences that begin at `starts`.

    Neighbouring frames err together, so whole sequences are drawn or, if they are few, long runs of frames.
    """
    if len(starts) < _FEWEST_SEQUENCES:
        starts = np.union1d(starts, np.arange(_RUNS) * count // _RUNS)
    lengths, blocks = np.diff(starts, append=count), len(starts)
    low, high = bootstrap_interval(lambda counts: statistic(np.repeat(counts, lengths, axis=1)), blocks)
    if not math.isfinite(high - low):
        return low, high
    # From few draws, percentiles are too narrow by the ratio of Student's interval to the normal one.
    extra = (_student_quantile(blocks - 1) / _Z * math.sqrt(blocks / (blocks - 1)) - 1) * (high - low) / 2
    return low - extra, high + extra


def _student_interval(values: NDArray[np.float64]) -> tuple[float, float]:
    if (count := len(values)) < 2:
        return -math.inf, math.inf
    margin = _student_quantile(count - 1) * values.std(ddof=1) / math.sqrt(count)
    return float(values.mean() - margin), float(values.mean() + margin)


def _student_quantile(freedom: int) -> float:
    """Exact for 1 and 2 degrees of freedom; beyond them Fisher's series, which is within 1%."""
    if freedom == 1:
        return math.tan(math.pi * CONFIDENCE / 2)
    if freedom == 2:
        return CONFIDENCE * math.sqrt(2 / (1 - CONFIDENCE**2))
    z = _Z
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3) / 384)
    return sum(term / freedom**power for power, term in enumerate(terms))

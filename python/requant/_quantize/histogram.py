"""Chooses a tensor's clipping range from its histogram: by percentile, squared error or KL divergence.

csrc/runtime/histogram.h describes the bins.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Range: TypeAlias = tuple[float, float]
Reals: TypeAlias = NDArray[np.floating[Any]]

_OCTAVES, _BINS_PER_OCTAVE = 64, 64
BINS = 2 * _OCTAVES * _BINS_PER_OCTAVE

_MAGNITUDES = np.outer(
    2.0 ** np.arange(-_OCTAVES // 2, _OCTAVES // 2), 1 + np.arange(_BINS_PER_OCTAVE) / _BINS_PER_OCTAVE
).ravel()[1:]
_EDGES = np.concatenate([[-np.inf], -_MAGNITUDES[::-1], [0], _MAGNITUDES, [np.inf]])
_ZERO_BINS = slice(BINS // 2 - 1, BINS // 2 + 1)

# Searches try these fractions of each end of the range: finely at first, then far enough to shed outliers.
_FRACTIONS = 2.0 ** -np.concatenate([np.arange(0, 2, 1 / 16), np.arange(2, 12, 1 / 4)])
# Finer levels than these lie inside single bins, where they all look alike.
_MAX_KL_LEVELS = 2048
# What is clipped escapes the cost of rounding, which must not make clipping the bulk look cheap.
_MAX_KL_CLIPPING = 0.1
_SPIKE_WINDOW = 9


class Histogram:
    """The values of one tensor between `low` and `high`, taken as evenly spread within each bin."""

    def __init__(self, counts: NDArray[np.uint64], low: float, high: float) -> None:
        self._low, self._high = low, high
        first = int(np.searchsorted(_EDGES, low, "left")) - 1
        last = int(np.searchsorted(_EDGES, high, "right"))
        self._edges = _EDGES[first : last + 1].clip(low, high)
        self._counts = counts[first:last].astype(np.float64)
        # Zero has a code of its own in every range, so it is never in error.
        nonzero = counts.astype(np.float64)
        nonzero[_ZERO_BINS] = 0
        self._nonzero = nonzero[first:last]

    def percentile(self, percent: float) -> Range:
        """Return the range that leaves out `100 - percent` percent of the values at each end."""
        below = _cumulative(self._counts)
        if percent == 100 or not below[-1]:
            return self._low, self._high
        low, high = np.interp(np.array([100 - percent, percent]) / 100 * below[-1], below, self._edges)
        return float(low), float(high)

    def least_squared_error(self, steps: int, symmetric: bool) -> Range:
        """Return the range for which clipping and rounding to `steps` steps err least."""
        lows, highs = self._candidates(symmetric)
        if not symmetric:  # each low with each high; an end at zero has no alternatives
            lows, highs = (ends if ends[0] else ends[:1] for ends in (lows, highs))
            lows = lows[:, None]
        centres = (self._edges[:-1] + self._edges[1:]) / 2
        moments = [_cumulative(self._nonzero * centres**power) for power in range(3)]

        def moment(power: int, start: Reals | float, stop: Reals | float) -> Reals:
            below = moments[power]
            return np.asarray(np.interp(stop, self._edges, below) - np.interp(start, self._edges, below))

        def clipping(start: Reals | float, stop: Reals | float, to: Reals) -> Reals:
            count, first, second = (moment(power, start, stop) for power in range(3))
            return np.maximum(second - 2 * to * first + to**2 * count, 0)

        # A value errs by the deviation of uniform noise or, if it is smaller than that, by its own size.
        noise = (highs - lows) / steps / np.sqrt(12)
        near = np.maximum(-noise, lows), np.minimum(noise, highs)
        rounding = noise**2 * (moment(0, lows, highs) - moment(0, *near)) + moment(2, *near)
        return self._best(
            lows, highs, rounding + clipping(-np.inf, lows, lows) + clipping(highs, np.inf, highs)
        )

    def least_divergence(self, steps: int, symmetric: bool) -> Range:
        """Return the range whose levels keep the distribution best, by Kullback-Leibler divergence."""
        # Cap spikes, such as a layer's response to a blank background, at twice the local median. They
        # would dominate the divergence, although rounding only shifts them.
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(self._nonzero, _SPIKE_WINDOW // 2, "edge"), _SPIKE_WINDOW
        )
        widths, medians = np.diff(self._edges), np.sort(windows)[:, _SPIKE_WINDOW // 2]
        smooth = np.where(widths > 0, np.minimum(self._nonzero, 2 * medians), 0)
        if not smooth.any():
            return self._low, self._high
        lows, highs = self._candidates(symmetric)
        levels = min(steps, _MAX_KL_LEVELS)
        borders = np.linspace(lows, highs, levels + 1, axis=1)
        masses = np.diff(np.interp(borders, self._edges, _cumulative(smooth)))
        fine = np.interp([lows, highs], self._edges, _cumulative(_log_density(smooth, widths)))
        divergence = fine[1] - fine[0] - _log_density(masses, (highs - lows)[:, None] / levels).sum(axis=1)

        below = _cumulative(self._nonzero)
        beyond = np.interp(lows, self._edges, below), below[-1] - np.interp(highs, self._edges, below)
        for clipped, end in zip(beyond, (masses[:, 0] + 1, masses[:, -1] + 1), strict=True):
            divergence += (end + clipped) * np.log1p(clipped / end)
        divergence[sum(beyond) > _MAX_KL_CLIPPING * below[-1]] = np.inf
        return self._best(lows, highs, divergence)

    def _candidates(self, symmetric: bool) -> tuple[Reals, Reals]:
        if symmetric:
            highs = max(-self._low, self._high) * _FRACTIONS
            return -highs, highs
        return min(self._low, 0) * _FRACTIONS, max(self._high, 0) * _FRACTIONS

    def _best(self, lows: Reals, highs: Reals, costs: Reals) -> Range:
        low, high = (float(np.broadcast_to(ends, costs.shape).flat[costs.argmin()]) for ends in (lows, highs))
        return min(max(low, self._low), self._high), max(min(high, self._high), self._low)


def _cumulative(values: Reals) -> Reals:
    return np.concatenate([[0], np.cumsum(values)])


def _log_density(masses: Reals, widths: Reals) -> Reals:
    """Return mass times the logarithm of density, which is 0 where there is no mass."""
    tiny = np.finfo(np.float64).tiny
    return np.asarray(masses * (np.log(np.maximum(masses, tiny)) - np.log(np.maximum(widths, tiny))))

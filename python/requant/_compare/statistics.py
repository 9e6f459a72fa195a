"""The totals that the core gathers for a pair of tensors, and the figures that follow from them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._model import Quantization, Tensor
from requant._model.codes import per_tensor, real_range

Floats = NDArray[np.float64]

MAX_CHANNELS = 8192  # a longer last axis is a flattened tensor or a vocabulary, and counts as one channel
_MIN_LANES, _VECTOR = 64, 4
_SUMS = 6  # rows of a table before the four extremes; kernels/statistics.h has their order


def decibels(signal: ArrayLike, noise: ArrayLike) -> Floats:
    """Return the ratio of two energies in dB: infinite without noise."""
    with np.errstate(all="ignore"):
        ratio = np.where(np.equal(noise, 0), np.inf, np.divide(signal, noise))
        return np.round(10 * np.log10(ratio), 6)  # the last bits depend on which thread took which sample


def channel_count(tensor: Tensor) -> int:
    """Return the extent of the last axis, or 1 if that is free or very long."""
    count = (tensor.shape_signature or tensor.shape or (1,))[-1]
    return count if 1 <= count <= MAX_CHANNELS else 1


@dataclass(frozen=True, eq=False)
class Statistics:
    """Totals over all samples, with an entry for each channel. Energies are sums of squares."""

    signal: Floats
    noise: Floats
    count: Floats
    offset: Floats
    clipped: Floats
    clip_noise: Floats
    reference_min: Floats
    reference_max: Floats
    candidate_min: Floats
    candidate_max: Floats
    local_signal: Floats
    local_noise: Floats
    codes_used: Floats
    all_codes_used: float


class Tally:
    """The tables to which each of `threads` threads adds a pair of tensors. `pair` is what the core takes.

    Where the reference's value is below `masked_below`, nothing is added.
    """

    def __init__(
        self, reference: Tensor, candidate: Tensor, threads: int, masked_below: float = -math.inf
    ) -> None:
        self._channels = channel_count(candidate)
        # A table repeats the channels until it is wide enough for the kernel's vectors.
        width = math.lcm(self._channels * math.ceil(_MIN_LANES / self._channels), _VECTOR)
        self._cumulative = np.zeros((threads, _SUMS + 4, width))
        self._cumulative[:, _SUMS::2], self._cumulative[:, _SUMS + 1 :: 2] = np.inf, -np.inf
        self._local = np.zeros((threads, 2, width))

        # Converters leave meaningless scales on indices, which are integers in both models.
        are_indices = all(t.dtype.kind in "iu" and t.dtype.itemsize > 2 for t in (reference, candidate))
        theirs, ours = (None if are_indices else per_tensor(t) for t in (reference, candidate))
        self._step = abs(ours.scale) if ours else math.nan
        counts_codes = ours is not None and candidate.dtype.itemsize == 1
        self._seen = np.zeros((threads, self._channels if counts_codes else 0, 256), np.bool_)
        low, high = real_range(candidate)
        limits = (low - self._step, high + self._step) if ours else (-math.inf, math.inf)
        probes = _probe(reference, theirs), _probe(candidate, ours)
        self.pair: tuple[Any, ...] = (
            *probes,
            *limits,
            masked_below,
            self._cumulative,
            self._local,
            self._seen,
        )

    def statistics(self, *, local: bool = True) -> Statistics:
        """Return the totals of all threads. Without `local`, the local error counts as not measured."""
        tables = self._cumulative, self._local if local else np.zeros_like(self._local)
        cumulative, isolated = (table.reshape(*table.shape[:2], -1, self._channels) for table in tables)
        with np.errstate(invalid="ignore"):
            signal, noise, count, offset, clipped, clip_noise = cumulative[:, :_SUMS].sum(axis=(0, 2))
            reference_min, candidate_min = cumulative[:, _SUMS::2].min(axis=(0, 2))
            reference_max, candidate_max = cumulative[:, _SUMS + 1 :: 2].max(axis=(0, 2))
            local_signal, local_noise = isolated.sum(axis=(0, 2))
            if self._seen.size:
                seen = self._seen.any(axis=0)
                codes_used, all_codes_used = seen.sum(axis=1, dtype=np.float64), seen.any(axis=0).sum()
            else:
                codes_used = np.round((candidate_max - candidate_min) / self._step) + 1
                all_codes_used = np.round((candidate_max.max() - candidate_min.min()) / self._step) + 1
        return Statistics(
            *(signal, noise, count, offset, clipped, clip_noise),
            *(reference_min, reference_max, candidate_min, candidate_max),
            *(local_signal, local_noise, codes_used, float(all_codes_used)),
        )


def _probe(tensor: Tensor, quantization: Quantization | None) -> tuple[int, float, int]:
    if quantization is None:
        return tensor.index, 0.0, 0
    return tensor.index, quantization.scale, max(min(quantization.zero_point, 2**31 - 1), -(2**31))

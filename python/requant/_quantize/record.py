"""The arrays that a calibration consists of, and how two sets of them merge."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._quantize.histogram import BINS
from requant._quantize.kept import KeptSamples

# Channel statistics are kept apart for samples whose indices differ modulo this, so that some can be dropped.
FOLDS = 16

# The range of no values, which any other range absorbs.
EMPTY_RANGE = np.array([np.inf, -np.inf], np.float32)


@dataclass(frozen=True, eq=False)
class Record:
    """Statistics of T tensors, which have C channels and E occupied bins in all, over N samples."""

    model: NDArray[np.uint8]  # [32], its digest
    subgraphs: NDArray[np.int32]  # [T], ascending
    tensors: NDArray[np.int32]  # [T], their indices
    channels: NDArray[np.int32]  # [T], how many each has
    watched: NDArray[np.bool_]  # [T], whether a sample that stretches it is an outlier
    samples: NDArray[np.int64]  # [N], their indices in the data
    sample_ranges: NDArray[np.float32]  # [N, T, 2]
    fold_sizes: NDArray[np.int64]  # [FOLDS, C], the calls that gave a value; 0 if the fold is dropped
    channel_ranges: NDArray[np.float32]  # [FOLDS, C, 2]
    channel_means: NDArray[np.float32]  # [FOLDS, C]
    occupied: NDArray[np.int32]  # [T], how many bins of each histogram are
    bins: NDArray[np.uint16]  # [E], which those are
    counts: NDArray[np.unsignedinteger[Any]]  # [E]
    kept: tuple[KeptSamples, ...] = ()
    states: tuple[tuple[int, ...], ...] = ()  # a subgraph, an output of it, and the input that this is fed to

    @cached_property
    def rows(self) -> dict[tuple[int, int], int]:
        """The place along the axis T of each subgraph and tensor."""
        places = zip(self.subgraphs.tolist(), self.tensors.tolist(), strict=True)
        return {place: row for row, place in enumerate(places)}

    def channels_of(self, row: int) -> slice:
        """Return a tensor's part of the axis C."""
        return slice(*self._channel_starts[row : row + 2])

    def histogram(self, row: int) -> NDArray[np.uint64]:
        """Return the counts of all a tensor's bins."""
        entries, counts = slice(*self._bin_starts[row : row + 2]), np.zeros(BINS, np.uint64)
        counts[self.bins[entries]] = self.counts[entries]
        return counts

    def digest(self) -> str:
        """Return a hash of the content. Journals hold it, so what version 1 could say hashes as it did."""
        sizes, digest = self.fold_sizes.max(axis=1), hashlib.sha256()

        def add(*arrays: NDArray[Any]) -> None:
            for array in arrays:
                digest.update(np.ascontiguousarray(array).data)

        add(self.model, self.tensors, self.channels, self.watched, self.samples, self.sample_ranges, sizes)
        add(np.nan_to_num(self.channel_ranges, posinf=0, neginf=0), self.channel_means)
        for row in range(self.tensors.size):
            add(self.histogram(row))
        if self.subgraphs.any() or (self.fold_sizes != sizes[:, None]).any():
            add(self.subgraphs, self.fold_sizes)
        for kept in self.kept:
            add(np.array(kept.subgraph, np.int64), kept.feedback, kept.samples, kept.positions, *kept.inputs)
        add(np.array(self.states, np.int64))
        return digest.hexdigest()

    @cached_property
    def _channel_starts(self) -> list[int]:
        return [0, *np.cumsum(self.channels).tolist()]

    @cached_property
    def _bin_starts(self) -> list[int]:
        return [0, *np.cumsum(self.occupied).tolist()]


def sparse_histograms(histograms: Iterable[NDArray[np.uint64]]) -> dict[str, Any]:
    """Return a record's `occupied`, `bins` and `counts`, the last in the narrowest type that holds them."""
    bins, counts = bytearray(), []
    for histogram in histograms:
        occupied = np.flatnonzero(histogram)
        bins += occupied.astype(np.uint16).tobytes()
        counts.append(histogram[occupied].astype(np.min_scalar_type(histogram.max())))
    return {
        "occupied": np.array(list(map(len, counts)), np.int32),
        "bins": np.frombuffer(bins, np.uint16),
        "counts": np.concatenate(counts),
    }


def merged(first: Record, second: Record) -> Record:
    """Return the record of both sets of samples. Those of `second` are numbered on from those of `first`."""
    shift = int(first.samples.max()) + 1
    both = first, second
    owners = {place: (record, row) for record in both for place, row in record.rows.items()}
    places = sorted(owners, key=lambda place: place[0])
    rows = {place: row for row, place in enumerate(places)}
    channels = np.array([record.channels[row] for record, row in map(owners.__getitem__, places)], np.int32)
    starts, width = np.cumsum(channels) - channels, int(channels.sum())

    sample_ranges, sizes, sums = [], np.zeros((FOLDS, width), np.int64), np.zeros((FOLDS, width))
    ranges = np.tile(EMPTY_RANGE, (FOLDS, width, 1))
    for record, offset in ((first, 0), (second, shift)):
        own = [rows[place] for place in record.rows]
        sample_ranges.append(np.tile(EMPTY_RANGE, (record.samples.size, len(places), 1)))
        sample_ranges[-1][:, own] = record.sample_ranges
        columns = np.concatenate([starts[row] + np.arange(channels[row]) for row in own])
        cells = np.ix_((np.arange(FOLDS) + offset) % FOLDS, columns)
        theirs = np.where(record.fold_sizes[..., None] > 0, record.channel_ranges, EMPTY_RANGE)
        ranges[cells] = union(ranges[cells], theirs)
        sizes[cells] += record.fold_sizes
        sums[cells] += record.channel_means * record.fold_sizes

    return Record(
        model=first.model,
        subgraphs=np.array([subgraph for subgraph, _ in places], np.int32),
        tensors=np.array([tensor for _, tensor in places], np.int32),
        channels=channels,
        watched=np.array([record.watched[row] for record, row in map(owners.__getitem__, places)]),
        samples=np.concatenate([first.samples, second.samples + shift]),
        sample_ranges=np.concatenate(sample_ranges),
        fold_sizes=sizes,
        channel_ranges=ranges,
        channel_means=(sums / np.maximum(sizes, 1)).astype(np.float32),
        kept=(*first.kept, *(replace(kept, samples=kept.samples + shift) for kept in second.kept)),
        states=tuple(sorted({*first.states, *second.states})),
        **sparse_histograms(
            np.sum([r.histogram(r.rows[place]) for r in both if place in r.rows], axis=0) for place in places
        ),
    )


def union(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the ranges that cover those of `a` and of `b`. The last axis holds the two ends."""
    return np.stack([np.minimum(a[..., 0], b[..., 0]), np.maximum(a[..., 1], b[..., 1])], axis=-1)

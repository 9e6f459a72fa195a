"""Keeps some of the samples or sequences that stream by, spread evenly over data of unknown length."""

import heapq
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from requant._data import Batch

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def priority(number: int) -> float:
    """Return the fractional part of `number` times the golden ratio, a low-discrepancy sequence."""
    return float(number * _GOLDEN_RATIO % 1)


class Spread:
    """A min-heap of the sequences of the highest `priority` so far. A sample in none is a sequence by itself.

    A sequence is kept from its first frame on, since its later frames depend on all before them.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, list[Batch]]] = []
        self._seen = 0
        self._open: list[Batch] | None = None  # the pieces of the last sequence, if that is kept

    def offer(self, batch: Batch, room: int, *, max_frames: int | None = None) -> None:
        """Keep at most `room` sequences and, if given, `max_frames` frames of each."""
        starts = range(len(batch)) if batch.positions is None else np.flatnonzero(batch.positions == 0)
        for first, stop in pairwise(sorted({0, *map(int, starts), len(batch)})):
            position = 0 if batch.positions is None else int(batch.positions[first])
            if position == 0:
                self._begin(room)
            if max_frames is not None:
                stop = min(stop, first + max_frames - position)
            if self._open is not None and stop > first:
                self._open.append(batch[first:stop].copy())

    def _begin(self, room: int) -> None:
        number, self._seen, self._open = self._seen, self._seen + 1, []
        if len(self._heap) < room:
            heapq.heappush(self._heap, (priority(number), number, self._open))
        elif self._heap and priority(number) > self._heap[0][0]:
            heapq.heapreplace(self._heap, (priority(number), number, self._open))
        else:
            self._open = None

    def pieces(self) -> Iterator[tuple[int, Batch]]:
        """Yield what is kept, in the data's order, each piece with the number of its sequence."""
        for _, number, pieces in sorted(self._heap, key=lambda kept: kept[1]):
            for piece in pieces:
                yield number, piece

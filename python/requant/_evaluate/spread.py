"""Keeps some of the samples or sequences that stream by, spread evenly over data of unknown length."""

import heapq
import sys
from collections.abc import Iterator

from requant._data import Batch
from requant._data.dataset import sequence_slices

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
        self._seen = self._frames = 0
        self._open: list[Batch] | None = None  # the pieces of the last sequence, if that is kept

    def __len__(self) -> int:
        """Count the frames."""
        return self._frames

    def offer(self, batch: Batch, room: int, *, max_frames: int = sys.maxsize) -> None:
        """Keep at most `room` sequences, of `max_frames` frames in all. Only a lone one is cut short."""
        for rows in sequence_slices(batch):
            if batch.positions is None or batch.positions[rows.start] == 0:
                self._begin(room)
            wanted = rows.stop - rows.start
            while self._open is not None and self._frames + wanted > max_frames and len(self._heap) > 1:
                self._evict()
            if self._open is not None and (count := min(wanted, max_frames - self._frames)) > 0:
                self._open.append(batch[rows.start : rows.start + count].copy())
                self._frames += count

    def _begin(self, room: int) -> None:
        number, self._seen, self._open = self._seen, self._seen + 1, None
        if len(self._heap) >= room and self._heap and priority(number) > self._heap[0][0]:
            self._evict()
        if len(self._heap) < room:
            self._open = []
            heapq.heappush(self._heap, (priority(number), number, self._open))

    def _evict(self) -> None:
        *_, pieces = heapq.heappop(self._heap)
        self._frames -= sum(map(len, pieces))
        if pieces is self._open:
            self._open = None

    def pieces(self) -> Iterator[tuple[int, Batch]]:
        """Yield what is kept, in the data's order, each piece with the number of its sequence."""
        for _, number, pieces in sorted(self._heap, key=lambda kept: kept[1]):
            for piece in pieces:
                yield number, piece

"""Keeps a few of the samples that stream by, for the analyses that run them again."""

import heapq
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch

MOST, FEWEST = 200, 8
_BYTES = 8 << 20
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def _priority(index: int) -> float:
    return float(index * _GOLDEN_RATIO % 1)


class Subset:
    """Samples spread evenly over the data, whatever its length, since it is often sorted by class.

    A sample's priority is the fractional part of its index times the golden ratio, a low-discrepancy
    sequence. A min-heap holds those of the highest priority so far.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, tuple[NDArray[Any], ...], NDArray[Any] | None]] = []

    def offer(self, batch: Batch) -> None:
        """Keep those samples of `batch` that have the highest priority so far."""
        room = min(MOST, max(FEWEST, _BYTES // max(sum(x[0].nbytes for x in batch.inputs), 1)))
        for index in range(batch.start, batch.start + len(batch)):
            if len(self._heap) < room:
                self.keep(index, batch)
            elif _priority(index) > self._heap[0][0]:
                heapq.heappop(self._heap)
                self.keep(index, batch)

    def keep(self, index: int, batch: Batch) -> None:
        """Copy sample `index` of the data from the batch that holds it."""
        row = index - batch.start
        label = None if batch.labels is None else batch.labels[row : row + 1].copy()
        heapq.heappush(
            self._heap, (_priority(index), index, tuple(x[row].copy() for x in batch.inputs), label)
        )

    def __len__(self) -> int:
        return len(self._heap)

    def batches(self) -> Iterator[Batch]:
        """Yield the samples in their order, a batch for each run of one shape."""
        start = 0
        in_order = sorted(self._heap, key=lambda sample: sample[1])
        for _, run in groupby(
            in_order, key=lambda sample: [x.shape for x in (*sample[2], sample[3]) if x is not None]
        ):
            _, _, inputs, labels = zip(*run, strict=True)
            columns = tuple(map(np.stack, zip(*inputs, strict=True)))
            yield Batch(start, columns, None if labels[0] is None else np.concatenate(labels))
            start += len(inputs)

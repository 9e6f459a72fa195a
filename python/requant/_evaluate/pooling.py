"""Reduces the outputs of a sequence's frames to one, for data that has a label for each sequence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch
from requant._data.dataset import sequence_slices


class Pooler:
    """Takes batches in their order, and holds the running result of a sequence that is not over yet."""

    def __init__(self) -> None:
        self._running: list[NDArray[Any]] = []

    def add(self, outputs: Sequence[NDArray[Any]], batch: Batch) -> list[NDArray[Any]]:
        """Return the outputs of the sequences that end in `batch`, pooled as it says."""
        assert batch.positions is not None
        assert batch.ends is not None
        if batch.pooling == "last":
            return [output[batch.ends] for output in outputs]
        combine, finished = np.maximum if batch.pooling == "max" else np.add, []
        for rows in sequence_slices(batch):
            parts = [combine.reduce(output[rows]) for output in outputs]
            self._running = list(map(combine, self._running, parts)) if batch.positions[rows.start] else parts
            if batch.ends[rows.stop - 1]:
                frames = int(batch.positions[rows.stop - 1]) + 1
                finished.append([x / frames if batch.pooling == "mean" else x for x in self._running])
        return list(map(np.stack, zip(*finished, strict=True)))

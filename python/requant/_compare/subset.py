"""Keeps a few of the samples that stream by, for the analyses that run them again."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from requant._data import Batch
from requant._data.dataset import concatenate, form_of
from requant._evaluate.spread import Spread

MOST, FEWEST = 200, 8
_MOST_FRAMES = 2000  # a frame is small, and says little without those before it
_BYTES = 8 << 20


class Subset:
    """Samples or whole sequences spread evenly over the data, since that is often sorted by class.

    Of a stream, or of a sequence that alone is too long, it has the beginning. `offered` counts all the data.
    """

    offered = 0

    def __init__(self) -> None:
        self._spread = Spread()

    def offer(self, batch: Batch) -> None:
        """Keep those samples of the next `batch` that have the highest priority so far."""
        self.offered += len(batch)
        fitting = max(FEWEST, _BYTES // max(sum(x[0].nbytes for x in batch.inputs), 1))
        if batch.positions is None:
            self._spread.offer(batch, min(MOST, fitting))
        else:
            self._spread.offer(batch, MOST, max_frames=min(_MOST_FRAMES, fitting))

    def __len__(self) -> int:
        return len(self._spread)

    def batches(self) -> Iterator[Batch]:
        """Yield the samples in their order, a batch for each run of one shape. Run them in this order."""
        start = 0
        for _, run in groupby((piece for _, piece in self._spread.pieces()), key=form_of):
            batch = replace(concatenate(list(run)), start=start)
            start += len(batch)
            yield batch

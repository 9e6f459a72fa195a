"""The samples that a calibration keeps beside its statistics, for the methods that run the model again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch
from requant._evaluate.runner import Runner


@dataclass(frozen=True, eq=False)
class KeptSamples:
    """K consecutive calls of one entry point, with inputs of one shape."""

    subgraph: int
    feedback: NDArray[np.int64]  # [F, 2], as `Runner.feedback`
    samples: NDArray[np.int64]  # [K], the sample or sequence of the data that each call belongs to
    positions: NDArray[np.int64]  # [K], each call's place in its sequence; 0 starts from the initial state
    inputs: tuple[NDArray[Any], ...]  # each [K, *the input's shape]

    def batch(self) -> Batch:
        """Return the calls for a `Runner` that has this entry point and feedback."""
        return Batch(0, self.inputs, None, self.positions if self.positions.any() else None)

    def select(self, rows: NDArray[np.bool_]) -> Self:
        """Return only some of the calls."""
        inputs = tuple(x[rows] for x in self.inputs)
        return replace(self, samples=self.samples[rows], positions=self.positions[rows], inputs=inputs)


def group_kept(runner: Runner, pieces: Iterable[tuple[int, Batch]]) -> tuple[KeptSamples, ...]:
    """Join what `Spread.pieces` yields, as far as the shapes allow."""
    feedback, groups = np.array(runner.feedback, np.int64).reshape(-1, 2), []
    for _, run in groupby(pieces, key=lambda piece: [x.shape[1:] for x in piece[1].inputs]):
        numbers, batches = zip(*run, strict=True)
        samples = np.repeat(numbers, list(map(len, batches))).astype(np.int64)
        positions = [np.zeros(len(b), np.int64) if b.positions is None else b.positions for b in batches]
        inputs = tuple(map(np.concatenate, zip(*(batch.inputs for batch in batches), strict=True)))
        groups.append(KeptSamples(runner.entry.index, feedback, samples, np.concatenate(positions), inputs))
    return tuple(groups)

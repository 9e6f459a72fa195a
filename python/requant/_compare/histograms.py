"""Histograms of the values of each pair of tensors, on the kept samples."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics
from requant._compare.subset import Subset
from requant._evaluate.runner import Runner
from requant._model import Tensor
from requant._model.codes import to_codes
from requant._runtime.trace import Trace, real_values

BINS = 64
_VALUES = 1 << 24  # in all the tensors of one model; fewer samples are read of a large one


def histograms(
    runners: tuple[Runner, Runner], pairing: Pairing, statistics: Mapping[int, Statistics], subset: Subset
) -> dict[int, dict[str, NDArray[Any]]]:
    """Return the columns of `Report.histogram` for every paired tensor."""
    tables = {}
    for index, totals in statistics.items():
        ends = np.array(
            [totals.reference_min, totals.reference_max, totals.candidate_min, totals.candidate_max]
        )
        ends = ends[np.isfinite(ends)].astype(np.float32).astype(np.float64)
        edges = np.histogram_bin_edges(ends, BINS)
        counts = {side: np.zeros(BINS, np.int64) for side in ("reference", "candidate")}
        tables[index] = {"low": edges[:-1], "high": edges[1:], **counts}
    stride = 1 + len(subset) * sum(map(pairing.candidate.size, statistics)) // _VALUES
    for name, runner in zip(("reference", "candidate"), runners, strict=True):
        for trace in _traces(runner, subset, stride):
            for index, table in tables.items():
                tensor = runner.entry.subgraph.tensors[
                    pairing.tensors[index] if name == "reference" else index
                ]
                if tensor.index in trace:
                    values = _real(trace, tensor).astype(np.float64)
                    table[name] += np.histogram(values, BINS, (table["low"][0], table["high"][-1]))[0]
    return tables


def _traces(runner: Runner, subset: Subset, stride: int) -> Iterator[Trace]:
    """Yield the trace of every `stride`-th sample. The frames between them are run for their state."""
    instance, entry = copy.copy(runner.instance), runner.entry  # the user's interpreter keeps its state
    fed: dict[int, NDArray[Any]] = {}
    for batch in subset.batches():
        for row, sample in enumerate(zip(*runner.feed(batch), strict=True)):
            is_wanted = (batch.start + row) % stride == 0
            if batch.positions is None and not is_wanted:
                continue
            if batch.positions is None or batch.positions[row] == 0:
                instance.reset()
                fed.clear()
            values = (fed.get(position, given) for position, given in enumerate(sample))
            trace = instance.trace(entry, tuple(map(to_codes, values, entry.inputs)))
            for output, position in runner.feedback:
                state = _real(trace, entry.outputs[output])
                is_same_size = state.size == sample[position].size
                fed[position] = state.reshape(sample[position].shape) if is_same_size else state
            if is_wanted:
                yield trace


def _real(trace: Trace, tensor: Tensor) -> NDArray[Any]:
    kept: Any = trace[tensor.index]
    return real_values(getattr(kept, "codes", kept), tensor)

"""Folds the core's statistics of each call's channels into those of a calibration's `Record`."""

import math

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch
from requant._evaluate.runner import Runner
from requant._model import Tensor
from requant._model.entry_points import reachable_subgraphs
from requant._model.operators import traits_of
from requant._native import _core
from requant._quantize.kept import KeptSamples
from requant._quantize.masks import mask_limits
from requant._quantize.record import EMPTY_RANGE, FOLDS, Record, sparse_histograms, union
from requant._quantize.rules import RULES
from requant._quantize.source import Source, SourceGraph

_MAX_CHANNELS = 1 << 14
_CHUNK_BYTES = 2 << 20
_SEQUENCE_CHUNK_BYTES = 32 << 20  # a thread takes whole sequences, so several have to fit
_STATISTICS = 4  # of each channel; csrc/runtime/calibrate.h has their order
# The range of a tensor with fewer values varies widely between healthy samples.
_MIN_WATCHED_SIZE = 8
_NO_MASK = math.nan, math.nan


class Gatherer:
    """Observes the float tensors of the subgraph `entry`, and of every subgraph that it calls."""

    def __init__(self, source: Source, entry: int) -> None:
        self._source = source
        graphs = [source.graphs[number] for number in reachable_subgraphs(source.model, entry)]
        self._tensors = [(graph, graph.tensors[index]) for graph in graphs for index in graph.activations]
        if not self._tensors:
            raise ValueError("the model computes no float32 tensor, so there is nothing to calibrate")
        self._observed = np.array(
            [(g.number, t.index, _channel_count(t)) for g, t in self._tensors], np.int32
        )
        masks = mask_limits(source)
        limits = [masks.get((graph.number, tensor.index), _NO_MASK) for graph, tensor in self._tensors]
        self._limits = np.array(limits, np.float32)
        counts = self._observed[:, 2]
        self._starts, width = np.cumsum(counts) - counts, int(counts.sum())
        self._histograms = _core.new_histograms(len(self._tensors))
        self._ranges = np.tile(EMPTY_RANGE, (FOLDS, width, 1))
        self._sums, self._sizes = np.zeros((FOLDS, width)), np.zeros((FOLDS, width), np.int64)
        self._sample_ranges = bytearray()  # grows in place, where joining parts would hold them twice
        self.count = 0

    def add(self, runner: Runner, batch: Batch, samples: NDArray[np.int64]) -> None:
        """Run the next batch. `samples` numbers the sample of the calibration that each call belongs to."""
        room = _CHUNK_BYTES if batch.ends is None else _SEQUENCE_CHUNK_BYTES
        chunk = max(room // (_STATISTICS * self._sums[0].nbytes), runner.instance.threads)
        for start in range(0, len(batch), chunk):
            rows = slice(start, start + chunk)
            self._add_chunk(runner, batch[rows], samples[rows])

    def _add_chunk(self, runner: Runner, batch: Batch, samples: NDArray[np.int64]) -> None:
        channels = np.empty((len(batch), _STATISTICS, self._sums.shape[1]))
        tables = self._observed, self._limits, channels, self._histograms
        runner.instance.calibrate(runner.core_batch(batch), tables)
        lows, highs, sums, counts = channels.transpose(1, 0, 2)
        self._expect_finite(sums, samples)
        self._add_sample_ranges(lows, highs, samples)
        means = (sums / np.maximum(counts, 1)).astype(np.float32)
        for fold in np.unique(samples % FOLDS):
            rows, ranges = samples % FOLDS == fold, self._ranges[fold]
            ranges[:, 0] = np.minimum(ranges[:, 0], lows[rows].min(axis=0))
            ranges[:, 1] = np.maximum(ranges[:, 1], highs[rows].max(axis=0))
            self._sizes[fold] += np.count_nonzero(counts[rows], axis=0)
            # One call after another, so that the sums do not depend on where batches end.
            self._sums[fold] = np.vstack([self._sums[fold], means[rows]]).cumsum(axis=0)[-1]

    def _add_sample_ranges(
        self, lows: NDArray[np.float64], highs: NDArray[np.float64], samples: NDArray[np.int64]
    ) -> None:
        firsts = np.unique(samples, return_index=True)[1]
        ends = [
            extreme.reduceat(extreme.reduceat(values, self._starts, axis=1), firsts)
            for extreme, values in ((np.minimum, lows), (np.maximum, highs))
        ]
        ranges = np.stack(ends, axis=-1).astype(np.float32)
        if samples[0] < self.count:  # a sequence that began in an earlier chunk
            ranges[0] = union(self._ranges_so_far()[-1], ranges[0])
            del self._sample_ranges[-ranges[0].nbytes :]
        self._sample_ranges += ranges.tobytes()
        self.count = int(samples[-1]) + 1

    def _ranges_so_far(self) -> NDArray[np.float32]:
        return np.frombuffer(self._sample_ranges, np.float32).reshape(-1, len(self._tensors), 2)

    def record(self, kept: tuple[KeptSamples, ...], states: tuple[tuple[int, ...], ...]) -> Record:
        """Return all that has been gathered."""
        subgraphs, tensors, channels = (column.copy() for column in self._observed.T)
        means = np.zeros(self._sums.shape, np.float32)
        np.divide(self._sums, self._sizes, out=means, where=self._sizes > 0)
        return Record(
            model=np.frombuffer(bytes.fromhex(self._source.digest), np.uint8),
            subgraphs=subgraphs,
            tensors=tensors,
            channels=channels,
            watched=np.array([_is_watched(graph, tensor) for graph, tensor in self._tensors]),
            samples=np.arange(self.count, dtype=np.int64),
            sample_ranges=self._ranges_so_far(),
            fold_sizes=self._sizes,
            channel_ranges=self._ranges,
            channel_means=means,
            kept=kept,
            states=states,
            **sparse_histograms(_core.read_histogram(self._histograms, row) for row in range(len(tensors))),
        )

    def _expect_finite(self, sums: NDArray[np.float64], samples: NDArray[np.int64]) -> None:
        if np.isfinite(sums).all():
            return
        call, channel = np.argwhere(~np.isfinite(sums))[0]
        graph, tensor = self._tensors[np.searchsorted(self._starts, channel, "right") - 1]
        node = graph.producers.get(tensor.index)
        cause = f"node {graph.given_number(node)} ({node.op}) computes" if node else "there is"
        where = f" of subgraph {graph.number}" if graph.number else ""
        stored = [
            t for t in graph.at(node.inputs if node else ()) if t.data is not None and t.type == "float32"
        ]
        if spoilt := [t.name for t in stored if t.data is not None and np.isnan(t.data).any()]:
            advice = f"it comes from the model's constant {spoilt[0]!r}, and not from the sample"
        else:
            advice = "check the sample and its preprocessing"
        raise ValueError(
            f"sample {samples[call]}: {cause} NaN or infinity in tensor {tensor.index} {tensor.name!r}"
            f"{where}, which no range can hold; {advice}"
        )


def _is_watched(graph: SourceGraph, tensor: Tensor) -> bool:
    """Whether a sample can stretch the tensor's range: it is an input, or has a scale of its own."""
    node = graph.producers.get(tensor.index)
    if node is None:
        return True
    traits = traits_of(node)
    has_own_scale = node.op in RULES and not traits.passes_codes and not traits.fixed_output
    return has_own_scale and math.prod(tensor.shape) >= _MIN_WATCHED_SIZE


def _channel_count(tensor: Tensor) -> int:
    sizes = tensor.shape_signature or tensor.shape
    return sizes[-1] if sizes and 1 <= sizes[-1] <= _MAX_CHANNELS else 1

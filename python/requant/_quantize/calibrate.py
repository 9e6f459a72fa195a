"""`calibrate`: runs a float model on sample data, and gathers its tensors' ranges, means and histograms."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import warn
from requant._evaluate.batches import read_batches
from requant._evaluate.runner import Runner
from requant._model import ModelSource, Tensor, load
from requant._model.operators import traits_of
from requant._quantize.calibration import Calibration
from requant._quantize.histogram import BINS
from requant._quantize.record import FOLDS, Record
from requant._quantize.rules import RULES
from requant._quantize.source import Source
from requant._runtime.engine import Engine

_MAX_CHANNELS = 1 << 14
_CHUNK_BYTES = 16 << 20
# The range of a tensor with fewer values varies widely between healthy samples.
_MIN_WATCHED_SIZE = 8
_LISTED_SAMPLES = 10


def calibrate(
    float_model: ModelSource,
    data: Any,
    *,
    preprocess: Callable[[Any], Any] | None = None,
    threads: int | None = None,
) -> Calibration:
    """Run `float_model` once on each sample of `data`, and return what `quantize` needs to know.

    `data` and `preprocess` are as for `Interpreter.predict`; a few hundred typical samples are enough. The
    result does not depend on `threads`.

    Raises `ValueError`, naming the sample, if the data or any tensor holds NaN or infinity, and if all the
    data is zero. Single samples that are all zero give a warning.
    """
    source = Source(load(float_model))
    if not source.graphs[0].activations:
        raise ValueError("the model computes no float32 tensor, so there is nothing to calibrate")
    runner = Runner(Engine(source.model, threads=threads))
    dataset = runner.open(data, preprocess=preprocess)
    gatherer, blank = _Gatherer(source, runner), []
    for batch in read_batches(dataset, "calibrate"):
        has_signal = np.any([x.reshape(len(batch), -1).any(axis=1) for x in batch.inputs], axis=0)
        blank += (batch.start + np.flatnonzero(~has_signal)).tolist()
        for start in range(0, len(batch), gatherer.chunk):
            gatherer.add(tuple(x[start : start + gatherer.chunk] for x in batch.inputs))
    _report_blank(blank, gatherer.count)
    return Calibration(gatherer.record(), source)


def _report_blank(blank: list[int], count: int) -> None:
    if not count:
        raise ValueError("the calibration data has no samples")
    if len(blank) == count:
        which = "sample 0 is" if count == 1 else f"every sample, from sample 0 to {count - 1}, is"
        raise ValueError(f"{which} all zero, which gives no ranges; calibrate on real inputs")
    if blank:
        listed = ", ".join(map(str, blank[:_LISTED_SAMPLES]))
        more = f" and {len(blank) - _LISTED_SAMPLES} more" if len(blank) > _LISTED_SAMPLES else ""
        which = f"sample {listed} is" if len(blank) == 1 else f"samples {listed}{more} are"
        warn(f"calibration {which} all zero")


class _Gatherer:
    """Folds the core's statistics of each sample's channels into those of a `Record`."""

    def __init__(self, source: Source, runner: Runner) -> None:
        self._digest, self._source, self._runner = source.digest, source.graphs[0], runner
        self._tensors = [self._source.tensors[index] for index in self._source.activations]
        self._observed = np.array([(t.index, _channel_count(t)) for t in self._tensors], np.int32)
        counts = self._observed[:, 1]
        self._starts, width = np.cumsum(counts) - counts, int(counts.sum())
        self._histograms = np.zeros((runner.engine.threads, len(self._tensors), BINS), np.uint64)
        self._lows = np.full((FOLDS, width), np.inf, np.float32)
        self._highs = -self._lows
        self._sums = np.zeros((FOLDS, width))
        self._sample_ranges: list[NDArray[np.float32]] = []
        self.chunk = max(_CHUNK_BYTES // (3 * 4 * width), runner.engine.threads)
        self.count = 0

    def add(self, inputs: tuple[NDArray[Any], ...]) -> None:
        """Run the next samples, of which there are at most `chunk`."""
        channels = np.empty((len(inputs[0]), 3, self._sums.shape[1]), np.float32)
        engine, subgraph = self._runner.engine, self._runner.entry.index
        engine.calibrate(subgraph, inputs, self.count, self._observed, channels, self._histograms)
        lows, highs, means = channels.transpose(1, 0, 2)
        self._expect_finite(means)
        ends = (
            np.minimum.reduceat(lows, self._starts, axis=1),
            np.maximum.reduceat(highs, self._starts, axis=1),
        )
        self._sample_ranges.append(np.stack(ends, axis=-1))
        for first in range(min(FOLDS, len(channels))):
            fold = (self.count + first) % FOLDS
            self._lows[fold] = np.minimum(self._lows[fold], lows[first::FOLDS].min(axis=0))
            self._highs[fold] = np.maximum(self._highs[fold], highs[first::FOLDS].max(axis=0))
            # One sample after another, so that the sums do not depend on where batches end.
            self._sums[fold] = np.vstack([self._sums[fold], means[first::FOLDS]]).cumsum(axis=0)[-1]
        self.count += len(channels)

    def record(self) -> Record:
        """Return all that has been gathered."""
        samples = np.arange(self.count, dtype=np.int64)
        sizes = np.bincount(samples % FOLDS, minlength=FOLDS).astype(np.int64)
        ranges = np.stack([self._lows, self._highs], axis=-1)
        ranges[sizes == 0] = 0
        return Record(
            model=np.frombuffer(bytes.fromhex(self._digest), np.uint8),
            tensors=self._observed[:, 0].copy(),
            channels=self._observed[:, 1].copy(),
            watched=np.array([self._is_watched(tensor) for tensor in self._tensors]),
            samples=samples,
            sample_ranges=np.concatenate(self._sample_ranges),
            fold_sizes=sizes,
            channel_ranges=ranges,
            channel_means=(self._sums / np.maximum(sizes, 1)[:, None]).astype(np.float32),
            histograms=self._histograms.sum(axis=0),
        )

    def _is_watched(self, tensor: Tensor) -> bool:
        """Whether a sample can stretch the tensor's range: it is an input, or has a scale of its own."""
        node = self._source.producers.get(tensor.index)
        if node is None:
            return True
        traits = traits_of(node)
        has_own_scale = node.op in RULES and not traits.passes_codes and not traits.fixed_output
        return has_own_scale and math.prod(tensor.shape) >= _MIN_WATCHED_SIZE

    def _expect_finite(self, means: NDArray[np.float32]) -> None:
        if np.isfinite(means).all():
            return
        sample, channel = np.argwhere(~np.isfinite(means))[0]
        tensor = self._tensors[np.searchsorted(self._starts, channel, "right") - 1]
        node = self._source.producers.get(tensor.index)
        cause = f"node {self._source.given_number(node)} ({node.op}) computes" if node else "there is"
        raise ValueError(
            f"sample {self.count + sample}: {cause} NaN or infinity in tensor {tensor.index} {tensor.name!r},"
            " which no range can hold; check the sample and its preprocessing"
        )


def _channel_count(tensor: Tensor) -> int:
    sizes = tensor.shape_signature or tensor.shape
    return sizes[-1] if sizes and 1 <= sizes[-1] <= _MAX_CHANNELS else 1

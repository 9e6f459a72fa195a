"""What a float model's tensors held on sample data, and the ranges that follow from it."""

import hashlib
import operator
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from requant._base.files import write_atomically
from requant._model import ModelSource, load
from requant._quantize.histogram import Histogram, Range
from requant._quantize.record import FOLDS, Record
from requant._quantize.settings import parse_ranges
from requant._quantize.source import Source

_OUTLIER_RATIO = 4.0
_AVERAGING_BATCH, _AVERAGING_MOMENTUM = 16, 0.9
_STEPS = {"int8": 255, "uint8": 255, "int16": 65534}


class Channels(NamedTuple):
    """Statistics for each index of a tensor's last axis. One entry stands for all if that is free or huge."""

    low: NDArray[np.float64]
    high: NDArray[np.float64]
    mean: NDArray[np.float64]


class Calibration:
    """The ranges and histograms of a float model's tensors. `calibrate` makes one, and `quantize` uses it.

    It is immutable and picklable, and serves only the model that it was made from.
    """

    def __init__(self, record: Record, source: Source | None = None) -> None:
        self._record, self._last_source = record, source
        self._rows = {index: row for row, index in enumerate(record.tensors.tolist())}
        self._ranges: dict[tuple[int, str, bool], Range] = {}

    @property
    def count(self) -> int:
        """How many samples it covers."""
        return self._record.samples.size

    @property
    def tensors(self) -> tuple[int, ...]:
        """The indices of the tensors that it covers: the model's float inputs, and what its nodes compute."""
        return tuple(self._rows)

    @cached_property
    def digest(self) -> str:
        """A hash of the model and the statistics, which saving and loading do not change."""
        digest = hashlib.sha256()
        for array in self._record.arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def range(self, tensor: SupportsIndex, ranges: str = "minmax", activations: str = "int8") -> Range:
        """Return the low and high end that the method `ranges` picks for a tensor of type `activations`."""
        if activations not in _STEPS:
            raise ValueError(f"unknown activations {activations!r}; choose from {', '.join(_STEPS)}")
        key = self._row(tensor), ranges, activations == "int16"
        if key not in self._ranges:
            self._ranges[key] = self._choose_range(key[0], ranges, activations)
        return self._ranges[key]

    def channels(self, tensor: SupportsIndex) -> Channels:
        """Return the least, greatest and mean value at each index of a tensor's last axis."""
        row = self._row(tensor)
        start, stop = self._channel_starts[row : row + 2]
        return Channels(*(values[start:stop].copy() for values in self._all_channels))

    def outliers(self) -> list[int]:
        """Return the indices of the samples that stretch the ranges, in ascending order.

        In some tensor, such a sample reaches over four times as far from zero as three quarters of them do.
        """
        reach = np.abs(self._record.sample_ranges[:, self._record.watched]).max(axis=2).astype(np.float64)
        # A sample that leaves a tensor at zero says nothing about its usual size.
        usual = [
            np.quantile(column[column > 0], 0.75, method="lower") if column.any() else 0 for column in reach.T
        ]
        stretching = (reach > _OUTLIER_RATIO * np.array(usual)).any(axis=1)
        return [int(index) for index in self._record.samples[stretching]]

    def without(self, samples: Iterable[SupportsIndex]) -> "Calibration":
        """Return the calibration without these samples, such as its `outliers`. No data is read again.

        Ranges by minmax and moving_average are exactly those of the other samples. Histograms are cut to
        those ranges, and channel statistics also lose each sample whose index is the same modulo 16.
        """
        record, dropped = self._record, sorted(set(map(operator.index, samples)))
        if not dropped:
            return self
        if unknown := set(dropped).difference(record.samples.tolist()):
            raise ValueError(f"the calibration has no sample {min(unknown)}")
        kept = ~np.isin(record.samples, dropped)
        if not kept.any():
            raise ValueError("a calibration needs at least one sample")
        fold_sizes = record.fold_sizes.copy()
        fold_sizes[np.array(dropped) % FOLDS] = 0
        rest = replace(
            record,
            samples=record.samples[kept],
            sample_ranges=record.sample_ranges[kept],
            fold_sizes=fold_sizes,
        )
        return Calibration(rest, self._last_source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration to `path`, atomically."""
        write_atomically(path, self._record.to_bytes())

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Calibration":
        """Read what `save` wrote. Raises `ValueError` for a foreign, damaged or newer file."""
        try:
            return _from_bytes(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None

    def _source(self, float_model: ModelSource) -> Source:
        """Return `float_model` ready to be quantized. Raises `ValueError` unless it is the calibrated one."""
        model, source = load(float_model), self._last_source
        if source is None or source.given is not model:
            source = Source(model)
            if (
                source.digest != self._record.model.tobytes().hex()
                or source.graphs[0].activations != self.tensors
            ):
                raise ValueError(
                    "the calibration was made for a different model (the graph or the weights differ);"
                    " calibrate this one"
                )
            self._last_source = source
        return source

    def _sample_ranges(self, tensor: int) -> NDArray[np.float32]:
        return self._record.sample_ranges[:, self._row(tensor)]

    def _row(self, tensor: SupportsIndex) -> int:
        index = operator.index(tensor)
        if index not in self._rows:
            raise ValueError(f"tensor {index} is not a float input or result, so it is not calibrated")
        return self._rows[index]

    def _choose_range(self, row: int, ranges: str, type: str) -> Range:
        method, percent = parse_ranges(ranges)
        lows, highs = self._record.sample_ranges[:, row].T
        low, high = float(lows.min()), float(highs.max())
        if method == "minmax" or low == high:
            return low, high
        if method == "moving_average":
            starts = np.arange(0, self.count, _AVERAGING_BATCH)
            sizes = np.diff(starts, append=self.count)
            weights = sizes * _AVERAGING_MOMENTUM ** np.arange(starts.size)[::-1]
            ends = np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)
            chosen = float(np.average(ends[0], weights=weights)), float(np.average(ends[1], weights=weights))
        else:
            histogram = Histogram(self._record.histograms[row], low, high)
            if method == "percentile":
                chosen = histogram.percentile(percent)
            else:
                search = histogram.least_squared_error if method == "mse" else histogram.least_divergence
                chosen = search(_STEPS[type], type == "int16")
        # Of a tensor that is nearly always zero, the rare values are all there is to keep.
        return chosen if max(-chosen[0], chosen[1]) > 1e-6 * max(-low, high) else (low, high)

    @cached_property
    def _channel_starts(self) -> list[int]:
        return [0, *np.cumsum(self._record.channels).tolist()]

    @cached_property
    def _all_channels(self) -> Channels:
        record = self._record
        used = record.fold_sizes > 0
        if not used.any():
            raise ValueError(
                "so many samples were dropped that no channel statistics are left, which equalize and"
                " bias_correction need; calibrate again without those samples"
            )
        ranges = record.channel_ranges[used].astype(np.float64)
        means = np.average(
            record.channel_means[used].astype(np.float64), axis=0, weights=record.fold_sizes[used]
        )
        return Channels(ranges[..., 0].min(axis=0), ranges[..., 1].max(axis=0), means)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._record.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Calibration of {len(self._rows)} tensors on {self.count} samples>"


def _from_bytes(content: bytes) -> Calibration:
    return Calibration(Record.from_bytes(content))

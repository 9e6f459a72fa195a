"""What a float model's tensors held on sample data, and the ranges that follow from it."""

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
from requant._quantize import record_file
from requant._quantize.histogram import Histogram, Range
from requant._quantize.kept import KeptSamples
from requant._quantize.record import FOLDS, Record, merged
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

    It is immutable and picklable, and serves only the model that it was made from. ``a | b`` covers the
    samples of both, which may be of different signatures. Those of `b` are numbered on from those of `a`.
    """

    def __init__(self, record: Record, source: Source | None = None, subgraph: int | None = None) -> None:
        self._record, self._last_source = record, source
        self._subgraph = self.subgraphs[0] if subgraph is None else subgraph
        self._ranges: dict[tuple[int, str, bool], Range] = {}
        self._views: dict[int, Calibration] = {}

    @property
    def count(self) -> int:
        """How many samples it covers. One of `Sequences` counts as one sample."""
        return self._record.samples.size

    @cached_property
    def subgraphs(self) -> tuple[int, ...]:
        """The subgraphs that it covers: those that a sample has run, as an entry point or by a call."""
        lows, highs = np.moveaxis(self._record.sample_ranges, -1, 0)
        has_values = (lows <= highs).any(axis=0)
        return tuple(
            np.unique(self._record.subgraphs[has_values if has_values.any() else slice(None)]).tolist()
        )

    def subgraph(self, index: SupportsIndex) -> "Calibration":
        """Return this calibration with `tensors`, `range` and `channels` speaking of the subgraph `index`.

        By default they speak of the first of `subgraphs`.
        """
        number = operator.index(index)
        if number not in self.subgraphs:
            raise ValueError(
                f"the calibration covers the subgraphs {list(self.subgraphs)}, not {number};"
                " calibrate that one's signature too, and merge the two with |"
            )
        if number != self._subgraph and number not in self._views:
            self._views[number] = Calibration(self._record, self._last_source, number)
            self._views[number].subgraphs = self.subgraphs
        return self._views.get(number, self)

    @property
    def tensors(self) -> tuple[int, ...]:
        """The indices of the tensors that it covers: the model's float inputs, and what its nodes compute."""
        return tuple(self._record.tensors[self._record.subgraphs == self._subgraph].tolist())

    @cached_property
    def digest(self) -> str:
        """A hash of the model and the statistics, which saving and loading do not change."""
        return self._record.digest()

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
        record = self._record
        if not record.fold_sizes.any():
            raise ValueError(
                "so many samples were dropped that no channel statistics are left, which equalize and"
                " bias_correction need; calibrate again without those samples"
            )
        part = record.channels_of(self._row(tensor))
        sizes, ranges = record.fold_sizes[:, part], record.channel_ranges[:, part].astype(np.float64)
        low = ranges[..., 0].min(axis=0, where=sizes > 0, initial=np.inf)
        high = ranges[..., 1].max(axis=0, where=sizes > 0, initial=-np.inf)
        mean = (record.channel_means[:, part] * sizes).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
        return Channels(np.where(low <= high, low, 0), np.where(low <= high, high, 0), mean)

    def outliers(self) -> list[int]:
        """Return the indices of the samples that stretch the ranges, in ascending order.

        In some tensor, such a sample reaches over four times as far from zero as three quarters of them do.
        """
        reach = np.abs(self._record.sample_ranges[:, self._record.watched]).max(axis=2).astype(np.float64)
        reach[np.isinf(reach)] = 0  # the sample gave the tensor no value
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
        remaining = (group.select(~np.isin(group.samples, dropped)) for group in record.kept)
        rest = replace(
            record,
            samples=record.samples[kept],
            sample_ranges=record.sample_ranges[kept],
            fold_sizes=fold_sizes,
            kept=tuple(group for group in remaining if group.samples.size),
        )
        return Calibration(rest, self._last_source, self._subgraph)

    def __or__(self, other: "Calibration") -> "Calibration":
        if not isinstance(other, Calibration):
            return NotImplemented
        if not np.array_equal(self._record.model, other._record.model):
            raise ValueError("the calibrations were made for different models, so they cannot be merged")
        return Calibration(merged(self._record, other._record), self._last_source or other._last_source)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration to `path`, atomically."""
        write_atomically(path, record_file.to_bytes(self._record))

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
            if not self._fits(source):
                raise ValueError(
                    "the calibration was made for a different model (the graph or the weights differ);"
                    " calibrate this one"
                )
            self._last_source = source
        return source

    def _fits(self, source: Source) -> bool:
        record = self._record
        return source.digest == record.model.tobytes().hex() and all(
            number < len(source.graphs) and source.graphs[number].activations == self.subgraph(number).tensors
            for number in self.subgraphs
        )

    @property
    def _kept(self) -> tuple[KeptSamples, ...]:
        return self._record.kept

    def _keeping(self, kept: tuple[KeptSamples, ...]) -> "Calibration":
        """Return the same statistics beside other kept samples."""
        return Calibration(replace(self._record, kept=kept), self._last_source)

    def _fed_back(self) -> dict[int, int]:
        """Return the inputs of the subgraph that carried state, each with the output that it was fed from."""
        return {x: y for subgraph, y, x in self._record.states if subgraph == self._subgraph}

    def _sample_ranges(self, tensor: int) -> NDArray[np.float32]:
        return self._ranges_of_samples(self._row(tensor))

    def _ranges_of_samples(self, row: int) -> NDArray[np.float32]:
        """Return the range of each sample that gave the tensor a value or, if none did, one of zeros."""
        ranges = self._record.sample_ranges[:, row]
        ranges = ranges[ranges[:, 0] <= ranges[:, 1]]
        return ranges if len(ranges) else np.zeros((1, 2), np.float32)

    def _row(self, tensor: SupportsIndex) -> int:
        index = operator.index(tensor)
        if (self._subgraph, index) not in self._record.rows:
            raise ValueError(f"tensor {index} is not a float input or result, so it is not calibrated")
        return self._record.rows[self._subgraph, index]

    def _choose_range(self, row: int, ranges: str, type: str) -> Range:
        method, percent = parse_ranges(ranges)
        lows, highs = self._ranges_of_samples(row).T
        low, high = float(lows.min()), float(highs.max())
        if method == "minmax" or low == high:
            return low, high
        if method == "moving_average":
            starts = np.arange(0, lows.size, _AVERAGING_BATCH)
            sizes = np.diff(starts, append=lows.size)
            weights = sizes * _AVERAGING_MOMENTUM ** np.arange(starts.size)[::-1]
            ends = np.minimum.reduceat(lows, starts), np.maximum.reduceat(highs, starts)
            chosen = float(np.average(ends[0], weights=weights)), float(np.average(ends[1], weights=weights))
        else:
            histogram = Histogram(self._record.histogram(row), low, high)
            if method == "percentile":
                chosen = histogram.percentile(percent)
            else:
                search = histogram.least_squared_error if method == "mse" else histogram.least_divergence
                chosen = search(_STEPS[type], type == "int16")
        # Of a tensor that is nearly always zero, the rare values are all there is to keep.
        return chosen if max(-chosen[0], chosen[1]) > 1e-6 * max(-low, high) else (low, high)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (record_file.to_bytes(self._record), self._subgraph)

    def __repr__(self) -> str:
        return f"<Calibration of {self._record.tensors.size} tensors on {self.count} samples>"


def _from_bytes(content: bytes, subgraph: int | None = None) -> Calibration:
    return Calibration(record_file.from_bytes(content), None, subgraph)

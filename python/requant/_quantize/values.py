"""The float values that are to be quantized: constants, and the calibrated ranges of activations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model.equalization_metadata import Place
from requant._quantize.calibration import Calibration, Channels
from requant._quantize.histogram import Range
from requant._quantize.source import SourceGraph


class Values:
    """Starts as a subgraph and its calibration have them. Equalization changes both together.

    Without a calibration, only the constants are known. `fed_back` has the output that each float input of
    state was fed from.
    """

    def __init__(self, source: SourceGraph, calibration: Calibration | None, ranges: str) -> None:
        self.source, self.calibration, self._ranges = source, calibration, ranges
        self._constant_extremes: dict[int, Range] = {}
        self.changed_constants: dict[int, NDArray[np.float32]] = dict(source.folded)
        self.changed_channels: dict[int, Channels] = {}
        self.scalings: dict[Place, NDArray[np.float32]] = {}
        states = calibration._fed_back().items() if calibration else ()
        inputs, outputs = (set(filter(source.is_float, ends)) for ends in (source.inputs, source.outputs))
        self.fed_back = {x: y for x, y in states if x in inputs and y in outputs}

    def scale(self, index: int, view: NDArray[Any], factors: NDArray[np.float64]) -> None:
        """Multiply a constant, given as a view of three axes, by a factor for each index along the second."""
        narrow, place = factors.astype(np.float32), (index, view.shape[1], view.shape[2])
        self.changed_constants[index] = (view * narrow[:, None]).reshape(self.source.tensors[index].shape)
        self.scalings[place] = self.scalings.get(place, np.float32(1)) * narrow
        self._constant_extremes.pop(index, None)

    def constant(self, index: int) -> NDArray[Any]:
        """Return a constant's values."""
        return self.changed_constants.get(index, self.source.constant(index))

    def given_scale(self, index: int) -> float:
        """Return the one scale of a constant that was int8, or trained as that, in the user's model; or 0."""
        if index in self.source.folded:
            grid = self.source.trained_grids[index]
            return grid.step if (grid.first, grid.zero, grid.last) == (1, 128, 255) else 0
        tensor = self.source.given.tensors[index]
        given = tensor.quantization
        if given is None or tensor.type not in ("int8", "uint8") or index in self.changed_constants:
            return 0
        return float(given.scale) if given.axis is None and given.zero_point == 0 else 0

    def channels(self, index: int) -> Channels:
        """Return an activation's statistics by channel."""
        return self.changed_channels.get(index) or self._calibrated.channels(index)

    def extremes(self, index: int) -> Range:
        """Return the least and the greatest value of an activation or a constant."""
        if self.source.is_constant(index):
            if index not in self._constant_extremes:
                data = self.constant(index)
                self._constant_extremes[index] = (
                    (float(data.min()), float(data.max())) if data.size else (0, 0)
                )
            return self._constant_extremes[index]
        if channels := self.changed_channels.get(index):
            return float(channels.low.min()), float(channels.high.max())
        return self._calibrated.range(index)

    def stretch(self, index: int) -> float:
        """Return an activation's calibrated range over that from its 1st percentile to its 99th."""
        whole, bulk = (self._calibrated.range(index, ranges) for ranges in ("minmax", "percentile:99"))
        return (whole[1] - whole[0]) / (bulk[1] - bulk[0]) if bulk[1] > bulk[0] else 1

    def sample_ranges(self, index: int) -> NDArray[np.float32]:
        """Return an activation's least and greatest value in each sample."""
        return self._calibrated._sample_ranges(index)

    def range(self, index: int, type: str) -> Range:
        """Return the range for the codes of `type` to span. A histogram does not survive equalization."""
        if self.source.is_constant(index) or index in self.changed_channels:
            return self.extremes(index)
        return self._calibrated.range(index, self._ranges, type)

    @property
    def _calibrated(self) -> Calibration:
        assert self.calibration is not None  # or else every node computes in float
        return self.calibration

"""The float values that are to be quantized: constants, and the calibrated ranges of activations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model.equalization_metadata import Place
from requant._quantize.calibration import Calibration, Channels
from requant._quantize.histogram import Range
from requant._quantize.source import SourceGraph


class Values:
    """Starts as the float model and its calibration have them. Equalization changes both together."""

    def __init__(self, source: SourceGraph, calibration: Calibration, ranges: str) -> None:
        self.source, self.calibration, self._ranges = source, calibration, ranges
        self.changed_constants: dict[int, NDArray[np.float32]] = {}
        self.changed_channels: dict[int, Channels] = {}
        self.scalings: dict[Place, NDArray[np.float32]] = {}

    def scale(self, index: int, view: NDArray[Any], factors: NDArray[np.float64]) -> None:
        """Multiply a constant, given as a view of three axes, by a factor for each index along the second."""
        narrow, place = factors.astype(np.float32), (index, view.shape[1], view.shape[2])
        self.changed_constants[index] = (view * narrow[:, None]).reshape(self.source.tensors[index].shape)
        self.scalings[place] = self.scalings.get(place, np.float32(1)) * narrow

    def constant(self, index: int) -> NDArray[Any]:
        """Return a constant's values."""
        data = self.changed_constants.get(index, self.source.tensors[index].data)
        assert data is not None
        return data

    def given_scale(self, index: int) -> float:
        """Return the one scale of a constant that was int8 in the user's model and is unchanged, or 0."""
        tensor = self.source.given.tensors[index]
        given = tensor.quantization
        if given is None or tensor.type not in ("int8", "uint8") or index in self.changed_constants:
            return 0
        return float(given.scale) if given.axis is None and given.zero_point == 0 else 0

    def channels(self, index: int) -> Channels:
        """Return an activation's statistics by channel."""
        return self.changed_channels.get(index) or self.calibration.channels(index)

    def extremes(self, index: int) -> Range:
        """Return the least and the greatest value of an activation or a constant."""
        if self.source.is_constant(index):
            data = self.constant(index)
            return (float(data.min()), float(data.max())) if data.size else (0, 0)
        if channels := self.changed_channels.get(index):
            return float(channels.low.min()), float(channels.high.max())
        return self.calibration.range(index)

    def range(self, index: int, type: str) -> Range:
        """Return the range for the codes of `type` to span. A histogram does not survive equalization."""
        if self.source.is_constant(index) or index in self.changed_channels:
            return self.extremes(index)
        return self.calibration.range(index, self._ranges, type)

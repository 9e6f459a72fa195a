"""A layer as the rounding pass sees it: float weights, the form that they must take, and its limits.

Weights are handled as a matrix of `rows`, one for each output channel. The values that have one scale are a
row of `grouped(rows)`: the whole matrix, one channel, or one block.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._model import Node, Quantization
from requant._model.dtypes import DTYPES, code_range
from requant._model.frozen import frozen_array
from requant._model.operators import Layout

# A subgraph's number, and the index of a node in that subgraph of `Source.model`.
Place: TypeAlias = tuple[int, int]
Floats: TypeAlias = NDArray[np.floating[Any]]

# The rest of an accumulator (32 bits, or 48 for int16) is left to the sum of products.
_BIAS_LIMITS = {"int32": 2.0**30, "int64": 2.0**40}
TINY = float(np.finfo(np.float32).tiny)


class WeightForm(NamedTuple):
    """How a layer's weights are stored."""

    type: str
    per_channel: bool


class QuantizedConstant(NamedTuple):
    """A quantized constant. Its `data` is read-only, so that every model that holds it has the same array."""

    type: str
    quantization: Quantization
    data: NDArray[Any]


class RoundedLayer(NamedTuple):
    """A layer's constants. Without `bias`, the node keeps the float bias that it has, if any."""

    weights: QuantizedConstant
    bias: QuantizedConstant | None


class Grid(NamedTuple):
    """A scale and a zero point for each group of weights, as float32 columns."""

    scales: NDArray[np.float32]
    zero_points: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Layer:
    """A node whose weights are to be rounded. It computes in `type`, from an input quantized as `input`."""

    node: Node
    layout: Layout
    type: str
    input: Quantization
    form: WeightForm
    weights: NDArray[np.float32]
    bias: NDArray[np.float32] | None
    needs_bias: bool  # its kernel does, even if all zero
    given_scale: float  # that of weights that were int8 already, or 0. A finer one would round them twice

    @property
    def rows(self) -> NDArray[np.float32]:
        """The weights as [output channel, all other axes in their order]."""
        by_channel = np.moveaxis(self.weights, self.layout.axis, 0)
        return by_channel.reshape(len(by_channel), -1)

    def grouped(self, rows: Floats) -> Floats:
        """Return `rows` reshaped to one row for each scale."""
        return rows if self.form.per_channel else rows.reshape(1, -1)

    def grid(self, rows: Floats, bias: Floats | None, clipping: Floats | float = 1) -> Grid:
        """Return the finest legal grid that spans the fraction `clipping` of each group of `rows`.

        Only uint8 is asymmetric. `bias` is the one that will be encoded with it.
        """
        groups, type = self.grouped(rows), self.form.type
        low, high = (np.asarray(end(groups, axis=1, initial=0), np.float64) for end in (np.min, np.max))
        greatest = code_range(type)[1]
        exact = (high - low if type == "uint8" else np.maximum(-low, high)) / greatest
        # Zeros can have any scale. Another group's keeps the multiplier ordinary and the bias precise.
        exact[exact == 0] = exact[exact > 0].min() if exact.any() else 1 / greatest**2
        scales = self.legal_scales(exact * clipping, bias)
        zero_points = np.rint(-low / scales).clip(0, greatest) if type == "uint8" else np.zeros(len(groups))
        return Grid(scales[:, None], zero_points.astype(np.float32)[:, None])

    def legal_scales(self, scales: Floats, bias: Floats | None) -> NDArray[np.float32]:
        """Return `scales`, one for each group, raised where the kernel needs that."""
        # A bias counts in steps of input scale times weight scale, so a large one needs coarser weights.
        peaks = 0 if bias is None else np.abs(bias, dtype=np.float64).reshape(len(scales), -1).max(axis=1)
        least = np.maximum(peaks / _BIAS_LIMITS[self._bias_type], 2 * TINY) / self.input.scale
        return np.asarray(np.maximum(np.maximum(scales, least), max(self.given_scale, TINY)), np.float32)

    def nearest(self, groups: Floats, grid: Grid) -> Floats:
        """Return each value's nearest code, less its zero point. Signed types leave out their least code."""
        greatest = code_range(self.form.type)[1]
        centred: Floats = np.rint(groups / grid.scales)
        if self.form.type == "uint8":
            return centred.clip(-grid.zero_points, greatest - grid.zero_points, out=centred)
        return centred.clip(-greatest, greatest, out=centred)

    def encode(self, centred: Floats, grid: Grid, bias: Floats | None) -> RoundedLayer:
        """Return the constants for these codes, grouped and less their zero points, and this float bias."""
        axis, scales = self.layout.axis, grid.scales.ravel()
        shape = np.moveaxis(self.weights, axis, 0).shape
        codes = (centred + grid.zero_points).astype(DTYPES[self.form.type]).reshape(shape)
        quantization = Quantization(scales, grid.zero_points.astype(np.int64).ravel(), axis)
        weights = QuantizedConstant(self.form.type, quantization, frozen_array(np.moveaxis(codes, 0, axis)))
        if bias is None and not self.needs_bias:
            return RoundedLayer(weights, None)
        real = np.zeros(shape[0]) if bias is None else bias.astype(np.float64).ravel()
        bias_scales, limit = np.float32(self.input.scale) * scales, 1.5 * _BIAS_LIMITS[self._bias_type]
        bias_codes = frozen_array(np.rint(real / bias_scales).clip(-limit, limit).astype(self._bias_type))
        return RoundedLayer(
            weights, QuantizedConstant(self._bias_type, Quantization(bias_scales, 0, 0), bias_codes)
        )

    @property
    def _bias_type(self) -> str:
        return "int64" if self.type == "int16" else "int32"

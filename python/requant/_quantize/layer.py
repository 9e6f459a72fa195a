"""A layer as the rounding pass sees it: float weights, the form that they must take, and its limits.

Weights are handled as a matrix of `rows`, one for each output channel. The values that have one scale are a
row of `grouped(rows)`: the whole matrix, one channel, or one block.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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

# Converters stop a bias at half of int32. An accumulator has 32 bits, or 48 for int16.
_BIAS_LIMITS = {"int32": 0.99 * 2**30, "int64": 2.0**40}
_SUM_LIMITS = {"int32": 2.0**31, "int64": 2.0**47}
_INT4_SUM_LIMIT = 2.0**27  # XNNPACK multiplies by 16 times the code
# A block's scale is stored in float16, and XNNPACK cuts it to the 8 significant bits of bfloat16.
_BLOCK_SCALE_BITS, _BLOCK_SCALE_RANGE = 8, (2.0**-17, 255 * 2.0**8)
_CACHED_VALUES = 2**15  # so many at a time stay in the cache from one array operation to the next
TINY = float(np.finfo(np.float32).tiny)


class WeightForm(NamedTuple):
    """How a layer's weights are stored."""

    type: str
    per_channel: bool
    block_size: int = 0
    is_dequantized: bool = False  # a DEQUANTIZE node turns them into floats for the layer


class QuantizedConstant(NamedTuple):
    """A quantized constant. Its `data` is read-only, so that every model that holds it has the same array."""

    type: str
    quantization: Quantization | None  # None for floats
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
    """A node whose weights are to be rounded. It computes in `type`, and `input` is None if that is float."""

    node: Node
    layout: Layout
    type: str
    input: Quantization | None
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

    @cached_property
    def code_limits(self) -> tuple[int, int]:
        """The least and the greatest code. Signed weights leave out their least, as kernels assume."""
        least, greatest = code_range(self.form.type)
        uses_least = least == 0 or (self.form.type == "int4" and self.input is None)
        return least if uses_least else -greatest, greatest

    def grouped(self, rows: Floats) -> Floats:
        """Return `rows` reshaped to one row for each scale."""
        if self.form.block_size:
            return rows.reshape(-1, self.form.block_size)
        return rows if self.form.per_channel else rows.reshape(1, -1)

    def grid(self, rows: Floats, bias: Floats | None, clipping: Floats | float = 1) -> Grid:
        """Return the finest legal grid that spans the fraction `clipping` of each group of `rows`.

        Only uint8 is asymmetric. `bias` is the one that will be encoded with it.
        """
        return self.grids(rows, bias)(clipping)

    def grids(self, rows: Floats, bias: Floats | None) -> Callable[[Floats | float], Grid]:
        """Return `grid` as a function of the clipping alone, which reads `rows` no more."""
        groups, type = self.grouped(rows), self.form.type
        low, high = (np.asarray(end(groups, axis=1, initial=0), np.float64) for end in (np.min, np.max))
        least, greatest = self.code_limits
        exact = (high - low) / greatest if type == "uint8" else np.maximum(low / least, high / greatest)
        # Zeros can have any scale. Another group's keeps the multiplier ordinary and the bias precise.
        exact[exact == 0] = exact[exact > 0].min() if exact.any() else 1 / greatest**2

        def clipped(clipping: Floats | float) -> Grid:
            scales = self.legal_scales(exact * clipping, bias)
            zero_points = np.rint(-low / scales).clip(0, greatest) if type == "uint8" else np.zeros(len(low))
            return Grid(scales[:, None], zero_points.astype(np.float32)[:, None])

        return clipped

    def legal_scales(self, scales: Floats, bias: Floats | None) -> NDArray[np.float32]:
        """Return `scales`, one for each group, raised where the kernel needs that."""
        scales = np.maximum(scales, max(self.given_scale, TINY))
        if self.form.block_size:
            fractions, exponents = np.frexp(scales.clip(*_BLOCK_SCALE_RANGE))
            scales = np.ldexp(np.rint(np.ldexp(fractions, _BLOCK_SCALE_BITS)), exponents - _BLOCK_SCALE_BITS)
        elif self.input is not None:
            scales = np.maximum(
                scales, self._least_scales(self.input, bias).reshape(len(scales), -1).max(axis=1)
            )
        return np.asarray(scales, np.float32)

    def _least_scales(self, input: Quantization, bias: Floats | None) -> Floats:
        """Return each channel's least scale at which its bias fits, and no input can overflow its sum."""
        magnitudes = np.zeros(len(self._norms)) if bias is None else np.abs(bias, dtype=np.float64).ravel()
        magnitudes = magnitudes / input.scale  # a bias counts in steps of both scales
        peak = max(abs(code - input.zero_point) for code in code_range(self.type))
        limit = (
            _INT4_SUM_LIMIT
            if (self.type, self.form.type) == ("int8", "int4")
            else _SUM_LIMITS[self._bias_type]
        )
        # Rounding adds to the norms, for which a quarter of the accumulator is left.
        for_sum = (magnitudes + self._norms * peak) / (0.75 * limit)
        for_bias = np.maximum(magnitudes / _BIAS_LIMITS[self._bias_type], 2 * TINY / input.scale)
        return np.asarray(np.maximum(for_sum, for_bias))

    @cached_property
    def _norms(self) -> Floats:
        return np.asarray(np.abs(self.rows).sum(axis=1, dtype=np.float64))

    def nearest(self, groups: Floats, grid: Grid) -> Floats:
        """Return each value's nearest code, less its zero point."""
        least, greatest = self.code_limits
        centred: Floats = np.rint(groups / grid.scales)
        if self.form.type == "uint8":
            return centred.clip(least - grid.zero_points, greatest - grid.zero_points, out=centred)
        return centred.clip(least, greatest, out=centred)

    def squared_errors(self, groups: Floats, grid: Grid, energies: Floats | None = None) -> Floats:
        """Return each group's error if rounded to `nearest`, with each value's weighed by its energy."""
        errors, step = np.empty(len(groups)), max(_CACHED_VALUES // groups.shape[1], 1)
        for some in (slice(start, start + step) for start in range(0, len(groups), step)):
            part = Grid(grid.scales[some], grid.zero_points[some])
            distance = self.nearest(groups[some], part) - groups[some] / part.scales  # in steps
            weighed = distance if energies is None else distance * energies[some]
            errors[some] = np.einsum("gk,gk->g", distance, weighed)
        return np.asarray(errors * np.square(grid.scales.ravel(), dtype=np.float64))

    def encode(self, centred: Floats, grid: Grid, bias: Floats | None) -> RoundedLayer:
        """Return the constants for these codes, grouped and less their zero points, and this float bias."""
        axis, scales = self.layout.axis, grid.scales.ravel()
        shape = np.moveaxis(self.weights, axis, 0).shape
        codes = (centred + grid.zero_points).astype(DTYPES[self.form.type]).reshape(shape)
        zero_points, block = grid.zero_points.astype(np.int64).ravel(), self.form.block_size
        quantization = Quantization(scales, zero_points, len(shape) - 1 if block else axis, block)
        weights = QuantizedConstant(self.form.type, quantization, frozen_array(np.moveaxis(codes, 0, axis)))
        if self.input is None:
            if bias is None or bias is self.bias:
                return RoundedLayer(weights, None)
            return RoundedLayer(
                weights, QuantizedConstant("float32", None, frozen_array(bias.astype(np.float32)))
            )
        if bias is None and not self.needs_bias:
            return RoundedLayer(weights, None)
        real = np.zeros(shape[0]) if bias is None else bias.astype(np.float64).ravel()
        bias_scales, limit = np.float32(self.input.scale) * scales, 1.005 * _BIAS_LIMITS[self._bias_type]
        bias_codes = frozen_array(np.rint(real / bias_scales).clip(-limit, limit).astype(self._bias_type))
        return RoundedLayer(
            weights, QuantizedConstant(self._bias_type, Quantization(bias_scales, 0, 0), bias_codes)
        )

    @property
    def _bias_type(self) -> str:
        return "int64" if self.type == "int16" else "int32"

"""`Quantization`: the affine map real = scale * (code - zero point), by tensor, channel or block."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._model.frozen import Value, frozen_array


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Quantization(Value):
    """The map ``real = scale * (code - zero_point)``.

    One scale serves a whole tensor; then `scale` is a float (rounded to float32), `zero_point` an int and
    `axis` None. Otherwise both are 1-D arrays, with an entry for each index along `axis` or, given
    `block_size`, for each run of that many values along the last axis. A single zero point serves all scales.

    Raises `ValueError` unless every scale is finite and positive in float32.

    >>> Quantization(0.5, -128)
    Quantization(scale=0.5, zero_point=-128)
    >>> Quantization([0.5, 0.25], axis=0).zero_points
    array([0, 0])
    """

    scale: Any
    zero_point: Any
    axis: int | None
    block_size: int

    def __init__(
        self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None, block_size: int = 0
    ) -> None:
        given, zero_points = np.asarray(scale), np.asarray(zero_point)
        if given.dtype.kind not in "fiu":
            raise TypeError(f"scale must be a number or numbers, not {scale!r}")
        if zero_points.dtype.kind not in "iu":
            raise TypeError(f"zero_point must be an integer or integers, not {zero_point!r}")
        if not block_size and max(given.ndim, zero_points.ndim) > 1:
            raise ValueError("scale and zero_point must be scalars or 1-D")
        with np.errstate(over="ignore"):
            self._assign(given, zero_points, axis, block_size)
        illegal = ~(np.isfinite(self.scales) & (self.scales > 0))
        if illegal.any():
            raise ValueError(f"scale {given.reshape(-1)[illegal][0]} is not finite and positive in float32")

    @classmethod
    def unchecked(
        cls, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None, block_size: int = 0
    ) -> Self:
        """Like the constructor, but accept the zero, negative and non-finite scales that files may have."""
        self = object.__new__(cls)
        self._assign(scale, zero_point, axis, block_size)
        return self

    def _assign(self, scale: ArrayLike, zero_point: ArrayLike, axis: int | None, block_size: int) -> None:
        scales, zero_points = np.asarray(scale, np.float32).ravel(), np.asarray(zero_point, np.int64).ravel()
        if scales.size == 0:
            raise ValueError("a quantization needs at least one scale")
        if zero_points.size not in (1, scales.size):
            raise ValueError(f"{zero_points.size} zero points do not match {scales.size} scales")
        if block_size < 0:
            raise ValueError(f"block_size {block_size} is negative")
        if scales.size == 1:
            vars(self).update(scale=scales.item(), zero_point=zero_points.item(), axis=None, block_size=0)
            return
        if axis is None and not block_size:
            raise ValueError(f"{scales.size} scales need an axis")
        if zero_points.size == 1:
            zero_points = zero_points.repeat(scales.size)
        vars(self).update(
            scale=frozen_array(scales),
            zero_point=frozen_array(zero_points),
            axis=-1 if axis is None else operator.index(axis),
            block_size=operator.index(block_size),
        )

    @cached_property
    def scales(self) -> NDArray[np.float32]:
        """The scales as a 1-D array, however many there are."""
        return frozen_array(np.asarray(self.scale, np.float32).ravel())

    @cached_property
    def zero_points(self) -> NDArray[np.int64]:
        """The zero points as a 1-D array as long as `scales`."""
        return frozen_array(np.asarray(self.zero_point, np.int64).ravel())

    def _for_rank(self, rank: int) -> Self:
        """Return this quantization with a negative axis counted from the front of `rank` axes."""
        if self.axis is None or not -rank <= self.axis < 0:
            return self
        return self.unchecked(self.scale, self.zero_point, self.axis + rank, self.block_size)

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise `ValueError` unless the axis and the number of scales fit an array of `shape`."""
        if self.axis is None:
            return
        if not -len(shape) <= self.axis < len(shape):
            raise ValueError(f"quantization axis {self.axis} is outside shape {list(shape)}")
        needed = shape[self.axis]
        if self.block_size:
            if self.axis not in (-1, len(shape) - 1) or needed % self.block_size:
                raise ValueError(f"blocks of {self.block_size} must tile the last axis of {list(shape)}")
            needed = math.prod(shape) // self.block_size
        if self.scales.size != needed:
            raise ValueError(
                f"axis {self.axis} of {list(shape)} needs {needed} scales, not {self.scales.size}"
            )

    def dequantize(self, codes: ArrayLike) -> NDArray[np.float32]:
        """Return the real values of `codes` as a new float32 array."""
        codes = np.asarray(codes)
        self._check_shape(codes.shape)
        groups: NDArray[Any]
        if self.axis is None:
            groups = codes.reshape(1, -1)
        elif self.block_size:
            groups = codes.reshape(-1, self.block_size)
        else:
            outer = codes.shape[: self.axis]
            groups = codes.reshape(
                math.prod(outer), self.scales.size, math.prod(codes.shape[len(outer) + 1 :])
            )
        exact = np.float32 if codes.itemsize <= 2 else np.float64
        with np.errstate(over="ignore", invalid="ignore"):
            real = np.subtract(groups, self.zero_points[:, None], dtype=exact)
            real *= self.scales[:, None]
            return np.asarray(real, np.float32).reshape(codes.shape)

    def __hash__(self) -> int:
        return hash((self.scales.size, self.zero_points.tobytes(), np.abs(self.scales).tobytes()))

    def __repr__(self) -> str:
        if self.axis is None:
            return f"Quantization(scale={np.float32(self.scale)!s}, zero_point={self.zero_point})"
        blocks = f", block_size={self.block_size}" if self.block_size else ""
        scale, zero_point = _abridged(self.scales), _abridged(self.zero_points)
        return f"Quantization(scale={scale}, zero_point={zero_point}, axis={self.axis}{blocks})"


def _abridged(values: NDArray[Any]) -> str:
    shown = [*values] if values.size <= 4 else [*values[:2], "...", values[-1]]
    return f"[{', '.join(map(str, shown))}]"

"""`QArray`: a quantized array, which is integer codes with their scale and zero point."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from requant._base.presentation import ShownAsHtml
from requant._model import Quantization


@dataclass(frozen=True, eq=False, repr=False)
class QArray(ShownAsHtml):
    """An array of integer `codes` and the `quantization` that gives them real values.

    The codes are not copied. `numpy.asarray` refuses a QArray, since it could mean codes or real values.

    >>> QArray(np.array([-128, 2], np.int8), Quantization(0.5, -128)).dequantize()
    array([ 0., 65.], dtype=float32)
    """

    codes: NDArray[Any]
    quantization: Quantization

    def __post_init__(self) -> None:
        codes = np.asarray(self.codes)
        if codes.dtype.kind not in "iu":
            raise TypeError(f"codes must be integers, not {codes.dtype}; rq.ops.quantize takes real values")
        if not isinstance(self.quantization, Quantization):
            raise TypeError(f"quantization must be a Quantization, not {type(self.quantization).__name__}")
        limits, zero_points = np.iinfo(codes.dtype), self.quantization.zero_points
        for zero_point in (int(zero_points.min()), int(zero_points.max())):
            if not limits.min <= zero_point <= limits.max:
                raise ValueError(f"zero point {zero_point} does not fit {codes.dtype}")
        self.quantization._check_shape(codes.shape)
        vars(self).update(codes=codes, quantization=self.quantization._for_rank(codes.ndim))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the codes."""
        return self.codes.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the codes."""
        return self.codes.dtype

    @property
    def ndim(self) -> int:
        """The rank of the codes."""
        return self.codes.ndim

    def dequantize(self) -> NDArray[np.float32]:
        """Return ``scale * (code - zero_point)`` as a new float32 array."""
        return self.quantization.dequantize(self.codes)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError("a QArray is not an array: use .codes for integers or .dequantize() for real values")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, QArray):
            return NotImplemented
        alike = self.dtype == other.dtype and self.quantization == other.quantization
        return alike and np.array_equal(self.codes, other.codes)

    def __repr__(self) -> str:
        codes = np.array2string(self.codes, separator=", ", prefix="QArray(", threshold=64)
        return f"QArray({codes}, {self.dtype}{list(self.shape)}, {self.quantization!r})"

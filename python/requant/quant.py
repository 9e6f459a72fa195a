"""The building blocks of quantized arithmetic, as the runtimes compute them."""

import math
import operator
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from requant._model import Quantization
from requant._model.dtypes import DTYPES, code_range, type_name
from requant._native import _core

__all__ = ["activation_range", "choose_parameters", "quantize_multiplier", "real_range", "requantize"]

_Rounding = Literal["double", "double_up", "single", "wide", "float32", "float64"]


def quantize_multiplier(real: float) -> tuple[int, int]:
    """Return ``(multiplier, shift)`` with ``real ≈ multiplier * 2**(shift - 31)``, as LiteRT splits it.

    The multiplier's magnitude is in [2**30, 2**31). Below 2**-32 both are 0.

    >>> quantize_multiplier(0.375)
    (1610612736, -1)
    """
    if not math.isfinite(real):
        raise ValueError(f"the multiplier must be finite, not {real}")
    return _core.make_multiplier(real)


def requantize(
    accumulators: ArrayLike,
    multiplier: ArrayLike,
    shift: ArrayLike | None = None,
    *,
    zero_point: int = 0,
    dtype: DTypeLike = np.int32,
    rounding: _Rounding = "double",
) -> NDArray[np.integer]:
    """Return ``round(accumulators * multiplier) + zero_point``, clamped to `dtype`.

    `multiplier` is the real factor or, with `shift`, the integer from `quantize_multiplier`. It may have an
    entry for each index of the last axis. `rounding` is one of:

    - "double": a high multiply, then a shift with ties away from zero (reference kernels, TFLite Micro);
    - "double_up": the same with ties upward (LiteRT's optimized kernels on x86);
    - "single": one shift of the 64-bit product, ties upward;
    - "wide": a 64-bit accumulator and a 16-bit multiplier (int16 activations);
    - "float32": a float32 product, ties to even (XNNPACK);
    - "float64": a double product, ties away from zero (LiteRT's FULLY_CONNECTED).

    >>> requantize([5, -5, 1000], 0.25, zero_point=1, dtype="int8")
    array([  3,   0, 127], dtype=int8)
    """
    values = np.asarray(accumulators)
    if values.size and values.dtype.kind not in "iu":
        raise TypeError(f"accumulators must be integers, not {values.dtype}")
    width = "int64" if rounding in ("wide", "float64") else "int32"
    if (
        values.size
        and not code_range(width)[0] <= int(values.min()) <= int(values.max()) <= code_range(width)[1]
    ):
        raise ValueError(f"with {rounding} rounding, accumulators must fit {width}")
    factors = np.asarray(multiplier, np.float64)
    if shift is not None:
        factors = np.asarray(np.ldexp(factors, np.asarray(shift) - 31))
    if not np.isfinite(factors).all():
        raise ValueError("every multiplier must be finite")
    if factors.size != 1 and factors.shape != values.shape[-1:]:
        raise ValueError(f"multipliers of shape {factors.shape} do not fit the last axis of {values.shape}")
    scaled = _core.rescale(values.astype(np.int64), factors, rounding)
    codes = np.clip(scaled.astype(np.int64) + operator.index(zero_point), *_limits(dtype, zero_point))
    return np.asarray(codes, DTYPES[type_name(dtype)])


def choose_parameters(
    low: float, high: float, dtype: DTypeLike = np.int8, *, symmetric: bool | None = None
) -> Quantization:
    """Return the quantization whose codes span [low, high], widened to hold zero exactly.

    A symmetric one has zero point 0 and leaves out the least code; that is the default for int16 alone. A
    range of only zero gets scale 1.

    >>> choose_parameters(0.0, 127.5)
    Quantization(scale=0.5, zero_point=-128)
    """
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"[{low}, {high}] is not a finite range")
    least, greatest = _limits(dtype)
    low, high = min(float(low), 0.0), max(float(high), 0.0)
    if symmetric is None:
        symmetric = type_name(dtype) == "int16"
    if symmetric and least == 0:
        raise ValueError(f"a symmetric range needs a signed type, not {type_name(dtype)}")
    if low == high:
        return Quantization(1.0, 0)
    smallest_scale = float(np.finfo(np.float32).tiny)
    if symmetric:
        return Quantization(max(max(-low, high) / greatest, smallest_scale), 0)
    scale = max((high - low) / (greatest - least), smallest_scale)
    zero = least - low / scale
    return Quantization(scale, min(int(math.copysign(math.floor(abs(zero) + 0.5), zero)), greatest))


def activation_range(
    activation: str | None, quantization: Quantization, dtype: DTypeLike = np.int8, *, target: str = "litert"
) -> tuple[int, int]:
    """Return the least and greatest code that a fused activation lets through.

    >>> activation_range("relu6", Quantization(0.05, -100))
    (-100, 20)
    """
    if quantization.axis is not None:
        raise ValueError("an activation's range needs one scale, not one per channel")
    _limits(dtype, quantization.zero_point)
    name = (activation or "none").upper()
    return _core.activation_range(name, type_name(dtype), quantization.scale, quantization.zero_point, target)


def real_range(quantization: Quantization, dtype: DTypeLike = np.int8) -> tuple[float, float]:
    """Return the least and greatest real value that the codes of `dtype` stand for, in any channel.

    >>> real_range(Quantization(0.5, -128))
    (0.0, 127.5)
    """
    least, greatest = (
        (code - quantization.zero_points).astype(np.float32) * quantization.scales for code in _limits(dtype)
    )
    return float(least.min()), float(greatest.max())


def _limits(dtype: DTypeLike, zero_point: int = 0) -> tuple[int, int]:
    name = type_name(dtype)
    if name not in ("int4", "int8", "uint8", "int16", "uint16", "int32"):
        raise TypeError(f"codes are integers of at most 32 bits, not {name}")
    least, greatest = code_range(name)
    if not least <= zero_point <= greatest:
        raise ValueError(f"zero point {zero_point} does not fit {name}")
    return least, greatest

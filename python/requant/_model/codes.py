"""Which tensors hold codes (quantized integers), and the real values that those can stand for."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model.dtypes import code_range
from requant._model.graph import Tensor
from requant._model.quantization import Quantization


def has_scale(tensor: Tensor) -> bool:
    """Whether a tensor's quantization means something. Files leave stale or zero scales on plain values."""
    quantization = tensor.quantization
    return quantization is not None and tensor.dtype.kind in "iu" and bool(quantization.scales.any())


def per_tensor(tensor: Tensor) -> Quantization | None:
    """Return the quantization of a tensor of codes that has one scale and zero point."""
    quantization = tensor.quantization
    return quantization if quantization and quantization.axis is None and has_scale(tensor) else None


def real_range(tensor: Tensor) -> tuple[float, float]:
    """Return the least and greatest value that a tensor can hold."""
    if (quantization := per_tensor(tensor)) is None:
        return -math.inf, math.inf
    low, high = (quantization.scale * (code - quantization.zero_point) for code in code_range(tensor.type))
    return low, high


def to_codes(real: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """Round an input as `Interpreter.predict` does. Without one scale, the values stay as they are."""
    if (quantization := per_tensor(tensor)) is None:
        return np.asarray(real)
    with np.errstate(over="ignore"):
        centred = np.rint(real.astype(np.float32) / np.float32(quantization.scale))
    return np.asarray(np.clip(centred + quantization.zero_point, *code_range(tensor.type)), tensor.dtype)

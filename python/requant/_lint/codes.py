"""The range of a tensor's codes, for rules that hold only where its quantization is legal."""

import math
from typing import NamedTuple

import numpy as np

from requant._model import Tensor
from requant._model.dtypes import code_range

BYTES = ("int8", "uint8")
CODES = ("int2", "int4", "uint4", *BYTES, "int16")
LEAST_NORMAL = float(np.finfo(np.float32).tiny)


class Codes(NamedTuple):
    """A tensor with one legal scale. `low` and `high` are its extreme codes, less the zero point."""

    tensor: Tensor
    scale: float
    zero_point: int
    low: int
    high: int

    @property
    def peak(self) -> int:
        return max(-self.low, self.high)


def codes_of(tensor: Tensor | None) -> Codes | None:
    """Return None for a tensor that has no such quantization; if that is wrong, one rule reports it."""
    if tensor is None or tensor.type not in CODES or tensor.quantization is None:
        return None
    quantization, (least, greatest) = tensor.quantization, code_range(tensor.type)
    if quantization.axis is not None or not LEAST_NORMAL <= quantization.scale < math.inf:
        return None
    zero_point = quantization.zero_point
    if not least <= zero_point <= greatest:
        return None
    return Codes(tensor, quantization.scale, zero_point, least - zero_point, greatest - zero_point)

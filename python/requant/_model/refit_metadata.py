"""Which float weights a model's layers were refitted from, so that their distance from those is no surprise.

The entry is little-endian: an int32 version, then for each layer the sum of its float weights' magnitudes, as
float32. Unlike a hash, that survives the last bits that repeating an equalization changes.
"""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Model

KEY = "requant.refit"
_VERSION = struct.pack("<i", 1)
_TOLERANCE = 2e-6


def encode(float_weights: Iterable[NDArray[Any]]) -> bytes:
    """Return the metadata entry."""
    return _VERSION + np.array([_magnitude(weights) for weights in float_weights], "<f4").tobytes()


def was_refitted_from(model: Model, float_weights: NDArray[Any]) -> bool:
    """Whether `model` says that a layer was refitted from these. An entry of another version says nothing."""
    entry = model.metadata.get(KEY, b"")
    if not entry.startswith(_VERSION) or len(entry) % 4:
        return False
    magnitudes = np.frombuffer(entry, "<f4", offset=len(_VERSION))
    return bool(np.isclose(magnitudes, _magnitude(float_weights), rtol=_TOLERANCE, atol=0).any())


def _magnitude(weights: NDArray[Any]) -> float:
    return float(np.abs(weights).sum(dtype=np.float64))

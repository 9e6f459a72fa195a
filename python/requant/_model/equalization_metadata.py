"""What equalization did to a model's constants, kept in its metadata so that the original can follow.

The entry is little-endian: an int32 version, then for each scaling three int32 (tensor, channels, inner)
and a float32 factor for each channel. The constant, seen as [anything, channels, inner], was scaled by them.
"""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError
from requant._model import Model

KEY = "requant.equalization"
_VERSION = struct.pack("<i", 1)
_PLACE = struct.Struct("<3i")

Place = tuple[int, int, int]


def encode(scalings: Mapping[Place, NDArray[np.float32]]) -> bytes:
    """Return the metadata entry."""
    return _VERSION + b"".join(
        _PLACE.pack(*place) + factors.astype("<f4").tobytes() for place, factors in scalings.items()
    )


def _decode(entry: bytes) -> Iterator[tuple[Place, NDArray[np.float32]]]:
    if not entry.startswith(_VERSION):
        raise ModelError(f"the metadata {KEY!r} is damaged, or from a newer requant")
    at = len(_VERSION)
    while at < len(entry):
        place = _PLACE.unpack_from(entry, at) if at + _PLACE.size <= len(entry) else (0, 0, 0)
        start, at = at + _PLACE.size, at + _PLACE.size + 4 * place[1]
        if place[0] < 0 or min(place[1:]) < 1 or at > len(entry):
            raise ModelError(f"the metadata {KEY!r} is damaged")
        yield place, np.frombuffer(entry[start:at], "<f4")


def equalized_like(original: Model, equalized: Model) -> Model:
    """Return `original` with the scalings of `equalized`, or as it is unless that was made from it."""
    if (
        KEY not in equalized.metadata
        or KEY in original.metadata
        or any(t.quantization for t in original.tensors)
    ):
        return original
    folded = original.dequantized()
    tensors = list(folded.tensors)
    for (index, channels, inner), factors in _decode(equalized.metadata[KEY]):
        if index >= min(len(tensors), len(equalized.tensors)):
            return original
        tensor = tensors[index]
        if tensor.name != equalized.tensors[index].name or tensor.type != "float32":
            return original
        if tensor.data is None or tensor.data.size % (channels * inner):
            return original
        scaled = tensor.data.reshape(-1, channels, inner) * factors[:, None]
        tensors[index] = replace(tensor, data=scaled.reshape(tensor.shape))
    return replace(
        folded, subgraphs=(replace(folded.subgraphs[0], tensors=tuple(tensors)), *folded.subgraphs[1:])
    )

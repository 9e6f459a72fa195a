"""Tensor types: their NumPy values, and the bytes that files store them as."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from requant._base.errors import ModelError

_NATIVE = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
)

# Several values share a byte, the first in its lowest bits.
PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}

# Types whose constants are kept as bytes, without values.
_OPAQUE = "string variant float8_e4m3fn float8_e5m2 ggml_q4_0 ggml_q4_1 ggml_q8_0 ggml_q8_1 mxfp4 mxint8"
OPAQUE = frozenset(_OPAQUE.split())

DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name) for name in _NATIVE.split()},
    **{name: np.dtype(object) for name in OPAQUE},
    "int2": np.dtype(np.int8),
    "int4": np.dtype(np.int8),
    "uint4": np.dtype(np.uint8),
    "bfloat16": np.dtype(np.float32),
    "resource": np.dtype(np.int32),
}

_VALUES_PER_PIECE = 1 << 17


def type_name(type: DTypeLike) -> str:
    """Return the tensor type that a name or a NumPy dtype stands for."""
    name = type if isinstance(type, str) else np.dtype(type).name
    if name not in DTYPES:
        raise ValueError(f"unknown tensor type {name!r}; choose from {', '.join(sorted(DTYPES))}")
    return name


def code_range(type: str) -> tuple[int, int]:
    """Return the least and the greatest value of an integer type."""
    bits = PACKED_BITS.get(type, 8 * DTYPES[type].itemsize)
    least = -(1 << bits - 1) if DTYPES[type].kind == "i" else 0
    return least, least + (1 << bits) - 1


def decode_values(raw: NDArray[np.uint8], type: str, shape: tuple[int, ...]) -> NDArray[Any]:
    """Return the values that `raw` stores: a view of it, where the type allows."""
    dtype, count = DTYPES[type], math.prod(shape)
    needed = _stored_size(count, type)
    if raw.size < needed:
        raise ModelError(f"{type}{list(shape)} takes {needed} bytes, but its buffer has {raw.size}")
    raw = raw[:needed]  # like the runtimes, allow padding
    if bits := PACKED_BITS.get(type):
        on_top = np.stack([raw << shift for shift in range(8 - bits, -1, -bits)], axis=-1)
        return np.asarray(on_top.view(dtype) >> (8 - bits)).ravel()[:count].reshape(shape)
    if type == "bfloat16":
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(dtype).reshape(shape)
    if type == "bool":
        return raw.astype(dtype).reshape(shape)  # a byte above 1 is not a valid bool in C
    return raw.view(dtype).reshape(shape)


class Encoded:
    """The bytes that store `values` as `type`. They are made a piece at a time, so packing needs no copy."""

    def __init__(self, values: NDArray[Any], type: str = "uint8") -> None:
        self._flat, self._type = values.ravel(), type
        if type in PACKED_BITS and values.size:
            least, greatest = code_range(type)
            if not least <= values.min() <= values.max() <= greatest:
                raise ModelError(f"values from {values.min()} to {values.max()} do not fit {type}")

    def __len__(self) -> int:
        return _stored_size(self._flat.size, self._type)

    def __iter__(self) -> Iterator[memoryview]:
        for start in range(0, self._flat.size, _VALUES_PER_PIECE):
            yield _encode(self._flat[start : start + _VALUES_PER_PIECE], self._type).data


def _stored_size(count: int, type: str) -> int:
    bits = 16 if type == "bfloat16" else PACKED_BITS.get(type, 8 * DTYPES[type].itemsize)
    return (count * bits + 7) // 8


def _encode(flat: NDArray[Any], type: str) -> NDArray[np.uint8]:
    if type == "bfloat16":
        return (flat.view(np.uint32) >> 16).astype(np.uint16).view(np.uint8)
    if type not in PACKED_BITS:
        return flat.view(np.uint8)
    bits = PACKED_BITS[type]
    padded = np.pad(flat.view(np.uint8) & (1 << bits) - 1, (0, -flat.size % (8 // bits)))
    lanes = padded.reshape(-1, 8 // bits) << np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray(np.bitwise_or.reduce(lanes, axis=1))

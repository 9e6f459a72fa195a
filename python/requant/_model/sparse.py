"""Expands sparse constants.

A sparse tensor may first split some axes into blocks, each of which adds an axis at the end. It then walks
these axes in `traversal_order`, as a tree whose leaves are the stored values. A dense level gives every node
all of its children; a compressed level lists, for each node, the children that exist.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError
from requant._model.dtypes import decode_values


def densify(
    raw: NDArray[np.uint8], type: str, shape: tuple[int, ...], sparsity: Mapping[str, Any]
) -> NDArray[Any]:
    """Return the read-only dense array whose stored values are `raw`; all others are 0."""
    order, levels = sparsity["traversal_order"], sparsity["dim_metadata"]
    sizes, strides = _axes(shape, sparsity)
    positions = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level["format"] == "DENSE":
            if level["dense_size"] != sizes[axis]:
                raise ModelError(f"sparse axis {axis} has size {level['dense_size']}, not {sizes[axis]}")
            if positions.size * sizes[axis] > 4 * raw.size + sum(map(_segment_count, levels)):
                raise ModelError(f"sparse axis {axis} has more entries than are stored")
            if positions.size:
                positions = (positions[:, None] + strides[axis] * np.arange(sizes[axis])).ravel()
            continue
        counts, indices = (
            np.diff(_vector(level["array_segments"]), prepend=0),
            _vector(level["array_indices"]),
        )
        if counts.size != positions.size + 1 or counts[0] or counts.min() < 0 or counts.sum() != indices.size:
            raise ModelError(f"the segments of sparse axis {axis} do not partition its indices")
        if indices.size and not 0 <= indices.min() <= indices.max() < sizes[axis]:
            raise ModelError(f"an index of sparse axis {axis} is outside its size {sizes[axis]}")
        positions = positions.repeat(counts[1:]) + strides[axis] * indices
    values = decode_values(raw, type, positions.shape)
    dense = np.zeros(shape, values.dtype)
    dense.reshape(-1)[positions] = values
    dense.setflags(write=False)
    return dense


def _axes(shape: tuple[int, ...], sparsity: Mapping[str, Any]) -> tuple[list[int], list[int]]:
    """Return the size of each axis, block axes included, and its stride in the dense array."""
    order, blocked, levels = sparsity["traversal_order"], sparsity["block_map"], sparsity["dim_metadata"]
    if sorted(order) != list(range(len(shape) + len(blocked))) or len(levels) != len(order):
        raise ModelError("its sparse traversal order and levels do not cover each axis once")
    if len(set(blocked)) != len(blocked) or not set(blocked) <= set(range(len(shape))):
        raise ModelError("its sparse block map does not name distinct axes")
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for axis in blocked:
        block = levels[order.index(len(sizes))]["dense_size"]
        if block <= 0 or shape[axis] % block:
            raise ModelError(f"sparse blocks of {block} do not tile axis {axis} of {list(shape)}")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block
    return sizes, strides


def _vector(member: tuple[str, Mapping[str, Any]] | None) -> NDArray[np.int64]:
    values = member[1]["values"] if member else None
    return np.asarray(() if values is None else values, np.int64)


def _segment_count(level: Mapping[str, Any]) -> int:
    return _vector(level["array_segments"]).size

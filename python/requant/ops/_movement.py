"""Operators that move values without changing them. A QArray keeps its quantization."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from requant._model import Quantization
from requant.ops._run import Operand, Result, ResultType, Target, enum, like, operand, run, run_many

__all__ = [
    "batch_to_space_nd",
    "bitcast",
    "broadcast_args",
    "broadcast_to",
    "concatenation",
    "depth_to_space",
    "dilate",
    "dynamic_update_slice",
    "embedding_lookup",
    "expand_dims",
    "fill",
    "gather",
    "gather_nd",
    "matrix_diag",
    "matrix_set_diag",
    "mirror_pad",
    "one_hot",
    "pack",
    "pad",
    "range",
    "rank",
    "reshape",
    "reverse_sequence",
    "reverse_v2",
    "scatter_nd",
    "shape",
    "slice",
    "space_to_batch_nd",
    "space_to_depth",
    "sparse_to_dense",
    "split",
    "split_v",
    "squeeze",
    "strided_slice",
    "tile",
    "transpose",
    "unpack",
    "where",
    "zeros_like",
]


def _vector(integers: ArrayLike) -> Result:
    """Return one integer or several as a 1-D operand."""
    array = np.atleast_1d(integers)
    return operand(array.tolist()) if array.size else np.zeros(0, np.int32)


def _scalar_like(value: Any, x: Operand) -> Any:
    """Return a Python number in the dtype of `x`, and anything else as it is."""
    return np.array(value, operand(x).dtype) if isinstance(value, int | float) else value


def _first(values: Sequence[Operand]) -> Operand:
    if not len(values):
        raise ValueError("there must be at least one array to join")
    return values[0]


def reshape(x: Operand, shape: ArrayLike, *, target: Target = "litert") -> Result:
    """Return `x` in another shape, of which one size may be -1."""
    return run("RESHAPE", [x, _vector(shape)], like(x), target)


def squeeze(x: Operand, axis: int | Sequence[int] | None = None, *, target: Target = "litert") -> Result:
    """Return `x` without the given axes of size 1, or without all of them.

    An axis of another size raises `ModelError`, as the runtimes refuse it.
    """
    axes = () if axis is None else tuple(np.atleast_1d(axis).tolist())
    return run("SQUEEZE", [x], like(x), target, squeeze_dims=axes)


def expand_dims(x: Operand, axis: int, *, target: Target = "litert") -> Result:
    """Return `x` with a new axis of size 1."""
    return run("EXPAND_DIMS", [x, axis], like(x), target)


def bitcast(x: Operand, dtype: DTypeLike, *, target: Target = "litert") -> Result:
    """Return the bytes of `x` as `dtype`. A narrower type adds a last axis, and a wider one consumes it."""
    return run("BITCAST", [x], ResultType(dtype), target)


def transpose(x: Operand, axes: ArrayLike, *, target: Target = "litert") -> Result:
    """Return `x` with its axes in the given order."""
    return run("TRANSPOSE", [x, _vector(axes)], like(x), target)


def reverse_v2(x: Operand, axis: ArrayLike, *, target: Target = "litert") -> Result:
    """Return `x` reversed along one axis or several."""
    return run("REVERSE_V2", [x, _vector(axis)], like(x), target)


def reverse_sequence(
    x: Operand, lengths: ArrayLike, *, seq_axis: int = 1, batch_axis: int = 0, target: Target = "litert"
) -> Result:
    """Return `x` with the first ``lengths[b]`` time steps of each sequence `b` reversed."""
    return run("REVERSE_SEQUENCE", [x, lengths], like(x), target, seq_dim=seq_axis, batch_dim=batch_axis)


def broadcast_to(x: Operand, shape: ArrayLike, *, target: Target = "litert") -> Result:
    """Return `x` repeated to fill `shape`, by NumPy's rule."""
    return run("BROADCAST_TO", [x, _vector(shape)], like(x), target)


def broadcast_args(a: ArrayLike, b: ArrayLike, *, target: Target = "litert") -> Result:
    """Return the shape that the shapes `a` and `b` broadcast to."""
    return run("BROADCAST_ARGS", [_vector(a), _vector(b)], like(_vector(a)), target)


def tile(x: Operand, repeats: ArrayLike, *, target: Target = "litert") -> Result:
    """Return `x` repeated along each axis."""
    return run("TILE", [x, _vector(repeats)], like(x), target)


def slice(x: Operand, begin: ArrayLike, size: ArrayLike, *, target: Target = "litert") -> Result:
    """Return the part of `x` that starts at `begin`. A size of -1 takes the rest of its axis."""
    return run("SLICE", [x, _vector(begin), _vector(size)], like(x), target)


def strided_slice(
    x: Operand,
    begin: ArrayLike,
    end: ArrayLike,
    strides: ArrayLike | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    target: Target = "litert",
) -> Result:
    """Return ``x[begin[0]:end[0]:strides[0], ...]``.

    Bit i of a mask makes entry i open at its beginning or end, an ellipsis, a new axis or a single position.
    """
    if strides is None:
        strides = [1] * np.size(begin)
    return run(
        "STRIDED_SLICE",
        [x, _vector(begin), _vector(end), _vector(strides)],
        like(x),
        target,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


def dynamic_update_slice(
    x: Operand, update: Operand, start: ArrayLike, *, target: Target = "litert"
) -> Result:
    """Return `x` with `update` written at `start`, which is moved if the update would not fit there."""
    return run("DYNAMIC_UPDATE_SLICE", [x, update, _vector(start)], like(x), target)


def concatenation(
    values: Sequence[Operand], axis: int = 0, *, output: Quantization | None = None, target: Target = "litert"
) -> Result:
    """Return `values` joined along `axis`. Only uint8 codes are rescaled to `output`."""
    return run("CONCATENATION", values, like(_first(values), output), target, axis=axis)


def pack(values: Sequence[Operand], axis: int = 0, *, target: Target = "litert") -> Result:
    """Return `values` stacked along a new axis."""
    return run("PACK", values, like(_first(values)), target, axis=axis, values_count=len(values))


def unpack(x: Operand, axis: int = 0, *, target: Target = "litert") -> list[Result]:
    """Return the slices of `x` along `axis`."""
    sizes = operand(x).shape
    count = sizes[axis] if -len(sizes) <= axis < len(sizes) else 0
    return run_many("UNPACK", [x], [like(x)] * count, target, {"axis": axis, "num": count})


def split(x: Operand, parts: int, axis: int = 0, *, target: Target = "litert") -> list[Result]:
    """Return `x` cut into equal parts along `axis`."""
    return run_many("SPLIT", [axis, x], [like(x)] * parts, target, {"num_splits": parts})


def split_v(x: Operand, sizes: Sequence[int], axis: int = 0, *, target: Target = "litert") -> list[Result]:
    """Return `x` cut into parts of the given sizes, of which one may be -1."""
    parts = len(sizes)
    return run_many("SPLIT_V", [x, _vector(sizes), axis], [like(x)] * parts, target, {"num_splits": parts})


def pad(
    x: Operand, paddings: ArrayLike, value: Operand | None = None, *, target: Target = "litert"
) -> Result:
    """Return `x` with (before, after) values added on each axis: zero, or else `value`, taken as a code."""
    if value is None:
        return run("PAD", [x, paddings], like(x), target)
    return run("PADV2", [x, paddings, _scalar_like(value, x)], like(x), target)


def mirror_pad(
    x: Operand, paddings: ArrayLike, mode: str = "reflect", *, target: Target = "litert"
) -> Result:
    """Return `x` padded with its mirror image. `mode` is "reflect" or "symmetric", as in `numpy.pad`."""
    return run("MIRROR_PAD", [x, paddings], like(x), target, mode=enum(mode))


def space_to_depth(x: Operand, block_size: int, *, target: Target = "litert") -> Result:
    """Return `x` with each square of pixels moved into the channels."""
    return run("SPACE_TO_DEPTH", [x], like(x), target, block_size=block_size)


def depth_to_space(x: Operand, block_size: int, *, target: Target = "litert") -> Result:
    """Return `x` with its channels spread over squares of pixels."""
    return run("DEPTH_TO_SPACE", [x], like(x), target, block_size=block_size)


def space_to_batch_nd(
    x: Operand, block_shape: ArrayLike, paddings: ArrayLike, *, target: Target = "litert"
) -> Result:
    """Return `x` padded with zeros, and with each position within a block made an image of its own."""
    return run("SPACE_TO_BATCH_ND", [x, _vector(block_shape), paddings], like(x), target)


def batch_to_space_nd(
    x: Operand, block_shape: ArrayLike, crops: ArrayLike, *, target: Target = "litert"
) -> Result:
    """Return the images of `x` interleaved into blocks, and cropped."""
    return run("BATCH_TO_SPACE_ND", [x, _vector(block_shape), crops], like(x), target)


def gather(
    x: Operand, indices: ArrayLike, axis: int = 0, *, batch_dims: int = 0, target: Target = "litert"
) -> Result:
    """Return the slices of `x` along `axis` that `indices` names. The first `batch_dims` axes are shared."""
    return run("GATHER", [x, indices], like(x), target, axis=axis, batch_dims=batch_dims)


def gather_nd(x: Operand, indices: ArrayLike, *, target: Target = "litert") -> Result:
    """Return the slices of `x` that the tuples along the last axis of `indices` name."""
    return run("GATHER_ND", [x, indices], like(x), target)


def embedding_lookup(
    ids: ArrayLike, table: Operand, *, dequantize: bool = False, target: Target = "litert"
) -> Result:
    """Return the rows `ids` of `table`; with `dequantize`, the real values of a symmetric 8-bit table."""
    return run(
        "EMBEDDING_LOOKUP", [ids, table], ResultType(np.float32) if dequantize else like(table), target
    )


def scatter_nd(
    indices: ArrayLike, updates: Operand, shape: ArrayLike, *, target: Target = "litert"
) -> Result:
    """Return zeros of `shape`, with `updates` added at the tuples along the last axis of `indices`."""
    return run("SCATTER_ND", [indices, updates, _vector(shape)], like(updates), target)


def sparse_to_dense(
    indices: ArrayLike, shape: ArrayLike, values: Operand, default: Operand = 0, *, target: Target = "litert"
) -> Result:
    """Return an array of `shape` that holds `values` at `indices` and `default` elsewhere."""
    inputs = [indices, _vector(shape), values, _scalar_like(default, values)]
    return run("SPARSE_TO_DENSE", inputs, like(values), target)


def one_hot(
    indices: ArrayLike,
    depth: int,
    on: Operand = 1.0,
    off: Operand = 0,
    axis: int = -1,
    *,
    target: Target = "litert",
) -> Result:
    """Return an array with a new axis of size `depth` that is `on` at each index and `off` elsewhere."""
    return run("ONE_HOT", [indices, depth, on, _scalar_like(off, on)], like(on), target, axis=axis)


def dilate(x: Operand, factors: ArrayLike, value: Any = 0, *, target: Target = "litert") -> Result:
    """Set the values of `x` apart by one factor for each axis. The code or number `value` fills the gaps."""
    return run("DILATE", [x, _vector(factors), _scalar_like(value, x)], like(x), target)


def matrix_diag(diagonal: Operand, *, target: Target = "litert") -> Result:
    """Return square matrices with the last axis of `diagonal` on their diagonals, and raw zeros elsewhere."""
    return run("MATRIX_DIAG", [diagonal], like(diagonal), target)


def matrix_set_diag(x: Operand, diagonal: Operand, *, target: Target = "litert") -> Result:
    """Return the matrices in the last two axes of `x`, with their diagonals replaced."""
    return run("MATRIX_SET_DIAG", [x, diagonal], like(x), target)


def where(condition: ArrayLike, *, target: Target = "litert") -> Result:
    """Return the coordinates of the values that are not zero, one row each."""
    return run("WHERE", [condition], ResultType(np.int64), target)


def shape(x: Operand, *, target: Target = "litert") -> Result:
    """Return the shape of `x` as an int32 array."""
    return run("SHAPE", [x], ResultType(np.int32), target)


def rank(x: Operand, *, target: Target = "litert") -> Result:
    """Return the number of axes of `x` as an int32 scalar."""
    return run("RANK", [x], ResultType(np.int32), target)


def fill(shape: ArrayLike, value: Operand, *, target: Target = "litert") -> Result:
    """Return an array of `shape` that holds the scalar `value`."""
    return run("FILL", [_vector(shape), value], like(value), target)


def zeros_like(x: Operand, *, target: Target = "litert") -> Result:
    """Return zeros with the type and shape of `x`."""
    return run("ZEROS_LIKE", [x], like(x), target)


def range(start: float, limit: float, delta: float = 1, *, target: Target = "litert") -> Result:
    """Return the values from `start` up to, but without, `limit`: float32 if any argument is a float."""
    bounds = np.asarray(operand([start, limit, delta]))
    return run("RANGE", list(bounds), ResultType(bounds.dtype), target)

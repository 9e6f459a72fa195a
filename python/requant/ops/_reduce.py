"""Reductions, searches and normalizations."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from requant._model import Quantization
from requant._model.dtypes import type_name
from requant.ops._run import (
    Operand,
    Result,
    ResultType,
    Target,
    enum,
    fixed_output,
    like,
    operand,
    rescaled,
    run,
    run_many,
)

__all__ = [
    "arg_max",
    "arg_min",
    "cumsum",
    "instance_norm",
    "l2_normalization",
    "local_response_normalization",
    "log_softmax",
    "mean",
    "reduce_all",
    "reduce_any",
    "reduce_max",
    "reduce_min",
    "reduce_prod",
    "rms_norm",
    "segment_sum",
    "softmax",
    "sum",
    "topk_v2",
    "unique",
    "unsorted_segment_max",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sum",
]

Axes: TypeAlias = int | Sequence[int] | None


def mean(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return the mean over `axis`, by default all axes.

    A QArray keeps its quantization unless given `output`. The mean of plain integers is rounded toward zero.

    >>> mean([[1.0, 2.0], [3.0, 6.0]], axis=0)
    array([2., 4.], dtype=float32)
    """
    return _reduce("MEAN", x, axis, keepdims, like(x, output), target)


def sum(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return the sum over `axis`, by default all axes. A QArray needs `output`; plain integers wrap."""
    return _reduce("SUM", x, axis, keepdims, rescaled(x, output), target)


def reduce_prod(
    x: Operand,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return the product over `axis`, by default all axes. A QArray needs `output`; plain integers wrap."""
    return _reduce("REDUCE_PROD", x, axis, keepdims, rescaled(x, output), target)


def reduce_max(x: Operand, axis: Axes = None, *, keepdims: bool = False, target: Target = "litert") -> Result:
    """Return the greatest value over `axis`, by default all axes. NaN is passed over."""
    return _reduce("REDUCE_MAX", x, axis, keepdims, like(x), target)


def reduce_min(x: Operand, axis: Axes = None, *, keepdims: bool = False, target: Target = "litert") -> Result:
    """Return the least value over `axis`, by default all axes. NaN is passed over."""
    return _reduce("REDUCE_MIN", x, axis, keepdims, like(x), target)


def reduce_any(x: Operand, axis: Axes = None, *, keepdims: bool = False, target: Target = "litert") -> Result:
    """Return whether any of the booleans over `axis`, by default all axes, is true."""
    return _reduce("REDUCE_ANY", x, axis, keepdims, like(x), target)


def reduce_all(x: Operand, axis: Axes = None, *, keepdims: bool = False, target: Target = "litert") -> Result:
    """Return whether all of the booleans over `axis`, by default all axes, are true."""
    return _reduce("REDUCE_ALL", x, axis, keepdims, like(x), target)


def cumsum(
    x: Operand,
    axis: int = -1,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return the running sums along `axis`, each without its own value if `exclusive`.

    An int8 QArray needs `output`.

    >>> cumsum([1, 2, 3], reverse=True)
    array([6, 5, 3], dtype=int32)
    """
    return run("CUMSUM", [x, axis], rescaled(x, output), target, exclusive=exclusive, reverse=reverse)


def segment_sum(x: Operand, segment_ids: Operand, *, target: Target = "litert") -> Result:
    """Add up the rows of `x` that have the same id. The ids are sorted int32, one for each row."""
    return run("SEGMENT_SUM", [x, segment_ids], like(x), target)


def unsorted_segment_sum(
    x: Operand, segment_ids: Operand, count: int, *, target: Target = "litert"
) -> Result:
    """Add up the slices of `x` that have the same id, into `count` segments.

    The int32 `segment_ids` have the shape of the leading axes of `x`. A negative id drops its slice.
    """
    return run("UNSORTED_SEGMENT_SUM", [x, segment_ids, count], like(x), target)


def unsorted_segment_prod(
    x: Operand, segment_ids: Operand, count: int, *, target: Target = "litert"
) -> Result:
    """Multiply where `unsorted_segment_sum` adds. An empty segment holds 1."""
    return run("UNSORTED_SEGMENT_PROD", [x, segment_ids, count], like(x), target)


def unsorted_segment_max(
    x: Operand, segment_ids: Operand, count: int, *, target: Target = "litert"
) -> Result:
    """Take the greatest where `unsorted_segment_sum` adds. An empty segment holds the type's least value."""
    return run("UNSORTED_SEGMENT_MAX", [x, segment_ids, count], like(x), target)


def unsorted_segment_min(
    x: Operand, segment_ids: Operand, count: int, *, target: Target = "litert"
) -> Result:
    """Take the least where `unsorted_segment_sum` adds. An empty segment holds the type's greatest value."""
    return run("UNSORTED_SEGMENT_MIN", [x, segment_ids, count], like(x), target)


def unique(x: Operand, *, dtype: DTypeLike = np.int32, target: Target = "litert") -> tuple[Result, Result]:
    """Return the distinct values of a vector as they first appear, and where each input is in those."""
    options = {"idx_out_type": type_name(dtype)}
    values, positions = run_many("UNIQUE", [x], [like(x), ResultType(dtype)], target, options)
    return values, positions


def arg_max(x: Operand, axis: int = -1, *, dtype: DTypeLike = np.int64, target: Target = "litert") -> Result:
    """Return the first position of the greatest value along `axis`, as int32 or int64."""
    return run("ARG_MAX", [x, axis], ResultType(dtype), target, output_type=type_name(dtype))


def arg_min(x: Operand, axis: int = -1, *, dtype: DTypeLike = np.int64, target: Target = "litert") -> Result:
    """Return the first position of the least value along `axis`, as int32 or int64."""
    return run("ARG_MIN", [x, axis], ResultType(dtype), target, output_type=type_name(dtype))


def topk_v2(x: Operand, k: int, *, target: Target = "litert") -> tuple[Result, Result]:
    """Return the `k` greatest values along the last axis, greatest first, and their positions.

    >>> topk_v2([3, 9, 9, 5], 3)
    (array([9, 9, 5], dtype=int32), array([1, 2, 3], dtype=int32))
    """
    values, positions = run_many("TOPK_V2", [x, k], [like(x), ResultType(np.int32)], target)
    return values, positions


def softmax(x: Operand, *, beta: float = 1.0, target: Target = "litert") -> Result:
    """Return the softmax of ``beta * x`` along the last axis.

    A quantized result counts 256ths up from the least code, or for int16 32768ths from 0.
    """
    return run("SOFTMAX", [x], like(x, fixed_output("SOFTMAX", x)), target, beta=beta)


def log_softmax(x: Operand, *, target: Target = "litert") -> Result:
    """Return the logarithm of `softmax`. A quantized result counts 16ths down from the greatest code."""
    return run("LOG_SOFTMAX", [x], like(x, fixed_output("LOG_SOFTMAX", x)), target)


def l2_normalization(x: Operand, *, target: Target = "litert") -> Result:
    """Scale each row of the last axis to length 1. A quantized result counts 128ths from the middle code."""
    return run("L2_NORMALIZATION", [x], like(x, fixed_output("L2_NORMALIZATION", x)), target)


def local_response_normalization(
    x: Operand,
    *,
    radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    target: Target = "litert",
) -> Result:
    """Return ``x / (bias + alpha * s) ** beta``, where s sums the squares within `radius` channels."""
    options = {"radius": radius, "bias": bias, "alpha": alpha, "beta": beta}
    return run("LOCAL_RESPONSE_NORMALIZATION", [x], like(x), target, **options)


def instance_norm(
    x: Operand,
    gamma: Operand = 1.0,
    beta: Operand = 0.0,
    *,
    epsilon: float = 1e-5,
    activation: str | None = None,
    target: Target = "luci",
) -> Result:
    """Give each channel of each sample the deviation `gamma` and the mean `beta`.

    `x` is NHWC or (batch, channels, time). `gamma` and `beta` have one value, or one for each channel.
    """
    options = {"epsilon": epsilon, "fused_activation_function": enum(activation)}
    return run("INSTANCE_NORM", [x, gamma, beta], like(x), target, **options)


def rms_norm(x: Operand, gamma: Operand = 1.0, *, epsilon: float = 1e-6, target: Target = "luci") -> Result:
    """Divide each row of the last axis by its root mean square, and multiply by `gamma`."""
    return run_many("RMS_NORM", [x, gamma], [like(x)], target, {"epsilon": epsilon}, fed=None)[0]


def _reduce(op: str, x: Operand, axis: Axes, keepdims: bool, kind: ResultType, target: Target) -> Result:
    axes = range(len(operand(x).shape)) if axis is None else np.ravel(axis).tolist()
    return run(op, [x, list(axes) or np.empty(0, np.int32)], kind, target, keep_dims=keepdims)

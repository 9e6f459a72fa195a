"""Element-wise operators of one operand."""

import numpy as np
from numpy.typing import DTypeLike

from requant._model import Quantization
from requant._model.dtypes import type_name
from requant.ops._run import Operand, Result, ResultType, Target, fixed_output, like, rescaled, run

__all__ = [
    "abs",
    "cast",
    "ceil",
    "cos",
    "dequantize",
    "elu",
    "exp",
    "fake_quant",
    "floor",
    "gelu",
    "hard_swish",
    "leaky_relu",
    "log",
    "logical_not",
    "logistic",
    "neg",
    "quantize",
    "relu",
    "relu6",
    "relu_0_to_1",
    "relu_n1_to_1",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sqrt",
    "square",
    "tanh",
]


def quantize(
    x: Operand, output: Quantization, *, dtype: DTypeLike = np.int8, target: Target = "litert"
) -> Result:
    """Return floats as a QArray of `dtype`, or a QArray on another scale.

    `output` may be per channel for floats. Values out of range saturate, and NaN gives the least code. Ties
    round away from zero, unlike `numpy.round`, except on "xnnpack".

    >>> quantize([-1.0, 0.25, 99.0], Quantization(0.5)).codes
    array([ -2,   1, 127], dtype=int8)
    """
    return run("QUANTIZE", [x], ResultType(dtype, output), target)


def dequantize(x: Operand, *, target: Target = "litert") -> Result:
    """Return a QArray, or float16 values, as float32."""
    return run("DEQUANTIZE", [x], ResultType(np.float32), target)


def cast(x: Operand, dtype: DTypeLike, *, target: Target = "litert") -> Result:
    """Return `x` as `dtype`. Integers wrap; floats are truncated and saturate. A QArray gives its codes."""
    types = {"in_data_type": type_name(like(x).dtype), "out_data_type": type_name(dtype)}
    return run("CAST", [x], ResultType(dtype), target, **types)


def fake_quant(
    x: Operand,
    min: float,
    max: float,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
    target: Target = "litert",
) -> Result:
    """Round floats to ``2 ** num_bits`` even levels from `min` to `max`, moved slightly so that 0 is one.

    `narrow_range` leaves out one level.
    """
    return run(
        "FAKE_QUANT",
        [x],
        like(x),
        target,
        min=float(min),
        max=float(max),
        num_bits=num_bits,
        narrow_range=narrow_range,
    )


def relu(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return ``max(x, 0)``. A QArray keeps its quantization unless `output` is given."""
    return run("RELU", [x], like(x, output), target)


def relu6(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Clamp `x` to [0, 6]. A QArray keeps its quantization unless `output` is given."""
    return run("RELU6", [x], like(x, output), target)


def relu_n1_to_1(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Clamp `x` to [-1, 1]. A QArray keeps its quantization unless `output` is given."""
    return run("RELU_N1_TO_1", [x], like(x, output), target)


def relu_0_to_1(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Clamp `x` to [0, 1]. A QArray keeps its quantization unless `output` is given."""
    return run("RELU_0_TO_1", [x], like(x, output), target)


def abs(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return the magnitude of `x`. A QArray keeps its quantization unless `output` is given."""
    return run("ABS", [x], like(x, output), target)


def leaky_relu(
    x: Operand, alpha: float = 0.2, *, output: Quantization | None = None, target: Target = "litert"
) -> Result:
    """Return `x`, times `alpha` where it is negative. A QArray needs `output`."""
    return run("LEAKY_RELU", [x], rescaled(x, output), target, alpha=float(alpha))


def logistic(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return ``1 / (1 + exp(-x))``. By default a QArray gives 256ths, or 32768ths for int16."""
    return run("LOGISTIC", [x], like(x, output or fixed_output("LOGISTIC", x)), target)


def tanh(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return ``tanh(x)``. By default a QArray gives 128ths, or 32768ths for int16."""
    return run("TANH", [x], like(x, output or fixed_output("TANH", x)), target)


def gelu(
    x: Operand, *, approximate: bool = False, output: Quantization | None = None, target: Target = "litert"
) -> Result:
    """Return `x` times its normal distribution function, or the tanh form of it. A QArray needs `output`."""
    return run("GELU", [x], rescaled(x, output), target, approximate=approximate)


def hard_swish(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return ``x * relu6(x + 3) / 6``. A QArray needs `output`."""
    return run("HARD_SWISH", [x], rescaled(x, output), target)


def elu(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return `x`, or ``exp(x) - 1`` where it is negative. A QArray needs `output`."""
    return run("ELU", [x], rescaled(x, output), target)


def exp(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return ``e ** x``. A QArray needs `output`."""
    return run("EXP", [x], rescaled(x, output), target)


def log(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return the natural logarithm. A QArray needs `output`, and gives the least code from 0 down."""
    return run("LOG", [x], rescaled(x, output), target)


def sqrt(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return the square root. A QArray needs `output`, and a negative code raises `ValueError`."""
    return run("SQRT", [x], rescaled(x, output), target)


def rsqrt(x: Operand, *, output: Quantization | None = None, target: Target = "litert") -> Result:
    """Return ``1 / sqrt(x)``.

    A QArray needs `output`. Its zeros give the greatest code, and a negative value raises `ValueError`.
    """
    return run("RSQRT", [x], rescaled(x, output), target)


def sin(x: Operand, *, target: Target = "litert") -> Result:
    """Return the sine of floats, in radians."""
    return run("SIN", [x], like(x), target)


def cos(x: Operand, *, target: Target = "litert") -> Result:
    """Return the cosine of floats, in radians."""
    return run("COS", [x], like(x), target)


def neg(x: Operand, *, target: Target = "litert") -> Result:
    """Return ``-x``. As in LiteRT, the codes of a QArray are negated whatever its zero point."""
    return run("NEG", [x], like(x), target)


def square(x: Operand, *, target: Target = "litert") -> Result:
    """Return ``x * x`` for floats."""
    return run("SQUARE", [x], like(x), target)


def sign(x: Operand, *, target: Target = "litert") -> Result:
    """Return -1, 0 or 1 by the sign of `x`."""
    return run("SIGN", [x], like(x), target)


def floor(x: Operand, *, target: Target = "litert") -> Result:
    """Round floats down."""
    return run("FLOOR", [x], like(x), target)


def ceil(x: Operand, *, target: Target = "litert") -> Result:
    """Round floats up."""
    return run("CEIL", [x], like(x), target)


def round(x: Operand, *, target: Target = "litert") -> Result:
    """Round floats to the nearest whole number, with ties to even."""
    return run("ROUND", [x], like(x), target)


def logical_not(x: Operand, *, target: Target = "litert") -> Result:
    """Return ``~x`` for booleans."""
    return run("LOGICAL_NOT", [x], like(x), target)

"""Element-wise operators of several operands, which broadcast as in NumPy and have one dtype."""

from collections.abc import Sequence

import numpy as np

from requant._model import Quantization
from requant._model.qarray import QArray
from requant.ops._run import Operand, Result, ResultType, Target, enum, like, operand, rescaled, run, run_many

__all__ = [
    "add",
    "add_n",
    "atan2",
    "bitwise_xor",
    "div",
    "equal",
    "floor_div",
    "floor_mod",
    "greater",
    "greater_equal",
    "less",
    "less_equal",
    "logical_and",
    "logical_or",
    "maximum",
    "minimum",
    "mul",
    "not_equal",
    "pow",
    "prelu",
    "right_shift",
    "rope",
    "select",
    "select_v2",
    "squared_difference",
    "sub",
]


def add(
    a: Operand,
    b: Operand,
    *,
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return ``a + b``. QArrays need `output`; plain integers wrap.

    `activation` is None, "relu", "relu6" or "relu_n1_to_1".

    >>> add([[1.0], [-9.0]], [2, 3], activation="relu")
    array([[3., 4.],
           [0., 0.]], dtype=float32)
    """
    return run("ADD", _alike(a, b), rescaled(a, output), target, fused_activation_function=enum(activation))


def sub(
    a: Operand,
    b: Operand,
    *,
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return ``a - b``, with the arguments of `add`."""
    return run("SUB", _alike(a, b), rescaled(a, output), target, fused_activation_function=enum(activation))


def mul(
    a: Operand,
    b: Operand,
    *,
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return ``a * b``, with the arguments of `add`."""
    return run("MUL", _alike(a, b), rescaled(a, output), target, fused_activation_function=enum(activation))


def div(
    a: Operand,
    b: Operand,
    *,
    activation: str | None = None,
    output: Quantization | None = None,
    target: Target = "litert",
) -> Result:
    """Return ``a / b``, with the arguments of `add`.

    Integers are truncated toward zero. An integer or quantized divisor of zero raises `ValueError`.
    """
    return run("DIV", _alike(a, b), rescaled(a, output), target, fused_activation_function=enum(activation))


def squared_difference(
    a: Operand, b: Operand, *, output: Quantization | None = None, target: Target = "litert"
) -> Result:
    """Return ``(a - b) ** 2``. QArrays need `output`."""
    return run("SQUARED_DIFFERENCE", _alike(a, b), rescaled(a, output), target)


def prelu(
    x: Operand, alpha: Operand, *, output: Quantization | None = None, target: Target = "litert"
) -> Result:
    """Return `x`, times `alpha` where it is negative.

    A QArray needs `output` and a quantized `alpha`, which may have a scale per channel.
    """
    return run("PRELU", _alike(x, alpha), rescaled(x, output), target)


def maximum(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return the greater of each pair. QArrays must be quantized alike, since their codes are compared."""
    return run("MAXIMUM", _alike(a, b), like(a), target)


def minimum(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return the lesser of each pair. QArrays must be quantized alike, since their codes are compared."""
    return run("MINIMUM", _alike(a, b), like(a), target)


def pow(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a ** b``. A negative integer exponent raises `ValueError`."""
    return run("POW", _alike(a, b), like(a), target)


def floor_div(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a // b``. An integer divisor of zero raises `ValueError`."""
    return run("FLOOR_DIV", _alike(a, b), like(a), target)


def floor_mod(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a % b``, which has the sign of `b`. An integer divisor of zero raises `ValueError`."""
    return run("FLOOR_MOD", _alike(a, b), like(a), target)


def atan2(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return the angle of the point whose y is `a` and whose x is `b`, in radians."""
    return run("ATAN2", _alike(a, b), like(a), target)


def logical_and(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a & b`` for booleans."""
    return run("LOGICAL_AND", _alike(a, b), like(a), target)


def logical_or(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a | b`` for booleans."""
    return run("LOGICAL_OR", _alike(a, b), like(a), target)


def bitwise_xor(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a ^ b`` for integers."""
    return run("BITWISE_XOR", _alike(a, b), like(a), target)


def right_shift(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a >> b``, with `b` held between 0 and the last bit of the type."""
    return run("RIGHT_SHIFT", _alike(a, b), like(a), target)


def equal(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a == b``. As on the targets, QArrays are compared after rounding to 1/256."""
    return run("EQUAL", _alike(a, b), ResultType(np.bool_), target)


def not_equal(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a != b``. See `equal` for QArrays."""
    return run("NOT_EQUAL", _alike(a, b), ResultType(np.bool_), target)


def less(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a < b``. See `equal` for QArrays."""
    return run("LESS", _alike(a, b), ResultType(np.bool_), target)


def less_equal(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a <= b``. See `equal` for QArrays."""
    return run("LESS_EQUAL", _alike(a, b), ResultType(np.bool_), target)


def greater(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a > b``. See `equal` for QArrays."""
    return run("GREATER", _alike(a, b), ResultType(np.bool_), target)


def greater_equal(a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return ``a >= b``. See `equal` for QArrays."""
    return run("GREATER_EQUAL", _alike(a, b), ResultType(np.bool_), target)


def rope(x: Operand, sin: Operand, cos: Operand, *, target: Target = "luci") -> Result:
    """Apply circle's rotary position embedding, which pairs each value with that half a row further on.

    With `a` and `b` the halves of the last axis, the result is ``[a, b] * cos + [-b, a] * sin``. The tables
    have the last axis of `x`, and broadcast to its shape.
    """
    return run_many("ROPE", [x, sin, cos], [like(x)], target, fed=None)[0]


def select(condition: Operand, a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return `a` where `condition` is true, else `b`, which has the same shape.

    `condition` has that shape too, or is a scalar, or a vector that chooses along the first axis.
    """
    return run("SELECT", [condition, *_alike(a, b)], like(a), target)


def select_v2(condition: Operand, a: Operand, b: Operand, *, target: Target = "litert") -> Result:
    """Return `a` where `condition` is true, else `b`. All three broadcast, as in `numpy.where`."""
    return run("SELECT_V2", [condition, *_alike(a, b)], like(a), target)


def add_n(
    terms: Sequence[Operand], *, output: Quantization | None = None, target: Target = "litert"
) -> Result:
    """Return the sum of `terms`, which have one shape. int8 QArrays, all quantized alike, need `output`."""
    if len(terms) == 0:
        raise ValueError("add_n needs at least one term")
    return run("ADD_N", terms, rescaled(terms[0], output), target)


def _alike(a: Operand, b: Operand) -> list[Operand]:
    """Give Python numbers in `b` the dtype of `a`, as NumPy does, where that loses nothing but float bits."""
    first = operand(a)
    if isinstance(first, QArray) or hasattr(b, "dtype"):
        return [first, b]
    given = np.asarray(operand(b))
    with np.errstate(invalid="ignore"):
        adopted = given.astype(first.dtype)
    return [first, adopted if first.dtype.kind == "f" or np.array_equal(adopted, given) else given]

"""The rule for inputs that can leave an operator's domain, and the interval analysis behind it."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from requant._lint.codes import codes_of
from requant._lint.scope import Scope, Violation
from requant._model import Node, Tensor
from requant._model.operators import TRAITS, traits_of


class Interval(NamedTuple):
    """Holds every real value that a tensor can take."""

    low: float = -math.inf
    high: float = math.inf

    def clipped(self, limits: "Interval") -> "Interval":
        return Interval(*(min(max(end, limits.low), limits.high) for end in self))


def _hull(*ends: float) -> Interval:
    return Interval() if not ends or any(map(math.isnan, ends)) else Interval(min(ends), max(ends))


def _magnitude(x: Interval) -> Interval:
    return Interval(max(x.low, -x.high, 0), max(-x.low, x.high))


def _product(a: Interval, b: Interval) -> Interval:
    return _hull(*(p * q if p and q else 0 for p in a for q in b))


def _square(x: Interval) -> Interval:
    return _product(_magnitude(x), _magnitude(x))


def _difference(a: Interval, b: Interval) -> Interval:
    return _hull(a.low - b.high, a.high - b.low)


def _rising(function: np.ufunc) -> Callable[[Interval], Interval]:
    return lambda x: _hull(*map(float, function(x)))


# By the name of an operator, which is also that of the fused activation that does the same.
_CLAMPS = {op: Interval(*traits.clamp) for op, traits in TRAITS.items() if traits.clamp}
_UNARY: dict[str, Callable[[Interval], Interval]] = {
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "MEAN"), lambda x: x),
    "ABS": _magnitude,
    "SQUARE": _square,
    "NEG": lambda x: Interval(-x.high, -x.low),
    "EXP": _rising(np.exp),
    "TANH": _rising(np.tanh),
    "LOGISTIC": lambda x: _hull(*(float(1 + np.tanh(end / 2)) / 2 for end in x)),
    "SQRT": lambda x: _rising(np.sqrt)(x.clipped(Interval(0))),
    "RSQRT": lambda x: Interval(0),
    "SOFTMAX": lambda x: Interval(0, 1),
    "SUM": lambda x: _product(x, Interval(1)),
}
_BINARY: dict[str, Callable[[Interval, Interval], Interval]] = {
    "ADD": lambda a, b: _hull(a.low + b.low, a.high + b.high),
    "SUB": _difference,
    "MUL": _product,
    "SQUARED_DIFFERENCE": lambda a, b: _square(_difference(a, b)),
    "MAXIMUM": lambda a, b: Interval(*map(max, a, b)),
    "MINIMUM": lambda a, b: Interval(*map(min, a, b)),
}


class _Intervals:
    """The interval of each tensor, from one pass over the nodes."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._known: dict[int, Interval] = {}
        for node in scope.nodes:
            result = self._result(node)
            activation = node.options.get("fused_activation_function", node.op)
            result = result.clipped(_CLAMPS.get(activation, Interval()))
            for tensor in scope.at(node.outputs):
                self._known[tensor.index] = _as_stored(result, tensor)

    def of(self, tensor: Tensor | None) -> Interval:
        if tensor is None:
            return Interval()
        if tensor.index not in self._known:
            self._known[tensor.index] = _as_stored(_of_constant(tensor), tensor)
        return self._known[tensor.index]

    def _result(self, node: Node) -> Interval:
        a, b = (self._scope.input(node, position) for position in (0, 1))
        if node.op == "MUL" and a is b:
            return _square(self.of(a))
        if node.op in _BINARY:
            return _BINARY[node.op](self.of(a), self.of(b))
        if node.op in _UNARY:
            return _UNARY[node.op](self.of(a))
        if node.op in _CLAMPS:
            return self.of(a)
        traits = traits_of(node)
        if traits.passes_codes is None or node.op == "SCATTER_ND":  # which adds the updates that collide
            return Interval()
        sources = self._scope.at(node.inputs[traits.passes_codes])
        ends = [end for x in sources for end in self.of(x)]
        if traits.pads_with_zero and len(sources) == 1:
            ends.append(0)
        return _hull(*ends)


def _of_constant(tensor: Tensor) -> Interval:
    if tensor.data is None or not tensor.data.size or tensor.dtype.kind not in "fiu":
        return Interval()
    ends = float(tensor.data.min()), float(tensor.data.max())
    if codes := codes_of(tensor):
        return _hull(*((end - codes.zero_point) * codes.scale for end in ends))
    return _hull(*ends) if tensor.dtype.kind == "f" else Interval()


def _as_stored(values: Interval, tensor: Tensor) -> Interval:
    """Round to the tensor's codes, which is how a small epsilon gets lost."""
    codes = codes_of(tensor)
    if codes is None:
        return values if tensor.dtype.kind == "f" else Interval()
    steps = Interval(*(end / codes.scale for end in values)).clipped(Interval(codes.low, codes.high))
    return Interval(*(round(end) * codes.scale for end in steps))


def domain_errors(scope: Scope) -> Iterator[Violation]:
    """Nothing can be said of a float without known bounds. At 0, RSQRT and LOG rightly saturate."""
    nodes = [node for node in scope.nodes if traits_of(node).domain]
    if not nodes:
        return
    intervals = _Intervals(scope)
    for node in nodes:
        divides = traits_of(node).domain == "divisor not zero"
        if (x := scope.input(node, 1 if divides else 0)) is None:
            continue
        low, high = intervals.of(x)
        is_bounded = math.isfinite(high - low)
        if divides and (_holds_zero(x) if x.data is not None else is_bounded and low <= 0 <= high):
            yield Violation(
                "the divisor can be 0",
                "Keep the divisor a code or more from 0, with MAXIMUM or an epsilon as large as its scale.",
                node,
                x,
            )
        elif not divides and is_bounded and low < 0:
            yield Violation(
                f"the input can be negative, down to {low:.3g}, where {node.op} has no value",
                "Put a RELU or MAXIMUM before the node, or give its input a range that starts at 0.",
                node,
                x,
            )


def _holds_zero(constant: Tensor) -> bool:
    codes = codes_of(constant)
    return bool(np.any(constant.data == (codes.zero_point if codes else 0)))

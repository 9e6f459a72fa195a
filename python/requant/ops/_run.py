"""Runs one operator as a graph of one node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from requant._interpreter import Interpreter
from requant._model import Builder, Quantization
from requant._model.operators import TRAITS
from requant._model.qarray import QArray
from requant._targets.registry import Target as Target

Operand: TypeAlias = ArrayLike | QArray
Result: TypeAlias = NDArray[Any] | QArray
Pair: TypeAlias = int | tuple[int, int]


@dataclass(frozen=True)
class ResultType:
    """The type of a result. The operator decides its shape."""

    dtype: DTypeLike
    quantization: Quantization | None = None


@dataclass(frozen=True)
class State:
    """An input that the operator updates, and its value beforehand."""

    initial: Operand


def operand(value: Operand) -> Result:
    """Return `value` as an array or QArray. float64 becomes float32; Python integers int32, if they fit."""
    if isinstance(value, QArray):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"an operand must hold numbers, not {array.dtype}")
    if array.dtype in (np.float64, np.complex128):
        return array.astype(np.float32 if array.dtype.kind == "f" else np.complex64)
    if array.dtype.kind == "i" and not hasattr(value, "dtype"):
        narrow = array.astype(np.int32)
        return narrow if np.array_equal(narrow, array) else array
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def like(x: Operand, output: Quantization | None = None) -> ResultType:
    """The type of `x`, for an operator that keeps its input's quantization unless told otherwise."""
    x = operand(x)
    if output is not None and not isinstance(output, Quantization):
        raise TypeError(f"output must be a Quantization, not {type(output).__name__}")
    if output is not None and not isinstance(x, QArray):
        raise TypeError(f"output= quantizes the result of a QArray, but the input is a plain {x.dtype} array")
    return ResultType(x.dtype, output or x.quantization if isinstance(x, QArray) else None)


def rescaled(x: Operand, output: Quantization | None) -> ResultType:
    """The type of `x`, for an operator whose quantized result has no natural range."""
    if isinstance(x, QArray) and output is None:
        raise TypeError("a quantized input needs output=, the Quantization of the result")
    return like(x, output)


def fixed_output(op: str, x: Operand) -> Quantization | None:
    """Return the quantization that `op` gives its result for the input `x`, if it dictates one."""
    return TRAITS[op].fixed_output.get(x.dtype.name) if isinstance(x, QArray) else None


def pair(value: Pair, name: str) -> tuple[int, int]:
    """Return a (height, width) argument that may be one number for both."""
    both = np.asarray(value)
    if both.dtype.kind not in "iu" or both.shape not in ((), (2,)):
        raise TypeError(f"{name} must be an integer or two, not {value!r}")
    height, width = np.broadcast_to(both, 2).tolist()
    return height, width


def enum(value: str | None) -> str:
    """Return the schema's spelling of a choice such as "same" or "relu6"; None is "NONE"."""
    return str(value).upper()


def run_many(
    op: str,
    inputs: Sequence[Operand | State | None],
    outputs: Sequence[ResultType],
    target: Target,
    options: Mapping[str, Any] | None = None,
    *,
    intermediates: Sequence[ResultType] = (),
    fed: int | None = 0,
) -> list[Result]:
    """Return the results of `op`, then each State's new value. Inputs other than `fed` are constants."""
    builder = Builder()
    indices: list[int | None] = []
    arguments, states = [], []
    for position, given in enumerate(inputs):
        if given is None:
            indices.append(None)
            continue
        value = operand(given.initial if isinstance(given, State) else given)
        array, quantization = (
            (value.codes, value.quantization) if isinstance(value, QArray) else (value, None)
        )
        if isinstance(given, State):
            states.append(
                builder.tensor(array.dtype, array.shape, quantization, data=array, is_variable=True)
            )
            indices.append(states[-1])
        elif position == fed:
            arguments.append(array)
            indices.append(builder.input(array.dtype, array.shape, quantization))
        else:
            indices.append(builder.constant(array, quantization))
    results, inner = (
        [builder.tensor(result.dtype, (), result.quantization) for result in types]
        for types in (outputs, intermediates)
    )
    builder.node(op, indices, results, intermediates=inner, **(options or {}))
    model = builder.model(results + states)
    return [
        array if tensor.quantization is None else QArray(array, tensor.quantization)
        for array, tensor in zip(Interpreter(model, target).invoke(*arguments), model.outputs, strict=True)
    ]


def run(
    op: str, inputs: Sequence[Operand | None], output: ResultType, target: Target, /, **options: Any
) -> Result:
    """Return the only result of `op`."""
    return run_many(op, inputs, [output], target, options)[0]

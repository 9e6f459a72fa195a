"""An entry point of a model (a signature's subgraph), and the checking of a call's arguments against it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Graph, Model, Tensor
from requant._model.codes import per_tensor
from requant._model.masks import masked_tensors
from requant._model.qarray import QArray


class Entry:
    """The subgraph that `signature` names, or else the first."""

    def __init__(self, model: Model, signature: str | None = None) -> None:
        keys = {candidate.key: candidate for candidate in model.signatures}
        if signature is not None and signature not in keys:
            raise ValueError(f"the model has no signature {signature!r}; it has {list(keys) or 'none'}")
        self.index = 0 if signature is None else keys[signature].subgraph
        self.subgraph = model.subgraphs[self.index]
        self.inputs = [self.subgraph.tensors[index] for index in self.subgraph.inputs]
        self.outputs = [self.subgraph.tensors[index] for index in self.subgraph.outputs]
        own = [candidate for candidate in model.signatures if candidate.subgraph == self.index]
        self.input_names = _positions(self.inputs, [candidate.inputs for candidate in own])
        self.output_names = _positions(self.outputs, [candidate.outputs for candidate in own])

    @cached_property
    def masks(self) -> list[int]:
        """The positions of the inputs that are masks, such as attention's."""
        masked = masked_tensors(Graph(self.subgraph))
        return [position for position, tensor in enumerate(self.inputs) if tensor.index in masked]

    def feedback(self, names: Mapping[str, str]) -> tuple[tuple[int, int], ...]:
        """Return the positions of each output and input that `names` links. Raises unless they fit."""
        links = {}
        for output, input in names.items():
            for role, name, known in (
                ("output", output, self.output_names),
                ("input", input, self.input_names),
            ):
                if name not in known:
                    raise ValueError(
                        f"feedback: the model has no {role} {name!r}; its names are {list(known)}"
                    )
            if self.input_names[input] in links:
                raise ValueError(f"feedback: the input {input!r} is fed twice")
            links[self.input_names[input]] = self.output_names[output]
            _expect_feedable(self.outputs[self.output_names[output]], self.inputs[self.input_names[input]])
        return tuple((source, position) for position, source in links.items())

    def bind(self, given: tuple[Any, ...]) -> tuple[NDArray[Any], ...]:
        """Return one checked array for each input. `given` holds them, or one tuple, list or dict of them."""
        values = self.spread(given[0]) if len(given) == 1 else given
        if len(values) != len(self.inputs):
            names = [tensor.name for tensor in self.inputs]
            raise ValueError(f"the model takes {len(names)} inputs, {names}, but was given {len(values)}")
        return tuple(_checked(value, tensor) for value, tensor in zip(values, self.inputs, strict=True))

    def spread(self, value: Any) -> Sequence[Any]:
        """Return the value for each input, unchecked, from a lone argument that holds one or all of them."""
        if isinstance(value, Mapping):
            return self._by_name(value)
        if isinstance(value, list | tuple):
            holds_arrays = all(isinstance(item, np.ndarray | QArray) for item in value)
            if len(self.inputs) != 1 or (value and holds_arrays):
                return value
        return [value]

    def _by_name(self, named: Mapping[str, Any]) -> list[Any]:
        values = {}
        for name, value in named.items():
            if name not in self.input_names:
                raise ValueError(f"the model has no input {name!r}; its names are {list(self.input_names)}")
            if self.input_names[name] in values:
                raise ValueError(f"input {name!r} is given twice, under two names")
            values[self.input_names[name]] = value
        if missing := [tensor.name for position, tensor in enumerate(self.inputs) if position not in values]:
            raise ValueError(f"no value was given for the inputs {missing}")
        return [values[position] for position in range(len(self.inputs))]


def _positions(tensors: Sequence[Tensor], signatures: Iterable[Mapping[str, int]]) -> dict[str, int]:
    """Return the position of each tensor by its own name, and by its name in each signature."""
    positions = {tensor.index: position for position, tensor in enumerate(tensors)}
    return {tensor.name: position for position, tensor in enumerate(tensors)} | {
        name: positions[index] for names in signatures for name, index in names.items() if index in positions
    }


def _expect_feedable(output: Tensor, input: Tensor) -> None:
    are_real = all(tensor.type == "float32" or per_tensor(tensor) for tensor in (output, input))
    is_free = any(-1 in (tensor.shape_signature or ())[1:] for tensor in (output, input))
    fits = is_free or math.prod(output.shape) == math.prod(input.shape)
    if not fits or not (are_real or output.type == input.type):
        raise ValueError(
            f"feedback: the output {output.name!r} is {output.type}{list(output.shape)}, but the input "
            f"{input.name!r} is {input.type}{list(input.shape)}"
        )


def _checked(value: Any, tensor: Tensor) -> NDArray[Any]:
    array = _in_own_dtype(value, tensor)
    pattern = tensor.shape_signature or tensor.shape
    if array.shape == tensor.shape or (
        array.ndim == len(pattern)
        and all(size in (-1, n) for size, n in zip(pattern, array.shape, strict=True))
    ):
        return array
    many = array.shape[1:] in (tensor.shape, tensor.shape[1:]) and array.ndim > 1
    advice = "; to run many samples, use predict" if many else ""
    raise ValueError(
        f"input {tensor.name!r} must have shape {list(pattern)}, not {list(array.shape)}{advice}"
    )


def _in_own_dtype(value: Any, tensor: Tensor) -> NDArray[Any]:
    if isinstance(value, QArray):
        if value.quantization != tensor.quantization:
            wanted = tensor.quantization or "no quantization"
            raise ValueError(f"input {tensor.name!r} has {wanted}, but the QArray has {value.quantization}")
        value = value.codes
    array = np.asarray(value)
    if array.dtype.newbyteorder("=") == tensor.dtype:
        return array
    is_untyped = isinstance(value, int | float | list | tuple)  # Python's numbers have no dtype to keep
    if is_untyped and array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = array.astype(tensor.dtype)
        if tensor.dtype.kind == "f" or (array.dtype.kind != "f" and np.array_equal(converted, array)):
            return converted
    quantized = tensor.quantization is not None and array.dtype.kind == "f"
    advice = "predict takes real values" if quantized else "convert it with astype"
    raise TypeError(f"input {tensor.name!r} must be {tensor.dtype}, not {array.dtype}; {advice}")

"""The tensors of one subgraph, as a LiteRT script sets and reads them between calls."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._model import Tensor
from requant._runtime.engine import Engine
from requant.litert._details import tensor_details


class Workspace:
    """Holds a subgraph's inputs, and what its last call left."""

    def __init__(self, engine: Engine, index: int, keep_tensors: bool) -> None:
        self._engine, self._index, self._keep_tensors = engine, index, keep_tensors
        self.subgraph = engine.model.subgraphs[index]
        self._shapes = [tensor.shape for tensor in self.subgraph.tensors]
        self._values: dict[int, NDArray[Any]] = {}
        self._allocated = False

    def details(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        return [tensor_details(self._tensor(index), self._shapes[index]) for index in indices]

    def resize(self, index: int, size: ArrayLike, strict: bool) -> None:
        tensor, shape = self._input(index), tuple(np.asarray(size, np.int64).reshape(-1).tolist())
        if min(shape, default=0) < 0:
            raise ValueError(f"input {tensor.name!r} cannot have the shape {list(shape)}")
        pattern = tensor.shape_signature or tensor.shape
        if strict and (
            len(shape) != len(pattern) or any(p not in (-1, n) for p, n in zip(pattern, shape, strict=True))
        ):
            raise RuntimeError(
                f"with strict=True, only a -1 in {list(pattern)} can be resized, not to {list(shape)}"
            )
        if shape != self._shapes[tensor.index]:
            self._shapes[tensor.index] = shape
            self._allocated = False

    def allocate(self) -> None:
        if self._allocated:
            return
        tensors, inputs = self.subgraph.tensors, self.subgraph.inputs
        shapes = self._engine.prepare(self._index, tuple((tensors[i].type, self._shapes[i]) for i in inputs))
        self._shapes = [old if new is None else new for old, new in zip(self._shapes, shapes, strict=True)]
        visible = [i for i in inputs + self.subgraph.outputs if tensors[i].data is None or i in inputs]
        self._values = {i: np.zeros(self._shapes[i], tensors[i].dtype) for i in visible}
        self._allocated = True
        if any(tensor.is_variable for tensor in tensors):
            self.reset_variables()

    def reset_variables(self) -> None:
        self._engine.reset(resources=False)

    def write(self, index: int, value: ArrayLike) -> None:
        tensor, array = self._input(index), np.asarray(value)
        buffer = self.view(index)
        if array.dtype != buffer.dtype:
            raise ValueError(
                f"Cannot set tensor: input {tensor.name!r} must be {buffer.dtype}, not {array.dtype}"
            )
        if array.shape != buffer.shape:
            raise ValueError(
                f"Cannot set tensor: Dimension mismatch. Input {tensor.name!r} is {list(buffer.shape)}, "
                f"not {list(array.shape)}; see resize_tensor_input"
            )
        buffer[...] = array

    def view(self, index: int) -> NDArray[Any]:
        tensor = self._tensor(index)
        if self._allocated and tensor.index in self._values:
            return self._values[tensor.index]
        if tensor.data is not None:
            return tensor.data
        if not self._allocated:
            advice = "call allocate_tensors() first"
        elif self._keep_tensors:
            advice = "it has one after invoke(), if a node computes it"
        else:
            advice = "to read intermediate tensors, pass experimental_preserve_all_tensors=True"
        raise ValueError(f"tensor {tensor.index} {tensor.name!r} has no value; {advice}")

    def invoke(self) -> None:
        if not self._allocated:
            raise RuntimeError("the interpreter is not ready; call allocate_tensors() before invoke()")
        inputs = self.subgraph.inputs
        arrays = tuple(self._values[i] for i in inputs)
        results = self._engine.invoke(self._index, arrays, keep_tensors=self._keep_tensors)
        indices = range(len(results)) if self._keep_tensors else self.subgraph.outputs
        for index, values in zip(indices, results, strict=True):
            if values is not None and index not in inputs:
                self._values[index], self._shapes[index] = values, values.shape

    def _tensor(self, index: int) -> Tensor:
        if not 0 <= operator.index(index) < len(self.subgraph.tensors):
            raise ValueError(
                f"Invalid tensor index {index}; the subgraph has {len(self.subgraph.tensors)} tensors"
            )
        return self.subgraph.tensors[index]

    def _input(self, index: int) -> Tensor:
        tensor = self._tensor(index)
        if tensor.index not in self.subgraph.inputs:
            raise ValueError(
                f"tensor {index} {tensor.name!r} is not an input; the inputs are {list(self.subgraph.inputs)}"
            )
        return tensor

"""The tensors of one subgraph, as a LiteRT script sets and reads them between calls."""

import functools
import operator
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._base.errors import ModelError, warn
from requant._base.resources import MAX_THREADS
from requant._model import Model, Subgraph, Tensor
from requant._runtime.instance import Instance
from requant.litert._details import tensor_details
from requant.litert._errors import RuntimeValueError, also_runtime_errors


class _Lease:
    """Lives as long as any array that views the result which it was made for."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array, self.__array_interface__ = array, array.__array_interface__


class Workspace:
    """Holds a subgraph's inputs, and what its last call left."""

    def __init__(
        self, instance: Callable[[], Instance], subgraph: Subgraph, index: int, keep_tensors: bool
    ) -> None:
        self._instance, self.subgraph, self._index, self._keep_tensors = (
            instance,
            subgraph,
            index,
            keep_tensors,
        )
        self._leases: weakref.WeakSet[_Lease] = weakref.WeakSet()
        self._shapes = [tensor.shape for tensor in self.subgraph.tensors]
        self._values: dict[int, NDArray[Any]] = {}
        self._allocated = False

    def details(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        return [tensor_details(self._tensor(index), self._shapes[index]) for index in indices]

    def shape(self, index: int) -> tuple[int, ...]:
        return self._shapes[index]

    def check(self) -> None:
        """Raise if requant cannot run the model, whatever the shapes."""
        self._instance()

    def resize(self, index: int, size: ArrayLike, strict: bool) -> None:
        """Any tensor but a constant can be resized, though `allocate` works out all but the inputs anew."""
        tensor, shape = self._tensor(index), tuple(np.asarray(size, np.int64).reshape(-1).tolist())
        is_fixed = tensor.data is not None and tensor.index not in self.subgraph.inputs
        if is_fixed or min(shape, default=0) < 0:
            raise RuntimeValueError(f"tensor {tensor.name!r} cannot be resized to {list(shape)}")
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
        with also_runtime_errors():
            shapes = self._instance().prepare(
                self._index, tuple((tensors[i].type, self._shapes[i]) for i in inputs)
            )
            self._shapes = [
                old if new is None else new for old, new in zip(self._shapes, shapes, strict=True)
            ]
            visible = range(len(tensors)) if self._keep_tensors else inputs + self.subgraph.outputs
            self._values = {
                i: np.zeros(self._shapes[i], tensors[i].dtype)
                for i in visible
                if i in inputs or (tensors[i].data is None and not tensors[i].is_variable)
            }
        self._allocated = True
        if any(tensor.is_variable for tensor in tensors):
            self.reset_variables()

    def reset_variables(self) -> None:
        with also_runtime_errors():
            self._instance().reset(resources=False)

    def write(self, index: int, value: ArrayLike) -> None:
        tensor, array = self._tensor(index), np.asarray(value)
        if tensor.index not in self.subgraph.inputs and not tensor.is_variable:
            raise ValueError(
                f"tensor {index} {tensor.name!r} is neither an input nor state; "
                f"the inputs are {list(self.subgraph.inputs)}"
            )
        buffer = self.view(index)
        if array.dtype != buffer.dtype:
            raise ValueError(f"Cannot set tensor: {tensor.name!r} must be {buffer.dtype}, not {array.dtype}")
        if array.shape != buffer.shape:
            raise ValueError(
                f"Cannot set tensor: Dimension mismatch. {tensor.name!r} is {list(buffer.shape)}, "
                f"not {list(array.shape)}; see resize_tensor_input"
            )
        buffer[...] = array

    def view(self, index: int) -> NDArray[Any]:
        tensor = self._tensor(index)
        if self._allocated and tensor.is_variable and tensor.index not in self.subgraph.inputs:
            return self._instance().variable(self._index, tensor.index)
        if self._allocated and tensor.index in self._values:
            return self._values[tensor.index]
        if tensor.data is not None:
            return tensor.data
        if not self._allocated:
            advice = "call allocate_tensors() first"
        else:
            advice = "to read intermediate tensors, pass experimental_preserve_all_tensors=True"
        raise ValueError(f"tensor {tensor.index} {tensor.name!r} has no value; {advice}")

    def lend(self, index: int) -> NDArray[Any]:
        """Return `view`, for a script to keep. Only a result would go stale in the next call."""
        array, tensor = self.view(index), self._tensor(index)
        if tensor.index in self.subgraph.inputs or tensor.is_variable or tensor.data is not None:
            return array
        lease = _Lease(array)
        self._leases.add(lease)
        return np.asarray(lease)

    def warn_if_lent(self) -> None:
        """LiteRT raises here. Scripts written for requant 0.1.0 may keep such arrays, so they go on."""
        if self._leases:
            warn(
                "an array that tensor() gave for a result is still held, and will keep its old values, "
                "where LiteRT raises RuntimeError; keep a copy, or only the function that tensor() returns",
                RuntimeWarning,
            )

    def invoke(self) -> None:
        if not self._allocated:
            raise RuntimeError("the interpreter is not ready; call allocate_tensors() before invoke()")
        inputs = self.subgraph.inputs
        arrays = tuple(self._values[i] for i in inputs)
        with also_runtime_errors():
            results = self._instance().invoke(self._index, arrays, keep_tensors=self._keep_tensors)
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


def make_workspaces(model: Model, target: str, threads: int, keep_tensors: bool) -> list[Workspace]:
    """Return one for each subgraph, on one instance.

    As in LiteRT, a model that cannot run can still be described, and fails once it is allocated.
    """
    if threads < 1:
        raise ValueError(f"num_threads must be at least 1, not {threads}")
    instance = functools.cache(
        functools.partial(Instance, model, target, min(threads, MAX_THREADS), prepare=False)
    )
    with suppress(ModelError, MemoryError):
        instance().prepare_as_declared()
    return [
        Workspace(instance, subgraph, index, keep_tensors) for index, subgraph in enumerate(model.subgraphs)
    ]

"""`Builder`: makes a subgraph or a model in code, a tensor and a node at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from requant._model.dtypes import DTYPES, type_name
from requant._model.graph import Node, Subgraph, Tensor
from requant._model.model import Model
from requant._model.quantization import Quantization


class Builder:
    """Collects the tensors and nodes of one subgraph. Tensors are passed around as their indices."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []
        self.nodes: list[Node] = []
        self.inputs: list[int] = []

    def tensor(
        self,
        type: DTypeLike,
        shape: Iterable[int],
        quantization: Quantization | None = None,
        name: str | None = None,
        **fields: Any,
    ) -> int:
        """Add a tensor. `fields` are further fields of `Tensor`."""
        index = len(self.tensors)
        name = f"t{index}" if name is None else name
        self.tensors.append(Tensor(index, name, type_name(type), tuple(shape), quantization, **fields))
        return index

    def input(
        self,
        type: DTypeLike,
        shape: Iterable[int],
        quantization: Quantization | None = None,
        name: str | None = None,
        **fields: Any,
    ) -> int:
        """Add a tensor, and make it the subgraph's next input."""
        self.inputs.append(self.tensor(type, shape, quantization, name, **fields))
        return self.inputs[-1]

    def constant(
        self,
        array: ArrayLike,
        quantization: Quantization | None = None,
        type: DTypeLike | None = None,
        name: str | None = None,
    ) -> int:
        """Add a constant, of the array's own type unless another is given."""
        data = np.asarray(array)
        type = type_name(data.dtype if type is None else type)
        return self.tensor(type, data.shape, quantization, name, data=data.astype(DTYPES[type], copy=False))

    def node(
        self,
        op: str,
        inputs: Iterable[int | None],
        outputs: Iterable[int],
        /,
        *,
        intermediates: Iterable[int] = (),
        **options: Any,
    ) -> int:
        """Add a node, and return its index. An omitted input is None or -1."""
        given = tuple(-1 if index is None else index for index in inputs)
        self.nodes.append(Node(len(self.nodes), op, given, tuple(outputs), options, tuple(intermediates)))
        return len(self.nodes) - 1

    def subgraph(self, outputs: Iterable[int], name: str = "") -> Subgraph:
        """Return what has been added as a subgraph with these outputs."""
        return Subgraph(tuple(self.tensors), tuple(self.nodes), tuple(self.inputs), tuple(outputs), name)

    def model(self, outputs: Iterable[int], **fields: Any) -> Model:
        """Return a model of that one subgraph. `fields` are further fields of `Model`."""
        return Model((self.subgraph(outputs),), **fields)

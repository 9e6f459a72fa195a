"""Rewrites a quantized model so that chosen tensors are held in float, and nothing else changes."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from requant._model import Model, Node, Subgraph
from requant._model.operators import traits_of
from requant._model.view import called_subgraphs

Constants = Mapping[int, Mapping[int, NDArray[Any]]]  # by node, then by input position


def lifted(model: Model, twin: Model, held: Set[int], constants: Constants) -> Model:
    """Return `model` with the tensors in `held` unrounded, and other values for some constants.

    The nodes concerned are taken from `twin`, the model's dequantized twin: those next to a held tensor, and
    those that have an entry in `constants`, even an empty one. What they compute is rounded as before unless
    it is held.
    """
    graph = _LiftedGraph(model, twin)
    float_nodes = {node.outputs: node for node in twin.nodes}
    inputs = [graph.define(index, as_float=index in held) for index in model.subgraphs[0].inputs]
    for node in model.nodes:
        concerned = node.index in constants or not held.isdisjoint((*node.inputs, *node.outputs))
        if concerned and not _has_fixed_types(node) and node.outputs in float_nodes:
            graph.add_float(float_nodes[node.outputs], held, constants.get(node.index, {}))
        else:
            graph.add(node, [graph.original(index) for index in node.inputs], node.outputs)
    outputs = [graph.floats[i] if i in graph.unrounded else i for i in model.subgraphs[0].outputs]
    main = Subgraph(tuple(graph.tensors), tuple(graph.nodes), tuple(inputs), tuple(outputs))
    return Model((main, *model.subgraphs[1:]), format=model.format)


def _has_fixed_types(node: Node) -> bool:
    """Whether a node shares its operands' types with a subgraph or a variable, or reads codes as numbers."""
    return bool(called_subgraphs(node)) or traits_of(node).uses_resources or node.op == "CAST"


class _LiftedGraph:
    """The model's tensors, followed by float copies of those that need one."""

    def __init__(self, model: Model, twin: Model) -> None:
        self.tensors = list(model.tensors)
        self.nodes: list[Node] = []
        self.floats: dict[int, int] = {}
        self.unrounded: set[int] = set()  # so far computed only as their float copies
        self._twins = twin.tensors

    def add(self, node: Node, inputs: Sequence[int], outputs: Sequence[int]) -> None:
        self.nodes.append(replace(node, index=len(self.nodes), inputs=tuple(inputs), outputs=tuple(outputs)))

    def add_float(self, node: Node, held: Set[int], constants: Mapping[int, NDArray[Any]]) -> None:
        inputs = [
            self._copy(index, data=constants[at].astype(self._twins[index].dtype))
            if at in constants
            else self._real(index)
            for at, index in enumerate(node.inputs)
        ]
        self.add(node, inputs, [self.define(index, as_float=True) for index in node.outputs])
        for index in self.unrounded.intersection(node.outputs) - held:
            self.original(index)
            del self.floats[index]

    def define(self, index: int, as_float: bool) -> int:
        """Return the tensor that is to receive a value."""
        if not as_float or self._is_unchanged(index):
            return index
        self.unrounded.add(index)
        self.floats[index] = self._copy(index)
        return self.floats[index]

    def original(self, index: int) -> int:
        """Return `index`, having made sure that it has its value."""
        if index in self.unrounded:
            self.unrounded.remove(index)
            self.add(Node(0, "QUANTIZE", (), ()), [self.floats[index]], [index])
        return index

    def _real(self, index: int) -> int:
        if index < 0 or self._is_unchanged(index):
            return index
        if index not in self.floats:
            self.floats[index] = self._copy(index)
            if self._twins[index].data is None and not self._twins[index].is_variable:
                self.add(Node(0, "DEQUANTIZE", (), ()), [index], [self.floats[index]])
        return self.floats[index]

    def _is_unchanged(self, index: int) -> bool:
        return self.tensors[index].type == self._twins[index].type

    def _copy(self, index: int, **changes: Any) -> int:
        self.tensors.append(replace(self._twins[index], index=len(self.tensors), **changes))
        return len(self.tensors) - 1

"""The float model that is to be quantized, with its constants folded to float32 and its data flow indexed."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Graph, Model, Node, Subgraph, Tensor
from requant._model.codes import has_scale
from requant._model.compiled import refuse_compiled
from requant._model.frozen import frozen_array
from requant._model.masks import masked_tensors
from requant._model.operators import traits_of
from requant._quantize.fake_quant import TrainedGrid
from requant._quantize.rules import RULES


class Source:
    """The user's model, `given`, made ready to quantize as `model`, with a view of each subgraph in `graphs`.

    Its float16, sparse and integer weights are folded to float32, and NEG, SQUARE and DIV by a constant are
    MUL. Tensors keep their indices, but nodes do not.
    """

    def __init__(self, given: Model) -> None:
        _expect_float(given)
        self.given, self._folded = given, given.dequantized()
        self.model = replace(self._folded, subgraphs=tuple(map(_with_products, self._folded.subgraphs)))
        called = {callee for subgraph in given.subgraphs for callee in Graph(subgraph).callees}
        self.graphs = tuple(
            SourceGraph(subgraph, number, given.subgraphs[number], number in called)
            for number, subgraph in enumerate(self.model.subgraphs)
        )

    @cached_property
    def digest(self) -> str:
        """A hash of what the model computes. Names, metadata and the file's format play no part."""
        digest = hashlib.sha256()
        for graph in self._folded.subgraphs:
            digest.update(repr((graph.inputs, graph.outputs)).encode())
            for tensor in graph.tensors:
                digest.update(repr((tensor.type, tensor.shape)).encode())
                if tensor.data is not None and not tensor.dtype.hasobject:
                    digest.update(tensor.data.data)
            for node in graph.nodes:
                # An option that a later schema adds is unset in this file, and must not change the hash.
                options = sorted((name, value) for name, value in node.options.items() if value)
                digest.update(repr((node.op, node.inputs, node.outputs, options)).encode())
        return digest.hexdigest()


class SourceGraph(Graph):
    """Subgraph `number` of a `Source`. `given` is what the user's model has in its place."""

    def __init__(self, subgraph: Subgraph, number: int, given: Subgraph, is_called: bool) -> None:
        super().__init__(subgraph)
        self.number, self.given, self.is_called = number, given, is_called
        # The constants that FAKE_QUANT nodes compute, and the grids that those lie on.
        self.folded: dict[int, NDArray[np.float32]] = {}
        self.trained_grids: dict[int, TrainedGrid] = {}
        for node in self.nodes_of(("FAKE_QUANT",)):
            if len(node.inputs) == len(node.outputs) == 1 and (grid := TrainedGrid.of(node)):
                (x,), (y,) = node.inputs, node.outputs
                self.trained_grids[y] = grid
                if self.is_float(x) and self.is_constant(x) and y not in self.outputs:
                    self.folded[y] = frozen_array(grid.rounded(self.constant(x)))

    def is_constant(self, index: int) -> bool:
        return index in self.folded or super().is_constant(index)

    def is_folded(self, node: Node) -> bool:
        """Whether a node's result counts as a constant, so that the quantized model does without the node."""
        return not self.folded.keys().isdisjoint(node.outputs)

    def constant(self, index: int) -> NDArray[Any]:
        """Return a constant's values."""
        data = self.folded.get(index, self.tensors[index].data)
        assert data is not None
        return data

    @cached_property
    def masked(self) -> Mapping[int, float]:
        """The tensors that hold masked values, which are those below the number given."""
        return masked_tensors(self)

    def is_float(self, index: int) -> bool:
        """Whether an operand is present, and holds real values."""
        return index >= 0 and self.tensors[index].type == "float32"

    def float_operands(self, node: Node) -> list[int]:
        """Return a node's inputs and outputs that hold real values."""
        return list(filter(self.is_float, (*node.inputs, *node.outputs)))

    @cached_property
    def activations(self) -> tuple[int, ...]:
        """The float tensors that each run gives a value, in the order that it does."""
        return tuple(filter(self.is_float, dict.fromkeys((*self.inputs, *self.producers))))

    def holders(self, tensors: list[int]) -> list[Node]:
        """Return the nodes that must compute in a type for `tensors` to be held in it.

        Those are their producers and readers. A node that only moves values would round them on its other
        side, so its other operands are held too.
        """
        pending = list(filter(self.is_float, tensors))
        seen, nodes = set(pending), {}
        while pending:
            index = pending.pop()
            for node in filter(None, (self.producers.get(index), *self.readers(index))):
                nodes[node.index] = node
                if is_move(node):
                    fresh = [
                        i for i in self.float_operands(node) if i not in seen and not self.is_constant(i)
                    ]
                    seen.update(fresh)
                    pending += fresh
        return list(nodes.values())

    def given_number(self, node: Node) -> int:
        """Return the index that `node` has in the user's model."""
        return self._given_numbers.get(node.outputs or node.inputs, node.index)

    @cached_property
    def _given_numbers(self) -> dict[tuple[int, ...], int]:
        return {node.outputs or node.inputs: node.index for node in self.given.nodes}


def is_move(node: Node) -> bool:
    """Whether a node has an integer form in which it only moves, picks or pools codes."""
    return node.op in RULES and traits_of(node).passes_codes is not None


def _expect_float(model: Model) -> None:
    refuse_compiled(model.subgraphs)
    varying = Graph(model.subgraphs[0]).data_dependent
    for tensor in model.tensors:
        if has_scale(tensor) and tensor.type in ("int8", "uint8", "int16") and tensor.index in varying:
            raise ValueError(
                f"the model is already quantized: tensor {tensor.index} {tensor.name!r} is {tensor.type};"
                " pass the float model or, if there is none, model.dequantized()"
            )


def _with_products(graph: Subgraph) -> Subgraph:
    """Return `graph` with MUL, which every runtime has in integers, for NEG, SQUARE and DIV by a constant."""
    tensors, nodes, varying = list(graph.tensors), list(graph.nodes), Graph(graph).data_dependent
    for node in graph.nodes:
        arity = {"NEG": 1, "SQUARE": 1, "DIV": 2}.get(node.op)
        if node.is_custom or len(node.inputs) != arity or node.inputs[0] not in varying:
            continue
        last = tensors[node.inputs[-1]]
        if last.type != "float32":
            continue
        factor = last.index
        if node.op != "SQUARE":
            data = np.array(-1, np.float32) if node.op == "NEG" else _reciprocal(last, varying)
            if data is None:
                continue
            factor = len(tensors)
            tensors.append(
                Tensor(factor, f"{last.name}/factor_{node.index}", "float32", data.shape, data=data)
            )
        nodes[node.index] = Node(node.index, "MUL", (node.inputs[0], factor), node.outputs, node.options)
    return replace(graph, tensors=tuple(tensors), nodes=tuple(nodes))


def _reciprocal(divisor: Tensor, varying: frozenset[int]) -> NDArray[np.float32] | None:
    if divisor.data is None or divisor.index in varying:
        return None
    return np.reciprocal(divisor.data) if (np.abs(divisor.data) >= np.finfo(np.float32).tiny).all() else None

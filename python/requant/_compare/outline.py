"""A normal form of a graph, in which the float and quantized versions of one network look alike.

Conversions vanish, FAKE_QUANT among them: the tensors on both sides are one value, known by the index of the
first. An activation that alone reads a node's result joins that node, as if fused. A loop yields only the
values that are used, since converters also carry constants through it, and not the same ones in each version.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Graph, Model, Node
from requant._model.codes import has_scale
from requant._model.operators import traits_of
from requant._model.twin import mislabelled_weights
from requant._model.view import called_subgraphs
from requant._runtime.instance import Instance


@dataclass(eq=False)
class Unit:
    """A node with its activation. `inputs` are the values that it reads, constants apart."""

    node: Node
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    before_activation: int | None = None

    @property
    def commutes(self) -> bool:
        return traits_of(self.node).is_commutative


class Outline:
    """The units of a model's first subgraph, in running order.

    `value_of` leads from a tensor to its value, and `tensors_of` back. `producer` and `readers` lead from a
    value to units. `fates` has a hash of all that lies downstream of a value, which tells branches apart.
    With `fold`, what nodes compute from constants alone, such as masked weights, is a constant too.
    """

    _folded: frozenset[int] = frozenset()

    def __init__(self, model: Model, *, fold: bool = False) -> None:
        self.model = model
        if fold:
            self._folded = frozenset(index for node in _constant_nodes(model) for index in node.outputs)
        self.value_of = list(range(len(model.tensors)))
        nodes = []
        for node in model.nodes:
            if _is_conversion(model, node):
                self.value_of[node.outputs[0]] = self.value_of[node.inputs[0]]
            elif self._folded.isdisjoint(node.outputs):
                nodes.append(node)
        self.inputs = [self.value_of[tensor] for tensor in model.inputs]
        self.outputs = [self.value_of[tensor] for tensor in model.outputs]
        self.computed = {*self.inputs, *(index for node in nodes for index in node.outputs)}
        self.tensors_of: dict[int, list[int]] = defaultdict(list)
        for index, value in enumerate(self.value_of):
            self.tensors_of[value].append(index)

        self.units = [Unit(node, self._values_read(node), node.outputs) for node in nodes]
        flow = self._value_flow()
        self.producer = {value: self.units[node.index] for value, node in flow.producers.items()}
        self.readers: dict[int, list[Unit]] = defaultdict(list)
        for value in self.computed:
            self.readers[value] = [self.units[node.index] for node in flow.readers(value)]
        for unit in self.units:
            if unit.node.op == "WHILE":
                unit.outputs = tuple(v for v in unit.outputs if self.readers[v] or v in self.outputs)
        self.units = [unit for unit in self.units if not self._fuse(unit)]
        self.fates = self._fates()

    def _values_read(self, node: Node) -> tuple[int, ...]:
        values = (self.value_of[index] for index in node.inputs if index >= 0)
        return tuple(value for value in values if value in self.computed)

    def _value_flow(self) -> Graph:
        """Return the graph whose nodes are the units, by position, and read values in place of tensors."""
        nodes = (replace(unit.node, index=at, inputs=unit.inputs) for at, unit in enumerate(self.units))
        return Graph(replace(self.model.subgraphs[0], nodes=tuple(nodes)))

    def _fuse(self, unit: Unit) -> bool:
        if not traits_of(unit.node).clamp or len(unit.inputs) != 1 or len(unit.outputs) != 1:
            return False
        (value,) = unit.inputs
        host = self.producer.get(value)
        if host is None or host.outputs != (value,) or len(self.readers[value]) > 1 or value in self.outputs:
            return False
        host.outputs = unit.outputs
        if host.before_activation is None:
            host.before_activation = value
        self.producer[unit.outputs[0]] = host
        return True

    def size(self, value: int) -> int:
        """Return how many elements a value is declared to have."""
        return abs(math.prod(self.model.tensors[value].shape))

    def names(self, value: int) -> set[str]:
        """Return the names of a value's tensors."""
        return {self.model.tensors[index].name for index in self.tensors_of[value]} - {""}

    def constant(self, node: Node, position: int) -> int | None:
        """Return the tensor that stores a node's input, if that is a constant."""
        if position >= len(node.inputs) or node.inputs[position] < 0:
            return None
        value = self.value_of[node.inputs[position]]
        is_stored = value not in self.computed and self.model.tensors[value].data is not None
        return value if is_stored or value in self._folded else None

    def largest_constant(self, node: Node) -> int | None:
        """Return the node's weights, or whatever else tells it best from others of its kind."""
        found = (self.constant(node, position) for position in range(len(node.inputs)))
        ranked = [index for index in found if index is not None]
        return max(ranked, key=lambda i: (len(self.model.tensors[i].shape) > 1, self.size(i)), default=None)

    def real_constant(self, index: int) -> NDArray[Any]:
        """Return the real values of a constant."""
        tensor = self.model.tensors[index]
        data = self._folded_values[index] if index in self._folded else tensor.data
        quantization = tensor.quantization
        assert data is not None
        if quantization is None or not has_scale(tensor):
            return data.astype(np.float32) if data.dtype.kind in "biuf" else np.zeros(data.shape, np.float32)
        if data.ndim == 1 and quantization.axis:  # old converters gave a bias the axis of its filter
            quantization = quantization.unchecked(quantization.scale, quantization.zero_point, 0)
        if index in self._mislabelled:
            data = data.view(np.int8)
        return quantization.dequantize(data)

    def _fates(self) -> dict[int, int]:
        """Return for each value a hash of all that is done with it afterwards."""
        uses: dict[int, list[int]] = defaultdict(list)
        fates: dict[int, int] = {}
        for unit in reversed(self.units):
            fates |= {value: hash(tuple(sorted(uses[value]))) for value in unit.outputs}
            onward = unit.node.op, *(fates[value] for value in unit.outputs)
            for position, value in enumerate(unit.inputs):
                uses[value].append(hash((*onward, 0 if unit.commutes else position)))
        return fates | {value: hash(tuple(sorted(uses[value]))) for value in self.inputs}

    @cached_property
    def _folded_values(self) -> dict[int, NDArray[Any]]:
        makers = (
            n for n in self.model.nodes if n.outputs and self.value_of[n.outputs[0]] not in self.computed
        )
        nodes = tuple(replace(node, index=at) for at, node in enumerate(makers))
        graph = replace(self.model.subgraphs[0], nodes=nodes, inputs=(), outputs=tuple(self._folded))
        instance = Instance(Model((graph,), format=self.model.format), threads=1)
        return dict(zip(graph.outputs, instance.invoke(0, (), keep_tensors=False), strict=True))

    @cached_property
    def _mislabelled(self) -> set[int]:
        return mislabelled_weights(self.model.subgraphs[0])


def constant_operators(model: Model) -> list[str]:
    """Return the operators of the nodes that `fold` would take out."""
    return sorted(node.op for node in _constant_nodes(model))


def _constant_nodes(model: Model) -> Iterator[Node]:
    graph = Graph(model.subgraphs[0])
    known = {-1, *filter(graph.is_constant, range(len(model.tensors)))}
    for node in model.nodes:
        is_pure = node.inputs and not (
            node.is_custom or called_subgraphs(node) or traits_of(node).uses_resources
        )
        if is_pure and known.issuperset(node.inputs) and set(graph.outputs).isdisjoint(node.outputs):
            known.update(node.outputs)
            if not _is_conversion(model, node):
                yield node


def _is_conversion(model: Model, node: Node) -> bool:
    if len(node.inputs) != 1 or len(node.outputs) != 1 or min(*node.inputs, *node.outputs) < 0:
        return False
    kinds = {model.tensors[index].dtype.kind for index in (*node.inputs, *node.outputs)}
    return traits_of(node).is_conversion or node.op == "FAKE_QUANT" or (node.op == "CAST" and kinds == {"f"})

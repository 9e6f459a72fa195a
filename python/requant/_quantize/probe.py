"""Float models in which only a few tensors are rounded, which show what quantizing just those costs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from requant._model import Graph, Model, Node
from requant._quantize.draft import Draft, assemble
from requant._quantize.layer import Place, RoundedLayer
from requant._quantize.plan import Plan
from requant._quantize.settings import FLOAT


class Probes:
    """Makes them for subgraph `number` of a plan, as edits of `exact`, in which nothing is rounded.

    An edit holds the same objects as `exact` wherever it can, so it is quick to make and to tell apart from
    that. It is only for running, as its nodes are not renumbered.
    """

    def __init__(self, plan: Plan, layers: Mapping[Place, RoundedLayer], number: int = 0) -> None:
        self._plan, self._layers, self._number = plan, layers, number
        values = plan.graphs[number].values
        draft = Draft(values, plan.settings.runtime)
        for node in values.source.nodes:
            if not values.source.is_folded(node):
                draft.emit(node, node.inputs, node.outputs)
        self.exact = assemble(plan, {number: draft})
        self._graph = Graph(self.exact.subgraphs[number])

    def rounding(self, indices: Iterable[int]) -> Model:
        """Return the model in which these tensors are rounded as `emit` has them. They stay float32."""
        graph, plan = self._graph, self._plan.graphs[self._number]
        tensors, nodes = list(graph.tensors), list(graph.nodes)
        conversions: dict[int, list[Node]] = {}  # by the position before which they go
        for index in filter(plan.values.source.is_float, indices):
            if plan.values.source.is_constant(index):
                tensors[index] = replace(tensors[index], data=self._rounded_constant(index))
            elif (type := plan.precision.tensor_type(index)) != FLOAT:
                stand_in, codes, quantization = len(tensors), len(tensors) + 1, plan.scales.of(index, type)
                tensors.append(replace(tensors[index], index=stand_in))
                tensors.append(replace(tensors[index], index=codes, type=type, quantization=quantization))
                # The stand-in takes a node's exact values, or an input's rounded ones.
                if producer := graph.producers.get(index):
                    outputs = _renamed(nodes[producer.index].outputs, index, stand_in)
                    nodes[producer.index] = replace(nodes[producer.index], outputs=outputs)
                    position, exact, rounded = producer.index + 1, stand_in, index
                else:
                    for reader in graph.readers(index):
                        inputs = _renamed(nodes[reader.index].inputs, index, stand_in)
                        nodes[reader.index] = replace(nodes[reader.index], inputs=inputs)
                    position, exact, rounded = 0, index, stand_in
                conversions.setdefault(position, []).extend(
                    [Node(0, "QUANTIZE", (exact,), (codes,)), Node(0, "DEQUANTIZE", (codes,), (rounded,))]
                )
        for position in sorted(conversions, reverse=True):
            nodes[position:position] = conversions[position]
        subgraphs = list(self.exact.subgraphs)
        subgraphs[self._number] = replace(graph.subgraph, tensors=tuple(tensors), nodes=tuple(nodes))
        return replace(self.exact, subgraphs=tuple(subgraphs))

    def _rounded_constant(self, index: int) -> NDArray[Any] | None:
        """Return a constant's real values, as the last node that rounds it does."""
        plan, tensor = self._plan.graphs[self._number], self._graph.tensors[index]
        for node in reversed(plan.values.source.readers(index)):
            if plan.precision.rounds_as_weights(node, index):
                _, quantization, data = self._layers[self._number, node.index].weights
            elif plan.precision.types.get(node.index, FLOAT) != FLOAT:
                _, quantization, data = plan.operand(node, index)
            else:
                continue
            real = quantization.dequantize(data) if quantization else data.astype(FLOAT)
            return real.reshape(tensor.shape)
        return tensor.data


def _renamed(indices: tuple[int, ...], old: int, new: int) -> tuple[int, ...]:
    return tuple(new if index == old else index for index in indices)

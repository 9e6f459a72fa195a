"""Runs a subgraph on many calls a few nodes at a time, so that a layer can change before it runs.

Between advances only the live tensors are held. Each node runs once for each call, so a pass over all the
layers takes time linear in their number.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from numpy.typing import NDArray

from requant._model import Graph, Model, Node, Subgraph, Tensor
from requant._model.codes import to_codes
from requant._model.view import called_subgraphs
from requant._runtime.instance import Instance
from requant._runtime.trace import real_values

# The values of some tensors in one call of a subgraph, by index.
Call: TypeAlias = Mapping[int, NDArray[Any]]

MAX_LIVE_BYTES = 2**29


class Frontier:
    """Subgraph `number` of `model`, which can stop before any of the nodes `stops`.

    Each of `calls` has the real values of the inputs, and of the outputs of any nodes that are not to be run.
    Where the live tensors would exceed `MAX_LIVE_BYTES`, the last calls are dropped.
    """

    def __init__(self, model: Model, number: int, calls: Sequence[Call], stops: Container[int] = ()) -> None:
        self._model, self._graph = model, Graph(model.subgraphs[number])
        self._tensors, self._nodes = list(self._graph.tensors), list(self._graph.nodes)
        self._calls = [{i: to_codes(real, self._tensors[i]) for i, real in call.items()} for call in calls]
        self._given, self._next = frozenset(calls[0]), 0
        self._last_reads = dict.fromkeys(self._graph.outputs, len(self._nodes))
        for node in reversed(self._nodes):
            if node.index in stops or self._must_run(node):
                for index in node.inputs:
                    self._last_reads.setdefault(index, node.index)

    def __len__(self) -> int:
        return len(self._calls)

    def varies(self, index: int) -> bool:
        """Whether the calls have values of their own for a tensor."""
        return index in self._graph.varying or index in self._given

    def value(self, index: int, call: int) -> NDArray[Any]:
        """Return the real values of a live tensor that `varies`."""
        return real_values(self._calls[call][index], self._tensors[index])

    def operand(self, node: int, position: int) -> Tensor:
        """Return an input of a node."""
        return self._tensors[self._nodes[node].inputs[position]]

    def set_operand(self, node: int, position: int, constant: Tensor) -> None:
        """Give a node that has not run yet another input. Other readers of the old one keep that."""
        inputs = list(self._nodes[node].inputs)
        inputs[position] = len(self._tensors)
        self._tensors.append(constant)
        self._nodes[node] = replace(self._nodes[node], inputs=tuple(inputs))

    def advance(self, stop: int | None = None) -> None:
        """Run the nodes before the index `stop`, by default all."""
        stop = len(self._nodes) if stop is None else stop
        nodes = [node for node in self._nodes[self._next : stop] if self._must_run(node)]
        self._next = stop
        written = dict.fromkeys(index for node in nodes for index in node.outputs)
        results = [index for index in written if self._is_live(index)]
        if not nodes:
            return
        fed = list(dict.fromkeys(i for n in nodes for i in n.inputs if self.varies(i) and i not in written))
        kept = [index for index in self._calls[0] if self._is_live(index)]
        instance, size = (
            Instance(self._cut([*self._constant_nodes(nodes), *nodes], fed, results), threads=1),
            0,
        )
        for number, call in enumerate(self._calls):
            outputs = instance.invoke(0, tuple(call[index] for index in fed), keep_tensors=False)
            self._calls[number] = {i: call[i] for i in kept} | dict(zip(results, outputs, strict=True))
            size += sum(values.nbytes for values in self._calls[number].values())
            if size > MAX_LIVE_BYTES:
                del self._calls[number + 1 :]

    def _must_run(self, node: Node) -> bool:
        return any(i in self._last_reads and self.varies(i) and i not in self._given for i in node.outputs)

    def _is_live(self, index: int) -> bool:
        return self._last_reads.get(index, -1) >= self._next

    def _constant_nodes(self, readers: Iterable[Node]) -> list[Node]:
        """Return the nodes that compute what `readers` need from constants alone, as DEQUANTIZE may."""
        found: dict[int, Node] = {}
        wanted = [index for node in readers for index in node.inputs]
        while wanted:
            index = wanted.pop()
            producer = None if self.varies(index) else self._graph.producers.get(index)
            if producer and producer.index not in found:
                found[producer.index] = producer
                wanted += producer.inputs
        return [found[index] for index in sorted(found)]

    def _cut(self, nodes: Sequence[Node], inputs: Sequence[int], outputs: Sequence[int]) -> Model:
        """Return a model of just these nodes, with the shapes of the first call."""
        used = dict.fromkeys(i for n in nodes for i in (*n.inputs, *n.outputs, *n.intermediates) if i >= 0)
        renumbered = {old: new for new, old in enumerate(used)} | {-1: -1}

        def renumber(indices: Iterable[int]) -> tuple[int, ...]:
            return tuple(renumbered[index] for index in indices)

        tensors = [replace(self._tensors[old], index=renumbered[old]) for old in used]
        for old, new in zip(inputs, renumber(inputs), strict=True):
            tensors[new] = replace(tensors[new], shape=self._calls[0][old].shape, data=None)
        cut = tuple(
            replace(
                node,
                index=position,
                inputs=renumber(node.inputs),
                outputs=renumber(node.outputs),
                intermediates=renumber(node.intermediates),
            )
            for position, node in enumerate(nodes)
        )
        callees = self._model.subgraphs[1:] if any(map(called_subgraphs, nodes)) else ()
        subgraph = Subgraph(tuple(tensors), cut, renumber(inputs), renumber(outputs))
        return Model((subgraph, *callees), format=self._model.format)

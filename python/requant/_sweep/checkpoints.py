"""Runs a variant of a model from the last node that it leaves unchanged, on values that were kept there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

from numpy.typing import NDArray

from requant._data import Batch
from requant._evaluate.runner import Arrays, Runner
from requant._model import Graph, Model, Node, Subgraph
from requant._model.entry_points import count_state
from requant._model.extract import between
from requant._model.marshalling import Descriptions
from requant._model.view import called_subgraphs
from requant._runtime.entry import Entry
from requant._runtime.instance import Instance
from requant._sweep.samples import Samples
from requant._sweep.tensors import holds_alike
from requant._targets.backend import Backend
from requant._targets.registry import Target, resolve_target

# The values of some tensors, by index: an array for each batch.
_Values: TypeAlias = Mapping[int, Sequence[NDArray[Any]]]

MEMORY_BYTES = 256 << 20


class Checkpoints:
    """Keeps the tensors of `base` that are live at some of its nodes, within `MEMORY_BYTES`.

    Each checkpoint is computed from the one before it. So if the variants come in the order of their first
    change, all the checkpoints together cost one run.
    """

    def __init__(self, base: Model, samples: Samples, target: Target | None, threads: int | None) -> None:
        self._base, self._samples, self._threads = base, samples, threads
        self._target, self._number = resolve_target(target, base), Entry(base, samples.signature).index
        self._graph = Graph(base.subgraphs[self._number])
        self._descriptions = Descriptions(base)
        self._inputs = {
            index: [batch.inputs[position] for batch in samples.batches]
            for position, index in enumerate(self._graph.inputs)
        }
        self._kept: dict[int, _Values] = {}  # by node. Replaced and never changed, as threads share it
        # State reaches back into earlier nodes, and a backend's partitions depend on the whole graph.
        has_state = samples.feedback or count_state(base, self._number)
        self._can_resume = not has_state and not isinstance(self._target, Backend)

    def outputs(self, variant: Model) -> Iterator[Arrays]:
        """Yield what a `Runner` of the whole `variant` would give for each batch."""
        done = 0
        # A cut may fail where the whole does not, as at a tensor whose shape depends on the sample.
        # If the whole fails too, its message has the true numbers of the nodes.
        with suppress(ValueError, LookupError):
            if self._can_resume and (position := self._first_change(variant)):
                outputs = variant.subgraphs[self._number].outputs
                runner, batches = self._resumed(variant, self._at(position), outputs)
                for batch in batches:
                    yield runner.run(batch)
                    done += 1
        if rest := self._samples.batches[done:]:
            yield from map(self._samples.runner(self._instance(variant)).run, rest)

    def _first_change(self, variant: Model) -> int:
        ours, theirs = self._graph.subgraph, variant.subgraphs[self._number]
        others = (
            graphs
            for n, graphs in enumerate(zip(self._base.subgraphs, variant.subgraphs, strict=True))
            if n != self._number
        )
        callees_differ = any(a is not b and a != b for a, b in others)
        for position, (node, other) in enumerate(zip(ours.nodes, theirs.nodes, strict=False)):
            if not _computes_alike(node, ours, other, theirs) or (callees_differ and called_subgraphs(node)):
                return position
        return min(len(ours.nodes), len(theirs.nodes))

    def _at(self, position: int) -> _Values:
        """Return the checkpoint before a node or, if that would be too large, an earlier one."""
        kept, graph = self._kept, self._graph
        nearest = kept.get(max((at for at in kept if at <= position), default=0), {})
        needed = {*graph.outputs, *(index for node in graph.nodes[position:] for index in node.inputs)}
        written = (index for node in graph.nodes[:position] for index in node.outputs)
        live = [index for index in written if index in needed and index in graph.data_dependent]
        values = {index: nearest[index] for index in live if index in nearest}
        if missing := [index for index in live if index not in nearest]:
            runner, batches = self._resumed(self._base, nearest, missing)
            computed, size, count = [], 0, sum(map(len, batches))
            for batch in batches:
                computed.append(runner.instance.predict(runner.core_batch(batch)))
                size += sum(array.nbytes for array in computed[-1])
                if size * count > MEMORY_BYTES * (batch.start + len(batch)):
                    return nearest
            values |= zip(missing, zip(*computed, strict=True), strict=True)
        # The one before serves a variant that comes a little out of order.
        earlier = max((at for at in kept if at < position), default=None)
        has_room = earlier is not None and _size(kept[earlier]) + _size(values) <= MEMORY_BYTES
        self._kept = {at: kept[at] for at in kept if has_room and at == earlier} | {position: values}
        return values

    def _resumed(self, model: Model, known: _Values, wanted: Sequence[int]) -> tuple[Runner, list[Batch]]:
        """Return the part of `model` that computes `wanted` from `known` and the inputs, and its batches."""
        given = {**self._inputs, **known}
        shapes = {index: arrays[0].shape[1:] for index, arrays in given.items()}
        part = between(model, self._number, shapes, wanted)
        fed = [given[index] for index in part.subgraphs[0].inputs]
        batches = [
            replace(batch, inputs=tuple(arrays[number] for arrays in fed))
            for number, batch in enumerate(self._samples.batches)
        ]
        return Runner(self._instance(part)), batches

    def _instance(self, model: Model) -> Instance:
        return Instance(model, self._target, self._threads, prepare=False, descriptions=self._descriptions)


def _computes_alike(node: Node, graph: Subgraph, other: Node, other_graph: Subgraph) -> bool:
    """Whether two nodes, each in its subgraph, do the same to the same tensors."""
    operands = node.inputs + node.outputs + node.intermediates
    if node is not other and not (
        (node.op, node.inputs, node.outputs) == (other.op, other.inputs, other.outputs)
        and node.options.items() == other.options.items()
    ):
        return False
    return all(
        index < 0 or holds_alike(graph.tensors[index], other_graph.tensors[index]) for index in operands
    )


def _size(values: _Values) -> int:
    return sum(array.nbytes for arrays in values.values() for array in arrays)

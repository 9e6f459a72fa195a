"""The head of TFLite Micro's arena: which buffers it holds, when each is live, and where each lies.

The runtime plans once, from the shapes in the file. It computes nothing in place and folds no constants, so
every tensor without data gets a buffer, except state and its handles. A subgraph's tensors are live during
the node that calls it.
"""

import graphlib
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from requant._base.errors import ModelError
from requant._footprint.placement import Buffer, place
from requant._footprint.scratch import scratch_sizes
from requant._model import Graph, Model, Node, Tensor
from requant._model.view import called_subgraphs

OFFLINE_PLAN = "OfflineMemoryAllocation"  # metadata, as Vela writes: version, subgraph, count, offsets

_ALIGNMENT = 16
_NEVER = -1  # all the tensors that nothing uses are planned as live together, at this step
_CONTROL_FLOW = ("IF", "WHILE", "CALL_ONCE")


def tensor_bytes(tensor: Tensor) -> int:
    """Return the size of a tensor in memory, where a 4-bit value takes a byte."""
    return math.prod(tensor.shape) * (2 if tensor.type == "bfloat16" else tensor.dtype.itemsize)


def callees_first(graphs: Sequence[Graph]) -> list[int]:
    """Return the subgraphs' indices, each after those that it calls."""
    calls = {index: graph.callees for index, graph in enumerate(graphs)}
    try:
        return list(graphlib.TopologicalSorter(calls).static_order())
    except graphlib.CycleError as error:
        raise ModelError(f"subgraph {error.args[1][0]} calls itself, so its memory has no bound") from None


def offline_offsets(model: Model) -> list[int] | None:
    """Return the offset that the file fixes for each tensor, or -1. None if it has no plan that fits it."""
    raw = model.metadata.get(OFFLINE_PLAN, b"")
    words: list[int] = np.frombuffer(raw, "<i4", len(raw) // 4).tolist()
    count = sum(len(subgraph.tensors) for subgraph in model.subgraphs)
    return words[3 : 3 + count] if words[2:3] == [count] and len(words) >= 3 + count else None


class Arena:
    """A model's plan. `size` is its extent, and `offsets` has the places of the first subgraph's tensors."""

    def __init__(self, model: Model) -> None:
        self._graphs = [Graph(subgraph) for subgraph in model.subgraphs]
        order = callees_first(self._graphs)
        # Each node takes a step, and so does entering a subgraph. Node i ends at step ends[i + 1] after that.
        self._ends: dict[int, list[int]] = {}
        for index in order:
            steps = (1 + sum(map(self._duration, _calls(node))) for node in self._graphs[index].nodes)
            self._ends[index] = list(accumulate(steps, initial=0))
        self._entries = self._find_entries(order)

        tensors = dict(self._tensor_buffers(offline_offsets(model)))
        self._buffers = [*tensors.values(), *self._scratch_buffers()]
        offsets = place(self._buffers)
        self.size = max((at + one.size for at, one in zip(offsets, self._buffers, strict=True)), default=0)
        self.offsets = {t: at for (subgraph, t), at in zip(tensors, offsets, strict=False) if subgraph == 0}

    def live_bytes(self) -> list[int]:
        """Return the most that is in use during each node of the first subgraph."""
        changes = Counter({_NEVER: 0})
        for buffer in self._buffers:
            changes[buffer.first] += buffer.size
            changes[buffer.last + 1] -= buffer.size
        steps = sorted(changes)
        live = list(accumulate(changes[step] for step in steps))
        spans = (self._span(0, node) for node in self._graphs[0].nodes)
        return [
            max(live[bisect_right(steps, first) - 1 : bisect_right(steps, last)]) for first, last in spans
        ]

    def _duration(self, subgraph: int) -> int:
        return 1 + self._ends[subgraph][-1]

    def _span(self, subgraph: int, node: Node) -> tuple[int, int]:
        """Return a node's first and last steps, counted from the entry to its subgraph."""
        return self._ends[subgraph][node.index] + 1, self._ends[subgraph][node.index + 1]

    def _find_entries(self, order: Sequence[int]) -> dict[int, tuple[int, int]]:
        """Return the first and the last step at which each subgraph is entered, if it ever is."""
        entries = {0: (0, 0)}
        for caller in filter(entries.__contains__, reversed(order)):
            for node in self._graphs[caller].nodes:
                delay = self._span(caller, node)[0] + 1
                for callee in _calls(node):
                    first, last = (step + delay for step in entries[caller])
                    known = entries.get(callee, (first, last))
                    entries[callee] = min(first, known[0]), max(last, known[1])
                    delay += self._duration(callee)
        return entries

    def _tensor_buffers(self, fixed: list[int] | None) -> Iterator[tuple[tuple[int, int], Buffer]]:
        offsets = iter(fixed or ())
        for subgraph, graph in enumerate(self._graphs):
            born, dead = self._lifetimes(subgraph)
            handles = {index for node in graph.nodes_of(["VAR_HANDLE"]) for index in node.outputs}
            for tensor in graph.tensors:
                offset, index = next(offsets, -1), tensor.index
                is_stored = tensor.data is not None or tensor.storage is not None or index in handles
                is_planned = offset >= 0 if tensor.is_variable else not is_stored
                if is_planned and (size := _aligned(tensor_bytes(tensor))):
                    lifetime = born.get(index, _NEVER), dead.get(index, _NEVER)
                    yield (subgraph, index), Buffer(size, *lifetime, offset if offset >= 0 else None)

    def _lifetimes(self, subgraph: int) -> tuple[dict[int, int], dict[int, int]]:
        """Return the steps at which a subgraph's tensors are first written and last used."""
        if subgraph not in self._entries:
            return {}, {}
        graph, (earliest, latest) = self._graphs[subgraph], self._entries[subgraph]
        uses = [(graph.inputs, graph.inputs, 0, 0)]
        uses += [(n.outputs, n.inputs + n.outputs, *self._span(subgraph, n)) for n in graph.nodes]
        uses += [(graph.outputs, graph.outputs, self._ends[subgraph][-1], self._ends[subgraph][-1])]
        born = {index: earliest + first for written, _, first, _ in reversed(uses) for index in written}
        dead = {index: latest + last for _, used, _, last in uses for index in used}
        return born, dead

    def _scratch_buffers(self) -> Iterator[Buffer]:
        for subgraph, (earliest, latest) in sorted(self._entries.items()):
            graph = self._graphs[subgraph]
            for node in graph.nodes:
                first, last = self._span(subgraph, node)
                for size in filter(None, scratch_sizes(graph, node)):
                    yield Buffer(_aligned(size), earliest + first, latest + last)


def _calls(node: Node) -> list[int]:
    return list(called_subgraphs(node).values()) if node.op in _CONTROL_FLOW else []


def _aligned(size: int) -> int:
    return size + -size % _ALIGNMENT

"""Turns a calibration's kept samples into calls that can each be run alone, in any order.

A frame of a sequence depends on those before it, through feedback, resource variables or recurrent nodes. So
the float model runs once, and what such state gives each call is recorded with its inputs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from requant._evaluate.spread import priority
from requant._model import Model, Node, Subgraph
from requant._model.entry_points import reachable_subgraphs
from requant._model.operators import traits_of
from requant._model.view import called_subgraphs
from requant._quantize.frontier import MAX_LIVE_BYTES, Call
from requant._quantize.kept import KeptSamples
from requant._runtime.instance import CoreBatch, Instance

MAX_CALLS = 2048
_BATCH = 16


def independent_calls(model: Model, kept: Sequence[KeptSamples]) -> list[Call]:
    """Return calls from `kept`, which is of one subgraph. However few are taken first, they spread evenly."""
    order = sorted(range(sum(group.samples.size for group in kept)), key=priority)
    ranks = {number: rank for rank, number in enumerate(order)}
    calls: dict[int, Call] = {}
    room = MAX_CALLS
    for number, call in enumerate(_all_calls(model, kept)):
        room = min(room, 1 + MAX_LIVE_BYTES // (1 + sum(values.nbytes for values in call.values())))
        if ranks[number] < room:
            calls[ranks[number]] = {index: np.array(values) for index, values in call.items()}
    return [calls[rank] for rank in sorted(calls)]


def _all_calls(model: Model, kept: Sequence[KeptSamples]) -> Iterator[Call]:
    number = kept[0].subgraph
    graph = model.subgraphs[number]
    state = [
        index
        for node in graph.nodes
        if _has_state(model, graph, node)
        for index in node.outputs
        if graph.tensors[index].type != "resource"
    ]
    if not state and not any(group.feedback.size for group in kept):
        for group in kept:
            yield from (dict(zip(graph.inputs, row, strict=True)) for row in zip(*group.inputs, strict=True))
        return
    recorded = (*graph.inputs, *state)
    subgraphs = list(model.subgraphs)
    subgraphs[number] = replace(graph, outputs=(*graph.outputs, *recorded))
    instance = Instance(replace(model, subgraphs=tuple(subgraphs), signatures=()))
    for group in kept:
        whole = group.batch()
        for batch in (whole[start : start + _BATCH] for start in range(0, len(whole), _BATCH)):
            outputs = instance.predict(CoreBatch(number, batch.inputs, 0, batch.positions, group.feedback))
            rows = zip(*outputs[len(graph.outputs) :], strict=True)
            yield from (dict(zip(recorded, row, strict=True)) for row in rows)


def _has_state(model: Model, graph: Subgraph, node: Node) -> bool:
    """Whether a node of `graph` uses a variable, itself or through the subgraphs that it calls."""
    reached = {n for callee in called_subgraphs(node).values() for n in reachable_subgraphs(model, callee)}
    callees = [model.subgraphs[number] for number in reached]
    nodes = [(graph, node), *((callee, inner) for callee in callees for inner in callee.nodes)]
    return any(
        traits_of(user).uses_resources or any(owner.tensors[i].is_variable for i in user.inputs if i >= 0)
        for owner, user in nodes
    )

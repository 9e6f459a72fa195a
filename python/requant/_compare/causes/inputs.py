"""Suspects among inputs that the reference heeds and the candidate does not, such as an attention mask."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from requant._base.wording import mention
from requant._compare.causes.constants import reference_constants
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics
from requant._compare.suspect import IGNORED_INPUT, Suspect
from requant._compare.trials import NEGLIGIBLE, Trials
from requant._data import Batch
from requant._model import Graph

_UNHEEDED, _HEEDED = 0.01, 0.25  # of the energy by which the reference's output changes


def ignored_inputs(
    pairing: Pairing, statistics: Mapping[int, Statistics], masked: list[int], trials: Trials
) -> Iterator[Suspect]:
    """Give each input of several the next sample's values, and see which model's output changes."""
    model = pairing.candidate.model
    positions = range(len(pairing.inputs) if len(pairing.inputs) > 1 else 0)
    responses = [_response(trials, position) for position in positions]
    if not any(ours > _HEEDED * theirs > 0 for theirs, ours in responses):
        return  # a model that heeds no input at all has collapsed, for some other cause
    for ours, (theirs_moved, ours_moved) in zip(pairing.inputs, responses, strict=True):
        if theirs_moved < NEGLIGIBLE or ours_moved > _UNHEEDED * theirs_moved:
            continue
        tensor, graph = model.inputs[ours], Graph(model.subgraphs[0])
        reached = _reached(graph, tensor.index)
        names = (
            name
            for entry in model.signatures
            for name, index in entry.inputs.items()
            if index == tensor.index and entry.subgraph == 0
        )
        evidence = (
            f"the candidate ignores the input {next(names, tensor.name)!r}: given another sample's values "
            f"for it, the reference's output changes, and the "
            f"candidate's {'hardly does' if ours_moved else 'does not'}."
        )
        flat = [index for index in reached if index in statistics and _is_flat(statistics[index])]
        held = list(dict.fromkeys([*flat[:1], *(index for index in masked if index in reached)]))
        nodes = [graph.producers[index] for index in held if index in graph.producers]
        if nodes and flat:
            evidence += (
                f" It is lost at node {nodes[0].index} ({nodes[0].op}), {mention(model.tensors[held[0]])}."
            )
        yield Suspect(
            IGNORED_INPUT,
            tensor.index,
            nodes[0].index if nodes else None,
            evidence,
            held=tuple(held),
            constants=reference_constants(pairing, nodes),
        )


def may_ignore_an_input(pairing: Pairing, statistics: Mapping[int, Statistics], masked: list[int]) -> bool:
    """Whether there are several inputs, and a tensor has one value in the candidate alone."""
    return len(pairing.inputs) > 1 and any(
        _is_flat(totals) and (index in masked or totals.reference_min.min() < totals.reference_max.max())
        for index, totals in statistics.items()
        if index not in masked or totals.all_codes_used == 1  # counts the masked places too
    )


def _is_flat(totals: Statistics) -> bool:
    return bool(totals.candidate_min.min() == totals.candidate_max.max())


def _response(trials: Trials, position: int) -> tuple[float, float]:
    try:
        return trials.response([_rotated(batch, position) for batch in trials.batches])
    except ValueError:  # it is a length or an index, which only fits its own sample
        return 0, 0


def _rotated(batch: Batch, position: int) -> Batch:
    inputs = (np.roll(x, 1, axis=0) if at == position else x for at, x in enumerate(batch.inputs))
    return replace(batch, inputs=tuple(inputs))


def _reached(graph: Graph, source: int) -> dict[int, None]:
    """Return `source` and the tensors that depend on it, in running order."""
    reached = {source: None}
    for node in graph.nodes:
        if not reached.keys().isdisjoint(node.inputs):
            reached |= dict.fromkeys(node.outputs)
    return reached

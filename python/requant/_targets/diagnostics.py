"""The core's table of the runtimes' bugs and refusals, and the survey that holds a model against it."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from requant._base.errors import ModelError, UnsupportedError
from requant._base.resources import DEFAULT_MAX_MEMORY
from requant._model import Model
from requant._model.marshalling import describe, has_placeholder_shapes, without_unfit_tensors
from requant._native import _core
from requant._targets.model_conditions import CONDITIONS


class Diagnostic(NamedTuple):
    """One row of the table; csrc/ops/diagnostics/table.h explains the fields."""

    id: str
    kind: str  # "bug", "refusal", "quirk", "undelegated" or "gap"
    ops: tuple[str, ...]
    effect: str | None
    condition: str | None
    remedy: str
    notice: str | None  # "warning", "data" or "lint"; None if requant cannot detect it


class Record(NamedTuple):
    """A diagnostic at one place of a model. Without one, it is a failure of requant itself to prepare."""

    diagnostic: Diagnostic | None
    text: str
    subgraph: int = 0
    node: int | None = None
    tensor: int | None = None
    is_unsupported: bool = False  # of a failure: the model may be fine, and requant lacks something

    @property
    def stops_the_target(self) -> bool:
        """Whether the runtime cannot run the node, whatever the data."""
        row = self.diagnostic
        return row is not None and row.kind in ("gap", "refusal") and row.notice == "warning"


@functools.cache
def table() -> Mapping[str, Diagnostic]:
    """Return every diagnostic by its id."""
    return {
        name: Diagnostic(name, kind, tuple((ops or "").split()), effect, condition, remedy, notice)
        for name, kind, ops, effect, condition, remedy, notice in _core.diagnostics()
    }


def evidence(target: str) -> dict[str, str]:
    """Return the ids of the diagnostics that `target` has, each with "run" or "read"."""
    return dict(_core.describe_target(target)[3])


def model_records(model: Model, target: str) -> list[Record]:
    """Return the diagnostics of `target` whose conditions take more of the file than one node."""
    records = []
    for name in filter(evidence(target).__contains__, CONDITIONS):
        row = table()[name]
        for subgraph, node, tensor in CONDITIONS[name](model):
            subject = f"{node.op} of target {target}" if node else f"target {target}"
            text = f"{subject} {row.effect} {row.condition}"
            records.append(Record(row, text, subgraph, node.index if node else None, tensor))
    return records


def survey(model: Model, target: str) -> list[Record]:
    """Prepare every node of every subgraph for `target`, without data, and return all that is amiss."""
    records = []
    try:
        try:
            subgraphs = describe(model)
        except UnsupportedError as error:
            records.append(Record(None, str(error), is_unsupported=True))
            subgraphs = describe(without_unfit_tensors(model))
        core = _core.Interpreter(subgraphs, target, 1, DEFAULT_MAX_MEMORY, None, True)
        rows = core.survey(bytes(map(has_placeholder_shapes, model.subgraphs)))
    except (ModelError, ValueError, MemoryError) as error:  # not even the graph's structure holds
        return records or [Record(None, str(error), is_unsupported=isinstance(error, UnsupportedError))]
    is_listed = bool(records)  # that error names the unknown operators too
    for name, is_unsupported, subgraph, node, tensor, text in rows:
        if not (is_listed and is_unsupported and node < 0):
            place = subgraph, None if node < 0 else node, None if tensor < 0 else tensor
            records.append(Record(table()[name] if name else None, text, *place, is_unsupported))
    return records + model_records(model, target)

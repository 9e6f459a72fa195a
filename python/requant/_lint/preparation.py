"""Rules that ask the core, which knows what can be prepared and what a target gets wrong."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from requant._base.errors import ModelError, TargetWarning
from requant._lint.codes import BYTES
from requant._lint.scope import Scope, Violation
from requant._model.compiled import compiled_node
from requant._model.extract import single_node
from requant._targets.backend import Backend
from requant._targets.diagnostics import Record

# The cause that each kind of diagnostic is reported under.
CAUSES = {
    "refusal": "target-abort",
    "bug": "target-bug",
    "quirk": "target-bug",
    "gap": "target-lacks",
    "undelegated": "not-delegated",
}


def failures(scope: Scope) -> Iterator[Violation]:
    """What requant itself cannot prepare."""
    for record in scope.records:
        if record.diagnostic:
            continue
        if compiled_node(scope.model.subgraphs):
            yield _violation(scope, record, "Check the file that the compiler was given.")
        elif record.is_unsupported:
            yield _violation(scope, record, "Replace these, or cut the model before them.")
        else:
            yield _violation(scope, record, "Correct the graph, or convert the model again.")


def diagnosed(kind: str, scope: Scope, *, certain: bool | None = None) -> Iterator[Violation]:
    """The target's diagnostics of one kind; with `certain`, those that stop it on any data, or the rest."""
    for record in scope.records:
        row = record.diagnostic
        if row and row.kind == kind and certain in (None, record.stops_the_target):
            violation = _violation(scope, record, row.remedy)._replace(variety=record.text)
            depends_on_data = row.notice == "data" or (row.effect or "").startswith("can ")
            yield violation._replace(severity="warning") if kind == "bug" and depends_on_data else violation


def _violation(scope: Scope, record: Record, remedy: str) -> Violation:
    head, *items = (line.strip() for line in record.text.splitlines() or ["it cannot be prepared"])
    node = None if record.node is None else scope.nodes[record.node]
    tensor = None if record.tensor is None else scope.tensors[record.tensor]
    return Violation(f"{head} {'; '.join(items)}".strip(), remedy, node, tensor)


def backend_hazards(backend: str, scope: Scope) -> Iterator[Violation]:
    """Each node is judged alone, so that the answer holds for any partitioning and beside any other node."""
    if not isinstance(scope.target, Backend) or scope.target.name != backend:
        return
    alone = scope.target._for_single_node()
    model = replace(scope.model, subgraphs=(scope.model.subgraphs[scope.number],))
    for node in scope.nodes:
        if node.is_custom or not any(x.type in BYTES for x in scope.at(node.inputs)):
            continue
        with (
            suppress(ModelError, MemoryError, LookupError),  # `failures` reports these
            warnings.catch_warnings(action="ignore", category=TargetWarning),
        ):
            for hazard in alone._find_hazards(single_node(model, node.index, {}, ())[0]):
                assert hazard.diagnostic is not None
                yield Violation(hazard.text, hazard.diagnostic.remedy, node, scope.output(node))

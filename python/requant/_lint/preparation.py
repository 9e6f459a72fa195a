"""Rules that ask the core, which knows what can be prepared and what a delegate gets wrong."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from requant._base.errors import ModelError, TargetWarning, UnsupportedError
from requant._interpreter import Interpreter
from requant._lint.codes import BYTES
from requant._lint.scope import Scope, Violation
from requant._model.extract import single_node
from requant._targets.backend import Backend
from requant._targets.coverage import rows, target_has

_PLACE = re.compile(r"node (\d+)")


def refusals(scope: Scope) -> Iterator[Violation]:
    """Preparing the first subgraph checks those that it calls."""
    if scope.number:
        return
    try:
        with warnings.catch_warnings(action="ignore", category=TargetWarning):
            Interpreter(scope.model, scope.runtime, threads=1)
    except UnsupportedError as error:
        yield Violation(_one_line(error), "Replace these, or cut the model before them.")
    except (ValueError, MemoryError) as error:
        place, nodes = _PLACE.match(str(error)), scope.model.nodes
        node = nodes[int(place[1])] if place and int(place[1]) < len(nodes) else None
        yield Violation(_one_line(error), "Correct the graph, or convert the model again.", node)


def missing_kernels(scope: Scope) -> Iterator[Violation]:
    """Operators that requant does not know are left to `refusals`."""
    for node in scope.nodes:
        operands = [index for index in node.inputs + node.outputs if index != -1]
        if node.op not in rows() or len(scope.at(operands)) != len(operands):
            continue
        if not target_has(scope.runtime, node, scope.tensors):
            types = " and ".join(dict.fromkeys(tensor.type for tensor in scope.at(operands)))
            yield Violation(
                f"{scope.runtime} has no working kernel for it in {types}",
                f"Give {node.op} types that the target has; the table of operators lists them.",
                node,
            )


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
            suppress(ModelError, MemoryError, LookupError),  # `refusals` reports these
            warnings.catch_warnings(action="ignore", category=TargetWarning),
        ):
            for hazard in alone._find_hazards(single_node(model, node.index, {}, ())[0]):
                yield Violation(hazard.message, hazard.remedy, node, scope.output(node))


def _one_line(error: Exception) -> str:
    head, *items = (line.strip() for line in str(error).splitlines() or [type(error).__name__])
    return f"{head} {'; '.join(items)}".strip()

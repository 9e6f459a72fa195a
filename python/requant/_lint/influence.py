"""The rule for inputs that no longer matter, because quantization has closed every path to the outputs."""

from collections.abc import Iterator, Set

import numpy as np

from requant._base.wording import mention
from requant._lint.codes import codes_of
from requant._lint.scope import Scope, Violation
from requant._model import Node
from requant._model.operators import traits_of


def ignored_inputs(scope: Scope) -> Iterator[Violation]:
    """An input that is not wired to any output never mattered, and is not reported."""
    blocked = {node.index: operands for node in scope.nodes if (operands := _without_effect(scope, node))}
    for tensor in scope.at(scope.inputs if blocked else ()):
        wired, felt, barriers = {tensor.index}, {tensor.index}, []
        is_stored = False
        for node in scope.nodes:
            if not wired.isdisjoint(node.inputs):
                wired.update(node.outputs)
            if reached := felt.intersection(node.inputs):
                if reached <= blocked.get(node.index, set()):
                    barriers.append(node)
                else:
                    felt.update(node.outputs)
                    is_stored |= traits_of(node).uses_resources
        if not wired.isdisjoint(scope.outputs) and felt.isdisjoint(scope.outputs) and not is_stored:
            entries = (entry for entry in scope.model.signatures if entry.subgraph == scope.number)
            names = [
                name for entry in entries for name, index in entry.inputs.items() if index == tensor.index
            ]
            yield Violation(
                f"the input {repr(names[0]) if names else mention(tensor)} has no effect on any output, "
                "since rounding leaves nothing of it at this node",
                "Give these tensors ranges that hold the input's effect, or keep them in float. The usual "
                "origin is an attention mask of -inf, which calibration left out of the range.",
                barriers[0],
                scope.output(barriers[0]),
            )


def _without_effect(scope: Scope, node: Node) -> Set[int]:
    """Return the inputs whose values cannot change the node's quantized result."""
    if node.is_custom or (y := codes_of(scope.output(node))) is None:
        return set()
    if node.op in ("SELECT", "SELECT_V2"):
        branches = [x.data for x in scope.at(node.inputs[1:]) if x.data is not None and x.data.size]
        is_moot = len(branches) == 2 and len(np.unique(np.concatenate([x.ravel() for x in branches]))) == 1
        return {node.inputs[0]} if is_moot else set()
    if node.op in ("ADD", "SUB"):
        terms = filter(None, map(codes_of, scope.at(node.inputs)))
        return {x.tensor.index for x in terms if (x.high - x.low) * x.scale < y.scale / 100}
    return set()

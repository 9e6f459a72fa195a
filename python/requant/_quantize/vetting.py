"""Holds a quantized model against its target, by lint's rules, and says which choices must be given up.

The rules read the core's tables of each target's gaps, refusals and bugs. So the quantizer avoids whatever
those list, for targets that it has never heard of.
"""

from typing import NamedTuple

from requant._lint.lint import violations
from requant._model import Graph
from requant._quantize.choices import UNCHANGED, Choice
from requant._quantize.emit import Emitted
from requant._quantize.layer import Place
from requant._quantize.plan import Plan


class Verdict(NamedTuple):
    """The choices to give up, each with the reason, and the troubles on the target that none caused."""

    vetoes: dict[tuple[Place, Choice], str]
    troubles: dict[Place, str]


def vet(plan: Plan, emitted: Emitted) -> Verdict:
    """Trace each of lint's errors and warnings to the choice that caused it."""
    verdict, graphs = Verdict({}, {}), [Graph(subgraph) for subgraph in emitted.model.subgraphs]
    for cause, number, violation in violations(emitted.model, plan.settings.resolved_target):
        if violation.node is None:
            continue
        origins, choices = emitted.origins[number], plan.graphs[number].precision.choices
        suspects = [origins[violation.node.index]]
        # A float node is at the mercy of the integer node whose results it is given.
        if cause != "cannot-run" and (violation.node.op == "DEQUANTIZE" or cause == "input-domain"):
            suspects += _integer_producers(graphs[number], violation.node.inputs[-1], origins)
        culprit = next((index for index in suspects if choices.get(index, UNCHANGED) != UNCHANGED), None)
        if culprit is not None:
            verdict.vetoes.setdefault(((number, culprit), choices[culprit]), violation.text)
        elif cause.startswith("target-"):
            verdict.troubles.setdefault((number, suspects[0]), violation.text)
    return verdict


def _integer_producers(graph: Graph, index: int, origins: tuple[int, ...]) -> list[int]:
    """Return the source node that computed a tensor before it was converted, if any did."""
    while (node := graph.producers.get(index)) and node.op in ("QUANTIZE", "DEQUANTIZE"):
        index = node.inputs[0]
    return [origins[node.index]] if node else []

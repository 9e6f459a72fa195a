"""The table of rules, and how their faults become findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from requant._findings import Finding, Findings
from requant._graph import printable
from requant._interpreter import Target, resolve_target
from requant._lint import domains, flow, hazards, parameters, preparation, sums
from requant._lint.scope import Fault, Scope
from requant._model import ModelSource, load
from requant._wording import listing, mention

# Worst first: what cannot run, what is wrong, what can go wrong, and what is only wasteful.
RULES: tuple[tuple[str, Callable[[Scope], Iterable[Fault]]], ...] = (
    ("illegal-scale", parameters.illegal_scales),
    ("missing-quantization", parameters.missing_quantization),
    ("scale-count", parameters.scale_counts),
    ("illegal-zero-point", parameters.zero_points_out_of_type),
    ("illegal-zero-point", parameters.asymmetric_zero_points),
    ("fixed-output-range", flow.fixed_output_ranges),
    ("quantization-changed", flow.changed_by_movement),
    ("multiplier-range", sums.layer_multipliers),
    ("multiplier-range", sums.elementwise_multipliers),
    ("cannot-run", preparation.refusals),
    ("target-abort", hazards.sum_aborts),
    ("target-bug", hazards.layer_bugs),
    ("target-bug", hazards.operator_bugs),
    ("hexagon-hazard", preparation.hexagon_hazards),
    ("bias-scale", sums.bias_scales),
    ("saturated-bias", sums.saturated_biases),
    ("accumulator-overflow", sums.layer_overflows),
    ("accumulator-overflow", sums.reduction_overflows),
    ("target-abort", hazards.softmax_aborts),
    ("input-domain", domains.domain_errors),
    ("dead-filter", sums.dead_filters),
    ("float-island", flow.float_islands),
    ("not-delegated", hazards.undelegated_ratios),
)

_MOST_UNGROUPED = 3
_MOST_LISTED = 8


class _Located(NamedTuple):
    subgraph: int
    fault: Fault


def lint(model: ModelSource, target: Target | None = None) -> Findings:
    """Return the faults of `model` that show without data, worst first. The model need not be able to run.

    `target` selects the runtime whose hazards are included, as for `Interpreter`. More than three faults of
    one kind make one finding, which describes the first and has all their tensors in `tensors`. A finding
    outside the first subgraph gives its place in its message alone.
    """
    model = load(model)
    target = resolve_target(target, model)
    scopes = [Scope(model, number, target) for number in range(len(model.subgraphs))]
    findings: list[Finding] = []
    for cause, rule in RULES:
        with np.errstate(all="ignore"):
            found = [_Located(scope.number, fault) for scope in scopes for fault in rule(scope)]
        if cause == "cannot-run":  # an earlier rule may have said why, and better
            explained = {finding.node for finding in findings}
            found = [one for one in found if not (one.fault.node and one.fault.node.index in explained)]
        findings += (_finding(cause, group) for group in _groups(found))
    return Findings(findings)


def _groups(found: Iterable[_Located]) -> Iterator[list[_Located]]:
    alike: dict[str, list[_Located]] = {}
    for one in found:
        alike.setdefault(one.fault.remedy, []).append(one)
    for group in alike.values():
        yield from [group] if len(group) > _MOST_UNGROUPED else ([one] for one in group)


def _finding(cause: str, group: Sequence[_Located]) -> Finding:
    (subgraph, fault), *others = group
    place = "" if cause == "cannot-run" else _place(subgraph, fault)  # the core's message has its own
    message = f"{place}: {fault.text}." if place else f"{fault.text}."
    if others:
        nodes = list(dict.fromkeys(_node_number(*one) for one in others))
        message += f" There are {len(others)} more like it (at node {listing(nodes, _MOST_LISTED)})."
    tensors = [one.tensor.index for number, one in group if one.tensor and not number]
    return Finding(
        cause,
        printable(message[0].upper() + message[1:]),
        printable(fault.remedy),
        tensor=fault.tensor.index if fault.tensor and not subgraph else None,
        channel=fault.channel,
        node=fault.node.index if fault.node and not subgraph else None,
        tensors=tuple(dict.fromkeys(tensors)),
    )


def _place(subgraph: int, fault: Fault) -> str:
    parts = [f"subgraph {subgraph}"] if subgraph else []
    if fault.node:
        parts.append(f"node {fault.node.index} ({fault.node.op})")
    if fault.tensor:
        parts.append(mention(fault.tensor))
    if fault.channel is not None:
        parts.append(f"channel {fault.channel}")
    return ", ".join(parts)


def _node_number(subgraph: int, fault: Fault) -> str:
    return str(fault.node.index if fault.node else "?") + f" of subgraph {subgraph}" * bool(subgraph)

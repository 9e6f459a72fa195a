"""The table of rules, and how their violations become findings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from requant._base.findings import Finding, Findings
from requant._base.wording import listing, mention, printable
from requant._lint import domains, flow, parameters, preparation, sums
from requant._lint.scope import Scope, Violation
from requant._model import Model, ModelSource, load
from requant._targets.diagnostics import Record, survey
from requant._targets.registry import BACKENDS, Target, cpu_target, resolve_target


class Rule(NamedTuple):
    """A check. It is silent on a node that has a finding with a cause in `unless`, which says it better."""

    cause: str
    check: Callable[[Scope], Iterable[Violation]]
    unless: tuple[str, ...] = ()


def _diagnosed(kind: str, unless: tuple[str, ...] = (), certain: bool | None = None) -> Rule:
    return Rule(preparation.CAUSES[kind], partial(preparation.diagnosed, kind, certain=certain), unless)


# The model breaks the specification.
_ILLEGAL = (
    "illegal-scale",
    "missing-quantization",
    "scale-count",
    "illegal-zero-point",
    "fixed-output-range",
    "quantization-changed",
)
_INVALID = (*_ILLEGAL, "multiplier-range", "cannot-run")

# With a finding of these, a runtime may refuse the model or get it wrong.
SERIOUS_CAUSES = (*_INVALID, "target-abort", "target-bug", "target-lacks")

# Worst first: what cannot run, what is wrong, what can go wrong, and what is only wasteful.
RULES = (
    Rule("illegal-scale", parameters.illegal_scales),
    Rule("missing-quantization", parameters.missing_quantization),
    Rule("scale-count", parameters.scale_counts),
    Rule("illegal-zero-point", parameters.zero_points_out_of_type),
    Rule("illegal-zero-point", parameters.asymmetric_zero_points),
    Rule("fixed-output-range", flow.fixed_output_ranges),
    Rule("quantization-changed", flow.changed_by_movement),
    Rule("multiplier-range", sums.layer_multipliers),
    Rule("multiplier-range", sums.elementwise_multipliers),
    Rule("cannot-run", preparation.failures, unless=(*_ILLEGAL, "multiplier-range")),
    _diagnosed("refusal", unless=_ILLEGAL, certain=True),
    _diagnosed("bug"),
    _diagnosed("quirk", unless=_ILLEGAL),
    _diagnosed("gap", unless=SERIOUS_CAUSES),
    *(Rule(f"{name}-hazard", partial(preparation.backend_hazards, name)) for name in BACKENDS),
    Rule("bias-scale", sums.bias_scales),
    Rule("saturated-bias", sums.saturated_biases),
    Rule("accumulator-overflow", sums.layer_overflows),
    Rule("accumulator-overflow", sums.reduction_overflows),
    _diagnosed("refusal", certain=False),
    Rule("input-domain", domains.domain_errors),
    Rule("dead-filter", sums.dead_filters),
    Rule("float-island", flow.float_islands),
    _diagnosed("undelegated"),
)

_MOST_UNGROUPED = 3
_MOST_LISTED = 8


class _Located(NamedTuple):
    subgraph: int
    violation: Violation

    @property
    def node(self) -> tuple[int, int] | None:
        """The numbers of the subgraph and the node, since each subgraph counts its nodes from 0."""
        return (self.subgraph, self.violation.node.index) if self.violation.node else None


def lint(model: ModelSource, target: Target | None = None) -> Findings:
    """Return what is wrong with `model` and shows without data, worst first. It need not be able to run.

    `target` selects the runtime whose bugs and refusals are included, as for `Interpreter`. More than three
    violations of one kind make one finding, which describes the first and has all their tensors in `tensors`.
    A finding outside the first subgraph gives its place in its message alone.
    """
    model = load(model)
    target = resolve_target(target, model)
    return findings_of(model, target, survey(model, cpu_target(target)))


def findings_of(model: Model, target: Target, records: Iterable[Record]) -> Findings:
    """Apply every rule, given the core's survey of the model."""
    scopes = _scopes(model, target, records)
    findings: list[Finding] = []
    causes_at: defaultdict[tuple[int, int] | None, set[str]] = defaultdict(set)  # by node
    for cause, check, unless in RULES:
        with np.errstate(all="ignore"):
            found = [_Located(scope.number, violation) for scope in scopes for violation in check(scope)]
        found = [one for one in found if not one.node or causes_at[one.node].isdisjoint(unless)]
        findings += [_finding(cause, group) for group in _groups(found)]
        for one in found:
            causes_at[one.node].add(cause)
    return Findings(findings)


def violations(model: Model, target: Target) -> list[tuple[str, int, Violation]]:
    """Return the cause, the subgraph and the particulars of each violation that is worse than a note."""
    scopes = _scopes(model, target, survey(model, cpu_target(target)))
    rules = [rule for rule in RULES if rule.cause not in ("dead-filter", "float-island", "not-delegated")]
    with np.errstate(all="ignore"):
        return [
            (rule.cause, scope.number, one) for rule in rules for scope in scopes for one in rule.check(scope)
        ]


def _scopes(model: Model, target: Target, records: Iterable[Record]) -> list[Scope]:
    by_subgraph = defaultdict(list)
    for record in records:
        by_subgraph[record.subgraph].append(record)
    return [Scope(model, number, target, by_subgraph[number]) for number in range(len(model.subgraphs))]


def _groups(found: Iterable[_Located]) -> Iterator[list[_Located]]:
    alike: dict[tuple[str, str], list[_Located]] = {}
    for one in found:
        alike.setdefault((one.violation.remedy, one.violation.variety), []).append(one)
    for group in alike.values():
        yield from [group] if len(group) > _MOST_UNGROUPED else ([one] for one in group)


def _finding(cause: str, group: Sequence[_Located]) -> Finding:
    (subgraph, violation), *others = group
    place = "" if cause == "cannot-run" else _place(subgraph, violation)  # the core's message has its own
    message = f"{place}: {violation.text}." if place else f"{violation.text}."
    if others:
        nodes = list(dict.fromkeys(_node_number(*one) for one in others))
        message += f" There are {len(others)} more like it (at node {listing(nodes, _MOST_LISTED)})."
    tensors = [one.tensor.index for number, one in group if one.tensor and not number]
    return Finding(
        cause,
        printable(message[0].upper() + message[1:]),
        printable(violation.remedy),
        tensor=violation.tensor.index if violation.tensor and not subgraph else None,
        channel=violation.channel,
        node=violation.node.index if violation.node and not subgraph else None,
        tensors=tuple(dict.fromkeys(tensors)),
    )


def _place(subgraph: int, violation: Violation) -> str:
    parts = [f"subgraph {subgraph}"] if subgraph else []
    if violation.node:
        parts.append(f"node {violation.node.index} ({violation.node.op})")
    if violation.tensor:
        parts.append(mention(violation.tensor))
    if violation.channel is not None:
        parts.append(f"channel {violation.channel}")
    return ", ".join(parts)


def _node_number(subgraph: int, violation: Violation) -> str:
    number = str(violation.node.index) if violation.node else "?"
    return f"{number} of subgraph {subgraph}" if subgraph else number

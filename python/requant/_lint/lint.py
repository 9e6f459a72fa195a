"""The table of rules, and how their violations become findings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from requant._base.findings import Finding, Findings, Severity, worst_first
from requant._base.wording import listing, mention, printable
from requant._lint import domains, flow, influence, parameters, preparation, sums
from requant._lint.scope import Scope, Violation
from requant._model import Model, ModelSource, load
from requant._targets.diagnostics import Record, survey
from requant._targets.registry import BACKENDS, Target, cpu_target, resolve_target


class Rule(NamedTuple):
    """A check, and the severity of those of its violations that have none of their own.

    It is silent on a node that has a finding with a cause in `unless`, which says it better.
    """

    cause: str
    severity: Severity
    check: Callable[[Scope], Iterable[Violation]]
    unless: tuple[str, ...] = ()


def _diagnosed(
    kind: str, severity: Severity, unless: tuple[str, ...] = (), certain: bool | None = None
) -> Rule:
    return Rule(
        preparation.CAUSES[kind], severity, partial(preparation.diagnosed, kind, certain=certain), unless
    )


def _hazards(severity: Severity) -> Iterator[Rule]:
    return (Rule(f"{name}-hazard", severity, partial(preparation.backend_hazards, name)) for name in BACKENDS)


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
    Rule("illegal-scale", "error", parameters.illegal_scales),
    Rule("missing-quantization", "error", parameters.missing_quantization),
    Rule("scale-count", "error", parameters.scale_counts),
    Rule("illegal-zero-point", "error", parameters.zero_points_out_of_type),
    Rule("illegal-zero-point", "error", parameters.asymmetric_zero_points),
    Rule("fixed-output-range", "error", flow.fixed_output_ranges),
    Rule("quantization-changed", "error", flow.changed_by_movement),
    Rule("multiplier-range", "warning", sums.layer_multipliers),
    Rule("multiplier-range", "warning", sums.elementwise_multipliers),
    Rule("cannot-run", "error", preparation.failures, unless=(*_ILLEGAL, "multiplier-range")),
    _diagnosed("refusal", "error", unless=_ILLEGAL, certain=True),
    _diagnosed("bug", "error"),
    _diagnosed("quirk", "warning", unless=_ILLEGAL),
    _diagnosed("gap", "error", unless=SERIOUS_CAUSES),
    *_hazards("error"),
    Rule("ignored-input", "error", influence.ignored_inputs),
    Rule("bias-scale", "warning", sums.bias_scales),
    Rule("saturated-bias", "warning", sums.saturated_biases),
    Rule("accumulator-overflow", "warning", sums.layer_overflows),
    Rule("accumulator-overflow", "warning", sums.reduction_overflows),
    _diagnosed("refusal", "warning", certain=False),
    Rule("input-domain", "warning", domains.domain_errors),
    Rule("dead-filter", "note", sums.dead_filters),
    Rule("float-island", "note", flow.float_islands),
    _diagnosed("undelegated", "note"),
)
CAUSES = tuple(dict.fromkeys(rule.cause for rule in RULES))

# Where the runtime would not do what a comparison measured. That shows quirks itself, and has run real data.
_TARGET_RULES = (
    _diagnosed("refusal", "error", certain=True),
    _diagnosed("bug", "error"),
    _diagnosed("gap", "error", unless=SERIOUS_CAUSES),
    *_hazards("warning"),
    _diagnosed("refusal", "note", certain=False),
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

    def as_error(self) -> "_Located":
        return self._replace(violation=self.violation._replace(severity="error"))


def lint(model: ModelSource, target: Target | None = None, *, ignore: Iterable[str] = ()) -> Findings:
    """Return what is wrong with `model` and shows without data, worst first. It need not be able to run.

    `target` selects the runtime whose bugs and refusals are included, as for `Interpreter`. More than three
    violations of one kind make one finding, which describes the first and has all their tensors in `tensors`.
    The causes named in `ignore` are left out; an unknown one raises `ValueError`.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := ignored.difference(CAUSES):
        raise ValueError(
            f"cannot ignore the unknown cause {min(unknown, key=str)!r}; choose from {', '.join(CAUSES)}"
        )
    model = load(model)
    target = resolve_target(target, model)
    rules = [rule for rule in RULES if rule.cause not in ignored]
    return findings_of(model, target, survey(model, cpu_target(target)), rules)


def target_findings(model: Model, target: Target) -> Findings:
    """Return only the bugs and refusals of `target`, for a model that requant can run."""
    return findings_of(model, target, survey(model, cpu_target(target)), _TARGET_RULES)


def findings_of(
    model: Model, target: Target, records: Iterable[Record], rules: Iterable[Rule] = RULES
) -> Findings:
    """Apply `rules`, given the core's survey of the model."""
    scopes = _scopes(model, target, records)
    failures = (
        one for scope in scopes for one in scope.records if not one.diagnostic and not one.is_unsupported
    )
    unprepared = {(record.subgraph, record.node) for record in failures}
    findings: list[Finding] = []
    causes_at: defaultdict[tuple[int, int] | None, set[str]] = defaultdict(set)  # by node
    for cause, severity, check, unless in rules:
        with np.errstate(all="ignore"):
            found = [_Located(scope.number, violation) for scope in scopes for violation in check(scope)]
        found = [one for one in found if not one.node or causes_at[one.node].isdisjoint(unless)]
        found = [one.as_error() if one.node in unprepared and cause in _INVALID else one for one in found]
        findings += [_finding(cause, severity, group) for group in _groups(found)]
        for one in found:
            causes_at[one.node].add(cause)
    return worst_first(findings)


def violations(model: Model, target: Target) -> list[tuple[str, int, Violation]]:
    """Return the cause, the subgraph and the particulars of each violation that is worse than a note."""
    scopes = _scopes(model, target, survey(model, cpu_target(target)))
    rules = [rule for rule in RULES if rule.severity != "note"]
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
    alike: dict[tuple[str | None, ...], list[_Located]] = {}
    for one in found:
        alike.setdefault((one.violation.remedy, one.violation.variety, one.violation.severity), []).append(
            one
        )
    for group in alike.values():
        yield from [group] if len(group) > _MOST_UNGROUPED else ([one] for one in group)


def _finding(cause: str, severity: Severity, group: Sequence[_Located]) -> Finding:
    (subgraph, violation), *others = group
    place = "" if cause == "cannot-run" else _place(subgraph, violation)  # the core's message has its own
    message = f"{place}: {violation.text}." if place else f"{violation.text}."
    if others:
        nodes = list(dict.fromkeys(_node_number(*one) for one in others))
        message += f" There are {len(others)} more like it (at node {listing(nodes, _MOST_LISTED)})."
    tensors = [one.tensor.index for number, one in group if one.tensor and number == subgraph]
    return Finding(
        cause,
        printable(message[0].upper() + message[1:]),
        printable(violation.remedy),
        tensor=violation.tensor.index if violation.tensor else None,
        channel=violation.channel,
        node=violation.node.index if violation.node else None,
        tensors=tuple(dict.fromkeys(tensors)),
        severity=violation.severity or severity,
        subgraph=subgraph,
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

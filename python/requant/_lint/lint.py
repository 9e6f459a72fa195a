"""The table of rules, and how their faults become findings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from requant._base.findings import Finding, Findings
from requant._base.wording import listing, mention, printable
from requant._lint import domains, flow, hazards, parameters, preparation, sums
from requant._lint.hazards import LITERT_KERNELS, REFERENCES
from requant._lint.layer_bugs import layer_bugs
from requant._lint.scope import Scope, Violation
from requant._model import ModelSource, load
from requant._targets.registry import BACKENDS, Target, resolve_target


class Rule(NamedTuple):
    """A check, and the runtimes that it holds for: None for all."""

    cause: str
    check: Callable[[Scope], Iterable[Violation]]
    runtimes: tuple[str, ...] | None = None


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
    Rule("cannot-run", preparation.refusals),
    Rule("target-abort", hazards.sum_aborts),
    Rule("target-abort", hazards.shifted_sums, LITERT_KERNELS),
    Rule("target-bug", layer_bugs),
    Rule("target-bug", hazards.sum_overflows),
    Rule("target-bug", hazards.comparisons, (*LITERT_KERNELS, "tflm")),
    Rule("target-bug", hazards.small_quotients, (*LITERT_KERNELS, "tflm")),
    Rule("target-bug", hazards.int16_softmax, (*LITERT_KERNELS, "tflm")),
    Rule("target-bug", hazards.resize_overshoots, (*REFERENCES, "tflm")),
    Rule("target-bug", hazards.response_windows, REFERENCES),
    Rule("target-bug", hazards.signed_sums, ("tflite",)),
    Rule("target-bug", hazards.miscounted_zero_points, ("tflm",)),
    Rule("target-bug", hazards.relu6_rescales, ("tflm",)),
    Rule("target-bug", hazards.unscaled_means, ("onert-micro",)),
    Rule("target-bug", hazards.raw_rectifiers, ("onert-micro",)),
    Rule("target-lacks", preparation.missing_kernels),
    *(Rule(f"{name}-hazard", partial(preparation.backend_hazards, name)) for name in BACKENDS),
    Rule("bias-scale", sums.bias_scales),
    Rule("saturated-bias", sums.saturated_biases),
    Rule("accumulator-overflow", sums.layer_overflows),
    Rule("accumulator-overflow", sums.reduction_overflows),
    Rule("target-abort", hazards.softmax_aborts, (*REFERENCES, "tflm")),
    Rule("input-domain", domains.domain_errors),
    Rule("dead-filter", sums.dead_filters),
    Rule("float-island", flow.float_islands),
    Rule("not-delegated", hazards.undelegated_ratios, ("xnnpack",)),
)

_MOST_UNGROUPED = 3
_MOST_LISTED = 8


class _Located(NamedTuple):
    subgraph: int
    fault: Violation

    @property
    def node(self) -> tuple[int, int] | None:
        """The numbers of the subgraph and the node, since each subgraph counts its nodes from 0."""
        return (self.subgraph, self.fault.node.index) if self.fault.node else None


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
    explained: set[tuple[int, int]] = set()  # the nodes that findings name
    for cause, check, runtimes in RULES:
        if runtimes and scopes[0].runtime not in runtimes:
            continue
        with np.errstate(all="ignore"):
            found = [_Located(scope.number, fault) for scope in scopes for fault in check(scope)]
        if cause in ("cannot-run", "target-lacks"):  # an earlier rule may have said why, and better
            found = [one for one in found if one.node not in explained]
        for group in _groups(found):
            findings.append(_finding(cause, group))
            if node := group[0].node:
                explained.add(node)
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


def _place(subgraph: int, fault: Violation) -> str:
    parts = [f"subgraph {subgraph}"] if subgraph else []
    if fault.node:
        parts.append(f"node {fault.node.index} ({fault.node.op})")
    if fault.tensor:
        parts.append(mention(fault.tensor))
    if fault.channel is not None:
        parts.append(f"channel {fault.channel}")
    return ", ".join(parts)


def _node_number(subgraph: int, fault: Violation) -> str:
    return str(fault.node.index if fault.node else "?") + f" of subgraph {subgraph}" * bool(subgraph)

"""Explanations of a difference other than some target's rounding. Each is tested, and else gives None."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from requant._base.errors import TargetWarning
from requant._base.wording import mention
from requant._diff.dump import Values
from requant._diff.gap import Gap, gap_between
from requant._diff.replayer import ReplayedNode
from requant._diff.result import Difference
from requant._interpreter import Interpreter
from requant._model import Model, Quantization
from requant._model.extract import single_node
from requant._model.operators import traits_of
from requant._targets.registry import Target, cpu_target

_ROUNDING = 1  # the codes by which runtimes differ on one node


def first_scale_only(
    model: Model, replayed: ReplayedNode, device: Values, target: Target, difference: Difference
) -> Difference | None:
    """The device's kernel predates per-channel weights."""
    node, tensors = replayed.node, list(model.tensors)
    if (layout := traits_of(node).layout) is None or difference.max_difference <= _ROUNDING:
        return None
    for tensor in (tensors[index] for index in layout.operands(node)[1:] if index >= 0):
        if (given := tensor.quantization) and given.axis is not None:
            first = Quantization.unchecked(given.scales[0], given.zero_points[0])
            tensors[tensor.index] = replace(tensor, quantization=first)
    variant = replace(model, subgraphs=(replace(model.subgraphs[0], tensors=tuple(tensors)),))
    alone, fed = single_node(variant, node.index, replayed.inputs)
    try:
        with warnings.catch_warnings(action="ignore", category=TargetWarning):
            (codes,) = Interpreter(alone, cpu_target(target)).invoke(
                *(replayed.inputs[index] for index in fed)
            )
    except ValueError:
        return None
    if gap_between(node.outputs[0], codes, device[node.outputs[0]], 0).largest > _ROUNDING:
        return None
    return replace(
        difference,
        message=f"{difference.message} They are, to a code, what a kernel gives that reads only the first of "
        "the per-channel scales, as those of older runtimes do.",
        remedy='Update the runtime, or quantize with weights="per_tensor".',
        severity="error",
    )


def reused_memory(
    model: Model,
    gaps: Sequence[Gap | None],
    whole: Values,
    device: Values,
    tolerance: float,
    difference: Difference,
) -> Difference | None:
    """A later node has the right result, which its dumped inputs are far from giving: it never read those.

    `gaps` has each node's distance from its replay, and `whole` the tensors of the target's own run.
    """

    def is_right_all_the_same(gap: Gap | None) -> bool:
        if gap is None or gap.tensor not in whole or 4 * gap.differing <= gap.size:
            return False
        dumped = device[gap.tensor]
        is_gross = gap.largest > _ROUNDING or dumped.dtype.kind == "f"
        is_right = not gap_between(gap.tensor, whole[gap.tensor], dumped, tolerance).differing
        return is_gross and is_right and len(np.unique(dumped)) > 1

    later = zip(model.nodes[difference.node or 0 :], gaps[difference.node or 0 :], strict=True)
    reader = next((node for node, gap in later if is_right_all_the_same(gap)), None)
    if reader is None or difference.tensor is None or difference.cause == "different-constant":
        return None
    return replace(
        difference,
        cause="reused-memory",
        message=f"In {mention(model.tensors[difference.tensor])}, {difference.differing} of "
        f"{difference.size} values differ. But node {reader.index} ({reader.op}) has the right result, which "
        "its dumped inputs do not give. So the runtime had reused their memory, and they were overwritten "
        "before the dump.",
        remedy="Dump each tensor right after its node, or have the interpreter preserve all tensors.",
        severity="warning",
    )

"""Explains a difference by the runtime's age, if replaying the node that way gives the device's values."""

import warnings
from dataclasses import replace

from requant._base.errors import TargetWarning
from requant._diff.dump import Values
from requant._diff.gap import ROUNDING, gap_between
from requant._diff.replayer import ReplayedNode
from requant._diff.result import Difference
from requant._interpreter import Interpreter
from requant._model import Model, Quantization
from requant._model.extract import single_node
from requant._model.operators import traits_of
from requant._targets.registry import Target, cpu_target


def first_scale_only(
    model: Model, replayed: ReplayedNode, device: Values, target: Target, difference: Difference
) -> Difference | None:
    """The device's kernel predates per-channel weights."""
    node, tensors = replayed.node, list(model.tensors)
    if (layout := traits_of(node).layout) is None or not difference.max_difference > ROUNDING:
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
    if gap_between(node.outputs[0], codes, device[node.outputs[0]], 0).largest > ROUNDING:
        return None
    return replace(
        difference,
        message=f"{difference.message} They are, to a code, what a kernel gives that reads only the first of "
        "the per-channel scales, as those of older runtimes do.",
        remedy='Update the runtime, or quantize with weights="per_tensor".',
        severity="error",
    )

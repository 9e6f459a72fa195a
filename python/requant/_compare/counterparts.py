"""Lines up nodes by their results, so that those of another operator or activation correspond too."""

from collections.abc import Iterator

from requant._compare.outline import Outline, Unit
from requant._compare.pairing import Pairing

ACTIVATION = "fused_activation_function"


def counterparts(pairing: Pairing) -> Iterator[tuple[Unit, Unit]]:
    """Yield each unit of the candidate with the reference's that has its result, whatever the operator."""
    for unit in pairing.candidate.units:
        if unit.outputs and unit.outputs[0] in pairing.tensors:
            value = pairing.reference.value_of[pairing.tensors[unit.outputs[0]]]
            if (other := pairing.reference.producer.get(value)) is not None:
                yield unit, other


def activation(outline: Outline, unit: Unit) -> str:
    """Return a unit's activation, whether it is fused or a node of its own."""
    if unit.before_activation is None:
        return str(unit.node.options.get(ACTIVATION, "NONE"))
    return next(node.op for node in outline.model.nodes if node.outputs == unit.outputs)

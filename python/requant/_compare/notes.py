"""Findings about how two models line up, which hold whatever the data."""

from collections.abc import Iterator

from requant._base.findings import Finding
from requant._compare.function import FunctionRunner
from requant._compare.pairing import Pairing
from requant._evaluate.runner import Runner


def pairing_notes(reference: Runner, pairing: Pairing) -> Iterator[Finding]:
    """Yield a note if only the outputs were compared, and one if inputs or outputs have changed places."""
    if pairing.obstacle is not None and not isinstance(reference, FunctionRunner):
        yield Finding(
            "unpaired-graphs",
            f"Only the outputs were compared, because the graphs differ: {pairing.obstacle}.",
            "To see where rounding errors enter, compare the candidate alone, with its dequantized twin.",
            severity="note",
        )
    model = pairing.candidate.model
    for role, places, tensors in (
        ("input", tuple(enumerate(pairing.inputs)), model.inputs),
        ("output", pairing.outputs, model.outputs),
    ):
        if moved := [(theirs, ours) for theirs, ours in places if theirs != ours]:
            moves = ", ".join(f"its {role} {theirs} is the candidate's {ours}" for theirs, ours in moved)
            yield Finding(
                f"{role}-order",
                f"The {role}s are in another order than the reference's: {moves}. They were compared as they "
                "belong together, but a program that takes them by position mixes them up.",
                f"Use the {role}s by their names in the signature, or in the candidate's order.",
                tensors[moved[0][1]].index,
                tensors=tuple(tensors[ours].index for _, ours in moved),
                severity="note",
            )

"""Findings about the comparison itself: how the models line up, and what it cannot show."""

from collections.abc import Iterator

from requant._base.findings import Finding
from requant._compare.function import FunctionRunner
from requant._compare.pairing import Pairing
from requant._compare.slips import DOUBTFUL
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import skill
from requant._evaluate.runner import Runner
from requant._model import Tensor
from requant._model.codes import per_tensor


def twin_notes(accuracy: Accuracy) -> Iterator[Finding]:
    """Yield a note if a dequantized twin scores poorly. For mAP, whose chance is 0, any score may be good."""
    if accuracy.chance and (measured := skill(accuracy)) is not None and measured < DOUBTFUL:
        yield Finding(
            "weights-unchecked",
            f"The reference's {accuracy.metric} is {accuracy.reference:{accuracy.format}}. It was made "
            "from the candidate, so if training reached more, the loss may lie in the weights, where it "
            "cannot show.",
            "Compare with the float model.",
            severity="note",
        )


def feedback_notes(candidate: Runner) -> Iterator[Finding]:
    """Yield a note for each piece of state whose codes mean something else once they are fed back."""
    for output, position in candidate.feedback:
        source, sink = candidate.entry.outputs[output], candidate.entry.inputs[position]
        if (source.type, per_tensor(source)) != (sink.type, per_tensor(sink)):
            yield Finding(
                "feedback-scale",
                f"The output {_typed(source)} is fed back to the input {_typed(sink)}. It was converted for "
                "this comparison, but a program that copies the bytes changes the state at every frame.",
                "Dequantize the state and quantize it again between frames, or keep both ends in float.",
                source.index,
                tensors=(source.index, sink.index),
                severity="note",
            )


def _typed(tensor: Tensor) -> str:
    given = per_tensor(tensor)
    codes = f", scale {given.scale:.4g}, zero point {given.zero_point}" if given else ""
    return f"{tensor.name!r} ({tensor.type}{codes})"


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

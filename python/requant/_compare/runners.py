"""Lines up the inputs and outputs of two paired models, and runs both on the same samples."""

from dataclasses import replace
from typing import Any

from requant._compare.pairing import Pairing
from requant._data import Batch, Dataset, Sequences
from requant._evaluate.runner import Arrays, InputRoute, Runner, open_for_entry
from requant._model.tflite_metadata import NO_USAGE, usage_of
from requant._runtime.instance import compare_instances


def aligned(reference: Runner, candidate: Runner, pairing: Pairing) -> tuple[Runner, Runner]:
    """Return runners that take the same batches, and give their paired outputs in the same order.

    Batches have the reference's order of inputs. Each is read for the candidate's input unless that is float,
    since integers put more conditions on the data.
    """
    theirs, ours = reference.entry.inputs, candidate.entry.inputs
    their_routes = tuple(
        InputRoute(position, theirs[position] if ours[paired].dtype.kind == "f" else ours[paired])
        for position, paired in enumerate(pairing.inputs)
    )
    our_routes = tuple(sorted(their_routes, key=lambda route: pairing.inputs[route.position]))
    return (
        replace(reference, input_routes=their_routes, output_order=tuple(i for i, _ in pairing.outputs)),
        replace(candidate, input_routes=our_routes, output_order=tuple(i for _, i in pairing.outputs)),
    )


def with_feedback(
    reference: Runner, candidate: Runner, pairing: Pairing, data: object
) -> tuple[Runner, Runner]:
    """Return the runners with the feedback that `data` asks for, by either model's names."""
    names = data.feedback if isinstance(data, Sequences) else {}
    inputs, outputs = dict(enumerate(pairing.inputs)), dict(pairing.outputs)
    are_ours = not names.keys() <= reference.entry.output_names.keys()
    if are_ours:
        inputs, outputs = ({ours: theirs for theirs, ours in ends.items()} for ends in (inputs, outputs))
    named, other = (candidate, reference) if are_ours else (reference, candidate)
    named = named.taking(data)
    if any(output not in outputs for output, _ in named.feedback):
        raise ValueError("feedback names an output that only one of the models has")
    other = replace(other, feedback=tuple((outputs[output], inputs[at]) for output, at in named.feedback))
    return (other, named) if are_ours else (named, other)


def open_for_both(reference: Runner, candidate: Runner, data: object, **options: Any) -> Dataset:
    """Open `data` for two aligned runners. A dict may use either model's names."""
    assert reference.input_routes is not None
    assert candidate.input_routes is not None
    both = (candidate, candidate.input_routes), (reference, reference.input_routes)
    names = {
        name: routes[position].position
        for runner, routes in both
        for name, position in runner.entry.input_names.items()
        if position < len(routes)  # a function's stand-in has further inputs
    }
    masks = {routes[position].position for runner, routes in both for position in runner.entry.masks}
    inputs = [route.read_for for route in reference.input_routes]
    fed = [position for _, position in reference.feedback]
    # Converters drop metadata, so either model may be the one that has it.
    usage = next(
        (found for x in (reference, candidate) if (found := usage_of(x.model)) != NO_USAGE), NO_USAGE
    )
    return open_for_entry(
        candidate.model,
        reference.entry,
        data,
        inputs=inputs,
        input_names=names,
        fed=fed,
        masks=masks,
        usage=usage,
        **options,
    )


def run_both(
    reference: Runner, candidate: Runner, batch: Batch, pairs: tuple[Any, ...], *, ragged: bool = False
) -> tuple[Arrays, Arrays]:
    """Return each runner's outputs for `batch`, and add to the tables of `pairs`, each a `Tally.pair`."""
    theirs, ours = ((runner.instance, runner.core_batch(batch)) for runner in (reference, candidate))
    expected, actual = compare_instances(theirs, ours, pairs)
    return reference.real_outputs([expected], ragged=ragged), candidate.real_outputs([actual], ragged=ragged)

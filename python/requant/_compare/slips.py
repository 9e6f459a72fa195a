"""Checks the check: tries the usual slips of labels and preprocessing, and names the one that helps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.findings import Finding
from requant._compare.trials import Trials
from requant._data import Batch
from requant._data.boxes import Boxes, as_boxes
from requant._data.labels import ragged
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import guessing, is_guessing, skill
from requant._evaluate.evaluation import Evaluation, evaluate_joined, paired_accuracy
from requant._evaluate.runner import Arrays
from requant._model.codes import per_tensor, real_range
from requant.metrics._detection import COCO_91, MeanAP

DOUBTFUL = 0.7  # the skill below which slips are tried
SLIPS = ("shifted-labels", "swapped-axes", "wrong-preprocessing")
_HELPS = 0.1  # of skill
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_SLACK = 0.05  # of a range, by which data that fits it may overshoot


def _renumbered(numbers: Callable[[NDArray[Any]], NDArray[Any]]) -> Callable[[Boxes], Boxes]:
    return lambda boxes: replace(boxes, classes=numbers(boxes.classes))


# A cause, the cure in words, and the change to an image's labels that comes to the same.
_BOX_SLIPS: tuple[tuple[str, str, Callable[[Boxes], Boxes]], ...] = (
    ("shifted-labels", "the labels shifted by +1", _renumbered(lambda classes: classes + 1)),
    ("shifted-labels", "the labels shifted by -1", _renumbered(lambda classes: classes - 1)),
    (
        "shifted-labels",
        'the model\'s classes taken as COCO\'s 91 ids ("map:coco91", or classes="coco91")',
        _renumbered(lambda classes: np.take(list(COCO_91), classes, mode="clip")),
    ),
    (
        "swapped-axes",
        "x and y swapped in the boxes",
        lambda boxes: replace(boxes, corners=boxes.corners[:, [1, 0, 3, 2]]),
    ),
)


class Correction(NamedTuple):
    """What undoes one slip in the values `x` of an input."""

    words: str
    apply: Callable[[NDArray[Any]], NDArray[Any]]


class _Attempt(NamedTuple):
    cause: str
    words: str
    evaluation: Evaluation  # of the reference, with the correction


def check_reference(accuracy: Accuracy, trials: Trials) -> Finding | None:
    """Return a finding if the reference only guesses, or does poorly and much better after a correction."""
    if (measured := skill(accuracy)) is None or measured >= DOUBTFUL:
        return None
    gains = {attempt: _gain(attempt.evaluation, trials, accuracy) for attempt in _attempts(trials)}
    verdict = f"The reference's {accuracy.metric} is only {accuracy.reference:{accuracy.format}}."
    if is_guessing(accuracy):
        verdict = f"T{guessing(accuracy)[1:]}."
    if any(gains.values()):
        cause, words, found = max(gains, key=gains.__getitem__)
        before, after = (format(one.score, accuracy.format) for one in (trials.baseline, found))
        message = f"{verdict} With {words}, it goes from {before} to {after}, on {trials.extent}."
        remedy = f"Compare again with {words}."
        if cause == "wrong-preprocessing":
            remedy += " Check that the calibration data and the application do the same."
        return Finding(cause, message, remedy, severity="error")
    if is_guessing(accuracy):
        message = f"{verdict} None of the usual slips in labels and preprocessing explains that."
        remedy = "Check that the labels are in the model's order, and the data preprocessed as in training."
        if isinstance(trials.metric, MeanAP):
            remedy += " Check the decoding too: the report's pictures show the boxes."
        return Finding("chance-level", message, remedy, severity="error")
    return None


def rescaling_advice(trials: Trials, index: int) -> str | None:
    """If tensor `index` holds an input, and a usual scaling makes the data fit its range, say so."""
    outline = trials.pairing.candidate
    if outline.value_of[index] not in outline.inputs:
        return None
    position = trials.pairing.inputs.index(outline.inputs.index(outline.value_of[index]))
    low, high = real_range(outline.model.tensors[index])
    slack = _SLACK * (high - low)
    for correction in _corrections(trials, position):
        batches = _corrected(trials.batches, position, correction)
        least, most = _extremes(batches, position)
        if abs(least - low) > slack or abs(most - high) > slack:
            continue
        with suppress(ValueError):
            theirs = _evaluated(trials, trials.reference.predict(batches))
            if paired_accuracy(trials.baseline, theirs).significant:
                continue  # the reference prefers the data as it is
            after = paired_accuracy(theirs, _evaluated(trials, trials.candidate.predict(batches)))
            return f"Check this data's scaling first: {correction.words} fits the input's range: {after}."
    return None


def _gain(corrected: Evaluation, trials: Trials, whole: Accuracy) -> float:
    """Return the skill that a correction gains, or 0 if that is little or may be luck.

    Garbage also beats a score that is below chance, so the gain counts from there at the least.
    """
    before, after = (skill(replace(whole, reference=one.score)) for one in (trials.baseline, corrected))
    if before is None or after is None or (gain := after - max(before, 0)) < _HELPS:
        return 0
    return gain if paired_accuracy(corrected, trials.baseline).significant else 0


def _evaluated(trials: Trials, outputs: Arrays, batches: Sequence[Batch] | None = None) -> Evaluation:
    return evaluate_joined(outputs, trials.batches if batches is None else batches, trials.metric)


def _attempts(trials: Trials) -> Iterator[_Attempt]:
    """A correction may take labels out of range, or the model to NaN. That one is not the cure."""

    def attempt(cause: str, words: str, outputs: Arrays, batches: Sequence[Batch]) -> _Attempt:
        return _Attempt(cause, words, _evaluated(trials, outputs, batches))

    for shift in (1, -1) if trials.metric.takes_classes else ():
        with suppress(ValueError):
            yield attempt(
                "shifted-labels", f"the labels shifted by {shift:+}", trials.expected, _shifted(trials, shift)
            )
    for cause, words, change in _BOX_SLIPS if isinstance(trials.metric, MeanAP) else ():
        batches = [_with_boxes(batch, change) for batch in trials.batches]
        with suppress(ValueError):
            yield attempt(cause, words, trials.expected, batches)
    inputs = trials.batches[0].inputs
    position = max(range(len(inputs)), key=lambda at: inputs[at].size)
    for correction in _corrections(trials, position):
        with suppress(ValueError):
            outputs = trials.reference.predict(_corrected(trials.batches, position, correction))
            yield attempt("wrong-preprocessing", correction.words, outputs, trials.batches)


def _shifted(trials: Trials, shift: int) -> list[Batch]:
    """Labels wrap around the classes, so with two they are swapped. A mask's void stays as it is."""
    given = [np.asarray(batch.labels, np.int64) for batch in trials.batches]
    scores = trials.expected[0]
    has_scores = scores.ndim > given[0].ndim and scores.shape[-1] > 1
    classes = scores.shape[-1] if has_scores else max(2, *(int(y.max()) + 1 for y in given))
    shifted = (np.where((y >= 0) & (y < classes), (y + shift) % classes, y) for y in given)
    return [replace(batch, labels=labels) for batch, labels in zip(trials.batches, shifted, strict=True)]


def _with_boxes(batch: Batch, change: Callable[[Boxes], Boxes]) -> Batch:
    return replace(batch, labels=ragged([change(as_boxes(label)) for label in np.asarray(batch.labels)]))


def _corrected(batches: Sequence[Batch], position: int, correction: Correction) -> list[Batch]:
    def inputs(batch: Batch) -> Iterator[NDArray[Any]]:
        for at, x in enumerate(batch.inputs):
            yield np.ascontiguousarray(correction.apply(x), x.dtype) if at == position else x

    return [replace(batch, inputs=tuple(inputs(batch))) for batch in batches]


def _extremes(batches: Sequence[Batch], position: int) -> tuple[float, float]:
    arrays = [batch.inputs[position] for batch in batches]
    return min(float(x.min()) for x in arrays), max(float(x.max()) for x in arrays)


def _corrections(trials: Trials, position: int) -> Iterator[Correction]:
    """Yield those that suit the span and the shape of an input's data."""
    sample = trials.batches[0].inputs[position]
    if not sample.size:
        return
    colours = [axis for axis in (-1, -3) if sample.ndim > 3 and sample.shape[axis] == 3][:1]
    for axis in colours:
        yield Correction("red and blue swapped (RGB for BGR)", lambda x, axis=axis: np.flip(x, axis))  # type: ignore[misc]
    if sample.dtype.kind != "f":
        return
    least, most = _extremes(trials.batches, position)
    are_bytes = max(most, -least) > 8
    if least >= 0:
        peak = 255 if are_bytes else 1
        yield (
            Correction("x / 255", lambda x: x / 255)
            if are_bytes
            else Correction("x * 255", lambda x: x * 255)
        )
        yield Correction("x / 127.5 - 1" if are_bytes else "x * 2 - 1", lambda x: x * (2 / peak) - 1)
        yield Correction("x - 128" if are_bytes else "x * 255 - 128", lambda x: x * (255 / peak) - 128)
        if colours:
            shape = (3,) + (1,) * (-1 - colours[0])
            mean, deviation = _IMAGENET_MEAN.reshape(shape), _IMAGENET_DEVIATION.reshape(shape)
            yield Correction("ImageNet's mean and deviation", lambda x: (x / peak - mean) / deviation)
    elif are_bytes:
        yield Correction("x + 128", lambda x: x + 128)
        yield Correction("x / 128", lambda x: x / 128)
        yield Correction("x % 256 (the pixels have wrapped in int8)", lambda x: x % 256)
        yield Correction("x % 256 / 255 (the pixels have wrapped in int8)", lambda x: x % 256 / 255)
    else:
        yield Correction("(x + 1) / 2", lambda x: (x + 1) / 2)
        yield Correction("(x + 1) * 127.5", lambda x: (x + 1) * 127.5)
    tensor = trials.pairing.candidate.model.inputs[trials.pairing.inputs[position]]
    if tensor.type == "int8" and (quantization := per_tensor(tensor)):
        low, step = real_range(tensor)[0], quantization.scale
        yield Correction(
            "pixels - 128 as codes (astype has wrapped them in int8)",
            lambda x: low + (np.rint((x - low) / step) + 128) % 256 * step,
        )

"""Judges from the whole data whether the candidate is worse than the reference, whatever the cause."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from requant._base.findings import SEVERITIES, Severity
from requant._base.wording import mention
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics, channel_count, decibels
from requant._compare.trials import Trials
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import is_guessing
from requant._model.codes import has_scale
from requant._model.operators import traits_of
from requant.metrics import MAE, MSE, Metric, Perplexity
from requant.metrics._outputs import score_rows

# Each pair has the limit of a warning, and then that of an error.
_DROP = 0.02, 0.05  # of the reference's lead over chance
_DISAGREEMENT = 0.05, 0.2  # healthy 8-bit classifiers reach 0.03
_SQNR_DB = 12, 5  # and 19 dB

_OWN_ERRORS = 5  # the least lead of a mean error, in units of itself: a rise of 10% is then a warning
_DOUBTFUL_DB = 20
_CLEAN_DB = 25  # above this, classes that differ may be mere ties
_TIE = 0.1  # of the top score's lead over the median
_FEWEST_FLIPS = 3  # that say anything
_FEWEST_VALUES = 30  # of a channel, that show how far it varies
_SPAN_IN_DEVIATIONS = 4
_DROWNED = 0.8  # of an output's variance; one that has collapsed to a constant errs by all of it


class Harm(NamedTuple):
    """How badly the candidate does, and the sentence that says so."""

    severity: Severity
    evidence: str


def assess(accuracy: Accuracy, statistics: Mapping[int, Statistics], trials: Trials) -> Harm | None:
    """Return the worst that the score, the classes and the outputs show, or None if all look healthy."""
    is_scored = accuracy.drop is not None and not is_guessing(accuracy)
    outputs = {index: statistics[index] for index in judged_outputs(trials.pairing) if index in statistics}
    signs = [
        *([_drop(accuracy, trials.metric)] if is_scored else []),
        _disagreement(accuracy, is_scored, outputs, trials),
        *(
            _noise(trials, index, totals, is_scored and len(outputs) == 1)
            for index, totals in outputs.items()
        ),
    ]
    if not is_scored and (accuracy.agreement or 0) < 1 - _DISAGREEMENT[0]:
        signs += (_doubt(trials.pairing, index, totals) for index, totals in outputs.items())
    return min(filter(None, signs), key=lambda harm: SEVERITIES.index(harm.severity), default=None)


def judged_outputs(pairing: Pairing) -> Iterator[int]:
    """Yield the outputs or, for a choice such as an index or a list of boxes, what it is made from."""
    outline = pairing.candidate
    pending, seen = [outline.model.outputs[ours].index for _, ours in pairing.outputs], set()
    while pending:
        if (index := pending.pop(0)) in seen:
            continue
        seen.add(index)
        tensor, unit = outline.model.tensors[index], outline.producer.get(outline.value_of[index])
        is_real = tensor.dtype.kind == "f" or (has_scale(tensor) and tensor.dtype.itemsize <= 2)
        is_choice = unit and (not is_real or unit.node.op == "TFLite_Detection_PostProcess")
        if unit and is_choice and any(value in pairing.tensors for value in unit.inputs):
            pending += unit.inputs
        else:
            yield index


def _drop(accuracy: Accuracy, metric: Metric) -> Harm | None:
    assert accuracy.drop is not None
    assert accuracy.reference is not None
    form, lead = accuracy.format, abs(accuracy.reference - (accuracy.chance or 0))
    drop = accuracy.drop
    if isinstance(metric, Perplexity):  # beside the size of a vocabulary, any rise would look small
        drop, lead = (math.log1p(difference / accuracy.reference) for difference in (drop, lead))
    elif isinstance(metric, MSE | MAE):
        lead = max(lead, _OWN_ERRORS * accuracy.reference)
    evidence = f"{accuracy.metric} goes from {accuracy.reference:{form}} to {accuracy.candidate:{form}}"
    if accuracy.significant:
        severity = SEVERITIES[sum(drop <= limit * lead for limit in _DROP)]
        return Harm(severity, f"The {evidence}, which is beyond chance.")
    is_fraction = accuracy.higher_is_better and accuracy.chance is not None and accuracy.reference <= 1
    if drop > _DROP[1] * (min(1, 4 * lead) if is_fraction else lead):
        return Harm(
            "warning", f"The {evidence}; {accuracy.samples} samples cannot tell whether that is chance."
        )
    return None


def _disagreement(
    accuracy: Accuracy, is_scored: bool, outputs: Mapping[int, Statistics], trials: Trials
) -> Harm | None:
    if accuracy.agreement is None:
        return None
    differing = 1 - accuracy.agreement
    are_few = not accuracy.is_of_maps and differing * accuracy.samples < _FEWEST_FLIPS - 0.5
    if differing <= _DISAGREEMENT[1 if is_scored else 0] or are_few:
        return None
    if _flips_are_ties(trials, is_clean=all(_sqnr(totals) > _CLEAN_DB for totals in outputs.values())):
        return None
    severity: Severity = "error" if differing > _DISAGREEMENT[1] and not is_scored else "warning"
    return Harm(severity, f"The two models give the same class for only {accuracy.agreement:.2%}.")


def _flips_are_ties(trials: Trials, *, is_clean: bool) -> bool:
    """A waveform or a spectrum looks like class scores, but which of its peaks is highest means nothing.

    Unless the output `is_clean`, it must show that it is no classifier's: most samples must have such a tie.
    """
    theirs, ours = (
        score_rows(trials.metric._scored_head.values(x)) for x in (trials.expected, trials.actual)
    )
    if theirs is None or ours is None or theirs.shape[1] == 1:
        return False
    top = theirs.max(axis=1, keepdims=True)
    is_tied = top - theirs <= _TIE * (top - np.median(theirs, axis=1, keepdims=True))
    if not is_clean and np.mean(is_tied.sum(axis=1) > 1) < 0.5:
        return False
    return bool(np.mean(~is_tied[np.arange(len(ours)), ours.argmax(axis=1)]) <= _DISAGREEMENT[0])


def _noise(trials: Trials, index: int, totals: Statistics, is_scored: bool) -> Harm | None:
    """Judge one output. Where labels score it, they have the last word on whether it is broken."""
    outline = trials.pairing.candidate
    title, sqnr = f"The output {mention(outline.model.tensors[index])}", _sqnr(totals)
    if not totals.count.any():
        return Harm("warning", f"{title} never had the size of the reference's, so it was not measured.")
    if not np.isfinite(totals.signal).all():
        return Harm("warning", f"{title} cannot be judged, since the reference's holds NaN or infinity.")
    if not np.isfinite(totals.noise).all():
        return Harm("error", f"{title} holds NaN or infinity.")
    if sqnr < _SQNR_DB[0]:
        is_broken = sqnr < _SQNR_DB[1] and not is_scored
        return Harm("error" if is_broken else "warning", f"{title} has an SQNR of only {sqnr:.1f} dB.")
    # An offset that all samples have in common flatters the SQNR.
    unit = outline.producer.get(outline.value_of[index])
    if (
        not is_scored
        and totals.count.min() >= _FEWEST_VALUES
        and not (unit and traits_of(unit.node).gives_probabilities)
    ):
        variation = totals.count @ np.square(
            (totals.reference_max - totals.reference_min) / _SPAN_IN_DEVIATIONS
        )
        if totals.noise.sum() > variation / 3 > 0:
            evidence = f"{title} has an SQNR of {sqnr:.1f} dB, but its error rivals all that it varies by."
            return Harm("warning" if _drowns_variation(trials, index) else "note", evidence)
    return None


def _doubt(pairing: Pairing, index: int, totals: Statistics) -> Harm | None:
    """Between noisy and clean, a detector or a regression may be fine or useless."""
    if not (sqnr := _sqnr(totals)) < _DOUBTFUL_DB:
        return None
    name = mention(pairing.candidate.model.tensors[index])
    return Harm(
        "note", f"The output {name} has an SQNR of {sqnr:.1f} dB: only labels can tell if that will do."
    )


def _drowns_variation(trials: Trials, index: int) -> bool:
    """The totals only bound an output's variance, so the kept samples decide where they can."""
    outputs = [tensor.index for tensor in trials.candidate.selected(trials.pairing.candidate.model.outputs)]
    if index not in outputs:
        return True
    theirs, ours = (np.float64(values[outputs.index(index)]) for values in (trials.expected, trials.actual))
    variance = np.reshape(theirs, (-1, channel_count(trials.pairing.candidate.model.tensors[index]))).var(
        axis=0
    )
    return bool(np.square(ours - theirs).mean() > _DROWNED * variance.mean())


def _sqnr(totals: Statistics) -> float:
    return float(decibels(totals.signal.sum(), totals.noise.sum()))

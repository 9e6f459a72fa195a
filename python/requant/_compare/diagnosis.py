"""Turns suspects into findings: undoes each cause in a rerun, and keeps those whose removal helps."""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np

from requant._base.errors import warn
from requant._base.findings import Finding, Findings
from requant._base.wording import listing
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics
from requant._compare.subset import Subset
from requant._compare.suspects import (
    BIAS,
    CLIPPING,
    JOIN,
    OUTLIER,
    TOO_WIDE,
    WEIGHTS,
    Suspect,
    find_suspects,
)
from requant._compare.trials import Residual, Trials
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Runner

_NEGLIGIBLE = 1e-3  # of the output's energy, or 30 dB: what healthy 8-bit layers leave anyway
_WORTHWHILE = 0.25  # of the error
_DECISIVE = 0.75  # of the error: needed when a few samples account for the gain, which may then be luck
_SIGMAS = 2
_INCIDENTAL = 0.1  # of a cause's gain: suspects that add less are not named as its beginning
_LISTED = 8

_REMEDIES = {
    OUTLIER: "rq.quantize(..., equalize=True) evens out the channels; or keep them unrounded with "
    "overrides={overrides}.",
    TOO_WIDE: "Look for unscaled or corrupt calibration samples with calibration.outliers(), and calibrate "
    'without them; or ignore rare peaks with rq.quantize(..., ranges="percentile:99").',
    CLIPPING: "Calibrate on more samples, preprocessed as this data is, and cover all that they reach with "
    'rq.quantize(..., ranges="minmax").',
    JOIN: "Return the parts as separate outputs, or scale them alike before joining them; or use "
    "rq.quantize(..., overrides={overrides}).",
    WEIGHTS: 'Use rq.quantize(..., weights="per_channel"); if the weights are that already, or the target '
    "forbids it, equalize=True with bias_correction=True; or else overrides={overrides}.",
    BIAS: "The filter is nearly 0, so its scale is too small for the bias. Quantize again with rq.quantize, "
    'which widens such scales; activations="int16" has biases of 64 bits.',
}


def diagnose(
    runners: tuple[Runner, Runner],
    pairing: Pairing,
    statistics: Mapping[int, Statistics],
    subset: Subset,
    metric: Metric,
) -> Findings:
    """Return a finding for each cause that measurably harms the output, worst first."""
    suspects = find_suspects(pairing, statistics)
    if not suspects:
        return Findings()
    try:
        trials = Trials(runners, pairing, subset, metric)
        if trials.without([]).errors.sum() < _NEGLIGIBLE:
            return Findings()
        ranked = [found for cause in _REMEDIES if (found := _try_cause(cause, suspects, trials, pairing))]
    except ValueError as error:
        warn(f"there are no findings because the model cannot be rerun with parts in float: {error}")
        return Findings()
    return Findings(finding for _, finding in sorted(ranked, key=lambda found: -found[0]))


def _gain(before: Residual, after: Residual) -> float:
    return float(before.errors.sum() - after.errors.sum())


def _try_cause(
    cause: str, suspects: list[Suspect], trials: Trials, pairing: Pairing
) -> tuple[float, Finding] | None:
    """Undo a cause alone, and also after all the others, since one grave cause can hide another."""
    own = [suspect for suspect in suspects if suspect.cause == cause]
    if not own:
        return None
    others = [suspect for suspect in suspects if suspect.cause != cause]
    backgrounds: list[list[Suspect]] = [[], others]  # what is undone besides
    gains = [_gain(trials.without(rest), trials.without(rest + own)) for rest in backgrounds]
    whole = float(trials.without([]).errors.sum())
    for rest in backgrounds:
        before, after = trials.without(rest), trials.without(rest + own)
        if _is_convincing(before, after, whole):
            culprits = _from_first_culprit(own, rest, trials)
            return sum(gains), _finding(
                culprits, before, trials.without(rest + culprits), whole, bool(rest), pairing
            )
    return None


def _is_convincing(before: Residual, after: Residual, whole: float) -> bool:
    gain = _gain(before, after)
    is_broad = gain >= _SIGMAS * np.linalg.norm(before.errors - after.errors)
    return gain >= max(_NEGLIGIBLE, whole * (_WORTHWHILE if is_broad else _DECISIVE))


def _from_first_culprit(own: list[Suspect], rest: list[Suspect], trials: Trials) -> list[Suspect]:
    """Drop the leading suspects that make little difference."""
    best = trials.without(rest + own)
    allowance = _INCIDENTAL * _gain(trials.without(rest), best)
    last = len(own) - 1
    if own[0].cause in (TOO_WIDE, CLIPPING):
        # Bad calibration begins where it first shows, even if that tensor bears it well.
        worst = max(suspect.severity for suspect in own)
        last = next(at for at, suspect in enumerate(own) if 2 * suspect.severity >= worst)
    dropped = bisect_left(
        range(1, last + 1),
        True,
        key=lambda count: _gain(trials.without(rest + own[count:]), best) > allowance,
    )
    return own[dropped:]


def _finding(
    culprits: list[Suspect],
    before: Residual,
    after: Residual,
    whole: float,
    is_hidden: bool,
    pairing: Pairing,
) -> Finding:
    first = culprits[0]
    tensors = tuple(dict.fromkeys(index for s in culprits for index in (s.tensor, *s.held)))
    recovered = min(_gain(before, after) / whole, 1)
    accuracy = None if before.accuracy is None or after.accuracy is None else after.accuracy - before.accuracy

    sentences = [first.evidence[0].upper() + first.evidence[1:]]
    if len(culprits) > 1:
        sentences.append(
            f"The same shows in {len(culprits) - 1} more {'places' if culprits[2:] else 'place'}."
        )
    effect = (
        f"Holding {'them' if tensors[1:] else 'it'} in float removes {recovered:.0%} of the output's error"
    )
    if is_hidden:
        effect += " once the other suspects are in float too"
    if accuracy is not None:
        effect += f", and takes the score from {before.accuracy:.3g} to {after.accuracy:.3g}"
    sentences.append(f"{effect}, on {len(before.errors)} samples.")
    remedy = _REMEDIES[first.cause].format(overrides=_overrides(culprits, pairing))
    return Finding(
        first.cause,
        " ".join(sentences),
        remedy,
        first.tensor,
        first.channel,
        first.node,
        tensors,
        recovered,
        accuracy,
    )


def _overrides(culprits: list[Suspect], pairing: Pairing) -> str:
    """Spell out `overrides=` in the reference's numbers, since that is the model to quantize again."""
    nodes = pairing.candidate.model.nodes
    ours = [i for s in culprits for i in (s.held or (() if s.node is None else nodes[s.node].outputs))]
    theirs = list(dict.fromkeys(pairing.tensors[index] for index in ours if index in pairing.tensors))
    entries = [f'{index}: "float"' for index in theirs]
    return "{" + listing(entries, _LISTED) + "}"

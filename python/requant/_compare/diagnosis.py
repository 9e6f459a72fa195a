"""Turns a comparison into findings. Where the candidate is worse there is always one, cause or no cause.

Suspects come from the statistics, at no cost. Each cause is then undone in a rerun, and kept if that helps.
What the known causes leave is traced to the nodes where it enters.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from requant._base.findings import SEVERITIES, Finding, Findings, Severity, worst_first
from requant._base.wording import counted, listing
from requant._compare import suspect as causes
from requant._compare.causes.constants import constant_suspects
from requant._compare.causes.inputs import ignored_inputs, may_ignore_an_input
from requant._compare.causes.normalization import normalization_suspects, normalizations
from requant._compare.causes.options import option_suspects
from requant._compare.causes.ranges import range_suspects
from requant._compare.causes.unexplained import fewest_that_matter, noisiest, places
from requant._compare.harm import Harm, assess
from requant._compare.pairing import Pairing
from requant._compare.remedies import Remedies, Remedy, untested
from requant._compare.slips import check_reference, rescaling_advice
from requant._compare.statistics import Statistics
from requant._compare.subset import Subset
from requant._compare.suspect import Suspect
from requant._compare.trials import NEGLIGIBLE, Residual, Trials
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import is_guessing
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Runner
from requant._lint.lint import target_findings
from requant._model import Graph
from requant._model.masks import masked_tensors

_WORTHWHILE = 0.25  # of the error
_DECISIVE = 0.75  # of the error: needed when a few samples account for the gain, which may then be luck
_SIGMAS = 2
_INCIDENTAL = 0.1  # of a cause's gain: suspects that add less are not named as its beginning
_EXPLAINED = 0.5  # of the error: if the known causes leave more, the rest is traced too
_NOISY, _MOSTLY_NOISE = 0.06, 0.25  # of the output's energy, channel by channel: 12 and 5 dB
_DAMAGED_INPUT_DB = 20
_FEWEST_SAMPLES = 8
# Whatever their effect on this data, these mean that the candidate is another network.
_LEAST_SEVERITY: Mapping[str, Severity] = {
    causes.OTHER_WEIGHTS: "warning",
    causes.OTHER_OPTIONS: "warning",
    causes.IGNORED_INPUT: "error",
}


class _Proof(NamedTuple):
    """Undoing `culprits`, with `background` undone already, takes the error from `before` to `after`."""

    culprits: list[Suspect]
    background: Sequence[Suspect]
    before: Residual
    after: Residual
    rank: float = 0


def diagnose(
    runners: tuple[Runner, Runner],
    pairing: Pairing,
    statistics: Mapping[int, Statistics],
    subset: Subset,
    metric: Metric,
    accuracy: Accuracy,
    subgraph: int,
) -> Findings:
    """Return what is wrong with the check itself, with the candidate and with its target, worst first.

    The models' first subgraph is the one that the user's files number `subgraph`.
    """
    trials = Trials(runners, pairing, subset, metric)
    with np.errstate(all="ignore"):
        findings = list(_Diagnosis(trials, Remedies(trials, subgraph), statistics, accuracy).findings())
    candidate = runners[1]
    return worst_first([*findings, *target_findings(candidate.model, candidate.instance.target)])


class _Diagnosis:
    def __init__(
        self, trials: Trials, remedies: Remedies, statistics: Mapping[int, Statistics], accuracy: Accuracy
    ) -> None:
        self._trials, self._pairing = trials, trials.pairing
        self._statistics, self._accuracy = statistics, accuracy
        self._remedies = remedies
        self._failures: dict[str, ValueError] = {}  # by the cause that could not be tested
        self._harm: Harm | None = None

    def findings(self) -> Iterator[Finding]:
        if slip := check_reference(self._accuracy, self._trials):
            yield slip
        self._harm = assess(self._accuracy, self._statistics, self._trials)
        suspects = self._suspects()
        proofs = sorted(self._proofs(suspects), key=lambda proof: -proof.rank)
        known = [suspect for proof in proofs for suspect in proof.culprits]
        yield from (self._finding(proof, known) for proof in proofs)
        if self._harm and not self._explain_the_error(known):
            yield self._unexplained(self._harm, known)
        for cause, error in self._failures.items():
            first = next(suspect for suspect in suspects if suspect.cause == cause)
            yield Finding(
                "unchecked",
                f"There is a sign of {cause}: {first.evidence} The rerun that would test it failed: {error}.",
                untested(cause).text,
                first.tensor,
                node=first.node,
                severity="warning" if self._harm else "note",
            )
        yield from self._missing_outputs()
        if (count := self._accuracy.samples) < _FEWEST_SAMPLES and not self._harm:
            message = f"Nothing is known beyond {counted(count, 'sample')}, which is too few for a verdict."
            yield Finding("few-samples", message, "Compare on a few hundred samples.", severity="note")

    def _missing_outputs(self) -> Iterator[Finding]:
        if names := list(map(repr, self._pairing.missing_outputs.values())):
            message = f"The candidate has no output to match the reference's {listing(names, 4)}."
            yield Finding("missing-output", message, "Check that the converter kept every output.")

    def _suspects(self) -> list[Suspect]:
        pairing, statistics = self._pairing, self._statistics
        theirs = masked_tensors(Graph(pairing.reference.model.subgraphs[0]))
        masked = [ours for ours in statistics if pairing.tensors[ours] in theirs]
        found = list(normalizations(Graph(pairing.candidate.model.subgraphs[0])))
        inner = {index for normalization in found for index in normalization.tensors[:-1]}
        lost: list[Suspect] = []
        if self._harm or may_ignore_an_input(pairing, statistics, masked):
            lost += ignored_inputs(pairing, statistics, masked, self._trials)
        ranges = list(range_suspects(pairing, statistics, masked, inner))
        spoken_for = {
            operand for s in (*lost, *ranges) if s.cause != causes.OUTLIER for operand in s.constants
        }
        return [
            *lost,
            *option_suspects(pairing),
            *ranges,
            *normalization_suspects(pairing, statistics, found),
            *(s for s in constant_suspects(pairing, statistics) if spoken_for.isdisjoint(s.constants)),
        ]

    # Proof.

    def _proofs(self, suspects: list[Suspect]) -> Iterator[_Proof]:
        if not suspects or not (self._harm or self._may_matter()):
            return
        by_cause: dict[str, list[Suspect]] = {}
        for suspect in suspects:
            by_cause.setdefault(suspect.cause, []).append(suspect)
        for cause, own in by_cause.items():
            try:
                self._trials.without(own)
            except ValueError as error:
                self._failures[cause] = error
        testable = [suspect for suspect in suspects if suspect.cause not in self._failures]
        for cause in [cause for cause in by_cause if cause not in self._failures]:
            try:
                if proof := self._prove(by_cause[cause], [s for s in testable if s.cause != cause]):
                    yield proof
            except ValueError as error:
                self._failures[cause] = error

    def _may_matter(self) -> bool:
        """Whether the statistics leave room for an error that is not negligible in any output's channels."""
        outputs = self._trials.candidate.selected(self._pairing.candidate.model.outputs)
        totals = [self._statistics[tensor.index] for tensor in outputs]
        return any((one.noise > NEGLIGIBLE * one.signal).any() for one in totals)

    def _prove(self, own: list[Suspect], others: list[Suspect]) -> _Proof | None:
        """Undo a cause alone, and also after all the others, since one grave cause can hide another."""
        without = self._trials.without
        backgrounds: list[list[Suspect]] = [[], others]
        rank = sum(without(rest).error - without(rest + own).error for rest in backgrounds)
        if own[0].cause == causes.IGNORED_INPUT:  # it was seen to happen
            return _Proof(own, [], without([]), without(own), np.inf)
        for rest in backgrounds:
            if _is_convincing(without(rest), without(rest + own), without([]).error):
                culprits = self._from_first_culprit(own, rest)
                return _Proof(culprits, rest, without(rest), without(rest + culprits), rank)
        return None

    def _from_first_culprit(self, own: list[Suspect], rest: list[Suspect]) -> list[Suspect]:
        """Drop the leading suspects that make little difference."""
        without = self._trials.without
        best = without(rest + own).error
        allowance = _INCIDENTAL * (without(rest).error - best)
        last = len(own) - 1
        if own[0].cause in (causes.TOO_WIDE, causes.CLIPPING):
            # Bad calibration begins where it first shows, even if that tensor bears it well.
            worst = max(suspect.extent for suspect in own)
            last = next((at for at, suspect in enumerate(own) if 2 * suspect.extent >= worst), last)
        dropped = bisect_left(
            range(1, last + 1), True, key=lambda count: without(rest + own[count:]).error - best > allowance
        )
        return own[dropped:]

    def _explain_the_error(self, known: list[Suspect]) -> bool:
        try:
            return (
                bool(known)
                and self._trials.without(known).error <= _EXPLAINED * self._trials.without([]).error
            )
        except ValueError:
            return False

    # Wording.

    def _finding(self, proof: _Proof, known: list[Suspect]) -> Finding:
        first, *more = proof.culprits
        sentences = [first.evidence[0].upper() + first.evidence[1:]]
        if more:
            sentences.append(f"The same shows in {counted(len(more), 'more place')}.")
        if first.held or first.constants or first.changes:
            sentences.append(self._effect(proof))
        severity = self._severity(first.cause)
        remedy = self._remedies.find(
            proof.culprits, [one for one in known if one not in proof.culprits], proof.after
        )
        if first.cause in (causes.CLIPPING, causes.TOO_WIDE) and (
            advice := rescaling_advice(self._trials, first.tensor)
        ):
            remedy = remedy._replace(text=f"{advice} If it is scaled as in training: {remedy.text}")
        return self._measured(proof, " ".join(sentences), remedy, severity)

    def _unexplained(self, harm: Harm, known: list[Suspect]) -> Finding:
        ranked = noisiest(self._pairing, self._statistics)
        if self._pairing.obstacle or not ranked:
            return self._untraceable(harm, ranked)
        opening = f"{harm.evidence} No known cause {'explains the rest' if known else 'fits'}."
        if not (culprits := fewest_that_matter(ranked, known, self._trials)):
            message = (
                f"{opening} By local SQNR, most error enters at {places(ranked[:1])}. No rerun with nodes in "
                "float brought much back, so the graphs may differ in more than rounding."
            )
            first, remedy = ranked[0], untested(causes.UNEXPLAINED).text
            return Finding(
                first.cause, message, remedy, first.tensor, node=first.node, severity=harm.severity
            )
        without = self._trials.without
        proof = _Proof(culprits, known, without(known), without([*known, *culprits]))
        message = f"{opening} By local SQNR, the error enters at {places(culprits)}. {self._effect(proof)}"
        return self._measured(
            proof, message, self._remedies.find(culprits, known, proof.after), harm.severity
        )

    def _untraceable(self, harm: Harm, inputs: list[Suspect]) -> Finding:
        """Without layers to compare, only the damage to the inputs themselves shows."""
        reason = self._pairing.obstacle or "no layer could be measured"
        message = f"{harm.evidence} Where the error enters cannot be told, since {reason}."
        remedy = (
            "Compare the candidate with the float model that it was made from, or alone, to see its layers."
        )
        if inputs and -inputs[0].extent < _DAMAGED_INPUT_DB:
            message += f" Much is lost in rounding and clipping {places(inputs[:1])}."
            remedy = " ".join(filter(None, [rescaling_advice(self._trials, inputs[0].tensor), remedy]))
        return Finding(causes.UNEXPLAINED, message, remedy, severity=harm.severity)

    def _measured(self, proof: _Proof, message: str, remedy: Remedy, severity: Severity) -> Finding:
        first, before, after = proof.culprits[0], proof.before.score, proof.after.score
        sign = 1 if self._accuracy.higher_is_better else -1
        return Finding(
            first.cause,
            message,
            remedy.text,
            first.tensor,
            first.channel,
            first.node,
            _tensors(proof.culprits),
            self._recovered(proof),
            None if before is None or after is None else sign * (after - before),
            severity=severity,
            settings=remedy.settings,
        )

    def _recovered(self, proof: _Proof) -> float:
        whole = self._trials.without([]).error
        return min(max((proof.before.error - proof.after.error) / whole, 0), 1) if whole else 0

    def _effect(self, proof: _Proof) -> str:
        count = len(_tensors(proof.culprits))
        action = f"Holding {'it' if count == 1 else f'{count} tensors'} in float"
        if proof.culprits[0].cause in (causes.OTHER_WEIGHTS, causes.OTHER_OPTIONS):
            action = "Restoring the reference's"
        effect = f"{action} removes {self._recovered(proof):.0%} of the output's error"
        if proof.background:
            effect += " once the other suspects are undone too"
        if proof.before.score is None or proof.after.score is None:
            return f"{effect}, on {self._trials.extent}."
        scores = proof.before.score, proof.after.score, self._trials.baseline.score
        before, after, best = (format(score, self._accuracy.format) for score in scores)
        return (
            f"{effect}, and takes the score from {before} to {after}, on {self._trials.extent}, where the "
            f"reference has {best}."
        )

    def _severity(self, cause: str) -> Severity:
        """A cause is as grave as the harm. Reruns weigh channels alike, and may see what totals hide."""
        error = self._trials.without([]).error
        is_scored = self._accuracy.drop is not None and not is_guessing(self._accuracy)
        seen: Severity = (
            "error" if error > _MOSTLY_NOISE and not is_scored else "warning" if error > _NOISY else "note"
        )
        grades = (seen, self._harm.severity if self._harm else "note", _LEAST_SEVERITY.get(cause, "note"))
        return min(grades, key=SEVERITIES.index)


def _is_convincing(before: Residual, after: Residual, whole: float) -> bool:
    gain = before.error - after.error
    is_broad = gain >= _SIGMAS * np.linalg.norm(before.errors - after.errors)
    return gain >= max(NEGLIGIBLE, whole * (_WORTHWHILE if is_broad else _DECISIVE))


def _tensors(suspects: Sequence[Suspect]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(index for suspect in suspects for index in (suspect.tensor, *suspect.held)))

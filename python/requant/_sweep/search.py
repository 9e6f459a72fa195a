"""The search behind `tune`: options that cost nothing at run time, then int16, then float.

On a few hundred samples, accuracy moves by chance as much as by merit. So it only says whether a model is
within the budget, and the output's SQNR, which is steady, ranks models and tensors.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from requant._base.progress import with_progress
from requant._model import Model
from requant._quantize.calibration import Calibration
from requant._quantize.quantizer import Quantizer
from requant._sweep.baseline import Baseline
from requant._sweep.grid import QUANTIZE_DEFAULTS
from requant._sweep.result import Result
from requant._sweep.samples import spread
from requant._sweep.sensitivity import TensorProbe, overriding, rounded_tensors
from requant._sweep.thread_warnings import collected_warnings
from requant._targets.registry import Target

_RANGES = ("mse", "percentile:99.99", "percentile:99.9", "kl", "moving_average")
_RANKING_SAMPLES = 128
# Of the samples whose class changes, some become right and some wrong. A drop below this fraction of those
# samples is put down to luck, and would not hold on other data.
_LEAST_NET_LOSS = 0.2
_NEGLIGIBLE_DB = 0.2
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Candidate:
    """Calibration samples to drop, three options of `quantize`, and tensors to lift to a wider type."""

    dropped: tuple[int, ...] = ()
    equalize: bool = QUANTIZE_DEFAULTS["equalize"]
    ranges: str = QUANTIZE_DEFAULTS["ranges"]
    bias_correction: bool = QUANTIZE_DEFAULTS["bias_correction"]
    int16s: tuple[int, ...] = ()
    floats: tuple[int, ...] = ()


class Trial(NamedTuple):
    """A candidate, and how it did on the samples searched."""

    candidate: Candidate
    result: Result


def loss(result: Result) -> float:
    """Return the drop or, without labels, the fraction of samples whose class changed. NaN for a failure."""
    return 1 - result.agreement if math.isnan(result.drop) else result.drop


class Search:
    """One search. `fixed` holds the user's options, which no candidate changes."""

    def __init__(
        self,
        baseline: Baseline,
        calibration: Calibration,
        fixed: Mapping[str, Any],
        max_drop: float,
        target: Target | None,
        threads: int | None,
    ) -> None:
        self._baseline, self._fixed, self._max_drop = baseline, fixed, max_drop
        self._target, self._threads = target, threads
        self._calibrations: dict[tuple[int, ...], Calibration] = {(): calibration}
        self.trials: dict[Candidate, Trial] = {}

    def run(self, types: Set[str]) -> Trial:
        """Return the cheapest trial that is within the budget or, failing that, the most faithful."""
        best = self._best_without_lifting()
        if self.passes(best) or not types:
            return best
        start = best.candidate
        ranked, activations = self._rank(start)
        if "int16" not in types or self._fixed.get("activations") == "int16":
            activations = ()
        widest = self._try(replace(start, int16s=activations))
        if not self.passes(widest) and "float" in types:
            base = widest.candidate if widest.result.error is None else start
            widest = self._fewest_lifts(lambda floats: replace(base, floats=floats), ranked, 1) or widest
        if self.passes(widest):
            base = widest.candidate
            return self._fewest_lifts(lambda int16s: replace(base, int16s=int16s), base.int16s, 0) or widest
        return self._best(self.passes)

    def allows(self, drop: float) -> bool:
        """Whether `drop` is within the budget."""
        return drop <= self._max_drop + _ROUNDING

    def passes(self, trial: Trial) -> bool:
        """Whether a trial is within the budget, and not by luck alone."""
        changed = 1 - trial.result.agreement if self._baseline.metric.follows_top_class else 0
        is_lucky = _LEAST_NET_LOSS * changed > max(self._max_drop, 0) + 1 / len(self._baseline.samples)
        return self.allows(loss(trial.result)) and not is_lucky

    def calibration_of(self, candidate: Candidate) -> Calibration:
        """Return the calibration without the samples that `candidate` drops."""
        if candidate.dropped not in self._calibrations:
            self._calibrations[candidate.dropped] = self._calibrations[()].without(candidate.dropped)
        return self._calibrations[candidate.dropped]

    def settings_of(self, candidate: Candidate) -> dict[str, Any]:
        """Return the arguments of `quantize` that were given, or differ from its defaults."""
        free = {name: getattr(candidate, name) for name in ("equalize", "ranges", "bias_correction")}
        settings = {name: value for name, value in free.items() if value != QUANTIZE_DEFAULTS[name]}
        settings |= self._fixed
        if candidate.int16s or candidate.floats:
            lifts = dict.fromkeys(candidate.int16s, "int16"), dict.fromkeys(candidate.floats, "float")
            settings["overrides"] = overriding(*lifts, self._fixed.get("overrides"))
        return settings

    def _best_without_lifting(self) -> Trial:
        first = Candidate()
        with collected_warnings():  # but not errors, which here are the user's to mend
            result = self._baseline.measure(self._build(first), self._target, self._threads).result()
        if math.isnan(result.agreement) and not self._baseline.samples.labelled:
            raise ValueError("the first output is not class scores, so tune needs labels and a metric")
        best = self.trials[first] = Trial(first, result)
        if self.passes(best) and self.allows(result.drop_high):
            return best
        outliers = tuple(self._calibrations[()].outliers())
        # Outlying samples and uneven channels can each ruin a model alone, so try both cures at once too.
        rounds: list[list[dict[str, Any]]] = [
            [{"dropped": outliers}, {"equalize": True}, {"dropped": outliers, "equalize": True}],
            [{"ranges": ranges} for ranges in _RANGES],
            [{"equalize": False}, {"equalize": True}],
            [{"bias_correction": True}],
        ]
        for changes in rounds:
            base = self._best(lambda _: True).candidate
            for change in _with_bar([c for c in changes if self._fixed.keys().isdisjoint(c)], "tune"):
                self._try(replace(base, **change))
        return self._best(self.passes)

    def _rank(self, candidate: Candidate) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Return the rounded tensors, the most harmful first, and the activations among them."""
        baseline, quantized = self._baseline, self._build(candidate)
        if (count := len(baseline.samples)) > _RANKING_SAMPLES:
            few = baseline.samples.where(spread(count, _RANKING_SAMPLES / count))
            baseline = Baseline(baseline.model, few, baseline.metric, self._threads)
        probe = TensorProbe(
            baseline, self.calibration_of(candidate), self.settings_of(candidate), None, self._threads
        )
        indices = _with_bar(rounded_tensors(baseline.model, quantized), "sensitivity")
        alone = {index: _sqnr_or_worst(probe.run(("only", index))) for index in indices}
        ranked = tuple(sorted(alone, key=alone.__getitem__))
        return ranked, tuple(index for index in ranked if quantized.tensors[index].data is None)

    def _fewest_lifts(
        self, lifting: Callable[[tuple[int, ...]], Candidate], ranked: tuple[int, ...], least: int
    ) -> Trial | None:
        """Return the passing trial that lifts the shortest prefix of `ranked`, by exponential search."""
        low, high, found = least, len(ranked) + 1, None  # the answer lies in [low, high)
        while low < high:
            doubled = max(2 * (low - 1), low)  # twice the last count that failed
            count = min(doubled, (low + high) // 2)
            candidate = lifting(ranked[:count])
            if self._is_all_float(candidate):
                high = count
            elif self.passes(trial := self._try(candidate)):
                high, found = count, trial
            else:
                low = count + 1
        return found

    def _is_all_float(self, candidate: Candidate) -> bool:
        """Whether no layer is left that computes on codes. That would meet any budget, and help nobody."""
        if not candidate.floats:
            return False
        lifted, whole = self._build(candidate), self._build(replace(candidate, int16s=(), floats=()))
        rounded = rounded_tensors(self._baseline.model, whole)
        weights = [index for index in rounded if whole.tensors[index].data is not None]
        return set(weights or rounded).isdisjoint(rounded_tensors(self._baseline.model, lifted))

    def _try(self, candidate: Candidate) -> Trial:
        if candidate not in self.trials:
            result = self._baseline.attempt(lambda: self._build(candidate), self._target, self._threads)
            self.trials[candidate] = Trial(candidate, result)
        return self.trials[candidate]

    def _build(self, candidate: Candidate) -> Model:
        quantizer = Quantizer(self._baseline.model, self.calibration_of(candidate))
        return quantizer.convert(**self.settings_of(candidate)).model

    def _best(self, preferred: Callable[[Trial], bool]) -> Trial:
        """Return the most faithful trial. Of near equals that is the earliest, which changes least."""
        trials = list(filter(preferred, self.trials.values())) or list(self.trials.values())
        top = max(_sqnr_or_worst(trial.result) for trial in trials)
        return next(trial for trial in trials if _sqnr_or_worst(trial.result) >= top - _NEGLIGIBLE_DB)


def _sqnr_or_worst(result: Result) -> float:
    return -math.inf if math.isnan(result.sqnr_db) else result.sqnr_db


def _with_bar(items: Sequence[Any], title: str) -> Iterable[Any]:
    return with_progress(items, len(items), title, "model", lambda _: 1)

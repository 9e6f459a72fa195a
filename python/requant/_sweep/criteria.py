"""Which trials of `tune` are good enough, and which of them is the best.

On a few hundred samples, accuracy moves by chance as much as by merit. So it only says whether a model is
within the budget, and the output's SQNR, which is steady, ranks the models that are.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from requant._sweep.budget import Budget
from requant._sweep.result import Result
from requant._sweep.trials import Trial

NEGLIGIBLE_DB = 0.2
_LEAST_MARGIN_DB = 1
# Of the samples whose class changes, some become right and some wrong. A drop below this fraction of those
# samples is put down to luck, and would not hold on other data.
_LEAST_NET_LOSS = 0.2
_ERRORS_IN_INTERVAL = 2 * 1.96


def negligible_bytes(size: float) -> float:
    """Return the difference from a file of `size` that does not count: 1%, or a line of its metadata."""
    return max(size / 100, 256)


@dataclass(frozen=True)
class Criteria:
    """Holds trials on `samples` samples to `budget`. `follows_top_class` is that of the metric.

    If the caller `wants_int4`, 4 bits throughout need no margin of safety.
    """

    budget: Budget
    samples: int
    follows_top_class: bool
    wants_int4: bool

    def passes(self, trial: Trial) -> bool:
        """Whether the quality is within the limits, and not by luck alone."""
        result, max_drop = trial.result, self.budget.max_drop
        is_lucky = max_drop is not None and self._least_loss(result) > max(max_drop, 0) + 1 / self.samples
        return not (result.error or is_lucky) and self._allows(
            result.loss, result.sqnr_db - _margin_db(result) / 2
        )

    def is_safe(self, trial: Trial) -> bool:
        """Whether it passes by a standard error.

        A model that is shrunk until it only just passes would miss on other samples half the time.
        """
        result = trial.result
        if math.isnan(result.drop):
            error = math.sqrt(result.loss * self.samples + 1) / self.samples  # of a count of rare events
        else:
            error = (result.drop_high - result.drop_low) / _ERRORS_IN_INTERVAL
        likely = max(result.loss, self._least_loss(result))
        return self.passes(trial) and self._allows(likely + error, result.sqnr_db - _margin_db(result))

    def is_certain(self, trial: Trial) -> bool:
        """Whether it passes with the whole interval of its drop."""
        result = trial.result
        return self.passes(trial) and self._allows(result.drop_high, result.sqnr_db - _margin_db(result))

    def accepts(self, trial: Trial) -> bool:
        """Whether it passes. One that gives up quality only to be smaller must be safe too."""
        is_as_asked = self.wants_int4 and trial.candidate.is_narrowest
        return self.is_safe(trial) if trial.candidate.is_shrunk and not is_as_asked else self.passes(trial)

    def choose(self, tried: Iterable[Trial]) -> Trial:
        """Return the smallest trial that is within the budget or, failing that, the most faithful."""
        trials = [trial for trial in tried if not trial.result.error]
        fewest_misses = min(len(self.budget.missed_cost(trial.result)) for trial in trials)
        rivals = [trial for trial in trials if len(self.budget.missed_cost(trial.result)) == fewest_misses]
        if self.budget.limits_quality and (accepted := list(filter(self.accepts, rivals))):
            least = min(trial.size for trial in accepted)
            smallest = [trial for trial in accepted if trial.size <= least + negligible_bytes(least)]
            rivals = [trial for trial in smallest if _lifts(trial) == min(map(_lifts, smallest))]
        chosen = self.most_faithful(rivals)
        while better := [trial for trial in trials if self._is_plain(trial) and self._beats(trial, chosen)]:
            chosen = self.most_faithful(better)
        return chosen

    def most_faithful(self, trials: Sequence[Trial]) -> Trial:
        """Return the trial of the highest SQNR, among those that pass if any do.

        Of near equals that is the earliest, which changes least.
        """
        trials = list(filter(self.passes, trials)) or trials
        top = max(trial.result.fidelity for trial in trials)
        return next(trial for trial in trials if trial.result.fidelity >= top - NEGLIGIBLE_DB)

    def _allows(self, loss: float, sqnr_db: float) -> bool:
        return not self.budget.missed_quality(loss, sqnr_db)

    def _least_loss(self, result: Result) -> float:
        return _LEAST_NET_LOSS * (1 - result.agreement) if self.follows_top_class else -math.inf

    def _is_plain(self, trial: Trial) -> bool:
        """Whether a trial has one width of weights throughout. If it is shrunk, it must also pass."""
        candidate = trial.candidate
        if candidate.is_shrunk:
            is_uniform = candidate.is_narrowest or not candidate.int4s
            return is_uniform and not any(_lifts(trial)) and self.passes(trial)
        return not candidate.floats

    def _beats(self, trial: Trial, other: Trial) -> bool:
        """Whether `trial` is smaller and scores better, and misses no limit that `other` keeps."""
        ours, theirs = trial.result, other.result
        is_better = ours.sqnr_db > theirs.sqnr_db if math.isnan(ours.loss) else ours.loss < theirs.loss
        is_within = set(self.budget.missed(ours)) <= set(self.budget.missed(theirs))
        return trial.size < other.size and is_better and is_within


def _margin_db(result: Result) -> float:
    """Return the standard error of the gap between this SQNR and that on as many other samples."""
    return max(_LEAST_MARGIN_DB, math.sqrt(2) * result.sqnr_error_db)


def _lifts(trial: Trial) -> tuple[int, int]:
    return len(trial.candidate.floats), len(trial.candidate.int16s)

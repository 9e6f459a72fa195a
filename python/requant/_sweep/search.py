"""The search behind `tune`: how far up the ladder of 4 bits, 8 bits, int16 and float each layer must go.

It starts on the 8-bit rung, with the options that cost nothing at run time. If that misses the budget, it
lifts the most harmful tensors. If there is room, it gives 4 bits to the layers that do least harm for each
byte that they save.

On a few hundred samples, accuracy moves by chance as much as by merit. So it only says whether a model is
within the budget, and the output's SQNR, which is steady, ranks models and tensors.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace
from typing import Any

from requant._sweep.budget import Budget, loss
from requant._sweep.candidates import Candidate, Candidates
from requant._sweep.tensors import first_use, rounded_tensors
from requant._sweep.trials import Trial, Trials, sqnr_or_worst, with_bar

_RANGES = ("mse", "percentile:99.99", "percentile:99.9", "kl", "moving_average")
_NEGLIGIBLE_DB = 0.2
_NEGLIGIBLE_SIZE, _NEGLIGIBLE_BYTES = 0.01, 256  # a fraction of a file, and a line of its metadata
_MOST_GROUPS = 96  # a larger model's tensors are ranked and lifted in runs of neighbours


class Search:
    """One search, on `samples` samples. If it `wants_int4`, 4 bits throughout need no safety margin."""

    def __init__(
        self,
        candidates: Candidates,
        trials: Trials,
        budget: Budget,
        samples: int,
        *,
        follows_top_class: bool,
        wants_int4: bool,
    ) -> None:
        self._candidates, self._trials, self._budget = candidates, trials, budget
        self._narrowable: tuple[int, ...] = ()
        self._evidence, self._wants_int4 = (samples, follows_top_class), wants_int4

    def run(self, first: Trial, types: Set[str]) -> None:
        """Make the trials that follow the `first`. Tensors may be lifted to `types`."""
        if not (self._budget.limits_quality and self.passes(first) and self._budget.is_certain(first.result)):
            self._try_free_options(first)
        start = plain = self._most_faithful(self._trials.done.values(), self.passes)
        if not self.passes(plain) and types:
            start = self._lift(plain, types) or plain
        has_room = self._budget.limits_quality and self._is_safe(start)
        if has_room or self._wants_int4 or not self._budget.affords(start.result):
            self._narrow(start)

    def passes(self, trial: Trial) -> bool:
        """Whether a trial's quality is within the budget, and not by luck alone."""
        return trial.result.error is None and self._budget.passes(trial.result, *self._evidence)

    def choice(self) -> Trial:
        """Return the smallest trial that is within the budget or, failing that, the most faithful."""
        trials = [trial for trial in self._trials.done.values() if trial.result.error is None]
        affordable = [trial for trial in trials if self._budget.affords(trial.result)] or trials
        sound = list(filter(self._is_sound, affordable)) if self._budget.limits_quality else []
        if sound:
            least = min(map(_size, sound))
            limit = least + max(least * _NEGLIGIBLE_SIZE, _NEGLIGIBLE_BYTES)
            smallest = [trial for trial in sound if _size(trial) <= limit]
            chosen = self._most_faithful(smallest, lambda t: _lifts(t) == min(map(_lifts, smallest)))
        else:
            chosen = self._most_faithful(affordable, self.passes)
        while better := [trial for trial in trials if self._is_plain(trial) and self._beats(trial, chosen)]:
            chosen = self._most_faithful(better, self.passes)
        return chosen

    def _try_free_options(self, first: Trial) -> None:
        calibration, best = self._candidates.quantizer(first.candidate).calibration, first.candidate
        if calibration and self._candidates.has_static_activations:
            outliers = tuple(calibration.outliers())
            # Outlying samples and uneven channels can each ruin a model alone, so try both cures at once too.
            best = self._improved(
                best,
                [{"dropped": outliers}, {"equalize": True}, {"dropped": outliers, "equalize": True}],
                [{"ranges": ranges} for ranges in _RANGES],
                [{"equalize": False}, {"equalize": True}],
                [{"bias_correction": True}],
            )
        if not self.passes(self._trials.run(best)):
            self._trials.run(self._improved(best, [{"rounding": "gptq"}]))

    def _improved(self, best: Candidate, *rounds: list[dict[str, Any]]) -> Candidate:
        """Return the candidate that greedy ascent reaches, taking at most one change from each round."""
        for changes in map(self._candidates.free, rounds):
            rivals = [best, *(replace(best, **change) for change in changes)]
            if len(set(rivals)) > 1:
                scores = {rival: self._trials.screen(rival) for rival in with_bar(rivals, "tune")}
                best = next(
                    rival for rival in rivals if scores[rival] >= max(scores.values()) - _NEGLIGIBLE_DB
                )
        return best

    def _lift(self, start: Trial, types: Set[str]) -> Trial | None:
        """Return the passing trial with the fewest tensors in float, and then the fewest in int16."""
        source, base = self._candidates.source, start.candidate
        rounded = rounded_tensors(source, self._candidates.convert(base).model)
        rounded.sort(key=lambda index: first_use(source, index))
        length = max(math.ceil(len(rounded) / _MOST_GROUPS), 1)
        noises = self._trials.noises(
            base, (tuple(rounded[i : i + length]) for i in range(0, len(rounded), length))
        )
        ranked = sorted(noises, key=lambda group: -noises[group])
        activations = [
            own for group in ranked if (own := tuple(itertools.filterfalse(source.is_constant, group)))
        ]
        if "int16" not in types or self._candidates.fixed.get("activations") == "int16":
            activations = []
        widest = self._trials.run(replace(base, int16s=_joined(activations)))
        if not self.passes(widest) and "float" in types:
            # An int16 layer has the same weights, but a float one has four times their bytes.
            price = {
                group: _size(start) * _NEGLIGIBLE_SIZE + 3 * self._weights_near(group) for group in ranked
            }
            ranked.sort(key=lambda group: -noises[group] / price[group])
            wide = widest.candidate if sqnr_or_worst(widest.result) >= sqnr_or_worst(start.result) else base
            widest = self._fewest_lifts(lambda floats: replace(wide, floats=floats), ranked, 1) or widest
        if not self.passes(widest):
            return None
        passing = widest.candidate
        if passing.int16s:
            return (
                self._fewest_lifts(lambda int16s: replace(passing, int16s=int16s), activations, 0) or widest
            )
        return widest

    def _weights_near(self, group: tuple[int, ...]) -> int:
        """Count the constant values that are read by the nodes which lifting these tensors lifts."""
        source = self._candidates.source
        read = {index for node in source.holders(list(group)) for index in source.float_operands(node)}
        return sum(source.constant(index).size for index in filter(source.is_constant, read))

    def _fewest_lifts(
        self, lifting: Callable[[tuple[int, ...]], Candidate], ranked: Sequence[tuple[int, ...]], least: int
    ) -> Trial | None:
        """Return the passing trial that lifts the shortest prefix of `ranked`, by exponential search."""
        low, high, found = least, len(ranked) + 1, None  # the answer lies in [low, high)
        while low < high:
            doubled = max(2 * (low - 1), low)  # twice the last count that failed
            count = min(doubled, (low + high) // 2)
            candidate = lifting(_joined(ranked[:count]))
            if self._candidates.is_all_float(candidate):
                high = count
            elif self.passes(trial := self._trials.run(candidate)):
                high, found = count, trial
            else:
                low = count + 1
        return found

    def _narrow(self, start: Trial) -> None:
        """Try 4 bits throughout, and then bisect for the most bytes that can safely be saved."""
        savings = self._candidates.narrowable(start.candidate)
        if not savings:
            return
        self._narrowable = tuple(savings)
        whole = replace(start.candidate, int4s=self._narrowable, rounding="nearest")
        nearest = self._improved(
            whole, [{"ranges": "mse"}], [{"bias_correction": True}], [{"equalize": True}]
        )
        # GPTQ clips weights and corrects biases itself.
        fitted = self._improved(replace(whole, equalize=nearest.equalize), [{"rounding": "gptq"}])
        narrowest = self._trials.run(max(nearest, fitted, key=self._trials.screen))
        if self._budget.limits_quality and self._is_sound(narrowest):
            for change in self._candidates.free([{"equalize": False}]):  # whose factors the file records
                self._trials.run(replace(narrowest.candidate, **change))
            return
        if narrowest.result.error:
            return
        noises = self._trials.noises(nearest, [(index,) for index in savings])
        order = sorted(savings, key=lambda index: noises[index,] / max(savings[index], 1))
        saved = [0, *itertools.accumulate(savings[index] for index in order)]

        def narrowing(count: int) -> Trial:
            int4s = set(order[:count])
            return self._trials.run(
                replace(narrowest.candidate, int4s=tuple(i for i in savings if i in int4s))
            )

        low, high = 0, len(order)  # as far as is known, `low` layers are safe to narrow and `high` are not
        if (limit := self._budget.max_size) is not None and _size(narrowest) <= limit < _size(start):
            low = bisect.bisect_left(saved, _size(narrowest) + saved[-1] - limit)
            while not self._budget.affords(narrowing(low).result) and low < high:  # short by some padding
                low += 1
            start = narrowing(low)
        if not (self._budget.limits_quality and self._is_safe(start)):
            return
        while saved[max(high - 1, low)] - saved[low] > _NEGLIGIBLE_SIZE * _size(narrowest):
            middle = min(range(low + 1, high), key=lambda n: abs(2 * saved[n] - saved[low] - saved[high]))
            low, high = (middle, high) if self._is_safe(narrowing(middle)) else (low, middle)

    def _is_safe(self, trial: Trial) -> bool:
        return self.passes(trial) and self._budget.is_safe(trial.result, *self._evidence)

    def _is_sound(self, trial: Trial) -> bool:
        """Whether a trial passes. One that gives up quality only to be smaller must do so with a margin."""
        is_as_asked = self._wants_int4 and trial.candidate.int4s == self._narrowable
        return self.passes(trial) if is_as_asked or not trial.candidate.int4s else self._is_safe(trial)

    def _is_plain(self, trial: Trial) -> bool:
        """Whether one type serves all the layers of a trial, or nothing but int16 sets some apart."""
        if trial.candidate.int4s:
            return trial.candidate.int4s == self._narrowable and self.passes(trial) and not any(_lifts(trial))
        return not trial.candidate.floats

    def _beats(self, trial: Trial, other: Trial) -> bool:
        """Whether `trial` is smaller and scores better, and misses no limit that `other` keeps."""
        ours, theirs = trial.result, other.result
        is_better = ours.sqnr_db > theirs.sqnr_db if math.isnan(loss(ours)) else loss(ours) < loss(theirs)
        is_within = set(self._budget.missed(ours)) <= set(self._budget.missed(theirs))
        return _size(trial) < _size(other) and is_better and is_within

    @staticmethod
    def _most_faithful(trials: Iterable[Trial], preferred: Callable[[Trial], bool]) -> Trial:
        """Return the trial of the highest SQNR. Of near equals that is the earliest, which changes least."""
        trials = list(trials)
        trials = list(filter(preferred, trials)) or trials
        top = max(sqnr_or_worst(trial.result) for trial in trials)
        return next(trial for trial in trials if sqnr_or_worst(trial.result) >= top - _NEGLIGIBLE_DB)


def _size(trial: Trial) -> float:
    return math.inf if trial.result.size_bytes is None else trial.result.size_bytes


def _lifts(trial: Trial) -> tuple[int, int]:
    return len(trial.candidate.floats), len(trial.candidate.int16s)


def _joined(groups: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(itertools.chain.from_iterable(groups))

"""The search behind `tune`: how far up the ladder of 4 bits, 8 bits, int16 and float each layer must go.

It starts on the 8-bit rung, with the options that cost nothing at run time. If that misses the budget, it
lifts the most harmful tensors. If there is room, it narrows to 4 bits the layers that do least harm for each
byte that they save. Last, it tries the forms off the ladder that would be smaller still. It only makes
trials: `Criteria.choose` then picks among them all.
"""

import bisect
import itertools
import math
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from typing import Any

from requant._sweep.candidates import Candidate, Candidates
from requant._sweep.criteria import NEGLIGIBLE_DB, Criteria, negligible_bytes
from requant._sweep.tensors import Group, first_use, is_selectable, rounded_tensors
from requant._sweep.trials import Trial, Trials, with_bar

_RANGES = ("mse", "percentile:99.99", "percentile:99.9", "kl", "moving_average")
_FAITHFUL_DB = 30  # noise of a thousandth moves no score, and is lost beside that of 4-bit weights
_MOST_GROUPS = 96  # a larger model's tensors are ranked and lifted in runs of neighbours
# These give up integer activations everywhere, so they are tried only if float layers enlarge a file so much.
_FLOAT_FORMS = (
    Candidate(activations="dynamic"),
    Candidate(activations="float"),
    Candidate(activations="float", weights="float16"),
)
_TOLERATED_GROWTH = 1.1


class Search:
    """One search, whose trials collect in `trials.done`."""

    def __init__(self, candidates: Candidates, trials: Trials, criteria: Criteria) -> None:
        self._candidates, self._trials = candidates, trials
        self._criteria, self._budget = criteria, criteria.budget

    def run(self, first: Trial, types: Set[str]) -> None:
        """Make the trials that follow the `first`. Tensors may be lifted to `types`."""
        criteria, budget = self._criteria, self._budget
        is_faithful = criteria.passes(first) and first.result.sqnr_db >= _FAITHFUL_DB
        if not (criteria.is_certain(first) if budget.min_sqnr_db is not None else is_faithful):
            self._try_free_options(first.candidate)
        start = unlifted = criteria.most_faithful(list(self._trials.done.values()))
        if not criteria.passes(start) and types:
            start = self._lift(start, types) or start
        has_room = budget.limits_quality and criteria.is_safe(start)
        if has_room or criteria.wants_int4 or "max_size" in budget.missed_cost(start.result):
            self._narrow(start)
        if start is unlifted and (has_room or "max_size" in budget.missed_cost(start.result)):
            # In a narrow layer, the scales of the channels take more room than the weights.
            self._try_if_smaller(replace(start.candidate, weights="per_tensor"))
        is_bloated = start.candidate.floats and start.size > _TOLERATED_GROWTH * first.size
        if is_bloated and "activations" not in self._candidates.fixed:
            for form in _FLOAT_FORMS:
                self._try_if_smaller(form)

    def _try_if_smaller(self, candidate: Candidate) -> None:
        """Run a candidate, unless its file is no smaller than that of the best trial so far."""
        best = self._criteria.choose(self._trials.done.values())
        if self._candidates.size_bytes(candidate) < best.size - negligible_bytes(best.size):
            self._trials.run(candidate)

    def _try_free_options(self, best: Candidate) -> None:
        calibration = self._candidates.quantizer(best).calibration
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
        if not self._criteria.passes(self._trials.run(best)):
            self._trials.run(self._improved(best, [{"rounding": "gptq"}]))

    def _improved(self, best: Candidate, *rounds: list[dict[str, Any]]) -> Candidate:
        """Return the candidate that greedy ascent reaches, taking at most one change from each round."""
        for changes in map(self._candidates.permitted, rounds):
            rivals = [best, *(replace(best, **change) for change in changes)]
            if len(set(rivals)) > 1:
                scores = {rival: self._trials.screen(rival) for rival in with_bar(rivals, "tune")}
                best = next(one for one in rivals if scores[one] >= max(scores.values()) - NEGLIGIBLE_DB)
        return best

    def _lift(self, start: Trial, types: Set[str]) -> Trial | None:
        """Return the passing trial with the fewest tensors in float, and then the fewest in int16."""
        candidates, passes, base = self._candidates, self._criteria.passes, start.candidate
        noises = self._trials.noises(base, self._groups(base))
        ranked = sorted(noises, key=lambda group: -noises[group])

        activations: list[Group] = []
        if "int16" in types and candidates.fixed.get("activations") != "int16":
            is_constant = candidates.source.is_constant
            activations = [own for one in ranked if (own := tuple(itertools.filterfalse(is_constant, one)))]
            wide_enough = candidates.widenable(base, _joined(activations))
            activations = [own for one in activations if (own := tuple(i for i in one if i in wide_enough))]
            activations = self._within_arena(base, "int16s", activations)
        widest = self._trials.run(replace(base, int16s=_joined(activations)))

        lifted = widest if passes(widest) else None
        if not lifted and "float" in types:
            # An int16 layer has the same weights, but a float one has four times their bytes.
            price = {one: negligible_bytes(start.size) + 3 * candidates.weights_near(one) for one in ranked}
            ranked.sort(key=lambda group: -noises[group] / price[group])
            wide = widest.candidate if widest.result.fidelity >= start.result.fidelity else base
            lifted = self._fewest(wide, "floats", self._within_arena(wide, "floats", ranked), least=1)
        if lifted and lifted.candidate.int16s:
            return self._fewest(lifted.candidate, "int16s", activations, least=0) or lifted
        return lifted

    def _groups(self, candidate: Candidate) -> list[Group]:
        """Return the tensors that a candidate rounds, each alone or in runs of neighbours."""
        source = self._candidates.source
        rounded = rounded_tensors(source, self._candidates.convert(candidate).model)
        rounded = sorted((i for i in rounded if is_selectable(source, i)), key=lambda i: first_use(source, i))
        length = max(math.ceil(len(rounded) / _MOST_GROUPS), 1)
        return [tuple(rounded[i : i + length]) for i in range(0, len(rounded), length)]

    def _fewest(self, base: Candidate, rung: str, ranked: Sequence[Group], least: int) -> Trial | None:
        """Return the passing trial with the shortest prefix of `ranked` on a rung, by exponential search."""
        low, high, found = least, len(ranked) + 1, None  # the answer lies in [low, high)
        while low < high:
            doubled = max(2 * (low - 1), low)  # twice the last count that failed
            count = min(doubled, (low + high) // 2)
            candidate = _on_rung(base, rung, ranked[:count])
            if self._candidates.is_all_float(candidate):
                high = count
            elif self._criteria.passes(trial := self._trials.run(candidate)):
                high, found = count, trial
            else:
                low = count + 1
        return found

    def _within_arena(self, base: Candidate, rung: str, ranked: Sequence[Group]) -> list[Group]:
        """Return the groups that can go to a rung one after another, and not outgrow the arena's limit."""
        if self._budget.max_arena is None:
            return list(ranked)
        limit, kept = max(self._budget.max_arena, self._candidates.arena_bytes(base)), list[Group]()
        for group in ranked:
            self._trials.require_time()
            if self._candidates.arena_bytes(_on_rung(base, rung, [*kept, group])) <= limit:
                kept.append(group)
        return kept

    def _narrow(self, start: Trial) -> None:
        """Try 4 bits throughout and, if that is too much, for some layers."""
        savings = self._candidates.narrowable(start.candidate)
        # TFLite Micro unpacks 4-bit weights into the arena.
        layers = self._within_arena(start.candidate, "int4s", [(index,) for index in savings])
        if not layers:
            return
        plain = replace(start.candidate, int4s=_joined(layers), is_narrowest=True, rounding="nearest")
        nearest = self._improved(
            plain, [{"ranges": "mse"}], [{"bias_correction": True}], [{"equalize": True}]
        )
        # GPTQ clips weights and corrects biases itself.
        fitted = self._improved(replace(plain, equalize=nearest.equalize), [{"rounding": "gptq"}])
        narrowest = self._trials.run(max(nearest, fitted, key=self._trials.screen))
        if self._budget.limits_quality and self._criteria.accepts(narrowest):
            for change in self._candidates.permitted([{"equalize": False}]):  # whose factors take room
                self._trials.run(replace(narrowest.candidate, **change))
        elif not narrowest.result.error:
            noises = self._trials.noises(nearest, layers)
            order = sorted(plain.int4s, key=lambda index: noises[index,] / max(savings[index], 1))
            self._narrow_some(start, narrowest, {index: savings[index] for index in order})

    def _narrow_some(self, start: Trial, narrowest: Trial, savings: dict[int, int]) -> None:
        """Narrow as many of the first of `savings` as the size demands, and then as the quality allows."""
        order, saved = list(savings), [0, *itertools.accumulate(savings.values())]

        def narrowing(count: int) -> Trial:
            if count == len(order):
                return narrowest
            int4s = tuple(sorted(order[:count]))
            return self._trials.run(replace(narrowest.candidate, int4s=int4s, is_narrowest=False))

        low, high = 0, len(order)  # as far as is known, `low` layers are safe to narrow and `high` are not
        if (limit := self._budget.max_size) is not None and narrowest.size <= limit < start.size:
            low = bisect.bisect_left(saved, narrowest.size + saved[-1] - limit)
            while (start := narrowing(low)).size > limit:  # short by some padding
                low += 1
        if not (self._budget.limits_quality and self._criteria.is_safe(start)):
            return
        for _ in range(self._trials.affordable_bisections):
            if saved[max(high - 1, low)] - saved[low] <= negligible_bytes(narrowest.size):
                return
            middle = min(range(low + 1, high), key=lambda n: abs(2 * saved[n] - saved[low] - saved[high]))
            low, high = (middle, high) if self._criteria.is_safe(narrowing(middle)) else (low, middle)


def _on_rung(base: Candidate, rung: str, groups: Iterable[Group]) -> Candidate:
    """Return `base` with these tensors as its int4s, int16s or floats."""
    change: dict[str, Any] = {rung: _joined(groups)}
    return replace(base, **change)


def _joined(groups: Iterable[Group]) -> Group:
    return tuple(itertools.chain.from_iterable(groups))

"""Measures the candidates of `tune`: each once, through the journal, and only while there is time."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from requant._base.errors import TargetWarning
from requant._base.progress import with_progress
from requant._evaluate.metrics import Metric
from requant._footprint.macs import count_macs
from requant._model import Graph, Model
from requant._quantize.probe import Probes
from requant._runtime.info import isa_in_use
from requant._sweep.baseline import LASTING_ERRORS, Baseline, attempt
from requant._sweep.candidates import Candidate, Candidates
from requant._sweep.checkpoints import Checkpoints
from requant._sweep.journal import Journal
from requant._sweep.keys import Keys
from requant._sweep.result import Result
from requant._sweep.samples import Samples, spread
from requant._sweep.tensors import Group, first_use
from requant._sweep.workloads import Workload

# SQNR is steady, so few samples can rank by it. These are the multiply-adds that ranking may take, for one
# setting of the free options and for all the probes of a stage, and the samples that it has in any case.
_SCREENING_WORK, _SCREENING_SAMPLES = 1e11, 16
_PROBING_WORK, _PROBING_SAMPLES, _MOST_PROBING_SAMPLES = 1e12, 4, 128
# Likewise for the trials that bisect for how many layers can have 4 bits, and how many those are in any case.
_BISECTING_WORK, _BISECTIONS = 2e12, 2
_GPTQ_SLOWDOWN = 8  # of a trial, until one has been timed


class Trial(NamedTuple):
    """A candidate, and how it did on the samples searched."""

    candidate: Candidate
    result: Result

    @property
    def size(self) -> float:
        """The bytes of its file, and infinity for a failure."""
        return math.inf if self.result.size_bytes is None else self.result.size_bytes


class OutOfTimeError(Exception):
    """The next measurement would not end before the deadline."""


class Trials:
    """`done` has the candidates that were run on all the samples of `workload`.

    `deadline` is a time on the monotonic clock. No measurement starts that is expected to end after it.
    """

    def __init__(
        self,
        workload: Workload,
        candidates: Candidates,
        metric: Metric,
        threads: int | None,
        journal: Journal | None,
    ) -> None:
        self._workload, self._candidates, self._metric = workload, candidates, metric
        self._threads, self._journal, self._keys = threads, journal, Keys(metric)
        self._target = candidates.fixed.get("target")
        self._baseline = cache(lambda samples: Baseline(workload.model, samples, metric, threads))
        self._subset = cache(self._choose_samples)
        self._screened: dict[Candidate, Result] = {}
        self._seconds: dict[tuple[Samples, str], float] = {}  # what the last measurement of each kind took
        self.deadline = math.inf
        self.done: dict[Candidate, Trial] = {}

    def first(self) -> Trial:
        """Run the plainest candidate. Its errors are the user's to mend, so they are raised."""
        candidate, samples = Candidate(), self._workload.samples
        result = self._attempt(candidate, samples, errors=())
        if result.error:  # a sweep journaled it, and it will recur
            self._baseline(samples).measure(self._model(candidate), self._target, self._threads)
        self.done[candidate] = Trial(candidate, result)
        return self.done[candidate]

    def run(self, candidate: Candidate) -> Trial:
        """Return how a candidate does on all the samples."""
        if candidate not in self.done:
            self.done[candidate] = Trial(candidate, self._attempt(candidate, self._workload.samples))
        return self.done[candidate]

    def screen(self, candidate: Candidate) -> float:
        """Return a candidate's SQNR on the same samples as any other's. Those of a large model are few."""
        count = max(int(_SCREENING_WORK / self._sample_work), _SCREENING_SAMPLES)
        if count >= len(self._workload.samples):
            return self.run(candidate).result.fidelity
        if candidate not in self._screened:
            self._screened[candidate] = self._attempt(candidate, self._subset(count))
        return self._screened[candidate].fidelity

    def noises(self, candidate: Candidate, groups: Iterable[Group]) -> dict[Group, float]:
        """Return the output's relative noise power in the float model with each group of tensors rounded."""
        candidates = self._candidates
        ordered = sorted(groups, key=lambda group: min(first_use(candidates.source, i) for i in group))
        count = int(_PROBING_WORK / self._sample_work / max(len(ordered), 1))
        samples = self._subset(min(max(count, _PROBING_SAMPLES), _MOST_PROBING_SAMPLES))

        @cache
        def prepared() -> tuple[Probes, Checkpoints]:
            # What GPTQ makes of a layer suits only the rounded layers before it.
            plan = candidates.plan(candidate, rounding="nearest")
            probes = Probes(
                plan, candidates.quantizer(candidate).round_weights(plan), candidates.source.number
            )
            return probes, Checkpoints(probes.exact, samples, None, self._threads)

        def noise(group: Group) -> float:
            def measure() -> Result:
                baseline, (probes, checkpoints) = self._baseline(samples), prepared()
                return attempt(lambda: baseline.judge(checkpoints.outputs(probes.rounding(group))))

            decibels = self._result(candidate, samples, measure, only=list(group)).fidelity
            return math.pow(10, min(-decibels / 10, 300))

        return {group: noise(group) for group in with_bar(ordered, "sensitivity")}

    @property
    def affordable_bisections(self) -> int:
        """Each halves what is left to gain, so a large model gets only the first few."""
        return max(int(_BISECTING_WORK / self._sample_work / len(self._workload.samples)), _BISECTIONS)

    def require_time(self, seconds: float = 0) -> None:
        """Raise `OutOfTimeError` unless so many are left."""
        if time.monotonic() + seconds > self.deadline:
            raise OutOfTimeError

    @cached_property
    def _sample_work(self) -> float:
        """The multiply-adds of one sample, or of one sequence."""
        samples, graphs = self._workload.samples, list(map(Graph, self._workload.model.subgraphs))
        macs = sum(count_macs(graphs, self._candidates.source.number))
        return max(macs, 1) * sum(map(len, samples.batches)) / len(samples)

    def _choose_samples(self, count: int) -> Samples:
        """Return at most `count` samples, without the labels that SQNR has no use for."""
        few = self._workload.samples
        if count < len(few):
            few = few.where(spread(len(few), count / len(few)))
        return replace(few, batches=tuple(replace(batch, labels=None) for batch in few.batches))

    def _model(self, candidate: Candidate) -> Model:
        model, warning = self._candidates.convert(candidate)
        if warning:
            warnings.warn(warning, TargetWarning, stacklevel=1)  # for the trial's row, as in a sweep
        return model

    def _attempt(
        self, candidate: Candidate, samples: Samples, errors: tuple[type[Exception], ...] = LASTING_ERRORS
    ) -> Result:
        def measure() -> Result:
            baseline = self._baseline(samples)
            return attempt(
                lambda: baseline.measure(self._model(candidate), self._target, self._threads), errors
            )

        return self._result(candidate, samples, measure)

    def _result(
        self, candidate: Candidate, samples: Samples, measure: Callable[[], Result], **more: Any
    ) -> Result:
        """Return the journal's result, or else a new one. `more` are further fields of its key."""
        key = None
        if self._journal:
            calibration = self._candidates.quantizer(candidate).calibration
            settings = self._candidates.settings(candidate)
            key = self._keys.of(self._workload.model, calibration, samples, settings, **more)
            if key and (found := self._journal.find(key).get(isa_in_use())):
                return found
            self._journal.require_writable()
        method, started = "probe" if more else candidate.rounding, time.monotonic()
        guess = _GPTQ_SLOWDOWN * self._seconds.get((samples, "nearest"), 0) if method == "gptq" else 0
        self.require_time(self._seconds.get((samples, method), guess))
        result = measure()
        self._seconds[samples, method] = time.monotonic() - started
        if self._journal and key:
            self._journal.append(key, isa_in_use(), result)
        return result


def with_bar(items: Sequence[Any], title: str) -> Iterable[Any]:
    """Yield `items`, each of which stands for a model, with a progress bar."""
    return with_progress(items, len(items), title, "model", lambda _: 1)

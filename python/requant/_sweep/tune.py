"""`tune`: seeks the smallest model within a budget on one part of the data, and judges it on the rest."""

import math
import numbers
import os
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from requant._base.errors import TargetWarning, warn
from requant._evaluate.chance import is_guessing, warn_if_limitless
from requant._evaluate.metrics import Metric, MetricLike, as_metric
from requant._model import ModelSource
from requant._model.sizes import file_size
from requant._quantize.settings import DEFAULTS
from requant._sweep.baseline import Baseline
from requant._sweep.budget import Budget
from requant._sweep.candidates import VARIED_OPTIONS, Candidates
from requant._sweep.criteria import Criteria
from requant._sweep.grid import require_known
from requant._sweep.journal import Journal
from requant._sweep.samples import Reading, spread
from requant._sweep.search import Search
from requant._sweep.trials import OutOfTimeError, Trial, Trials
from requant._sweep.tuned import Tuned, explain_miss
from requant._sweep.workloads import open_workload
from requant._targets.registry import Target, resolve_target, target_name

if TYPE_CHECKING:
    import pandas as pd

_USUAL_DROP = 0.01


def tune(
    float_model: ModelSource,
    calibration: Any,
    data: Any,
    labels: Any = None,
    *,
    max_drop: float | None = 0.01,
    min_sqnr_db: float | None = None,
    max_size: int | None = None,
    max_arena: int | None = None,
    time_limit: float | None = None,
    journal: str | os.PathLike[str] | None = None,
    lift_to: Iterable[str] = ("int16", "float"),
    holdout: float = 0.5,
    metric: MetricLike = "top1",
    target: Target | None = None,
    threads: int | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    signature: str | None = None,
    stream: bool | None = None,
    **options: Any,
) -> Tuned:
    """Find the smallest quantized model for `target` that is within a budget.

    The budget is a score at most `max_drop` below that of `float_model`, an output SQNR of at least
    `min_sqnr_db`, a file of at most `max_size` bytes, and an arena, as `footprint` gives it, of at most
    `max_arena`. None is no limit. Without labels, the drop is the fraction of samples whose class changes.

    Each layer gets 4-bit weights, 8-bit weights or one of the types in `lift_to`, and the options that cost
    nothing at run time are tried too. `options` of `quantize` that are given stay fixed, except that under
    ``weight_bits=4`` a layer that loses too much gets 8 bits. After `time_limit` seconds the best model so
    far is returned, and with a `journal` a rerun goes on from there. Other arguments are as for `sweep`.

    The fraction `holdout` of the samples is kept from the search, and decides `Tuned.met`. If the budget is
    not met there is a warning too, and the model is the best that was found.

    >>> import requant as rq
    >>> digits = rq.samples.digits()
    >>> calibration = rq.calibrate(digits.float_model, digits.calibration)
    >>> tune(digits.float_model, calibration, digits.x, digits.y, max_drop=0.02).met
    True
    """
    started = time.monotonic()
    require_known(options, TypeError)
    budget = Budget(max_drop, min_sqnr_db, max_size, max_arena)
    types = {lift_to} if isinstance(lift_to, str) else set(lift_to)
    _check(types, holdout, time_limit)
    journal_file, scorer = None if journal is None else Journal(journal), as_metric(metric)
    reading = Reading(scorer, signature, stream)
    workload = open_workload(float_model, calibration, data, labels, preprocess, reading)
    if len(workload.samples) < 2:
        raise ValueError("tune needs at least two samples: some to search on, and some to judge the result")
    held_out = workload.samples.separable(spread(len(workload.samples), holdout))
    searched = replace(workload, samples=workload.samples.where(~held_out))

    wants_int4 = options.get("weight_bits") == 4
    fixed = {name: value for name, value in (options | {"target": target}).items() if value is not None}
    if wants_int4 and types:
        del fixed["weight_bits"]
    candidates = Candidates(searched, fixed)
    judge = Baseline(workload.model, workload.samples.where(held_out), scorer, threads)
    judge.warn_if_guessing()
    trials = Trials(searched, candidates, scorer, threads, journal_file)
    before_first = time.monotonic()
    first = trials.first()
    if time_limit is not None:  # the final judging takes no longer than that
        trials.deadline = started + time_limit - (time.monotonic() - before_first) * holdout / (1 - holdout)
    if math.isnan(first.result.loss) and not searched.samples.labelled:
        budget = _without_drop(budget)

    criteria = Criteria(budget, len(searched.samples), scorer.follows_top_class, wants_int4)
    timed_out = False
    try:
        Search(candidates, trials, criteria).run(first, types)
    except OutOfTimeError:
        timed_out = True
    best = criteria.choose(trials.done.values())

    model, warning = candidates.convert(best.candidate)
    if warning:
        warnings.warn(warning, TargetWarning, stacklevel=2)
    measured = judge.measure(model, target, threads)
    warn_if_limitless(measured.accuracy, budget.max_drop)
    missed = budget.missed(measured.result())
    if budget.max_drop is not None and "max_drop" not in missed and is_guessing(measured.accuracy):
        missed.insert(0, "max_drop")
    tuned = Tuned(
        model=model,
        settings=candidates.settings(best.candidate),
        met=not missed,
        accuracy=measured.accuracy,
        sqnr_db=measured.sqnr_db,
        target=target_name(resolve_target(target, model)),
        dropped_samples=best.candidate.dropped,
        calibration=candidates.quantizer(best.candidate).calibration,
        held_out=np.flatnonzero(held_out),
        trials=_trials_table(candidates, trials.done.values(), best, scorer),
        missed=tuple(missed),
        timed_out=timed_out,
        float_size_bytes=file_size(workload.model),
        **asdict(budget),
    )
    if missed:
        warn(explain_miss(tuned, was_within=not budget.missed(best.result)))
    return tuned


def _check(types: set[str], holdout: float, time_limit: float | None) -> None:
    for name, value in (("holdout", holdout), ("time_limit", 0 if time_limit is None else time_limit)):
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not 0 < holdout < 1:
        raise ValueError(f"holdout must lie between 0 and 1, not {holdout}")
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds, not {time_limit}")
    if unknown := types - {"int16", "float"}:
        raise ValueError(f"lift_to may hold 'int16' and 'float', not {unknown.pop()!r}")


def _without_drop(budget: Budget) -> Budget:
    """Return the budget for a model that has no score, if the caller has given it some other limit."""
    if budget.max_drop not in (None, _USUAL_DROP) or list(budget.limits) == ["max_drop"]:
        raise ValueError(
            "the first output is not class scores, so max_drop needs labels and a metric;"
            " without them, give min_sqnr_db in its place"
        )
    return replace(budget, max_drop=None)


def _trials_table(
    candidates: Candidates, trials: Iterable[Trial], best: Trial, metric: Metric
) -> "pd.DataFrame":
    from requant._sweep.table import make_table

    trials, rows = list(trials), []
    for trial in trials:
        settings = {**DEFAULTS, **candidates.settings(trial.candidate)}
        shown = {name: settings[name] for name in (*VARIED_OPTIONS, "weight_bits", "overrides")}
        rows.append({"dropped_samples": len(trial.candidate.dropped), **shown})
    table = make_table(rows, [trial.result for trial in trials], metric)
    table["chosen"] = [trial is best for trial in trials]
    return table

"""`tune`: searches on one part of the data for a cheap model within a budget, and judges it on the rest."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import warn
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.metrics import MetricLike, as_metric
from requant._model import Model, ModelSource
from requant._quantize.calibration import Calibration
from requant._quantize.quantize import quantize
from requant._sweep.baseline import Baseline
from requant._sweep.grid import QUANTIZE_DEFAULTS, require_known
from requant._sweep.samples import Reading, spread
from requant._sweep.search import Search, Trial, loss
from requant._sweep.workloads import open_workload
from requant._targets.registry import Target, resolve_target, target_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Tuned:
    """What `tune` found. ``quantize(float_model, calibration, **settings)`` gives `model` again.

    `calibration` is the given one without `dropped_samples`. `accuracy` and `sqnr_db` were measured under
    `target` on the samples `held_out`, which the search never saw, and `met` says whether the drop there is
    within `max_drop`. `trials` has a row for each model that was tried, measured on the other samples.
    """

    model: Model
    settings: Mapping[str, Any]
    met: bool
    max_drop: float
    accuracy: Accuracy
    sqnr_db: float
    target: str
    dropped_samples: tuple[int, ...]
    calibration: Calibration = field(repr=False)
    held_out: NDArray[np.intp] = field(repr=False)
    trials: "pd.DataFrame" = field(repr=False)

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items()) or "the defaults"
        lines = [
            f"the budget of {self.max_drop:g} is {'met' if self.met else 'NOT met'} under {self.target}",
            f"held out: {self.accuracy}",
            f"settings: {settings}",
        ]
        if self.dropped_samples:
            lines.append(f"calibration samples dropped: {', '.join(map(str, self.dropped_samples))}")
        return "\n".join(lines)


def tune(
    float_model: ModelSource,
    calibration: Any,
    data: Any,
    labels: Any = None,
    *,
    max_drop: float = 0.01,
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
    """Find a cheap quantized model whose accuracy is at most `max_drop` below that of `float_model`.

    It first tries what costs nothing at run time: dropping the calibration's outliers, equalization, other
    ranges and bias correction. Only then does it lift the most sensitive tensors to the types in `lift_to`.
    `options` of `quantize` that are given stay fixed. Without labels, the drop is the fraction of samples
    whose class changes. The other arguments are as for `sweep`.

    The fraction `holdout` of the samples is kept from the search, and decides `Tuned.met`. If the budget is
    not met there is a warning too, and the model is the best that was found.

    >>> import requant as rq
    >>> digits = rq.samples.digits()
    >>> calibration = rq.calibrate(digits.float_model, digits.calibration)
    >>> tune(digits.float_model, calibration, digits.x, digits.y, max_drop=0.01).met
    True
    """
    require_known(options, QUANTIZE_DEFAULTS, TypeError)
    types = {lift_to} if isinstance(lift_to, str) else set(lift_to)
    _check(max_drop, types, holdout)
    scorer = as_metric(metric)
    workload = open_workload(
        float_model, calibration, data, labels, preprocess, Reading(scorer, signature, stream)
    )
    if len(workload.samples) < 2:
        raise ValueError("tune needs at least two samples: some to search on, and some to judge the result")
    held_out = spread(len(workload.samples), holdout)

    searched = Baseline(workload.model, workload.samples.where(~held_out), scorer, threads)
    search = Search(searched, workload.calibration, options, max_drop, target, threads)
    best = search.run(types)

    final = search.calibration_of(best.candidate)
    settings = search.settings_of(best.candidate)
    model = quantize(workload.model, final, **settings)
    judged = Baseline(workload.model, workload.samples.where(held_out), scorer, threads)
    measured = judged.measure(model, target, threads)
    tuned = Tuned(
        model=model,
        settings=settings,
        met=search.allows(loss(measured.result())),
        max_drop=max_drop,
        accuracy=measured.accuracy,
        sqnr_db=measured.sqnr_db,
        target=target_name(resolve_target(target, model)),
        dropped_samples=best.candidate.dropped,
        calibration=final,
        held_out=np.flatnonzero(held_out),
        trials=_trials_table(search, best),
    )
    if not tuned.met:
        cause = (
            "the model met it on the samples searched, which may be chance, so give more samples"
            if search.passes(best)
            else "no quantized model that was tried meets it"
        )
        warn(f"the budget of max_drop={max_drop:g} is not met: {cause}. Held out: {tuned.accuracy}")
    return tuned


def _check(max_drop: float, types: set[str], holdout: float) -> None:
    for name, value in (("max_drop", max_drop), ("holdout", holdout)):
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if math.isnan(max_drop):
        raise ValueError("max_drop must be a number, such as 0.01 for one point of top-1, not NaN")
    if not 0 < holdout < 1:
        raise ValueError(f"holdout must lie between 0 and 1, not {holdout}")
    if unknown := types - {"int16", "float"}:
        raise ValueError(f"lift_to may hold 'int16' and 'float', not {unknown.pop()!r}")


def _trials_table(search: Search, best: Trial) -> "pd.DataFrame":
    from requant._sweep.table import make_table

    trials = list(search.trials.values())
    rows = []
    for trial in trials:
        settings = {**QUANTIZE_DEFAULTS, **search.settings_of(trial.candidate)}
        shown = {name: settings[name] for name in ("equalize", "ranges", "bias_correction", "overrides")}
        rows.append({"dropped_samples": len(trial.candidate.dropped), **shown})
    table = make_table(rows, [trial.result for trial in trials])
    table["chosen"] = [trial is best for trial in trials]
    return table

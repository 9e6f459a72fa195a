"""`sweep`: quantizes and measures every setting of a grid that the journal does not already hold."""

import functools
import itertools
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from requant._base import version
from requant._base.errors import warn
from requant._base.progress import with_progress
from requant._evaluate.metrics import Metric, MetricLike, as_metric
from requant._model import ModelSource
from requant._quantize.calibration import Calibration
from requant._quantize.quantize import quantize
from requant._runtime.info import isa_in_use
from requant._sweep.baseline import Baseline, attempt
from requant._sweep.grid import Grid, Setting, expand
from requant._sweep.journal import Journal, Key
from requant._sweep.keys import Keys, target_of
from requant._sweep.result import Measurement, Result, failure
from requant._sweep.samples import Reading
from requant._sweep.workers import Workers, workers_of
from requant._sweep.workloads import Workload, open_workload, open_workloads

if TYPE_CHECKING:
    import pandas as pd


def sweep(
    float_model: ModelSource | Sequence[ModelSource] | Mapping[Any, ModelSource],
    calibration: Any,
    data: Any,
    labels: Any = None,
    *,
    grid: Grid,
    journal: str | os.PathLike[str] | None = None,
    executor: Any = None,
    metric: MetricLike = "top1",
    threads: int | None = None,
    preprocess: Callable[[Any], Any] | Mapping[Any, Callable[[Any], Any] | None] | None = None,
    signature: str | None = None,
    stream: bool | None = None,
) -> "pd.DataFrame":
    """Quantize `float_model` with each setting of `grid`, run it on `data`, and return a row for each.

    `grid` maps options of `quantize`, such as `target`, to lists of values; a list of grids joins them. The
    columns are those options, then accuracy, float_accuracy, drop, drop_low and drop_high (its paired 95%
    interval), agreement, sqnr_db, size_bytes, warnings and error, and `footprint`'s flash_bytes, arena_bytes
    and macs. A setting that fails has only its error. The table's ``plot()`` draws accuracy against size.

    For several models, give a list or a dict of them, and of their calibrations. `data`, `labels` and
    `preprocess` may then be dicts by model too. The arguments about data are as for `compare`.

    Rows are appended to the file `journal` as they finish, and those already there are not made again.
    `executor` is a `concurrent.futures` executor or a Dask client. `threads` serves each setting; by default
    it is all cores, or 1 with an executor.

    >>> import requant as rq
    >>> digits = rq.samples.digits()
    >>> calibration = rq.calibrate(digits.float_model, digits.calibration)
    >>> table = sweep(digits.float_model, calibration, digits.x, digits.y, grid={"weight_bits": [8, 4]})
    >>> table.loc[table.size_bytes.idxmin(), "weight_bits"].item()
    4
    """
    from requant._sweep.table import make_table

    settings, workers = expand(grid), workers_of(executor)
    journal_file = None if journal is None else Journal(journal)
    several = isinstance(float_model, Mapping | list | tuple)
    scorer = as_metric(metric)
    given = float_model, calibration, data, labels, preprocess, Reading(scorer, signature, stream)
    workloads: Mapping[Hashable, Workload] = (
        open_workloads(*given) if several else {None: open_workload(*given)}
    )
    rows = [(name, setting) for name in workloads for setting in settings]

    keys = list(_keys(workloads, settings, scorer)) if journal_file else [None] * len(rows)
    results = _journaled_results(journal_file, keys, workers) if journal_file else {}
    if missing := [index for index in range(len(rows)) if index not in results]:
        if journal_file:
            journal_file.require_writable()
        needed = {rows[index][0] for index in missing}
        job = _Job(
            {
                name: (Baseline(workload.model, workload.samples, scorer, threads), workload.calibration)
                for name, workload in workloads.items()
                if name in needed
            },
            workers.threads(threads),
            version.__version__,
        )
        for baseline, _ in job.baselines.values():
            baseline.warn_if_guessing()
        with closing(workers.run(_try_setting, job, [rows[index] for index in missing])) as finished:
            for position, outcome in with_progress(finished, len(missing), "sweep", "setting", lambda _: 1):
                index = missing[position]
                if isinstance(outcome, BaseException):  # may not happen again, so it is not journaled
                    results[index] = failure(outcome)
                    continue
                isa, results[index] = outcome
                if journal_file and (key := keys[index]):
                    journal_file.append(key, isa, results[index])

    in_order = [results[index] for index in range(len(rows))]
    if warned := [result.warnings for result in in_order if result.warnings]:
        first = warned[0].splitlines()[0]
        warn(
            f"{len(warned)} of {len(rows)} settings have warnings, in the column of that name; first: {first}"
        )
    return make_table(
        [
            ({"model": name} if several else {})
            | setting
            | {"target": target_of(workloads[name].model, setting)}
            for name, setting in rows
        ],
        in_order,
        scorer,
    )


@dataclass(frozen=True, eq=False)
class _Job:
    """All that a worker needs, apart from the setting."""

    baselines: Mapping[Hashable, tuple[Baseline, Calibration | None]]
    threads: int | None
    version: str


def _try_setting(job: _Job, row: tuple[Hashable, Setting]) -> tuple[str, Result]:
    """Return this worker's instruction set, and the row's result."""
    if job.version != version.__version__:
        raise RuntimeError(f"a worker has requant {version.__version__}, but the sweep needs {job.version}")
    baseline, calibration = job.baselines[row[0]]
    setting = row[1]

    def measure() -> Measurement:
        model = quantize(baseline.model, calibration, **setting)
        return baseline.measure(model, setting.get("target"), job.threads)

    return isa_in_use(), attempt(measure)


def _keys(
    workloads: Mapping[Hashable, Workload], settings: Sequence[Setting], metric: Metric
) -> Iterator[Key | None]:
    keys = Keys(metric)
    for workload, setting in itertools.product(workloads.values(), settings):
        yield keys.of(workload.model, workload.calibration, workload.samples, setting)


def _journaled_results(
    journal_file: Journal, keys: Sequence[Key | None], workers: Workers
) -> dict[int, Result]:
    """Return the journal's rows that this process, or one of the workers, would make the same."""
    results, here, elsewhere = {}, isa_in_use(), functools.cache(workers.isas)
    for index, key in enumerate(keys):
        found = journal_file.find(key) if key else {}
        if here in found:
            results[index] = found[here]
        elif found and (common := found.keys() & elsewhere()):
            results[index] = found[min(common)]
    return results

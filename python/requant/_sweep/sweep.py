"""`sweep`: quantizes and measures every setting of a grid that the journal does not already hold."""

import functools
import hashlib
import os
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from requant._base import version
from requant._base.errors import warn
from requant._base.progress import with_progress
from requant._evaluate.scores import Metric, metric_name
from requant._model import Model, ModelSource
from requant._quantize.calibration import Calibration
from requant._quantize.quantize import quantize
from requant._runtime.info import isa_in_use
from requant._sweep.entrants import Entrant, open_one, open_several
from requant._sweep.grid import DEFAULTS, Grid, Setting, expand
from requant._sweep.identity import IndescribableError, describe
from requant._sweep.journal import Journal, Key
from requant._sweep.result import Result, failure
from requant._sweep.subject import Subject
from requant._sweep.workers import Workers, workers_of
from requant._targets.registry import resolve_target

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
    metric: Metric = "top1",
    threads: int | None = None,
    preprocess: Callable[[Any], Any] | Mapping[Any, Callable[[Any], Any] | None] | None = None,
) -> "pd.DataFrame":
    """Quantize `float_model` with each setting of `grid`, run it on `data`, and return a row for each.

    `grid` maps options of `quantize`, and `target`, to lists of values; a list of grids joins them. The
    columns are those options, then accuracy, float_accuracy, drop, drop_low and drop_high (its paired 95%
    interval), agreement, sqnr_db, size_bytes, warnings and error. A setting that fails has only its error.
    The table's ``plot()`` draws accuracy against size.

    For several models, give a list or a dict of them, and of their calibrations. `data`, `labels` and
    `preprocess` may then be dicts by model too. They and `metric` are as for `compare`.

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
    book = None if journal is None else Journal(journal)
    several = isinstance(float_model, Mapping | list | tuple)
    given = float_model, calibration, data, labels, preprocess, metric
    entrants: Mapping[Hashable, Entrant] = open_several(*given) if several else {None: open_one(*given)}
    rows = [(name, setting) for name in entrants for setting in settings]

    keys = list(_keys(entrants, settings, metric)) if book else [None] * len(rows)
    results = _recall(book, keys, workers) if book else {}
    if missing := [index for index in range(len(rows)) if index not in results]:
        if book:
            book.require_writable()
        needed = {rows[index][0] for index in missing}
        job = _Job(
            {
                name: (Subject(entrant.model, entrant.samples, metric, threads), entrant.calibration)
                for name, entrant in entrants.items()
                if name in needed
            },
            workers.threads(threads),
            version.__version__,
        )
        with closing(workers.run(_try_setting, job, [rows[index] for index in missing])) as finished:
            for position, outcome in with_progress(finished, len(missing), "sweep", "setting", lambda _: 1):
                index = missing[position]
                if isinstance(outcome, BaseException):  # may not happen again, so it is not journaled
                    results[index] = failure(outcome)
                    continue
                isa, results[index] = outcome
                if book and (key := keys[index]):
                    book.append(key, isa, results[index])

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
            | {"target": _target(entrants[name].model, setting)}
            for name, setting in rows
        ],
        in_order,
    )


@dataclass(frozen=True, eq=False)
class _Job:
    """All that a worker needs, apart from the setting."""

    subjects: Mapping[Hashable, tuple[Subject, Calibration]]
    threads: int | None
    version: str


def _try_setting(job: _Job, row: tuple[Hashable, Setting]) -> tuple[str, Result]:
    """Return this worker's instruction set, and the row's result."""
    if job.version != version.__version__:
        raise RuntimeError(f"a worker has requant {version.__version__}, but the sweep needs {job.version}")
    subject, calibration = job.subjects[row[0]]
    options = dict(row[1])
    target = options.pop("target", None)
    make = functools.partial(quantize, subject.model, calibration, **options)
    return isa_in_use(), subject.attempt(make, target, job.threads)


def _target(model: Model, setting: Setting) -> Any:
    """Return the setting's target, or else the default of the format that it quantizes to."""
    if (target := setting.get("target")) is not None:
        return target
    try:
        return resolve_target(None, Model(model.subgraphs, format=setting.get("format") or model.format))
    except (TypeError, ValueError):  # an unknown format, as the row's error says
        return None


def _keys(
    entrants: Mapping[Hashable, Entrant], settings: Sequence[Setting], metric: Metric
) -> Iterator[Key | None]:
    """Yield all that each row's result depends on, apart from its worker; None if that cannot be known."""
    digests = {samples: samples.digests() for samples in {entrant.samples for entrant in entrants.values()}}
    problem = None
    for entrant in entrants.values():
        data, labels = digests[entrant.samples]
        common = {
            "model": hashlib.sha256(entrant.model.to_bytes()).hexdigest(),
            "calibration": entrant.calibration.digest,
            "data": data,
            "labels": labels,
            "requant": version.__version__,
            "float_isa": isa_in_use(),
        }
        for setting in settings:
            whole = {**DEFAULTS, **setting, "target": _target(entrant.model, setting)}
            try:
                if "metric" not in common:
                    common["metric"] = describe(metric) if callable(metric) else metric_name(metric)
                yield common | {"settings": {name: describe(value) for name, value in whole.items()}}
            except IndescribableError as error:
                problem = error
                yield None
    if problem is not None:
        warn(f"{problem}, so the rows that depend on it are not journaled")


def _recall(book: Journal, keys: Sequence[Key | None], workers: Workers) -> dict[int, Result]:
    """Return the journal's rows that this process, or one of the workers, would make the same."""
    results, here, elsewhere = {}, isa_in_use(), functools.cache(workers.isas)
    for index, key in enumerate(keys):
        found = book.find(key) if key else {}
        if here in found:
            results[index] = found[here]
        elif found and (shared := found.keys() & elsewhere()):
            results[index] = found[min(shared)]
    return results

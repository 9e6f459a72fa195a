"""`compare_targets`: runs one model on every target, and measures how far they lie apart."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import DeviceError, ModelError
from requant._base.progress import with_progress
from requant._data import Batch
from requant._data.random import random_input
from requant._evaluate.evaluation import Evaluation
from requant._evaluate.metrics import MetricLike, as_metric
from requant._model import Model, ModelSource, load
from requant._model.codes import per_tensor
from requant._runtime.entry import Entry
from requant._runtime.instance import Instance
from requant._sweep.samples import ArrayGroup, Reading, Samples, read_samples, store
from requant._sweep.thread_warnings import collected_warnings
from requant._targets.registry import TARGETS, Target, named_target, resolve_target, target_name
from requant.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd

RANDOM_SAMPLES = 16


@dataclass(frozen=True)
class TargetRow:
    """One row of the result of `compare_targets`."""

    target: str
    same_as: str | None = None
    differing: float | None = None
    max_difference: float | None = None
    agreement: float | None = None
    accuracy: float | None = None
    warnings: str | None = None
    error: str | None = None


def compare_targets(
    model: ModelSource,
    data: Any = None,
    labels: Any = None,
    *,
    targets: Iterable[Target] | None = None,
    metric: MetricLike = "top1",
    codes: bool | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    stream: bool | None = None,
    signature: str | None = None,
    threads: int | None = None,
) -> "pd.DataFrame":
    """Run a model on each target, and return a table of how far its outputs lie from those of the first.

    `targets` are by default all, with the model's default first. `data`, `labels` and the other keywords are
    as for `compare`. Without data it runs 16 seeded random inputs, which show less than real ones.

    `same_as` names the first target that gave the very same outputs, if an earlier one did. `differing` is
    the fraction of samples on which any output differs. `max_difference` is the largest difference: in steps
    for a quantized output, and else as it is. `agreement` is the fraction given the same class, and
    `accuracy` the metric's score if there are labels.

    `warnings` holds what the target would have warned of. Such a row shows requant's right answer, which the
    runtime may not give. `error` says why a target cannot run the model; if the first cannot, that is raised.
    """
    import pandas as pd

    model = load(model)
    chosen = _choose_targets(model, targets)
    reading = Reading(as_metric(metric), signature, stream, codes=codes)
    if data is not None:
        samples = read_samples(model, data, labels, preprocess, reading)
    elif labels is None and codes is None and preprocess is None and not stream:
        samples = _random_samples(model, signature)
    else:
        raise ValueError("labels, codes, preprocess and stream need data")

    comparison, rows = _Comparison(samples, reading.metric), list[TargetRow]()
    for target in chosen:
        with collected_warnings() as messages:
            try:
                row = comparison.add(target_name(target), Instance(model, target, threads))
            except (ModelError, DeviceError) as error:
                if not rows:
                    raise
                row = TargetRow(target_name(target), error=str(error))
        rows.append(replace(row, warnings="\n".join(messages) or None))
    figures = dict.fromkeys(["differing", "max_difference", "agreement", "accuracy"], float)
    return pd.DataFrame(map(asdict, rows)).astype(figures)


def _choose_targets(model: Model, targets: Iterable[Target] | None) -> list[Target]:
    if targets is None:
        targets = dict.fromkeys([target_name(resolve_target(None, model)), *TARGETS])
    elif isinstance(targets, str) or not isinstance(targets, Iterable):
        raise TypeError(f"targets must be a list of targets, not {targets!r}")
    if not (chosen := list(map(named_target, targets))):
        raise ValueError("targets is empty")
    return chosen


def _random_samples(model: Model, signature: str | None) -> Samples:
    generator, inputs = np.random.default_rng(0), Entry(model, signature).inputs
    columns = (np.stack([random_input(x, generator) for _ in range(RANDOM_SAMPLES)]) for x in inputs)
    return Samples((Batch(0, tuple(columns), None),), signature)


class _Comparison:
    """Keeps the outputs of the first target that it is given, and only a digest of the others'."""

    def __init__(self, samples: Samples, metric: Metric) -> None:
        self._samples, self._metric = samples, metric
        self._first: tuple[list[ArrayGroup], Evaluation] | None = None
        self._names_by_digest: dict[bytes, str] = {}

    def add(self, name: str, instance: Instance) -> TargetRow:
        runner, batches = self._samples.runner(instance), self._samples.batches
        evaluation, count = Evaluation(runner.bound(self._metric)), sum(map(len, batches))
        results: Iterable[ArrayGroup] = (tuple(runner.run(b)) for b in with_progress(batches, count, name))
        if self._first is None:
            results = store(results)
            self._first = results, evaluation
        first_results, first_evaluation = self._first

        steps = [q.scale if (q := per_tensor(y)) else None for y in runner.entry.outputs]
        digest, distances = hashlib.sha256(), []
        for batch, outputs, expected in zip(batches, results, first_results, strict=True):
            evaluation.add(outputs, batch, expected)
            distances.append(np.max(list(map(_distances, outputs, expected, steps)), axis=0))
            for output in outputs:
                digest.update(output.tobytes())
        distance, same_as = np.concatenate(distances), self._names_by_digest.get(digest.digest())
        self._names_by_digest.setdefault(digest.digest(), name)
        figures = float(np.mean(distance > 0)), float(distance.max())
        return TargetRow(name, same_as, *figures, evaluation.agreement(first_evaluation), evaluation.score)


def _distances(actual: NDArray[Any], expected: NDArray[Any], step: float | None) -> NDArray[np.float64]:
    """Return the largest difference in each sample. That of another shape, or from NaN, is infinite."""
    if actual.shape != expected.shape:
        return np.full(len(actual), np.inf)
    is_same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    with np.errstate(invalid="ignore"):
        gaps = np.abs(np.subtract(actual, expected, dtype=np.result_type(actual, np.float64)))
    gaps = np.where(is_same, 0, np.where(np.isnan(gaps), np.inf, gaps))
    largest: NDArray[np.float64] = gaps.max(axis=tuple(range(1, gaps.ndim)), initial=0)
    return np.rint(largest / step) if step else largest

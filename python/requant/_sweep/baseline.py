"""The baseline of a sweep: a float model with its data and results, to measure quantized versions against."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.progress import with_progress
from requant._compare.statistics import decibels
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import warn_if_guessing
from requant._evaluate.evaluation import Evaluation, paired_accuracy
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Arrays
from requant._footprint.footprint import footprint
from requant._model import Model
from requant._runtime.instance import Instance
from requant._sweep.result import Measurement, Result, failure
from requant._sweep.samples import Samples, store
from requant._sweep.thread_warnings import collected_warnings
from requant._targets.registry import Target

# The same inputs would raise these again. Others, such as MemoryError or DeviceError, may pass.
LASTING_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError)


class Baseline:
    """Runs the float `model` on `samples`, once, and keeps its outputs and scores."""

    def __init__(self, model: Model, samples: Samples, metric: Metric, threads: int | None) -> None:
        runner = samples.runner(Instance(model, None, threads))
        metric = runner.bound(metric)
        self.model, self.samples, self.metric = model, samples, metric
        self._evaluation = Evaluation(metric)
        # Outputs such as class numbers count only if the model has no others.
        is_real = np.array([tensor.dtype.kind == "f" for tensor in runner.entry.outputs])
        self._compared = np.flatnonzero(is_real | ~is_real.any())
        batches = with_progress(samples.batches, sum(map(len, samples.batches)), "float")
        self._outputs = store(map(tuple, self._evaluation.run(runner.run, batches)))
        self._signal = np.sum([[_energies(y).sum() for y in outputs] for outputs in self._outputs], axis=0)

    def warn_if_guessing(self) -> None:
        """Warn if the float model scores no better than chance, as it does with wrong labels or inputs."""
        metric, evaluation = self.metric, self._evaluation
        details: dict[str, Any] = {"higher_is_better": metric.higher_is_better, "format": metric.format}
        warn_if_guessing(
            Accuracy(
                metric.name, evaluation.count, None, evaluation.score, chance=evaluation.chance, **details
            )
        )

    def measure(self, candidate: Model, target: Target | None, threads: int | None) -> Measurement:
        """Run `candidate` on the samples, and hold its outputs against the float model's."""
        runner = self.samples.runner(Instance(candidate, target, threads))
        measured, cost = self.judge(map(runner.run, self.samples.batches)), footprint(candidate)
        return measured._replace(size_bytes=cost.flash_bytes, arena_bytes=cost.arena_bytes, macs=cost.macs)

    def judge(self, outputs: Iterable[Arrays]) -> Measurement:
        """Hold another model's outputs for each batch against the float model's."""
        evaluation, count = Evaluation(self.metric), sum(map(len, self.samples.batches))
        noise, squares = np.zeros((2, len(self._signal)))  # for each output, of the noise of each sample
        for batch, actual, expected in zip(self.samples.batches, outputs, self._outputs, strict=True):
            energies = np.array([_energies(_difference(*x)) for x in zip(actual, expected, strict=True)])
            noise += energies.sum(axis=1)
            squares += np.square(energies).sum(axis=1)
            evaluation.add(actual, batch, expected)
        sqnr_db = decibels(self._signal, noise)
        worst = self._compared[sqnr_db[self._compared].argmin()]
        error_db = _standard_error_db(float(noise[worst]), float(squares[worst]), count)
        return Measurement(paired_accuracy(self._evaluation, evaluation), float(sqnr_db[worst]), error_db)


def attempt(
    measure: Callable[[], Measurement], errors: tuple[type[Exception], ...] = LASTING_ERRORS
) -> Result:
    """Return a measurement as a row, of which its warnings and any of these `errors` become part."""
    with collected_warnings() as messages:
        try:
            result = measure().result()
        except errors as error:
            result = failure(error)
    return replace(result, warnings="\n".join(messages) or None)


def _difference(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    if actual.shape != expected.shape:
        raise ValueError(f"an output has shape {list(actual.shape)}, but {list(expected.shape)} in float")
    with np.errstate(invalid="ignore"):
        return np.asarray(np.subtract(actual, expected, dtype=np.float64))


def _energies(values: NDArray[Any]) -> NDArray[np.float64]:
    """Return the sum of squares of each sample."""
    return np.asarray(np.square(values, dtype=np.float64).sum(axis=tuple(range(1, values.ndim))))


def _standard_error_db(total: float, squares: float, count: int) -> float:
    """Return that of the mean of `count` energies. It is large where a few samples hold most of the noise."""
    if not 0 < squares < math.inf:
        return 0
    return round(10 / math.log(10) * math.sqrt(max(squares / total / total - 1 / count, 0)), 3)

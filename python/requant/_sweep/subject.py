"""A float model with its data and its results, against which quantized versions are measured."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.progress import with_progress
from requant._compare.statistics import decibels
from requant._evaluate.scores import Metric, drop_interval, predicted_classes, sample_scores
from requant._interpreter import Interpreter
from requant._model import Model
from requant._sweep.caught import caught_warnings
from requant._sweep.result import Result, failure
from requant._sweep.samples import Arrays, Samples, keep
from requant._targets.registry import Target

# The same inputs would raise these again. Others, such as MemoryError or DeviceError, may pass.
LASTING_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError)


class Subject:
    """Runs the float `model` on `samples`, once."""

    def __init__(self, model: Model, samples: Samples, metric: Metric, threads: int | None) -> None:
        self.model, self.samples, self.metric = model, samples, metric
        runs = self._run(Interpreter(model, None, threads))
        self._outputs = keep(with_progress(runs, len(samples), "float", size=lambda group: len(group[0])))
        self._signal = sum(np.array(list(map(_energy, outputs))) for outputs in self._outputs)
        self._scores = np.concatenate([self._score(*pair) for pair in enumerate(self._outputs)])

    def measure(self, candidate: Model, target: Target | None, threads: int | None) -> Result:
        """Run `candidate` on the samples, and hold its outputs against the float model's."""
        noise, scores, agreeing = np.zeros(len(self.model.outputs)), [], []
        for index, outputs in enumerate(self._run(Interpreter(candidate, target, threads))):
            expected = self._outputs[index]
            noise += [_energy(_difference(*pair)) for pair in zip(outputs, expected, strict=True)]
            scores.append(self._score(index, outputs))
            if (classes := predicted_classes(expected[0])) is not None:
                agreeing.append(classes == predicted_classes(outputs[0]))
        result = Result(
            agreement=float(np.concatenate(agreeing).mean()) if agreeing else math.nan,
            sqnr_db=self._worst(decibels(self._signal, noise)),
            size_bytes=len(candidate.to_bytes()),
        )
        if not self.samples.labelled:
            return result
        theirs, ours = self._scores, np.concatenate(scores)
        low, high = drop_interval(theirs, ours)
        return replace(
            result,
            accuracy=float(ours.mean()),
            float_accuracy=float(theirs.mean()),
            drop=float((theirs - ours).mean()),
            drop_low=low,
            drop_high=high,
        )

    def attempt(self, make: Callable[[], Model], target: Target | None, threads: int | None) -> Result:
        """Measure the model that `make` returns. Warnings and lasting errors become part of the result."""
        with caught_warnings() as messages:
            try:
                result = self.measure(make(), target, threads)
            except LASTING_ERRORS as error:
                result = failure(error)
        return replace(result, warnings="\n".join(messages) or None)

    def _run(self, net: Interpreter) -> Iterator[Arrays]:
        return (tuple(net._predict([batch])) for batch in self.samples.batches)

    def _score(self, index: int, outputs: Arrays) -> NDArray[np.float64]:
        batch = self.samples.batches[index]
        if batch.labels is None:
            return np.empty(0)
        # The user's metric may write to its arguments, and these are used again.
        return sample_scores([x.copy() for x in outputs], batch.labels.copy(), self.metric, batch.start)

    def _worst(self, by_output: NDArray[np.float64]) -> float:
        """Outputs such as class numbers count only if the model has no others."""
        real = [tensor.dtype.kind == "f" for tensor in self.model.outputs]
        return float((by_output[real] if any(real) else by_output).min())


def _difference(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    if actual.shape != expected.shape:
        raise ValueError(f"an output has shape {list(actual.shape)}, but {list(expected.shape)} in float")
    with np.errstate(invalid="ignore"):
        return np.asarray(np.subtract(actual, expected, dtype=np.float64))


def _energy(values: NDArray[Any]) -> float:
    return float(np.square(values, dtype=np.float64).sum())

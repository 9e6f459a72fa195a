"""Metrics made of the user's own functions, of each sample or of the whole set."""

import copy
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._base.errors import warn
from requant.metrics._metric import Array, MeanMetric, Metric, Records, UndefinedScoreError, as_records
from requant.metrics._outputs import Output

_LOSS = re.compile(
    r"(^|_)(error|loss|cost|deviance|distance|divergence|(cross)?entropy|nll|perplexity|r?mse|mae|mape|brier"
    r"|[wc]er|neg(ative)?_log_likelihood)($|_)"
)
_NEGATED = re.compile(r"neg(ative)?_(?!log_likelihood)")
_SHUFFLES = 10


class _Function(Metric):
    def __init__(
        self,
        function: Callable[[Any, Any], ArrayLike],
        *,
        higher_is_better: bool | None = None,
        name: str | None = None,
        version: int | None = None,
        output: Output = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"{type(self).__name__} needs a function, not {type(function).__name__}")
        if version is not None and name is None:
            raise ValueError("a metric with a version needs a name too")
        super().__init__(output=output)
        named = getattr(function, "func", function)  # of a functools.partial
        self.function = function
        self.name = self.title = name or getattr(named, "__name__", type(named).__name__)
        self.version, self._is_versioned = 1 if version is None else version, version is not None
        is_loss = _LOSS.search(self.name.lower()) and not _NEGATED.match(self.name.lower())
        self.higher_is_better = not is_loss if higher_is_better is None else higher_is_better

    @property
    def identity(self) -> object:
        known_by = (self.name, self.version) if self._is_versioned else self.function
        return type(self).__name__, known_by, self.higher_is_better, self.output

    def _scored(self, outputs: Sequence[Array]) -> Sequence[Array]:
        return outputs if self.output is None else [self._scored_head.values(outputs)]


class PerSample(_Function, MeanMetric):
    """The mean over the samples of ``function(outputs, labels)``, which scores each sample of a batch.

    `outputs` are as `predict` returns them. A function that gives one number for a batch gets the samples
    singly, with a warning if their mean is another number. The other arguments are as for `WholeSet`.
    """

    @property
    def identity(self) -> object:
        is_bare_function = self.higher_is_better and self.output is None and not self._is_versioned
        return self.function if is_bare_function else super().identity

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        def call(rows: slice) -> NDArray[np.float64]:
            given = [x[rows].copy() for x in self._scored(outputs)]  # the function may write to its arguments
            return np.array(self.function(_as_predicted(given), copy.deepcopy(labels[rows])), np.float64)

        scores = together = call(slice(None))
        if together.ndim == 0:
            scores = np.array([call(slice(i, i + 1)) for i in range(len(labels))])
        if scores.shape[0] != len(labels) or scores.size != len(labels):
            raise ValueError(
                f"metric {self.name} must give one score for each of {len(labels)} samples, "
                f"not an array of shape {list(scores.shape)}"
            )
        if not (finite := np.isfinite(scores)).all():
            advice = "; if it scores a whole set, use requant.metrics.WholeSet" if together.ndim == 0 else ""
            raise ValueError(
                f"metric {self.name} is not finite for sample {start + np.argmin(finite)}{advice}"
            )
        if together.ndim == 0 and not abs(together - scores.mean()) <= 1e-4 * abs(scores).mean():
            warn(
                f"metric {self.name} is averaged over single samples, but gives another value for a whole "
                "batch: if it scores a set, as RMSE or F1 does, use requant.metrics.WholeSet"
            )
        return scores.ravel()


class WholeSet(_Function):
    """``function(labels, outputs)`` of all samples together, as scikit-learn's metrics are. It keeps both.

    `outputs` are as `predict` returns them. Unless `higher_is_better` says, lower is better for a function
    with a word such as error, loss or rmse in its name, and no neg_ before that. A journal knows the metric
    by the function's code or, given a `name` and a `version`, by those.
    """

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        columns = {f"output{position}": x for position, x in enumerate(self._scored(outputs))}
        return as_records(label=labels, **columns)

    def score(self, records: Records) -> float:
        score = self._call(records["label"], records)
        if not math.isfinite(score):
            raise UndefinedScoreError(f"metric {self.name} is {score} for the whole set")
        return score

    def chance(self, records: Records) -> float | None:
        random = np.random.default_rng(0)
        shuffled = (records["label"][random.permutation(len(records))] for _ in range(_SHUFFLES))
        score = float(np.mean([self._attempt(labels, records) for labels in shuffled]))
        return score if math.isfinite(score) else None

    def _resampler(self, records: Records) -> Callable[[Array], NDArray[np.float64]]:
        def scores(counts: Array) -> NDArray[np.float64]:
            resamples = (np.repeat(records, row) for row in counts)
            return np.array([self._attempt(resample["label"], resample) for resample in resamples])

        return scores

    def _attempt(self, labels: Array, records: Records) -> float:
        """Return NaN for samples that the function refuses, as it may if a class is missing from them."""
        try:
            return self._call(labels, records)
        except (ValueError, ArithmeticError, Warning):
            return math.nan

    def _call(self, labels: Array, records: Records) -> float:
        outputs = [records[name].copy() for name in (records.dtype.names or ())[1:]]
        score = np.asarray(self.function(labels.copy(), _as_predicted(outputs)), np.float64)
        if score.size != 1:
            raise ValueError(f"metric {self.name} must give one number, not an array of {list(score.shape)}")
        return float(score.item())


def _as_predicted(outputs: list[Array]) -> Array | list[Array]:
    return outputs[0] if len(outputs) == 1 else outputs

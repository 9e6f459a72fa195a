"""Metrics: what outputs and labels mean, and how a set of them is scored.

A metric works in two stages, so that outputs need not be kept: `collect` reduces each batch to a record for
each sample, and `score` reduces any selection of records to one number.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._evaluate.intervals import mean_drop_interval

# What users give: "top1", "top5", ..., or a function of (outputs as `predict` returns them, labels).
MetricLike: TypeAlias = str | Callable[[Any, Any], ArrayLike]
# An entry for each sample along axis 0, of whatever dtype the metric likes: object, if they are ragged.
Records: TypeAlias = NDArray[Any]


class Metric(ABC):
    """A way to score a model. It holds no results, so threads and processes can share it."""

    name: str  # in results and messages
    title: str = "score"  # in headings
    format: str = ".4g"  # the format specification of a score
    takes_classes = False  # labels are class numbers, so that -1 can mark a sample as unlabelled
    follows_top_class = False  # a sample's score changes only if its predicted class does

    @property
    def identity(self) -> object:
        """All that decides the scores, by which a journal knows the metric again."""
        return self.name

    @abstractmethod
    def collect(self, outputs: Sequence[NDArray[Any]], labels: NDArray[Any], start: int = 0) -> Records:
        """Return a record for each sample, and leave the arguments unchanged.

        `outputs` are real values, with samples along axis 0. Messages number the samples from `start`.
        """

    @abstractmethod
    def score(self, records: Records) -> float:
        """Return the score of these samples together."""

    @abstractmethod
    def drop(self, reference: Records, candidate: Records) -> float:
        """Return by how much the candidate is worse, given both models' records of the same samples."""

    @abstractmethod
    def drop_interval(self, reference: Records, candidate: Records) -> tuple[float, float]:
        """Return the paired 95% confidence interval of `drop`."""

    def sample_scores(self, records: Records) -> NDArray[np.float64] | None:
        """Return each sample's own score, or None if only a set has one."""
        return None


class MeanMetric(Metric):
    """A metric whose record is the sample's score, and whose score is their mean. Higher is better."""

    def score(self, records: Records) -> float:
        return float(records.mean())

    def drop(self, reference: Records, candidate: Records) -> float:
        return float((reference - candidate).mean())

    def drop_interval(self, reference: Records, candidate: Records) -> tuple[float, float]:
        return mean_drop_interval(reference, candidate)

    def sample_scores(self, records: Records) -> NDArray[np.float64]:
        return records


class TopK(MeanMetric):
    """Top-k accuracy of the first output. A sample with many labels, such as a mask, scores their mean."""

    format = ".2%"
    takes_classes = True

    def __init__(self, k: int) -> None:
        self.k, self.name, self.title = k, f"top{k}", f"top-{k}"
        self.follows_top_class = k == 1

    def collect(self, outputs: Sequence[NDArray[Any]], labels: NDArray[Any], start: int = 0) -> Records:
        hits = _top_k_hits(outputs[0], labels, self.k, start)
        return np.asarray(hits.reshape(len(hits), -1).mean(axis=1), np.float64)


class FunctionMetric(MeanMetric):
    """The user's function of (outputs, labels). One that gives a number for a batch gets samples singly."""

    def __init__(self, function: Callable[[Any, Any], ArrayLike]) -> None:
        self.function = function
        self.name = self.title = getattr(function, "__name__", type(function).__name__)

    @property
    def identity(self) -> object:
        return self.function

    def collect(self, outputs: Sequence[NDArray[Any]], labels: NDArray[Any], start: int = 0) -> Records:
        def call(rows: slice) -> NDArray[np.float64]:
            given = [output[rows].copy() for output in outputs]  # the function may write to its arguments
            return np.array(
                self.function(given[0] if len(given) == 1 else given, labels[rows].copy()), np.float64
            )

        scores = call(slice(None))
        if scores.ndim == 0:
            scores = np.array([call(slice(i, i + 1)) for i in range(len(labels))])
        if scores.shape[0] != len(labels) or scores.size != len(labels):
            raise ValueError(
                f"metric {self.name} must give one score for each of {len(labels)} samples, "
                f"not an array of shape {list(scores.shape)}"
            )
        if not (finite := np.isfinite(scores)).all():
            raise ValueError(f"metric {self.name} is not finite for sample {start + np.argmin(finite)}")
        return scores.ravel()


def as_metric(given: MetricLike | Metric) -> Metric:
    """Return the metric that the user's `metric=` stands for. This is the only place that reads a name."""
    if isinstance(given, Metric):
        return given
    if callable(given):
        return FunctionMetric(given)
    if not isinstance(given, str):
        raise TypeError(f"metric must be a name or a function, not {type(given).__name__}")
    if not (match := re.fullmatch(r"top-?([1-9][0-9]{0,8})", given)):
        raise ValueError(f'unknown metric {given!r}; give "top1", "top5" or the like, or a function')
    return TopK(int(match[1]))


def predicted_classes(output: NDArray[Any]) -> NDArray[np.int64] | None:
    """Return the class of each sample, or None if `output` is not one row of scores for each.

    Equal top scores go to the lowest index.
    """
    rows = _score_rows(output)
    return None if rows is None or rows.shape[1] < 2 else rows.argmax(axis=1)


def _score_rows(output: NDArray[Any]) -> NDArray[Any] | None:
    if output.size == 0 or sum(size > 1 for size in output.shape[1:]) > 1:
        return None
    return output.reshape(len(output), -1)


def _top_k_hits(output: NDArray[Any], labels: NDArray[Any], k: int, start: int) -> NDArray[np.bool_]:
    """Say for each label whether its class is among the `k` best. Ties go to the lowest index."""
    if labels.dtype.kind not in "iub":
        raise ValueError(f"top{k} needs class numbers as labels; for other labels, pass a function as metric")
    rows = _score_rows(output) if labels.ndim == 1 else output
    if rows is None or rows.shape[:-1] != labels.shape:
        raise ValueError(
            f"top{k} needs class scores for each label, but the output has shape {list(output.shape)} and "
            f"the labels {list(labels.shape)}; pass a function as metric"
        )
    classes = rows.shape[-1]
    if classes == 1 and rows.dtype.kind in "iub" and k == 1:  # the model ends in ARG_MAX or a comparison
        return np.asarray(rows[..., 0] == labels)
    if classes == 1:
        raise ValueError(f"top{k} needs a score for each class, not one output; pass a function as metric")
    if (outside := np.argwhere((labels < 0) | (labels >= classes))).size:
        raise ValueError(
            f"sample {start + outside[0, 0]} has label {labels[tuple(outside[0])]}, "
            f"but the model's classes run from 0 to {classes - 1}"
        )
    wanted = labels[..., None].astype(np.int64)
    own = np.take_along_axis(rows, wanted, axis=-1)
    not_ahead = (rows < own) | ((rows == own) & (np.arange(classes) >= wanted))  # a NaN counts as ahead
    rank = classes - not_ahead.sum(axis=-1)
    return np.asarray((rank < k) & ~np.isnan(own[..., 0]))

"""The base classes of metrics."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._model import Model
from requant.metrics._intervals import bootstrap_interval, mean_drop_interval, mean_interval
from requant.metrics._outputs import Head, Output, find_head

Array: TypeAlias = NDArray[Any]
# An entry for each sample along axis 0, of whatever dtype the metric likes: object, if they are ragged.
Records: TypeAlias = NDArray[Any]
# Takes a row for each resample, which says how often it holds each sample, and returns the score of each.
Resampler: TypeAlias = Callable[[NDArray[np.int64]], NDArray[np.float64]]


class UndefinedScoreError(ValueError):
    """These samples have no score, though others might: an AUC needs two classes, for one."""


class Metric(ABC):
    """A way to score a model. To write one, set `name` and define `collect` and `score`.

    It works in two stages, so that outputs need not be kept: `collect` reduces each batch to a record for
    each sample, and `score` reduces any selection of records to one number. It holds no results, so threads
    and processes can share it. A journal knows it by its name, version and attributes: raise `version` when
    its scores change.
    """

    name: str  # in results and messages
    version: int = 1
    higher_is_better: bool = True
    output: Output = None
    title: str = "score"  # in headings
    format: str = ".4g"  # the format specification of a score
    takes_classes = False  # labels are class numbers, so that -1 can mark a sample as unlabelled
    follows_top_class = False  # a sample's score changes only if its predicted class does

    _head: Head | None = None

    def __init__(self, *, output: Output = None) -> None:
        self.output = output

    def __repr__(self) -> str:
        direction = "higher" if self.higher_is_better else "lower"
        return f"<metric {self.name}, version {self.version}, {direction} is better>"

    @abstractmethod
    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        """Return an array with a record for each sample, and leave the arguments unchanged.

        `outputs` are real values, with samples along axis 0. Messages number the samples from `start`.
        """

    @abstractmethod
    def score(self, records: Records) -> float:
        """Return the score of these samples together."""

    def drop(self, reference: Records, candidate: Records) -> float:
        """Return by how much the candidate is worse, given both models' records of the same samples."""
        return self._sign * (self.score(reference) - self.score(candidate)) + 0.0  # not -0.0

    def drop_interval(self, reference: Records, candidate: Records) -> tuple[float, float]:
        """Return the paired 95% confidence interval of `drop`."""
        return bootstrap_interval(self._drop_resampler(reference, candidate), len(reference))

    def score_interval(self, records: Records) -> tuple[float, float]:
        """Return the 95% confidence interval of `score`."""
        return bootstrap_interval(self._resampler(records), len(records))

    def chance(self, records: Records) -> float | None:
        """Return what a guess would score, or None if that is unknown.

        Where it can be worked out, the guess gives the model's own answers, but to samples taken at random.
        """
        return None

    def sample_scores(self, records: Records) -> NDArray[np.float64] | None:
        """Return each sample's own score, in the metric's direction, or None if only a set has one."""
        return None

    def predicted(self, outputs: Sequence[Array]) -> Array | None:
        """Return each sample's class, or map of classes, or None if the scored output holds neither."""
        return self._scored_head.classes(outputs, maps=self.takes_classes) if len(outputs) else None

    def for_model(self, model: Model, signature: str | None = None) -> Self:
        """Return a copy that knows the outputs of `model`: their names, and which operators make them."""
        bound = copy.copy(self)
        bound._head = find_head(model, signature, self.output)
        return bound

    @property
    def identity(self) -> object:
        """All that decides the scores, by which a journal knows the metric again."""
        settings = {key: value for key, value in sorted(vars(self).items()) if key != "_head"}
        return self.name, self.version, self.higher_is_better, settings

    @property
    def _sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def _scored_head(self) -> Head:
        if self._head is None and isinstance(self.output, str):
            raise ValueError(f"only a model's outputs have names: give the position of {self.output!r}")
        return self._head or Head(int(self.output or 0))

    def _chance_deviation(self, records: Records) -> float | None:
        """Return the standard error of `chance`, where many values in each sample make it small."""
        return None

    def _drop_resampler(self, reference: Records, candidate: Records) -> Resampler:
        theirs, ours = self._resampler(reference), self._resampler(candidate)
        return lambda counts: self._sign * (theirs(counts) - ours(counts))

    def _resampler(self, records: Records) -> Resampler:
        """Subclasses do better, by weighting the records instead of repeating them."""
        return lambda counts: np.array([self.score(np.repeat(records, row, axis=0)) for row in counts])


class MeanMetric(Metric):
    """A metric whose score is the mean of its samples' scores, so that its intervals have a closed form."""

    def sample_scores(self, records: Records) -> NDArray[np.float64]:
        return np.asarray(records["score"] if records.dtype.names else records, np.float64)

    def score(self, records: Records) -> float:
        return float(self.sample_scores(records).mean())

    def drop(self, reference: Records, candidate: Records) -> float:
        return float(np.subtract(*self._better_first(reference, candidate)).mean())

    def drop_interval(self, reference: Records, candidate: Records) -> tuple[float, float]:
        return mean_drop_interval(*self._better_first(reference, candidate))

    def score_interval(self, records: Records) -> tuple[float, float]:
        return mean_interval(self.sample_scores(records))

    def _resampler(self, records: Records) -> Resampler:
        scores = self.sample_scores(records)
        return lambda counts: counts @ scores / counts.sum(axis=1)

    def _better_first(self, reference: Records, candidate: Records) -> tuple[Array, Array]:
        theirs, ours = self.sample_scores(reference), self.sample_scores(candidate)
        return (theirs, ours) if self.higher_is_better else (ours, theirs)


def as_records(**columns: Array) -> Records:
    """Return a structured array with a field for each column."""
    count = len(next(iter(columns.values())))
    records = np.empty(count, [(name, column.dtype, column.shape[1:]) for name, column in columns.items()])
    for name, column in columns.items():
        records[name] = column
    return records


def joined(parts: list[Array]) -> tuple[Array, NDArray[np.int64]]:
    """Return the rows of all the samples' tables, and the sample of each row."""
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), list(map(len, parts)))


def ratio(top: Array, bottom: Array) -> NDArray[np.float64]:
    """Divide, with NaN for 0 / 0."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.divide(top, bottom, dtype=np.float64))


def mean_of_defined(values: Array) -> NDArray[np.float64]:
    """Return the mean along the last axis of those values that are not NaN."""
    return ratio(np.nansum(values, axis=-1), np.count_nonzero(~np.isnan(values), axis=-1))

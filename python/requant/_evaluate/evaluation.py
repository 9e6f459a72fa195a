"""What one model scored on a data set, gathered batch by batch, and how two such evaluations compare."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.metrics import Metric
from requant._evaluate.pooling import Pooler
from requant.metrics._intervals import block_bootstrap_interval
from requant.metrics._metric import Records, UndefinedScoreError


class Evaluation:
    """Keeps each sample's class and the metric's record of it, but not the outputs.

    It sees only arrays, so they may come from anything that can run a batch. `has_classes` is False where the
    first output may look like class scores by accident, as a detector's list of scores does.
    """

    def __init__(self, metric: Metric, *, has_classes: bool = True) -> None:
        self.metric = metric
        self.count = 0
        self._classes: list[NDArray[np.int64]] | None = [] if has_classes else None
        self._records: list[Records] = []
        self._same_pixels: list[NDArray[np.float64]] = []
        self._sequence_starts: list[NDArray[np.int64]] = []  # among the records, if they are of frames
        self._has_classes = has_classes
        self._poolers = Pooler(), Pooler()

    def add(
        self, outputs: Sequence[NDArray[Any]], batch: Batch, reference: Sequence[NDArray[Any]] | None = None
    ) -> None:
        """Take the outputs for the next batch: real values, with samples along axis 0.

        Maps of classes are too large to keep, so their agreement needs the `reference`'s outputs now. Where
        a label is a whole sequence's, the sequence counts as one sample.
        """
        if batch.pooling is not None and batch.labels is not None and batch.ends is not None:
            outputs = self._poolers[0].add(outputs, batch)
            reference = None if reference is None else self._poolers[1].add(reference, batch)
            if not batch.ends.any():
                return
            batch = Batch(self.count, (batch.labels[batch.ends],), batch.labels[batch.ends])
        classes = self.metric.predicted(outputs) if self._has_classes else None
        if classes is None or classes.ndim > 1:
            self._classes = None
        elif self._classes is not None:
            self._classes.append(classes)
        if classes is not None and classes.ndim > 1 and reference is not None:
            same = classes == self.metric.predicted(reference)
            self._same_pixels.append(same.reshape(len(same), -1).mean(axis=1))
        if batch.labels is not None:
            self._records.append(self.metric.collect(outputs, batch.labels, batch.start))
            if batch.positions is not None:
                self._sequence_starts.append(self.count + np.flatnonzero(batch.positions == 0))
        self.count += len(batch)

    def run(
        self, model: Callable[[Batch], list[NDArray[Any]]], batches: Iterable[Batch]
    ) -> Iterator[list[NDArray[Any]]]:
        """Run `model`, such as a `Runner.run`, on each batch. Add its outputs, and yield them."""
        for batch in batches:
            outputs = model(batch)
            self.add(outputs, batch)
            yield outputs

    @property
    def classes(self) -> NDArray[np.int64] | None:
        """Each sample's predicted class, or None if the scored output does not give one."""
        return _joined(self._classes) if self._classes else None

    @property
    def records(self) -> Records | None:
        """The metric's record of each sample, or None without labels."""
        return _joined(self._records) if self._records else None

    @property
    def sample_scores(self) -> NDArray[np.float64] | None:
        """Each sample's score, or None without labels or if the metric scores only the whole set."""
        return None if (records := self.records) is None else self.metric.sample_scores(records)

    @property
    def latest_scores(self) -> NDArray[np.float64] | None:
        """The `sample_scores` of the labelled batch that has just been added."""
        return self.metric.sample_scores(self._records[-1])

    @property
    def score(self) -> float | None:
        """The score of the whole set, or None without labels or if these samples have none."""
        try:
            return None if (records := self.records) is None else self.metric.score(records)
        except UndefinedScoreError:
            return None

    @property
    def chance(self) -> float | None:
        """What a guess would score, or None without labels or if the metric cannot tell."""
        return None if (records := self.records) is None else self.metric.chance(records)

    def agreement(self, reference: "Evaluation") -> float | None:
        """Return the fraction of samples, or of pixels, to which `reference` gives the same class."""
        if self._same_pixels:
            return float(_joined(self._same_pixels).mean())
        theirs, ours = reference.classes, self.classes
        return None if theirs is None or ours is None else float(np.mean(theirs == ours))


def evaluate_joined(outputs: Sequence[NDArray[Any]], batches: Iterable[Batch], metric: Metric) -> Evaluation:
    """Evaluate outputs that `Runner.predict` has joined from `batches`."""
    evaluation, start = Evaluation(metric), 0
    for batch in batches:
        evaluation.add([output[start : start + len(batch)] for output in outputs], batch)
        start += len(batch)
    return evaluation


def paired_accuracy(reference: Evaluation, candidate: Evaluation) -> Accuracy:
    """Compare two evaluations of the same samples under the same metric."""
    metric, theirs, ours = reference.metric, reference.records, candidate.records
    scores: dict[str, Any] = {}
    if theirs is not None and ours is not None:
        low, high = metric.drop_interval(theirs, ours)
        if reference._sequence_starts:
            drops, starts = metric._drop_resampler(theirs, ours), _joined(reference._sequence_starts)
            by_blocks = block_bootstrap_interval(drops, starts, len(theirs))
            low, high = min(low, by_blocks[0]), max(high, by_blocks[1])
        scores = {
            "reference": metric.score(theirs),
            "candidate": metric.score(ours),
            "drop": metric.drop(theirs, ours),
            "interval": (low, high),
            "chance": metric.chance(theirs),
            "chance_deviation": metric._chance_deviation(theirs),
        }
    return Accuracy(
        metric.name,
        reference.count,
        candidate.agreement(reference),
        **scores,
        title=metric.title,
        format=metric.format,
        higher_is_better=metric.higher_is_better,
        is_of_maps=bool(candidate._same_pixels),
    )


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate `parts`, and put the result in their place so that nothing is held twice."""
    if len(parts) > 1:
        parts[:] = [np.concatenate(parts)]
    return parts[0]

"""Metrics of classifiers: top-k accuracy, F1 and the area under the ROC curve."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from requant._data.labels import VOID, one_hot_rows
from requant.metrics._metric import (
    Array,
    MeanMetric,
    Metric,
    Records,
    Resampler,
    UndefinedScoreError,
    as_records,
    mean_of_defined,
    ratio,
)
from requant.metrics._outputs import Head, Output, score_rows
from requant.metrics._segmentation import class_maps, overlaps, require_classes


class TopK(MeanMetric):
    """The fraction of samples whose label is among the `k` best scores. Ties go to the lowest index.

    Top-1 also scores the class numbers of an ARG_MAX, and a lone score of class 1 against class 0: a
    probability over 0.5, or a linear layer's logit over 0. A sample with a mask scores its fraction of right
    pixels.
    """

    format = ".2%"
    takes_classes = True

    def __init__(self, k: int = 1, *, output: Output = None) -> None:
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"k must be a positive integer, not {k!r}")
        super().__init__(output=output)
        self.k, self.name, self.title = int(k), f"top{k}", f"top-{k}"
        self.follows_top_class = self.k == 1

    @property
    def identity(self) -> object:
        is_as_first_released = self.version == 1 and self.output is None and type(self) is TopK
        return self.name if is_as_first_released else super().identity

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        _require_numbers(self.name, labels)
        head = self._scored_head
        values = head.values(outputs)
        if labels.ndim == 2 and labels.shape == values.shape:
            _refuse_one_hot(self.name, head, labels, start)
        if labels.ndim > 1:
            return self._collect_maps(values, labels, start)
        rows = _rows(self.name, values, labels)
        if rows.shape[1] > 1:
            hits = self._hits(rows, labels, start)
            guesses = _best(rows, self.k)
        elif self.k == 1:
            guesses = _decisions(self.name, head, rows, labels, start)[:, None]
            hits = guesses[:, 0] == labels
        else:
            raise ValueError(f"{self.name} needs a score for each class, not one output")
        return as_records(
            score=hits,
            chance=np.full(len(labels), guesses.shape[1] / max(rows.shape[1], 2), np.float32),
            label=labels.astype(np.int32),
            guesses=guesses.astype(np.int32),
        )

    def chance(self, records: Records) -> float:
        if "label" not in (records.dtype.names or ()) or np.ptp(records["label"]) == 0:
            return float(
                records["chance"].mean(dtype=np.float64)
            )  # with one class, moving the answers changes nothing
        classes, counts = np.unique(records["label"], return_counts=True)
        guesses = np.sort(records["guesses"], axis=None)
        guessed = np.searchsorted(guesses, classes, "right") - np.searchsorted(guesses, classes, "left")
        return float(counts @ guessed / len(records) ** 2)

    def _collect_maps(self, values: Array, labels: Array, start: int) -> Records:
        has_scores = values.shape[:-1] == labels.shape and values.shape[-1] > 1
        if has_scores:
            classes = values.shape[-1]
            counted = (labels != VOID) | (classes > VOID)
            hits = self._hits(values, np.where(counted, labels, 0), start) & counted
        if self.k > 1:
            if not has_scores:
                raise _shape_error(self.name, values, labels)
            chance = np.full(len(labels), min(self.k / classes, 1))
        else:
            maps = class_maps(self._scored_head, values, labels.shape)
            if not has_scores:
                counted = labels != VOID
                hits = (maps == labels) & counted
            tables = (overlaps(x[kept], y[kept]) for x, y, kept in zip(maps, labels, counted, strict=True))
            chance = np.array([t["guessed"] @ t["true"] / max(t["true"].sum(), 1) ** 2 for t in tables])
        right, total = (x.reshape(len(labels), -1).sum(axis=1) for x in (hits, counted))
        return as_records(score=np.nan_to_num(ratio(right, total), nan=1), chance=chance)

    def _hits(self, rows: Array, labels: Array, start: int) -> NDArray[np.bool_]:
        classes = rows.shape[-1]
        require_classes(labels, classes, start)
        wanted = labels[..., None].astype(np.int64)
        own = np.take_along_axis(rows, wanted, axis=-1)
        not_ahead = (rows < own) | ((rows == own) & (np.arange(classes) >= wanted))  # a NaN counts as ahead
        rank = classes - not_ahead.sum(axis=-1)
        return np.asarray((rank < self.k) & ~np.isnan(own[..., 0]))


class F1(Metric):
    """The F1 score of class 1 if there are two classes, and otherwise the mean over the classes that occur.

    Labels with a 0 or 1 for each class are scored class by class. Scores become decisions as for `TopK`.
    """

    name, title, format = "f1", "F1", ".4f"
    takes_classes = True

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        head = self._scored_head
        rows = _rows(self.name, head.values(outputs), labels := _class_labels(self.name, labels, start))
        if labels.ndim == 2:
            return as_records(label=labels, guess=rows > head.threshold)
        guesses = _decisions(self.name, head, rows, labels, start)
        is_binary = rows.shape[1] == 2 or (
            rows.shape[1] == 1 and rows.dtype.kind in "fb" and head.op != "ARG_MAX"
        )
        if is_binary:
            return as_records(label=labels[:, None] == 1, guess=guesses[:, None] == 1)
        return as_records(label=labels, guess=guesses)

    def score(self, records: Records) -> float:
        return float(self._resampler(records)(np.ones((1, len(records)), np.int64))[0])

    def chance(self, records: Records) -> float:
        _, guessed, true = _tallies(records, np.ones(len(records)))
        return float(_f1(guessed * true / len(records), guessed, true))

    def sample_scores(self, records: Records) -> NDArray[np.float64]:
        return np.asarray((records["label"] == records["guess"]).reshape(len(records), -1).mean(axis=1))

    def _resampler(self, records: Records) -> Resampler:
        return lambda counts: np.array([_f1(*_tallies(records, row)) for row in counts])


class AUC(Metric):
    """The area under the ROC curve. With more than two classes, it is the mean of each against the rest.

    It keeps the scores, and leaves out a class that all samples have, or none.
    """

    name, title, format = "auc", "AUC", ".4f"
    takes_classes = True

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        head = self._scored_head
        rows = _rows(self.name, head.values(outputs), labels := _class_labels(self.name, labels, start))
        if labels.ndim == 1:
            require_classes(labels, classes := max(rows.shape[1], 2), start)
            if rows.shape[1] == 2:  # the difference orders logits and probabilities alike
                rows = np.diff(rows.astype(np.float64))
            labels = labels[:, None] == (np.arange(classes) if classes > 2 else 1)
        return as_records(label=labels, value=rows)

    def score(self, records: Records) -> float:
        score = float(self._resampler(records)(np.ones((1, len(records)), np.int64))[0])
        if np.isnan(score):
            raise UndefinedScoreError("auc needs samples of two classes or more, but all have the same label")
        return score

    def chance(self, records: Records) -> float:
        return 0.5

    def _resampler(self, records: Records) -> Resampler:
        columns = zip(records["value"].T, records["label"].T, strict=True)
        curves = [_area_under_curve(values, positive) for values, positive in columns]
        return lambda counts: mean_of_defined(np.stack([area(counts) for area in curves], axis=-1))


def _best(rows: Array, k: int) -> Array:
    """Return the `k` best classes of each row, in any order."""
    if k == 1:
        return np.asarray(rows.argmax(axis=1, keepdims=True))
    return np.argpartition(rows, -min(k, rows.shape[1]), axis=1)[:, -k:]


def _area_under_curve(values: Array, positive: NDArray[np.bool_]) -> Resampler:
    """Mann and Whitney's statistic: the fraction of pairs in which the positive wins, a tie being half."""
    values = np.where(np.isnan(values), np.where(positive, -np.inf, np.inf), values)  # a NaN is wrong
    positives, negatives = np.flatnonzero(positive), np.flatnonzero(~positive)
    # Each negative falls in a gap between the sorted positives, or on one of them.
    levels = np.unique(values[positives])
    places = np.searchsorted(levels, values, "left") + np.searchsorted(levels, values, "right")
    negative_places, positive_places = places[negatives].astype(np.int32), places[positives]

    def area(counts: Array) -> float:
        at = np.bincount(negative_places, counts[~positive], 2 * len(levels) + 1)
        beaten = (np.cumsum(at) - at / 2)[positive_places]
        return float(ratio(beaten @ counts[positives], at.sum() * counts[positives].sum()))

    return lambda counts: np.array(list(map(area, counts)))


def _tallies(records: Records, counts: Array) -> list[Array]:
    """Return for each class how often it is rightly guessed, guessed and true."""
    labels, guesses = records["label"], records["guess"]
    if labels.ndim == 2:
        return [counts @ marks for marks in (labels & guesses, guesses, labels)]
    size = max(labels.max(), guesses.max()) + 1
    weighted = (labels, counts * (labels == guesses)), (guesses, counts), (labels, counts)
    return [np.bincount(classes, weights, size) for classes, weights in weighted]


def _f1(hits: Array, guessed: Array, true: Array) -> Array:
    return np.nan_to_num(mean_of_defined(ratio(2 * hits, guessed + true)))


def _require_numbers(name: str, labels: Array) -> None:
    if labels.dtype.kind not in "iub":
        raise ValueError(
            f'{name} needs class numbers as labels; for measurements choose the metric "mse" or "mae", for '
            'boxes "map", or pass a function as metric'
        )


def _refuse_one_hot(name: str, head: Head, labels: Array, start: int) -> None:
    """One faulty row keeps one-hot labels from becoming classes. As a mask, they would hide most errors."""
    is_one_hot = one_hot_rows(labels)
    if labels.shape[1] > 1 and (head.op == "SOFTMAX" or is_one_hot.mean() > 0.5):
        which = "a sample's" if is_one_hot.all() else f"sample {start + is_one_hot.argmin()}'s"
        raise ValueError(
            f"{name} needs one class for each sample, but {which} label is not one-hot; for several classes "
            'or none, choose the metric "f1"'
        )


def _class_labels(name: str, labels: Array, start: int) -> Array:
    """Return a class number for each sample, or a bool for each sample and class."""
    if labels.ndim == 2 and labels.dtype.kind in "iubf" and np.isin(labels, (0, 1)).all():
        return labels.astype(bool)
    _require_numbers(name, labels)
    if labels.ndim > 1:
        raise ValueError(f"{name} needs one class for each sample, or a 0 or 1 for each class")
    if labels.min() < 0:
        raise ValueError(f"sample {start + labels.argmin()} has label {labels.min()}, which is not a class")
    return labels.astype(np.int64)


def _rows(name: str, values: Array, labels: Array) -> Array:
    rows = score_rows(values)
    if rows is None or rows.shape[: labels.ndim] != labels.shape:
        raise _shape_error(name, values, labels)
    return rows


def _shape_error(name: str, values: Array, labels: Array) -> ValueError:
    return ValueError(
        f"{name} needs class scores for each label, but the output has shape {list(values.shape)} and "
        f"the labels {list(labels.shape)}; choose another metric or output, or pass a function as metric"
    )


def _decisions(name: str, head: Head, rows: Array, labels: Array, start: int) -> NDArray[np.int64]:
    """Return each sample's class."""
    if rows.shape[1] > 1:
        require_classes(labels, rows.shape[1], start)
        return np.asarray(rows.argmax(axis=1))
    values = rows[:, 0]
    if values.dtype.kind in "iub" or head.op == "ARG_MAX":
        return values.astype(np.int64)
    is_probability = head.threshold > 0
    if not np.isin(labels, (0, 1)).all() or (is_probability and np.any(abs(values - 0.5) > 0.51)):
        raise ValueError(
            f"{name} needs a score for each class, or one probability or logit with labels of 0 and 1; for "
            'another output choose the metric "auc", "mse" or "mae", or pass a function as metric'
        )
    return np.where(np.isnan(values), 1 - labels, values > head.threshold).astype(np.int64)

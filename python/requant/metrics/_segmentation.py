"""Maps of classes, and their mean intersection over union."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from requant._data.labels import VOID, ragged
from requant.metrics._metric import Array, Metric, Records, Resampler, joined, mean_of_defined, ratio
from requant.metrics._outputs import Head, Output

_OVERLAP = np.dtype([(name, np.int64) for name in ("class", "hits", "guessed", "true")])


class MeanIoU(Metric):
    """Each class's intersection over union, with pixels counted over the whole set, and then their mean.

    The output holds class scores for each pixel, one probability or logit, or class numbers. If the masks
    have another size, each of their pixels takes the nearest prediction. Pixels labelled `ignore` do not
    count, nor does a class that is neither labelled nor predicted.
    """

    name, title, format = "miou", "mIoU", ".4f"
    takes_classes = True

    def __init__(self, *, ignore: int | None = VOID, output: Output = None) -> None:
        super().__init__(output=output)
        self.ignore = ignore

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        head, tables = self._scored_head, []
        for row, mask in enumerate(map(_as_mask, labels)):
            values = head.values(outputs)[row : row + 1]
            counted = (
                np.not_equal(mask, self.ignore) if self.ignore is not None else np.ones(mask.shape, bool)
            )
            (guess,) = class_maps(head, values, (1, *mask.shape))
            require_classes(mask[counted][None], _class_count(head, values, (1, *mask.shape)), start + row)
            tables.append(overlaps(guess[counted], mask[counted]))
        return ragged(tables)

    def score(self, records: Records) -> float:
        return float(self._resampler(records)(np.ones((1, len(records)), np.int64))[0])

    def chance(self, records: Records) -> float:
        _, guessed, true = _totals(*joined(list(records)), np.ones(len(records)))
        return float(_mean_iou(guessed * true / max(true.sum(), 1), guessed, true))

    def sample_scores(self, records: Records) -> NDArray[np.float64]:
        scores = [_mean_iou(table["hits"], table["guessed"], table["true"]) for table in records]
        return np.where(np.isnan(scores), 1, np.array(scores))

    def predicted(self, outputs: Sequence[Array]) -> Array | None:
        values = self._scored_head.values(outputs)
        return _own_maps(self._scored_head, values, None) if values.ndim > 1 else None

    def _resampler(self, records: Records) -> Resampler:
        table, samples = joined(list(records))
        return lambda counts: np.array([_mean_iou(*_totals(table, samples, row)) for row in counts])


def class_maps(head: Head, values: Array, shape: tuple[int, ...]) -> Array:
    """Return the predicted class of each label, for labels of `shape`."""
    maps = _own_maps(head, values, shape)
    if maps.ndim == len(shape) == 3:
        for axis in (1, 2):
            nearest = (2 * np.arange(shape[axis]) + 1) * maps.shape[axis] // (2 * shape[axis])
            maps = maps if maps.shape[axis] == shape[axis] else maps.take(nearest, axis)
    if maps.shape != shape:
        raise ValueError(
            f"the metric needs class scores for each label, but the output has shape {list(values.shape)} "
            f"and the labels {list(shape)}; choose another metric or output, or pass a function as metric"
        )
    return maps


def overlaps(guesses: Array, labels: Array) -> Records:
    """Return a row for each class that occurs: how many elements have it in both, as guess and as label."""
    guesses, labels = guesses.astype(np.int64), labels.astype(np.int64)
    if (lowest := min(guesses.min(initial=0), labels.min(initial=0))) < 0:
        raise ValueError(f"a map holds {lowest}, which is not a class")
    size = max(guesses.max(initial=0), labels.max(initial=0)) + 1
    hits, guessed, true = (
        np.bincount(x, minlength=size) for x in (labels[guesses == labels], guesses, labels)
    )
    classes = np.flatnonzero(guessed + true)
    return np.stack([classes, hits[classes], guessed[classes], true[classes]], axis=1).view(_OVERLAP)[:, 0]


def require_classes(labels: Array, classes: int, start: int) -> None:
    """Raise unless every label is one of the model's classes."""
    if (outside := np.argwhere((labels < 0) | (labels >= classes))).size:
        raise ValueError(
            f"sample {start + outside[0, 0]} has label {labels[tuple(outside[0])]}, "
            f"but the model's classes run from 0 to {classes - 1}"
        )


def _as_mask(label: object) -> Array:
    mask = np.asarray(label)
    if mask.ndim == 0 or mask.dtype.kind not in "iubf" or (mask.dtype.kind == "f" and np.any(mask % 1)):
        raise ValueError("miou needs a mask of class numbers for each sample")
    return (mask[..., 0] if mask.shape[2:] == (1,) else mask).astype(np.int64)


def _holds_numbers(head: Head, values: Array, shape: tuple[int, ...] | None) -> bool:
    """Say whether `values` are class numbers already."""
    has_no_class_axis = values.shape[-1] == 1 or values.ndim == (len(shape) if shape else 3)
    return head.op == "ARG_MAX" or (values.dtype.kind in "iub" and has_no_class_axis)


def _class_axis(values: Array, shape: tuple[int, ...] | None) -> int | None:
    """Return the axis of the classes, which is the last unless the sizes say otherwise, or None."""
    if values.ndim == (len(shape) if shape else 3):
        return None
    if values.ndim != 4 or (shape and values.shape[:3] == shape):
        return -1
    _, first, second, third = values.shape
    if (shape and (second, third) == shape[1:]) or first != second == third:
        return 1
    # Of a map that is not square, the classes are the fewer.
    return 1 if first != second and first < third else -1


def _class_count(head: Head, values: Array, shape: tuple[int, ...]) -> int:
    if _holds_numbers(head, values, shape):
        return 1 << 16
    axis = _class_axis(values, shape)
    return 2 if axis is None else max(values.shape[axis], 2)


def _own_maps(head: Head, values: Array, shape: tuple[int, ...] | None) -> Array:
    axis = _class_axis(values, shape)
    if axis is not None and values.shape[axis] == 1:
        values, axis = values.squeeze(axis), None
    if _holds_numbers(head, values, shape):
        return values.astype(np.int64)
    return np.asarray((values > head.threshold).astype(np.int64) if axis is None else values.argmax(axis))


def _totals(table: Records, samples: Array, counts: Array) -> list[Array]:
    return [
        np.bincount(table["class"], table[name] * counts[samples]) for name in ("hits", "guessed", "true")
    ]


def _mean_iou(hits: Array, guessed: Array, true: Array) -> Array:
    return mean_of_defined(ratio(hits, guessed + true - hits))

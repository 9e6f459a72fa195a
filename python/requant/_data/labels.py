"""Normalizes arrays of labels: class numbers become int64, however they were encoded."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeGuard

import numpy as np

from requant._data.feed import Array

VOID = 255  # in a mask, a pixel that has no class


class LazyLabels(Protocol):
    """A label for each sample: an array, or something that reads a run of them on demand."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


def as_labels(given: object) -> Array:
    """Return class numbers as int64 [N], whether they come as integers, whole floats, a column or one-hot.

    Other targets, such as masks or measurements for the user's own metric, pass unchanged. A list of
    targets that make no array, such as each image's boxes, becomes an array of objects.
    """
    if _is_ragged(given):
        return ragged(given)
    labels = np.atleast_1d(np.asarray(given))
    if labels.dtype.kind not in "biuf":
        raise TypeError(
            f"labels must be numbers, not {labels.dtype}: give each class as its index in the model's output"
        )
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim == 2 and is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim > 1:
        return labels
    if not (finite := np.isfinite(labels)).all():
        raise ValueError(f"label {np.argmin(finite)} is {labels[np.argmin(finite)]}")
    with np.errstate(invalid="ignore"):
        whole = labels.astype(np.int64)
    return whole if np.array_equal(whole, labels) else labels


def ragged(items: Sequence[object]) -> Array:
    """Return the items as a one-dimensional array of objects, even if they happen to have one shape."""
    return np.fromiter(items, object, len(items))


def _is_ragged(given: object) -> TypeGuard[Sequence[object]]:
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.dtype == object)
    if not is_list or not isinstance(given, Iterable):
        return False
    if any(item is None or np.isscalar(item) for item in given):
        return False
    try:
        return np.asarray(given).dtype == object
    except ValueError:  # their shapes differ
        return True


def is_one_hot(table: Array) -> bool:
    return bool(table.size and one_hot_rows(table).all())


def one_hot_rows(table: Array) -> Array:
    """Say of each row whether it is a single 1 among zeros."""
    return np.asarray((np.count_nonzero(table, axis=1) == 1) & (table.sum(axis=1) == 1))

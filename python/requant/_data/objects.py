"""Data that is already in Python: arrays, tuples, lists, dicts and iterables of batches."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from requant._data.feed import Feed
from requant._data.images import ImageLayout
from requant._data.labels import as_labels
from requant._data.source import Chunk, DataSource, LazyArray
from requant._model.qarray import QArray


def open_object(data: object, feeds: Sequence[Feed], names: Mapping[str, int], *, singly: bool) -> DataSource:
    """Return the source for `data`. `names` maps the accepted dict keys to input positions.

    With `singly`, samples will go through `preprocess`, so a list may hold clips or images of any size.
    """
    takes_loose_samples = singly and len(feeds) == 1

    def chunk_of(item: object) -> Chunk:
        if takes_loose_samples and _is_loose_sample(item, feeds[0]):
            return Chunk([np.asarray(item)[None]])
        return _chunk(item, feeds, names)

    if _is_one_batch(data, len(feeds)) and not (takes_loose_samples and _has_unequal_items(data)):
        chunks = [_chunk(data, feeds, names)]
        return DataSource(lambda: chunks, cheap_to_scan=True)
    if not isinstance(data, Iterable) or isinstance(data, bytes | bytearray | set | frozenset):
        raise TypeError(
            "data must be an array, a tuple or dict of arrays, an iterable of batches or a path, "
            f"not {type(data).__name__}"
        )
    return DataSource(
        lambda: map(chunk_of, data),
        repeatable=not isinstance(data, Iterator),
        cheap_to_scan=isinstance(data, list | tuple),
    )


def by_position(keys: Iterable[str], feeds: Sequence[Feed], names: Mapping[str, int]) -> list[str]:
    """Return the key of each input, in the inputs' order."""
    found: dict[int, str] = {}
    for key in keys:
        if key not in names:
            raise ValueError(f"the model has no input {key!r}; its inputs are named {list(names)}")
        if found.setdefault(names[key], key) != key:
            raise ValueError(f"{found[names[key]]!r} and {key!r} name the same input")
    if missing := [feed.title for position, feed in enumerate(feeds) if position not in found]:
        raise ValueError(f"the data has nothing for {', '.join(missing)}")
    return [found[position] for position in range(len(feeds))]


def _is_array(value: object) -> bool:
    if isinstance(value, QArray) or hasattr(value, "__array__"):
        return True
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return isinstance(value, numbers.Number | np.bool_)


def _is_loose_sample(item: object, feed: Feed) -> bool:
    """Say whether an item is a clip or an image, whose rows would make no sense as samples."""
    if not _is_array(item) or isinstance(item, QArray):
        return False
    shape, layout = np.asarray(item).shape, ImageLayout.of(feed)
    if len(shape) == 1:
        return any(size != 1 for size in feed.pattern[1:] or feed.pattern)
    return len(shape) == 3 and layout is not None and shape[2] == layout.channels > 1


def _has_unequal_items(data: object) -> bool:
    if not isinstance(data, list | tuple) or not all(isinstance(x, list | np.ndarray) for x in data):
        return False
    are_flat = all(_is_array(x) and np.ndim(x) == 1 for x in data)
    return are_flat and len(set(map(len, data))) > 1


def _is_one_batch(data: object, inputs: int) -> bool:
    if isinstance(data, list | tuple) and data and not _is_array(data):
        if isinstance(data, tuple):
            return _is_array(data[-1])
        return inputs > 1 and all(map(_is_array, data))
    return isinstance(data, Mapping) or _is_array(data)


def _chunk(batch: Any, feeds: Sequence[Feed], names: Mapping[str, int]) -> Chunk:
    if isinstance(batch, Mapping):
        return Chunk([_column(batch[key]) for key in by_position(batch, feeds, names)])
    if not isinstance(batch, list | tuple) or (len(feeds) == 1 and _is_array(batch)):
        batch = [batch]
    if len(batch) == 2 and not _is_array(batch[0]) and isinstance(batch[0], list | tuple | Mapping):
        return Chunk(_chunk(batch[0], feeds, names).columns, as_labels(batch[1]))
    columns = [_column(array) for array in batch]
    if len(columns) == len(feeds):
        return Chunk(columns)
    # One array too many is the labels, unless it is shaped like another batch of the input before it.
    if len(columns) == len(feeds) + 1 and feeds:
        last, extra = columns[-2].shape, columns[-1].shape
        if len(extra) < 2 or extra[1:] != last[1:]:
            return Chunk(columns[:-1], as_labels(batch[-1]))
    state = "; inputs that hold state need Sequences with feedback (--feedback)"
    raise ValueError(
        f"the model has {len(feeds)} input(s), but the data has {len(columns)} array(s): "
        "give one array for each input, several batches as a list, and labels as labels="
        + (state if len(columns) < len(feeds) else "")
    )


def _column(array: object) -> LazyArray | QArray:
    if isinstance(array, QArray):
        return array
    if not _is_array(array):
        raise TypeError(f"expected an array of samples, not {type(array).__name__}")
    return np.asarray(array)

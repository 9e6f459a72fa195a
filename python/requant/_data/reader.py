"""Reads samples from the columns of a chunk, directly or through the user's `preprocess` function."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from requant._data.feed import Array, Feed
from requant._data.source import Chunk, DataSource, LazyArray
from requant._model.qarray import QArray


class Reader:
    """One column, checked against its input: `count` samples, which the model takes as `sample_shape`."""

    def __init__(self, column: LazyArray | QArray, feed: Feed, codes: bool | None) -> None:
        self._feed = feed
        self.count, self.sample_shape = feed.split(column.shape)
        self._own_quantization = None
        if isinstance(column, QArray):
            self._codes = column.quantization == feed.quantization and column.codes.dtype == feed.dtype
            if not self._codes and column.quantization.axis is None:
                self._own_quantization = column.quantization
            column = column.codes if self._codes or self._own_quantization else column.dequantize()
        else:
            self._codes = feed.holds_codes(column.dtype, codes)
        self._column: LazyArray = np.atleast_1d(column) if isinstance(column, np.ndarray) else column

    def read(self, rows: slice, start: int) -> Array:
        """Return the samples `rows`, of which the first has the index `start` in the data set."""
        values = self._column[rows if self.count > 1 else slice(None)]  # a lone sample may lack axis 0
        if self._own_quantization is not None:
            values = self._own_quantization.dequantize(values)
        return self._feed.convert(
            values.reshape(rows.stop - rows.start, *self.sample_shape), self._codes, start
        )


def preprocessed(source: DataSource, preprocess: Callable[[Any], Any] | None) -> DataSource:
    """Return `source` with `preprocess` applied to each sample: an array, or a tuple for several inputs."""
    if preprocess is None:
        return source

    def chunks() -> Iterator[Chunk]:
        for chunk in source.chunks():
            columns = [x.dequantize() if isinstance(x, QArray) else x for x in chunk.columns]
            for index in range(_length(chunk)):
                row = slice(index, index + 1)
                sample = tuple(np.array(x[row][0]) for x in columns)  # copies, which the function may change
                results = [preprocess(sample[0])] if len(sample) == 1 else preprocess(sample)
                if not isinstance(results, list | tuple) or len(results) != len(sample):
                    raise ValueError(f"preprocess must return a tuple of {len(sample)} arrays, one per input")
                labels = None if chunk.labels is None else chunk.labels[row]
                yield Chunk([np.asarray(x)[None] for x in results], labels)

    count = sum(map(_length, source.chunks())) if source.cheap_to_scan else source.count
    return dataclasses.replace(source, chunks=chunks, count=count, cheap_to_scan=False)


def _length(chunk: Chunk) -> int:
    shapes = [x.shape for x in (*chunk.columns, chunk.labels) if x is not None]
    if len({shape[:1] for shape in shapes}) > 1 or not shapes[0]:
        raise ValueError(
            f"preprocess needs the same N samples along each axis 0, but the shapes are {shapes}"
        )
    return shapes[0][0]

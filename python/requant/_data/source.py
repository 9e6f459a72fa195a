"""The interface behind every form of data: a source of chunks, each with an array for every input."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from requant._data.feed import Array, Shape
from requant._model.qarray import QArray


class LazyArray(Protocol):
    """One input's data: an array, or something that reads a run of its rows on demand."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, rows: slice, /) -> Array: ...


@dataclass(frozen=True)
class Chunk:
    """Any number of samples, in whatever shape and dtype the user keeps them."""

    columns: Sequence[LazyArray | QArray]
    labels: Array | None = None


@dataclass(frozen=True)
class DataSource:
    """A data set. Each call of `chunks` starts a pass, and opens and closes whatever files it needs."""

    chunks: Callable[[], Iterable[Chunk]]
    repeatable: bool = True
    count: int | None = None
    cheap_to_scan: bool = False  # a pass that only looks at shapes reads next to nothing

"""A cache of the data set: it is read, preprocessed and checked once, and then run many times."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch
from requant._evaluate.batches import read_batches
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import open_for_entry
from requant._model import Model
from requant._runtime.entry import Entry

# The arrays of one batch: its inputs and any labels, or its outputs.
ArrayGroup = tuple[NDArray[Any], ...]

MEMORY_BYTES = 256 << 20
_ALIGNMENT = 64
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def store(groups: Iterable[ArrayGroup]) -> list[ArrayGroup]:
    """Copy the arrays: the first `MEMORY_BYTES` to memory, the rest to a nameless file that is mapped."""
    kept, room, groups = [], MEMORY_BYTES, iter(groups)
    for group in groups:
        kept.append(tuple(array.copy() for array in group))  # a generator may refill its buffer
        room -= sum(array.nbytes for array in group)
        if room < 0:
            return kept + _mapped(groups)
    return kept


def _mapped(groups: Iterable[ArrayGroup]) -> list[ArrayGroup]:
    with tempfile.TemporaryFile() as file:

        def write(array: NDArray[Any]) -> tuple[tuple[int, ...], np.dtype[Any], int]:
            offset = file.tell()
            file.write(array.tobytes())
            file.write(bytes(-array.nbytes % _ALIGNMENT))
            return array.shape, array.dtype, offset

        places = [list(map(write, group)) for group in groups]
        file.write(b"\0")  # an empty file cannot be mapped
        file.flush()
        memory = np.memmap(file, mode="r")
    return [tuple(np.ndarray(shape, dtype, memory, at) for shape, dtype, at in group) for group in places]


@dataclass(frozen=True, eq=False)
class Samples:
    """Batches of real values, all with labels or all without."""

    batches: tuple[Batch, ...]

    def __len__(self) -> int:
        return sum(map(len, self.batches))

    @property
    def labelled(self) -> bool:
        return self.batches[0].labels is not None

    def digests(self) -> tuple[str, str | None]:
        """Return the SHA-256 of the inputs and that of the labels. How they are batched does not matter."""
        columns = zip(*(batch.inputs for batch in self.batches), strict=True)
        inputs = hashlib.sha256("".join(map(_digest, columns)).encode()).hexdigest()
        labels = [batch.labels for batch in self.batches if batch.labels is not None]
        return inputs, _digest(labels) if labels else None

    def where(self, chosen: NDArray[np.bool_]) -> "Samples":
        """Return the samples for which `chosen` is true."""

        def groups() -> Iterator[ArrayGroup]:
            for batch in self.batches:
                if (rows := chosen[batch.start : batch.start + len(batch)]).any():
                    yield tuple(array[rows] for array in _arrays(batch))

        return _from_groups(store(groups()), len(self.batches[0].inputs))


def read_samples(
    model: Model, data: object, labels: object, preprocess: Callable[[Any], Any] | None, metric: Metric
) -> Samples:
    """Read `data` as the float `model` does, to be scored by `metric`."""
    entry = Entry(model)
    dataset = open_for_entry(entry, data, labels=labels, preprocess=preprocess)
    batches = read_batches(dataset, "read", metric, real=True)
    return _from_groups(store(map(_arrays, batches)), len(entry.inputs))


def spread(count: int, fraction: float) -> NDArray[np.bool_]:
    """Choose a `fraction` of `count` samples, at least one and not all, by the golden-ratio sequence.

    That is even and has no period, as it must: data is often sorted by class, or takes the classes in turn.
    """
    chosen = np.zeros(count, bool)
    order = np.argsort(np.arange(count) * _GOLDEN_RATIO % 1, kind="stable")
    chosen[order[: min(max(round(count * fraction), 1), count - 1)]] = True
    return chosen


def _arrays(batch: Batch) -> ArrayGroup:
    return batch.inputs if batch.labels is None else (*batch.inputs, batch.labels)


def _from_groups(groups: Iterable[ArrayGroup], inputs: int) -> Samples:
    batches, start = [], 0
    for group in groups:
        batches.append(Batch(start, group[:inputs], group[inputs] if len(group) > inputs else None))
        start += len(group[0])
    return Samples(tuple(batches))


def _digest(parts: Iterable[NDArray[Any]]) -> str:
    values, forms, count = hashlib.sha256(), list[tuple[int, object]](), 0
    for part in parts:
        form = part.dtype.str, part.shape[1:]
        if not forms or forms[-1][1] != form:
            forms.append((count, form))
        values.update(part.data)
        count += len(part)
    return hashlib.sha256(repr((forms, count, values.hexdigest())).encode()).hexdigest()

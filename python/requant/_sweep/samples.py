"""A cache of the data set: it is read, preprocessed and checked once, and then run many times."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._data import Batch
from requant._evaluate.batches import read_batches
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Runner, feedback_for, open_for_entry
from requant._evaluate.spread import priority
from requant._model import Model
from requant._runtime.entry import Entry
from requant._runtime.instance import Instance
from requant._sweep.identity import fingerprint

# The arrays of one batch: its inputs and any labels, or its outputs.
ArrayGroup = tuple[NDArray[Any], ...]
_Place = tuple[tuple[int, ...], np.dtype[Any], int]  # an array's shape, dtype and offset in a file

MEMORY_BYTES = 256 << 20
_ALIGNMENT = 64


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

        def write(array: NDArray[Any]) -> _Place | NDArray[Any]:
            if array.dtype == object:  # ragged labels stay in memory
                return array.copy()
            offset = file.tell()
            file.write(array.tobytes())
            file.write(bytes(-array.nbytes % _ALIGNMENT))
            return array.shape, array.dtype, offset

        places = [list(map(write, group)) for group in groups]
        file.write(b"\0")  # an empty file cannot be mapped
        file.flush()
        memory = np.memmap(file, mode="r")
    return [
        tuple(np.ndarray(x[0], x[1], memory, x[2]) if isinstance(x, tuple) else x for x in group)
        for group in places
    ]


@dataclass(frozen=True, eq=False)
class Samples:
    """Batches of real values, all with labels or all without, and how a model is to take them."""

    batches: tuple[Batch, ...]
    signature: str | None = None
    feedback: tuple[tuple[int, int], ...] = ()

    def __len__(self) -> int:
        """Count what can be chosen apart: the sequences of `Sequences`, or else the samples or frames."""
        return sum(len(batch) if batch.ends is None else int(batch.ends.sum()) for batch in self.batches)

    @property
    def labelled(self) -> bool:
        return self.batches[0].labels is not None

    def runner(self, instance: Instance) -> Runner:
        """Return the runner for these samples of a model, or of a version of it. Run batches in order."""
        return Runner(instance, self.signature, feedback=self.feedback)

    def digests(self) -> tuple[str, str | None]:
        """Return the SHA-256 of the inputs and that of the labels. How they are batched does not matter."""
        columns = zip(*(batch.inputs for batch in self.batches), strict=True)
        parts = list(map(_digest, columns))
        if positions := [batch.positions for batch in self.batches if batch.positions is not None]:
            parts += _digest(positions), repr((self.feedback, self.batches[0].pooling))
        inputs = hashlib.sha256("".join([*parts, self.signature or ""]).encode()).hexdigest()
        labels = [batch.labels for batch in self.batches if batch.labels is not None]
        return inputs, _digest(labels) if labels else None

    def separable(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return `chosen` or, as a stream cannot be thinned out, as many consecutive frames of one.

        Those are its first if `chosen` has the very first, and otherwise its last.
        """
        if not self._is_stream:
            return chosen
        head = np.arange(len(chosen)) < np.count_nonzero(chosen)
        return head if chosen[0] else head[::-1]

    @property
    def _is_stream(self) -> bool:
        return self.batches[0].positions is not None and self.batches[0].ends is None

    def where(self, chosen: NDArray[np.bool_]) -> "Samples":
        """Return the `separable` samples or sequences of `chosen`. They start from the initial state."""
        chosen = self.separable(chosen)
        skipped = int(chosen.argmax()) if self._is_stream else 0

        def parts() -> Iterator[Batch]:
            done = 0
            for batch in self.batches:
                ends = np.ones(len(batch), bool) if batch.ends is None else batch.ends
                rows = chosen[done + np.cumsum(ends) - ends]
                done += int(ends.sum())
                if rows.any():
                    part = batch.with_arrays([x[rows] for x in batch.arrays()], 0)
                    yield (
                        part if part.positions is None else replace(part, positions=part.positions - skipped)
                    )

        return replace(self, batches=_stored(parts()))


@dataclass(frozen=True)
class Reading:
    """The arguments of `sweep` and its kin that say how a model takes the data."""

    metric: Metric
    signature: str | None = None
    stream: bool | None = None
    codes: bool | None = None


def read_samples(
    model: Model, data: object, labels: object, preprocess: Callable[[Any], Any] | None, reading: Reading
) -> Samples:
    """Read `data` as `model` does, into real values."""
    entry = Entry(model, reading.signature)
    dataset = open_for_entry(
        model, entry, data, stream=reading.stream, codes=reading.codes, labels=labels, preprocess=preprocess
    )
    batches = read_batches(dataset, "read", reading.metric, real=True)
    return Samples(_stored(batches), reading.signature, feedback_for(entry, data))


def spread(count: int, fraction: float) -> NDArray[np.bool_]:
    """Choose a `fraction` of `count` samples, at least one and not all, by the golden-ratio sequence.

    That is even and has no period, as it must: data is often sorted by class, or takes the classes in turn.
    """
    chosen = np.zeros(count, bool)
    order = sorted(range(count), key=priority)
    chosen[order[: min(max(round(count * fraction), 1), count - 1)]] = True
    return chosen


def _stored(batches: Iterable[Batch]) -> tuple[Batch, ...]:
    """Return copies of the batches, made by `store` and numbered from 0."""
    forms = []

    def arrays(batch: Batch) -> ArrayGroup:
        forms.append(batch[:0].copy())
        return batch.arrays()

    stored, start = [], 0
    for number, group in enumerate(store(map(arrays, batches))):
        stored.append(forms[number].with_arrays(group, start))
        start += len(group[0])
    return tuple(stored)


def _digest(parts: Iterable[NDArray[Any]]) -> str:
    values, forms, count = hashlib.sha256(), list[tuple[int, object]](), 0
    for part in parts:
        form = part.dtype.str, part.shape[1:]
        if not forms or forms[-1][1] != form:
            forms.append((count, form))
        if part.dtype == object:
            values.update("".join(map(fingerprint, part)).encode())
        else:
            values.update(np.ascontiguousarray(part).data)
        count += len(part)
    return hashlib.sha256(repr((forms, count, values.hexdigest())).encode()).hexdigest()

"""Chooses a source for the user's data, and cuts or joins its chunks into checked batches of bounded size."""

import dataclasses
import itertools
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from requant._data import files
from requant._data.audio import open_recordings
from requant._data.feed import Array, Feed
from requant._data.folders import list_samples
from requant._data.images import image_fit, open_images, with_input_size, with_normalization
from requant._data.label_sources import LabelContext, open_labels, with_model_classes
from requant._data.labels import LazyLabels
from requant._data.names import ClassNames
from requant._data.objects import open_object
from requant._data.ranges import RangeWatch
from requant._data.reader import Reader, preprocessed
from requant._data.source import Chunk, DataSource
from requant._model import Tensor
from requant._model.tflite_metadata import NO_USAGE, Usage

BATCH_BYTES = 8 << 20
FILE_SUFFIXES = (".npy", ".npz", ".h5", ".hdf5")


@dataclass(frozen=True)
class Batch:
    """Consecutive samples, the first of which has the index `start`.

    Each of `inputs` is C-contiguous, possibly read-only, and shaped (n, *the input's whole shape). It holds
    float32 real values, or the input's own dtype for codes and for unquantized integers and bools.

    If the samples are frames of sequences, `positions` has the place of each in its own. A sequence may go on
    in the next batch, so such batches run in order. Those of `Sequences` also mark the last frames in `ends`.
    If a label is a whole sequence's, each of its frames has it, and `pooling` says which outputs to score.
    """

    start: int
    inputs: tuple[Array, ...]
    labels: Array | None
    positions: Array | None = None
    ends: Array | None = None
    pooling: str | None = None

    def __len__(self) -> int:
        return len(self.inputs[0])

    def __getitem__(self, rows: slice) -> "Batch":
        return self.with_arrays([x[rows] for x in self.arrays()], self.start + rows.indices(len(self))[0])

    def arrays(self) -> tuple[Array, ...]:
        """Return every array that has an entry for each sample."""
        return *self.inputs, *(x for x in (self.labels, self.positions, self.ends) if x is not None)

    def with_arrays(self, arrays: Iterable[Array], start: int) -> "Batch":
        """Return a batch like this one, with other `arrays`."""
        given = iter(arrays)
        inputs = tuple(next(given) for _ in self.inputs)
        labels, positions, ends = (
            None if x is None else next(given) for x in (self.labels, self.positions, self.ends)
        )
        return Batch(start, inputs, labels, positions, ends, self.pooling)

    def copy(self) -> "Batch":
        """Return the same samples in memory of their own."""
        return self.with_arrays([x.copy() for x in self.arrays()], self.start)

    def without_inputs(self) -> "Batch":
        """Return the same samples and labels with an empty input, to keep for scoring at no cost."""
        return dataclasses.replace(self, inputs=(np.empty((len(self), 0)),)).copy()


def open_data(
    data: object,
    inputs: Sequence[Tensor],
    *,
    labels: object = None,
    codes: bool | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    input_names: Mapping[str, int] | None = None,
    masks: Collection[int] = (),
    usage: Usage = NO_USAGE,
    class_count: int | None = None,
) -> "Dataset":
    """Open `data` for a model with the given input tensors. docs/reference/data.md has the accepted forms.

    `input_names` maps signature names to positions, and the inputs at `masks` may hold -inf. `usage` is
    from the model's metadata, and `class_count` is how many classes it scores, if known. Whatever is wrong
    and can be seen without reading the samples raises here; the rest raises from `Dataset.batches`.
    """
    feeds = [Feed(tensor, is_mask=position in masks) for position, tensor in enumerate(inputs)]
    if not feeds:
        raise ValueError("the model has no inputs, so it cannot take data")
    if codes not in (None, True, False):
        raise TypeError(f"codes must be True, False or None, not {codes!r}")
    if codes and all(feed.quantization is None for feed in feeds):
        raise ValueError("codes=True, but the model has no quantized input")
    if preprocess is not None and not callable(preprocess):
        raise TypeError(f"preprocess must be a function, not {type(preprocess).__name__}")
    if preprocess is not None and codes:
        raise ValueError("preprocess gives real values, so it cannot be combined with codes=True")
    names = {feed.name: position for position, feed in enumerate(feeds)} | dict(input_names or {})
    context = LabelContext(ClassNames(usage.classes), class_count)
    preprocess, doubt = with_input_size(preprocess, feeds), None
    if not isinstance(data, str | os.PathLike):
        source = preprocessed(open_object(data, feeds, names, singly=preprocess is not None), preprocess)
    elif not (path := Path(data).expanduser()).is_dir():
        source = preprocessed(_open_file(path, feeds, names, with_labels=labels is None), preprocess)
    elif len(feeds) != 1:
        raise ValueError(f"a folder of images or recordings feeds one input, but the model has {len(feeds)}")
    else:
        listing = list_samples(path)
        context = dataclasses.replace(context, listing=listing, image_fit=image_fit(preprocess, feeds[0]))
        listing, doubt = with_model_classes(listing, context)
        if listing.holds_audio:
            source = preprocessed(open_recordings(listing), preprocess)
        else:
            if codes is None:
                preprocess = with_normalization(preprocess, feeds[0], usage)
            source = open_images(listing, feeds[0], preprocess)
    codes = codes if preprocess is None else False
    dataset = Dataset(source, feeds, codes, None if labels is None else open_labels(labels, context))
    dataset.label_doubt = doubt if labels is None else None
    return dataset


def is_data_path(path: Path) -> bool:
    """Say whether `open_data` would try to read `path`."""
    return path.expanduser().is_dir() or path.suffix.lower() in FILE_SUFFIXES


def _open_file(path: Path, feeds: Sequence[Feed], names: Mapping[str, int], with_labels: bool) -> DataSource:
    path.stat()  # a missing file is reported as missing, whatever its suffix
    if (suffix := path.suffix.lower()) not in FILE_SUFFIXES:
        raise ValueError(
            f"cannot read {path}: data is an .npy, .npz, .h5 or .hdf5 file, or a folder of images or .wav"
        )
    if suffix == ".npy":
        return files.open_npy(path, feeds)
    if suffix == ".npz":
        return files.open_npz(path, feeds, names, with_labels)
    return files.open_hdf5(path, feeds)


class Dataset:
    """Samples for one model. `count` is None if only a pass can tell; `repeatable` says if it allows two.

    `has_separate_labels` says that the caller gave labels, as opposed to any that came with the data. If
    `is_stream` is set, the samples are the frames of one sequence. `label_doubt` is a warning for whoever
    scores by the labels.
    """

    is_stream = False
    label_doubt: str | None = None

    def __init__(
        self, source: DataSource, feeds: Sequence[Feed], codes: bool | None, labels: LazyLabels | None
    ) -> None:
        self._source, self._feeds, self._codes, self._labels = source, feeds, codes, labels
        self._watches = {i: RangeWatch(feed) for i, feed in enumerate(feeds) if feed.quantization is not None}
        self._started = False
        self.has_separate_labels = labels is not None
        self.repeatable = source.repeatable
        self.count = source.count
        if source.cheap_to_scan:
            self.count = sum(self._readers(chunk)[0].count for chunk in source.chunks())
        if self.count is not None:
            self._check_count(self.count)

    def batches(self, max_samples: int | None = None, *, real: bool = False) -> Iterator[Batch]:
        """Yield every sample, in batches of about `BATCH_BYTES` at most and of at most `max_samples` each.

        With `real`, codes are dequantized.
        """
        if max_samples is not None and max_samples < 1:
            raise ValueError(f"max_samples must be at least 1, not {max_samples}")
        if self._started and not self.repeatable:
            raise ValueError("the data is read twice, but an iterator runs only once: pass a list or a path")
        self._started = True
        count = 0
        for batch in _joined(self._pieces(max_samples), max_samples):
            if self.is_stream:
                batch = dataclasses.replace(batch, positions=batch.start + np.arange(len(batch)))
            count += len(batch)
            for position, watch in self._watches.items():
                watch.observe(batch.inputs[position])
            if real:
                inputs = tuple(feed.to_real(x) for feed, x in zip(self._feeds, batch.inputs, strict=True))
                batch = dataclasses.replace(batch, inputs=inputs)
            yield batch
        self._check_count(count)
        for watch in self._watches.values():
            watch.judge()

    def _check_count(self, count: int) -> None:
        if count == 0:
            raise ValueError("the data is empty: it has no samples")
        if self._labels is not None and len(self._labels) != count:
            raise ValueError(f"there are {len(self._labels)} labels for {count} samples")

    def _readers(self, chunk: Chunk) -> list[Reader]:
        readers = [Reader(x, feed, self._codes) for x, feed in zip(chunk.columns, self._feeds, strict=True)]
        counts = [reader.count for reader in readers]
        if len(set(counts)) > 1:
            sizes = ", ".join(f"{n} for {feed.title}" for n, feed in zip(counts, self._feeds, strict=True))
            raise ValueError(f"the inputs have different numbers of samples: {sizes}")
        if self._labels is None and chunk.labels is not None and len(chunk.labels) != counts[0]:
            raise ValueError(f"the data has {len(chunk.labels)} labels for {counts[0]} samples")
        return readers

    def _pieces(self, max_samples: int | None) -> Iterator[Batch]:
        """Yield the chunks, converted, and cut where they exceed a batch."""
        start = 0
        labelled = None
        for chunk in self._source.chunks():
            readers = self._readers(chunk)
            count = readers[0].count
            labels, offset = (chunk.labels, 0) if self._labels is None else (self._labels, start)
            if self._labels is not None and len(self._labels) < start + count:
                raise ValueError(f"there are {len(self._labels)} labels for at least {start + count} samples")
            if labelled is not None and labelled != (labels is not None):
                raise ValueError(f"only some batches have labels: this changes at sample {start}")
            labelled = labels is not None
            size = batch_size([reader.sample_shape for reader in readers], max_samples)
            for first in range(0, count, size):
                rows = slice(first, min(first + size, count))
                inputs = tuple(reader.read(rows, start + first) for reader in readers)
                yield Batch(
                    start + first,
                    inputs,
                    None if labels is None else labels[offset + rows.start : offset + rows.stop],
                )
            start += count


def batch_size(sample_shapes: Iterable[tuple[int, ...]], max_samples: int | None) -> int:
    """Return how many samples with inputs of these shapes a batch holds."""
    # Tiny samples are charged a minimum, which bounds the pieces that wait to be joined.
    sample_bytes = max(4 * sum(map(math.prod, sample_shapes)), 1024)
    fitting = max(BATCH_BYTES // sample_bytes, 1)
    return min(fitting, max_samples or fitting)


def _joined(pieces: Iterable[Batch], max_samples: int | None) -> Iterator[Batch]:
    """Join small pieces of one form, so that data that comes sample by sample still fills every core."""
    waiting: list[Batch] = []
    for piece in pieces:
        size = batch_size([x.shape[1:] for x in piece.inputs], max_samples)
        if waiting and (
            form_of(piece) != form_of(waiting[0]) or piece.start + len(piece) - waiting[0].start > size
        ):
            yield concatenate(waiting)
            waiting = []
        if not waiting and 2 * len(piece) > size:
            yield piece
        else:
            waiting.append(concatenate([piece]))  # a copy, since a generator may refill its buffer
    if waiting:
        yield concatenate(waiting)


def sequence_slices(batch: Batch) -> Iterator[slice]:
    """Yield the rows of each sequence, or part of one, in `batch`. A sample in none is one by itself."""
    starts = range(len(batch)) if batch.positions is None else np.flatnonzero(batch.positions == 0).tolist()
    return itertools.starmap(slice, itertools.pairwise(sorted({0, *starts, len(batch)})))


def form_of(batch: Batch) -> list[object]:
    """Return what batches must have in common to be joined."""
    return [(x.dtype, x.shape[1:]) for x in batch.arrays()]


def concatenate(batches: Sequence[Batch]) -> Batch:
    """Return a copy of consecutive batches of one form, as one."""
    columns = zip(*(batch.arrays() for batch in batches), strict=True)
    return batches[0].with_arrays(map(np.concatenate, columns), batches[0].start)

"""`Sequences`: data in which the model's state lasts from frame to frame, and its reading into batches."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from requant._base.errors import warn
from requant._data import files
from requant._data.audio import open_recordings
from requant._data.dataset import FILE_SUFFIXES, Batch, Dataset, batch_size, open_data
from requant._data.feed import Array, Feed
from requant._data.folders import AUDIO_SUFFIXES, Listing, by_class, files_under
from requant._data.label_sources import LabelContext, Labels, open_labels, with_model_classes
from requant._data.labels import as_labels
from requant._data.names import ClassNames
from requant._data.reader import Reader
from requant._data.source import DataSource
from requant._model import Tensor
from requant._model.qarray import QArray
from requant._model.tflite_metadata import NO_USAGE, Usage

POOLINGS = ("last", "max", "mean")
_OPEN_ARRAYS = 256  # of an archive at once, since each opening reads its whole directory


class Sequences:
    """Data for a model that keeps state. The state carries over within a sequence, and is reset between them.

    `sequences` is a list or other iterable, an .npz file with an array for each sequence, or a folder with a
    file for each. A sequence is an array with its frames along axis 0, a tuple or dict of such arrays, or a
    path. Lengths may differ. For a folder of .wav files, `preprocess` turns each recording into its frames.

    `feedback` maps names of outputs to names of inputs, for a model that hands its state to the caller. Such
    an input takes the last frame's output. It starts from zero, unless the sequence gives it a value.

    Give a label for each frame, or one for each sequence. For the latter, `pool` says which outputs are
    scored: the "last" frame's, or their "max" or "mean" over all frames.
    """

    def __init__(
        self, sequences: Any, feedback: Mapping[str, str] | None = None, *, pool: str = "last"
    ) -> None:
        if not isinstance(sequences, Iterable | os.PathLike) or isinstance(sequences, bytes | set):
            raise TypeError(
                f"sequences must be a list, an iterable or a path, not {type(sequences).__name__}"
            )
        if feedback is not None and not isinstance(feedback, Mapping):
            raise TypeError("feedback must be a dict from the names of outputs to those of inputs")
        if pool not in POOLINGS:
            raise ValueError(f"unknown pool {pool!r}; choose from {', '.join(POOLINGS)}")
        self.sequences, self.feedback, self.pool = sequences, dict(feedback or {}), pool

    def __repr__(self) -> str:
        given = self.sequences
        count = f" {len(given)}" if isinstance(given, list | tuple) else ""
        return f"<Sequences{count}{f', feedback={self.feedback}' if self.feedback else ''}>"


class SequenceDataset(Dataset):
    """The frames of all the sequences in turn. `fed` has the positions of the inputs that feedback fills.

    In a batch, such an input holds the initial value at a sequence's first frame, and zeros elsewhere.
    """

    def __init__(
        self,
        data: Sequences,
        inputs: Sequence[Tensor],
        fed: Collection[int],
        *,
        labels: object = None,
        codes: bool | None = None,
        preprocess: Callable[[Any], Any] | None = None,
        input_names: Mapping[str, int],
        masks: Collection[int] = (),
        usage: Usage = NO_USAGE,
        class_count: int | None = None,
    ) -> None:
        self._names, self._fed, self._pool = input_names, fed, data.pool
        self._read = [position for position in range(len(inputs)) if position not in fed]
        if not self._read:
            raise ValueError("feedback fills every input, so no data says how long a sequence is")
        self._items, listing, own_labels = _listed(data.sequences, input_names)
        context = LabelContext(ClassNames(usage.classes), class_count, listing)
        if listing is not None and listing.classes and labels is None:
            renumbered, self.label_doubt = with_model_classes(listing, context)
            own_labels = renumbered.labels
        if listing is not None and listing.holds_audio:
            self._items, preprocess = _recordings(listing, preprocess), None
        self._open: Callable[[object], Dataset] = lambda sequence: open_data(
            sequence,
            [inputs[position] for position in self._read],
            codes=codes,
            preprocess=preprocess,
            input_names={name: self._read.index(at) for name, at in input_names.items() if at not in fed},
            masks=[self._read.index(at) for at in masks if at not in fed],
        )
        source = DataSource(list, repeatable=not isinstance(self._items, Iterator))
        super().__init__(source, [Feed(tensor) for tensor in inputs], codes, None)
        self.has_separate_labels = labels is not None
        given = own_labels if labels is None else _read_labels(labels, context)
        count = len(self._items) if isinstance(self._items, Sized) else None
        self._labeller = None if given is None else _Labeller(given, count)

    def _pieces(self, max_samples: int | None) -> Iterator[Batch]:
        start, number = 0, -1
        size = batch_size([feed.shape for feed in self._feeds], max_samples)
        for number, item in enumerate(self._items):
            with _naming(number):
                frames, initial = self._split(item)
                dataset = self._open(frames)
                if dataset.count is None:
                    raise TypeError("it must have a known length, as an array has")
                labels, pooling = None, None
                if self._labeller is not None:
                    labels = self._labeller.frame_labels(number, start, dataset.count)
                    pooling = None if self._labeller.by_frame else self._pool
                for piece in dataset._pieces(size):
                    positions = piece.start + np.arange(len(piece))
                    yield Batch(
                        start + piece.start,
                        self._all_inputs(piece, initial if piece.start == 0 else {}),
                        piece.labels if labels is None else labels[positions],
                        positions,
                        positions == dataset.count - 1,
                        pooling,
                    )
            start += dataset.count
        if start == number + 1 > 1:
            warn("every sequence has one frame, so no state lasts; give a single clip as Sequences([clip])")
        if self._labeller is not None and start:
            self._labeller.expect_all_used(number + 1, start)

    def _split(self, item: Any) -> tuple[Any, dict[int, Any]]:
        """Return a sequence without the inputs that are fed back, and the values that it gives those."""
        if not self._fed:
            return item, {}
        if isinstance(item, Mapping):
            initial = {self._names[key]: item[key] for key in item if self._names.get(key) in self._fed}
            return {key: item[key] for key in item if self._names.get(key) not in self._fed}, initial
        if isinstance(item, list) and item and isinstance(item[0], Mapping):  # a dict for each frame
            return [self._split(frame)[0] for frame in item], self._split(item[0])[1]
        if isinstance(item, tuple) and len(item) == len(self._feeds):
            return tuple(item[at] for at in self._read), {at: item[at] for at in self._fed}
        return item, {}

    def _all_inputs(self, piece: Batch, initial: Mapping[int, Any]) -> tuple[Array, ...]:
        inputs = dict(zip(self._read, piece.inputs, strict=True))
        for position in self._fed:
            feed = self._feeds[position]
            is_real = feed.dtype.kind == "f" or feed.quantization is not None
            inputs[position] = np.zeros((len(piece), *feed.shape), np.float32 if is_real else feed.dtype)
            if (value := initial.get(position)) is not None:
                column = value if isinstance(value, QArray) else np.asarray(value)
                first = feed.to_real(Reader(column, feed, self._codes).read(slice(0, 1), 0))
                inputs[position] = np.zeros((len(piece), *first.shape[1:]), first.dtype)
                inputs[position][:1] = first
        return tuple(inputs[position] for position in range(len(self._feeds)))


class _Labeller:
    """Labels come as one for each sequence, as an array for each sequence, or as one array of all frames."""

    def __init__(self, labels: Any, sequences: int | None) -> None:
        self._labels = labels
        self._is_flat = sequences is not None and len(labels) != sequences
        self.by_frame = self._is_flat

    def frame_labels(self, number: int, start: int, length: int) -> Array:
        """Return a label for each frame of sequence `number`, whose first frame is `start` of all."""
        if (start + length if self._is_flat else number + 1) > len(self._labels):
            raise ValueError(self._mismatch("more sequences or frames"))
        if number == 0 and not self._is_flat:
            self.by_frame = np.shape(self._labels[0])[:1] == (length,) and not self._is_table_of_classes()
        if number == 0 and (self._is_flat or not self.by_frame):
            self._labels = as_labels(self._labels)
        if self._is_flat:
            return np.asarray(self._labels[start : start + length])
        if not self.by_frame:
            return np.broadcast_to(self._labels[number], (length, *self._labels.shape[1:]))
        if len(own := as_labels(self._labels[number])) != length:
            raise ValueError(f"it has {len(own)} labels for {length} frames")
        return own

    def expect_all_used(self, sequences: int, frames: int) -> None:
        if len(self._labels) != (frames if self._is_flat else sequences):
            raise ValueError(self._mismatch(f"{sequences} sequences of {frames} frames in all"))

    def _is_table_of_classes(self) -> bool:
        """One-hot rows may happen to be as long as the first sequence. Those of integers could be frames'."""
        labels = self._labels
        is_table = isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.dtype.kind == "f"
        return is_table and as_labels(labels).ndim == 1

    def _mismatch(self, found: str) -> str:
        return f"there are {len(self._labels)} labels for {found}: give one for each sequence or each frame"


@contextmanager
def _naming(number: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if type(error) not in (TypeError, ValueError):
            raise
        raise type(error)(f"sequence {number}: {error}") from error


def _listed(given: Any, input_names: Collection[str]) -> tuple[Iterable[Any], Listing | None, Array | None]:
    """Return the sequences, any names that they have, and any labels that came with them."""
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.is_dir():
            if not (clips := files_under(path, FILE_SUFFIXES) or files_under(path, AUDIO_SUFFIXES)):
                raise ValueError(f"{path} has no .npy, .npz, .h5 or .wav file: each sequence needs one")
            listing = by_class(path, clips)
            return listing.files, listing, listing.labels
        given = files.NpzArrays(path)
    if not isinstance(given, Mapping):
        return given, None, None
    label_key = next((key for key in files.LABEL_KEYS if key in given and key not in input_names), None)
    labels = None if label_key is None else given[label_key]
    keys = [key for key in given if key != label_key]
    if keys and (set(keys) <= set(input_names) or keys == ["x"]):  # sequences along axis 0 of each input
        columns = [given[key] for key in keys]
        if len(set(map(len, columns))) > 1:
            raise ValueError(f"the inputs {keys} have different numbers of sequences")
        rows = [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]
        return columns[0] if keys == ["x"] else rows, None, labels
    named = Listing(Path(), [Path(str(key)) for key in keys]) if keys else None
    return _Lazy(len(keys), lambda: _values(given, keys)), named, labels


@dataclass(frozen=True)
class _Lazy:
    """A known number of sequences, each read when its turn comes."""

    count: int
    read: Callable[[], Iterator[Any]]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        return self.read()


def _values(mapping: Mapping[Any, Any], keys: Sequence[Any]) -> Iterator[Any]:
    if not isinstance(mapping, files.NpzArrays):
        yield from (mapping[key] for key in keys)
        return
    for first in range(0, len(keys), _OPEN_ARRAYS):
        with mapping.opened(keys[first : first + _OPEN_ARRAYS]) as arrays:
            yield from (array.whole() for array in arrays)


def _recordings(listing: Listing, to_frames: Callable[[Any], Any] | None) -> _Lazy:
    if to_frames is None:
        raise ValueError(f"{listing.folder} holds recordings, so preprocess must turn each into its frames")

    def read() -> Iterator[Any]:
        return (to_frames(np.asarray(chunk.columns[0])[0]) for chunk in open_recordings(listing).chunks())

    return _Lazy(len(listing.files), read)


def _read_labels(labels: Any, context: LabelContext) -> Any:
    if isinstance(labels, str | os.PathLike | Labels):
        opened = open_labels(labels, context)
        return opened[0 : len(opened)]
    return labels if isinstance(labels, list | tuple) else np.atleast_1d(np.asarray(labels))

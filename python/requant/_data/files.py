"""Data sets in .npy, .npz and HDF5 files, read a batch at a time."""

import contextlib
import math
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from requant._data.feed import Array, Feed
from requant._data.labels import LazyLabels, as_labels
from requant._data.objects import by_position
from requant._data.source import Chunk, DataSource
from requant._data.stored_arrays import DataFile, StoredArray, reading

LABEL_KEYS = ("y", "labels", "label")


def open_npy(path: Path, feeds: Sequence[Feed]) -> DataSource:
    if len(feeds) != 1:
        raise ValueError(f"{path} holds one array, but the model has {len(feeds)} inputs: use an .npz file")
    file = DataFile(path)

    def chunks() -> Iterator[Chunk]:
        with _npy(file) as array:
            yield Chunk([array])

    return DataSource(chunks, cheap_to_scan=True)


def open_npz(path: Path, feeds: Sequence[Feed], names: Mapping[str, int], with_labels: bool) -> DataSource:
    arrays = NpzArrays(path)
    input_keys = _input_keys(path, list(arrays), feeds, names)
    label_key = next((key for key in LABEL_KEYS if key in arrays and key not in input_keys), None)
    labels = as_labels(arrays[label_key]) if with_labels and label_key else None

    def chunks() -> Iterator[Chunk]:
        with arrays.opened(input_keys) as columns:
            yield Chunk(columns, labels)

    return DataSource(chunks, cheap_to_scan=True)


class NpzArrays(Mapping[str, Array]):
    """The arrays of an .npz file, each read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self._file = DataFile(path)
        if path.suffix.lower() != ".npz":
            raise ValueError(f"cannot read {path}: sequences are in an .npz file, or in a folder of files")
        with self._file.open() as stream, reading(path), zipfile.ZipFile(stream) as archive:
            self._keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]

    def __getitem__(self, key: str) -> Array:
        if key not in self:
            raise KeyError(key)
        with self.opened([key]) as (array,):
            return array.whole()

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    @contextlib.contextmanager
    def opened(self, keys: Sequence[str]) -> Iterator[list[StoredArray]]:
        """Give some of the arrays, to be inflated as their rows are asked for."""
        with self._file.open() as stream, contextlib.ExitStack() as stack:
            with reading(self._file.path):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                entries = [archive.getinfo(f"{key}.npy") for key in keys]
                members = [(stack.enter_context(archive.open(entry)), entry.file_size) for entry in entries]
            yield [StoredArray(self._file, stream, *member) for member in members]


def open_hdf5(path: Path, feeds: Sequence[Feed]) -> DataSource:
    """Open ONE's layout, in which the data set value/<sample>/<input> is one tensor."""
    try:
        import h5py
    except ImportError as error:
        raise ImportError(f"reading {path} needs h5py: pip install 'requant[hdf5]'") from error

    def read_sample(group: Any, index: int) -> list[Array]:
        sample, keys = group.get(str(index)), [str(position) for position in range(len(feeds))]
        if not isinstance(sample, h5py.Group) or set(sample) != set(keys):
            raise ValueError(f"value/{index} must hold exactly the model's inputs, {keys}")
        arrays = [np.asarray(sample[key]) for key in keys]
        if "rawData" not in group.attrs:
            return arrays
        return [_from_raw(x.tobytes(), feed, f"value/{index}") for x, feed in zip(arrays, feeds, strict=True)]

    def chunks() -> Iterator[Chunk]:
        with file.open() as stream, reading(path), h5py.File(path, "r") as root:
            for index in range(count):
                arrays = read_sample(root["value"], index)
                file.require_unchanged(stream)
                yield Chunk([x[None] for x in arrays])

    file = DataFile(path)
    if not h5py.is_hdf5(path):
        raise ValueError(f"{path} is not an HDF5 file")
    with reading(path), h5py.File(path, "r") as root:
        if not isinstance(root.get("value"), h5py.Group):
            raise ValueError(f"it lacks ONE's layout, value/<sample>/<input>; it holds {list(root)}")
        count = len(root["value"])
    return DataSource(chunks, count=count)


def read_label_array(path: Path) -> Array:
    """Return the labels in an .npy file, or in an .npz file under a label key or as its only array."""
    if path.suffix.lower() == ".npy":
        with _npy(DataFile(path)) as array:
            return as_labels(array.whole())
    keys = list(arrays := NpzArrays(path))
    candidates = keys if len(keys) == 1 else [key for key in LABEL_KEYS if key in keys]
    if not candidates:
        raise ValueError(f"{path} holds {keys}, but labels go under one of {list(LABEL_KEYS)}")
    return as_labels(arrays[candidates[0]])


def open_label_array(path: Path) -> LazyLabels:
    """Like `read_label_array`, but leave masks and other large labels in their .npy file."""
    if path.suffix.lower() == ".npy":
        with _npy(file := DataFile(path)) as array:
            if len(array.shape) > 2 and not array.is_fortran and array.dtype.kind in "biuf":
                return _StoredLabels(file, array.shape[0])
    return read_label_array(path)


class _StoredLabels:
    def __init__(self, file: DataFile, count: int) -> None:
        self._file, self._count = file, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: slice) -> Array:
        with _npy(self._file) as array:
            return array[rows]


@contextlib.contextmanager
def _npy(file: DataFile) -> Iterator[StoredArray]:
    with file.open() as stream:
        yield StoredArray(file, stream, stream, os.fstat(stream.fileno()).st_size)


def _input_keys(path: Path, keys: list[str], feeds: Sequence[Feed], names: Mapping[str, int]) -> list[str]:
    named = [key for key in keys if key in names]
    numbered = [f"x{position or ''}" for position in range(len(feeds))]
    unnamed = [key for key in keys if key not in LABEL_KEYS]
    if len({names[key] for key in named}) == len(feeds):
        return by_position(named, feeds, names)
    if set(numbered) <= set(keys):
        return numbered
    if len(unnamed) == len(feeds) == 1:
        return unnamed
    advice = "; if each array is a clip, give it as Sequences (--sequences)" if len(feeds) == 1 else ""
    raise ValueError(
        f"{path} holds {keys}, but the inputs go under {numbered} or their names, {list(names)}{advice}"
    )


def _from_raw(data: bytes, feed: Feed, where: str) -> Array:
    size = math.prod(feed.shape)
    # ONE records raw data for the float model, so a quantized input may be given float32.
    for dtype in (feed.dtype, np.dtype(np.float32)) if feed.quantization is not None else (feed.dtype,):
        if len(data) == size * dtype.itemsize:
            return np.frombuffer(data, dtype).reshape(feed.shape)
    raise ValueError(f"{where} has {len(data)} bytes for {feed.title}, {feed.dtype}{list(feed.shape)}")

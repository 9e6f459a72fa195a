"""Data sets in .npy, .npz and HDF5 files, read a batch at a time. Nothing is ever unpickled."""

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from requant._data.feed import Array, Feed
from requant._data.labels import as_labels
from requant._data.objects import by_position
from requant._data.source import Chunk, DataSource, LazyArray

LABEL_KEYS = ("y", "labels", "label")


def open_npy(path: Path, feeds: Sequence[Feed]) -> DataSource:
    if len(feeds) != 1:
        raise ValueError(f"{path} holds one array, but the model has {len(feeds)} inputs: use an .npz file")
    return DataSource(lambda: [Chunk([_MappedArray(path)])], cheap_to_scan=True)


def open_npz(path: Path, feeds: Sequence[Feed], names: Mapping[str, int], with_labels: bool) -> DataSource:
    with _reading(path), zipfile.ZipFile(path) as archive:
        keys = _array_names(archive)
    input_keys = _input_keys(path, keys, feeds, names)
    label_key = next((key for key in LABEL_KEYS if key in keys and key not in input_keys), None)
    labels = as_labels(_read_member(path, label_key)) if with_labels and label_key else None

    def chunks() -> Iterator[Chunk]:
        with contextlib.ExitStack() as stack:
            with _reading(path):
                archive = stack.enter_context(zipfile.ZipFile(path))
                streams = [stack.enter_context(archive.open(f"{key}.npy")) for key in input_keys]
                columns = [_member_column(path, stream) for stream in streams]
            yield Chunk(columns, labels)

    return DataSource(chunks, cheap_to_scan=True)


class NpzArrays(Mapping[str, Array]):
    """The arrays of an .npz file, each read when it is asked for."""

    def __init__(self, path: Path) -> None:
        path.stat()  # a missing file is reported as missing, whatever its suffix
        if path.suffix.lower() != ".npz":
            raise ValueError(f"cannot read {path}: sequences are in an .npz file, or in a folder of files")
        with _reading(path), zipfile.ZipFile(path) as archive:
            self._path, self._keys = path, _array_names(archive)

    def __getitem__(self, key: str) -> Array:
        if key not in self._keys:
            raise KeyError(key)
        return _read_member(self._path, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def open_hdf5(path: Path, feeds: Sequence[Feed]) -> DataSource:
    """Open ONE's layout, in which the data set value/<sample>/<input> is one tensor."""
    try:
        import h5py
    except ImportError as error:
        raise ImportError(f"reading {path} needs h5py: pip install 'requant[hdf5]'") from error

    def chunks() -> Iterator[Chunk]:
        with h5py.File(path, "r") as file:
            raw = "rawData" in file["value"].attrs
            for index in range(count):
                sample = file["value"].get(str(index))
                keys = [str(position) for position in range(len(feeds))]
                if not isinstance(sample, h5py.Group) or set(sample) != set(keys):
                    raise ValueError(f"{path}: value/{index} must hold exactly the model's inputs, {keys}")
                arrays = [np.asarray(sample[key]) for key in keys]
                if raw:
                    where = f"{path}: value/{index}"
                    arrays = [
                        _from_raw(x.tobytes(), feed, where) for x, feed in zip(arrays, feeds, strict=True)
                    ]
                yield Chunk([x[None] for x in arrays])

    if not h5py.is_hdf5(path):
        raise ValueError(f"{path} is not an HDF5 file")
    with h5py.File(path, "r") as file:
        if not isinstance(file.get("value"), h5py.Group):
            raise ValueError(f"{path} lacks ONE's layout, value/<sample>/<input>; it holds {list(file)}")
        count = len(file["value"])
    return DataSource(chunks, count=count)


def read_label_array(path: Path) -> Array:
    """Return the labels in an .npy file, or in an .npz file under a label key or as its only array."""
    if path.suffix.lower() == ".npy":
        return as_labels(_MappedArray(path).whole())
    with _reading(path), zipfile.ZipFile(path) as archive:
        keys = _array_names(archive)
    candidates = keys if len(keys) == 1 else [key for key in LABEL_KEYS if key in keys]
    if not candidates:
        raise ValueError(f"{path} holds {keys}, but labels go under one of {list(LABEL_KEYS)}")
    return as_labels(_read_member(path, candidates[0]))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _array_names(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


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
    raise ValueError(f"{path} holds {keys}, but the inputs go under {numbered} or their names, {list(names)}")


def _read_member(path: Path, key: str) -> Array:
    with _reading(path), zipfile.ZipFile(path) as archive, archive.open(f"{key}.npy") as stream:
        return np.asarray(npy.read_array(stream, allow_pickle=False))


def _member_column(path: Path, stream: IO[bytes]) -> LazyArray:
    if npy.read_magic(stream) == (1, 0):
        shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
        if shape and not fortran_order and not dtype.hasobject:
            return _StreamedArray(path, stream, shape, dtype)
    stream.seek(0)
    return np.asarray(npy.read_array(stream, allow_pickle=False))


def _from_raw(data: bytes, feed: Feed, where: str) -> Array:
    size = math.prod(feed.shape)
    # ONE records raw data for the float model, so a quantized input may be given float32.
    for dtype in (feed.dtype, np.dtype(np.float32)) if feed.quantization is not None else (feed.dtype,):
        if len(data) == size * dtype.itemsize:
            return np.frombuffer(data, dtype).reshape(feed.shape)
    raise ValueError(f"{where} has {len(data)} bytes for {feed.title}, {feed.dtype}{list(feed.shape)}")


class _MappedArray:
    """An .npy file, mapped anew for each batch so that the pages already read leave the process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        array = self.whole()
        self.shape, self.dtype = array.shape, array.dtype

    def whole(self) -> Array:
        with _reading(self._path):
            return np.asarray(npy.open_memmap(self._path, mode="r"))

    def __getitem__(self, rows: slice) -> Array:
        return np.atleast_1d(self.whole())[rows]


class _StreamedArray:
    """A C-ordered member of an .npz file, inflated as its rows are asked for."""

    def __init__(self, path: Path, stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._path, self._stream, self._offset = path, stream, stream.tell()
        self.shape, self.dtype = shape, dtype

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.shape[0])
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        with _reading(self._path):
            self._stream.seek(self._offset + start * row_bytes)
            data = self._stream.read((stop - start) * row_bytes)
            return np.frombuffer(data, self.dtype).reshape(stop - start, *self.shape[1:])

"""Arrays in NumPy's format, read a run of rows at a time from a file that others may change or damage.

Nothing is mapped: a mapped file that shrinks kills the process. Nothing is unpickled.
"""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from requant._data.feed import Array


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in any error. On a damaged one, NumPy, zipfile and h5py raise errors of every kind."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"cannot read {path}: {str(error) or type(error).__name__}") from error


class DataFile:
    """One version of a file. Each pass over it has one descriptor, and fails if the contents have changed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version = _version(path.stat())

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as stream:
            with reading(self.path):
                self.require_unchanged(stream)
            yield stream

    def require_unchanged(self, stream: IO[bytes]) -> None:
        if _version(os.fstat(stream.fileno())) != self._version:
            raise ValueError("another program changed it while it was in use")


class StoredArray:
    """The array in the `size` bytes of `stream`: the open `file` itself, or a member of that archive."""

    def __init__(self, file: DataFile, opened: IO[bytes], stream: IO[bytes], size: int) -> None:
        self._file, self._opened, self._stream = file, opened, stream
        with reading(file.path):
            is_first_version = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            self.shape, self.is_fortran, self.dtype = read_header(stream)
            self._offset = stream.tell()
            if self.dtype.hasobject:
                raise ValueError("it holds Python objects, and nothing is unpickled")
            needed = self._offset + math.prod(self.shape) * self.dtype.itemsize
            if min(self.shape, default=0) < 0 or needed > size:
                raise ValueError(f"it is cut short: {size} bytes cannot hold {self.dtype}{list(self.shape)}")
        self._whole: Array | None = None

    def whole(self) -> Array:
        return self._read(0, self.shape[::-1]).T if self.is_fortran else self._read(0, self.shape)

    def __getitem__(self, rows: slice) -> Array:
        if self.is_fortran or not self.shape:  # its rows are not runs of bytes
            self._whole = np.atleast_1d(self.whole()) if self._whole is None else self._whole
            return self._whole[rows]
        start, stop, _ = rows.indices(self.shape[0])
        return self._read(start * math.prod(self.shape[1:]), (stop - start, *self.shape[1:]))

    def _read(self, first: int, shape: tuple[int, ...]) -> Array:
        with reading(self._file.path):
            self._stream.seek(self._offset + first * self.dtype.itemsize)
            data = self._stream.read(math.prod(shape) * self.dtype.itemsize)
            self._file.require_unchanged(self._opened)
            return np.frombuffer(data, self.dtype).reshape(shape)


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns

"""Finds the models in MediaPipe's .task, which is a zip archive, and in LiteRT-LM's .litertlm."""

import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import BinaryIO, TypeAlias

from requant._base.errors import ModelError, UnsupportedError
from requant._model.flatbuffer import Decoder, Record, TableSchema
from requant._model.formats import SchemaCompiler, format_of

# A model's name in its file, and a function that reads it.
Member: TypeAlias = tuple[str, Callable[[], bytes]]

MAX_MEMBERS = 4096
_MAX_NESTING = 2  # the gesture recognizer holds a .task that holds models
_MAX_HEADER_BYTES = 1 << 20

LITERTLM_MARK = b"LITERTLM"
_LITERTLM_START = struct.Struct("<8xI12xQ")  # the major version, and where the header ends
_MODEL_SECTION, _STRING_TAG = 3, 9
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError, OSError)


def is_archive(start: bytes) -> bool:
    """MediaPipe puts zero bytes first, to align the members."""
    return start[:64].lstrip(b"\0").startswith(b"PK\x03\x04")


def models_in_archive(file: BinaryIO) -> list[Member]:
    """Return the models in a zip archive, and in the archives that it holds. Names need no suffix."""
    with _reading_zip():
        return list(_Unpacker(file.seek(0, io.SEEK_END)).models(file, "", 0))


@contextmanager
def _reading_zip() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except _ZIP_FAULTS as error:
        raise ModelError(f"the zip archive is cut off or damaged: {str(error) or 'it ends early'}") from None


class _Unpacker:
    """Counts members and bytes over all levels, so that a small file cannot unpack to a huge one."""

    def __init__(self, size: int) -> None:
        self._members_left, self._bytes_left = MAX_MEMBERS, 16 * size + (1 << 28)

    def models(self, file: BinaryIO, folder: str, depth: int) -> Iterator[Member]:
        archive = zipfile.ZipFile(file)
        self._members_left -= len(archive.infolist())
        if self._members_left < 0:
            raise ModelError(f"the zip archive has more members than the limit of {MAX_MEMBERS:,}")
        for entry in archive.infolist():
            name = folder + entry.filename
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or entry.flag_bits & 1:
                raise UnsupportedError(f"the zip archive's {name!r} is encrypted, or not packed by deflate")
            with archive.open(entry) as member:
                start = member.read(64)
            if format_of(start):
                yield name, partial(self._read, archive, entry)
            elif is_archive(start) and depth < _MAX_NESTING:
                yield from self.models(io.BytesIO(self._read(archive, entry)), f"{name}/", depth + 1)

    def _read(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
        self._bytes_left -= entry.file_size
        if self._bytes_left < 0:
            raise ModelError(f"the zip archive's {entry.filename!r} unpacks to more than the limit")
        with _reading_zip(), archive.open(entry) as member:
            return member.read(entry.file_size)  # told no size, it would inflate all that it finds


def models_in_litertlm(file: BinaryIO) -> list[Member]:
    """Return the models in a .litertlm file, each named by its type, such as "tf_lite_prefill_decode"."""
    size = file.seek(0, io.SEEK_END)
    start = _bytes_between(file, 0, _LITERTLM_START.size, size)
    version, header_end = _LITERTLM_START.unpack(start)
    if version != 1:
        raise UnsupportedError(f"the .litertlm file has format version {version}, not 1")
    if header_end > _MAX_HEADER_BYTES:
        raise ModelError(f"the .litertlm header has {header_end:,} bytes; the limit is {_MAX_HEADER_BYTES:,}")
    header = _bytes_between(file, len(start), header_end, size)
    contents = Decoder(header, {"sections": MAX_MEMBERS}).root(_litertlm_header())["contents"]
    return [
        (_name_of(section, index), partial(_bytes_between, file, section["begin"], section["end"], size))
        for index, section in enumerate(contents["sections"] if contents else ())
        if section["type"] == _MODEL_SECTION
    ]


@cache
def _litertlm_header() -> TableSchema:
    """The part of LiteRT-LM's litertlm_header_schema.fbs that says where the sections lie."""
    compiler = SchemaCompiler({})
    compiler.unions = {"Value": compiler.declare("Text(text:str)", first_tag=_STRING_TAG)}
    compiler.declare(
        """Item(key:str value:Value) Section(items:[Item] begin:u64 end:u64 type:u8)
        Contents(sections:[Section]) Header(- contents:Contents)"""
    )
    return compiler.tables["Header"]


def _name_of(section: Record, index: int) -> str:
    types = (item["value"] for item in section["items"] if item["key"] == "model_type")
    return next((value[1]["text"] for value in types if value), "") or f"section_{index}"


def _bytes_between(file: BinaryIO, begin: int, end: int, size: int) -> bytes:
    if not begin <= end <= size:
        raise ModelError(f"the .litertlm file is cut off or damaged: it lacks bytes {begin:,} to {end:,}")
    file.seek(begin)
    return file.read(end - begin)

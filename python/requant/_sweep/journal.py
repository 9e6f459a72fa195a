"""The journal: a line of JSON for each finished row. docs/internals/stored-formats.md has the format.

The file is only ever appended to, a whole line in one write, so sweeps may share it.
"""

import json
import math
import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from requant._sweep.result import COUNTS, Result

FORMAT, VERSION = "requant-sweep", 2
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()
# What every row has further on, by which one is known if its opening is damaged.
_LANDMARKS = (b'"float_isa":', b'"float_accuracy":')
_LATER_FIELDS = ("arena_bytes", "macs", "sqnr_error_db")  # which older rows lack

Key = Mapping[str, Any]


def key_text(key: Key) -> str:
    """Return text that is the same for equal keys."""
    return json.dumps(key, sort_keys=True)


class Journal:
    """The rows in the file at `path`, which is created if need be. Raises `ValueError` for any other file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser().absolute()
        self._rows: dict[str, dict[str, Result]] = {}
        if not self._path.exists():
            self._path.touch()
            _sync_folder(self._path.parent)
        if not self._path.is_file():
            raise ValueError(f"{self._path} cannot be a journal: it is not a regular file")
        for key, result in read_rows(self._path):
            isa = key.pop("isa")
            self._rows.setdefault(key_text(key), {})[isa] = result

    def find(self, key: Key) -> Mapping[str, Result]:
        """Return the results for `key`, by the instruction set that ran the quantized model."""
        return self._rows.get(key_text(key), {})

    def require_writable(self) -> None:
        """Raise `OSError` before any work is done, if it could not be kept."""
        self._path.open("ab").close()

    def append(self, key: Key, isa: str, result: Result) -> None:
        """Add a row, and return once it is on the disk."""
        measured = {name: _encode(value) for name, value in asdict(result).items()}
        record = {"format": FORMAT, "version": VERSION, "key": {**key, "isa": isa}, "result": measured}
        line = json.dumps(record | {"crc32": _checksum(record)}, allow_nan=False).encode() + b"\n"
        with self._path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))  # a write goes to the end wherever this leaves us
            torn = file.read(1) not in (b"", b"\n")
            file.write(b"\n" + line if torn else line)
            file.flush()
            os.fsync(file.fileno())


def read_rows(path: Path) -> Iterator[tuple[dict[str, Any], Result]]:
    """Yield each whole row's key and result. Damaged lines are passed over, so their rows are made again."""
    is_journal, has_other_lines = False, False
    with path.open("rb") as file:
        for line in file:
            if line.startswith(_OPENING) or all(mark in line for mark in _LANDMARKS):
                is_journal = True
                if row := _row(line, path):
                    yield row
            elif not _OPENING.startswith(line.rstrip()):  # as a row that was torn very early would
                has_other_lines = True
    if has_other_lines and not is_journal:
        raise ValueError(f"{path} is not a sweep journal, so it was left alone; name another file")


def _row(line: bytes, path: Path) -> tuple[dict[str, Any], Result] | None:
    """Return the key and result that `line` holds, or None if it is damaged."""
    try:
        record = dict(json.loads(line))
        version, checksum = record["version"], record.pop("crc32", None)
        if record["format"] != FORMAT or checksum not in (None, _checksum(record)):
            return None
        if version <= VERSION:
            key, result = dict(record["key"]), _decode(record["result"])
            is_whole = _adds_up(result) if version == 1 else checksum is not None
            return (key, result) if is_whole and isinstance(key["isa"], str) else None
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return None
    raise ValueError(
        f"{path} holds rows of journal version {version!r}, and this requant reads versions up to "
        f"{VERSION}; upgrade requant or name another file"
    )


def _checksum(record: Mapping[str, Any]) -> str:
    return f"{zlib.crc32(key_text(record).encode()):08x}"


def _adds_up(result: Result) -> bool:
    """Version 1 has no checksum, but damage to either score or to the drop shows in their difference."""
    mismatch = abs(result.float_accuracy - result.accuracy - result.drop)  # NaN without labels
    tolerance = 1e-9 * max(abs(result.accuracy), abs(result.float_accuracy))
    return not (mismatch > tolerance or result.agreement > 1)


def _encode(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _decode(measured: Mapping[str, Any]) -> Result:
    values: dict[str, Any] = {}
    for field in fields(Result):
        value = measured.get(field.name) if field.name in _LATER_FIELDS else measured[field.name]
        if value is not None:
            kind = float if field.type is float else int if field.name in COUNTS else str
            values[field.name] = kind(value)
    return Result(**values)


def _sync_folder(folder: Path) -> None:
    if sys.platform == "win32":  # which cannot open a folder, and logs changes to one itself
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

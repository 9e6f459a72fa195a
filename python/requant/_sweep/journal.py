"""The journal: a line of JSON for each finished row. docs/sweep.md specifies the format.

The file is only ever appended to, a whole line in one write, so sweeps may share it.
"""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from requant._sweep.result import Result

FORMAT, VERSION = "requant-sweep", 1
_OPENING = json.dumps({"format": FORMAT}).removesuffix("}").encode()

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
        line = json.dumps(record, allow_nan=False).encode() + b"\n"
        with self._path.open("a+b") as file:
            size = file.tell()
            torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" + line if torn else line)
            file.flush()
            os.fsync(file.fileno())


def read_rows(path: Path) -> Iterator[tuple[dict[str, Any], Result]]:
    """Yield each whole row's key and result. Damaged lines are passed over, so their rows are made again."""
    with path.open("rb") as file:
        for record in _records(file, path):
            version = record.get("version")
            if version != VERSION:
                raise ValueError(
                    f"{path} holds rows of journal version {version!r}, and this requant reads version "
                    f"{VERSION}; upgrade requant or name another file"
                )
            try:
                key, result = dict(record["key"]), _decode(record["result"])
            except (LookupError, TypeError, ValueError, OverflowError):
                continue
            if isinstance(key.get("isa"), str):
                yield key, result


def _records(lines: Iterable[bytes], path: Path) -> Iterator[dict[str, Any]]:
    recognized = False
    for line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict) and record.get("format") == FORMAT:
            recognized = True
            yield record
        elif not recognized and not _OPENING.startswith(line.rstrip(b"\n")[: len(_OPENING)]):
            raise ValueError(f"{path} is not a sweep journal, so it was left alone; name another file")


def _encode(value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _decode(measured: Mapping[str, Any]) -> Result:
    values: dict[str, Any] = {}
    for field in fields(Result):
        if (value := measured[field.name]) is not None:
            kind = float if field.type is float else int if field.name == "size_bytes" else str
            values[field.name] = kind(value)
    return Result(**values)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

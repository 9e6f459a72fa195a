"""Matches names as people write them: of files to a folder's samples, and of classes to numbers."""

import collections
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import NamedTuple

from requant._data.folders import AUDIO_SUFFIXES, IMAGE_SUFFIXES, Listing

SYNSET = re.compile(r"n\d{8}(?!\d)")
SAMPLE_SUFFIXES = (*IMAGE_SUFFIXES, *AUDIO_SUFFIXES, ".npy", ".npz", ".h5")
_SPLIT = re.compile(r"(train|val|test)(ing|id|idation)?[-_]?\d*")
_NUMBERED = re.compile(r"(\d+)\s*[\s:,;]\s*(\S.*)")


def read_text(path: Path) -> str:
    """Return the text of a file of labels."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from error


def read_json(path: Path) -> object:
    """Return the value in a JSON file."""
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def candidates(names: Sequence[str], listing: Listing) -> list[list[int]]:
    """Return for each sample the positions of the names that fit it best: as a rule one, or none.

    The more of the path fits, the better. A name may lack the suffix or leading zeros, or be in another case.
    """
    paths, positions = [name.replace("\\", "/").split("/") for name in names], collections.defaultdict(list)
    for position, path in enumerate(paths):
        for key in _keys(path):
            positions[key].append(position)
    files = [file.absolute().parts for file in listing.files]
    keys = [next((key for key in _keys(file) if key in positions), None) for file in files]
    top = min((len(file) - key.parts for file, key in zip(files, keys, strict=True) if key), default=0)
    return [
        [at for at in positions[key] if not _lies_elsewhere(paths[at], file, key.parts, top)] if key else []
        for file, key in zip(files, keys, strict=True)
    ]


def _lies_elsewhere(path: Sequence[str], file: Sequence[str], shared: int, top: int) -> bool:
    """Say whether `path` is another file, though its last `shared` parts are those of `file`.

    A data set's folder may have been renamed. But then no name has it right, as one does from the part `top`
    of its file on. Nor does the folder of one split get the name of another.
    """
    if shared >= min(len(path), len(file)) or path[-shared - 1] in ("", "."):
        return False
    theirs, ours = (_SPLIT.fullmatch(parts[-shared - 1].casefold()) for parts in (path, file))
    return len(file) - shared > top or bool(theirs and ours and theirs[1] != ours[1])


def matched(names: Sequence[str], listing: Listing, *, optional: bool = False) -> list[int | None]:
    """Return the position of each sample's name. Others may be left over; if `optional`, so may samples."""
    found, owners = candidates(names, listing), dict[int, int]()
    for index, positions in enumerate(found):
        if len(positions) > 1:
            first, second = (names[position] for position in positions[:2])
            raise ValueError(f"{listing.name(index)!r} is listed twice, as {first!r} and {second!r}")
        if positions and (other := owners.setdefault(positions[0], index)) != index:
            raise ValueError(
                f"{names[positions[0]]!r} could be {listing.name(other)!r} or {listing.name(index)!r}: "
                "list both, each with its path"
            )
    missing = [index for index, positions in enumerate(found) if not positions]
    if missing and not (optional and owners):
        unused = (name for position, name in enumerate(names) if position not in owners)
        instead = next((f"; no sample is named {name!r}" for name in unused), "")
        raise ValueError(
            f"{len(missing)} sample(s) have no label, such as {listing.name(missing[0])!r}{instead}"
        )
    return [positions[0] if positions else None for positions in found]


class _Key(NamedTuple):
    """One spelling of the last so many `parts` of a path."""

    parts: int
    folders: str
    form: str
    name: str


def _keys(parts: Sequence[str]) -> Iterator[_Key]:
    """Yield the spellings of a path, from the most telling to the least."""
    *folders, name = (unicodedata.normalize("NFC", part.strip()) for part in parts)
    stem = name.rpartition(".")[0] if name.lower().endswith(SAMPLE_SUFFIXES) else name
    loose = re.sub(r"^0*(\d+)(\.0)?$", r"\1", stem.casefold())
    for start in range(len(folders) + 1):
        tail = "/".join(folders[start:]).casefold()
        for form, spelling in (("name", name), ("stem", stem), ("loose", loose)):
            yield _Key(len(parts) - start, tail, form, spelling)


class ClassNames:
    """The names of a model's classes, by number.

    A class answers to its whole name, to a WordNet synset that starts it, or to any of its names between
    commas. Case does not matter, and an underscore or hyphen is a space.
    """

    def __init__(self, names: Mapping[int, str] | Sequence[str]) -> None:
        self.names = dict(names if isinstance(names, Mapping) else enumerate(names))
        for number, name in self.names.items():
            if not (isinstance(number, Integral) and isinstance(name, str)):
                raise TypeError(
                    f"classes must be a list of names, or a dict from numbers to names, not hold {name!r}"
                )
        self.count = max(self.names, default=-1) + 1
        self._numbers = collections.defaultdict(set)
        for number, name in self.names.items():
            synset = SYNSET.match(name)
            rest = name[synset.end() :] if synset else name
            self._numbers["exact", name].add(number)
            for alias in (name, rest, synset[0] if synset else name):
                self._numbers["whole", _plain(alias)].add(number)
            for alias in rest.split(","):
                self._numbers["part", _plain(alias)].add(number)

    def __bool__(self) -> bool:
        return bool(self.names)

    def find(self, name: str) -> int | None:
        """Return the number of the one class that `name` stands for, or None."""
        numbers = self._fitting(name)
        return min(numbers) if len(numbers) == 1 else None

    def number(self, name: str) -> int:
        """Like `find`, but raise instead of returning None."""
        if len(numbers := self._fitting(name)) != 1:
            count = f"classes {sorted(numbers)} are all" if numbers else "no class is"
            raise ValueError(f"{count} named {name!r} in the list of {self.count} classes")
        return min(numbers)

    def _fitting(self, name: str) -> set[int]:
        synset = SYNSET.match(name)
        keys = [("exact", name), ("whole", _plain(name)), ("part", _plain(name))]
        if synset:
            keys += [("whole", synset[0]), ("whole", _plain(name[synset.end() :]))]
        return next((self._numbers[key] for key in keys if key[1] and key in self._numbers), set())


def read_class_names(path: Path) -> ClassNames:
    """Read a name from each line, perhaps after its number, or from a JSON list or table by number."""
    if path.suffix.lower() == ".json":
        return _from_json(path)
    lines = [line.strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if not lines:
        raise ValueError(f"{path} names no classes")
    numbered = {int(match[1]): match[2] for match in map(_NUMBERED.fullmatch, lines) if match}
    return ClassNames(numbered if len(numbered) == len(lines) else lines)


def _from_json(path: Path) -> ClassNames:
    match read_json(path):
        case list(names):
            table = dict(enumerate(names))
        case {"id2label": dict(names)} | dict(names) if all(map(str.isdecimal, names)):
            table = {int(number): name for number, name in names.items()}
        case _:
            raise ValueError(f"{path} must hold a list of class names, or a table of them by number")
    return ClassNames({n: " ".join(map(str, x)) if isinstance(x, list) else str(x) for n, x in table.items()})


def _plain(name: str) -> str:
    return " ".join(re.sub(r"[-_,\"']", " ", unicodedata.normalize("NFC", name).casefold()).split())

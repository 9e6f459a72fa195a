"""Picks the tensors out of a text log, from among other lines, timestamps and a terminal's colours.

A record is a line with a tensor's index or name and then its values, and the lines of numbers that follow.
How many of those are its own is not decided here, since that takes the tensor's size: see `printed`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from requant._diff.names import Names
from requant._model import Model
from requant._model.dtypes import DTYPES

MAX_LOG_BYTES, MAX_LOG_LINES = 1 << 27, 1 << 20
_LONGEST_HEAD = 4000  # converters join the names of fused nodes
_MOST_WORDS = 12  # of a prefix, or of a name

# A monitor that shows no colours drops the escape character, or shows a sign for it.
_COLOUR = re.compile(r"(?:[\x1b\u241b\u2190]|\^\[)\[[0-9;?]{0,20}[A-Za-z]|\[[01](?:;[34]\d)?m")
_INDEXED = re.compile(r"(?<![a-z])tensor[ _#\[]{0,3}(\d{1,9})\]?(?![^\s:=,(\[])", re.IGNORECASE)
_RUN_ON = re.compile(r"(tensor \d{1,9}:[^t\r\n]*+)(?=tensor \d{1,9}:)")
_CHECKSUM = re.compile(
    r"(?<![\s:=,])[\s:=,]++(?:crc-?32|crc|checksum)(?![-\w])[\s:=]*+(?=[-0-9a-f]|$)", re.IGNORECASE
)
_LIKE_A_CHECKSUM = re.compile(r"(?>.*?(?:tensor|crc|checksum)).*?\b(?:0x)?[0-9a-f]{8}\b", re.IGNORECASE)
_COLON = re.compile(r"[:=](?=[\s\[{(\"]*+(?:[-+.\d]|nan|inf|$))", re.IGNORECASE)
_GAP = re.compile(r"(?<![\s,])[\s,]++(?=[-+\d])")
_BARE_INDEX = re.compile(r"t?\d{1,9}")
_WORD_START = re.compile(r"(?:^|(?<=[\s\]>]))\S")
_LETTERS_OF_NUMBERS = re.compile(r"0x[0-9a-f]*|(?<=[\d.])e|nan|inf", re.IGNORECASE)
_NO_PART_OF_NUMBERS = re.compile(r"[^-+0-9.,;\s\[\]{}()\"]")
_REST_OF_A_NUMBER = re.compile(r"^x?[0-9a-f]+\b", re.IGNORECASE)
_BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|'[^']*'|\"[^\"]*\"")


class Piece(NamedTuple):
    """A record's share of one line. A line that `is_full` is the log's longest, as those are that got cut."""

    text: str
    line: int
    is_full: bool = False
    follows_directly: bool = True
    is_unended: bool = False


@dataclass
class Record:
    """One printing of a tensor. Unless it `is_certain`, it may be some other message, such as "output: 7"."""

    key: str
    is_certain: bool
    is_checksum: bool = False
    pieces: list[Piece] = field(default_factory=list)


class _Head(NamedTuple):
    prefix: str  # what comes before the key, with 0 for each number
    record: Record
    values_at: int


def read_lines(path: Path) -> list[str]:
    """Return the lines of a log. The last is empty if the file ends with a line end."""
    with path.open("rb") as file:
        content = file.read(MAX_LOG_BYTES + 1)
    if len(content) > MAX_LOG_BYTES:
        raise ValueError(f"{path} is larger than the limit for a log, {MAX_LOG_BYTES:,} bytes")
    # Serial ports leave zero bytes, and without them UTF-16 reads the same too. Noise must stay visible.
    text = content.replace(b"\0", b"").decode("utf-8-sig", "replace").lstrip("\ufffd")
    lines = re.split(r"\r{0,2}\n|\r", _RUN_ON.sub("\\1\n", _COLOUR.sub("", text)), maxsplit=MAX_LOG_LINES)
    if len(lines) > MAX_LOG_LINES:
        raise ValueError(f"{path} has more lines than the limit for a log, {MAX_LOG_LINES:,}")
    return lines


def records_in(lines: list[str], heads: "Heads", key: str | None = None) -> tuple[list[Record], list[int]]:
    """Return a log's records, and the numbers of the lines that have values but name no tensor.

    With a `key`, the log is a file of that name, and the numbers before any record are that tensor's.
    """
    collector = _Collector(heads, key)
    width = max(map(len, lines))
    for number, line in enumerate(lines, 1):
        if line.strip():
            collector.take(Piece(line, number, is_full=len(line) == width, is_unended=number == len(lines)))
    return _sifted([record for record in collector.records if record.pieces]), collector.strays


class _Collector:
    """Gives each line of numbers to the record that it continues."""

    def __init__(self, heads: "Heads", key: str | None) -> None:
        self.records = [Record(key, is_certain=True)] if key else []
        self.strays: list[int] = []
        self._heads = heads
        self._open = _Head("", self.records[0], 0) if key else None
        self._brief: _Head | None = None  # the line before, if it may be a message in the midst of a record
        self._last = Piece("", 0)
        self._cut_start = ""  # of a line whose name is wider than the terminal

    def take(self, line: Piece) -> None:
        brief, self._brief, cut_start, self._cut_start = self._brief, None, self._cut_start, ""
        if brief and self._starts_a_column(brief, line):
            self._open = brief
        if self._open and (numbers := self._numbers(self._open, line)):
            pieces = self._open.record.pieces
            follows = not pieces or pieces[-1].line == self._last.line
            pieces.append(line._replace(text=numbers, follows_directly=follows))
        elif not (cut_start and self._starts(line, cut_start)) and not self._starts(line, ""):
            if _looks_like_a_record(line.text):
                self.strays.append(line.line)
            if line.is_full and self._heads.may_end_within_a_name(text := cut_start + line.text):
                self._cut_start = text if len(text) < _LONGEST_HEAD else ""
        self._last = line

    def _starts_a_column(self, brief: _Head, line: Piece) -> bool:
        """Return whether `line` is the second value of a record that has one to a line."""
        if self._open and any(last.text.rstrip().endswith(",") for last in self._open.record.pieces[-1:]):
            return False
        return len((self._numbers(brief, line) or "").replace(",", " ").split(None, 1)) == 1

    def _numbers(self, head: _Head, line: Piece) -> str | None:
        rest = _like(head.prefix).sub("", line.text, 1)
        return rest if _is_numbers(rest, may_start_within=self._last.is_full) else None

    def _starts(self, line: Piece, cut_start: str) -> bool:
        if (head := self._heads.find(text := cut_start + line.text)) is None:
            return False
        values = text[head.values_at :]
        head.record.pieces.append(line._replace(text=values))
        self.records.append(head.record)
        if not line.is_full and re.fullmatch(r"\s*+[-+\w.]++\s*+(?:[A-Za-z].*)?", values):
            self._brief = head
        else:
            self._open = head
        return True


def _sifted(records: list[Record]) -> list[Record]:
    """Beside records that are certain, a line such as "3: 97" or "input: 1, 8, 8" is about something else."""
    spelled_out = [record for record in records if not _BARE_INDEX.fullmatch(record.key)]
    if any(record.is_certain or _is_a_list(record) for record in spelled_out):
        records = [r for r in records if r.is_certain or _is_a_list(r) or not _BARE_INDEX.fullmatch(r.key)]
    if not any(record.is_certain and not record.is_checksum for record in records):
        for record in records:
            record.is_certain |= _is_a_list(record)
    return records


def _is_a_list(record: Record) -> bool:
    return len(record.pieces) > 2 or re.search(r"\d(?:,|\s++[-\d])", record.pieces[0].text) is not None


@lru_cache(maxsize=64)
def _like(prefix: str) -> re.Pattern[str]:
    """Return what matches as many of the first words of `prefix` as a line has, with any other digits."""
    pattern = ""
    for word in reversed(prefix[:200].split()[:_MOST_WORDS]):
        end = r"(?!\S)" if word.endswith("0") else ""
        pattern = r"(?:\s*+" + re.escape(word).replace("0", r"\s*+\d++") + f"{end} ?{pattern})?"
    return re.compile(f"^{pattern}")


def _is_numbers(text: str, may_start_within: bool = False) -> bool:
    text = _REST_OF_A_NUMBER.sub("0", text) if may_start_within else text
    if _NO_PART_OF_NUMBERS.search(text):
        text = _LETTERS_OF_NUMBERS.sub("0", text)
    return not _NO_PART_OF_NUMBERS.search(text) and re.search(r"\d", text) is not None


def _looks_like_a_record(line: str) -> bool:
    """Return whether a line has a checksum, or a label and several values, of which one may be garbled."""
    start = line[:_LONGEST_HEAD]
    _, colon, tail = start.rpartition(": ")
    words = tail.replace(",", " ").split(None, 8)[:8]
    has_values = colon and len(words) > 2 and sum(map(_is_numbers, words)) > max(2, len(words) - 2)
    return bool(has_values or _LIKE_A_CHECKSUM.match(start))


class Heads:
    """Finds where a line names a tensor, and where its values start."""

    def __init__(self, model: Model) -> None:
        self._tensors, self.names = model.tensors, Names(model, ())
        self._sorted_names = sorted(tensor.name for tensor in model.tensors)
        self._is_name = lru_cache(maxsize=1024)(self.names.is_name)

    def may_end_within_a_name(self, line: str) -> bool:
        """Return whether a line's last word is the start of a tensor's name, or all of it."""
        word = line[-_LONGEST_HEAD:].rsplit(" ", 1)[-1].removesuffix(":")
        at = bisect_left(self._sorted_names, word)
        return bool(word) and "".join(self._sorted_names[at : at + 1]).startswith(word)

    def find(self, line: str) -> _Head | None:
        start = line[:_LONGEST_HEAD]
        for end, values_at, is_checksum in _separators(start):
            if found := self._key(start[:end].rstrip(), is_marked=is_checksum or start[end] in ":="):
                at, key, is_indexed = found
                is_a_count = re.match(r" *\d+ (?:bytes|values|elements)\b", start[values_at:])
                is_certain = is_checksum or (is_indexed and start[end] in ":=" and not is_a_count)
                first_words = " ".join(start[values_at:].replace(",", " ").split(None, 3)[:3])
                if is_certain or _is_numbers(first_words) or not first_words.strip("[{("):
                    prefix = re.sub(r"\d+", "0", start[:at])
                    return _Head(prefix, Record(key, is_certain, is_checksum), values_at)
        return None

    def _key(self, head: str, is_marked: bool) -> tuple[int, str, bool] | None:
        """Return where the key that ends `head` starts, the key, and whether it is "tensor N".

        A number after a word is no index, as in "sample 3: 4, 5". Unless a colon or the like marks it as a
        key, nor is one after a label, as in "scores: 3, 4, 5".
        """
        label = r"[A-Za-z] *$" if is_marked else r"[A-Za-z]\w*(?: \d+)?\W*$"
        indexed = _INDEXED.search(head)
        if indexed and self._describes(head[indexed.end() :], int(indexed[1])):
            return indexed.start(), f"tensor {indexed[1]}", True
        for at in [word.start() for word in _WORD_START.finditer(head)][-_MOST_WORDS:]:
            key = head[at:].strip('"')
            is_bare_index = _BARE_INDEX.fullmatch(key) and not re.search(label, head[:at][-40:])
            if is_bare_index or (not key.isdecimal() and self._is_name(key)):
                return at, key, False
        return None

    def _describes(self, text: str, index: int) -> bool:
        """Tell "tensor 3 (conv) int8 [1, 4]:", which has its values, from "tensor 3 scale:"."""
        name = self._tensors[index].name if index < len(self._tensors) else ""
        words = _BRACKETED.sub(" ", text).replace(",", " ").replace(":", " ").split()
        return all(word in DTYPES or word in ("values", "data", "output") or word in name for word in words)


def _separators(line: str) -> Iterator[tuple[int, int, bool]]:
    """Yield each place where a key may end, with where its values then start and whether they are a checksum.

    Names have colons too, so later ones come first.
    """
    if word := _CHECKSUM.search(line):
        yield word.start(), word.end(), True
    for colon in reversed(list(islice(_COLON.finditer(line), _MOST_WORDS))):
        yield colon.start(), colon.end(), False
    numbers_at = len(line.rstrip("-+0123456789., \t"))
    for gap in islice(_GAP.finditer(line, numbers_at), 2):
        yield gap.start(), gap.end(), False

"""Labels in a text or CSV file, as people and spreadsheets save them.

The rows that hold data are those shaped like most others; whatever precedes them is a title or a header.
A first row that is mistaken for a title cannot pass silently, because the count of labels is then wrong.
"""

import collections
import csv
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from requant._data.feed import Array
from requant._data.images import IMAGE_SUFFIXES
from requant._data.labels import is_one_hot

SEPARATORS = "\t;|,"
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
LABEL_HEADING = re.compile(r"(true.?)?(label|class|target|category|y|(ground.?)?truth)s?(.?(id|idx|index))?")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_label_text(path: Path, files: Sequence[str] = (), classes: Sequence[str] = ()) -> Array:
    """Return the file's labels as int64.

    `files` are the samples' file names, by which rows that name files are put in the samples' order.
    `classes` are names that may stand for class numbers.
    """
    try:
        return _Table(*_split(path.read_text(encoding="utf-8-sig")), classes).labels(files)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8, or as .npy") from error
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _split(text: str) -> tuple[list[_Row], str]:
    """Return the rows that are neither empty nor comments, less trailing empty cells, and the separator."""
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    lines = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    # A separator is in half of the lines or more; one in a title or a note is in fewer.
    common = (mark for mark in SEPARATORS if 2 * sum(mark in line.strip() for _, line in lines) >= len(lines))
    separator = next(common, " ")
    rows = []
    for number, line in lines:
        padded = line.strip() if separator == " " else line
        (fields,) = csv.reader([padded], delimiter=separator, skipinitialspace=True)
        cells = [field.strip() for field in fields]
        while cells and not cells[-1].strip(SEPARATORS):
            cells.pop()
        if cells:
            rows.append(_Row(number, cells))
    if not rows:
        raise ValueError("there are no labels in it")
    return rows, separator


class _Table:
    def __init__(self, rows: list[_Row], separator: str, classes: Sequence[str]) -> None:
        self._classes = {name: number for number, name in enumerate(classes)}
        forms = [tuple(self._value(cell) is not None for cell in row.cells) for row in rows]
        # Counted from the end, so that data wins a tie with a title.
        usual = collections.Counter(filter(any, reversed(forms))).most_common(1)
        if not usual:
            raise self._not_a_label(rows[-1], len(rows[-1].cells) - 1)
        form = usual[0][0]
        first = forms.index(form)
        self._width = len(form)
        self._numeric = [column for column, is_number in enumerate(form) if is_number]
        self._headed: list[int] = []
        for above in reversed(range(first)):  # past any data with a bad label, an empty cell or a note
            headings = [cell.lower() for cell in rows[above].cells]
            # Among spaces, more words than columns make a title, such as "Test labels".
            fits = len(headings) == len(form) if separator == " " else len(headings) >= len(form)
            if fits and not any(forms[above]):
                self._headed = [i for i, text in enumerate(headings) if LABEL_HEADING.fullmatch(text)]
                if self._headed:
                    first, self._width = above + 1, len(headings)
                    break
                self._numeric = [i for i in self._numeric if headings[i] != "id"]
        self._rows = rows[first:]

    def labels(self, files: Sequence[str]) -> Array:
        if len(self._rows) == 1 and not self._headed and len(self._numeric) == self._width:
            self._rows = [_Row(self._rows[0].line, [cell]) for cell in self._rows[0].cells]
            self._numeric, self._width = [0], 1
        for row in self._rows:
            if len(row.cells) > self._width:
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} cells, but the table has {self._width}"
                )
        labels = self._label_column()
        for column in range(self._width) if files else ():
            if column not in self._numeric and (order := self._order(column, files)) is not None:
                return labels[order]
        return labels

    def _label_column(self) -> Array:
        candidates = [column for column in self._headed if column in self._numeric]
        candidates = candidates or self._headed or self._numeric
        if not candidates:
            raise ValueError(f"line {self._rows[0].line} has an id but no label")
        table = np.array(
            [[self._label(row, column) for column in candidates] for row in self._rows], np.int64
        )
        numbered = table[0, 0] in (0, 1) and np.all(np.diff(table[:, 0]) == 1)
        if (
            numbered and table[:, 1:].any() and not is_one_hot(table)
        ):  # all zeros may be decimals, as in "3,0"
            table = table[:, 1:]
        if np.all(table == table[:, :1]):  # one column, or a class's name beside its number
            return table[:, 0]
        if is_one_hot(table):
            return np.asarray(table.argmax(axis=1))
        raise ValueError(
            f"line {self._rows[0].line} has {len(candidates)} columns that could be the label: "
            "keep one, or add a header that calls it 'label'"
        )

    def _value(self, cell: str) -> float | None:
        return float(cell) if NUMBER.fullmatch(cell) else self._classes.get(cell)

    def _label(self, row: _Row, column: int) -> int:
        value = self._value(_cell(row, column))
        if value is None or abs(value) >= 2**53 or value != int(value):
            raise self._not_a_label(row, column)
        return int(value)

    def _not_a_label(self, row: _Row, column: int) -> ValueError:
        if not _cell(row, column):
            return ValueError(f"line {row.line} has no label")
        return ValueError(
            f"line {row.line}: {row.cells[column]!r} is not a class number"
            + (" or the name of a class folder" if self._classes else "")
            + "; give each class as its index in the model's output"
        )

    def _order(self, column: int, files: Sequence[str]) -> list[int] | None:
        """Return each file's row, or None if the column does not hold file names."""
        known = collections.defaultdict(list)
        for index, file in enumerate(map(PurePosixPath, files)):
            for name in {str(file), file.name, file.stem}:
                known[name].append(index)
        names = [_cell(row, column).replace("\\", "/") for row in self._rows]
        if not any(name in known or name.lower().endswith(IMAGE_SUFFIXES) for name in names):
            return None
        rows: dict[int, int] = {}
        for position, (row, name) in enumerate(zip(self._rows, names, strict=True)):
            parts = name.split("/")  # the path may start above the folder
            tails = ("/".join(parts[start:]) for start in range(len(parts)))
            matches = next((known[tail] for tail in tails if tail in known), [])
            if len(matches) != 1:
                raise ValueError(f"line {row.line}: {len(matches) or 'no'} images are named {name!r}")
            if rows.setdefault(matches[0], position) != position:
                raise ValueError(f"line {row.line}: {name!r} is listed twice")
        if missing := [file for index, file in enumerate(files) if index not in rows]:
            raise ValueError(f"{len(missing)} image(s) have no label, such as {missing[0]!r}")
        return [rows[index] for index in range(len(files))]


def _cell(row: _Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""

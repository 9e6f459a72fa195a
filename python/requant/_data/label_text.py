"""Labels in a text or CSV file, as people and spreadsheets save them.

The rows that hold data are those shaped like most others; whatever precedes them is a title or a header.
A first row that is mistaken for a title cannot pass silently, because the count of labels is then wrong.
"""

import collections
import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from requant._data.feed import Array
from requant._data.folders import Listing
from requant._data.labels import is_one_hot
from requant._data.names import SAMPLE_SUFFIXES, SYNSET, ClassNames, candidates, matched, read_text

SEPARATORS = "\t;|,"
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
LABEL_HEADING = re.compile(r"(true.?)?(label|class|target|category|y|(ground.?)?truth)s?(.?(id|idx|index))?")
NAME_HEADING = re.compile(r"((image|img|file|sample|clip).?)?(id|name|path)|image|img|file|fname")
IDENTIFIER = re.compile(r"(?=.*\d)[\w/-]+")  # such as 17, k17 or 3f-a9


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_label_text(path: Path, listing: Listing | None, classes: ClassNames) -> Array:
    """Return the file's labels as int64.

    If its rows name the files of `listing`, each gets its own row. `classes` may stand for their numbers.
    """
    text = read_text(path)
    try:
        return _Table(*_split(text), classes).labels(listing)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _split(text: str) -> tuple[list[_Row], str]:
    """Return the rows that are neither empty nor comments, less trailing empty cells, and the separator."""
    lines = ["" if line.lstrip().startswith("#") else line.strip(" ") for line in text.split("\n")]
    filled = [line.strip() for line in lines if line.strip()]
    # A separator is in half of the lines or more; one in a title or a note is in fewer. csv.Sniffer and
    # CleverCSV are misled by decimal commas and by names such as "tench, Tinca tinca".
    separator = next((mark for mark in SEPARATORS if 2 * sum(mark in x for x in filled) >= len(filled)), " ")
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), []
    for fields in reader:
        cells = [field.strip() for field in fields]
        while cells and not cells[-1].strip(SEPARATORS):
            cells.pop()
        if cells:
            rows.append(_Row(reader.line_num, cells))
    if not rows:
        raise ValueError("there are no labels in it")
    return rows, separator


class _Table:
    def __init__(self, rows: list[_Row], separator: str, classes: ClassNames) -> None:
        self._classes = classes
        if classes and all(self._is_one_name(row, separator) for row in rows[1:] or rows):
            rows = [_Row(row.line, [separator.join(row.cells)]) for row in rows]  # names of several words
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
        self._headings: dict[int, str] = {}
        for above in reversed(range(first)):  # past any data with a bad label, an empty cell or a note
            headings = [cell.lower() for cell in rows[above].cells]
            # Among spaces, more words than columns make a title, such as "Test labels".
            fits = len(headings) == len(form) if separator == " " else len(headings) >= len(form)
            if fits and not any(forms[above]):
                self._headings = dict(enumerate(headings))
                self._headed = [i for i, text in enumerate(headings) if LABEL_HEADING.fullmatch(text)]
                if self._headed:
                    first, self._width = above + 1, len(headings)
                    break
                self._numeric = [i for i in self._numeric if headings[i] != "id"]
        self._rows = rows[first:]

    def labels(self, listing: Listing | None) -> Array:
        if len(self._rows) == 1 and not self._headed and len(self._numeric) == self._width:
            self._rows = [_Row(self._rows[0].line, [cell]) for cell in self._rows[0].cells]
            self._numeric, self._width = [0], 1
        for row in self._rows:
            if len(row.cells) > self._width:
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} cells, but the table has {self._width}"
                )
        column = None if listing is None else self._name_column(listing)
        if listing is None or column is None:
            return self._label_column()
        self._numeric = [other for other in self._numeric if other != column]
        return self._label_column().take(np.array(matched(self._column(column), listing)))

    def _is_one_name(self, row: _Row, separator: str) -> bool:
        """Say whether the whole row names a class. One that starts with a file, n01440764_7.jpg, does not."""
        is_file = SYNSET.match(row.cells[0]) and not SYNSET.fullmatch(row.cells[0]) and len(row.cells) > 1
        return not is_file and self._classes.find(separator.join(row.cells)) is not None

    def _name_column(self, listing: Listing) -> int | None:
        """Return the column that names the most files or, if none names any, one that claims to."""
        named = {
            column: sum(map(bool, candidates(self._column(column), listing)))
            for column in range(self._width)
            if self._may_name_files(column)
        }
        best = max(named, key=lambda column: (named[column], column not in self._numeric), default=None)
        if best is not None and named[best]:
            return best
        return next(filter(self._claims_to_name_files, named), None)

    def _may_name_files(self, column: int) -> bool:
        if column in self._headed or (self._numeric == [column] and not self._headed):
            return False
        cells, heading = self._column(column), self._headings.get(column)
        if not all(map(NUMBER.fullmatch, cells)) or self._holds_identifiers(column):
            return True
        if heading is not None:  # pandas leaves its row numbers without a heading
            return bool(NAME_HEADING.search(heading) or (heading and column == 0))
        return column == 0 and len(set(cells)) == len(cells)

    def _claims_to_name_files(self, column: int) -> bool:
        """Row numbers do not. Any other key does, since the rows' order need not be the files'."""
        cells = self._column(column)
        if _are_row_numbers(cells):
            return False
        is_key = column == 0 and len(set(cells)) == len(cells) and self._width > 1
        is_path = any(cell.lower().endswith(SAMPLE_SUFFIXES) for cell in cells)
        is_headed_so = bool(NAME_HEADING.fullmatch(self._headings.get(column, "")))
        return is_key or is_path or is_headed_so or self._holds_identifiers(column)

    def _holds_identifiers(self, column: int) -> bool:
        """Say whether a column that cannot be the label has another word with digits in each row."""
        cells = self._column(column)
        may_be_label = column in self._numeric and not (self._headed and all(map(NUMBER.fullmatch, cells)))
        is_distinct = len(set(cells)) == len(cells) > 1 and not _are_row_numbers(cells)
        return is_distinct and not may_be_label and all(map(IDENTIFIER.fullmatch, cells))

    def _column(self, column: int) -> list[str]:
        return [_cell(row, column) for row in self._rows]

    def _label_column(self) -> Array:
        columns = [column for column in self._headed if column in self._numeric]
        columns = columns or self._headed or self._numeric
        if not columns:
            raise ValueError(f"line {self._rows[0].line} has an id but no label")
        table = np.array([[self._label(row, column) for column in columns] for row in self._rows], np.int64)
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
            f"line {self._rows[0].line} has {len(columns)} columns that could be the label: "
            "keep one, or add a header that calls it 'label'"
        )

    def _value(self, cell: str) -> float | None:
        return float(cell) if NUMBER.fullmatch(cell) else self._classes.find(cell)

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
            + (" or the name of one class" if self._classes else "")
            + "; give each class as its index in the model's output, or give the list of classes"
        )


def _are_row_numbers(cells: list[str]) -> bool:
    return cells[0] in ("0", "1") and cells == [str(int(cells[0]) + row) for row in range(len(cells))]


def _cell(row: _Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""

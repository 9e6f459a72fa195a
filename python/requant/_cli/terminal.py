"""Prints results. rich is only ever given `Text`, so nothing from a model can be read as markup."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from requant._base.findings import Findings
from requant._base.wording import printable
from requant._report.documents import Document
from requant._report.tables import Column, Fact, Table, shorten, whereabouts

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

_GAP = 2
_MIN_NAME_WIDTH, _MAX_NAME_WIDTH = 24, 120
_MAX_PROSE_WIDTH = 100
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}

# The library's messages name Python's arguments.
_SPELLINGS = {
    "codes=True (or a QArray)": "--codes",
    "codes=False (or floats)": "--no-codes",
    "codes=True": "--codes",
}


class Heading(str):
    """The title of the paragraph that follows."""


class Verbatim(str):
    """Printable text that is not wrapped, so that it can be copied."""


# A blank line separates paragraphs. Text may have several lines.
Paragraph: TypeAlias = str | Table | Findings | list[Fact]


@dataclass(frozen=True)
class Outcome:
    """A command's result in both forms; `text` may be a generator. `failure` names an unmet requirement."""

    document: Document
    text: Iterable[Paragraph]
    failure: str | None = None


def complain(kind: str, message: str) -> None:
    """Write a message to standard error, as one paragraph."""
    for python, option in _SPELLINGS.items():
        message = message.replace(python, option)
    lines = (printable(line.strip()) for line in message.split("\n") if line.strip())
    print(f"requant: {kind}: " + "\n  ".join(lines), file=sys.stderr)


def wrote(paths: Iterable[Path]) -> Verbatim:
    """Return a line for each file that was written."""
    return Verbatim("\n".join(f"Wrote {printable(str(path))}" for path in paths))


def show(paragraphs: Iterable[Paragraph]) -> None:
    """Write paragraphs to standard output."""
    from rich.console import Console

    console, page = Console(highlight=False, force_jupyter=False), ""
    for paragraph in filter(None, paragraphs):
        page += (
            paragraph
            if isinstance(paragraph, Verbatim)
            else _render(console, *_lay_out(paragraph, console.width))
        )
        page += "\n" if isinstance(paragraph, Heading) else "\n\n"
    print(page.rstrip())  # left to itself, rich would exit with status 1 on a closed pipe


def _render(console: "Console", renderable: "RenderableType", width: int) -> str:
    usual, console.width = console.width, width
    with console.capture() as capture:
        console.print(renderable)
    console.width = usual
    return "\n".join(line.rstrip() for line in capture.get().splitlines())


def _lay_out(paragraph: Paragraph, width: int) -> tuple["RenderableType", int]:
    from rich.text import Text

    prose_width = min(max(width, 40), _MAX_PROSE_WIDTH)
    match paragraph:
        case Table():
            return _table(paragraph, width)
        case Findings():
            return _findings(paragraph), prose_width
        case list():
            return _facts(paragraph), prose_width
    lines = "\n".join(map(printable, paragraph.split("\n")))
    return Text(lines, "bold" if isinstance(paragraph, Heading) else ""), prose_width


def _table(table: Table, room: int) -> tuple["RenderableType", int]:
    """Beside an operator, names get only the `room` that is left. No number is ever cut or wrapped."""
    import rich.table
    from rich.cells import cell_len
    from rich.text import Text

    def width(column: Column) -> int:
        return max(map(cell_len, [column.head, *columns[column]])) + _GAP

    columns = {column: [row[i] for row in table.rows] for i, column in enumerate(table.columns)}
    by_key = {column.key: column for column in columns}
    if "name" in by_key:
        names = columns.pop(by_key["name"])
        spare = room - sum(map(width, columns)) if "op" in by_key else _MAX_NAME_WIDTH
        if spare >= _MIN_NAME_WIDTH:
            columns[by_key["name"]] = [shorten(name, spare) for name in names]
    drawn = rich.table.Table(box=None, padding=(0, _GAP // 2), pad_edge=False)
    for column in columns:
        drawn.add_column(Text(column.head), justify="right" if column.is_numeric else "left", no_wrap=True)
    for row in zip(*columns.values(), strict=True):
        drawn.add_row(*map(Text, row))
    return drawn, sum(map(width, columns))


def _facts(facts: Sequence[Fact]) -> "RenderableType":
    import rich.table
    from rich.text import Text

    grid = rich.table.Table.grid(padding=(0, _GAP))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for title, value, note in facts:
        grid.add_row(
            Text(title, "bold"), Text.assemble(printable(value), (f"  ({note})" if note else "", "dim"))
        )
    return grid


def _findings(findings: Findings) -> "RenderableType":
    import rich.table
    from rich.text import Text

    grid = rich.table.Table.grid(padding=(0, 1))
    grid.add_column(justify="right", no_wrap=True)
    grid.add_column(overflow="fold")
    for rank, finding in enumerate(findings, 1):
        title = Text.assemble(
            (f"{finding.cause} ({finding.severity})", _STYLES[finding.severity]),
            "  ",
            (whereabouts(finding), "dim"),
        )
        grid.add_row(f"{rank}.", title)
        grid.add_row("", Text(printable(finding.message)))
        grid.add_row("", Text.assemble(("Remedy: ", "bold"), printable(finding.remedy)))
    return grid

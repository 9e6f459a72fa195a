"""Writes a report to a file, in the format that its suffix names."""

import csv
import json
import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from requant._base.files import write_atomically
from requant._base.wording import printable
from requant._report.documents import report_document, to_json
from requant._report.html import SQNR_GRADES, page

if TYPE_CHECKING:
    import pandas as pd

    from requant._compare.report import Report

_EXACT_DB = 999  # stands for infinity


def to_csv(table: "pd.DataFrame") -> str:
    """Return `table` as CSV in which no text is a formula to a spreadsheet, or an escape to a terminal."""
    # Quotes keep a name whole in spreadsheets that also split at semicolons.
    return table.map(_inert).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _node_data(report: "Report") -> str:
    """Model Explorer finds a node by the name of any of its outputs, and colours only numbers."""
    layers = report.layers
    results = {
        name: {"value": round(min(max(sqnr, -_EXACT_DB), _EXACT_DB), 2)}
        for name, sqnr in zip(layers.name, layers.sqnr_db, strict=True)
        if not math.isnan(sqnr)
    }
    thresholds = [{"value": ceiling, "bgColor": color} for ceiling, color in SQNR_GRADES]
    return json.dumps({"results": results, "thresholds": thresholds}, indent=2, allow_nan=False) + "\n"


# The first suffix that fits is taken.
WRITERS: dict[str, Callable[["Report"], str]] = {
    ".html": page,
    ".csv": lambda report: to_csv(report.layers),
    ".explorer.json": _node_data,
    ".json": lambda report: to_json(report_document(report)),
}


def save(report: "Report", path: str | os.PathLike[str]) -> None:
    """Write `report` to `path` atomically. Raises `ValueError` for a suffix that names no format."""
    for suffix, write in WRITERS.items():
        if os.fspath(path).lower().endswith(suffix):
            return write_atomically(path, write(report))
    raise ValueError(f"cannot save a report as {os.fspath(path)!r}: use one of {', '.join(WRITERS)}")

"""Turns records into tables of text, so that the terminal and HTML show a value alike."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from requant._base.findings import Finding
from requant._base.wording import counted, printable

if TYPE_CHECKING:
    from requant._evaluate.accuracy import Accuracy
    from requant._footprint.footprint import Footprint

MISSING = "-"
TENSOR_COLUMNS = ("tensor", "type", "shape", "scale", "zero_point", "name")
LAYER_COLUMNS = (
    "node",
    "op",
    "tensor",
    "sqnr_db",
    "local_sqnr_db",
    "weight_sqnr_db",
    "clipped",
    "codes_used",
)
COST_COLUMNS = ("node", "op", "flash_bytes", "macs", "live_bytes", "scratch_bytes")
_DIFF_COLUMNS = ("node", "op", "tensor", "differing", "size", "max_difference", "explained_by", "name")

# A column that is not listed is headed by its key, and shows floats to four digits.
_HEADS_AND_FORMATS = {
    "sqnr_db": ("SQNR dB", ".1f"),
    "local_sqnr_db": ("local dB", ".1f"),
    "weight_sqnr_db": ("weight dB", ".1f"),
    "clipped": ("clipped", ".2%"),
    "codes_used": ("codes", ".0f"),
    "zero_point": ("zero", ".0f"),
    "agreement": ("agreement", ".2%"),
    "size_bytes": ("bytes", ".0f"),
    "macs": ("multiply-adds", ".0f"),
    "drop_interval": ("drop (95%)", ""),
    "max_difference": ("by at most", ".4g"),
    "share": ("share", ".1%"),
    "milliseconds": ("ms", ".3f"),
}


class Column(NamedTuple):
    key: str
    head: str
    is_numeric: bool


@dataclass(frozen=True)
class Table:
    """Rows of printable text."""

    columns: list[Column]
    rows: list[list[str]]

    def __len__(self) -> int:
        return len(self.rows)


def tabulate(
    records: Sequence[Mapping[str, Any]], keys: Iterable[str], formats: Mapping[str, str] | None = None
) -> Table:
    """Return the columns `keys` of `records`, without those that are empty throughout."""
    columns, cells = [], []
    for key in keys:
        values = [record.get(key) for record in records]
        if any(value is not None for value in values):
            head, spec = _HEADS_AND_FORMATS.get(key, (key.replace("_", " "), ".4g"))
            spec = (formats or {}).get(key, spec)
            columns.append(Column(key, head, not any(isinstance(v, str | tuple | bool) for v in values)))
            cells.append([cell(value, spec) for value in values])
    return Table(columns, [list(row) for row in zip(*cells, strict=True)])


def differences(nodes: Iterable[Mapping[str, Any]]) -> Table:
    """Return the table of those of a diff's nodes that differ."""
    differing = (node for node in nodes if node["status"] == "differs")
    rows = [{**node, "explained_by": ",".join(node["explained_by"]) or None} for node in differing]
    return tabulate(rows, _DIFF_COLUMNS)


def cell(value: Any, spec: str = ".4g") -> str:
    """Return one value as printable text. `spec` formats floats; an array is shown by its extremes."""
    match value:
        case None:
            return MISSING
        case bool():
            return "yes" if value else "no"
        case float():
            return MISSING if math.isnan(value) else format(value, spec)
        case tuple():
            return f"[{','.join(cell(item, spec) for item in value)}]"
        case np.ndarray():
            return "..".join(dict.fromkeys(cell(end.item(), spec) for end in (value.min(), value.max())))
    return printable(str(value))


def shorten(name: str, width: int) -> str:
    """Cut a long name to `width`: keep the first of the paths that converters join with ";", or its end."""
    if len(name) > width and ";" in name:
        name = name.partition(";")[0] + ";..."
    return name if len(name) <= width else "..." + name[3 - width :]


def tally(counts: Mapping[str, int]) -> str:
    """Return counts by name as a phrase."""
    return ", ".join(f"{count:,} {printable(name)}" for name, count in counts.items()) or "none"


class Fact(NamedTuple):
    """A headline figure."""

    title: str
    value: str
    note: str = ""


def accuracy_facts(accuracy: "Accuracy") -> list[Fact]:
    """Return the headline figures of a comparison."""
    facts = []
    if accuracy.interval is not None:
        spec, metric = accuracy.format, accuracy.title
        low, high = accuracy.interval
        verdict = "beyond chance" if low > 0 or high < 0 else "within chance"
        facts += [
            Fact(f"Reference {metric}", cell(accuracy.reference, spec)),
            Fact(f"Candidate {metric}", cell(accuracy.candidate, spec)),
            Fact("Drop", cell(accuracy.drop, spec), f"95% interval {low:{spec}} to {high:{spec}}: {verdict}"),
        ]
    if accuracy.agreement is not None:
        flips = round((1 - accuracy.agreement) * accuracy.samples)
        note = "of the pixels or tokens" if accuracy.is_of_maps else f"{counted(flips, 'sample')} flipped"
        facts.append(Fact("Same class", f"{accuracy.agreement:.2%}", note))
    return facts


def footprint_facts(cost: "Footprint") -> list[Fact]:
    """Return the headline figures of a footprint."""
    return [
        Fact("Flash", counted(cost.flash_bytes, "byte")),
        Fact("Arena", counted(cost.arena_bytes, "byte"), cost._peak()),
        Fact("Multiply-adds", f"{cost.macs:,}"),
    ]


def whereabouts(finding: Finding) -> str:
    """Say where a finding lies, and how much of the error it accounts for."""
    places = {
        "subgraph": finding.subgraph or None,
        "node": finding.node,
        "tensor": finding.tensor,
        "channel": finding.channel,
    }
    parts = [f"{noun} {index}" for noun, index in places.items() if index is not None]
    if len(finding.tensors) > 1:
        parts.append(f"{len(finding.tensors)} tensors in all")
    if finding.recovered is not None:
        parts.append(f"{finding.recovered:.0%} of the output error")
    return ", ".join(parts)

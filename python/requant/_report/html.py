"""HTML: views for notebooks, and a report as one page. The templates escape all that they are given."""

import base64
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from requant._base.errors import ModelError
from requant._base.findings import Finding, Findings
from requant._base.version import __version__
from requant._base.wording import counted, printable
from requant._compare.report import Report
from requant._diff.result import Diff
from requant._footprint.footprint import Footprint, footprint
from requant._model import Model
from requant._model.qarray import QArray
from requant._report import documents, tables
from requant._report.documents import Document, records
from requant._report.tables import COST_COLUMNS, LAYER_COLUMNS, TENSOR_COLUMNS, Fact, tabulate

if TYPE_CHECKING:
    import jinja2

    from requant._report.plots import Plot

# The highest SQNR in dB that gets each colour. No finite figure reaches the last.
SQNR_GRADES = ((10, "#e5534b"), (20, "#e8a33d"), (10_000, "#57ab7a"))

_VIEW_ROWS = 60
_VIEW_FINDINGS = 20
_VIEW_VALUES = 12
_VIEW_OPERATORS = 250  # more than the formats have
_PAGE_FLIPS = 200
_PAGE_TENSORS = 3
_MAX_TEXT = 1000


def html_view(value: object) -> str:
    """Return a fragment of bounded size that shows a model, an array or a result."""
    match value:
        case Model():
            return _model(value)
        case QArray():
            return _qarray(value)
        case Finding():
            return html_view(Findings([value]))
        case Findings():
            return _render("findings.html", findings=value, max_findings=_VIEW_FINDINGS)
        case Report():
            return _render("report.html", **_summary(value, _VIEW_ROWS), max_findings=_VIEW_FINDINGS)
        case Diff():
            return _diff(value)
        case Footprint():
            return _footprint(value)
    raise TypeError(f"there is no HTML view of {type(value).__name__}")


def page(report: "Report") -> str:
    """Return the whole report as a document that needs no other file, no script and no network."""
    flips = report.flips
    return _render(
        "page.html",
        **_summary(report, len(report.layers)),
        max_findings=len(report.findings),
        worst_samples=_image(report, "samples") if report._pictures else None,
        error_plot=_image(report),
        close_ups=[
            (index, reason, _image(report, "channels", index), _image(report, "histogram", index))
            for index, reason in _telling_tensors(report).items()
        ],
        inputs=tabulate(records(report.inputs), (*LAYER_COLUMNS, "type", "scale", "zero_point", "name")),
        flips=tabulate(records(flips[:_PAGE_FLIPS]), flips.columns),
        flip_count=len(flips),
        unpaired=tabulate(records(report.unpaired), report.unpaired.columns),
        memory=_memory(cost) if (cost := _cost_of(report.candidate)) else None,
        version=__version__,
    )


def _model(model: Model) -> str:
    ends = [
        {"role": role, **documents.tensor_record(tensor)}
        for role, tensors in (("input", model.inputs), ("output", model.outputs))
        for tensor in tensors[:_VIEW_ROWS]
    ]
    rows = (row for node in model.nodes for row in documents.node_rows(model, node))
    shown = list(islice(rows, _VIEW_ROWS))
    return _render(
        "model.html",
        model=model,
        ends=tabulate(ends, ("role", *TENSOR_COLUMNS)),
        end_count=len(model.inputs) + len(model.outputs),
        nodes=tabulate(shown, ("node", "op", *TENSOR_COLUMNS)),
        row_count=len(shown) + sum(1 for _ in rows),
        operators=tables.tally(documents.operator_counts(model)),
        constants=tables.tally(documents.constant_counts(model)),
        costs=tables.footprint_facts(cost) if (cost := _cost_of(model)) else None,
        memory_bars=_memory_bars(cost) if cost else [],
    )


def _cost_of(model: Model) -> Footprint | None:
    try:
        return footprint(model)
    except ModelError:  # what cannot be planned or saved is still shown
        return None


def _memory_bars(cost: Footprint) -> list[int]:
    """Return the live memory by node, in percent of the peak. In a long model, neighbours share a bar.

    A model is shown too often to wait for matplotlib and carry its picture.
    """
    live = np.array([row.live_bytes for row in cost._rows], float)
    if not live.any():
        return []
    return [round(100 * part.max() / live.max()) for part in np.array_split(live, min(len(live), _VIEW_ROWS))]


def _footprint(cost: Footprint) -> str:
    nodes = cost.nodes
    fullest = nodes.sort_values("live_bytes", ascending=False, kind="stable")[:_VIEW_ROWS].sort_index()
    return _render(
        "footprint.html",
        memory=_memory(cost),
        nodes=tabulate(records(fullest), (*COST_COLUMNS, "name")),
        node_count=len(nodes),
        resolver=cost.resolver.splitlines()[:_VIEW_OPERATORS],
    )


def _memory(cost: Footprint) -> Document:
    from requant._report.plots import memory

    return {"facts": tables.footprint_facts(cost), "plot": _embedded(memory(cost)), "notes": cost.notes}


def _qarray(array: QArray) -> str:
    codes, quantization, real = array.codes, array.quantization, array.dequantize()
    facts = [
        Fact("Scale", tables.cell(quantization.scale)),
        Fact("Zero point", tables.cell(quantization.zero_point)),
    ]
    if quantization.axis is not None:
        facts.append(Fact("Scales", f"{quantization.scales.size:,}", f"along axis {quantization.axis}"))
    if codes.size:
        span = f"from {codes.min()} to {codes.max()}"
        facts.append(Fact("Real values", f"{real.min():.4g} to {real.max():.4g}"))
        facts.append(Fact("Codes used", f"{np.unique(codes).size:,}", span))
    first = {"codes": codes.flat[:_VIEW_VALUES].tolist(), "real": real.flat[:_VIEW_VALUES].tolist()}
    return _render("qarray.html", array=array, facts=facts, first=first)


def _diff(diff: "Diff") -> str:
    table = tables.differences(records(diff.nodes))
    shown = replace(table, rows=table.rows[:_VIEW_ROWS])
    return _render("diff.html", summary=diff._summary(), first=diff.first, nodes=shown, node_count=len(table))


def _summary(report: "Report", max_rows: int) -> Document:
    shown = records(report._telling_layers(max_rows))
    suspects = _suspects(report)
    return {
        "report": report,
        "facts": tables.accuracy_facts(report.accuracy),
        "layers": tabulate(shown, (*LAYER_COLUMNS, "name")),
        "layer_count": len(report.layers),
        "marked": [row["tensor"] in suspects for row in shown],
    }


def _suspects(report: "Report") -> dict[int, str]:
    """Return the tensors of the tables that findings name, with the cause. Weights show in their node's."""
    paired, suspects = {*report.layers.tensor, *report.inputs.tensor}, dict[int, str]()
    by_node = dict(zip(report.layers.node, report.layers.tensor, strict=True))
    for finding in (one for one in report.findings if one.subgraph == report.subgraph):
        if (index := finding.tensor if finding.tensor in paired else by_node.get(finding.node)) is not None:
            suspects.setdefault(index, finding.cause)
    return suspects


def _telling_tensors(report: "Report") -> dict[int, str]:
    """Choose the tensors that the page plots, each with the reason: those of findings, or else the worst."""
    layers = report.layers
    chosen = dict(islice(_suspects(report).items(), _PAGE_TENSORS))
    measured = layers[np.isfinite(layers.local_sqnr_db.to_numpy(float))]
    if not chosen and len(measured):
        chosen[measured.tensor[measured.local_sqnr_db.idxmin()]] = "its node adds the most error"
    return chosen


def _image(report: "Report", kind: str = "layers", tensor: int | None = None) -> str:
    return _embedded(cast("Plot", report.plot(kind, tensor)), "jpeg" if kind == "samples" else "png")


def _embedded(figure: "Plot", format: str = "png") -> str:
    return f"data:image/{format};base64,{base64.b64encode(figure.to_bytes(format, 160)).decode()}"


def _meter(cell: str) -> tuple[int, str] | None:
    """Return the length in percent and the colour of the bar behind an SQNR."""
    if cell == tables.MISSING:
        return None
    sqnr = min(max(float(cell), 1), 50)
    return round(2 * sqnr), next(color for ceiling, color in SQNR_GRADES if sqnr <= ceiling)


def _text(value: str) -> str:
    return printable(value if len(value) <= _MAX_TEXT else value[:_MAX_TEXT] + "...")


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("requant._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = (tables.cell, counted, tables.shorten, tables.whereabouts)
    environment.filters.update({function.__name__: function for function in shared}, meter=_meter, text=_text)
    return environment


def _render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(context)

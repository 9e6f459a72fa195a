"""Figures of results. They bypass pyplot, so they need no display and are freed like any object."""

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from requant._base.wording import printable
from requant._compare.statistics import Floats
from requant._model import Tensor
from requant._model.dtypes import code_range
from requant._report.tables import shorten

if TYPE_CHECKING:
    import pandas as pd

    from requant._compare.report import Report
    from requant._footprint.footprint import Footprint

BLUE, ORANGE, GREEN, RED, GREY = "#2a6fbb", "#e08a1e", "#2f9e77", "#c9413a", "#8a8f98"
_MAX_NAMED_TICKS = 32
_FLOOR_DB, _LEAST_CEILING_DB = -30, 60
_FLOAT_DB = 110  # above this, the error is only float32's own rounding


class Plot(Figure):
    """A figure that a notebook shows as a cell's result, whether or not pyplot has been set up."""

    def __init__(self, height: float) -> None:
        super().__init__(figsize=(9, height), layout="constrained")

    def to_bytes(self, format: str, dpi: int) -> bytes:
        """Return the figure as a file."""
        file = io.BytesIO()
        self.savefig(file, format=format, dpi=dpi)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", 100)


def plot(report: "Report", kind: str = "layers", tensor: str | SupportsIndex | None = None) -> Plot:
    """Return the figure of this `kind`."""
    of_tensor: dict[str, Callable[[Report, Tensor], Plot]] = {"channels": _channels, "histogram": _histogram}
    if kind == "layers":
        if tensor is not None:
            raise TypeError('the plot of layers takes no tensor; "channels" and "histogram" do')
        return _layers(report)
    if kind not in of_tensor:
        raise ValueError(
            f'unknown plot {kind!r}; the plots are "layers", "samples", "channels" and "histogram"'
        )
    if tensor is None:
        raise TypeError(f"this plot needs a tensor: plot({kind!r}, index or name)")
    return of_tensor[kind](report, report.candidate.tensor(tensor))


def memory(footprint: "Footprint") -> Plot:
    """Return the figure of the live memory at each node."""
    nodes = footprint.nodes
    edges = np.arange(len(nodes) + 1) - 0.5
    figure = Plot(3.8)
    axes = figure.subplots()
    live, scratch = nodes.live_bytes.to_numpy(float), nodes.scratch_bytes.to_numpy(float)
    if scratch.any():
        axes.stairs(live, edges, fill=True, color=ORANGE, label="scratch")
    if len(nodes):
        axes.stairs(live - scratch, edges, fill=True, color=BLUE, label="tensors")
    axes.axhline(footprint.arena_bytes, color=RED, linestyle="--", linewidth=1, label="arena")
    _name_nodes(axes, nodes)
    _finish(axes, "bytes", "Live memory by node")
    return figure


def _name_nodes(axes: Axes, table: "pd.DataFrame") -> None:
    step = max(-(-len(table) // _MAX_NAMED_TICKS), 1)
    names = [f"{node} {_literal(op, 20)}" for node, op in zip(table.node, table.op, strict=True)]
    places = np.arange(len(table))
    axes.set_xticks(places[::step], names[::step], rotation=55, ha="right", rotation_mode="anchor", size=8)


def _layers(report: "Report") -> Plot:
    layers = report.layers
    places = np.arange(len(layers))
    figure = Plot(4.8)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    size = 5 if len(layers) <= _MAX_NAMED_TICKS else 2.5
    limits = _decibel_limits(layers[["sqnr_db", "local_sqnr_db", "weight_sqnr_db"]].to_numpy(float))
    for column, style, color, label in (
        ("sqnr_db", "o-", BLUE, "cumulative"),
        ("local_sqnr_db", "s", ORANGE, "this node alone"),
        ("weight_sqnr_db", "x", GREEN, "weights"),
    ):
        values = layers[column].to_numpy(float)
        _draw_decibels(top, values, limits, style, color=color, markersize=size, label=label)
    _explain_edges(top, limits)
    _finish(top, "SQNR (dB), higher is better", "Error by layer")

    clipped = np.nan_to_num(layers.clipped.to_numpy(float))
    bottom.bar(places, clipped, color=RED, width=0.6)
    bottom.set_ylim(0, 1.1 * clipped.max(initial=0.01))
    bottom.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    _name_nodes(bottom, layers)
    _finish(bottom, "clipped")
    return figure


def _channels(report: "Report", tensor: Tensor) -> Plot:
    channels = report.channels(tensor)
    places = channels.channel.to_numpy()
    figure = Plot(4.8)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    width = float(np.clip(200 / max(len(channels), 1), 0.5, 8))
    for side, shift, color in (("reference", -0.17, GREY), ("candidate", 0.17, BLUE)):
        low, high = channels[f"{side}_min"], channels[f"{side}_max"]
        top.vlines(places + shift, low, high, color=color, linewidth=width, label=side)
    _mark_limits(top.axhline, tensor)
    _finish(top, "range of values", f"Channels of {_title(tensor)}")

    sqnr = channels.sqnr_db.to_numpy(float)
    limits = _decibel_limits(sqnr)
    _draw_decibels(bottom, sqnr, limits, "o", color=BLUE, markersize=max(width * 0.7, 2))
    _explain_edges(bottom, limits)
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    bottom.set_xlabel("channel")
    _finish(bottom, "SQNR (dB)")
    return figure


def _histogram(report: "Report", tensor: Tensor) -> Plot:
    bins = report.histogram(tensor)
    edges = np.append(bins.low, bins.high.iloc[-1])
    figure = Plot(3.2)
    axes = figure.subplots()
    axes.stairs(bins.reference, edges, fill=True, color=GREY, alpha=0.5, label="reference")
    axes.stairs(bins.candidate, edges, color=BLUE, linewidth=1.5, label="candidate")
    axes.set_ylim(0.5, 2 * max(bins.reference.max(), bins.candidate.max(), 1))
    axes.set_yscale("log")
    _mark_limits(axes.axvline, tensor)
    axes.set_xlabel("value")
    _finish(axes, "count", f"Values of {_title(tensor)}")
    return figure


def _decibel_limits(values: Floats) -> tuple[float, float]:
    """Return the span of SQNRs to draw to scale. One that is nearly exact would flatten all the others."""
    usual = values[(values > _FLOOR_DB) & (values < _FLOAT_DB)]
    return _FLOOR_DB, max(_LEAST_CEILING_DB, round(np.median(usual) + 25, -1)) if usual.size else 200


def _draw_decibels(axes: Axes, values: Floats, limits: tuple[float, float], style: str, **look: Any) -> None:
    """Values beyond the `limits` become triangles on the edge."""
    above, below = values > limits[1], values < limits[0]
    if np.isfinite(inside := np.where(above | below, np.nan, values)).any():
        axes.plot(inside, style, **look)
        look["label"] = None
    for beyond, edge, marker in ((above, 1, "^"), (below, 0, "v")):
        if len(places := np.flatnonzero(beyond)):
            where: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(places, np.full(len(places), edge), marker, **look, **where)
            look["label"] = None


def _explain_edges(axes: Axes, limits: tuple[float, float]) -> None:
    drawn = {line.get_marker() for line in axes.lines}
    for marker, label in (("^", f"over {limits[1]:g} dB, or exact"), ("v", f"under {limits[0]:g} dB")):
        if marker in drawn:
            axes.plot([], [], marker, color=GREY, label=label)


def _mark_limits(draw_line: Callable[..., Any], tensor: Tensor) -> None:
    quantization = tensor.quantization
    if quantization is not None and quantization.axis is None and tensor.dtype.kind in "iu":
        low, high = quantization.dequantize(np.array(code_range(tensor.type)))
        draw_line(low, color=RED, linestyle="--", linewidth=1, label=f"limits of {tensor.type}")
        draw_line(high, color=RED, linestyle="--", linewidth=1)


def _title(tensor: Tensor) -> str:
    return f"tensor {tensor.index}, {_literal(tensor.name, 50)}"


def _literal(text: str, width: int) -> str:
    """Return a model's text such that matplotlib neither reads it as a formula nor lacks a glyph for it."""
    drawable = printable(text).encode("latin-1", "backslashreplace").decode("latin-1")
    return shorten(drawable, width).replace("$", r"\$")


def _finish(axes: Axes, y_label: str, title: str = "") -> None:
    """Give `axes` the look that all the plots share."""
    axes.set_ylabel(y_label, size=9)
    axes.set_title(title, loc="left", size=11)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.set_axisbelow(True)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)

"""Presents models and results: as HTML, plots and files. matplotlib and jinja2 are imported on first use."""

from typing import TYPE_CHECKING, SupportsIndex

from requant._report.export import save
from requant._report.html import html_view

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from requant._analysis import Report

__all__ = ["html_view", "plot", "save"]


def plot(report: "Report", kind: str = "layers", tensor: str | SupportsIndex | None = None) -> "Figure":
    """Draw the error by layer, or the "channels" or "histogram" of one tensor, given by index or name."""
    from requant._report import plots

    return plots.plot(report, kind, tensor)

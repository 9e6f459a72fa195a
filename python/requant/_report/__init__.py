"""Presents models and results as HTML, plots and files. It is the presenter of `_base.presentation`."""

from typing import TYPE_CHECKING, SupportsIndex

from requant._report.export import save
from requant._report.html import html_view

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from requant._compare.report import Report
    from requant._footprint.footprint import Footprint

__all__ = ["html_view", "plot", "plot_memory", "save"]


def plot(report: "Report", kind: str, tensor: str | SupportsIndex | None) -> "Figure":
    """Draw one figure of a report. Only drawing imports matplotlib, which takes long."""
    from requant._report import pictures, plots

    if kind == "samples":
        if tensor is not None:
            raise TypeError('the plot of samples takes no tensor; "channels" and "histogram" do')
        return pictures.worst_samples(report._pictures, report.accuracy)
    return plots.plot(report, kind, tensor)


def plot_memory(footprint: "Footprint") -> "Figure":
    """Draw the live memory at each node."""
    from requant._report import plots

    return plots.memory(footprint)

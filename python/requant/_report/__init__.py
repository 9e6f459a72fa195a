"""Presents models and results: as HTML, plots and files. matplotlib and jinja2 are imported on first use."""

from requant._report.export import save
from requant._report.html import html_view

__all__ = ["html_view", "save"]

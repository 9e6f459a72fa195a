"""Compares two models on the same data, and says why they differ."""

from requant._analysis.comparison import compare
from requant._analysis.report import Report

__all__ = ["Report", "compare"]

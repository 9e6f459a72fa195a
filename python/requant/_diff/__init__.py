"""Holds tensors that were recorded on a device against a target's arithmetic."""

from requant._diff.compare import diff
from requant._diff.result import Diff, Difference

__all__ = ["Diff", "Difference", "diff"]

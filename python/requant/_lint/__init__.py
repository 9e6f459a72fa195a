"""Finds the faults of a model that show without data."""

from requant._lint.rules import lint

__all__ = ["lint"]

"""Pieces of the sentences in errors, findings and tables."""

from collections.abc import Sequence
from typing import Protocol

_LONGEST_NAME = 60


class _Named(Protocol):
    @property
    def index(self) -> int: ...
    @property
    def name(self) -> str: ...


def printable(text: str) -> str:
    """Return a model's text with its control characters spelled out, so that a terminal shows it as it is."""
    return text if text.isprintable() else repr(text)[1:-1]


def mention(tensor: _Named) -> str:
    """Return the tensor's index and name. Converters join the names of fused nodes, so long ones are cut."""
    name = tensor.name if len(tensor.name) <= _LONGEST_NAME else tensor.name[: _LONGEST_NAME - 3] + "..."
    return f"tensor {tensor.index} {name!r}"


def listing(items: Sequence[str], most: int) -> str:
    """Return the first `most` items, and an ellipsis for the rest."""
    return ", ".join(items if len(items) <= most else [*items[:most], "..."])


def counted(count: int, noun: str) -> str:
    """Return "1 node" or "2 nodes"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"

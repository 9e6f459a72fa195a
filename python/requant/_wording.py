"""Pieces of the sentences in findings."""

from collections.abc import Sequence

from requant._model import Tensor

_LONGEST_NAME = 60


def mention(tensor: Tensor) -> str:
    """Return the tensor's index and name. Converters join the names of fused nodes, so long ones are cut."""
    name = tensor.name if len(tensor.name) <= _LONGEST_NAME else tensor.name[: _LONGEST_NAME - 3] + "..."
    return f"tensor {tensor.index} {name!r}"


def listing(items: Sequence[str], most: int) -> str:
    """Return the first `most` items, and an ellipsis for the rest."""
    return ", ".join(items[:most]) + ", ..." * (len(items) > most)

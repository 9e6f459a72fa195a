"""LiteRT's names for delegates. None can be loaded, so a script that can do without one goes on without."""

from collections.abc import Mapping

NO_DELEGATES = "requant loads no delegates; for the DSP use requant.Interpreter(model, 'hexagon')"


class DelegateError(OSError, ValueError):
    """LiteRT raises the first for a library that is missing, and the second for one that fails."""


class Delegate:
    """Cannot be made. As `load_delegate` does, it raises what is both an `OSError` and a `ValueError`."""

    def __init__(self, library: str, options: Mapping[str, object] | None = None) -> None:
        raise DelegateError(f"Failed to load delegate from {library}: {NO_DELEGATES}")


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> Delegate:
    """Raise what is both an `OSError` and a `ValueError`, LiteRT's two errors for an absent delegate."""
    return Delegate(library, options)

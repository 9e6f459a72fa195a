"""The hook through which a value shows itself as HTML, a plot or a file.

Drawing lives in `_report`, which imports the values. They in turn know only this interface, which the
package fills on import, so that no import cycle forms.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presenter(Protocol):
    """What `_report` offers to values."""

    def html_view(self, value: Any, /) -> str: ...
    def plot(self, report: Any, kind: str, tensor: str | SupportsIndex | None, /) -> "Figure": ...
    def plot_memory(self, footprint: Any, /) -> "Figure": ...
    def save(self, report: Any, path: str | os.PathLike[str], /) -> None: ...


presenter: Callable[[], Presenter]


def install(loader: Callable[[], Any]) -> None:
    """Set the function that returns the presenter. Calling it late keeps `import requant` quick."""
    global presenter
    presenter = loader


class ShownAsHtml:
    """Gives a value its view in notebooks."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return presenter().html_view(self)

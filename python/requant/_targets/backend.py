"""The interface of a backend: a target that offloads some nodes to an accelerator, as a TFLite delegate does.

A backend is a subclass of `Backend` in a folder of its own, and a line in `registry.py`. The interpreter,
`lint`, `diff` and the commands know it by this interface alone. The members begin with an underscore because
the subclasses are public and these are not.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from requant._model import Model
from requant._targets.diagnostics import Record

if TYPE_CHECKING:
    import pandas as pd


class CommandOption(NamedTuple):
    """A field of a backend that the commands take as an option, spelled with dashes.

    Backends that have a field of one name share the option, so they must agree on `values`.
    """

    field: str
    help: str
    # Any text, a positive integer, one of some words, or an integer in a range, which the backend checks.
    values: type[str] | type[int] | tuple[str, ...] | range = str


class Attachment(ABC):
    """A backend as one interpreter uses it. `capsule` holds its `rq_backend`."""

    capsule: object

    @abstractmethod
    def offload(self) -> "pd.DataFrame":
        """Return each node's place, as of the last time that the first subgraph was prepared."""


class Backend(ABC):
    """The settings of a target that offloads nodes: a frozen dataclass whose fields all have defaults."""

    name: ClassVar[str]
    _cpu_target: ClassVar[str]  # its base, which computes the nodes that are not offloaded
    _runtime: ClassVar[str]  # the pinned runtime that it reproduces
    _checked: ClassVar[str]  # how far it was held to that runtime
    _takes_per_channel_dense: ClassVar[bool] = True  # a FULLY_CONNECTED with a scale for each channel
    _command_options: ClassVar[tuple[CommandOption, ...]] = ()

    @abstractmethod
    def _attach(self, model: Model) -> Attachment:
        """Open the device for one interpreter of `model`."""

    @abstractmethod
    def _for_single_node(self) -> "Backend":
        """Return these settings, changed so that a supported node is offloaded even if it stands alone."""

    @abstractmethod
    def _find_hazards(self, model: Model) -> list[Record]:
        """Return the hazards of the first subgraph, each with its diagnostic, node and tensor.

        Needs no device and gives no warning. Raises `ModelError` if the model cannot be prepared.
        """

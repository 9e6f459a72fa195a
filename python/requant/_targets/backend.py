"""What an interpreter needs from a target that offloads nodes."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from requant._model import Model

if TYPE_CHECKING:
    import pandas as pd


class Attachment(ABC):
    """A backend as one interpreter uses it. `capsule` holds its `rq_backend`."""

    capsule: object

    @abstractmethod
    def offload(self) -> "pd.DataFrame":
        """Return each node's place, as of the last time that the first subgraph was prepared."""


class Backend(ABC):
    """The settings of a target that offloads nodes. Immutable and picklable."""

    name: ClassVar[str]
    _cpu_target: ClassVar[str]  # computes the nodes that are not offloaded

    @abstractmethod
    def _attach(self, model: Model) -> Attachment: ...

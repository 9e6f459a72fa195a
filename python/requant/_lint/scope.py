"""What a lint rule is given, a `Scope`, and what it yields, `Violation`s. The graph need not be valid."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.findings import Severity
from requant._lint.codes import Codes, codes_of
from requant._lint.layer import Layer, find_layers
from requant._model import Graph, Model, Node, Tensor
from requant._targets.diagnostics import Record
from requant._targets.registry import Target, cpu_target


class Violation(NamedTuple):
    """One breach of a rule. `text` continues a sentence that has named the node and the tensor.

    Violations of one rule with the same `remedy` and `variety` count as alike.
    """

    text: str
    remedy: str
    node: Node | None = None
    tensor: Tensor | None = None
    channel: int | None = None
    variety: str = ""
    severity: Severity | None = None  # if not the rule's


def first(flags: NDArray[np.bool_]) -> int:
    """Return the position of the first flag that is set."""
    return int(np.argmax(flags))


def tally(flags: NDArray[np.bool_]) -> str:
    """Say how many channels are flagged."""
    return f"{np.count_nonzero(flags)} of {flags.size} channels"


class Scope(Graph):
    """Subgraph `number` of a model, the target that is to run it, and the core's `records` of it."""

    def __init__(self, model: Model, number: int, target: Target, records: Sequence[Record] = ()) -> None:
        super().__init__(model.subgraphs[number])
        self.model, self.number, self.target, self.records = model, number, target, records

    @property
    def runtime(self) -> str:
        """The name of the target that computes the nodes that are not offloaded."""
        return cpu_target(self.target)

    def quantized(self, *ops: str) -> Iterator[tuple[Node, Codes, Codes]]:
        """Yield each node of `ops` with its first input and its output, if both have one legal scale."""
        for node in self.nodes_of(ops):
            if (x := codes_of(self.input(node))) and (y := codes_of(self.output(node))):
                yield node, x, y

    @cached_property
    def layers(self) -> list[Layer]:
        """The nodes that multiply by weights."""
        return find_layers(self)

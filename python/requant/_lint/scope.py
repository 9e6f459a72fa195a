"""What a rule is given, and what it gives back. Nothing here assumes that the graph is valid."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._model import Model, Node, Tensor
from requant._model.dtypes import code_range
from requant._targets.registry import Target

if TYPE_CHECKING:
    from requant._lint.layer import Layer

BYTES = ("int8", "uint8")
CODES = ("int2", "int4", "uint4", *BYTES, "int16")
LEAST_NORMAL = float(np.finfo(np.float32).tiny)


class Fault(NamedTuple):
    """One breach of a rule. `text` continues a sentence that has named the node and the tensor.

    Faults of one rule with the same `remedy` count as alike.
    """

    text: str
    remedy: str
    node: Node | None = None
    tensor: Tensor | None = None
    channel: int | None = None


class Codes(NamedTuple):
    """A tensor with one legal scale. `low` and `high` are its extreme codes, less the zero point."""

    tensor: Tensor
    scale: float
    zero_point: int
    low: int
    high: int

    @property
    def peak(self) -> int:
        return max(-self.low, self.high)


def codes_of(tensor: Tensor | None) -> Codes | None:
    """Return None for a tensor that has no such quantization; if that is a fault, one rule reports it."""
    if tensor is None or tensor.type not in CODES or tensor.quantization is None:
        return None
    quantization, (least, greatest) = tensor.quantization, code_range(tensor.type)
    if quantization.axis is not None or not LEAST_NORMAL <= quantization.scale < math.inf:
        return None
    zero_point = quantization.zero_point
    if not least <= zero_point <= greatest:
        return None
    return Codes(tensor, quantization.scale, zero_point, least - zero_point, greatest - zero_point)


def first(flags: NDArray[np.bool_]) -> int:
    """Return the position of the first flag that is set."""
    return int(np.argmax(flags))


def share(flags: NDArray[np.bool_]) -> str:
    """Say how many channels are flagged."""
    return f"{np.count_nonzero(flags)} of {flags.size} channels"


@dataclass(frozen=True, eq=False)
class Scope:
    """One subgraph of a model, and the target that is to run it."""

    model: Model
    number: int
    target: Target

    @property
    def tensors(self) -> Sequence[Tensor]:
        return self.model.subgraphs[self.number].tensors

    @property
    def runtime(self) -> str:
        """The name of the target that computes the nodes that are not offloaded."""
        return self.target if isinstance(self.target, str) else self.target._cpu_target

    def nodes(self, ops: Collection[str] | None = None) -> Iterator[Node]:
        """Yield the nodes in order: all of them, or those of the builtin operators `ops`."""
        for node in self.model.subgraphs[self.number].nodes:
            if ops is None or (node.op in ops and not node.is_custom):
                yield node

    def input(self, node: Node, position: int = 0) -> Tensor | None:
        return next(iter(self.at(node.inputs[position : position + 1])), None)

    def output(self, node: Node) -> Tensor | None:
        return next(iter(self.at(node.outputs[:1])), None)

    def at(self, indices: Sequence[int]) -> list[Tensor]:
        """Return the tensors of those indices that name one."""
        tensors = self.tensors
        return [tensors[index] for index in indices if 0 <= index < len(tensors)]

    def quantized(self, *ops: str) -> Iterator[tuple[Node, Codes, Codes]]:
        """Yield each node of `ops` with its first input and its output, if both have one legal scale."""
        for node in self.nodes(ops):
            if (x := codes_of(self.input(node))) and (y := codes_of(self.output(node))):
                yield node, x, y

    @cached_property
    def users(self) -> dict[int, list[Node]]:
        """The nodes that write or read each tensor, in order."""
        users: dict[int, list[Node]] = {}
        for node in self.nodes():
            for index in dict.fromkeys(node.inputs + node.outputs):
                users.setdefault(index, []).append(node)
        return users

    @cached_property
    def layers(self) -> list["Layer"]:
        """The nodes that multiply by weights."""
        from requant._lint.layer import find_layers

        return find_layers(self)

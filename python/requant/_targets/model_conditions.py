"""The conditions of those diagnostics that take more of a file than the one node that the core is shown.

Their rows are in csrc/ops/diagnostics, marked RQ_WARNS_OF_MODEL.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from requant._model import Model, Node, Tensor


class Site(NamedTuple):
    """Where a condition is met."""

    subgraph: int
    node: Node | None
    tensor: int


def _tensors(model: Model, is_culprit: Callable[[Tensor], bool]) -> Iterator[Site]:
    for number, subgraph in enumerate(model.subgraphs):
        yield from (Site(number, None, tensor.index) for tensor in subgraph.tensors if is_culprit(tensor))


def _wide_types(model: Model) -> Iterator[Site]:
    return _tensors(model, lambda tensor: tensor.type in ("float64", "uint16", "uint32", "uint64"))


def _seven_axes(model: Model) -> Iterator[Site]:
    return _tensors(model, lambda tensor: len(tensor.shape) > 6)


def _free_input_sizes(model: Model) -> Iterator[Site]:
    for tensor in model.inputs if model.subgraphs else ():
        if -1 in (tensor.shape_signature or tensor.shape):
            yield Site(0, None, tensor.index)


def _in_place_broadcasts(model: Model) -> Iterator[Site]:
    """The runtime's test for computing a node in place compares ranks but not sizes."""
    for number, subgraph in enumerate(model.subgraphs):
        uses = Counter([*subgraph.outputs, *(index for node in subgraph.nodes for index in node.inputs)])
        for node in subgraph.nodes:
            if node.op not in ("ADD", "MUL", "SUB") or len(node.outputs) != 1:
                continue
            output = subgraph.tensors[node.outputs[0]]
            computed = [
                subgraph.tensors[i] for i in node.inputs if i >= 0 and subgraph.tensors[i].data is None
            ]
            if (
                computed
                and math.prod(computed[0].shape) < math.prod(output.shape)
                and output.index not in subgraph.outputs
                and all(uses[x.index] <= 1 and len(x.shape) == len(output.shape) for x in (*computed, output))
            ):
                yield Site(number, node, computed[0].index)


CONDITIONS: Mapping[str, Callable[[Model], Iterator[Site]]] = {
    "free-input-size": _free_input_sizes,
    "in-place-broadcast": _in_place_broadcasts,
    "seven-axes": _seven_axes,
    "wide-types": _wide_types,
}

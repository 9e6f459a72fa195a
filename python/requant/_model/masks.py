"""Finds the tensors that hold masked values: very negative stand-ins for "leave this out".

Attention adds such a value to the scores that SOFTMAX is to ignore, and converters pad with one before a max
pool. Its size means nothing, so it is neither signal nor error, and no range need cover it.
"""

import numpy as np

from requant._model.graph import Node, Tensor
from requant._model.operators import traits_of
from requant._model.view import Graph

_IGNORE_THE_LEAST = ("SOFTMAX", "LOG_SOFTMAX", "MAX_POOL_2D", "REDUCE_MAX")
_SMALLEST_MASK = 100  # in magnitude
_SMALLEST_FACTOR = 1000  # that turns 0 and 1 into a mask; temperatures reach 100
_LOWEST_CEILING = -1e4
_INPUT_CEILING = -500


def masked_tensors(graph: Graph) -> dict[int, float]:
    """Return the tensors, constants included, that may hold masked values: those below the number given.

    They lie between a very negative constant, or an input that is added to attention scores, and an operator
    that ignores its least values.
    """
    ceilings = {t.index: ceiling for t in graph.tensors if (ceiling := _constant_ceiling(t)) is not None}
    for node in graph.nodes:
        found = [ceilings[index] for index in _carried(graph, node) if index in ceilings]
        if node.op == "MUL" and (factor := _scalar_factor(graph, node)) is not None:
            found = [ceiling * factor for ceiling in found if factor > 0]
            if abs(factor) >= _SMALLEST_FACTOR:
                found = [_ceiling(-abs(factor))]
        elif node.op == "ADD" and _feeds_softmax(graph, node):
            given = {index: _INPUT_CEILING for part in node.inputs for index in _moved_input(graph, part)}
            found += given.values()
            ceilings |= given
        if found:
            ceilings |= dict.fromkeys(node.outputs, max(found))

    # Exporters give every signature the mask, even one that ends before its attention.
    unread = (
        t for t in graph.at(graph.inputs) if t.index not in graph.outputs and not graph.readers(t.index)
    )
    masked: dict[int, float] = {
        t.index: _INPUT_CEILING for t in unread if t.dtype.kind == "f" and "mask" in t.name
    }
    for node in reversed(graph.nodes):
        if node.op in _IGNORE_THE_LEAST or not masked.keys().isdisjoint(node.outputs):
            sources = node.inputs[:1] if node.op in _IGNORE_THE_LEAST else _carried(graph, node)
            masked |= {index: ceilings[index] for index in sources if index in ceilings}
    return masked


def _ceiling(mask: float) -> float:
    """Masks are added to other values, so only their order of magnitude survives."""
    return max(mask / 2, _LOWEST_CEILING)


def _constant_ceiling(tensor: Tensor) -> float | None:
    if tensor.data is None or tensor.dtype.kind != "f":
        return None
    least = float(np.min(tensor.data, initial=0))
    return _ceiling(least) if least <= -_SMALLEST_MASK else None


def _carried(graph: Graph, node: Node) -> tuple[int, ...]:
    """Return the inputs whose masked values reach the node's outputs."""
    traits = traits_of(node)
    if node.op in _IGNORE_THE_LEAST:
        return ()
    if traits.passes_codes is not None:
        return node.inputs[traits.passes_codes]
    is_scaling = node.op == "MUL" and _scalar_factor(graph, node) is not None
    return node.inputs if is_scaling or traits.is_conversion or node.op in ("ADD", "SUB", "CAST") else ()


def _scalar_factor(graph: Graph, node: Node) -> float | None:
    for tensor in graph.at(node.inputs):
        if tensor.data is not None and tensor.data.size == 1 and tensor.dtype.kind == "f":
            return float(tensor.data.item())
    return None


def _feeds_softmax(graph: Graph, node: Node) -> bool:
    readers = [reader for index in node.outputs for reader in graph.readers(index)]
    if len(readers) == 1 and traits_of(readers[0]).is_reshape and readers[0].index > node.index:
        return _feeds_softmax(graph, readers[0])
    return any(reader.op == "SOFTMAX" for reader in readers)


def _moved_input(graph: Graph, index: int) -> list[int]:
    """Return the tensors from `index` back to a float input, if nodes only moved its values on the way."""
    path = [index]
    while (node := graph.producers.get(path[-1])) is not None:
        sources = set(node.inputs[traits_of(node).passes_codes or slice(0)])
        if len(sources) != 1 or not sources.isdisjoint(path):
            return []
        path += sources
    return path if path[-1] in graph.inputs and graph.tensors[path[-1]].dtype.kind == "f" else []

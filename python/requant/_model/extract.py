"""Cuts one node out of a model."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from requant._model.graph import Node, Subgraph
from requant._model.model import Model


def single_node(
    model: Model, index: int, values: Mapping[int, NDArray[Any]], varying: Container[int] | None = None
) -> tuple[Model, list[int]]:
    """Return a model of node `index` alone, and which tensors of `model` are its inputs.

    `values` gives the tensors as they were in one call. They settle the shapes, and those that the model
    computes from constants alone, such as dequantized weights, become constants. To cut out many
    nodes, compute `varying_tensors` once and pass it as `varying`.
    """
    node = model.nodes[index]
    if varying is None:
        varying = varying_tensors(model.subgraphs[0])
    used = [i for i in dict.fromkeys((*node.inputs, *node.outputs, *node.intermediates)) if i >= 0]
    renumbered = {old: new for new, old in enumerate(used)} | {-1: -1}
    tensors, fed = [], []
    for old in used:
        tensor = model.tensors[old]
        if old in values and tensor.data is None:
            folded = old in node.inputs and old not in varying
            data = values[old] if folded else None
            tensor = replace(tensor, shape=values[old].shape, shape_signature=None, data=data)
        if old in node.inputs and tensor.data is None and not tensor.is_variable and 0 not in tensor.shape:
            fed.append(old)
        tensors.append(replace(tensor, index=renumbered[old]))

    def renumber(indices: tuple[int, ...] | list[int]) -> tuple[int, ...]:
        return tuple(renumbered[i] for i in indices)

    alone = replace(
        node,
        index=0,
        inputs=renumber(node.inputs),
        outputs=renumber(node.outputs),
        intermediates=renumber(node.intermediates),
    )
    subgraph = Subgraph(tuple(tensors), (alone,), renumber(fed), alone.outputs)
    callees = model.subgraphs[1:] if calls_subgraphs(node) else ()
    return Model((subgraph, *callees), format=model.format), fed


def calls_subgraphs(node: Node) -> bool:
    """Whether `node` runs other subgraphs, as WHILE and IF do."""
    return any(name.endswith("subgraph_index") for name in node.options)


def varying_tensors(graph: Subgraph, ignored_ops: Container[str] = ()) -> set[int]:
    """Return the tensors that depend on an input or on state, other than by way of `ignored_ops`."""
    varying = {*graph.inputs, *(tensor.index for tensor in graph.tensors if tensor.is_variable)}
    for node in graph.nodes:
        if node.op not in ignored_ops and (not node.inputs or not varying.isdisjoint(node.inputs)):
            varying.update(node.outputs)
    return varying

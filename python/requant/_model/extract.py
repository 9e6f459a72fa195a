"""Makes a model of one node of another, so that the node can be prepared or run alone."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from requant._model.graph import Subgraph
from requant._model.model import Model
from requant._model.view import Graph, called_subgraphs


def single_node(
    model: Model, index: int, values: Mapping[int, NDArray[Any]], varying: Container[int] | None = None
) -> tuple[Model, list[int]]:
    """Return a model of node `index` alone, and which tensors of `model` are its inputs.

    `values` gives the tensors as they were in one call. They settle the shapes, and those that the model
    computes from constants alone, such as dequantized weights, become constants. To cut out many
    nodes, compute `Graph.varying` once and pass it as `varying`.
    """
    node = model.nodes[index]
    if varying is None:
        varying = Graph(model.subgraphs[0]).varying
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
    callees = model.subgraphs[1:] if called_subgraphs(node) else ()
    return Model((subgraph, *callees), format=model.format), fed

"""Makes a model of some nodes of another, so that they can be prepared or run alone."""

from collections.abc import Container, Mapping, Sequence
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


def between(model: Model, number: int, given: Mapping[int, tuple[int, ...]], wanted: Sequence[int]) -> Model:
    """Return a model of the nodes of subgraph `number` that compute `wanted` from the tensors `given`.

    `given` has the shapes of those, and the ones that are needed become the inputs. The result is only for
    running: it keeps all the tensors, and its nodes are not renumbered.
    """
    graph = model.subgraphs[number]
    needed, nodes = set(wanted), []
    for node in reversed(graph.nodes):
        if any(index in needed and index not in given for index in node.outputs):
            nodes.append(node)
            needed.difference_update(node.outputs)
            needed.update(node.inputs)
    inputs, tensors = tuple(index for index in given if index in needed), list(graph.tensors)
    for index in inputs:
        if tensors[index].shape != given[index]:
            tensors[index] = replace(tensors[index], shape=given[index], shape_signature=None)
    part = Subgraph(tuple(tensors), tuple(reversed(nodes)), inputs, tuple(wanted))
    callees = model.subgraphs[1:] if any(map(called_subgraphs, nodes)) else ()
    return Model((part, *callees), format=model.format)

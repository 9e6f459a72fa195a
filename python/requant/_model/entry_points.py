"""What an entry point reaches through calls, whether that keeps state, and how to make it the first."""

from dataclasses import replace

from requant._model.graph import Node
from requant._model.model import Model
from requant._model.view import called_subgraphs


def reachable_subgraphs(model: Model, entry: int, *, with_initializers: bool = True) -> list[int]:
    """Return `entry` and the subgraphs that it may call, in ascending order. CALL_ONCE calls initializers."""
    found, waiting = {entry}, [entry]
    while waiting:
        nodes = (n for n in model.subgraphs[waiting.pop()].nodes if with_initializers or n.op != "CALL_ONCE")
        callees = {number for node in nodes for number in called_subgraphs(node).values()}
        waiting += callees.intersection(range(len(model.subgraphs))) - found
        found.update(waiting)
    return sorted(found)


def count_state(model: Model, entry: int = 0) -> int:
    """Count the variables that a call of the subgraph `entry` changes, and the next call finds changed."""
    count = 0
    for number in reachable_subgraphs(model, entry, with_initializers=False):
        graph = model.subgraphs[number]
        read = {index for node in graph.nodes for index in node.inputs}
        count += sum(tensor.is_variable and tensor.index in read for tensor in graph.tensors)
        count += len({node.inputs[:1] for node in graph.nodes if node.op == "ASSIGN_VARIABLE"})
    return count


def swapped_with_first(number: int, entry: int) -> int:
    """Return the number that a subgraph has after `with_first` of `entry`, or had before."""
    return {0: entry, entry: 0}.get(number, number)


def with_first(model: Model, entry: int) -> Model:
    """Return the same model with the subgraph `entry` and the first in each other's places."""
    if entry == 0:
        return model

    def renumbered(node: Node) -> Node:
        calls = {name: swapped_with_first(number, entry) for name, number in called_subgraphs(node).items()}
        return replace(node, options={**node.options, **calls}) if calls else node

    graphs = (model.subgraphs[swapped_with_first(number, entry)] for number in range(len(model.subgraphs)))
    return replace(
        model,
        subgraphs=tuple(replace(graph, nodes=tuple(map(renumbered, graph.nodes))) for graph in graphs),
        signatures=tuple(
            replace(s, subgraph=swapped_with_first(s.subgraph, entry)) for s in model.signatures
        ),
    )

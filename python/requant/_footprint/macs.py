"""Counts the multiply-adds of convolutions, matrix products and recurrent layers, padded taps included."""

from collections.abc import Callable, Mapping, Sequence

from requant._footprint.arena import callees_first
from requant._footprint.operands import OUTPUT, Operands
from requant._model import Graph, Node
from requant._model.operators import traits_of
from requant._model.view import called_subgraphs


def count_macs(graphs: Sequence[Graph], subgraph: int = 0) -> list[int]:
    """Return the count for each node of a subgraph."""
    by_node: dict[int, list[int]] = {}
    totals: dict[int, int] = {}
    for index in callees_first(graphs):
        by_node[index] = [_of_node(graphs[index], node, totals) for node in graphs[index].nodes]
        totals[index] = sum(by_node[index])
    return by_node[subgraph]


def _of_node(graph: Graph, node: Node, totals: Mapping[int, int]) -> int:
    """An IF counts as its dearer branch, a WHILE as one round, and what runs only once as nothing."""
    if called := [totals[index] for index in called_subgraphs(node).values()]:
        return 0 if node.op == "CALL_ONCE" else max(called) if node.op == "IF" else sum(called)
    x = Operands(graph, node)
    if traits_of(node).is_recurrent:  # every weight matrix is applied once to each input vector
        shapes = [tensor.shape for tensor in graph.at(node.inputs) if tensor.index not in graph.varying]
        return x.without(0, -1) * sum(shape[0] * shape[1] for shape in shapes if len(shape) == 2)
    return _RULES[node.op](x) if node.op in _RULES else 0


_RULES: Mapping[str, Callable[[Operands], int]] = {
    "BATCH_MATMUL": lambda x: x.count(OUTPUT) * x.dim(0, -2 if x.node.options.get("adj_x") else -1),
    "CONV_2D": lambda x: x.count(OUTPUT) * x.without(1, 0),
    "CONV_3D": lambda x: x.count(OUTPUT) * x.without(1, -1),
    "CONV_3D_TRANSPOSE": lambda x: x.count(2) * x.without(1, -1),
    "Convolution2DTransposeBias": lambda x: x.count(0) * x.without(1, -1),
    "DEPTHWISE_CONV_2D": lambda x: x.count(OUTPUT) * x.without(1, -1),
    "FULLY_CONNECTED": lambda x: x.count(0) * x.dim(1, 0),
    "TRANSPOSE_CONV": lambda x: x.count(2) * x.without(1, -1),
}

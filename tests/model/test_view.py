"""The Graph view of a subgraph: its indexes, on valid graphs and on invalid ones."""

import numpy as np

from requant._model import Builder, Graph
from requant._model.view import called_subgraphs


def indices(nodes):
    return [node.index for node in nodes]


def test_producers_readers_and_users():
    builder = Builder()
    x, square, y = builder.input("float32", [2]), *(builder.tensor("float32", [2]) for _ in range(2))
    builder.node("MUL", [x, x], [square])
    builder.node("ADD", [square, x], [y])
    graph = Graph(builder.subgraph([y]))
    assert {index: node.index for index, node in graph.producers.items()} == {square: 0, y: 1}
    assert [indices(graph.readers(index)) for index in (x, square, y)] == [[0, 1], [1], []]
    assert [indices(graph.users[index]) for index in (x, square, y)] == [[0, 1], [0, 1], [1]]


def test_a_tensor_with_data_is_constant_only_if_nothing_writes_it():
    builder = Builder()
    data = np.zeros(2, np.float32)
    constant, written = builder.constant(data), builder.constant(data)
    builder.input("float32", [2], data=data)
    builder.tensor("float32", [2], data=data, is_variable=True)
    builder.node("NEG", [constant], [written])
    graph = Graph(builder.subgraph([written]))
    assert list(filter(graph.is_constant, range(-1, 5))) == [constant]


def test_a_shape_varies_but_does_not_depend_on_data():
    builder = Builder()
    x, constant = builder.input("int32", [1]), builder.constant(np.int32([1]))
    shape, folded, y = (builder.tensor("int32", [1]) for _ in range(3))
    builder.node("SHAPE", [x], [shape])
    builder.node("NEG", [constant], [folded])
    builder.node("ADD", [x, folded], [y])
    graph = Graph(builder.subgraph([shape, y]))
    assert graph.varying == {x, shape, y}
    assert graph.data_dependent == {x, y}


def test_called_subgraphs():
    builder = Builder()
    builder.node("WHILE", [], [], cond_subgraph_index=2, body_subgraph_index=1)
    builder.node("STABLEHLO_COMPOSITE", [], [], name="norm", decomposition_subgraph_index=3)
    builder.node("CALL_ONCE", [], [], init_subgraph_index=1)
    builder.node("ADD", [], [])
    graph = Graph(builder.subgraph([]))
    assert [list(called_subgraphs(node).values()) for node in graph.nodes] == [[2, 1], [3], [1], []]
    assert graph.callees == (2, 1, 3)


def test_operands_that_are_omitted_or_do_not_exist_are_passed_over():
    builder = Builder()
    x = builder.input("float32", [2])
    builder.node("ADD", [None, 7, x], [9])
    builder.node("ADD", [], [])
    graph = Graph(builder.subgraph([9]))
    assert not graph.producers
    assert list(graph.users) == [x]
    assert not graph.readers(-1)
    assert [graph.input(graph.nodes[0], at) for at in range(4)] == [None, None, graph.tensors[x], None]
    assert [graph.output(node) for node in graph.nodes] == [None, None]

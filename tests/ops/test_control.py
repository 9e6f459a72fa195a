"""Control flow and resource variables, against LiteRT."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.check import assert_matches
from support.control import counting_loop, one_node_subgraph


def test_while_carries_values():
    x = np.array([1.5, -2], np.float32)
    outputs = assert_matches(counting_loop("ADD"), [[np.int32([turns]), x] for turns in (0, 1, 5)])
    np.testing.assert_array_equal(outputs[1], x * 32)


def test_while_lets_a_value_grow():
    x = np.array([1.5, -2], np.float32)
    outputs = assert_matches(counting_loop("CONCATENATION"), [[np.int32([turns]), x] for turns in (3, 0, 2)])
    assert outputs[1].shape == (8,)


def branches(then_op="ADD", else_op="CONCATENATION"):
    main = Builder()
    inputs = [main.input("bool", (1,)), main.input("float32", (2,))]
    chosen, result = main.tensor("float32", (2,)), main.tensor("float32", (2,))
    main.node("IF", inputs, [chosen], then_subgraph_index=1, else_subgraph_index=2)
    main.node("MUL", [chosen, chosen], [result])
    return rq.Model((main.subgraph([result]), one_node_subgraph(then_op), one_node_subgraph(else_op)))


def test_if_takes_branches_of_different_shapes():
    x = np.array([3, -1], np.float32)
    assert_matches(branches(), [[np.array([choice]), x] for choice in (True, False, True)])


def test_unsupported_operators_are_found_in_called_subgraphs():
    with pytest.raises(rq.UnsupportedError, match="Mystery, at node 0 of subgraph 2"):
        rq.Interpreter(branches(else_op="Mystery"))


def test_a_composite_runs_its_decomposition():
    main = Builder()
    x, y = main.input("float32", (2,)), main.tensor("float32", (2,))
    main.node("STABLEHLO_COMPOSITE", [x], [y], name="odml.double", decomposition_subgraph_index=1)
    net = rq.Interpreter(rq.Model((main.subgraph([y]), one_node_subgraph("ADD"))))
    assert net.invoke([3, 4])[0].tolist() == [6, 8]


def running_total(initialize=True):
    setup = Builder()
    handle = setup.tensor("resource", ())
    setup.node("VAR_HANDLE", [], [handle], shared_name="total")
    setup.node("ASSIGN_VARIABLE", [handle, setup.constant(np.float32([[100, 200]]))], [])
    main = Builder()
    x, handle = main.input("float32", (1, 2)), main.tensor("resource", ())
    before, after = main.tensor("float32", (1, 2)), main.tensor("float32", (1, 2))
    if initialize:
        main.node("CALL_ONCE", [], [], init_subgraph_index=1)
    main.node("VAR_HANDLE", [], [handle], shared_name="total")
    main.node("READ_VARIABLE", [handle], [before])
    main.node("ADD", [before, x], [after])
    main.node("ASSIGN_VARIABLE", [handle, after], [])
    return rq.Model((main.subgraph([after]), setup.subgraph([])))


def test_variables_outlast_a_call():
    assert_matches(running_total(), [[np.float32([[k, 1]])] for k in range(3)])


def test_invoke_trace_and_streams_share_one_state():
    net, x = rq.Interpreter(running_total()), np.ones((1, 2), np.float32)
    assert net.invoke(x)[0].tolist() == [[101, 201]]
    assert net.trace(x).outputs[0].tolist() == [[102, 202]]
    net.profile(x)
    assert net.predict(np.ones((9, 2)), stream=False).tolist() == [[101, 201]] * 9
    assert net.predict(np.ones((2, 2)), stream=True).tolist() == [[103, 203], [104, 204]]
    net.reset()
    assert net.invoke(x)[0].tolist() == [[101, 201]]


def test_each_of_many_variables_is_found_by_its_container_and_name():
    # Pairs such as ("1", "23") and ("12", "3") have the same hash.
    names = [{"container": str(i), "shared_name": str(j)} for i in range(30) for j in range(30)]
    builder = Builder()
    x, values = builder.input("float32", (1,)), []
    for number, name in enumerate(names):
        handle = builder.tensor("resource", ())
        builder.node("VAR_HANDLE", [], [handle], **name)
        builder.node("ASSIGN_VARIABLE", [handle, builder.constant(np.float32([number]))], [])
    for name in reversed(names):
        handle = builder.tensor("resource", ())
        values.append(builder.tensor("float32", (1,)))
        builder.node("VAR_HANDLE", [], [handle], **name)
        builder.node("READ_VARIABLE", [handle], [values[-1]])
    joined = builder.tensor("float32", (901,))
    builder.node("CONCATENATION", [*values, x], [joined])
    (output,) = rq.Interpreter(rq.Model((builder.subgraph([joined]),))).invoke([-1])
    assert output.tolist() == list(range(899, -2, -1))


def test_reading_an_unassigned_variable_is_an_error():
    with pytest.raises(rq.ModelError, match='variable "total" is read before it has a value'):
        rq.Interpreter(running_total(initialize=False)).invoke([[1, 2]])


def calling(callee):
    builder = Builder()
    builder.node("CALL_ONCE", [], [], init_subgraph_index=callee)
    return builder.subgraph([])


@pytest.mark.parametrize(
    ("callees", "cause"),
    [
        ([0], "calls subgraph 0 recursively"),
        ([1, 2, 1], "calls subgraph 1 recursively"),
        ([7], "names no subgraph"),
        ([*range(1, 60), 0], "more than 32 deep"),
    ],
)
def test_calls_that_cannot_end_are_refused(callees, cause):
    with pytest.raises(rq.ModelError, match=cause):
        rq.Interpreter(rq.Model(tuple(map(calling, callees))))


def test_a_callee_must_fit_its_call():
    model = branches()
    two_inputs = counting_loop("ADD").subgraphs[2]
    net = rq.Interpreter(replace(model, subgraphs=(model.subgraphs[0], two_inputs, model.subgraphs[2])))
    with pytest.raises(rq.ModelError, match="takes 2 inputs, but was given 1, in a call to subgraph 1"):
        net.invoke([True], [1, 2])
    assert net.invoke([False], [1, 2])[0].tolist() == [1, 4, 1, 4]

"""How the executor treats whole graphs: bad ones, batches, memory and threads."""

import contextlib
import itertools

import numpy as np
import pytest

from support.hexagon_cases import CASES, coded, ints, pick
from support.hexagon_drivers import host_driver, prepared, run_on, shim
from support.hexagon_nn import SAME, Graph, Refused, on_host, op_ids, run

X = np.arange(24, dtype=np.uint8).reshape(1, 2, 3, 4)
DAMAGED_GRAPHS = 100


@pytest.mark.parametrize(
    ("op", "inputs", "shape", "message"),
    [
        ("QuantizedSqrt_8", [-1.0, 1.0], X.shape, "negative values"),
        ("QuantizedMean_8", [0.0, 1.0, [0]], (1, 2, 3, 1), "leave 24 values, but 6"),
        (
            "QuantizedAdd_8p8to8",
            [X[0, 0, 0].reshape(4, 1, 1, 1), 0.0, 1.0, 0.0, 1.0],
            (4, 2, 3, 4),
            "only one",
        ),
        ("QuantizedSub_8p8to8", [X[..., :3], 0.0, 1.0, 0.0, 1.0], X.shape, "4 and 3 on axis 3"),
        ("Requantize_8to8", [0.0, 1.0, -1.0, 1.0], X.shape, "no code for zero"),
        ("Requantize_8to8", [0.0, 1.0, 0.0, 1e-6], X.shape, "too narrow"),
        ("QuantizedRelu_8", [1.0, 1.0], X.shape, "range is empty"),
        ("QuantizedRelu_8", [0.0, float("nan")], X.shape, "not finite"),
        ("QuantizedRelu_8", [0.0], X.shape, "too few"),
        ("QuantizedRelu_8", [0.0, (9, 0)], X.shape, "node 9, which nothing before it makes"),
        ("QuantizedNeg_8", [0.0, 1.0], (23,), "overflows its 23 bytes"),
        ("QuantizedSlice_8", [[2], [3], 0.0, 1.0], X.shape, "leaves the input on axis 3"),
        ("Transpose_8", [[0, 0], 0.0, 1.0], X.shape, "not a permutation"),
        ("Transpose_8", [(1, 0), 0.0, 1.0], X.shape, "must be a constant"),
    ],
)
def test_a_bad_node_is_named_in_the_log(op, inputs, shape, message):
    graph = Graph.feeding(X)
    graph.finish(*graph.codes(op, [(1, 0), *inputs], shape))
    with pytest.raises(Refused, match=rf"host driver failed to prepare.*node 2 \({op}\).*{message}"):
        run_on(host_driver(), graph)


def negations(x, count):
    graph = Graph.feeding(x)
    outputs = [(1, 0), -1.0, 1.0]
    for _ in range(count):
        outputs = graph.codes("QuantizedNeg_8", outputs, x.shape)
    return graph.finish(outputs[0])


def test_bad_arguments_are_refused_and_leave_the_graph_usable():
    with on_host(negations(X, 1)) as session:
        with pytest.raises(Refused, match=r"input 0 is \[1,2,4,3\]"):
            session.execute(X.swapaxes(2, 3))
        with pytest.raises(Refused, match="has 1 inputs, not 2"):
            session.execute(X, X)
        with pytest.raises(Refused, match="output 0 needs 24 bytes"):
            session.execute(room=0)
        np.testing.assert_array_equal(session.execute()[0], ~X)


def test_a_node_that_no_output_needs_is_not_run():
    graph = Graph.feeding(X)
    graph.codes("QuantizedSqrt_8", [(1, 0), -1.0, 1.0], X.shape)
    np.testing.assert_array_equal(run(graph.finish((1, 0)))[0], X)


@pytest.mark.parametrize(("axis", "samples"), [(0, 3), (1, 1), (1, 5), (2, 6)])
def test_batch_seq_config_takes_any_number_of_samples(axis, samples):
    graph = negations(X, 1)
    graph.node("BatchSeqConfig", [[X.shape[axis], 1, 0], [axis], [axis]], [])
    x = coded(np.random.default_rng(0), [*X.shape[:axis], samples, *X.shape[axis + 1 :]]).codes
    with on_host(graph) as session:
        np.testing.assert_array_equal(session.execute(x, room=samples)[0], ~x, strict=True)


def test_a_chain_needs_memory_for_two_tensors():
    x = np.zeros(2**20, np.uint8)
    with prepared(host_driver(), negations(x, 20)) as session:
        assert shim().shim_memory_used(session.handle) < 2.1 * x.size
    with pytest.raises(Refused, match="past the limit"):
        run_on(host_driver(), negations(x, 20), memory=x.size)


def test_a_reshaped_tensor_keeps_its_memory_while_it_is_needed():
    graph = Graph.feeding(X)
    (flat,) = graph.node("Reshape", [(1, 0), [-1, 2]], [((1, 1, 12, 2), 1)])
    outputs = [(1, 0), -1.0, 1.0]
    for _ in range(2):
        outputs = graph.codes("QuantizedTanh_8", outputs, X.shape)
    np.testing.assert_array_equal(run(graph.finish(flat, outputs[0]))[0], X.reshape(1, 1, 12, 2), strict=True)


@pytest.mark.parametrize("op", ["QuantizedMaxPool_8", "QuantizedAvgPool_8"])
def test_threads_do_not_change_the_bytes(op):
    x = coded(np.random.default_rng(0), [2, 40, 40, 40])
    graph = Graph.feeding(x.codes)
    outputs = graph.codes(op, [(1, 0), *x.range, graph.window(3, 3), graph.window(1, 1)], x.codes.shape, SAME)
    graph.finish(*graph.codes("QuantizedTanh_8", outputs, x.codes.shape))
    np.testing.assert_array_equal(run_on(host_driver(), graph, threads=3)[0], run(graph)[0])


def test_a_run_can_be_cancelled_between_nodes():
    polls = itertools.count()
    with pytest.raises(Refused, match="cancelled"):
        run_on(host_driver(), negations(X, 5), cancelled=lambda: next(polls) == 3)


@pytest.mark.parametrize("case", CASES)
def test_only_building_allocates_and_any_allocation_may_fail(case):
    graph, _, _ = case(np.random.default_rng(1))
    live = shim().rq_live_allocations()
    for doomed in itertools.count(1):
        shim().rq_fail_allocation(doomed)
        try:
            with prepared(host_driver(), graph) as session:
                assert shim().rq_fail_allocation(1) == 1
                first, second = session.execute(), session.execute()
                assert shim().rq_fail_allocation(0) == 1
            break
        except Refused as error:
            assert "the system refused" in str(error)
    assert shim().rq_live_allocations() == live
    np.testing.assert_array_equal(first[0], second[0])


def damage(rng, graph):
    """Change one thing in the graph, often to an extreme."""
    number = pick(rng, 0, 1, 2, 3, 5, 255, 2**16, 2**30, 2**31 - 1, -1, -2, -(2**31))
    c, n = ints(rng, 0, len(graph.consts) - 1), ints(rng, 0, len(graph.nodes) - 1)
    (const_id, shape, array), (node_id, op, padding, sources, outputs) = graph.consts[c], graph.nodes[n]
    shape, array, sources, outputs = list(shape), array.copy(), list(sources), list(outputs)
    match ints(rng, 0, 8):
        case 0 | 1 | 2 if array.dtype == np.float32:
            array.flat[0] = pick(rng, 0, 1e-44, 1e-30, 1e-6, 1e6, 1e30, 3e38, np.inf) * pick(rng, 1, -1)
        case 0 | 1 | 2:
            array.flat[ints(rng, 0, array.size - 1)] = np.int64(number).astype(array.dtype)
        case 3:
            shape[ints(rng, 0, 3)] = number
        case 4:
            op, padding = pick(rng, op, *op_ids().values()), ints(rng, 0, 6)
        case 5 if sources:
            sources[ints(rng, 0, len(sources) - 1)] = pick(
                rng, (const_id, 0), (ints(rng, 1, 3), ints(rng, 0, 2))
            )
        case 6:
            sources = sources[:-1] if number % 2 else sources + sources[-2:]
        case 7 if outputs:
            outputs[0] = (
                [pick(rng, e, e, e + 1, 99, abs(number)) for e in outputs[0][0]],
                pick(rng, 1, 1, 4),
            )
        case _:
            outputs = outputs[:-1] if number % 2 else outputs + outputs[-1:]
    graph.consts[c], graph.nodes[n] = (const_id, shape, array), (node_id, op, padding, sources, outputs)


@pytest.mark.parametrize("case", CASES)
def test_a_damaged_graph_is_refused_or_gives_the_same_bytes_through_the_driver(case):
    ran = 0
    for seed in range(DAMAGED_GRAPHS):
        rng = np.random.default_rng(seed)
        graph, _, _ = case(rng)
        for _ in range(ints(rng, 1, 2)):
            damage(rng, graph)
        outputs = []
        with contextlib.suppress(Refused):
            outputs = run_on(host_driver(), graph, memory=2**24)
        if outputs:
            assert [y.tobytes() for y in outputs] == [y.tobytes() for y in run(graph)], seed
            ran += 1
    assert 0 < ran < DAMAGED_GRAPHS

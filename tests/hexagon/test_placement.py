"""Which nodes are offloaded, in which partitions, and why the others are not."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.graphs import const, one_op, random_values, var
from support.layers import CONV, DENSE, DEPTHWISE, TRANSPOSED, make_layer

Q = rq.Quantization(0.05, 3)
X = var("int8", (1, 16, 16, 2), Q)
RNG = np.random.default_rng(0)


def layer(op, weights, form="int8", x=(1, 8, 8, 2), **options):
    channels = weights[3 if op == DEPTHWISE else 0]
    if op == DENSE:
        return make_layer(RNG, op, form, (1, weights[1]), weights, (1, channels), **options)
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1} | options
    if op == DEPTHWISE:
        options.setdefault("depth_multiplier", 1)
    return make_layer(RNG, op, form, x, weights, (*x[:3], channels), **options)


def pool(op, size, **options):
    window = {"filter_height": size, "filter_width": 1, "stride_h": 1, "stride_w": 1, "padding": "SAME"}
    return one_op(op, [X], [X], **window, **options)


def at_version(model, version):
    (subgraph,) = model.subgraphs
    return replace(model, subgraphs=(replace(subgraph, nodes=(replace(model.nodes[0], version=version),)),))


REFUSALS = {
    "does not support SUM": one_op("SUM", [X, [1]], [X]),
    "input 0 is float32": one_op("RELU", [var("float32", (4,))], [var("float32", (4,))]),
    "input 1 is int4": layer(CONV, (2, 3, 3, 2), "int8x4").model(),
    "rank 5": one_op("RESHAPE", [X, [1, 1, 16, 16, 2]], [X]),
    "input 2 is not a constant": layer(DENSE, (4, 8)).feeding("bias").model(),
    "no bias": replace(layer(DEPTHWISE, (1, 3, 3, 2)), bias=None).model(),
    "stride is 4x1": layer(CONV, (2, 3, 3, 2), stride_h=4).model(),
    "dilation is 1x2": layer(CONV, (2, 3, 3, 2), dilation_w_factor=2).model(),
    "filter height is 1": layer(DEPTHWISE, (1, 1, 3, 2)).model(),
    "dilation and a stride": layer(DEPTHWISE, (1, 3, 3, 2), dilation_h_factor=2, stride_w=2).model(),
    "multiplier is 2": layer(DEPTHWISE, (1, 3, 3, 4), depth_multiplier=2).model(),
    "multiplier is 0": layer(DEPTHWISE, (1, 3, 3, 2), depth_multiplier=0).model(),
    "has two inputs": replace(layer(DENSE, (4, 8)), bias=None).model(),
    "third input": one_op("PAD", [X, [[0, 0], [1, 1], [0, 0], [0, 0]], const(np.int8(9), Q)], [X]),
    "version 6": at_version(layer(CONV, (2, 3, 3, 1)).model(), 6),
    "per channel": layer(DENSE, (4, 8), "int8-channels").model(),
    "keep_num_dims": layer(DENSE, (4, 8), keep_num_dims=True).model(),
    "window is 13x1": pool("MAX_POOL_2D", 13),
    "activation RELU6": pool("AVERAGE_POOL_2D", 2, fused_activation_function="RELU6"),
    "new_axis_mask": one_op("STRIDED_SLICE", [var("int8", (4,), Q), [0], [1], [1]], [X], new_axis_mask=1),
    "only when it runs": one_op("RESHAPE", [X, var("int32", (2,))], [X]),
    "only version 2": at_version(one_op("RELU", [X], [X]), 1),
    "up to version 2": at_version(one_op("ADD", [X, X], [X]), 3),
}


def with_omitted_bias(op):
    (subgraph,) = (model := replace(layer(op, (2, 3, 3, 2)), bias=None).model()).subgraphs
    node = replace(model.nodes[0], inputs=(*model.nodes[0].inputs, -1))
    return replace(model, subgraphs=(replace(subgraph, nodes=(node,)),))


def arg_max(x, axis, dtype):
    return one_op("ARG_MAX", [x, axis], [var(dtype, x.shape[:-1])], output_type=dtype)


# What passes IsNodeSupportedByHexagon, and then fails in a builder or in Hexagon NN.
BROKEN = {
    "output 0 is int16": one_op("QUANTIZE", [X], [var("int16", X.shape, (0.01, 0))]),
    "int16, which the delegate": one_op("SOFTMAX", [X], [var("int16", X.shape, (2**-16, -32768))], beta=1.0),
    "output 0 is int64": arg_max(X, 3, "int64"),
    "misplaces the axis": arg_max(var("int8", (2, 3), Q), 1, "int64"),
    "input 1 is not a constant": layer(CONV, (2, 3, 3, 2)).feeding("weights").model(),
    "1 is not a constant": layer(DEPTHWISE, (1, 3, 3, 2)).feeding("weights").model(),
    "input 2 is not a constant": layer(CONV, (2, 3, 3, 2)).feeding("bias").model(),
    "input 3 is not a constant": layer(TRANSPOSED, (2, 3, 3, 2)).feeding("bias").model(),
    "needs its values": arg_max(X, var("int32", (1,)), "int32"),
    "bias is given as omitted": with_omitted_bias(CONV),
    "given as omitted": with_omitted_bias(TRANSPOSED),
    "several groups": at_version(layer(CONV, (2, 3, 3, 1)).model(), 3),
    "disagrees with its shapes": layer(DEPTHWISE, (1, 3, 3, 4), depth_multiplier=1).model(),
    "is empty": one_op("RELU", [var("int8", (0, 2), Q)], [X]),
    "not quantized": one_op("TRANSPOSE", [var("int8", (2, 3)), [1, 0]], [var("int8", (3, 2))]),
}


@pytest.mark.filterwarnings("error::requant.TargetWarning")
@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refusal_has_its_reason(reason):
    (row,) = rq.Interpreter(REFUSALS[reason], rq.Hexagon(min_nodes=1)).offload.itertuples()
    assert not row.offloaded
    assert reason in row.reason
    assert row.hazard is None


@pytest.mark.filterwarnings("ignore:CONV_2D of target litert refuses the node without a bias")
@pytest.mark.parametrize("reason", BROKEN)
def test_a_node_that_the_delegate_takes_and_breaks_is_a_hazard_on_the_cpu(reason):
    with pytest.warns(rq.TargetWarning, match=f"stays on the CPU.*{reason}"):
        (row,) = rq.Interpreter(BROKEN[reason], rq.Hexagon(min_nodes=1)).offload.itertuples()
    assert not row.offloaded
    assert reason in row.hazard
    found = [finding for finding in rq.lint(BROKEN[reason], "hexagon") if finding.cause == "hexagon-hazard"]
    assert [reason in finding.message for finding in found] == [True]


def test_the_limits_themselves_are_accepted():
    accepted = [pool("MAX_POOL_2D", 12), layer(CONV, (2, 3, 3, 2), stride_h=3).model()]
    for model in (*accepted, at_version(one_op("ADD", [X, X], [X]), 2)):
        assert rq.Interpreter(model, rq.Hexagon(min_nodes=1)).offload.offloaded.all()


@pytest.mark.parametrize(("op", "operands"), [("RELU", 1), ("RSQRT", 1), ("SQUARED_DIFFERENCE", 2)])
def test_saving_chooses_a_version_that_the_delegate_takes(op, operands):
    x = var("int8", X.shape, (0.05, -128))
    saved = one_op(op, [x] * operands, [var("int8", X.shape, (1.0, -128)) if operands == 2 else x]).to_bytes()
    assert rq.Interpreter(saved, rq.Hexagon(min_nodes=1)).offload.offloaded.all()


def graph(*nodes):
    """Each node is "D" for the DSP or "c" for the CPU, then the nodes that it reads; -1 is the input."""
    builder = Builder()
    tensors = {-1: builder.input("int8", (2, 3), Q)}
    for index, (kind, *sources) in enumerate(nodes):
        tensors[index] = builder.tensor("int8", (2, 3), Q)
        op = "LEAKY_RELU" if kind == "c" else "RELU6" if len(sources) == 1 else "MAXIMUM"
        builder.node(
            op, [tensors[i] for i in sources], [tensors[index]], **({"alpha": 0.5} if kind == "c" else {})
        )
    read = {source for _, *sources in nodes for source in sources}
    return builder.model([tensor for index, tensor in tensors.items() if index not in read])


def chain(kinds):
    return graph(*((kind, index - 1) for index, kind in enumerate(kinds)))


def partitions(model, **options):
    """Each node's partition, or "." on the CPU. These operators are exact, so the result is the CPU's."""
    net = rq.Interpreter(model, rq.Hexagon(**options))
    x = random_values(RNG, model.inputs[0])
    np.testing.assert_equal(net.invoke(x), rq.Interpreter(model).invoke(x))
    table = net.offload
    assert (table.reason.isna() == table.offloaded).all()
    return "".join(f"{row.partition:x}" if row.offloaded else "." for row in table.itertuples())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "00...111.22"),
        ({"min_nodes": 1}, "00.1.222.33"),
        ({"min_nodes": 3}, ".....000..."),
        ({"max_partitions": 1}, ".....000..."),
        ({"max_partitions": 2}, "00...111..."),
    ],
)
def test_the_largest_partitions_are_kept(options, expected):
    assert partitions(chain("DDcDcDDDcDD"), **options) == expected


def test_a_dropped_partition_names_the_limit_that_it_met():
    reasons = rq.Interpreter(chain("DDcDcDDD"), rq.Hexagon(max_partitions=1)).offload.reason
    assert "max_partitions" in reasons[0]
    assert "min_nodes" in reasons[3]


def test_there_are_never_more_than_sixteen_partitions():
    assert (
        partitions(chain("Dc" * 18), max_partitions=99, min_nodes=1) == ".".join("0123456789abcdef") + "." * 5
    )


def test_a_partition_reaches_past_a_node_that_it_does_not_need():
    assert partitions(graph(("D", -1), ("c", -1), ("D", 0), ("c", 2), ("D", 1, 3), ("D", 4))) == "0.0.11"


def test_a_partition_never_waits_for_its_own_result():
    assert partitions(graph(("D", -1), ("c", 0), ("D", 0, 1)), min_nodes=1) == "0.1"


def test_a_partition_whose_results_go_unread_is_harmless():
    model = graph(("c", -1), ("D", 0), ("D", 1))
    unread = replace(model, subgraphs=(replace(model.subgraphs[0], outputs=(1,)),))
    assert partitions(unread) == ".00"


def test_a_folded_node_counts_for_its_partition_but_does_not_run():
    builder = Builder()
    x, values = builder.input("int8", (2, 3), Q), builder.constant(random_values(RNG, var("int8", (2, 3))), Q)
    folded, y = builder.tensor("int8", (2, 3), Q), builder.tensor("int8", (2, 3), Q)
    builder.node("RELU6", [values], [folded])
    builder.node("MAXIMUM", [x, folded], [y])
    assert partitions(builder.model([y])) == ".0"
    assert "computed once" in rq.Interpreter(builder.model([y]), "hexagon").offload.reason[0]


def test_the_report_follows_the_input_shapes():
    free = var("int8", (1, 1), Q, shape_signature=(-1, -1))
    net = rq.Interpreter(one_op("ADD", [free, const(np.int8([[1], [2]]), Q)], [X]), rq.Hexagon(min_nodes=1))
    assert net.offload.offloaded[0]
    with pytest.warns(rq.TargetWarning, match="broadcast"):
        assert net.invoke(np.full((1, 3), 3, np.int8))[0].tolist() == [[1, 1, 1], [2, 2, 2]]
    assert not net.offload.offloaded[0]
    assert net.invoke(np.full((2, 2), 3, np.int8))[0].tolist() == [[1, 1], [2, 2]]
    assert net.offload.offloaded[0]

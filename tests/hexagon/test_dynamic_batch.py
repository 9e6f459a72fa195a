"""The delegate's dynamic batch, in which one graph takes any number of samples in rounds."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support.graphs import one_op, var
from support.layers import CONV, make_layer

FIXED = rq.Hexagon(min_nodes=1)
BATCHED = replace(FIXED, max_batch_size=4)


def samples(*shape, quantization=(0.05, 0)):
    return var("int8", (1, *shape), quantization, shape_signature=(-1, *shape))


X = samples(4, 4, 2)


def codes(rng, count, like=X):
    return rng.integers(-128, 128, (count, *like.shape[1:]), np.int8)


def convolution(rng):
    shapes = X.shape, (3, 3, 3, 2), (1, 4, 4, 3)
    layer = make_layer(rng, CONV, "int8-channels", *shapes, padding="SAME", stride_h=1, stride_w=1)
    return replace(layer, x=replace(layer.x, shape_signature=X.shape_signature)).model()


@pytest.mark.parametrize("device", ["host", "emulator"])
def test_any_number_of_samples_gives_what_each_gives_alone(rng, device):
    model = convolution(rng)
    net, alone = rq.Interpreter(model, replace(BATCHED, device=device)), rq.Interpreter(model, FIXED)
    for count in (1, 4, 7, 10):
        x = codes(rng, count)
        expected = np.concatenate([alone.invoke(sample[None])[0] for sample in x])
        np.testing.assert_array_equal(net.invoke(x)[0], expected, strict=True)
    np.testing.assert_array_equal(net.trace(x)[model.outputs[0].index].codes, expected)


@pytest.mark.parametrize("rounds", [[3], [4, 4], [4, 1], [3, 3], [3, 3, 3], [4, 3, 3], [4, 4, 3]], ids=str)
def test_a_range_that_comes_from_data_is_found_for_each_round(rng, rounds):
    """The sizes are those that nnlib's op_batchseqconf.c describes. Only the last sample has wide values."""
    model = one_op("SUB", [X, X], [X])
    a, b = codes(rng, sum(rounds)) // 8, codes(rng, sum(rounds)) // 8
    a[-1], b[-1] = codes(rng, 2)
    fixed, cuts = rq.Interpreter(model, FIXED), np.cumsum(rounds)[:-1]
    parts = [fixed.invoke(*part)[0] for part in zip(np.split(a, cuts), np.split(b, cuts), strict=True)]
    (result,) = rq.Interpreter(model, BATCHED).invoke(a, b)
    np.testing.assert_array_equal(result, np.concatenate(parts))
    assert np.array_equal(result, fixed.invoke(a, b)[0]) == (len(rounds) == 1)


def test_the_graph_begins_with_its_batch_configuration(rng):
    (graph,) = BATCHED.lower(convolution(rng))
    constants = {const["id"]: const["data"].tolist() for const in graph.consts}
    assert graph.nodes[0]["op"] == "BatchSeqConfig"
    assert [constants[source] for source, _ in graph.nodes[0]["inputs"]] == [[4, 1, 0], [0], [0]]


def test_a_node_on_the_cpu_is_named():
    with pytest.raises(rq.UnsupportedError, match=r"whole graph.*node 0 \(ABS\).*does not support"):
        rq.Interpreter(one_op("ABS", [X], [X]), BATCHED).invoke(np.zeros(X.shape, np.int8))


def test_a_tensor_without_the_batch_is_named(rng):
    net = rq.Interpreter(one_op("MEAN", [X, [0]], [X], keep_dims=True), BATCHED)
    with pytest.raises(rq.UnsupportedError, match=r"first axis.*node 0 \(MEAN\)"):
        net.invoke(codes(rng, 6))


@pytest.mark.parametrize(
    ("op", "x", "cause"),
    [("RELU6", samples(5), "below rank 4"), ("RSQRT", samples(2, 2, 3, quantization=(0.05, -128)), "RSQRT")],
)
def test_what_the_delegate_cannot_batch_is_computed_with_a_warning(rng, op, x, cause):
    model, values = one_op(op, [x], [x]), codes(rng, 6, x) | 1
    net = rq.Interpreter(model, BATCHED)
    net.invoke(values[:1])
    with pytest.warns(rq.TargetWarning, match=f"dynamic batch.*{cause}"):
        result = net.invoke(values)
    np.testing.assert_equal(result, rq.Interpreter(model, FIXED).invoke(values))

"""Pairing follows what tensors mean, not where they stand."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._compare.pairing import pair
from requant._model import Builder
from support.perceptron import build, trained_layers
from support.shared import shared

X = np.random.default_rng(0).standard_normal((20, 8), np.float32)


class Net:
    """Builds float graphs on rows of 8. Tensors get names by position, so equal names mislead."""

    def __init__(self):
        self.builder = Builder()

    def input(self):
        return self.builder.input("float32", (1, 8))

    def op(self, op, *inputs, **options):
        result = self.builder.tensor("float32", (1, 8))
        self.builder.node(op, inputs, [result], **options)
        return result

    def dense(self, x, seed, function="NONE"):
        weights = self.builder.constant(np.random.default_rng(seed).standard_normal((8, 8), np.float32))
        return self.op("FULLY_CONNECTED", x, weights, None, fused_activation_function=function)

    def model(self, *outputs, **fields):
        return self.builder.model(outputs, **fields)


def assert_alike(reference, candidate, data=X):
    report = rq.compare(reference, candidate, data)
    assert report.layers.sqnr_db.min() > 100
    assert report.accuracy.agreement == 1
    return report


def anonymous(model):
    tensors = [replace(tensor, name="") for tensor in model.tensors]
    return replace(model, subgraphs=[replace(model.subgraphs[0], tensors=tensors)], signatures=())


def test_every_twin_pairs_on_every_node_with_or_without_names():
    with shared("corpus/manifest.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["float_twin"] not in ("", "-")]
    assert len(rows) > 10
    for row in rows:
        reference, candidate = (rq.load(shared(f"corpus/{row[key]}")) for key in ("float_twin", "file"))
        pairing = pair(reference, candidate)
        computing = [node for node in candidate.nodes if node.op not in ("QUANTIZE", "DEQUANTIZE")]
        assert [reference.nodes[pairing.nodes[node.index]].op for node in computing] == [
            n.op for n in computing
        ]
        assert pair(anonymous(reference), anonymous(candidate)).nodes == pairing.nodes
        names = {tensor.name: tensor.index for tensor in reference.tensors}
        for node in computing:
            theirs = pairing.tensors[node.outputs[0]]
            assert names.get(candidate.tensors[node.outputs[0]].name, theirs) == theirs, row["file"]


def test_swapped_heads():
    def heads(*seeds):
        net = Net()
        trunk = net.dense(net.input(), 0)
        return net.model(*(net.op("TANH", net.dense(trunk, seed)) for seed in seeds))

    assert pair(heads(1, 2, 3), heads(3, 1, 2)).outputs == ((0, 1), (1, 2), (2, 0))
    assert_alike(heads(1, 2, 3), heads(3, 1, 2))


@pytest.mark.parametrize(
    "body",
    [
        lambda net, a, b: net.op("SUB", a, b),
        lambda net, a, b: net.op("ADD", net.dense(a, 1), net.dense(b, 2)),
        lambda net, a, b: net.op("ADD", net.op("TANH", net.op("NEG", a)), net.op("ABS", net.op("NEG", b))),
        lambda net, a, b: net.op(
            "ADD", *(net.op("MUL", x, net.builder.constant(np.float32(k))) for x, k in ((a, 2), (b, 3)))
        ),
    ],
)
def test_swapped_inputs(body):
    models = []
    for order in (1, -1):
        net = Net()
        models.append(net.model(body(net, *[net.input(), net.input()][::order])))
    assert pair(*models).inputs == (1, 0)
    assert_alike(*models, (X, X[::-1] + 1))


def test_signatures_settle_what_structure_cannot():
    def model(names):
        net = Net()
        inputs = dict(zip(names, (net.input(), net.input()), strict=True))
        result = net.op("ADD", *inputs.values())
        return net.model(result, signatures=[rq.Signature("main", 0, inputs, {"sum": result})])

    assert pair(model("ab"), model("ba")).inputs == (1, 0)
    assert_alike(model("ab"), model("ba"), {"a": X, "b": -2 * X})


def test_fused_activation():
    fused, apart = Net(), Net()
    fused = fused.model(fused.dense(fused.dense(fused.input(), 1, "RELU"), 2))
    apart = apart.model(apart.dense(apart.op("RELU", apart.dense(apart.input(), 1)), 2))
    for models, side in (((apart, fused), "reference"), ((fused, apart), "candidate")):
        report = assert_alike(*models)
        assert len(report.layers) == 2
        assert report.unpaired[["side", "node"]].values.tolist() == [[side, 0]]
    assert len(assert_alike(anonymous(apart), apart).layers) == 3


def test_pairing_resumes_after_a_rewritten_node():
    def model(double):
        net = Net()
        return net.model(net.op("TANH", net.dense(double(net, net.dense(net.input(), 1)), 2)))

    reference = model(lambda net, x: net.op("ADD", x, x))
    candidate = model(lambda net, x: net.op("SUB", x, net.op("NEG", x)))
    report = assert_alike(reference, candidate)
    assert report.layers.op.tolist() == ["FULLY_CONNECTED", "SUB", "FULLY_CONNECTED", "TANH"]
    assert report.unpaired.op.tolist() == ["NEG"]


def test_a_small_constant_that_was_rewritten_is_no_sign_of_another_network():
    def model(op, factor):
        net = Net()
        scaled = net.op(
            op, net.op("NEG", net.input()), net.builder.constant(np.full((1, 8), factor, np.float32))
        )
        return net.model(net.op("TANH", scaled))

    assert_alike(model("DIV", 4), model("MUL", 0.25))


def test_a_long_chain_needs_no_recursion():
    net = Net()
    x = net.input()
    for _ in range(3000):
        x = net.op("NEG", x)
    assert len(pair(net.model(x), anonymous(net.model(x))).nodes) == 3000


@pytest.mark.parametrize(
    ("reference", "candidate"),
    [
        ("resnet8_f32", "kws_dscnn_int8"),
        ("resnet8_f32", "cifar10_cnn_int8"),
        ("resnet8_f32", "resnet_large_int8"),
        ("mnist_cnn_f32", "mnist_resnet_int8"),
        ("mnist_cnn_f32", "mnist_cnn_int8"),  # trained separately
    ],
)
def test_unrelated_models(reference, candidate):
    with pytest.raises(ValueError, match="unrelated"):
        pair(*(rq.load(shared(f"corpus/models/{name}.tflite")) for name in (reference, candidate)))


def test_rescaled_channels_are_still_the_same_network():
    layers = trained_layers()
    factors = np.geomspace(0.01, 100, 64)
    rescaled = [
        [layers[0][0] * factors[:, None], layers[0][1] * factors],
        [layers[1][0] / factors, layers[1][1]],
    ]
    assert len(pair(build(layers), build(rescaled + layers[2:])).nodes) == 4


def test_loops_pair_although_one_carries_a_constant_through():
    def model(constants):
        def start():
            net = Net()
            turns = net.builder.input("int32", ())
            return net, turns, [net.input() for _ in range(1 + constants)]

        condition, turns, _ = start()
        more = condition.builder.tensor("bool", ())
        condition.builder.node("LESS", [turns, condition.builder.constant(np.int32(2))], [more])

        body, turns, (x, *carried) = start()
        following = body.builder.tensor("int32", ())
        body.builder.node("ADD", [turns, body.builder.constant(np.int32(1))], [following])
        step = body.builder.subgraph([following, body.op("TANH", x), *carried])

        main = Net()
        zero, ones = main.builder.constant(np.int32(0)), main.builder.constant(np.ones((1, 8), np.float32))
        results = [main.builder.tensor("int32", ())]
        results += [main.builder.tensor("float32", (1, 8)) for _ in range(1 + constants)]
        arguments = [zero, main.input(), *[ones] * constants]
        main.builder.node("WHILE", arguments, results, cond_subgraph_index=1, body_subgraph_index=2)
        graphs = main.builder.subgraph([main.dense(results[1], 1)]), condition.builder.subgraph([more]), step
        return rq.Model(graphs)

    assert set(assert_alike(model(0), model(1)).layers.op) == {"WHILE", "FULLY_CONNECTED"}

"""What `lint` does around its rules: real models, grouping, subgraphs and broken graphs."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._native import _core
from support.graphs import one_op
from support.lint_cases import binary, causes, chain, codes, layer, raw, unary
from support.shared import shared

TARGETS = [*_core.targets(), "hexagon"]


def test_visual_wake_words_has_saturated_biases():
    model = rq.load(shared("corpus/models/vww_mobilenet_int8.tflite"))
    biases = {node.inputs[2]: node.index for node in model.nodes if len(node.inputs) == 3}
    saturated = [index for index in biases if np.abs(model.tensors[index].data).max() > 1e9]
    finding = rq.lint(model)[0]
    assert (finding.cause, finding.tensors) == ("saturated-bias", tuple(saturated))
    assert (finding.tensor, finding.node) == (saturated[0], biases[saturated[0]])
    assert abs(model.tensors[finding.tensor].data[finding.channel]) > 1e9


@pytest.mark.parametrize(
    "name",
    [
        "corpus/models/resnet8_int8",
        "corpus/models/resnet8_f32",
        "corpus/models/kws_dscnn_int8",
        "corpus/models/kws_dscnn_hybrid",
        "corpus/models/mnist_resnet_int8",
        "faults/healthy_int8",
        "bench/unet_int16",
    ],
)
def test_a_healthy_model_has_no_findings(name):
    assert rq.lint(shared(f"{name}.tflite")) == []


@pytest.mark.parametrize(("count", "groups"), [(3, [(1,), (2,), (3,)]), (40, [tuple(range(1, 41))])])
def test_many_alike_make_one_finding(count, groups):
    findings = rq.lint(chain(*[("TANH", (0.1, 0))] * count))
    assert [finding.tensors for finding in findings] == groups
    assert len(findings[0].message) < 300


def test_the_worst_comes_first():
    model = layer(bias=(2**30, 0, 0), b=(1.0, 0), y=raw(np.nan))
    assert causes(model) == ["illegal-scale", "bias-scale", "saturated-bias"]


def test_other_subgraphs_are_checked():
    model = rq.Model((*unary("RELU").subgraphs, *layer(bias=(2**30, 0, 0)).subgraphs))
    (finding,) = rq.lint(model)
    assert (finding.cause, finding.subgraph, finding.tensor, finding.node) == ("saturated-bias", 1, 2, 0)
    assert finding.message.startswith("Subgraph 1, node 0 (CONV_2D), tensor 2 ")


def test_a_finding_hides_none_at_the_same_node_number_of_another_subgraph():
    faulty, lacking = unary("TANH"), unary("RELU", dtype="uint8")
    model = rq.Model((*faulty.subgraphs, *lacking.subgraphs))
    assert causes(model, "tflm") == ["fixed-output-range", "target-lacks"]


def test_hexagon_hazards_are_found_beside_an_unknown_operator():
    findings = rq.lint(chain(("Mystery", (0.1, 0)), ("RELU", (0.05, -128))), rq.Hexagon(hazards="cpu"))
    assert [(f.cause, f.node) for f in findings] == [("cannot-run", None), ("hexagon-hazard", 1)]


def test_a_models_text_stays_text():
    model = chain(("DEQUANTIZE", None), ("\x1b[2J", None), ("QUANTIZE", (0.1, 0)))
    assert causes(model) == ["cannot-run", "float-island"]
    assert all(finding.message.isprintable() for finding in rq.lint(model))


def test_an_unknown_target_raises():
    with pytest.raises(ValueError, match="unknown target 'tfml'"):
        rq.lint(layer(), "tfml")


def damaged(rng, model):
    """Return the model with a random operator, and random changes to its operands and tensors."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    tensors, node = list(model.tensors), model.nodes[0]
    for _ in range(rng.integers(3)):
        at = rng.integers(len(tensors))
        shape = pick(
            tensors[at].shape, (), (0,), (3,), (3, 0), (3, 3), (1, 3, 3), (3, 1, 1, 3), (1, 1, 1, 1, 3)
        )
        kind = pick(tensors[at].type, "int8", "uint8", "int4", "int16", "int32", "int64", "float32", "bool")
        scales = [pick(0.0, -1.0, 1e-44, 1e-37, 0.1, 3e38, np.inf, np.nan) for _ in range(pick(1, 1, 2, 3))]
        q = raw(scales, pick(0, 0, -128, 2**40, -(2**63)), pick(0, 3, -9), pick(0, 0, 0, 2))
        tensor = rq.Tensor(at, "", kind, shape, pick(q, q, tensors[at].quantization, None))
        data = pick(None, np.zeros(shape, tensor.dtype), np.ones(shape, tensor.dtype))
        tensors[at] = replace(tensor, data=data)
    inputs = pick(node.inputs, node.inputs, tuple(rng.integers(-1, len(tensors), rng.integers(5))))
    outputs = pick(node.outputs, node.outputs, node.outputs, (), (0,), node.outputs * 2)
    op = pick(node.op, pick(*dict(_core.operators()), "Mystery"))
    node = rq.Node(0, op, inputs, outputs, node.options if op == node.op else {})
    return rq.Model((replace(model.subgraphs[0], tensors=tensors, nodes=[node]),))


def test_no_graph_makes_it_raise_or_warn(rng):
    seeds = [
        *map(layer, ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")),
        *map(binary, ("ADD", "DIV", "BATCH_MATMUL")),
        *map(unary, ("SOFTMAX", "RSQRT", "AVERAGE_POOL_2D")),
        one_op("RESIZE_BILINEAR", [codes(shape=(1, 2, 2, 1)), [3, 3]], [codes(shape=(1, 3, 3, 1))]),
    ]
    seen = set()
    with warnings.catch_warnings(action="error"):
        for turn in range(1500):
            seen.update(causes(damaged(rng, seeds[turn % len(seeds)]), TARGETS[turn % len(TARGETS)]))
    assert {"cannot-run", "illegal-scale", "scale-count", "missing-quantization"} <= seen

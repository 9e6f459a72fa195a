"""Nodes that the delegate takes and then computes wrongly, or cannot execute."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support.graphs import const, one_op, random_values, var

pytestmark = pytest.mark.filterwarnings("error::requant.TargetWarning")

DELEGATE = rq.Hexagon(min_nodes=1)
AVOIDING = replace(DELEGATE, hazards="cpu")


def codes(scale, zero_point, shape=(16, 16), dtype="int8"):
    return var(dtype, shape, (scale, zero_point))


SIGNED, POSITIVE = codes(0.05, 0), codes(0.05, -128)
RELU, RELU6 = {"fused_activation_function": "RELU"}, {"fused_activation_function": "RELU6"}


def dense(x, weight, y):
    return one_op(
        "FULLY_CONNECTED", [x, const(np.eye(16, dtype="int8") * weight, (0.01, 0)), None], [y], **RELU
    )


def conv(y):
    inputs = [codes(1e-4, 0, (1, 16, 16, 1)), const(np.int8([[[[100]]]]), (0.01, 0)), const([0], (1e-6, 0))]
    return one_op("CONV_2D", inputs, [y], padding="SAME", stride_h=1, stride_w=1, **RELU)


def mean(scale):
    return one_op("MEAN", [codes(0.05, 0, (128, 2)), [1]], [codes(scale, 0, (128,))])


def faint_channel(op, fraction, scale=0.05):
    """A layer whose second channel has `fraction` of the first one's scale. The first has no weights."""
    axis, shape = (3, (1, 2, 1, 2)) if op == "DEPTHWISE_CONV_2D" else (0, (2, 2, 1, 2))
    values = np.moveaxis(np.zeros(shape, np.int8), axis, 0)
    values[1] = 127
    weights = const(np.moveaxis(values, 0, axis), rq.Quantization([1.0, fraction], [0, 0], axis))
    bias = const([0, 0], rq.Quantization([0.05, 0.05 * fraction], [0, 0], 0))
    x, y = codes(0.05, 0, (1, 8, 8, 2)), codes(scale, 0, (1, 8, 8, 2))
    inputs = [list(y.shape), weights, x, bias] if op == "TRANSPOSE_CONV" else [x, weights, bias]
    options = {"depth_multiplier": 1} if op == "DEPTHWISE_CONV_2D" else {}
    return one_op(op, inputs, [y], padding="SAME", stride_h=1, stride_w=1, **options)


def relu6_conv(scale):
    inputs = [
        codes(1e-3, -128, (1, 16, 16, 1)),
        const(np.int8([[[[100]]]]), (0.01, 0)),
        const([0], (1e-5, 0)),
    ]
    y = codes(scale, -128, (1, 16, 16, 1))
    return one_op("CONV_2D", inputs, [y], padding="SAME", stride_h=1, stride_w=1, **RELU6)


def join(scale):
    parts = [codes(0.002, 128, dtype="uint8"), codes(scale, 128, dtype="uint8")]
    return one_op("CONCATENATION", parts, [codes(0.002, 128, (32, 16), "uint8")], axis=0)


CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
WRONG = {
    **{f"{op} with a faint channel": faint_channel(op, 1e-4) for op in CONVOLUTIONS},
    "fine squared difference": one_op("SQUARED_DIFFERENCE", [SIGNED, SIGNED], [codes(0.002, -128)]),
    "fine sub": one_op("SUB", [SIGNED, codes(0.043, 0)], [codes(0.002, 0)]),
    "conv far finer than its relu6": relu6_conv(0.001),
    "concatenation far finer than an input": join(0.1),
    "add": one_op("ADD", [SIGNED, SIGNED], [SIGNED], **RELU),
    "add above 6": one_op("ADD", [POSITIVE, POSITIVE], [POSITIVE], **RELU6),
    "sub": one_op("SUB", [POSITIVE, POSITIVE], [codes(0.1, 0)], **RELU),
    "mul": one_op("MUL", [SIGNED, POSITIVE], [SIGNED], **RELU),
    "dense": dense(POSITIVE, -100, SIGNED),
    "relu": one_op("RELU", [SIGNED], [codes(0.025, -128)]),
    "relu6": one_op("RELU6", [SIGNED], [codes(0.06, 0)]),
    "conv in a narrow range": conv(codes(1e-4, -50, (1, 16, 16, 1))),
    "mean that amplifies": mean(0.015),
}
HARMLESS = {
    **{f"{op} with a channel at the floor": faint_channel(op, 0.00098) for op in CONVOLUTIONS},
    **{f"{op} whose faint channel stays zero": faint_channel(op, 1e-4, 4.0) for op in CONVOLUTIONS},
    "conv a little finer than its relu6": relu6_conv(0.015),
    "concatenation": join(0.004),
    "add whose range clamps": one_op("ADD", [SIGNED, SIGNED], [POSITIVE], **RELU),
    "add whose range ends at 6": one_op("ADD", [SIGNED, SIGNED], [codes(6 / 255, -128)], **RELU6),
    "add of positives": one_op("ADD", [POSITIVE, POSITIVE], [SIGNED], **RELU),
    "mul by a positive constant": one_op("MUL", [POSITIVE, const(np.int8([9]), (0.05, 0))], [SIGNED], **RELU),
    "dense whose range clamps": dense(SIGNED, -100, POSITIVE),
    "dense of positives": dense(POSITIVE, 100, SIGNED),
    "relu": one_op("RELU", [SIGNED], [SIGNED]),
    "relu with almost the same scale": one_op("RELU", [SIGNED], [codes(0.05001, 0)]),
    "relu6": one_op("RELU6", [SIGNED], [SIGNED]),
    "conv that is requantized": conv(codes(1e-3, -50, (1, 16, 16, 1))),
    "mean": mean(0.025),
}
FAILING = {
    "zero point is -100": one_op("RSQRT", [codes(0.05, -100)], [POSITIVE]),
    "axis in an input of rank 2": one_op("ARG_MAX", [SIGNED, 1], [var("int32", (16,))], output_type="int32"),
    "negative axis": one_op("MEAN", [SIGNED, [-1]], [codes(0.05, 0, (16,))]),
    "both inputs are broadcast": one_op("ADD", [codes(0.05, 0, (16, 1)), codes(0.05, 0, (16,))], [SIGNED]),
    "leaves the input": one_op("STRIDED_SLICE", [SIGNED, [0, 0], [99, 4], [1, 1]], [SIGNED]),
    "range is empty": conv(codes(1e-4, 127, (1, 16, 16, 1))),
}


def gap_to_cpu(net, inputs):
    (expected,) = rq.Interpreter(net.model).invoke(*inputs)
    return np.abs(net.invoke(*inputs)[0].astype(int) - expected).max()


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_node_is_offloaded_with_a_warning_unless_asked_otherwise(rng, name):
    model = WRONG[name]
    inputs = [random_values(rng, x) for x in model.inputs]
    with pytest.warns(rq.TargetWarning, match=f"computes {model.nodes[0].op} wrongly"):
        net = rq.Interpreter(model, DELEGATE)
    assert net.offload.offloaded[0]
    (found,) = DELEGATE._find_hazards(model)
    assert (found.diagnostic.kind, found.node, found.tensor) == ("bug", 0, model.outputs[0].index)
    assert found.text.endswith(net.offload.hazard[0])
    assert gap_to_cpu(net, inputs) > 10

    avoiding = rq.Interpreter(model, AVOIDING)
    assert net.offload.hazard[0] in avoiding.offload.reason[0]
    assert gap_to_cpu(avoiding, inputs) == 0


@pytest.mark.parametrize("name", HARMLESS)
def test_a_node_that_comes_out_right_is_not_flagged(rng, name):
    net = rq.Interpreter(HARMLESS[name], AVOIDING)
    assert net.offload.offloaded[0]
    assert net.offload.hazard[0] is None
    assert gap_to_cpu(net, [random_values(rng, x) for x in net.model.inputs]) <= 1


@pytest.mark.parametrize("op", ["SUB", "SQUARED_DIFFERENCE"])
def test_a_difference_is_flagged_or_within_five_codes(rng, op):
    offloaded = []
    for shape in [(16, 16), (16,), (1,)] * 40:
        a, b = (
            codes(0.05 * 2 ** rng.uniform(-2, 2), int(rng.integers(-128, 128)), s) for s in ((16, 16), shape)
        )
        span = 255 * (a.quantization.scale + b.quantization.scale)
        scale = (span if op == "SUB" else span**2 / 4) / 255 * 2 ** rng.uniform(-6, 1)
        net = rq.Interpreter(one_op(op, [a, b], [codes(scale, int(rng.integers(-128, 0)))]), AVOIDING)
        assert gap_to_cpu(net, [random_values(rng, x) for x in (a, b)]) <= 5
        offloaded.append(net.offload.offloaded[0])
    assert 0.2 < np.mean(offloaded) < 0.8


@pytest.mark.parametrize("reason", FAILING)
def test_a_node_that_would_fail_stays_on_the_cpu(rng, reason):
    with pytest.warns(rq.TargetWarning, match="stays on the CPU"):
        net = rq.Interpreter(FAILING[reason], DELEGATE)
    for table in (net.offload, rq.Interpreter(net.model, AVOIDING).offload):
        assert table.reason[0].startswith("execution would fail")
        assert reason in table.reason[0]
        assert reason in table.hazard[0]
    assert [found.diagnostic.kind for found in DELEGATE._find_hazards(net.model)] == ["refusal"]
    assert gap_to_cpu(net, [rng.integers(0, 127, x.shape, np.int8) for x in net.model.inputs]) == 0


def test_relu_gives_the_codes_of_its_input_range(rng):
    x = random_values(rng, SIGNED)
    with pytest.warns(rq.TargetWarning):
        np.testing.assert_array_equal(rq.Interpreter(WRONG["relu"], DELEGATE).invoke(x)[0], x.clip(min=0))


@pytest.mark.parametrize(("zero_point", "is_right"), [(-11, True), (10, False)])
def test_neg_is_right_only_into_the_mirrored_range(zero_point, is_right):
    """The judge is real arithmetic, since the CPU negates codes whatever their quantization."""
    with nullcontext() if is_right else pytest.warns(rq.TargetWarning):
        net = rq.Interpreter(one_op("NEG", [codes(0.05, 10)], [codes(0.05, zero_point)]), DELEGATE)
    x = np.arange(-128, 128).reshape(16, 16)
    assert np.array_equal(net.invoke(x.astype(np.int8))[0].astype(int) - zero_point, 10 - x) == is_right
    assert (net.offload.hazard[0] is None) == is_right


def test_a_node_in_a_partition_that_is_dropped_is_no_hazard():
    assert rq.Interpreter(WRONG["relu"], "hexagon").offload.hazard[0] is None

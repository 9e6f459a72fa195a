"""Each target's hazards. Where LiteRT is the target, it is run to show that the hazard is real."""

import numpy as np
import pytest

import requant as rq
from requant._native import _core
from support import oracle
from support.graphs import const, one_op, random_values, var
from support.lint_cases import PROBABILITY, binary, causes, codes, filters, layer, raw, unary
from support.listening import assert_lint_reports_warnings

UNIT, SCALES = (1.0, 0), [0.01, 0.02, 0.03]
INT16 = {"dtype": "int16", "x": (0.5, 0), "y": (20.0, 0), "bias_type": "int64"}
NARROW = INT16 | {"bias_type": "int32"}
DEPTHWISE, TRANSPOSED, DENSE = "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"


def softmax(classes, scale=0.1):
    return unary("SOFTMAX", (scale, 0), PROBABILITY, shape=(1, classes), beta=1.0)


def softmax16(scale):
    return unary("SOFTMAX", (scale, 0), (2**-15, 0), "int16", beta=1.0)


def sum_to(op, scale, dtype="int8", **options):
    return binary(op, UNIT, UNIT, (scale, 0), dtype, **options)


def less(scale):
    return one_op("LESS", [codes((scale, 0)), codes((scale, 0))], [var("bool", (1, 64))])


def quotient(scale):
    shape = (64, 255)
    divisors = const(np.r_[-128:0, 1:128].astype(np.int8), UNIT)
    return one_op("DIV", [codes(UNIT, shape=shape), divisors], [codes((scale, 0), shape=shape)])


def resize(width):
    return one_op("RESIZE_BILINEAR", [codes(shape=(1, 3, 1, 1)), [3, width]], [codes(shape=(1, 3, width, 1))])


def matmul(q, x=(2, 8), dtype="int8"):
    ends = [
        codes(q if dtype == "int8" else None, dtype, shape)
        for q, shape in (((0.5, 0), x), ((9.0, 0), (*x[:-1], 3)))
    ]
    return one_op("BATCH_MATMUL", [ends[0], const(filters((*[1] * (len(x) - 2), 8, 3)), q)], ends[1:])


def hybrid(least):
    return layer(DENSE, dtype="float32", weights=np.tile(np.int8([least, 5]), (3, 32)))


def reduce(op, x, y, axes, shape):
    return one_op(op, [codes(x, shape=(1, 4, 4, 3)), axes], [codes(y, shape=shape)])


def per_channel(op, axis=0, **fields):
    return layer(op, w=raw(SCALES, axis=axis), b=raw(np.multiply(SCALES, 0.5), axis=0), **fields)


def normalization(radius):
    return unary(
        "LOCAL_RESPONSE_NORMALIZATION",
        None,
        None,
        "float32",
        (1, 1, 2, 8),
        radius=radius,
        bias=1.0,
        alpha=1.0,
        beta=0.5,
    )


# name: (a model that LiteRT aborts on or refuses, a near twin)
ABORTS = {
    "512 classes": (softmax(512), softmax(511)),
    "flat SOFTMAX": (softmax(4, 1e-9), softmax(4, 1e-7)),
    "ADD": (sum_to("ADD", 2**-19), sum_to("ADD", 2e-6)),
    "int16 ADD": (sum_to("ADD", 6e-5, "int16"), sum_to("ADD", 7e-5, "int16")),
    "SQUARED_DIFFERENCE": (sum_to("SQUARED_DIFFERENCE", 2e-4), sum_to("SQUARED_DIFFERENCE", 3e-4)),
    "powers of two": (
        sum_to("ADD", 2.0, "int16", pot_scale_int16=True),
        sum_to("ADD", 1.0, "int16", pot_scale_int16=True),
    ),
}

# name: (a model that LiteRT computes wrongly, a near twin)
BUGS = {
    "SUB": (sum_to("SUB", 1e-7), sum_to("SUB", 2e-6)),
    "LESS": (less(2.0), less(0.5)),
    "DIV": (quotient(1 / 16), quotient(1 / 100)),
    "int16 SOFTMAX": (softmax16(6.0), softmax16(1e-3)),
    "RESIZE_BILINEAR": (resize(600), resize(700)),
    "LOCAL_RESPONSE_NORMALIZATION": (normalization(2), unary("L2_NORMALIZATION", None, None, "float32")),
    "per-channel BATCH_MATMUL": (matmul(raw(SCALES, axis=1)), matmul((0.01, 0))),
    "weight of -128": (hybrid(-128), hybrid(-127)),
    "hybrid DEPTHWISE": (layer(DEPTHWISE, dtype="float32"), per_channel(DEPTHWISE, 3, dtype="float32")),
    "int16 weights": (layer(weight_type="int16", **INT16), layer(**INT16)),
    "int8 to int16": (layer(DENSE, y_dtype="int16"), layer(DENSE)),
}

# name: (the target, the cause, a model that trips the rule, a near twin)
OTHERS = {
    "broadcast weights": (
        "litert",
        "target-bug",
        matmul((0.01, 0), (2, 2, 1, 2, 8), "float32"),
        matmul((0.01, 0), (4, 2, 8), "float32"),
    ),
    "int4 DEPTHWISE": (
        "litert",
        "target-bug",
        layer(DEPTHWISE, weights=filters((1, 2, 2, 3)) // 16, weight_type="int4", **INT16),
        layer(DEPTHWISE, **INT16),
    ),
    "int8 SUM": (
        "tflite",
        "target-bug",
        reduce("SUM", UNIT, UNIT, [1, 2], (1, 3)),
        reduce("MEAN", UNIT, UNIT, [1, 2], (1, 3)),
    ),
    "undeclared bias type": (
        "tflite",
        "target-bug",
        layer(**NARROW),
        layer(quantized_bias_type="int32", **NARROW),
    ),
    "int4 TRANSPOSE_CONV": (
        "tflite",
        "target-bug",
        layer(TRANSPOSED, weights=filters((3, 2, 2, 3)) // 16, weight_type="int4"),
        layer(TRANSPOSED),
    ),
    "uint8 TRANSPOSE_CONV": (
        "tflite",
        "target-bug",
        layer(TRANSPOSED, dtype="float32", weight_type="uint8"),
        layer(TRANSPOSED, dtype="float32"),
    ),
    "SUB aborts": ("tflm", "target-abort", sum_to("SUB", 1e-6), sum_to("SUB", 2e-6)),
    "square overflows": (
        "tflm",
        "target-bug",
        sum_to("SQUARED_DIFFERENCE", 1e-6),
        sum_to("SQUARED_DIFFERENCE", 1.0),
    ),
    "int32 bias": ("tflm", "target-bug", layer(TRANSPOSED, **NARROW), layer(TRANSPOSED, **INT16)),
    "int16 TRANSPOSE_CONV": (
        "tflm",
        "target-bug",
        layer(TRANSPOSED, weight_type="int16", **INT16),
        layer(TRANSPOSED, **INT16),
    ),
    "ADD_N": ("tflm", "target-bug", binary("ADD_N", (0.1, 5), (0.1, 5)), binary("ADD_N")),
    "RELU6": ("tflm", "target-bug", unary("RELU6", y=(6 / 255, -128)), unary("RELU6")),
    "12 bits of headroom": (
        "luci",
        "target-abort",
        sum_to("ADD", 4e-4, "int16"),
        sum_to("ADD", 5e-4, "int16"),
    ),
    "one scale": ("luci", "target-bug", per_channel(DENSE), layer(DENSE)),
    "fused activation": (
        "luci",
        "target-abort",
        layer(TRANSPOSED, dtype="uint8", weight_type="uint8", fused_activation_function="RELU_N1_TO_1"),
        layer(TRANSPOSED, dtype="uint8", weight_type="uint8"),
    ),
    "dilations": (
        "onert-micro",
        "target-bug",
        per_channel("CONV_2D", dilation_w_factor=2),
        per_channel("CONV_2D", dilation_w_factor=2, dilation_h_factor=2),
    ),
    "MEAN": (
        "onert-micro",
        "target-bug",
        reduce("MEAN", UNIT, (0.5, 0), [1, 2], (1, 3)),
        reduce("MEAN", UNIT, (0.5, 0), [3], (1, 4, 4)),
    ),
    "RELU": ("onert-micro", "target-bug", unary("RELU", (0.1, 5), (0.1, 5)), unary("RELU")),
    "small ADD ratio": (
        "xnnpack",
        "not-delegated",
        binary("ADD", (2**-11, 0), UNIT, UNIT),
        binary("ADD", (2**-10, 0), UNIT, UNIT),
    ),
    "large MUL ratio": ("xnnpack", "not-delegated", sum_to("MUL", 1 / 256), sum_to("MUL", 1 / 255)),
    "QUANTIZE ratio": (
        "xnnpack",
        "not-delegated",
        unary("QUANTIZE", (129.0, 0), UNIT),
        unary("QUANTIZE", (128.0, 0), UNIT),
    ),
    "slope": ("xnnpack", "not-delegated", unary("LEAKY_RELU", alpha=0.001), unary("LEAKY_RELU", alpha=0.01)),
    "dropped activation": (
        "hexagon",
        "hexagon-hazard",
        binary("ADD", fused_activation_function="RELU"),
        binary("ADD", y=(0.2, -128), fused_activation_function="RELU"),
    ),
    "no requantization": ("hexagon", "hexagon-hazard", unary("RELU", y=(0.05, -128)), unary("RELU")),
    "misplaced axis": (
        "hexagon",
        "hexagon-hazard",
        one_op("ARG_MAX", [codes(), [1]], [var("int32", (1,))], output_type="int32"),
        one_op("ARG_MAX", [codes(shape=(1, 1, 1, 64)), [3]], [var("int32", (1, 1, 1))], output_type="int32"),
    ),
}


def litert_agrees(rng, model):
    """Whether LiteRT gives requant's answer, to 1% of the greatest output."""
    inputs = [random_values(rng, tensor) for tensor in model.inputs]
    theirs, ours = oracle.run(model.to_bytes(), [inputs])[0][0], rq.Interpreter(model).invoke(*inputs)[0]
    return np.allclose(theirs.astype(float), ours, rtol=0, atol=0.01 * np.abs(ours.astype(float)).max())


@pytest.mark.parametrize("name", ABORTS)
@pytest.mark.filterwarnings("ignore:.*(right answer|all the same)")  # the core warns of these cases too
def test_litert_stops_where_lint_says(name):
    faulty, healthy = ABORTS[name]
    assert (causes(faulty), causes(healthy)) == (["target-abort"], [])
    zeros = [[np.zeros(tensor.shape, tensor.dtype) for tensor in faulty.inputs]]
    with pytest.raises(oracle.OracleRefused):
        oracle.run(faulty.to_bytes(), zeros)
    assert oracle.run(healthy.to_bytes(), [[np.zeros(x.shape, x.dtype) for x in healthy.inputs]])


@pytest.mark.parametrize("name", BUGS)
@pytest.mark.filterwarnings("ignore:.*(right answer|all the same)")  # the core warns of these cases too
def test_litert_is_wrong_where_lint_says(rng, name):
    faulty, healthy = BUGS[name]
    assert (causes(faulty), causes(healthy)) == (["target-bug"], [])
    assert not litert_agrees(rng, faulty)
    assert litert_agrees(rng, healthy)


@pytest.mark.parametrize("name", OTHERS)
def test_a_hazard_belongs_to_its_target(name):
    target, cause, faulty, healthy = OTHERS[name]
    assert cause in causes(faulty, target)
    assert causes(healthy, target) == []
    assert cause not in causes(faulty, "luci" if target == "litert" else "litert")


@pytest.mark.parametrize("target", _core.targets())
def test_lint_reports_whatever_the_core_warns_of(target):
    for *_, faulty, _ in [*ABORTS.values(), *BUGS.values(), *OTHERS.values()]:
        assert_lint_reports_warnings(faulty, target)


def test_a_gap_names_only_the_type_that_is_lacking():
    (finding,) = rq.lint(reduce("MEAN", UNIT, UNIT, [1, 2], (1, 3)), "luci")
    assert finding.message == "Node 0 (MEAN): target luci has no working MEAN on int8."


def test_xnnpack_has_a_softmax_that_does_not_abort():
    assert causes(softmax(512), "xnnpack") == []


def test_an_operator_that_the_target_lacks_is_reported():
    model = one_op("RELU", [var("uint8", (4,), (0.5, 3))], [var("uint8", (4,), (0.5, 3))])
    (finding,) = rq.lint(model, "tflm")
    assert (finding.cause, finding.node) == ("target-lacks", 0)
    assert rq.lint(model, "litert") == []

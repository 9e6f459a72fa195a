"""Each operator's rule, in each type that it names, against LiteRT and against float."""

import numpy as np
import pytest

import requant as rq
from requant._model.operators import TRAITS
from requant._quantize.rules import RULES
from requant._quantize.support import has_kernel
from support.check import sqnr_db
from support.graphs import const, one_op, var
from support.quantizing import CODES, Network, assert_litert_agrees, predict

SHAPE = (1, 4, 4, 8)
X = var("float32", SHAPE)
STRIDES = {"stride_w": 1, "stride_h": 1}
POOL = {"filter_width": 2, "filter_height": 2, **STRIDES}
PADDING = [[0, 0], [1, 1], [1, 1], [0, 0]]
POSITIVE_INPUTS = ("LOG", "RSQRT", "SQRT")
# int16 can hold negative values, so those operators take it only from one that gives none.
FORMS = [
    (op, type)
    for op in RULES
    for type in CODES
    if has_kernel("litert", op, type)
    and op != "FAKE_QUANT"
    and not (op in POSITIVE_INPUTS and type == "int16")
]


def weights(*shape):
    return const(np.random.default_rng(0).standard_normal(shape, np.float32))


def case(inputs, *shapes, **options):
    outputs = [
        shape if isinstance(shape, rq.Tensor) else var("float32", shape) for shape in shapes or [SHAPE]
    ]
    return inputs, outputs, options


# An operator that is not here takes X to the same shape.
CASES = {
    "CONV_2D": case([X, weights(8, 3, 3, 8), weights(8)], **STRIDES),
    "DEPTHWISE_CONV_2D": case([X, weights(1, 3, 3, 8), weights(8)], depth_multiplier=1, **STRIDES),
    "FULLY_CONNECTED": case([X, weights(5, 128), None], (1, 5)),
    "TRANSPOSE_CONV": case([SHAPE, weights(8, 3, 3, 8), X, weights(8)], **STRIDES),
    "BATCH_MATMUL": case([X, weights(8, 8)]),
    **dict.fromkeys(["ADD", "MUL", "SQUARED_DIFFERENCE", "MAXIMUM"], case([X, X])),
    **dict.fromkeys(["SUB", "MINIMUM", "PRELU"], case([X, weights(8)])),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"], case([X, [1, 2]], (1, 8))),
    **dict.fromkeys(["ARG_MAX", "ARG_MIN"], case([X, 3], var("int32", (1, 4, 4)), output_type="int32")),
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D"], case([X], **POOL)),
    **dict.fromkeys(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], case([X, [8, 8]], (1, 8, 8, 8))),
    **dict.fromkeys(["SELECT", "SELECT_V2"], case([const(weights(*SHAPE).data > 0), X, X])),
    **dict.fromkeys(["PAD", "MIRROR_PAD"], case([X, PADDING], (1, 6, 6, 8))),
    "PADV2": case([X, PADDING, 7.0], (1, 6, 6, 8)),
    "LEAKY_RELU": case([X], alpha=0.2),
    "SOFTMAX": case([X], beta=1.0),
    "TOPK_V2": case([X, 2], (1, 4, 4, 2), var("int32", (1, 4, 4, 2))),
    "RESHAPE": case([X, [1, 128]], (1, 128)),
    "SQUEEZE": case([X], (4, 4, 8)),
    "EXPAND_DIMS": case([X, 0], (1, *SHAPE)),
    "TRANSPOSE": case([X, [0, 2, 1, 3]]),
    "REVERSE_V2": case([X, [1]]),
    "CONCATENATION": case([X, X, weights(*SHAPE)], (1, 4, 4, 24), axis=3),
    "PACK": case([X, X], (2, *SHAPE), values_count=2),
    "UNPACK": case([X], *[(1, 4, 8)] * 4, num=4, axis=1),
    "SPLIT": case([3, X], *[(1, 4, 4, 4)] * 2, num_splits=2),
    "SPLIT_V": case([X, [3, 5], 3], (1, 4, 4, 3), (1, 4, 4, 5), num_splits=2),
    "SLICE": case([X, [0, 1, 1, 0], [1, 2, 2, 8]], (1, 2, 2, 8)),
    "STRIDED_SLICE": case([X, [0] * 4, SHAPE, [1, 2, 2, 1]], (1, 2, 2, 8)),
    "GATHER": case([X, [2, 0]], (1, 2, 4, 8), axis=1),
    "GATHER_ND": case([X, [[0, 2]]], (1, 4, 8)),
    "BROADCAST_TO": case([X, [2, 4, 4, 8]], (2, 4, 4, 8)),
    "TILE": case([X, [1, 2, 1, 1]], (1, 8, 4, 8)),
    "SPACE_TO_BATCH_ND": case([X, [2, 2], PADDING[1:3]], (4, 3, 3, 8)),
    "BATCH_TO_SPACE_ND": case([var("float32", (4, 2, 2, 8)), [2, 2], [[0, 0], [0, 0]]]),
    "SPACE_TO_DEPTH": case([X], (1, 2, 2, 32), block_size=2),
    "DEPTH_TO_SPACE": case([X], (1, 8, 8, 2), block_size=2),
}


def calibrated_case(rng, op):
    inputs, outputs, options = CASES.get(op, case([X]))
    model = one_op(op, inputs, outputs, **options)
    low = 0.5 if op in POSITIVE_INPUTS else -2
    data = tuple(
        rng.uniform(low, 2 + i, (8, *t.shape)).astype(np.float32) for i, t in enumerate(model.inputs)
    )
    return model, rq.calibrate(model, data), data


def first_output(model, data):
    outputs = predict(model, data)
    return outputs[0] if isinstance(outputs, list) else outputs


@pytest.mark.parametrize(("op", "type"), FORMS)
def test_an_operator_is_quantized_in_each_of_its_types(rng, op, type):
    model, calibration, data = calibrated_case(rng, op)
    result = rq.quantize(model, calibration, activations=type)
    assert [node.op for node in result.nodes] == [op]
    assert {tensor.type for tensor in result.inputs} == {type}
    assert_litert_agrees(result, [x[0] for x in data])
    assert sqnr_db(first_output(model, data), first_output(result, data)) > (10 if "ARG" in op else 25)


@pytest.mark.parametrize("weights", ["per_channel", "per_tensor"])
@pytest.mark.parametrize("type", ["int8", "int16"])
@pytest.mark.parametrize("op", [op for op in RULES if TRAITS[op].layout])
def test_weights_have_four_bits_where_litert_reads_them(rng, op, type, weights):
    model, calibration, data = calibrated_case(rng, op)
    lacking = op == "TRANSPOSE_CONV" or (op, type) == ("DEPTHWISE_CONV_2D", "int16")
    result = rq.quantize(model, calibration, activations=type, weights=weights, weight_bits=4)
    codes = result.tensors[result.nodes[0].inputs[1]]
    assert codes.type == ("int8" if lacking else "int4")
    assert (codes.quantization.axis is None) == (weights == "per_tensor")
    assert_litert_agrees(result, [x[0] for x in data])
    assert sqnr_db(predict(model, data), predict(result, data)) > 14


def quantized(net, outputs, data=None, **options):
    """Return the model, once LiteRT has agreed about it, and its SQNR on the first output."""
    model, data = net.model(outputs), net.samples() if data is None else data
    result = rq.quantize(model, rq.calibrate(model, data), **options)
    assert_litert_agrees(result, [data[0]])
    return result, sqnr_db(first_output(model, data), first_output(result, data))


@pytest.mark.parametrize("op", POSITIVE_INPUTS)
def test_a_root_or_logarithm_takes_int16_that_cannot_be_negative(rng, op):
    net = Network(rng, SHAPE)
    y = net.op(op, [net.op("ADD", [net.op("ABS", [net.x]), net.floats(0.5)])])
    result, db = quantized(net, [y], activations="int16")
    assert (result.tensors[y].type, db > 25) == ("int16", True)


@pytest.mark.parametrize("type", ["int8", "uint8", "int16"])
def test_a_fixed_output_is_requantized_to_join_a_wider_one(rng, type):
    net = Network(rng, SHAPE)
    scores, boxes = net.op("LOGISTIC", [net.x]), net.conv(net.x, 8)
    both = net.op("CONCATENATION", [scores, boxes], (1, 4, 4, 16), axis=3)
    result, db = quantized(net, [both], activations=type)
    assert result.tensors[scores].quantization.scale == (2**-15 if type == "int16" else 2**-8)
    assert [node.op for node in result.nodes].count("QUANTIZE") == 1
    assert db > 30


def test_a_tensor_with_other_readers_keeps_its_scale_beside_a_wide_one(rng):
    net = Network(rng, SHAPE)
    both = net.op("CONCATENATION", [net.x, net.conv(net.x, 8, gains=100)], (1, 4, 4, 16), axis=3)
    assert quantized(net, [net.conv(net.x, 4), both])[1] > 30


@pytest.mark.parametrize("type", ["int8", "uint8", "int16"])
def test_a_large_bias_fits_and_has_the_scale_that_kernels_assume(rng, type):
    net = Network(rng, SHAPE)
    kernel, bias = net.floats(rng.standard_normal((8, 1, 1, 8)) * 1e-12), net.floats(np.arange(8) - 3.5)
    result, db = quantized(net, [net.op("CONV_2D", [net.x, kernel, bias], **STRIDES)], activations=type)
    x, w, b = (result.tensors[index].quantization for index in (net.x, kernel, bias))
    np.testing.assert_allclose(b.scales, x.scale * w.scales, rtol=1e-6)
    assert db > 40


def test_shared_constants_are_copied_only_for_readers_that_need_them_otherwise(rng):
    net = Network(rng, SHAPE)
    kernel, bias = net.floats(rng.standard_normal((8, 1, 1, 8))), net.floats(rng.standard_normal(8))
    y = net.x
    for _ in range(3):
        y = net.op("CONV_2D", [y, kernel, bias], **STRIDES)
    result, db = quantized(net, [y], overrides={"node:2": "float"})
    operands = [node.inputs[1:] for node in result.nodes if node.op == "CONV_2D"]
    assert operands[0][0] == operands[1][0] != operands[2][0] == kernel
    assert len({bias for _, bias in operands}) == 3
    assert db > 30


@pytest.mark.parametrize("type", ["int8", "int16"])
def test_a_difference_of_nearly_equal_values_does_not_abort_litert(rng, type):
    net = Network(rng, SHAPE)
    y = net.op("SUB", [net.op("MUL", [net.x, net.floats(1 + 2e-7)]), net.x])
    result, _ = quantized(net, [y], activations=type)
    assert 2 * result.inputs[0].quantization.scale < result.outputs[0].quantization.scale * 2**20


def test_a_dead_layer_leaves_the_next_one_its_bias(rng):
    net = Network(rng, SHAPE)
    dead = net.conv(net.x, 8, "RELU", gains=0)
    assert quantized(net, [net.conv(dead, 8)])[1] > 35


def test_an_embedding_keeps_the_rows_that_calibration_did_not_see():
    table = np.array([[50, -20], [0.1, -0.1]], np.float32)
    model = one_op("GATHER", [const(table), var("int32", (1,))], [var("float32", (1, 2))])
    result = rq.quantize(model, rq.calibrate(model, np.ones((2, 1), np.int32)))
    np.testing.assert_allclose(predict(result, np.zeros((1, 1), np.int32)), table[:1], atol=0.3)


@pytest.mark.parametrize(
    ("op", "options", "factor", "reason"),
    [
        ("SIN", {}, 1, "no int8 form"),
        ("SOFTMAX", {"beta": 1.0}, 1e-3, "would abort"),
    ],
)
def test_an_operator_that_stays_in_float_is_reported(rng, op, options, factor, reason):
    net = Network(rng, (1, 1000))
    y = net.op("MUL", [net.op(op, [net.op("ABS", [net.x])], **options), net.floats(2)])
    with pytest.warns(rq.TargetWarning, match=rf"{op} \(node 1\): .*{reason}") as caught:
        result, _ = quantized(net, [y], net.samples(4) * np.float32(factor), io="float")
    assert len(caught) == 1
    assert [node.op for node in result.nodes][1:6] == ["ABS", "DEQUANTIZE", op, "QUANTIZE", "MUL"]


@pytest.mark.parametrize("type", ["int8", "int16"])
@pytest.mark.parametrize("op", ["RSQRT", "LOG", "DIV"])
def test_an_epsilon_still_keeps_an_input_from_zero(rng, op, type):
    net = Network(rng, SHAPE)
    guarded = net.op("ADD", [net.op("RELU", [net.x]), net.floats(1e-6)])
    y = net.op(op, [net.floats(1), net.op("SQRT", [guarded])] if op == "DIV" else [guarded], SHAPE)
    with pytest.warns(rq.TargetWarning, match=f"ADD .*: {op} reads values too close to zero"):
        result, db = quantized(net, [y], activations=type)
    assert result.tensors[guarded].type == "float32"
    assert db > 10


@pytest.mark.parametrize("type", ["int8", "int16"])
def test_a_mask_does_not_wipe_out_the_scores(rng, type):
    net = Network(rng, SHAPE)
    masked = net.op("ADD", [net.x, net.floats([0] * 6 + [-1e9] * 2)])
    with pytest.warns(rq.TargetWarning, match="masked scores"):
        assert quantized(net, [net.conv(net.op("SOFTMAX", [masked], beta=1.0), 4)], activations=type)[1] > 35


@pytest.mark.parametrize("op", ["DIV", "NEG", "SQUARE"])
def test_a_product_is_quantized_as_mul(rng, op):
    net = Network(rng, SHAPE)
    result, db = quantized(
        net, [net.op(op, [net.x, net.floats(np.arange(8) - 3.5)] if op == "DIV" else [net.x])]
    )
    assert [node.op for node in result.nodes] == ["MUL"]
    assert db > 28


def test_arithmetic_on_shapes_is_not_rounded(rng):
    net = Network(rng, (1, 333))
    shape, whole = net.tensor("int32", (2,)), net.tensor("int32", (2,))
    net.node("SHAPE", [net.x], [shape], out_type="int32")
    net.node("CAST", [net.op("MUL", [net.op("CAST", [shape]), net.floats([2, 1])])], [whole])
    with pytest.warns(rq.TargetWarning, match="MUL .*shapes alone"):
        assert quantized(net, [net.op("BROADCAST_TO", [net.x, whole], (2, 333))])[1] > 35

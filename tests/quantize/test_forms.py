"""Weights beside float activations, weights for single layers, and models trained with FAKE_QUANT."""

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import assert_same, sqnr_db
from support.graphs import const, one_op, var
from support.quantizing import Network, assert_litert_agrees, predict, quantize_and_report
from support.shared import shared

SHAPE = (1, 4, 4, 4)


@pytest.fixture
def chain(rng):
    """x, CONV_2D, features, FULLY_CONNECTED, logits"""
    net = Network(rng, SHAPE)
    model, data = net.model([net.dense(net.conv(net.x, 8, name="features"), 16, "logits")]), net.samples()
    return model, rq.calibrate(model, data), data


def stored_types(model):
    return [t.type for t in model.tensors if t.data is not None and t.data.ndim > 1 and t.data.shape[-1] > 1]


@pytest.mark.parametrize(
    ("options", "types", "min_db"),
    [
        ({"activations": "dynamic"}, ["int8", "int8"], 36),
        ({"activations": "dynamic", "weight_bits": 4}, ["int4", "int4"], 16),
        ({"activations": "dynamic", "weight_bits": 4, "weights": "block:32"}, ["int4", "int4"], 18),
        ({"activations": "float"}, ["int8", "int8"], 40),
        ({"activations": "float", "weights": "per_tensor", "weight_bits": 4}, ["int4", "int4"], 13),
        ({"activations": "float", "weights": "block:64"}, ["int8", "int8"], 40),
        ({"activations": "float", "weight_bits": 4, "weights": "block:32"}, ["int4", "int4"], 18),
        ({"activations": "float", "weights": "float16"}, ["float16", "float16"], 65),
        ({"activations": "float", "weight_bits": 16}, ["float16", "float16"], 65),
    ],
    ids=str,
)
def test_weights_alone_need_no_calibration(chain, options, types, min_db):
    model, _, data = chain
    result, report = quantize_and_report(model, None, **options)
    result = rq.load(result.to_bytes())
    assert [type for type in stored_types(result) if type != "float16" or "float16" in types] == types
    assert ("CONV_2D" in report) == ("block" in options.get("weights", ""))
    assert any(node.op == "DEQUANTIZE" for node in result.nodes) == (options["activations"] == "float")
    assert sqnr_db(predict(model, data), predict(result, data)) > min_db
    (theirs,) = oracle.run(result.to_bytes(), [[data[0]]], "xnnpack")[0]
    assert_same(rq.Interpreter(result, "xnnpack").invoke(data[0])[0], theirs)


def test_blocks_beat_channels_and_plain_rounding(rng):
    weights = (rng.standard_normal((16, 256)) * np.repeat([1, 5, 0.2, 2], 64)).astype(np.float32)
    model = one_op(
        "FULLY_CONNECTED", [var("float32", (1, 256)), const(weights), None], [var("float32", (1, 16))]
    )

    def db(grouping):
        result = rq.quantize(model, activations="dynamic", weight_bits=4, weights=grouping)
        return sqnr_db(weights, result.dequantized().tensors[1].data)

    blocks = weights.reshape(-1, 32)
    steps = np.abs(blocks).max(axis=1, keepdims=True) / 7
    assert db("block:32") > max(db("per_channel") + 3, sqnr_db(blocks, np.rint(blocks / steps) * steps) + 0.7)


@pytest.mark.parametrize("activations", ["int8", "dynamic", "float"])
@pytest.mark.parametrize("op", ["EMBEDDING_LOOKUP", "GATHER"])
def test_an_embedding_is_quantized(rng, op, activations):
    table, ids = rng.standard_normal((64, 32)).astype(np.float32), np.arange(4, dtype=np.int32)[None]
    operands = [const(table), var("int32", (4,))]
    model = one_op(op, operands if op == "GATHER" else operands[::-1], [var("float32", (4, 32))])
    result = rq.quantize(model, rq.calibrate(model, ids), activations=activations)
    assert stored_types(result) == ["int8"]
    assert_litert_agrees(result, [ids[0] + 9])
    assert sqnr_db(table[9:13], predict(result, ids + 9).reshape(4, 32)) > 35


@pytest.mark.parametrize("adjoint", [False, True])
def test_a_constant_matrix_is_quantized_by_output_channel(rng, adjoint):
    weights = (rng.standard_normal((16, 8)) * 10.0 ** np.arange(-4, 4)).astype(np.float32)
    operands = [var("float32", (3, 16)), const(weights.T if adjoint else weights)]
    model = one_op("BATCH_MATMUL", operands, [var("float32", (3, 8))], adj_y=adjoint)
    result, x = rq.quantize(model, activations="dynamic"), rng.standard_normal((3, 16)).astype(np.float32)
    assert stored_types(result) == ["int8"]
    (theirs,) = oracle.run(result.to_bytes(), [[x]])[0]
    assert sqnr_db((x @ weights)[:, 0], theirs[:, 0]) > 30


@pytest.mark.parametrize("selector", ["CONV_2D", "node:0", "features", 1])
@pytest.mark.parametrize("activations", ["int8", "dynamic"])
def test_an_override_sets_the_bits_of_one_layer(chain, selector, activations):
    overrides = {selector: {"weight_bits": 8}}
    result = rq.quantize(*chain[:2], activations=activations, weight_bits=4, overrides=overrides)
    assert stored_types(result) == ["int8", "int4"]


def test_overrides_add_up(chain):
    overrides = {"*": {"weights": "per_tensor"}, "node:1": {"weight_bits": 4}, "FULLY_CONNECTED": "dynamic"}
    result = rq.quantize(*chain[:2], overrides=overrides)
    x, weights = (result.tensors[index] for index in result.nodes[-1].inputs[:2])
    assert (x.type, weights.type, weights.quantization.axis) == ("float32", "int4", None)


def test_overrides_of_4_bit_layers_may_overlap(chain):
    once, twice = {"*": "int16"}, {"*": "int16", "CONV_2D": "int16"}
    models = [rq.quantize(*chain[:2], weight_bits=4, overrides=overrides) for overrides in (once, twice)]
    assert models[0] == models[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": {"x": {"weight_bits": 8}}}, "can change nothing: it matches no layer"),
        ({"overrides": {"CONV_2D": {"weights": "block:32"}}}, "can change nothing"),
        ({"overrides": {"*": "float", "CONV_2D": {"weight_bits": 8}}}, "can change nothing"),
        ({"activations": "uint8", "overrides": {"CONV_2D": {"weight_bits": 16}}}, "can change nothing"),
        ({"weight_bits": 4, "overrides": {"CONV_2D": "int8"}}, "for 8-bit weights give"),
        ({"overrides": {"CONV_2D": {"bits": 8}}}, "an override may set"),
        ({"overrides": {"CONV_2D": {}}}, "an override may set"),
        ({"overrides": {"CONV_2D": {"weight_bits": 5}}}, "unknown weight_bits"),
        ({"weights": "block:32"}, "blocks need activations="),
        ({"activations": "dynamic", "weights": "block:20"}, "multiple of 32"),
        ({"weights": "float16"}, "needs activations='float'"),
        ({"target": "npu"}, "unknown target"),
    ],
    ids=str,
)
def test_an_option_that_cannot_work_raises(chain, options, message):
    with pytest.raises(ValueError, match=message):
        rq.quantize(*chain[:2], **options)


@pytest.mark.parametrize(
    "options",
    [{"activations": "int8"}, {"io": "int8"}, {"equalize": True}, {"overrides": {"CONV_2D": "int8"}}],
)
def test_what_needs_a_calibration_says_so(chain, options):
    with pytest.raises(ValueError, match=r"needs? a calibration"):
        rq.quantize(chain[0], **{"activations": "dynamic", **options})


def test_trained_ranges_are_honoured():
    model, theirs = (rq.load(shared(f"cases/qat-fake-quant/{name}.tflite")) for name in ("float", "int8"))
    data = np.load(shared("cases/qat-fake-quant/data.npz"))["x"]
    result = rq.quantize(model, rq.calibrate(model, data[:2]))
    assert [node.op for node in result.nodes] == ["FULLY_CONNECTED"] * 2
    for ours, trained in zip(result.nodes, theirs.nodes, strict=True):
        for a, b in ((ours.inputs[0], trained.inputs[0]), (ours.outputs[0], trained.outputs[0])):
            mine, wanted = result.tensors[a].quantization, theirs.tensors[b].quantization
            assert (mine.scale, mine.zero_point) == (pytest.approx(wanted.scale), wanted.zero_point)
    assert_litert_agrees(result, [data[:1]])
    assert sqnr_db(predict(model, data), predict(result, data)) > 33


@pytest.mark.parametrize(
    "options", [{}, {"activations": "uint8"}, {"activations": "int16"}, {"io": "float"}], ids=str
)
def test_fake_quant_still_clips_and_its_weights_are_not_rounded_twice(rng, options):
    net = Network(rng, (1, 8))

    def trained(x, low, high, **more):
        return net.op("FAKE_QUANT", [x], min=low, max=high, num_bits=8, **more)

    weights = trained(net.floats(rng.standard_normal((4, 8))), -1.0, 1.0, narrow_range=True)
    y = net.op("FULLY_CONNECTED", [trained(net.x, -4.0, 4.0), weights, -1], (1, 4))
    both = [trained(net.op("RESHAPE", [y, net.constant(np.int32([1, 4]))]), 0.0, 2.0), y]
    model, data = net.model(both), net.samples()
    result = rq.quantize(model, rq.calibrate(model, data), **options)
    assert "FAKE_QUANT" not in {node.op for node in result.nodes}
    assert_litert_agrees(result, [data[0]])
    assert sqnr_db(predict(model, data)[0], predict(result, data)[0]) > 30
    if options.get("activations") != "uint8":
        exact = rq.Interpreter(model).trace(data[0])[weights]
        np.testing.assert_allclose(result.dequantized().tensors[weights].data, exact, atol=1e-6)


def test_float16_weights_come_with_float16_biases_as_tensorflow_writes_them(rng):
    net = Network(rng, (1, 4, 4, 4))
    result = rq.quantize(net.model([net.conv(net.x, 4)]), activations="float", weights="float16")
    assert [tensor.type for tensor in result.tensors if tensor.data is not None] == ["float16", "float16"]

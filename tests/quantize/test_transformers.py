"""Models as PyTorch exports them: masks, norms, outliers, several signatures and called subgraphs."""

import functools

import numpy as np
import pytest

import requant as rq
from requant._model import Model
from support import oracle
from support.check import sqnr_db
from support.quantizing import Network, assert_litert_agrees, predict, quantize_and_report, serious_findings
from support.shared import shared, shared_files

DATA = {"bert": "bert_data", "resnet": "resnet_data", "maxpool": "maxpool", "unet": "unet"}


def samples_for(model, subgraph=0):
    graph, rng = model.subgraphs[subgraph], np.random.default_rng(0)
    inputs = [graph.tensors[index] for index in graph.inputs]
    data = [
        rng.integers(0, 8, (8, *t.shape)) if t.type == "int32" else rng.normal(size=(8, *t.shape))
        for t in inputs
    ]
    for tensor, values in zip(inputs, data, strict=True):
        if "mask" in tensor.name:
            values[..., :8], values[..., 8:] = 0, -np.inf
    return tuple(values.astype(tensor.dtype) for tensor, values in zip(inputs, data, strict=True))


@functools.cache
def calibrated(name):
    model, family = rq.load(shared(name)), name.removeprefix("exports/").partition("_")[0]
    data = (
        tuple(np.load(shared(f"exports/{DATA[family]}.npz")).values())
        if family in DATA
        else samples_for(model)
    )
    return model, rq.calibrate(model, data), data


def first(outputs):
    return outputs[0] if isinstance(outputs, list) else outputs


@pytest.mark.parametrize("activations", ["int8", "int16", "dynamic", "float"])
@pytest.mark.parametrize("name", shared_files("exports/*_f32.tflite"))
def test_an_export_is_quantized_untouched(name, activations):
    model, calibration, data = calibrated(name)
    result, _ = quantize_and_report(model, calibration, activations=activations)
    assert_litert_agrees(result, [x[0].reshape(t.shape) for x, t in zip(data, model.inputs, strict=True)])
    assert serious_findings(result) == []
    assert sqnr_db(first(predict(model, data)), first(predict(result, data))) > 25
    assert not any(t.type == "float32" and t.data is not None and t.data.size > 1024 for t in result.tensors)


@pytest.mark.parametrize("name", ["bert", "bert_mask1000"])
def test_the_attention_mask_still_counts(name):
    model, calibration, (ids, mask) = calibrated(f"exports/{name}_f32.tflite")
    result, report = quantize_and_report(model, calibration)
    assert "SOFTMAX (node 33): handles masked scores" in report
    other = np.where(mask == 0, ids // 2 + 1, ids)
    assert (other != ids).any()
    np.testing.assert_array_equal(predict(result, (other, mask)), predict(result, (ids, mask)))


@pytest.mark.parametrize("name", ["float", "minus_inf"])
def test_padding_for_a_maximum_costs_nothing(name):
    data = np.load(shared("cases/pad-before-maxpool/data.npz"))["x"]

    def db(name):
        model = rq.load(shared(f"cases/pad-before-maxpool/{name}.tflite"))
        return sqnr_db(predict(model, data), predict(rq.quantize(model, rq.calibrate(model, data)), data))

    assert db(name) == pytest.approx(db("zero"), abs=0.1)


def test_finite_padding_takes_no_part_in_a_range(rng):
    net = Network(rng, (1, 4, 4, 2))
    sizes = net.constant(np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
    padded = net.op("PADV2", [net.x, sizes, net.floats(-1e4)], (1, 6, 6, 2))
    pool = {"filter_width": 3, "filter_height": 3, "stride_w": 1, "stride_h": 1, "padding": "VALID"}
    model, data = net.model([net.op("MAX_POOL_2D", [padded], (1, 4, 4, 2), **pool)]), net.samples()
    assert sqnr_db(predict(model, data), predict(rq.quantize(model, rq.calibrate(model, data)), data)) > 40


def block_with_outliers(rng):
    """Attention scores of an RMSNorm of x + FULLY_CONNECTED(x), one of whose channels is huge."""
    net = Network(rng, (1, 8, 256))
    weights = rng.standard_normal((256, 256)) / 16 * np.where(np.arange(256) == 0, 100, 1)[:, None]
    dense = net.op("FULLY_CONNECTED", [net.x, net.floats(weights), -1], name="dense", keep_num_dims=True)
    stream = net.op("ADD", [dense, net.x])
    square = net.op(
        "MEAN", [net.op("MUL", [stream, stream]), net.constant(np.int32([2]))], (1, 8, 1), keep_dims=True
    )
    normed = net.op("MUL", [stream, net.op("RSQRT", [net.op("ADD", [square, net.floats(1e-6)])])])
    gained = net.op("MUL", [normed, net.floats(np.arange(256) > 0)])
    model = net.model([net.op("BATCH_MATMUL", [gained, gained], (1, 8, 8), adj_y=True)])
    data = net.samples(16)
    return model, rq.calibrate(model, data), data


def test_norms_stay_in_float_and_outliers_get_int16(rng):
    model, calibration, data = block_with_outliers(rng)
    result, report = quantize_and_report(model, calibration)
    assert "compute in int16:\n  FULLY_CONNECTED (node 0): has outliers" in report
    assert all(f"{op} (node" in report for op in ("MEAN", "RSQRT", "ADD"))
    assert_litert_agrees(result, [data[0]])
    narrow = quantize_and_report(model, calibration, overrides={"FULLY_CONNECTED": "int8"})[0]
    assert narrow.tensor("dense").type == "int8"
    exact = predict(model, data)
    assert sqnr_db(exact, predict(result, data)) > max(sqnr_db(exact, predict(narrow, data)) + 6, 25)


@pytest.mark.parametrize("target", ["xnnpack", "builtin-arm64"])
def test_outliers_get_dynamic_layers_where_int16_is_slow(rng, target):
    model, calibration, data = block_with_outliers(rng)
    assert "target='xnnpack' makes these layers dynamic" in quantize_and_report(model, calibration)[1]
    result, report = quantize_and_report(model, calibration, target=target)
    assert "as they run:\n  FULLY_CONNECTED (node 0): has outliers" in report
    assert [result.tensors[index].type for index in result.nodes[0].inputs[:2]] == ["float32", "int8"]
    assert "int16" not in {tensor.type for tensor in result.tensors}
    assert sqnr_db(predict(model, data), rq.Interpreter(result, target).predict(data)) > 25


def weight_bytes(model):
    """Count each buffer of a saved model's matrices once."""
    tensors = (
        t for graph in rq.load(model.to_bytes()).subgraphs for t in graph.tensors if t.data is not None
    )
    return sum({t.data.ctypes.data: t.data.nbytes for t in tensors if t.data.ndim == 2}.values())


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_every_signature_is_quantized_and_shared_weights_are_stored_once(is_calibrated):
    model, calibration, _ = calibrated("exports/llama_f32.tflite")
    data = samples_for(model, 1)
    if is_calibrated:
        calibration |= rq.calibrate(model, data, signature="decode")
    result, report = quantize_and_report(model, calibration, io="float")
    assert ("calibrate with signature='decode' too" in report) != is_calibrated
    decode = result.subgraphs[1]
    types = {decode.tensors[node.inputs[0]].type for node in decode.nodes if node.op == "FULLY_CONNECTED"}
    assert ("float32" in types) != is_calibrated
    assert weight_bytes(result) * 4 == weight_bytes(model)
    exact, ours = (rq.Interpreter(one).predict(data, signature="decode") for one in (model, result))
    logits = list(model.signatures[1].outputs).index("logits")
    assert sqnr_db(exact[logits], ours[logits]) > 22
    oracle.run(result.to_bytes(), [[x[0] for x in samples_for(model)]], "xnnpack")


def test_a_called_subgraph_is_quantized_between_float_ends(rng):
    body, main = Network(rng, (1, 4, 4, 4)), Network(rng, (1, 4, 4, 4))
    callee = body.model([body.conv(body.conv(body.x, 8, "RELU"), 4)]).subgraphs[0]
    y = main.op("STABLEHLO_COMPOSITE", [main.conv(main.x, 4)], decomposition_subgraph_index=1)
    model, data = Model((main.model([y]).subgraphs[0], callee)), main.samples()
    result, _ = quantize_and_report(model, rq.calibrate(model, data))
    assert [node.op for node in result.subgraphs[1].nodes] == ["QUANTIZE", "CONV_2D", "CONV_2D", "DEQUANTIZE"]
    assert sqnr_db(predict(model, data), predict(result, data)) > 28


@pytest.mark.parametrize("name", ["bert_dynamic_wi2c_afp32", "bert_dynamic_wi8c_hr_afp32", "llama_wi2c"])
def test_the_int2_and_zero_scale_files_of_other_quantizers_run(name):
    model = rq.load(shared(f"exports/{name}.tflite"))
    data = calibrated(f"exports/{name.partition('_')[0]}_f32.tflite")[2]
    inputs = [x[0].reshape(t.shape) for x, t in zip(data, model.inputs, strict=True)]
    theirs = oracle.run(model.to_bytes(), [inputs])[0]
    assert min(map(sqnr_db, theirs, rq.Interpreter(model).invoke(*inputs))) > 25  # a last bit may flip a code
    assert_litert_agrees(model, inputs)

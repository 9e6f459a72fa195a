"""`target=` and `format=`: only what the target runs rightly, and the versions that guard older runtimes."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._targets.registry import TARGETS
from support import oracle
from support.check import sqnr_db
from support.quantizing import CODES, Network, images, predict, quantize_and_report, serious_findings
from support.shared import shared

SHAPE = (1, 4, 4, 4)
STRIDES = {"stride_w": 1, "stride_h": 1}


@functools.cache
def calibrated(name):
    if name == "resnet8":
        model, data = rq.load(shared("corpus/models/resnet8_f32.tflite")), images("cifar10_test", 16, 1)[0]
    else:
        model, data = rq.load(shared("exports/unet_f32.tflite")), np.load(shared("exports/unet.npz"))["x"]
    return model, rq.calibrate(model, data), data[:4]


def troubled(report):
    """Return the part of a warning that lists what the target cannot run even in float."""
    return report.partition("even in float:")[2]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", ["resnet8", "unet"])
@pytest.mark.parametrize(
    "options",
    [
        *({"activations": type} for type in (*CODES, "dynamic", "float")),
        {"weight_bits": 4},
        {"weights": "per_tensor"},
    ],
    ids=lambda options: str(*options.values()),
)
def test_a_model_lints_clean_and_runs_without_a_warning_on_its_target(name, target, options):
    model, calibration, data = calibrated(name)
    result, report = quantize_and_report(model, calibration, target=target, **options)
    assert not troubled(report)
    assert serious_findings(result, target) == []
    reference = result.dequantized() if "weight_bits" in options else model
    exact = rq.Interpreter(reference, "litert").predict(data)
    assert sqnr_db(exact, rq.Interpreter(result, target).predict(data)) > 12


def test_what_the_target_lacks_stays_in_float_and_is_named():
    model, calibration, _ = calibrated("resnet8")
    with pytest.warns(rq.TargetWarning, match=r"ADD \(nodes 3, 7, 11\): no int8 form on luci"):
        result = rq.quantize(model, calibration, format="circle")
    assert result == quantize_and_report(model, calibration, target="luci")[0]
    assert model.inputs[0].shape_signature == (-1, 32, 32, 3)
    assert not any(tensor.shape_signature for tensor in result.tensors)


def test_a_form_that_the_target_lacks_gives_way_to_the_nearest(rng):
    net = Network(rng, SHAPE)
    model = net.model([net.dense(net.x, 6)])
    calibration = rq.calibrate(model, net.samples())
    with pytest.warns(rq.TargetWarning, match=r"on tflm:\n  FULLY_CONNECTED \(node 0\): int4 per tensor"):
        result = rq.quantize(model, calibration, target="tflm", weight_bits=4, weights="per_channel")
    assert (result.tensors[1].type, result.tensors[1].quantization.axis) == ("int4", None)


def test_circle_convolutions_have_a_scale_for_each_channel_in_int8(rng):
    net = Network(rng, SHAPE)
    model = net.model([net.conv(net.x, 6)])
    with pytest.warns(rq.TargetWarning, match="CONV_2D .*int8 per channel"):
        result = rq.quantize(model, rq.calibrate(model, net.samples()), format="circle", weights="per_tensor")
    assert result.tensors[1].quantization.scales.size == 6


def test_an_int16_sum_keeps_within_the_headroom_of_luci(rng):
    net = Network(rng, SHAPE)
    model = net.model([net.op("ADD", [net.x, net.op("MUL", [net.x, net.floats(-1 + 1e-5)])])])
    result = rq.quantize(model, rq.calibrate(model, net.samples()), format="circle", activations="int16")
    x, y = (tensor.quantization.scale for tensor in (*result.inputs, *result.outputs))
    assert 2 * x < 2**12 * y


def transposed_relu(rng):
    net = Network(rng, SHAPE)
    operands = [net.constant(np.array(SHAPE, np.int32)), net.floats(rng.standard_normal((4, 3, 3, 4))), net.x]
    y = net.op("TRANSPOSE_CONV", operands, SHAPE, fused_activation_function="RELU", **STRIDES)
    model, data = net.model([y]), net.samples()
    return model, rq.calibrate(model, data), data


@pytest.mark.parametrize("activations", ["uint8", "int16"])
def test_circle_has_the_activation_of_a_transposed_convolution_apart(rng, activations):
    model, calibration, data = transposed_relu(rng)
    result = rq.quantize(model, calibration, format="circle", activations=activations)
    assert [node.op for node in result.nodes] == ["TRANSPOSE_CONV", "RELU"]
    assert sqnr_db(predict(model, data), predict(result, data)) > 30


def test_an_int16_layer_without_a_bias_does_not_wrap_in_the_default_kernels():
    model = rq.load(shared("cases/int16-no-bias-overflow/float.tflite"))
    data = np.load(shared("cases/int16-no-bias-overflow/data.npz"))["x"]
    result = rq.quantize(model, rq.calibrate(model, data), activations="int16", io="float")
    (theirs,) = oracle.run(result.to_bytes(), [[data[:1]]], "xnnpack")[0]
    np.testing.assert_allclose(theirs, predict(model, data[:1]), rtol=0.01)


def test_the_worst_input_cannot_overflow_a_very_deep_layer(rng):
    net = Network(rng, (1, 80_000))
    model = net.model([net.op("FULLY_CONNECTED", [net.x, net.floats(np.ones((2, 80_000))), -1], (1, 2))])
    data = np.linspace(0, 1, 4, dtype=np.float32)[1:, None].repeat(80_000, axis=1)
    result = rq.quantize(model, rq.calibrate(model, data))
    assert 255 * result.tensors[1].data.sum(axis=1, dtype=np.int64).max() < 2**31
    np.testing.assert_allclose(predict(result, data), predict(model, data), rtol=0.02)


def oldest_runtime(model):
    return model.metadata["min_runtime_version"].rstrip(b"\0").decode()


@pytest.mark.parametrize("name", ["resnet8", "vww_mobilenet", "mnist_resnet", "cifar10_cnn"])
def test_versions_are_those_that_tensorflow_writes(name):
    theirs = rq.load(shared(f"corpus/models/{name}_int8.tflite"))
    twin = theirs.dequantized()
    data = np.random.default_rng(0).random((2, *twin.inputs[0].shape), np.float32)
    ours = rq.load(rq.quantize(twin, rq.calibrate(twin, data), weights="per_tensor_dense").to_bytes())
    assert {(n.op, n.version) for n in ours.nodes} <= {(n.op, n.version) for n in theirs.nodes}


def test_dense_layers_for_hexagon_are_offloaded_unless_asked_per_channel():
    model, calibration, _ = calibrated("resnet8")
    for weights, left in ((None, []), ("per_channel", ["FULLY_CONNECTED", "SOFTMAX"])):
        quantized = rq.quantize(model, calibration, target="hexagon", weights=weights)
        assert list(rq.Interpreter(quantized, "hexagon").offload.query("not offloaded")["op"]) == left


def test_the_oldest_runtime_follows_the_forms():
    model, calibration, _ = calibrated("resnet8")
    dense = rq.quantize(model, calibration, weights="per_tensor_dense")
    axes = {n.op: dense.tensors[n.inputs[1]].quantization.axis for n in dense.nodes if len(n.inputs) == 3}
    assert axes == {"CONV_2D": 0, "FULLY_CONNECTED": None}
    assert oldest_runtime(dense) == "1.14.0"
    assert oldest_runtime(rq.quantize(model, calibration)) == "2.10.0"
    assert (
        oldest_runtime(rq.quantize(model, calibration, weight_bits=4, weights="per_tensor_dense")) == "2.11.0"
    )
    assert oldest_runtime(rq.quantize(model, calibration, weight_bits=4)) == "2.19.0"
    assert oldest_runtime(rq.quantize(calibrated("unet")[0], activations="dynamic")) == "2.18.0"
    assert oldest_runtime(dense.dequantized()) == oldest_runtime(model) == "1.5.0"


def test_a_feature_keeps_its_version_through_quantizing_and_back(rng):
    model, calibration, _ = transposed_relu(rng)
    result = rq.quantize(
        replace(model, metadata={"CONVERSION_METADATA": b"?"}), calibration, activations="int16"
    )
    assert [one.nodes[0].version for one in (result, result.dequantized())] == [4, 4]
    assert (list(result.metadata), oldest_runtime(result)) == (["min_runtime_version"], "2.13.0")
    unet = quantize_and_report(*calibrated("unet")[:2])[0]
    assert [
        [n.version for n in one.nodes if n.op == "CONV_2D"][-1] for one in (unet, unet.dequantized())
    ] == [6, 6]


def test_a_node_that_is_given_up_leaves_the_output_its_type(rng):
    net = Network(rng, (1, 1000))
    model, data = net.model([net.op("SOFTMAX", [net.dense(net.x, 1000)], beta=1.0)]), net.samples()
    calibration = rq.calibrate(model, data)
    with pytest.warns(rq.TargetWarning, match="SOFTMAX .*aborts"):
        result = rq.quantize(model, calibration)
    whole = rq.quantize(model, calibration, target="xnnpack")
    assert [node.op for node in result.nodes] == ["FULLY_CONNECTED", "DEQUANTIZE", "SOFTMAX", "QUANTIZE"]
    assert result.outputs == whole.outputs

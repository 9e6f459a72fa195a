"""Every public float model, quantized and then run by LiteRT; and accuracy against TensorFlow's quantizer."""

import functools

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import sqnr_db
from support.quantizing import (
    CODES,
    assert_litert_agrees,
    images,
    predict,
    quantize_and_report,
    serious_findings,
)
from support.shared import shared, shared_files

FLOAT_MODELS = shared_files(
    *(f"corpus/models/*_{kind}.tflite" for kind in ("f32", "f16", "hybrid", "weight_only")),
    "corpus/models/single_op/*_blockwise.tflite",
    "bench/*_float32.tflite",
)
HEAVY = ("style_transfer", "esrgan", "yolox", "unet_person", "conformer")
# No runtime's reference kernels have its transposed convolution, which is a custom operator.
CUSTOM = "corpus/models/selfie_segmentation_f16.tflite"


@functools.lru_cache(maxsize=1)
def calibrated(name):
    model, rng = rq.load(shared(name)), np.random.default_rng(0)
    data = tuple(
        rng.random((2, *t.shape), np.float32)
        if t.type == "float32"
        else rng.integers(0, 2, (2, *t.shape), t.dtype)
        for t in model.inputs
    )
    return model, rq.calibrate(model, data, stream=False), [x[0] for x in data]


@pytest.mark.parametrize("activations", ["int8", "int16", pytest.param("uint8", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * any(part in name for part in HEAVY))
        for name in FLOAT_MODELS
        if name != CUSTOM
    ],
)
def test_litert_runs_a_quantized_model_as_we_do(name, activations):
    model, calibration, sample = calibrated(name)
    result, report = quantize_and_report(model, calibration, activations=activations)
    assert_litert_agrees(result, sample)

    assert [t.name for t in result.tensors[: len(model.tensors)]] == [t.name for t in model.tensors]
    assert result.signatures == model.signatures
    kept = model.metadata.keys() - {"min_runtime_version", "CONVERSION_METADATA"}
    assert all(result.metadata[name] == model.metadata[name] for name in kept)
    assert serious_findings(result) == []
    for node in result.nodes:
        types = {result.tensors[i].type for i in node.inputs + node.outputs if i >= 0}
        if "float32" in types and node.op not in ("QUANTIZE", "DEQUANTIZE", "SHAPE"):
            assert node.op in report
        assert node.op not in ("CONV_2D", "DEPTHWISE_CONV_2D") or activations in types


@pytest.mark.filterwarnings("ignore:.*no working Convolution2DTransposeBias")
def test_a_custom_operator_stays_in_float():
    model, calibration, sample = calibrated(CUSTOM)
    result, report = quantize_and_report(model, calibration, io="float")
    assert "Convolution2DTransposeBias" in report
    (mask,) = oracle.run(result.to_bytes(), [sample], "xnnpack")[0]
    assert np.abs(mask - rq.Interpreter(result, "xnnpack").invoke(*sample)[0]).max() <= 1 / 256


@pytest.mark.parametrize("activations", CODES)
@pytest.mark.parametrize("name", ["speech_cnn_f32", "digits_cnn_f32", "depthwise_f32", "transpose_conv_f32"])
def test_a_circle_model_stays_close_to_float_on_luci(name, activations):
    model, calibration, sample = calibrated(f"corpus/circle/{name}.circle")
    result = rq.load(quantize_and_report(model, calibration, activations=activations)[0].to_bytes())
    assert result.format == "circle"
    assert sqnr_db(predict(model, tuple(sample)), predict(result, tuple(sample))) > 25


@pytest.mark.parametrize(
    ("name", "data", "divisor", "tensorflow_db"),
    [
        ("resnet8", "cifar10", 1, 22.3),
        ("cifar10_cnn", "cifar10", 255, 32.5),
        ("mnist_resnet", "mnist", 255, 36.7),
    ],
)
def test_accuracy_is_level_with_tensorflows_quantizer(name, data, divisor, tensorflow_db):
    model = rq.load(shared(f"corpus/models/{name}_f32.tflite"))
    calibration = rq.calibrate(model, images(f"{data}_calibration", 500, divisor)[0])
    x, y = images(f"{data}_test", 1000, divisor)
    exact, default = predict(model, x), predict(rq.quantize(model, calibration), x)
    assert calibration.outliers() == []
    assert sqnr_db(exact, default) > tensorflow_db - 1
    assert abs(np.mean(exact.argmax(1) == y) - np.mean(default.argmax(1) == y)) <= 0.015
    assert sqnr_db(exact, predict(rq.quantize(model, calibration, ranges="mse"), x)) > tensorflow_db

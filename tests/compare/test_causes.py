"""Situations that users have reported get the right cause, and a remedy that works when it is applied."""

import json

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.perceptron import build, digits, trained_layers
from support.shared import shared


def case(name):
    models = (rq.load(shared(f"cases/{name}/{stem}.tflite")) for stem in ("float", "int8"))
    return *models, np.load(shared(f"cases/{name}/data.npz"))["x"]


def sqnr(float_model, model, x):
    expected, actual = (rq.Interpreter(one).predict(x) for one in (float_model, model))
    with np.errstate(divide="ignore"):
        return 10 * np.log10(np.square(expected).sum() / np.square(actual - expected).sum())


def gain(finding, float_model, model, x):
    """Return the dB that applying the finding's settings gains."""
    cured = rq.quantize(float_model, rq.calibrate(float_model, x), **finding.settings)
    return sqnr(float_model, cured, x) - sqnr(float_model, model, x)


@pytest.mark.parametrize(
    ("name", "cause", "severity"),
    [
        ("qat-retrained-weights", "weights-differ", "warning"),
        ("range-starts-at-zero", "clipping", "error"),
        ("pad-before-maxpool", "masked-range", "error"),
    ],
)
def test_reported_cases(name, cause, severity):
    (finding,) = rq.compare(*case(name)).findings
    assert (finding.cause, finding.severity) == (cause, severity)
    assert finding.recovered > 0.95
    assert gain(finding, *case(name)) > 10


def test_equalize_is_not_offered_for_an_input():
    float_model = rq.load(shared("cases/equalize-remedy-no-effect/float.tflite"))
    x = np.load(shared("cases/equalize-remedy-no-effect/data.npz"))["x"]
    model = rq.quantize(float_model, rq.calibrate(float_model, x))
    (finding,) = rq.compare(float_model, model, x).findings
    assert finding.cause == "outlier-channel"
    assert "equalize" not in finding.remedy
    assert gain(finding, float_model, model, x) > 20


@pytest.mark.parametrize("bits", [8, 16])
def test_a_lost_attention_mask(bits):
    models = [shared(f"exports/bert_{kind}.tflite") for kind in ("f32", f"static_wi8_ai{bits}")]
    compared = rq.compare(*models, dict(np.load(shared("exports/bert_data.npz")))).findings[0]
    for finding in (compared, rq.lint(models[1])[0]):
        assert (finding.cause, finding.severity) == ("ignored-input", "error")
        assert "'attention_mask'" in finding.message
    assert compared.settings["activations"] == f"int{bits}"


def attention(quantized):
    """SOFTMAX of eight scores, of which the last two are masked by -1000."""
    builder, mask = Builder(), np.float32([[0] * 6 + [-1000] * 2])

    def tensor(add, name, scale, zero_point):
        quantization = rq.Quantization(scale, zero_point) if quantized else None
        return add("int8" if quantized else "float32", [1, 8], quantization, name=name)

    x, masked = tensor(builder.input, "x", 1 / 32, 0), tensor(builder.tensor, "masked", 4, 126)
    y = tensor(builder.tensor, "y", 1 / 256, -128)
    added = builder.constant(np.int8(mask / 8), rq.Quantization(8)) if quantized else builder.constant(mask)
    builder.node("ADD", [x, added], [masked])
    builder.node("SOFTMAX", [masked], [y], beta=1.0)
    return builder.model([y])


def test_a_range_spent_on_a_mask(rng):
    report = rq.compare(attention(False), attention(True), np.float32(rng.standard_normal((50, 8))))
    (finding,) = report.findings
    row = report.layers.set_index("name").loc["masked"]
    assert (finding.cause, finding.tensor) == ("masked-range", row.tensor)
    assert f"spans {row.reference_min:.4g} to {row.reference_max:.4g}" in finding.message


def rms_norm(x=None):
    """x / sqrt(mean(x^2) + epsilon): in float, or in int8 with the ranges that `x` gives."""
    values = np.ones((1, 16)) if x is None else x
    builder = Builder()

    def tensor(values, add=builder.tensor):
        low, high = min(values.min(), 0), values.max()
        scale = (high - low) / 255
        quantization = None if x is None else rq.Quantization(scale, round(-128 - low / scale))
        return add(
            "float32" if x is None else "int8",
            [1, values.shape[1]],
            quantization,
            name=f"t{len(builder.tensors)}",
        )

    variance = np.square(values).mean(axis=1, keepdims=True)
    source = tensor(values, builder.input)
    squares, mean, root, y = map(
        tensor, (np.square(values), variance, variance**-0.5, values * variance**-0.5)
    )
    builder.node("MUL", [source, source], [squares])
    builder.node("MEAN", [squares, builder.constant(np.int32([1]))], [mean], keep_dims=True)
    builder.node("RSQRT", [mean], [root])
    builder.node("MUL", [source, root], [y])
    return builder.model([y])


@pytest.mark.filterwarnings("ignore:these operators stay in float")
def test_damage_in_a_normalization(rng):
    x = np.float32(rng.standard_normal((100, 16)) * np.where(np.arange(100) % 10, 1, 9)[:, None])
    first = rq.compare(rms_norm(), rms_norm(x), x).findings[0]
    assert first.cause == "normalization"
    assert "nodes 0 to 3" in first.message
    assert gain(first, rms_norm(), rms_norm(x), x) > 10


def padded(amounts):
    builder = Builder()
    x, wide = builder.input("float32", [1, 6], name="x"), builder.tensor("float32", [1, 8], name="wide")
    builder.node("PAD", [x, builder.constant(np.int32([[0, 0], amounts]))], [wide])
    return builder.model([wide])


def test_a_wrong_pad(rng):
    (finding,) = rq.compare(padded([1, 1]), padded([2, 0]), np.float32(rng.standard_normal((20, 6)))).findings
    assert (finding.cause, finding.node, finding.recovered, finding.settings) == (
        "options-differ",
        0,
        1,
        None,
    )
    assert "[0, 0, 2, 0] as input 1, not [0, 0, 1, 1]" in finding.message


@pytest.mark.parametrize("options", [{"bias_correction": True}, {"weight_bits": 4, "bias_correction": True}])
def test_what_a_quantizer_does_on_purpose_is_not_another_network(options):
    sample = rq.samples.digits()
    model = rq.quantize(sample.float_model, rq.calibrate(sample.float_model, sample.calibration), **options)
    assert {finding.cause for finding in rq.compare(sample.float_model, model, sample.x).findings} <= {
        "weight-precision"
    }


@pytest.mark.parametrize("per_channel", [False, True])
def test_per_channel_is_offered_only_for_weights_that_are_not(per_channel):
    layers, (x, _, calibration) = trained_layers(), digits()
    layers[0][0][3, 0] = 60  # the first pixel is always 0
    models = build(layers), build(layers, calibration, per_channel=per_channel)
    (finding,) = rq.compare(*models, x).findings
    assert ("per_channel" in finding.remedy) != per_channel
    assert gain(finding, *models, x) > 3


@pytest.mark.parametrize(
    "settings",
    [
        {"activations": "int16"},
        pytest.param(  # luci cannot take the MEAN in uint8
            {"activations": "uint8", "format": "circle"},
            marks=pytest.mark.filterwarnings("ignore:these operators stay in float"),
        ),
        {"activations": "uint8", "weights": "per_tensor", "io": "float"},
        {"activations": "int8", "weight_bits": 4, "overrides": {"SOFTMAX": "float"}},
    ],
)
@pytest.mark.filterwarnings("ignore:input .* represents")
def test_settings_keep_what_the_candidate_had(settings):
    sample = rq.samples.digits()
    dark = rq.quantize(
        sample.float_model, rq.calibrate(sample.float_model, sample.calibration / 16), **settings
    )
    first = rq.compare(sample.float_model, dark, sample.x[:100]).findings[0]
    cured = rq.quantize(
        sample.float_model, rq.calibrate(sample.float_model, sample.calibration), **first.settings
    )
    assert first.settings.keys() >= settings.keys()
    assert [(t.type, t.name) for t in cured.tensors] == [(t.type, t.name) for t in dark.tensors]


def test_settings_survive_json(tmp_path):
    float_model = rq.load(shared("cases/equalize-remedy-no-effect/float.tflite"))
    x = np.load(shared("cases/equalize-remedy-no-effect/data.npz"))["x"]
    calibration = rq.calibrate(float_model, x)
    report = rq.compare(float_model, rq.quantize(float_model, calibration), x)
    report.save(tmp_path / "report.json")
    (saved,) = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert (saved["severity"], saved["subgraph"]) == ("error", 0)
    expected = rq.quantize(float_model, calibration, **report.findings[0].settings)
    assert rq.quantize(float_model, calibration, **saved["settings"]) == expected

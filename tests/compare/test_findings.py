"""Each planted fault is named first, and healthy models have none."""

import json
import pickle

import numpy as np
import pytest

import requant as rq
from requant._compare.lifting import lifted
from requant._model import Builder
from support.perceptron import build, digits, rescale_channel, trained_layers
from support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore:input .* represents")


def causes(report):
    return [finding.cause for finding in report.findings]


def compared(layers, calibration=None, count=200, **options):
    x, _, usual = digits()
    quantized = build(layers, usual if calibration is None else calibration, **options)
    return rq.compare(build(layers, boxes=options.get("boxes", False)), quantized, x[:count])


@pytest.mark.parametrize("name", ["healthy_int8", "outlier_int8", "wide_range_int8", "clipped_int8"])
def test_converted_networks(name):
    cases = json.loads(shared("faults/cases.json").read_text())
    case, data = cases[name], np.load(shared("corpus/data/mnist_test.npz"))
    models = (shared(f"faults/{stem}.tflite") for stem in (case["float"], name))
    report = rq.compare(*models, data["x"][:1000] / 255, data["y"][:1000])
    assert report.accuracy.candidate == cases["top1"][name]
    assert causes(report) == ([case["cause"]] if case["cause"] else [])
    for finding in report.findings:
        assert (finding.tensor, finding.channel) == (case.get("tensor", 0), case.get("channel"))
        assert finding.recovered > 0.95
        assert finding.recovered_accuracy == pytest.approx(report.accuracy.drop, abs=0.1)


@pytest.mark.parametrize(
    ("name", "data", "divisor", "count"),
    [("resnet8", "cifar10", 1, 200), ("resnet_large", "cifar10", 1, 20), ("mnist_resnet", "mnist", 255, 500)],
)
def test_healthy_public_models(name, data, divisor, count):
    x = np.load(shared(f"corpus/data/{data}_test.npz"))["x"][:count] / divisor
    models = (shared(f"corpus/models/{name}_{kind}.tflite") for kind in ("f32", "int8"))
    assert rq.compare(*models, x).findings == []


@pytest.mark.parametrize("count", [1, 5, 500])
@pytest.mark.parametrize("type", ["int8", "int16"])
def test_healthy_network(count, type):
    findings = compared(trained_layers(), count=count, type=type).findings
    assert [(one.cause, one.severity) for one in findings] == ([("few-samples", "note")] if count < 8 else [])


@pytest.mark.parametrize(
    ("layer", "factor", "count"), [(0, 40, 200), (1, 40, 200), (1, 2000, 200), (0, 300, 8)]
)
def test_outlier_channel(layer, factor, count):
    report = compared(rescale_channel(trained_layers(), layer, 5, factor), count=count)
    (finding,) = report.findings
    tensor = report.candidate.tensor(f"dense{layer}").index
    assert (finding.cause, finding.tensor, finding.channel, finding.node) == (
        "outlier-channel",
        tensor,
        5,
        layer,
    )
    assert f'overrides={{{report.reference.tensor(f"dense{layer}").index}: "float"}}' in finding.remedy


def test_an_outlier_that_does_no_harm_is_not_a_finding():
    assert compared(rescale_channel(trained_layers(), 0, 5, 40), type="int16").findings == []


def test_a_model_alone_shows_its_outlier():
    x, _, calibration = digits()
    model = build(rescale_channel(trained_layers(), 0, 5, 200), calibration)
    assert causes(rq.compare(model, x)) == ["outlier-channel"]


@pytest.mark.parametrize("factor", [16, 255])
def test_one_unscaled_sample_is_one_finding_that_names_the_input(factor):
    calibration = digits()[2].copy()
    calibration[7] *= factor
    (finding,) = compared(trained_layers(), calibration).findings
    assert (finding.cause, finding.tensor, finding.node) == ("range-too-wide", 0, None)
    assert len(finding.tensors) == 4


@pytest.mark.parametrize("divisor", [2, 16])
def test_clipping(divisor):
    first = compared(trained_layers(), digits()[2] / divisor).findings[0]
    assert (first.cause, first.tensor) == ("clipping", 0)


def test_scores_joined_with_boxes():
    report = compared(trained_layers(), boxes=True)
    assert report.layers.sqnr_db.iloc[-1] > 35  # the tensor as a whole looks healthy
    (finding,) = report.findings
    assert (finding.cause, finding.tensor) == ("mismatched-join", report.candidate.tensor("joined").index)


def test_weights_of_three_bits():
    assert causes(compared(trained_layers(), weight_limit=3)) == ["weight-precision"]


@pytest.mark.parametrize("per_channel", [False, True])
def test_one_huge_weight(per_channel):
    layers = trained_layers()
    layers[0][0][3, 0] = 60  # the first pixel is always 0
    (finding,) = compared(layers, per_channel=per_channel).findings
    assert (finding.cause, finding.node) == ("weight-precision", 0)


def test_saturated_bias():
    layers = trained_layers()
    layers[1][0][9] *= 1e-9
    layers[1][1][9] = 1.5
    (finding,) = compared(layers).findings
    assert (finding.cause, finding.node, finding.channel) == ("saturated-bias", 1, 9)


def test_two_grave_faults_do_not_hide_each_other():
    layers = rescale_channel(trained_layers(), 1, 5, 2000)
    layers[0][0][3, 0] = 500
    assert set(causes(compared(layers, per_channel=False))) >= {"outlier-channel", "weight-precision"}


def test_the_remedies_work():
    x, _, calibration = digits()
    unscaled = np.vstack([calibration, 255 * calibration[:1]])
    layers, uneven = trained_layers(), rescale_channel(trained_layers(), 0, 5, 300)
    for model, samples, option, value in (
        (build(uneven), calibration, "equalize", True),
        (build(uneven), calibration, "overrides", {3: "float"}),
        (build(layers), unscaled, "ranges", "percentile:99"),
    ):
        ranges = rq.calibrate(model, samples)
        before, after = (rq.compare(model, rq.quantize(model, ranges, **o), x) for o in ({}, {option: value}))
        assert f"{option}={value!r}".replace("'", '"') in before.findings[0].remedy
        assert before.accuracy.agreement < 0.8
        assert after.accuracy.agreement > 0.98
        assert after.findings == []


def test_findings_survive_an_iterator_and_a_pickle():
    x, y, calibration = digits()
    layers = rescale_channel(trained_layers(), 0, 5, 300)
    batches = ((x[i : i + 50], y[i : i + 50]) for i in range(0, len(x), 50))
    report = rq.compare(
        build(layers), build(layers, calibration), batches, metric=lambda p, y: p.argmax(1) == y
    )
    copy = pickle.loads(pickle.dumps(report))
    assert causes(copy) == ["outlier-channel"]
    assert copy.layers.equals(report.layers)
    assert "outlier-channel" in repr(copy)
    with pytest.raises(AssertionError, match=r"(?s)dropped by more than 0.01.*outlier-channel"):
        copy.require(max_drop=0.01)


def test_a_node_that_calls_a_subgraph_keeps_its_types_when_its_tensors_are_held():
    quantization = rq.Quantization(0.5, 0)
    main, callee = Builder(), Builder()
    x, y = main.input("int8", [1, 4], quantization), main.tensor("int8", [1, 4], quantization)
    main.node("STABLEHLO_COMPOSITE", [x], [y], name="double", decomposition_subgraph_index=1)
    a, b = callee.input("int8", [1, 4], quantization), callee.tensor("int8", [1, 4], quantization)
    callee.node("ADD", [a, a], [b])
    model = rq.Model((main.subgraph([y]), callee.subgraph([b])))
    variant = rq.Interpreter(lifted(model, model.dequantized(), {x, y}, {}))
    np.testing.assert_array_equal(variant.predict(np.float32([[-1, 0, 0.5, 3]])), [[-2, 0, 1, 6]])


def test_holding_everything_gives_the_twin_and_nothing_the_model():
    sample = rq.samples.digits()
    model, twin = sample.int8_model, sample.int8_model.dequantized()
    for held, expected in ((set(range(len(model.tensors))), twin), (set(), model)):
        variant = rq.Interpreter(lifted(model, twin, held, {}))
        np.testing.assert_array_equal(variant.predict(sample.x), rq.Interpreter(expected).predict(sample.x))

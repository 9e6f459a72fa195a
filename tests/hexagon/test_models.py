"""Real models under the Hexagon target."""

import numpy as np
import pytest

import requant as rq
from support.graphs import random_values
from support.hexagon_nn import interface_library
from support.shared import shared, shared_files

pytestmark = pytest.mark.filterwarnings("ignore:.*Hexagon delegate")

RESNET = "corpus/models/resnet8_int8.tflite"
MOBILENET = "corpus/models/mobilenet_v2_224_uint8.tflite"
UNET = "bench/unet_int8.tflite"
CNNS = [
    RESNET,
    "corpus/models/vww_mobilenet_int8.tflite",
    "corpus/models/kws_dscnn_int8.tflite",
    MOBILENET,
    UNET,
]
EIGHT_BIT = shared_files("bench/*int8.tflite", "corpus/models/**/*int8.tflite", "corpus/circle/*int8.circle")


@pytest.mark.parametrize("name", [MOBILENET, RESNET])
def test_model_is_offloaded_whole(name):
    table = rq.Interpreter(shared(name), "hexagon").offload
    assert table.offloaded.all()
    assert set(table.partition) == {0}
    assert table.hazard.isna().all()


def test_resnet_stays_within_a_point_of_its_cpu_accuracy():
    with np.load(shared("corpus/data/cifar10_test.npz")) as data:
        images, labels = data["x"].astype(np.float32), data["y"]
    cpu, dsp = (
        np.mean(rq.Interpreter(shared(RESNET), target).predict(images).argmax(1) == labels)
        for target in ("litert", "hexagon")
    )
    assert cpu > 0.85
    assert abs(dsp - cpu) <= 0.01


@pytest.mark.parametrize(
    ("name", "node", "cause"),
    [
        ("deeplabv3_dm05_uint8", 71, "int64"),
        ("keyword_svdf_int8", 13, "int16"),
        ("movenet_lightning_int8", 12, "1/1024"),
    ],
)
def test_lint_finds_the_hazards_of_published_models(name, node, cause):
    findings = rq.lint(shared(f"corpus/models/{name}.tflite"), "hexagon")
    assert any((f.cause, f.node) == ("hexagon-hazard", node) and cause in f.message for f in findings)


def test_unet_is_split_around_its_dilated_convolution_with_three_relus_flagged():
    with pytest.warns(rq.TargetWarning, match="RELU"):
        table = rq.Interpreter(shared(UNET), "hexagon").offload
    (refused,) = table[~table.offloaded].itertuples()
    assert refused.op == "CONV_2D"
    assert "dilation" in refused.reason
    assert set(table.partition[: refused.node]) == {0}
    assert set(table.partition[refused.node + 1 :]) == {1}
    assert table.op[table.hazard.notna()].tolist() == ["RELU"] * 3


@pytest.mark.parametrize("name", CNNS)
def test_every_driver_gives_the_same_bytes(rng, name):
    model = rq.load(shared(name))
    x = random_values(rng, model.inputs[0])
    expected = rq.Interpreter(model, "hexagon").invoke(x)
    for device in ("emulator", interface_library()):
        np.testing.assert_equal(rq.Interpreter(model, rq.Hexagon(device)).invoke(x), expected)


@pytest.mark.filterwarnings("ignore:.*(whatever axis|ignores the zero points|without intermediates)")
@pytest.mark.parametrize("name", EIGHT_BIT)
def test_model_runs_traced_or_not_with_a_reason_for_each_cpu_node(rng, name):
    net = rq.Interpreter(shared(name), "hexagon")
    inputs = [random_values(rng, x) for x in net.model.inputs]
    if "rsqrt" in name:
        inputs = [x.clip(min=100) for x in inputs]
    outputs = net.invoke(*inputs)
    table = net.offload
    assert table.reason.astype(bool).equals(~table.offloaded)

    net.reset()
    trace = net.trace(*inputs)
    traced = [trace[y.index] for y in net.model.outputs]
    np.testing.assert_equal([y.codes if isinstance(y, rq.QArray) else y for y in traced], outputs)

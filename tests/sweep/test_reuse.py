"""The short cuts of a search give what quantizing and running each whole model does."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from requant._quantize.probe import Probes
from requant._quantize.quantizer import Quantizer
from requant._sweep import checkpoints
from support.graphs import random_values
from support.searching import dense_chain, digits
from support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore::requant.TargetWarning")  # of what stays in float

CASES = [
    ("corpus/models/resnet8_f32.tflite", {}),
    ("corpus/models/resnet8_f32.tflite", {"target": "xnnpack", "io": "float", "equalize": True}),
    ("corpus/models/mnist_resnet_f32.tflite", {"target": "luci", "activations": "uint8"}),
    ("corpus/models/mnist_cnn_f32.tflite", {"target": "hexagon"}),
    (
        "corpus/models/mnist_cnn_f32.tflite",
        {"activations": "dynamic", "weight_bits": 4, "weights": "block:32"},
    ),
    ("corpus/models/mnist_lstm_f32.tflite", {}),
    ("exports/maxpool_f32.tflite", {}),
]


def sqnr(expected, actual):
    pairs = zip(
        *(part if isinstance(part, tuple | list) else [part] for part in (expected, actual)), strict=True
    )
    with np.errstate(divide="ignore"):
        return min(
            10 * np.log10(np.square(a, dtype=float).sum() / np.square(a.astype(float) - b).sum())
            for a, b in pairs
        )


@pytest.mark.parametrize(("name", "options"), CASES)
def test_each_row_is_that_of_the_whole_models(name, options, rng):
    model = rq.load(shared(name))
    x = np.stack([random_values(rng, model.inputs[0]) for _ in range(3)])
    calibration = rq.calibrate(model, x, stream=False)
    table = rq.sensitivity(model, calibration, x, stream=False, **options)
    assert len(table) and table["error"].isna().all()

    def outputs(variant, target=None):
        return rq.Interpreter(variant, target).predict(x, stream=False)

    quantizer, expected = Quantizer(model, calibration), outputs(model)
    plan = quantizer.plan(**options)
    probes = Probes(plan, quantizer.round_weights(plan))
    for row in table.iloc[:: len(table) // 12 + 1].itertuples():
        lifted = quantizer.convert(**options, overrides={row.tensor: "float"}).model
        assert row.except_size_bytes == len(lifted.to_bytes())
        assert row.except_sqnr_db == pytest.approx(sqnr(expected, outputs(lifted, options.get("target"))))
        assert row.only_sqnr_db == pytest.approx(sqnr(expected, outputs(probes.rounding([row.tensor]))))


def test_an_input_that_nothing_reads_has_no_row(rng):
    builder = Builder()
    _, x, y = (
        builder.input("float32", (1, 4)),
        builder.input("float32", (1, 4)),
        builder.tensor("float32", (1, 4)),
    )
    builder.node("TANH", [x], [y])
    model, data = builder.model([y]), tuple(rng.standard_normal((2, 5, 4)).astype(np.float32))
    assert set(rq.sensitivity(model, rq.calibrate(model, data), data)["tensor"]) == {x, y}


@pytest.mark.parametrize("room", [0, 200_000])
def test_little_memory_changes_nothing(room, monkeypatch):
    expected = rq.sensitivity(*digits())
    monkeypatch.setattr(checkpoints, "MEMORY_BYTES", room)
    assert rq.sensitivity(*digits()).equals(expected)


def test_a_longer_chain_takes_no_more_passes_of_the_quantizer(rng, monkeypatch):
    plans, plan = [], Quantizer.plan
    monkeypatch.setattr(Quantizer, "plan", lambda *given, **more: plans.append(1) or plan(*given, **more))
    x, counts = rng.standard_normal((4, 4)).astype(np.float32), []
    for layers in (12, 24):
        model = dense_chain(layers, 4, rng)
        assert len(rq.sensitivity(model, rq.calibrate(model, x), x)) == 2 * layers + 1
        counts.append(len(plans) - sum(counts))
    assert counts[0] == counts[1] < 15

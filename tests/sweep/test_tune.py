"""`sensitivity` finds planted faults, and `tune` cures them."""

import numpy as np
import pytest

import requant as rq
from support.searching import digits, hits
from support.shared import shared

OUTLIER_TENSOR = 11


def faulty(name, spoil_sample=False):
    """Return a float model of the planted faults, its calibration, samples and labels."""
    model = rq.load(shared(f"faults/{name}_f32.tflite"))
    seen, test = (np.load(shared(f"corpus/data/mnist_{part}.npz")) for part in ("calibration", "test"))
    samples = seen["x"][:200] / 255
    if spoil_sample:
        samples[57] *= 255
    return model, rq.calibrate(model, samples), test["x"][:1000] / 255, test["y"][:1000]


def top1(model, x, y):
    return hits(rq.Interpreter(model).predict(x), y).mean()


def activation_types(model):
    return {model.tensors[index].type for node in model.nodes for index in node.outputs}


def test_sensitivity_finds_the_outlier_in_both_directions():
    model, calibration, x, y = faulty("outlier")
    table = rq.sensitivity(model, calibration, x[:200], y[:200])
    worst = table.iloc[0]
    assert (worst["tensor"], worst["kind"], worst["op"]) == (OUTLIER_TENSOR, "activation", "CONV_2D")
    assert table["except_sqnr_db"].idxmax() == 0
    assert worst["only_drop"] > 0.3 and table.attrs["quantized"]["drop"] > 0.5
    lifted = rq.quantize(model, calibration, overrides={OUTLIER_TENSOR: "float"})
    assert worst["except_accuracy"] == top1(lifted, x[:200], y[:200]) > 0.9
    assert worst["except_size_bytes"] == len(lifted.to_bytes())
    activations = {model.inputs[0].index, *(node.outputs[0] for node in model.nodes)}
    weights = {node.inputs[1] for node in model.nodes if node.op in ("CONV_2D", "FULLY_CONNECTED")}
    assert table.groupby("kind")["tensor"].agg(set).to_dict() == {
        "activation": activations,
        "weights": weights,
    }


def test_only_the_input_rounded_is_the_float_model_on_rounded_samples():
    model, calibration, x, _ = digits()
    (row,) = rq.sensitivity(model, calibration, x, tensors=[model.inputs[0].name]).itertuples()
    scale = rq.quantize(model, calibration).inputs[0].quantization.scale
    net = rq.Interpreter(model)
    expected, actual = net.predict(x), net.predict(np.floor(x / np.float32(scale) + 0.5) * scale)
    sqnr = 10 * np.log10(np.square(expected).sum() / np.square(actual - expected).sum())
    assert row.only_sqnr_db == pytest.approx(sqnr, abs=0.01) and np.isnan(row.only_drop)


@pytest.mark.filterwarnings("ignore:.*only a sliver")
@pytest.mark.parametrize(("name", "spoil_sample"), [("outlier", False), ("healthy", True), ("outlier", True)])
def test_tune_recovers_in_eight_bits(name, spoil_sample):
    model, calibration, x, y = faulty(name, spoil_sample)
    assert top1(rq.quantize(model, calibration), x, y) < 0.5
    tuned = rq.tune(model, calibration, x, y, max_drop=0.005)
    assert tuned.met and top1(tuned.model, x, y) >= top1(model, x, y) - 0.01
    assert activation_types(tuned.model) == {"int8"}
    assert {tensor.type for tensor in tuned.model.tensors} == {"int8", "int32"}
    assert tuned.dropped_samples == (57,) * spoil_sample
    assert rq.quantize(model, tuned.calibration, **tuned.settings) == tuned.model
    assert tuned.trials["chosen"].sum() == 1 and tuned.trials["overrides"].isna().all()


def test_tune_lifts_little_when_it_may_not_equalize():
    model, calibration, x, y = faulty("outlier")
    tuned = rq.tune(model, calibration, x, y, max_drop=0.005, equalize=False)
    assert tuned.met and not tuned.trials["equalize"].any()
    assert OUTLIER_TENSOR in tuned.settings["overrides"] and len(tuned.settings["overrides"]) <= 2
    assert tuned.model.inputs[0].type == tuned.model.outputs[0].type == "int8"


def test_tune_prefers_int16_to_float():
    model, calibration, x, y = faulty("healthy")
    tuned = rq.tune(model, calibration, x, y, max_drop=0, ranges="minmax", bias_correction=False)
    assert set(tuned.settings["overrides"].values()) == {"int16"}


def test_the_held_out_samples_only_judge():
    model, calibration, x, y = digits()
    tuned = rq.tune(model, calibration, x, y, holdout=0.3)
    held = tuned.held_out
    assert tuned.accuracy.samples == len(held) == 150
    assert tuned.accuracy.candidate == top1(tuned.model, x[held], y[held])
    assert tuned.accuracy.reference == top1(model, x[held], y[held])
    x, y = x.copy(), y.copy()
    x[held], y[held] = 0.5, 0
    again = rq.tune(model, calibration, x, y, holdout=0.3)
    assert again.model == tuned.model and again.trials.equals(tuned.trials)


@pytest.mark.parametrize("options", [{"max_drop": -0.5}, {"equalize": False, "lift_to": ()}])
def test_tune_says_when_the_budget_cannot_be_met(options):
    with pytest.warns(UserWarning, match="not met: no quantized model") as caught:
        tuned = rq.tune(*faulty("outlier"), **options)
    assert len(caught) == 1 and not tuned.met and "NOT met" in str(tuned)
    assert any(tensor.type == "int8" and tensor.data is not None for tensor in tuned.model.tensors)
    assert tuned.trials["sqnr_db"].max() - tuned.trials.query("chosen")["sqnr_db"].item() <= 0.2


def test_without_labels_the_budget_is_for_changed_classes():
    model, calibration, x, _ = faulty("outlier")
    tuned = rq.tune(model, calibration, x, max_drop=0.01)
    assert tuned.met and tuned.accuracy.agreement >= 0.99 and tuned.accuracy.drop is None


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        ("tune", {"max_drop": float("nan")}, ValueError, "NaN"),
        ("tune", {"max_drop": "1%"}, TypeError, "max_drop must be a number"),
        ("tune", {"holdout": 1}, ValueError, "holdout"),
        ("tune", {"lift_to": ["int32"]}, ValueError, "int32"),
        ("tune", {"weights": "per_row"}, ValueError, "per_row"),
        ("tune", {"target": "abacus"}, ValueError, "abacus"),
        ("tune", {"budget": 1}, TypeError, "unknown option 'budget'"),
        ("sensitivity", {"range": "mse"}, TypeError, "unknown option 'range'"),
        ("sensitivity", {"tensors": ["absent"]}, ValueError, "'absent' matches no"),
    ],
)
def test_bad_arguments_raise(function, options, error, message):
    with pytest.raises(error, match=message):
        getattr(rq, function)(*digits(), **options)

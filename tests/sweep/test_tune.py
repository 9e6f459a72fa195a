"""`sensitivity` finds planted faults, and `tune` cures them."""

import json

import numpy as np
import pytest

import requant as rq
from support.searching import dense_chain, digits, hits
from support.shared import shared

OUTLIER_TENSOR = 11
PLAIN = {"ranges": "minmax", "bias_correction": False, "rounding": "nearest"}


def faulty(name, spoil_sample=False):
    """Return a float model of the planted faults, its calibration, samples and labels."""
    model = rq.load(shared(f"faults/{name}_f32.tflite"))
    seen, test = (np.load(shared(f"corpus/data/mnist_{part}.npz")) for part in ("calibration", "test"))
    samples = seen["x"][:200] / 255
    if spoil_sample:
        samples[57] *= 255
    return model, rq.calibrate(model, samples), test["x"][:1000] / 255, test["y"][:1000]


def resnet(name, count=1000):
    model = rq.load(shared(f"corpus/models/{name}_f32.tflite"))
    seen, test = (np.load(shared(f"corpus/data/cifar10_{part}.npz")) for part in ("calibration", "test"))
    return model, rq.calibrate(model, seen["x"]), test["x"][:count], test["y"][:count]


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
    tuned = rq.tune(model, calibration, x, y, max_drop=0.005, weight_bits=8)
    assert tuned.met and top1(tuned.model, x, y) >= top1(model, x, y) - 0.01
    assert activation_types(tuned.model) == {"int8"}
    assert {tensor.type for tensor in tuned.model.tensors} == {"int8", "int32"}
    assert tuned.dropped_samples == (57,) * spoil_sample
    assert rq.quantize(model, tuned.calibration, **tuned.settings) == tuned.model
    assert tuned.trials["chosen"].sum() == 1 and tuned.trials["overrides"].isna().all()


def test_tune_lifts_little_when_it_may_not_equalize():
    model, calibration, x, y = faulty("outlier")
    tuned = rq.tune(
        model, calibration, x, y, max_drop=0.005, equalize=False, rounding="nearest", weight_bits=8
    )
    assert tuned.met and not tuned.trials["equalize"].any()
    assert OUTLIER_TENSOR in tuned.settings["overrides"] and len(tuned.settings["overrides"]) <= 2
    assert tuned.model.inputs[0].type == tuned.model.outputs[0].type == "int8"


def test_tune_prefers_int16_to_float():
    model, calibration, x, y = faulty("healthy")
    tuned = rq.tune(model, calibration, x, y, max_drop=0, **PLAIN)
    assert set(tuned.settings["overrides"].values()) == {"int16"}


def bits_of(model):
    return {model.tensors[node.inputs[1]].type for node in model.nodes if len(node.inputs) == 3}


def reproduces(tuned, model):
    return rq.quantize(model, tuned.calibration, **tuned.settings).to_bytes() == tuned.model.to_bytes()


@pytest.mark.parametrize("lift_to", [["int16"], ["int16", "float"]])
def test_a_target_without_int16_gets_no_float_model_in_its_name(lift_to):
    model, calibration, x, _ = digits()
    budget = {"max_drop": None, "min_sqnr_db": 100, "lift_to": lift_to}
    with pytest.warns(UserWarning) as caught:
        tuned = rq.tune(model, calibration, x[:32], target="onert-micro", equalize=False, **budget, **PLAIN)
    assert not tuned.met and "is not met" in str(caught[-1].message)
    assert "int8" in activation_types(tuned.model)
    assert "int16" not in tuned.settings.get("overrides", {}).values()


def test_a_loose_budget_gets_4_bits_throughout(tmp_path):
    model, calibration, x, y = digits()
    tuned = rq.tune(model, calibration, x, y, max_drop=0.03)
    assert tuned.met and bits_of(tuned.model) == {"int4"} and tuned.settings["rounding"] == "gptq"
    assert tuned.size_bytes == len(tuned.model.to_bytes())
    assert f"size: {tuned.size_bytes:,} bytes" in str(tuned)
    tuned.calibration.save(tmp_path / "kept.npz")
    assert rq.quantize(model, rq.Calibration.load(tmp_path / "kept.npz"), **tuned.settings) == tuned.model


@pytest.mark.slow
def test_resnet_large_loses_a_third_of_its_size():
    model, calibration, x, y = resnet("resnet_large")
    tuned = rq.tune(model, calibration, x, y, max_drop=0.015)
    assert tuned.met and top1(tuned.model, x, y) >= top1(model, x, y) - 0.015
    assert tuned.size_bytes <= 0.7 * len(rq.quantize(model, calibration).to_bytes())


def test_an_sqnr_between_the_rungs_gets_both():
    model, calibration, x, _ = faulty("healthy")
    ends = rq.sweep(model, calibration, x, grid={"weight_bits": [4, 8]})
    least = ends["sqnr_db"].mean()
    fixed = PLAIN | {"equalize": False, "weights": "per_channel"}  # per tensor would be smaller than the mix
    tuned = rq.tune(model, calibration, x, max_drop=None, min_sqnr_db=least, **fixed)
    assert tuned.met and tuned.sqnr_db >= least and bits_of(tuned.model) == {"int4", "int8"}
    assert ends["size_bytes"][0] < tuned.size_bytes < ends["size_bytes"][1] and reproduces(tuned, model)


def tune_dense(width, rng, **options):
    model, x = dense_chain(3, width, rng), rng.standard_normal((200, width)).astype(np.float32)
    return model, rq.tune(model, rq.calibrate(model, x), x, max_drop=None, **options)


def test_narrow_layers_get_one_scale_each(rng):
    model, tuned = tune_dense(16, rng, min_sqnr_db=25)
    assert tuned.met and tuned.settings["weights"] == "per_tensor" and reproduces(tuned, model)
    assert tuned.size_bytes < len(rq.quantize(model, tuned.calibration, weight_bits=4).to_bytes())


def test_a_model_that_outgrows_the_float_one_is_said_to(rng):
    model, tuned = tune_dense(2, rng, min_sqnr_db=20)
    assert tuned.met and tuned.size_bytes > tuned.float_size_bytes == len(model.to_bytes())
    assert "LARGER than the float model" in str(tuned)


@pytest.mark.parametrize(("options", "has_float16"), [({}, True), ({"activations": "int8"}, False)])
def test_float16_weights_replace_a_larger_model_with_float_layers(options, has_float16):
    model = rq.load(shared("corpus/models/anomaly_autoencoder_f32.tflite"))
    x = np.load(shared("corpus/data/anomaly_normal_clip.npz"))["x"]
    calibration = rq.calibrate(model, x)
    tuned = rq.tune(model, calibration, x, min_sqnr_db=60, metric="mse", equalize=False, **options, **PLAIN)
    halved = len(rq.quantize(model, activations="float", weights="float16").to_bytes())
    assert tuned.met and reproduces(tuned, model)
    assert tuned.size_bytes == halved if has_float16 else tuned.size_bytes > halved


def test_the_standard_error_of_an_sqnr_is_that_of_the_bootstrap(tmp_path):
    model, calibration, x, _ = digits()
    rq.sweep(model, calibration, x, grid={}, journal=tmp_path / "journal")
    expected, actual = (rq.Interpreter(one).predict(x) for one in (model, rq.quantize(model, calibration)))
    noise = np.square(actual - expected, dtype=float).sum(axis=1)
    resampled = np.random.default_rng(0).choice(noise, (2000, len(noise))).mean(axis=1)
    result = json.loads((tmp_path / "journal").read_text())["result"]
    assert result["sqnr_error_db"] == pytest.approx(np.std(10 * np.log10(resampled)), rel=0.15)


def test_a_size_alone_gets_no_more_4_bit_layers_than_it_takes():
    model, calibration, x, y = resnet("resnet8", 200)
    limit = len(rq.quantize(model, calibration).to_bytes()) - 10_000
    tuned = rq.tune(model, calibration, x, y, max_drop=None, max_size=limit, **PLAIN)
    assert tuned.met and len(tuned.model.to_bytes()) <= limit and bits_of(tuned.model) == {"int4", "int8"}


def test_layers_whose_unpacked_weights_would_not_fit_the_arena_keep_8_bits():
    model, calibration, x, y = digits()
    wide, narrow = rq.sweep(*digits(), grid={"weight_bits": [8, 4], "target": "tflm"})["arena_bytes"]
    fixed = PLAIN | {"target": "tflm", "weights": "per_tensor_dense"}
    tuned = rq.tune(model, calibration, x, y, max_drop=0.1, max_arena=narrow - 1, **fixed)
    assert tuned.met and bits_of(tuned.model) == {"int4", "int8"}
    assert wide <= tuned.arena_bytes == rq.footprint(tuned.model).arena_bytes < narrow


def test_tensors_are_lifted_only_as_far_as_the_arena_allows():
    model, calibration, x, y = digits()
    options = {"max_drop": None, "min_sqnr_db": 40, "weight_bits": 8, "equalize": False, **PLAIN}
    limit = rq.footprint(rq.quantize(model, calibration)).arena_bytes
    tuned = rq.tune(model, calibration, x, y, max_arena=limit, **options)
    assert tuned.met and tuned.settings["overrides"] and (tuned.trials["arena_bytes"] <= limit).all()


@pytest.mark.parametrize("limit", [{"max_size": 1000}, {"max_arena": 100}, {"min_sqnr_db": 200}])
def test_any_missed_limit_is_named(limit):
    with pytest.warns(UserWarning, match=f"budget of {next(iter(limit))}=[0-9]+ is not met"):
        tuned = rq.tune(*digits(), max_drop=0.5, **limit)
    assert not tuned.met and tuned.missed == tuple(limit)


def test_asked_for_4_bits_it_climbs_to_8_before_float():
    model, calibration, x, y = resnet("resnet8", 600)
    tuned = rq.tune(model, calibration, x, y, max_drop=0.03, weight_bits=4, **PLAIN)
    assert tuned.size_bytes <= 1.01 * len(rq.quantize(model, calibration, equalize=True).to_bytes())
    assert "int8" in bits_of(tuned.model) and (tuned.trials["weight_bits"] == 4).any()
    chosen, plain = tuned.trials.query("chosen").iloc[0], tuned.trials.iloc[0]
    assert plain["size_bytes"] >= chosen["size_bytes"] or plain["drop"] >= chosen["drop"]


@pytest.mark.parametrize("target", ["tflm", "luci", "onert-micro"])
@pytest.mark.filterwarnings("ignore:.*(stay in float|nearest weights):requant.TargetWarning")
def test_the_model_is_for_its_target(target):
    model, calibration, x, y = digits()
    tuned = rq.tune(model, calibration, x, y, max_drop=0.05, target=target)
    assert tuned.met and tuned.target == tuned.settings["target"] == target and reproduces(tuned, model)
    assert all(finding.severity == "note" for finding in rq.lint(tuned.model, target))
    assert bits_of(tuned.model) == bits_of(rq.quantize(model, calibration, target=target, weight_bits=4))


def test_dynamic_activations_need_no_calibration():
    model, _, x, y = digits()
    tuned = rq.tune(model, None, x, y, max_drop=0.1, activations="dynamic")
    assert (
        tuned.met and "int4" in {tensor.type for tensor in tuned.model.tensors} and reproduces(tuned, model)
    )


def test_a_model_without_classes_takes_an_sqnr():
    model = rq.load(shared("corpus/models/anomaly_autoencoder_f32.tflite"))
    x = next(iter(np.load(shared("corpus/data/anomaly_normal_clip.npz")).values()))[:60]
    calibration = rq.calibrate(model, x)
    tuned = rq.tune(model, calibration, x, min_sqnr_db=20, metric="mse", rounding="nearest")
    assert tuned.met and tuned.max_drop is None and tuned.sqnr_db >= 20
    with pytest.raises(ValueError, match="max_drop needs labels"):
        rq.tune(model, calibration, x, max_drop=0.02, min_sqnr_db=20, metric="mse")


def test_a_journal_takes_up_where_the_time_ran_out(tmp_path):
    given, journal = faulty("healthy"), tmp_path / "tune.jsonl"
    options = {"max_drop": None, "min_sqnr_db": 27, "rounding": "nearest"}
    hurried = rq.tune(*given, time_limit=0, journal=journal, **options)
    assert hurried.timed_out and len(hurried.trials) == 1 and "time limit" in str(hurried)
    whole = rq.tune(*given, journal=journal, **options)
    written = journal.read_bytes()
    assert b'"only"' in written and not whole.timed_out
    for again in rq.tune(*given, time_limit=0, journal=journal, **options), rq.tune(*given, **options):
        assert again.model == whole.model and again.trials.equals(whole.trials) and not again.timed_out
    assert journal.read_bytes() == written


def test_a_sweep_warns_of_labels_that_the_float_model_only_guesses():
    model, calibration, x, y = digits()
    with pytest.warns(UserWarning, match="no better than chance"):
        rq.sweep(model, calibration, x, (y + 1) % 10, grid={})


def test_the_held_out_samples_only_judge():
    model, calibration, x, y = digits()
    tuned = rq.tune(model, calibration, x, y, holdout=0.3)
    held = tuned.held_out
    assert tuned.accuracy.samples == len(held) == 150
    assert tuned.accuracy.candidate == top1(tuned.model, x[held], y[held])
    assert tuned.accuracy.reference == top1(model, x[held], y[held])
    x, y = x.copy(), y.copy()
    x[held], y[held] = 0.5, 0
    with pytest.warns(UserWarning, match="no better than chance"):
        again = rq.tune(model, calibration, x, y, holdout=0.3)
    assert again.model == tuned.model and again.trials.equals(tuned.trials)
    assert again.accuracy.drop == 0 and again.missed == ("max_drop",)


@pytest.mark.parametrize("options", [{"max_drop": -0.5}, {"equalize": False, "lift_to": (), **PLAIN}])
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
        ("tune", {"max_drop": None}, ValueError, "needs a budget"),
        ("tune", {"max_size": "300k"}, TypeError, "max_size must be a number"),
        ("tune", {"max_size": 0}, ValueError, "positive"),
        ("tune", {"max_arena": -1}, ValueError, "max_arena must be a positive"),
        ("tune", {"min_sqnr_db": float("nan")}, ValueError, "NaN"),
        ("tune", {"time_limit": -1}, ValueError, "time_limit"),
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

"""A broken model is never called good, whatever broke it, and a healthy one is never called broken."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import requant as rq
from requant._compare import trials
from requant._model import Builder
from support import damage
from support.seeded import Random
from support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore:input .* represents")

DIGITS = rq.samples.digits()
NETWORKS = {
    "faults": ("faults/healthy", "mnist", 255),
    "mnist_resnet": ("corpus/models/mnist_resnet", "mnist", 255),
    "resnet8": ("corpus/models/resnet8", "cifar10", 1),
}
# What each kind of damage is to be called, where it has one name.
CAUSES = {
    "clipping": (damage.narrow_range, damage.zero_point),
    "range-too-wide": (damage.wide_range,),
    "weights-differ": (
        *(damage.noisy_weights, damage.lost_filters, damage.swapped_channels, damage.flipped_kernel),
        *(damage.weight_scales, damage.biases, damage.lost_class),
    ),
    "options-differ": (
        *(damage.other_activation, damage.dropped_activation, damage.dilation, damage.other_operator),
        *(damage.pool_window, damage.wrong_pad, damage.softmax_beta),
    ),
    "unexplained-error": (damage.lost_branch,),
}


def grave(report):
    return [finding for finding in report.findings if finding.severity != "note"]


@cache
def network(name, count=150):
    if name == "digits":
        return DIGITS.float_model, DIGITS.int8_model, DIGITS.x[:count], DIGITS.y[:count]
    stem, data, divisor = NETWORKS[name]
    data = np.load(shared(f"corpus/data/{data}_test.npz"))
    models = (rq.load(shared(f"{stem}_{kind}.tflite")) for kind in ("f32", "int8"))
    return *models, data["x"][:count] / np.float32(divisor), data["y"][:count]


def count_drops(name, seeds):
    """Check each damaged model that loses over five points, and return how many did."""
    float_model, model, x, y = network(name)
    drops = 0
    for kind, seed in ((kind, seed) for kind in damage.KINDS for seed in seeds):
        if (broken := kind(model, Random(name, kind.__name__, seed))) is None:
            continue
        report = rq.compare(float_model, broken, x, y, threads=1)
        if report.accuracy.drop > 0.05:
            drops += 1
            found, case = [finding.cause for finding in grave(report)], (kind.__name__, seed, report.findings)
            assert found, case
            assert all(cause in found for cause, kinds in CAUSES.items() if kind in kinds), case
            assert grave(rq.compare(float_model, broken, x, threads=1)), case
    return drops


def test_no_drop_of_five_points_is_silent_with_labels_or_without():
    assert count_drops("digits", range(2)) >= 15


@pytest.mark.slow
@pytest.mark.parametrize("name", ["digits", *NETWORKS])
def test_nor_in_hundreds_of_damaged_models(name):
    seeds = range(2, 15 if name == "faults" else 10)  # that network bears most damage well
    assert count_drops(name, seeds) >= 50


@pytest.mark.parametrize(
    ("reference", "candidate", "data", "divisor"),
    [
        ("cifar10_cnn_f32", "cifar10_cnn_int8", "cifar10_test", 255),
        ("mnist_cnn_f32", "mnist_cnn_mixed", "mnist_test", 255),
        ("mnist_cnn_f32", "mnist_cnn_weight_only", "mnist_test", 255),
        ("kws_dscnn_hybrid", "kws_dscnn_int8", "kws_test", 1),
        ("anomaly_autoencoder_f32", "anomaly_autoencoder_int8", "anomaly_normal_clip", 1),
        ("anomaly_autoencoder_f32", "anomaly_autoencoder_hybrid", "anomaly_normal_clip", 1),
    ],
)
def test_healthy_pairs_have_at_most_notes(reference, candidate, data, divisor):
    models = [rq.load(shared(f"corpus/models/{name}.tflite")) for name in (reference, candidate)]
    arrays = np.load(shared(f"corpus/data/{data}.npz"))
    x, y = arrays["x"][:200] / np.float32(divisor), arrays["y"][:200]
    for labels in (None, y) if y.any() else (None,):
        assert grave(rq.compare(*models, x, labels)) == []


@pytest.mark.parametrize("metric", [None, "mse", "mae"])
def test_an_autoencoder_on_a_steady_sound_is_neither_guessing_nor_broken(metric, rng):
    models = [shared(f"corpus/models/anomaly_autoencoder_{kind}.tflite") for kind in ("f32", "int8")]
    x = np.load(shared("corpus/data/anomaly_normal_clip.npz"))["x"][:100]
    assert grave(rq.compare(*models, x, x if metric else None, metric=metric or "top1")) == []
    if metric:
        assert rq.compare(*models, x, rng.permutation(x), metric=metric).findings[0].cause == "chance-level"


def test_a_perplexity_that_soars_is_an_error_however_large_the_vocabulary():
    """Halving every logit keeps the best token, and takes its probability from 0.96 to 0.13."""

    def scaled(factor):
        builder = Builder()
        x, y = builder.input("float32", [1, 1000]), builder.tensor("float32", [1, 1000])
        builder.node("MUL", [x, builder.constant(np.float32([factor]))], [y])
        return builder.model([y])

    logits, tokens = 10 * np.eye(20, 1000, dtype=np.float32), np.arange(20)
    report = rq.compare(lambda x: x, scaled(0.5), logits, tokens, metric="perplexity")
    assert report.accuracy.candidate == pytest.approx(1 + 999 / np.exp(5))
    assert report.findings[0].severity == "error"


def test_a_waveform_is_not_judged_as_class_scores(rng):
    models = [shared(f"corpus/models/dtln_stage2_{kind}.tflite") for kind in ("f32", "hybrid")]
    sounds = (
        0.3 * np.sin(np.arange(4352) * pitch) + 0.03 * rng.standard_normal(4352) for pitch in (0.05, 0.2)
    )
    frames = [np.lib.stride_tricks.sliding_window_view(sound, 512)[::128] for sound in sounds]
    clips = rq.Sequences(frames, {"Identity_1": "input_5"})
    report = rq.compare(*models, clips)
    assert report.accuracy.agreement < 0.9 and grave(report) == []

    with pytest.warns(UserWarning, match="stay in float"):
        int8 = rq.quantize(models[0], rq.calibrate(models[0], clips))
    findings = {finding.cause: finding for finding in rq.compare(models[0], int8, clips).findings}
    assert "feedback-scale" not in findings
    states = np.zeros((len(frames[0]), *int8.inputs[1].shape), np.float32)
    with pytest.warns(UserWarning, match="stay in float"):
        apart = rq.quantize(models[0], rq.calibrate(models[0], (frames[0], states + 0.5)))
    assert "feedback-scale" in {finding.cause for finding in rq.compare(models[0], apart, clips).findings}
    with warnings.catch_warnings(action="ignore"):
        cured = rq.quantize(models[0], rq.calibrate(models[0], clips), **findings["outlier-channel"].settings)
    assert len(cured.to_bytes()) < models[0].stat().st_size / 2  # float is no remedy


def test_a_healthy_pair_is_not_run_again(monkeypatch):
    report = rq.compare(*network("digits"))
    monkeypatch.setattr(trials.Runner, "predict", lambda *_: pytest.fail("a model was run again"))
    assert report.findings == []


def test_most_of_a_tensor_clipped():
    float_model, model, x, y = network("resnet8", 40)
    logits = model.tensors[model.nodes[-1].inputs[0]]
    narrow = replace(logits, quantization=rq.Quantization(logits.quantization.scale / 32, 100))
    report = rq.compare(float_model, damage.with_tensors(model, narrow), x, y)
    clipped = report.layers.set_index("tensor").clipped[logits.index]
    first = report.findings[0]
    assert clipped > 0.9
    assert (first.cause, first.severity, first.tensor) == ("clipping", "error", logits.index)
    assert f"{clipped:.2%} of it is clipped" in first.message


def test_an_unknown_cause_is_traced_to_its_node():
    float_model, model, x, y = network("digits")
    add = next(node for node in model.nodes if node.op == "ADD")
    report = rq.compare(float_model, damage.with_node(model, add, inputs=add.inputs[:1] * 2), x, y)
    (finding,) = report.findings
    assert (finding.cause, finding.severity, finding.node) == ("unexplained-error", "error", add.index)
    assert f"(ADD, {report.layers.set_index('node').local_sqnr_db[add.index]:.1f} dB)" in finding.message


def near_constant(quantization=None):
    """Adds 1000 to its input."""
    builder, type = Builder(), "int8" if quantization else "float32"
    x = builder.input(type, [1, 1], quantization and rq.Quantization(1 / 32), name="x")
    offset = (
        builder.constant(np.int8([125]), rq.Quantization(8))
        if quantization
        else builder.constant(np.float32([1000]))
    )
    y = builder.tensor(type, [1, 1], quantization, name="y")
    builder.node("ADD", [x, offset], [y])
    return builder.model([y])


def test_an_offset_does_not_hide_that_the_output_is_noise(rng):
    x = np.float32(rng.standard_normal((100, 1)))
    report = rq.compare(near_constant(), near_constant(rq.Quantization(8, -128)), x)
    (finding,) = report.findings
    assert report.layers.sqnr_db.iloc[-1] > 50
    assert (finding.cause, finding.severity, finding.node) == ("unexplained-error", "warning", 0)
    assert finding.recovered > 0.95


def test_without_labels_a_middling_sqnr_is_not_called_healthy():
    x = np.float32(np.linspace(-1, 1, 128).reshape(2, 8, 8))
    builder = Builder()
    given, result = (make("float32", [1, 8, 8]) for make in (builder.input, builder.tensor))
    builder.node("MUL", [given, builder.constant(np.float32([0.85]))], [result])
    (finding,) = rq.compare(lambda x: x, builder.model([result]), x.repeat(4, axis=0)).findings
    assert finding.severity == "note" and "16.5 dB: only labels can tell" in finding.message  # 0.15 is lost


def test_a_twin_that_shares_the_damage_does_not_vouch_for_it():
    _, model, x, y = network("digits")
    weights = model.tensors[model.nodes[-2].inputs[1]]
    report = rq.compare(
        damage.with_tensors(model, replace(weights, data=weights.data[np.r_[1:5, 0, 5:10]])), x, y
    )
    assert report.accuracy.reference < 0.7 and "weights-unchecked" in [one.cause for one in report.findings]
    assert rq.compare(model, x, y).findings == []


def test_a_rerun_that_fails_is_reported(monkeypatch):
    def refuse(*_):
        raise rq.UnsupportedError("no float form")

    float_model, _, x, y = network("digits")
    dark = rq.quantize(float_model, rq.calibrate(float_model, DIGITS.calibration / 16))
    monkeypatch.setattr(trials, "lifted", refuse)
    findings = {finding.cause: finding for finding in rq.compare(float_model, dark, x, y).findings}
    assert findings["unexplained-error"].severity == "error"
    assert "sign of clipping" in findings["unchecked"].message
    assert "no float form" in findings["unchecked"].message


def test_a_bug_of_the_target_is_a_finding():
    model = rq.load(shared("cases/per-channel-fc-old-tflm/int8.tflite"))
    x = np.float32(Random(0).uniform(-0.5, 0.5, (20, *model.inputs[0].shape[1:])))
    with pytest.warns(rq.TargetWarning, match="first scale"):
        report = rq.compare(model, x, target="luci")
    assert ("target-bug", "error", 0) in [(one.cause, one.severity, one.node) for one in report.findings]


def test_a_large_model_is_run_again_on_fewer_samples(monkeypatch):
    monkeypatch.setattr(trials, "_PRODUCTS", 1)
    float_model, model, x, y = network("digits")
    first = rq.compare(float_model, damage.dilation(model, Random(0)), x, y).findings[0]
    assert "on 22 of the 150 samples" in first.message  # every seventh of 150, to stay within 24


def test_without_layers_it_says_that_it_cannot_tell():
    float_model, model, x, y = network("digits")
    reference = rq.Interpreter(float_model).predict
    (finding,) = rq.compare(reference, damage.dilation(model, Random(0)), x, y).findings
    assert (finding.cause, finding.severity, finding.tensor) == ("unexplained-error", "error", None)
    assert "cannot be told, since the reference has no graph" in finding.message
    assert "x / 255 fits" in rq.compare(reference, model, x * 255, y).findings[0].remedy


def test_an_output_that_the_candidate_lacks():
    float_model, model, x, _ = network("digits")
    (graph,) = float_model.subgraphs
    both = replace(graph, outputs=(*graph.outputs, graph.nodes[0].outputs[0]))
    (finding,) = rq.compare(replace(float_model, subgraphs=(both,)), model, x).findings
    assert (finding.cause, finding.severity) == ("missing-output", "warning")


def heads(weights):
    """A model with a dense layer for each name."""
    builder, outputs = Builder(), []
    x = builder.input("float32", (1, 16), name="x")
    for name, own in weights.items():
        outputs.append(builder.tensor("float32", (1, 10), name=name))
        builder.node("FULLY_CONNECTED", [x, builder.constant(own), None], outputs[-1:])
    return builder.model(outputs)


def test_a_missing_output_is_neither_passed_nor_replaced_by_the_next(rng):
    a, b, c, noise = rng.standard_normal((4, 10, 16), np.float32)
    x, reference = rng.standard_normal((200, 16), np.float32), heads({"a": a, "b": b, "c": c})
    damaged = heads({"b": b + noise, "c": c})
    expected = np.mean((x @ b.T).argmax(axis=1) == (x @ (b + noise).T).argmax(axis=1))
    assert rq.compare(reference, damaged, x, metric="top1@b").accuracy.agreement == expected
    with pytest.raises(ValueError, match="output 'a' cannot be scored"):
        rq.compare(reference, damaged, x, metric="top1@a")
    with pytest.raises(AssertionError, match="no output to match 'a'"):
        rq.compare(reference, heads({"b": b, "c": c}), x).require(min_agreement=0.9)
    report = rq.compare(reference, heads({"a": a}), x)
    report.require(min_agreement=0.9)
    with pytest.raises(AssertionError, match="no output to match 'b'"):
        report.require(min_sqnr_db=40)


def test_one_faulty_row_among_one_hot_labels_is_named():
    labels = np.eye(10, dtype=int)[DIGITS.y]
    labels[7] = 0
    with pytest.raises(ValueError, match="sample 7's label is not one-hot"):
        rq.compare(DIGITS.float_model, DIGITS.int8_model, DIGITS.x, labels)


def percent(labels, outputs):
    return 100 * np.mean(outputs.argmax(axis=1) == labels)


def neg_mean_error(labels, outputs):
    return -np.mean(outputs.argmax(axis=1) != labels) / 100


@pytest.mark.parametrize("function", [percent, neg_mean_error])
def test_a_score_whose_best_is_not_1_still_tells_skill_from_guessing(function):
    models, metric = (DIGITS.float_model, DIGITS.float_model), rq.metrics.WholeSet(function)
    rq.compare(*models, DIGITS.x, DIGITS.y, metric=metric).require(max_drop=0)
    shuffled = np.random.default_rng(0).permutation(DIGITS.y)
    with pytest.raises(AssertionError, match="no better than chance"):
        rq.compare(*models, DIGITS.x, shuffled, metric=metric).require(max_drop=0)


@pytest.mark.filterwarnings("ignore:calibration samples .* are all zero")
def test_a_stream_gets_a_remedy_that_was_calibrated_on_sequences():
    clips = list(np.load(shared("tasks/alexa_clips.npz")).values())[:6]
    twin = rq.load(shared("tasks/alexa_int8.tflite")).dequantized()
    with warnings.catch_warnings(action="ignore", category=rq.TargetWarning):  # of what stays in float
        broken = rq.quantize(twin, rq.calibrate(twin, np.concatenate(clips), stream=False))
        first = rq.compare(twin, broken, rq.Sequences(clips)).findings[0]
        cured = rq.quantize(twin, rq.calibrate(twin, rq.Sequences(clips)), **first.settings)
    assert (first.cause, first.severity) == ("clipping", "error")
    assert grave(rq.compare(twin, cured, rq.Sequences(clips))) == []

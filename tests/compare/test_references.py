"""References whose graph is not the candidate's: functions, graphs that do not pair, and QAT graphs."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._cli import main
from requant._data import dataset
from requant._model import Builder
from support import stateful
from support.shared import shared
from support.stateful import sqnr_db

DIGITS = rq.samples.digits()
X, Y = DIGITS.x[:100], DIGITS.y[:100]


def dense(weights, *, mask=None, as_convolution=False):
    """y = x @ (weights * mask).T, as one FULLY_CONNECTED or as a 1x1 CONV_2D between reshapes."""
    builder, (units, depth) = Builder(), weights.shape
    x, y = builder.input("float32", (1, depth)), builder.tensor("float32", (1, units))
    if as_convolution:
        image, result = (
            builder.tensor("float32", (1, 1, 1, depth)),
            builder.tensor("float32", (1, 1, 1, units)),
        )
        filter, bias = builder.constant(weights[:, None, None]), builder.constant(np.zeros(units, np.float32))
        builder.node("RESHAPE", [x, builder.constant(np.int32([1, 1, 1, depth]))], [image])
        builder.node("CONV_2D", [image, filter, bias], [result], padding="VALID", stride_h=1, stride_w=1)
        builder.node("RESHAPE", [result, builder.constant(np.int32([1, units]))], [y])
        return builder.model([y])
    filter = builder.constant(weights)
    if mask is not None:
        stored, filter = filter, builder.tensor("float32", weights.shape)
        builder.node("MUL", [stored, builder.constant(mask)], [filter])
    builder.node("FULLY_CONNECTED", [x, filter, -1], [y])
    return builder.model([y])


@pytest.fixture
def layer(rng):
    """Weights, samples, and the layer in int8."""
    weights, x = np.float32(rng.normal(size=(8, 16))), np.float32(rng.normal(size=(200, 16)))
    weights[:, ::3] = 0
    return weights, x, rq.quantize(dense(weights), rq.calibrate(dense(weights), x))


def test_a_function_is_compared_on_the_outputs(layer):
    weights, x, quantized = layer
    labels, actual = (x @ weights.T).argmax(axis=1), rq.Interpreter(quantized).predict(x)
    report = rq.compare(lambda batch: batch @ weights.T, quantized, x, labels)
    assert report.layers.sqnr_db.tolist() == pytest.approx([sqnr_db([x @ weights.T], [actual])], abs=1e-3)
    assert report.layers.local_sqnr_db.isna().all()
    assert (report.accuracy.reference, report.accuracy.candidate) == (1, np.mean(actual.argmax(1) == labels))
    assert (report.findings, report.reference_target) == ([], "Python (<lambda>)")
    assert report.histogram(quantized.outputs[0].index).reference.sum() == actual.size
    assert pickle.loads(pickle.dumps(report)).accuracy == report.accuracy


def test_a_function_gives_the_verdict_of_its_model(tmp_path):
    function = rq.Interpreter(DIGITS.float_model).predict
    ours, theirs = (rq.compare(one, DIGITS.int8_model, X, Y) for one in (function, DIGITS.float_model))
    assert ours.accuracy == theirs.accuracy
    assert ours.layers.sqnr_db.iloc[-1] == pytest.approx(theirs.layers.sqnr_db.iloc[-1], abs=1e-3)
    for suffix in ("html", "json"):
        ours.save(tmp_path / f"report.{suffix}")
        assert "Python (predict)" in (tmp_path / f"report.{suffix}").read_text()


def test_a_candidate_that_is_worse_than_its_function_has_a_finding():
    function = rq.Interpreter(DIGITS.float_model).predict
    narrow = rq.quantize(DIGITS.float_model, rq.calibrate(DIGITS.float_model, X / 30), io="float")
    report = rq.compare(function, narrow, X, Y)
    assert report.accuracy.drop > 0.1
    assert report.findings[0].severity == "error"


def test_results_find_their_outputs_by_name_or_number():
    builder = Builder()
    x, negated, doubled = builder.input("float32", (1, 2)), *(builder.tensor("float32", (1, 2)) for _ in "ab")
    builder.node("NEG", [x], [negated])
    builder.node("ADD", [x, x], [doubled])
    signature = rq.Signature("serve", 0, {"x": x}, {"output_0": doubled, "output_1": negated})
    model, data = builder.model([negated, doubled], signatures=(signature,)), np.arange(40.0).reshape(20, 2)
    for function in (lambda x: (2 * x, -x), lambda x: {"output_1": -x, "extra": x, "output_0": 2 * x}):
        assert rq.compare(function, model, data).layers.sqnr_db.tolist() == [np.inf, np.inf]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x, r"shape \[\d+, 16\].*has \[1, 8\]"),
        (lambda x: x[:, :8].T, "order of axes"),
        (lambda x: (x, x), "gives 2 results"),
        (lambda x: None, "must give numbers"),
    ],
)
def test_a_function_that_does_not_fit_is_refused(layer, function, message):
    _, x, quantized = layer
    with pytest.raises((ValueError, TypeError), match=message):
        rq.compare(function, quantized, x)


def test_graphs_that_do_not_pair_are_compared_on_their_outputs(layer):
    weights, x, quantized = layer
    report = rq.compare(dense(weights, as_convolution=True), quantized, x)
    expected = sqnr_db([x @ weights.T], [rq.Interpreter(quantized).predict(x)])
    assert report.layers.sqnr_db.tolist() == pytest.approx([expected], abs=1e-3)
    assert [(f.cause, f.severity) for f in report.findings] == [("unpaired-graphs", "note")]


def test_a_pruning_mask_is_seen_through(layer):
    weights, x, quantized = layer
    masked = dense(np.where(weights == 0, np.float32(5), weights), mask=np.float32(weights != 0))
    ours, theirs = (rq.compare(reference, quantized, x) for reference in (masked, dense(weights)))
    columns = ["sqnr_db", "local_sqnr_db", "weight_sqnr_db"]
    np.testing.assert_allclose(ours.layers[columns], theirs.layers[columns], atol=1e-3, equal_nan=False)
    assert ours.findings == []


def test_fake_quant_is_seen_through():
    paths = [shared(f"cases/qat-fake-quant/{name}") for name in ("float.tflite", "int8.tflite", "data.npz")]
    report = rq.compare(*paths)
    x = np.load(paths[2])["x"]
    expected = sqnr_db(*([rq.Interpreter(path).predict(x)] for path in paths[:2]))
    assert report.layers.op.tolist() == ["FULLY_CONNECTED"] * 2
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(expected, abs=1e-3)
    assert (report.layers.weight_sqnr_db > 35).all()
    assert (len(report.unpaired), report.findings) == (0, [])


def test_swapped_outputs_are_said_to_be(capsys):
    names = ("float.tflite", "int8.tflite", "data.npz")
    main(["compare", *(str(shared(f"cases/swapped-outputs-unsaid/{name}")) for name in names)])
    assert "outputs are in another order" in " ".join(capsys.readouterr().out.split())


def test_swapped_inputs_are_said_to_be(rng):
    builder = Builder()
    a, b, y = (
        builder.input("float32", (1, 2)),
        builder.input("float32", (1, 2)),
        builder.tensor("float32", (1, 2)),
    )
    builder.node("SUB", [a, b], [y])
    model = builder.model([y])
    swapped = replace(model, subgraphs=(replace(model.subgraphs[0], inputs=(b, a)),))
    (finding,) = rq.compare(model, swapped, tuple(rng.normal(size=(2, 20, 2)))).findings
    assert (finding.cause, finding.tensors) == ("input-order", (a, b))


@pytest.mark.parametrize("as_stream", [False, True])
def test_a_function_takes_each_sequence_whole(as_stream, rng, monkeypatch):
    monkeypatch.setattr(dataset, "BATCH_BYTES", 7 * 1024)  # seven frames
    clips = [np.float32(rng.integers(-9, 9, (length, 2))) for length in ([40] if as_stream else [3, 17, 20])]
    data, options = (clips[0], {"stream": True}) if as_stream else (rq.Sequences(clips), {})
    report = rq.compare(lambda frames: frames.cumsum(axis=0), stateful.accumulator(), data, **options)
    assert (report.layers.sqnr_db.iloc[-1], report.findings) == (np.inf, [])
    forgetful = rq.compare(lambda frames: frames, stateful.accumulator(), data, **options)
    expected = stateful.sqnr_db(clips, [clip.cumsum(axis=0) for clip in clips])
    assert forgetful.layers.sqnr_db.iloc[-1] == pytest.approx(expected, abs=1e-4)
    assert forgetful.findings[0].severity == "error"
    assert forgetful.histogram(forgetful.candidate.outputs[0]).reference.sum() == 80


def test_a_function_gets_its_own_state_back(rng):
    def step(state, x):
        return {"state_out": (total := -0.5 * state + x), "y": 2 * total}

    clips = [np.float32(rng.standard_normal((length, 2))) for length in (5, 9)]
    data = rq.Sequences(clips, {"state_out": "state_in"})
    report = rq.compare(step, stateful.cell(0.5), data, signature="step")
    expected = stateful.sqnr_db(*([stateful.decayed(x, decay) for x in clips] for decay in (-0.5, 0.5)))
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(expected, abs=1e-3)
    assert report.findings[0].cause == "unexplained-error"
    assert report.histogram(report.candidate.outputs[1]).reference.sum() == 28

"""Metrics and ragged labels through compare, sweep, sensitivity and tune."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import requant as rq
from requant._sweep import samples
from requant.metrics import MSE, MeanAP, WholeSet
from support.graphs import one_op, var

DIGITS = rq.samples.digits()
MODEL, X, Y = DIGITS.float_model, DIGITS.x[:60], DIGITS.y[:60]
CALIBRATION = rq.calibrate(MODEL, DIGITS.calibration)
TARGETS = np.float64(rq.Interpreter(MODEL).predict(X))


def test_lower_is_better_in_a_sweep_its_plot_and_tune():
    table = rq.sweep(MODEL, CALIBRATION, X, TARGETS, grid={"weight_bits": [8, 4]}, metric="mse")
    errors = [
        np.mean((rq.Interpreter(rq.quantize(MODEL, CALIBRATION, weight_bits=bits)).predict(X) - TARGETS) ** 2)
        for bits in (8, 4)
    ]
    assert table["drop"].tolist() == table.accuracy.tolist() == pytest.approx(errors)
    axes = table.plot(ax=pytest.importorskip("matplotlib.figure").Figure().subplots())
    assert (axes.get_ylabel(), len(axes.texts)) == ("mse", 2)  # the larger model errs less, so both are named

    hard = [TARGETS.max(axis=1).argmin()] * 4  # one sample, so that those held out are no different
    budget = rq.sweep(MODEL, CALIBRATION, X[hard], TARGETS[hard], grid={}, metric="mse").accuracy[0] / 4
    tuned = rq.tune(MODEL, CALIBRATION, X[hard], TARGETS[hard], metric="mse", max_drop=budget)
    assert tuned.met
    assert np.mean((rq.Interpreter(tuned.model).predict(X[hard]) - TARGETS[hard]) ** 2) <= budget


def one_box(output):
    return [[0, 0, 1, 1]], [output.max()], [output.argmax()]


def test_ragged_labels_are_cached_journaled_and_diagnosed(monkeypatch, tmp_path):
    monkeypatch.setattr(samples, "MEMORY_BYTES", 0)
    labels = [[[digit, 0.5, 0.5, 1, 1]] * (1 + index % 2) for index, digit in enumerate(Y)]
    options = {"metric": MeanAP(one_box), "journal": tmp_path / "j.jsonl", "grid": {}}
    report = rq.compare(MODEL, rq.quantize(MODEL, CALIBRATION), X, labels, metric=MeanAP(one_box))
    for _ in range(2):
        assert (
            rq.sweep(MODEL, CALIBRATION, X, labels, **options).accuracy[0] == report.accuracy.candidate > 0.5
        )
    lines = len(options["journal"].read_text().splitlines())
    rq.sweep(MODEL, CALIBRATION, X, labels[::-1], **options)
    assert len(options["journal"].read_text().splitlines()) == lines + 1

    table = rq.sensitivity(
        MODEL, CALIBRATION, X, labels, metric=MeanAP(one_box), tensors=MODEL.outputs[0].index
    )
    assert table.attrs["quantized"]["accuracy"] == report.accuracy.candidate
    clipped = rq.quantize(MODEL, rq.calibrate(MODEL, DIGITS.calibration / 16))
    with pytest.warns(UserWarning, match="represents"):
        report = rq.compare(MODEL, clipped, X, labels, metric=MeanAP(one_box))
    assert "clipping" in [finding.cause for finding in report.findings]


@pytest.mark.filterwarnings("ignore:the reference is no better than chance")  # as the score is a constant
def test_a_journal_knows_a_metric_by_name_and_version(tmp_path):
    def score(value, version):
        metric = WholeSet(lambda labels, outputs: value, name="mine", version=version)
        return rq.sweep(MODEL, CALIBRATION, X, Y, grid={}, metric=metric, journal=tmp_path / "j").accuracy[0]

    assert [score(1, version=1), score(2, version=1), score(3, version=2)] == [1, 1, 3]


def test_any_output_may_be_scored():
    halves = one_op(
        "SPLIT", [np.int32(1), var("float32", (1, 4))], [var("float32", (1, 2))] * 2, num_splits=2
    )
    model = replace(halves, signatures=[rq.Signature("main", 0, {"x": 1}, {"left": 2, "right": 3})])
    x = np.random.default_rng(0).random((20, 4), np.float32)
    for metric in ("mse@right", "mse@1", MSE(output="right")):
        assert rq.compare(model, x, x[:, 2:], metric=metric).accuracy.candidate == 0
    assert rq.compare(model, x, x[:, 2:], metric="mse").accuracy.candidate > 0.05
    with pytest.raises(ValueError, match=r"no output 'middle' to score.*'left', 'right'"):
        rq.compare(model, x, x[:, 2:], metric="mse@middle")


def arg_max(size):
    inputs = [var("float32", (1, size, size, 3)), np.int32(3)]
    return one_op("ARG_MAX", inputs, [var("int64", (1, size, size))], output_type="int64")


def test_an_arg_max_map_is_scored_and_agrees_by_pixel():
    x = np.random.default_rng(0).random((10, 4, 4, 3), np.float32)
    accuracy = rq.compare(lambda x: x[..., :2].argmax(-1), arg_max(4), x, x.argmax(-1)).accuracy
    assert accuracy.candidate == 1
    assert accuracy.reference == accuracy.agreement == pytest.approx(np.mean(x.argmax(-1) < 2))


def test_masks_are_not_all_held(tmp_path):
    def peak(count):
        for folder in (images := tmp_path / f"images{count}", masks := tmp_path / f"masks{count}"):
            folder.mkdir()
            for index in range(count):
                Image.new("L", (96, 96), index % 3).save(folder / f"{index}.png")
        tracemalloc.start()
        rq.compare(arg_max(96), images, masks, metric="miou", threads=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(130)
    assert peak(430) - small < 300 * 96 * 96 / 2

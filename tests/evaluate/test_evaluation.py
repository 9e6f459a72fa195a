"""One metric object serves every function that scores, and `compare` tells data files from models."""

import pickle

import numpy as np
import pytest

import requant as rq
from requant._evaluate.metrics import Metric

DIGITS = rq.samples.digits()
X, Y = DIGITS.x[:150], DIGITS.y[:150]


class WorstConfidence(Metric):
    """A score of the whole set, which no mean over samples or batches gives."""

    name, title, format = "worst", "worst confidence", ".1f"

    def collect(self, outputs, labels, start=0):
        return outputs[0][np.arange(len(labels)), labels]

    def score(self, records):
        return float(records.min())

    def drop(self, reference, candidate):
        return self.score(reference) - self.score(candidate)

    def drop_interval(self, reference, candidate):
        return -1.0, 1.0


def test_a_metric_of_the_whole_set_scores_alike_everywhere():
    calibration = rq.calibrate(DIGITS.float_model, DIGITS.calibration)
    models = DIGITS.float_model, rq.quantize(DIGITS.float_model, calibration)
    expected = [rq.Interpreter(model).predict(X)[np.arange(len(Y)), Y].min() for model in models]

    report = rq.compare(*models, X, Y, metric=WorstConfidence(), threads=1)
    assert [report.accuracy.reference, report.accuracy.candidate] == expected
    assert "candidate_score" not in report.samples
    assert f"worst {expected[0]:.1f} -> {expected[1]:.1f}," in str(report.accuracy)
    assert "Reference worst confidence" in report._repr_html_()

    row = rq.sweep(models[0], calibration, X, Y, grid={}, metric=WorstConfidence()).iloc[0]
    assert [row.float_accuracy, row.accuracy] == expected


def test_a_function_that_writes_to_its_arguments_harms_nothing():
    def hits(outputs, labels):
        scores = outputs.argmax(axis=1) == labels
        outputs[...], labels[...] = 0, 0
        return scores

    plain, own = (rq.compare(DIGITS.int8_model, X, Y.copy(), metric=metric) for metric in ("top1", hits))
    assert own.samples.equals(plain.samples)


def test_what_a_report_returns_can_be_imported_and_pickled():
    report = pickle.loads(pickle.dumps(rq.compare(DIGITS.int8_model, X, Y)))
    assert isinstance(report.accuracy, rq.Accuracy)
    assert isinstance(report.findings, rq.Findings)
    assert f"{report.accuracy.candidate:.2%}" in str(report.accuracy)


def test_compare_tells_a_data_file_from_a_model(tmp_path):
    x, y, disguised = (tmp_path / name for name in ("x.npy", "y.npy", "model.npy"))
    np.save(x, X)
    np.save(y, Y)
    disguised.write_bytes(DIGITS.int8_model.to_bytes())
    expected = rq.compare(DIGITS.int8_model, X, Y).accuracy
    assert rq.compare(DIGITS.int8_model, str(x), str(y)).accuracy == expected
    assert rq.compare(DIGITS.int8_model, x, Y).accuracy == expected
    assert rq.compare(DIGITS.float_model, disguised, x).candidate == DIGITS.int8_model


def test_compare_blames_a_damaged_model_and_not_the_data(tmp_path):
    (path := tmp_path / "model.bin").write_bytes(b"half a download")
    with pytest.raises(rq.ModelError, match=r"model\.bin"):
        rq.compare(DIGITS.float_model, path, X)

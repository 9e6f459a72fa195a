"""Lint can gate a build: only what is broken is an error, and any cause can be ignored."""

import numpy as np
import pytest

import requant as rq
from support.lint_cases import layer, unary
from support.shared import shared


def test_no_public_model_that_runs_has_an_error():
    errors = {
        (path.stem, target, finding.cause)
        for path in shared("corpus/models").glob("*_int8.tflite")
        for target in ("litert", "tflm")
        for finding in rq.lint(path, target)
        if finding.severity == "error"
    }
    assert errors == {("movenet_lightning_int8", "tflm", "target-lacks")}  # it has no int32 FLOOR_DIV


@pytest.mark.parametrize(
    ("model", "target", "cause", "severity"),
    [
        (unary("LOGISTIC", y=(0.0031, -128)), "litert", "fixed-output-range", "error"),
        (unary("RELU", dtype="uint8"), "tflm", "target-lacks", "error"),
        (unary("SOFTMAX", y=(2**-8, -128), shape=(1, 1000), beta=1.0), "litert", "target-abort", "warning"),
        (layer(bias=(2**30, 0, 0)), "litert", "saturated-bias", "warning"),
    ],
)
def test_severities(model, target, cause, severity):
    assert [(finding.cause, finding.severity) for finding in rq.lint(model, target)] == [(cause, severity)]


def test_ignore():
    model = layer(bias=(2**30, 0, 0), b=(1.0, 0))
    for ignore in (["saturated-bias"], "saturated-bias"):
        assert [finding.cause for finding in rq.lint(model, ignore=ignore)] == ["bias-scale"]
    with pytest.raises(ValueError, match=r"unknown cause 'dead-filters'; choose from .*dead-filter"):
        rq.lint(model, ignore=["dead-filters"])


def test_an_int16_sum_without_a_bias_is_right_on_xnnpack():
    float_model = rq.load(shared("cases/int16-no-bias-overflow/float.tflite"))
    x = np.load(shared("cases/int16-no-bias-overflow/data.npz"))["x"]
    model = rq.quantize(float_model, rq.calibrate(float_model, x), activations="int16")
    expected, actual = rq.Interpreter(float_model).predict(x), rq.Interpreter(model, "xnnpack").predict(x)
    np.testing.assert_allclose(actual, expected, rtol=0.01)
    assert not rq.lint(model, "xnnpack")

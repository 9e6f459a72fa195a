"""`compare_targets`, held to what the real runtimes gave for the same samples."""

import numpy as np
import pytest

import requant as rq
from support import layers
from support.elementwise import unary_case
from support.shared import shared

RUNTIMES = {
    "tflm-20261012": "tflm_20261012",
    "cmsis-nn": "cmsis",
    "cmsis-nn-single": "cmsis_single",
    "builtin-arm64": "arm64_builtin",
}


def test_the_figures_are_those_of_the_recorded_outputs():
    case = np.load(shared("devices/model_kws_dscnn_int8.npz"))
    outputs = np.int32([case[f"{runtime}_output_0"] for runtime in RUNTIMES.values()])
    gaps, classes = np.abs(outputs - outputs[0]).max(axis=2), outputs.argmax(axis=2)
    model, labels = shared(f"corpus/models/{case['model_name']}"), classes[3]

    table = rq.compare_targets(model, case["input_0"], labels, targets=RUNTIMES, codes=True)

    assert list(table.target) == list(RUNTIMES)
    assert list(table.same_as.fillna("")) == ["", "tflm-20261012", "", ""]
    assert list(table.differing) == list(np.mean(gaps > 0, axis=1))
    assert list(table.max_difference) == list(gaps.max(axis=1))
    assert list(table.agreement) == list(np.mean(classes == classes[0], axis=1))
    assert list(table.accuracy) == list(np.mean(classes == labels, axis=1))


def test_without_data_every_target_runs_and_its_warnings_are_collected(rng):
    model = layers.pointwise_layer(rng, layers.CONV, "uint8", 400).model()
    table = rq.compare_targets(model).set_index("target")
    assert list(table.index) == list(rq.targets().name)
    assert "no working CONV_2D" in table.warnings["cmsis-nn"]
    assert table.differing["xnnpack-a53"] > table.differing["litert"] == 0
    assert table.accuracy.isna().all()


def test_a_target_that_cannot_run_the_model_gets_an_error():
    model, _ = unary_case("SOFTMAX", np.zeros((1, 4), np.int8), (0.1, 0), (0.01, 0), beta=1.0)
    table = rq.compare_targets(model, targets=["builtin", "litert"])
    assert list(table.error.notna()) == list(table.differing.isna()) == [False, True]
    with pytest.raises(rq.ModelError, match="scale"):
        rq.compare_targets(model)


def test_the_same_nan_is_no_difference():
    model, _ = unary_case("SQRT", np.zeros((1, 2), np.float32))
    table = rq.compare_targets(model, np.float32([[-1, 4]]), targets=["litert", "tflm"])
    assert list(table.max_difference) == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "tflm"}, "a list of targets"),
        ({"targets": []}, "empty"),
        ({"targets": ["tflm", "cmsis"]}, "unknown target 'cmsis'"),
        ({"labels": [1]}, "need data"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rq.compare_targets(rq.samples.digits().int8_model, **options)

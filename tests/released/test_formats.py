"""What release 0.1.0 wrote is still read, and what scripts read from it is still written.

The calibration, the journal, the report and the lowered graph in 0.1.0/ are opened by their own tests.
"""

import json

import numpy as np
import pytest

import requant as rq
from released import RELEASE
from released.make_fixtures import COMMAND_LINES, DIGITS, json_of, write_inputs
from requant._model.equalization_metadata import KEY

DOCUMENTS = json.loads((RELEASE / "commands.json").read_text())


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()


def fields(value, path=""):
    """Return the path and JSON type of each value that is not null."""
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    if isinstance(value, dict):
        return {field for name, item in value.items() for field in fields(item, f"{path}/{name}")}
    kind = "number" if type(value) in (int, float) or value == "inf" else type(value).__name__
    return set() if value is None else {(path, kind)}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_command_prints_every_field_that_it_printed(inputs, name):
    then, now = DOCUMENTS[name], json_of(COMMAND_LINES[name])
    assert now["format_version"] == then["format_version"]
    assert then.keys() <= now.keys()
    assert fields(then) - fields(now) == set()


def test_a_diff_case_replays():
    model, case = rq.load(RELEASE / "diff_case.tflite"), dict(np.load(RELEASE / "diff_case.npz"))
    target = str(case["target"])
    np.testing.assert_array_equal(rq.Interpreter(model, target).invoke(case["x"])[0], case["y"])
    first = rq.diff(model, case["x"], {model.outputs[0].index: case["device_y"]}, target=target).first
    assert (first.differing, first.max_difference) == (10, 1)  # the dump had each last bit flipped


def test_a_diff_case_is_saved_as_it_was(inputs):
    json_of(f"{COMMAND_LINES['diff']} --save case.tflite")
    then, now = dict(np.load(RELEASE / "diff_case.npz")), dict(np.load("case.npz"))
    np.testing.assert_equal({name: now[name] for name in then}, then)


def test_an_equalized_model_is_followed_by_its_float_model():
    model = rq.load(RELEASE / "equalized.tflite")
    assert len(model.metadata[KEY]) > 4  # more than the version
    report = rq.compare(DIGITS.float_model, model, DIGITS.x[:40])
    assert report.reference != DIGITS.float_model
    assert report.layers.weight_sqnr_db.min() > 35  # as 8 bits allow, only if each scaling was repeated

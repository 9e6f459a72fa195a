"""`requant tune` saves what `rq.tune` finds."""

import json

import pytest

import requant as rq


@pytest.fixture
def tune(cli, digits, tmp_path):
    files = digits.float_path, digits.calibration_path, digits.test_path
    return lambda *more: cli("tune", *files, "-o", tmp_path / "tuned.tflite", *more)


def test_it_saves_the_model_and_its_calibration(tune, digits, tmp_path):
    status, out, err = tune("--max-drop", "3%", "--json", "--save-calibration", tmp_path / "kept.npz")
    document, saved = json.loads(out), (tmp_path / "tuned.tflite").read_bytes()
    assert (status, err, document["met"], document["size_bytes"]) == (0, "", True, len(saved))
    calibration = rq.Calibration.load(tmp_path / "kept.npz")
    assert rq.quantize(digits.float_model, calibration, **document["settings"]).to_bytes() == saved
    assert document["settings"]["weight_bits"] == 4


@pytest.mark.filterwarnings("always:the budget of")
def test_a_missed_budget_fails_and_still_saves(tune, tmp_path):
    status, out, err = tune(
        "--max-size", "1.5KiB", "--max-drop", "none", "--no-equalize", "--lift-to", "none"
    )
    assert status == 1 and "max_size=1536 is not met" in err and "misses --max-size" in err
    assert f"{(tmp_path / 'tuned.tflite').stat().st_size:,} bytes" in out and "NOT met" in out


@pytest.mark.parametrize("bad", [("--max-size", "big"), ("--max-size", "1,5M"), ("--lift-to", "int32")])
def test_bad_arguments_are_named(tune, bad):
    status, _, err = tune(*bad)
    assert status == 2 and bad[1] in err

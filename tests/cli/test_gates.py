"""The gates of lint and compare: which findings and figures fail a build."""

import json

import numpy as np
import pytest

from support.shared import shared


@pytest.mark.parametrize(
    ("options", "status", "shown"),
    [
        ([], 1, {"saturated-bias", "dead-filter"}),
        (["--fail-on", "error"], 0, {"saturated-bias", "dead-filter"}),
        (["--fail-on", "warning"], 1, {"saturated-bias", "dead-filter"}),
        (["--fail-on", "warning", "--ignore", "saturated-bias"], 0, {"dead-filter"}),
        (["--ignore", "saturated-bias, dead-filter"], 0, set()),
    ],
)
def test_lint(cli, options, status, shown):
    done = cli("lint", shared("corpus/models/vww_mobilenet_int8.tflite"), "--json", *options)
    assert (done[0], {finding["cause"] for finding in json.loads(done[1])["findings"]}) == (status, shown)


def test_a_reference_that_guesses_passes_no_gate(cli):
    files = [
        shared(f"cases/labels-off-by-one/{name}") for name in ("float.tflite", "int8.tflite", "data.npz")
    ]
    status, out, err = cli("compare", *files, "--max-drop", "1%")
    assert status == 1
    assert "no better than chance" in err
    assert "shifted-labels (error)" in out


@pytest.mark.parametrize(
    ("options", "statuses"),
    [([], [0, 0]), (["--fail-on", "warning"], [0, 1]), (["--min-agreement", "95%"], [0, 1])],
)
def test_compare(cli, options, statuses):
    pairs = [
        [shared(f"faults/{name}_{kind}.tflite") for kind in ("f32", "int8")]
        for name in ("healthy", "outlier")
    ]
    np.save("x.npy", np.load(shared("corpus/data/mnist_test.npz"))["x"][:50] / np.float32(255))
    assert [cli("compare", *pair, "x.npy", *options)[0] for pair in pairs] == statuses


@pytest.mark.parametrize(
    ("model", "words", "runs"),
    [
        ("inspect-says-runs/int8.tflite", "scale is 1/256", False),
        ("state-not-listed/float.tflite", "keeps state", True),
        ("vela-called-broken/vela.tflite", "ethos-u, at node 0", False),
    ],
)
def test_inspect_says_what_stands_in_the_way(cli, model, words, runs):
    text = " ".join(cli("inspect", shared(f"cases/{model}")).out.split())
    assert words in text and text.endswith("Runs on litert.") == runs


@pytest.mark.filterwarnings("default:a drop of", "default:only the first model")
def test_a_gate_that_cannot_fail_says_so(cli, digits):
    np.savez("few.npz", x=digits.x[:40], y=digits.y[:40])
    models = [digits.float_path, digits.int8_path]
    assert not cli("compare", *models, "few.npz", "--max-drop", "5%").err
    assert "for 5%, give 0.05" in cli("compare", *models, "few.npz", "--max-drop", "5").err
    assert "give FLOAT first" in cli("compare", *models[::-1], "few.npz", "--max-drop", "5%").err
    tuning = ["tune", digits.float_path, "few.npz", "few.npz", "-o", "net.tflite", "--time-limit", "0"]
    assert "for 1%, give 0.01" in cli(*tuning, "--max-drop", "1").err


@pytest.mark.filterwarnings("default:the reference is no better", "default:the budget", "default:input")
def test_a_forgotten_scale_passes_no_gate(cli, digits):
    """Here the calibration has the mistake too, so that the two models agree."""
    pixels = np.load(shared("corpus/data/cifar10_test.npz"))
    np.savez("pixels.npz", x=np.float32(pixels["x"][:200]), y=pixels["y"][:200])
    model = shared("corpus/models/cifar10_cnn_f32.tflite")  # takes 0 to 1, yet beats chance on 0 to 255
    cli("quantize", model, "pixels.npz", "-o", "net.tflite")
    status, _, err = cli("compare", model, "net.tflite", "pixels.npz", "--max-drop", "10%")
    assert status == 1 and "proves nothing" in err and "x / 255" in err and "dropped" not in err

    np.savez("dark.npz", x=digits.x[:40] / 255, y=digits.y[:40])
    tuning = ["tune", digits.float_path, "dark.npz", "dark.npz", "-o", "net.tflite", "--time-limit", "0"]
    status, out, err = cli(*tuning)
    assert status == 1 and "NOT met" in out and "not met: the reference is no better than chance" in err

    np.save("dark.npy", digits.x[:40] / 255)
    status, _, err = cli("compare", digits.float_path, digits.int8_path, "dark.npy", "--min-agreement", "95%")
    assert status == 1 and "every sample the same class" in err

"""The check itself is checked: labels and preprocessing that are wrong are named, and pass no gate."""

import numpy as np
import pytest

import requant as rq
from support.shared import shared

pytestmark = pytest.mark.filterwarnings("ignore:input .* represents")

DIGITS = rq.samples.digits()
MODELS = DIGITS.float_model, DIGITS.int8_model
PIXELS, LABELS = np.uint8(np.rint(DIGITS.x[:200] * 255)), DIGITS.y[:200]


def test_labels_off_by_one():
    files = [
        shared(f"cases/labels-off-by-one/{name}") for name in ("float.tflite", "int8.tflite", "data.npz")
    ]
    report = rq.compare(*files)
    (finding,) = report.findings
    assert (finding.cause, finding.severity) == ("shifted-labels", "error")
    assert "shifted by +1, it goes from 0.00% to 100.00%" in finding.message
    with pytest.raises(AssertionError, match="no better than chance"):
        report.require(max_drop=0.01)


@pytest.mark.parametrize("shift", [1, -1])
def test_labels_that_wrap_around(shift):
    (finding,) = rq.compare(*MODELS, DIGITS.x, (DIGITS.y + shift) % 10).findings
    assert finding.remedy == f"Compare again with the labels shifted by {-shift:+}."


def test_garbage_that_beats_a_score_below_chance_is_no_cure():
    (finding,) = rq.compare(*MODELS, DIGITS.x, (DIGITS.y + 5) % 10).findings
    assert finding.cause == "chance-level"


def test_labels_in_another_order(rng):
    (finding,) = rq.compare(*MODELS, DIGITS.x, rng.permutation(DIGITS.y)).findings
    assert (finding.cause, finding.severity) == ("chance-level", "error")


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_right_answers_are_not_chance(count):
    rq.compare(*MODELS, DIGITS.x[:count], DIGITS.y[:count]).require(max_drop=0)


@pytest.mark.parametrize("labels", [None, LABELS])
def test_pixels_that_were_not_scaled(labels):
    first = rq.compare(*MODELS, np.float32(PIXELS), labels).findings[0]
    assert first.remedy.startswith("Check this data's scaling first: x / 255 fits")


@pytest.mark.parametrize("codes", [False, True])
def test_pixels_wrapped_into_int8(codes):
    first = rq.compare(*MODELS, PIXELS.astype(np.int8), LABELS, codes=codes).findings[0]
    assert (first.cause, first.severity) == ("wrong-preprocessing", "error")
    assert "wrapped" in first.remedy


@pytest.mark.parametrize(
    ("slip", "correction"), [(lambda x: x / 255, "x * 255"), (lambda x: x / 127.5 - 1, "(x + 1) * 127.5")]
)
def test_scalings(slip, correction):
    data = np.load(shared("corpus/data/cifar10_test.npz"))
    model = shared("corpus/models/resnet8_f32.tflite")
    (finding,) = rq.compare(model, model, slip(np.float32(data["x"][:30])), data["y"][:30]).findings
    assert finding.remedy.startswith(f"Compare again with {correction}.")


def test_red_and_blue_swapped():
    data = np.load(shared("corpus/data/cifar10_test.npz"))
    model = shared("corpus/models/resnet8_f32.tflite")
    (finding,) = rq.compare(model, model, np.float32(data["x"][:200, ..., ::-1]), data["y"][:200]).findings
    assert "BGR" in finding.remedy


def test_min_agreement():
    report = rq.compare(*MODELS, DIGITS.x)
    theirs, ours = (rq.Interpreter(model).predict(DIGITS.x).argmax(axis=1) for model in MODELS)
    report.require(min_agreement=np.mean(theirs == ours))
    with pytest.raises(AssertionError, match=r"agreement is .*, below 100.00%"):
        report.require(min_agreement=1)
    with pytest.raises(ValueError, match="fraction from 0 to 1, not 95"):
        report.require(min_agreement=95)


@pytest.mark.parametrize(
    ("order", "classes", "cause", "cure"),
    [
        ([0, 1, 2, 3], [13, 41], "shifted-labels", "shifted by +1"),
        (
            [0, 1, 2, 3],
            [13, 45],
            "shifted-labels",
            "COCO's 91 ids",
        ),  # the ids 14 and 46, from 0
        ([1, 0, 3, 2], [12, 40], "swapped-axes", "x and y swapped"),
    ],
)
def test_the_slips_of_a_detector(order, classes, cause, cure):
    corners = np.array([[0.1, 0.5, 0.4, 0.9], [0.6, 0.1, 0.9, 0.3]])
    metric = rq.metrics.MeanAP(lambda _: (corners[:, order], [0.9, 0.8], classes))
    (finding,) = rq.compare(*MODELS, DIGITS.x[:10], [(corners, [12, 40])] * 10, metric=metric).findings
    assert finding.cause == cause and cure in finding.remedy and "to 1.0000" in finding.message


def test_unscaled_pixels_are_not_built_into_a_new_calibration():
    first = rq.compare(*MODELS, shared("cases/wrong-preprocessing-advice/data.npz")).findings[0]
    assert first.remedy.startswith("Check this data's scaling first: x / 255")

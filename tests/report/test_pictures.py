"""A report shows the images on which the candidate does worst, with what each model made of them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import requant as rq
from requant._model import Builder


def passing(shape, op="RELU"):
    builder = Builder()
    x, y = builder.input("float32", shape, name="x"), builder.tensor("float32", shape, name="y")
    builder.node(op, [x], [y])
    return builder.model([y])


def drawn(figure):
    """Return the figure's axes by row and column."""
    return np.reshape(figure.axes, figure.axes[0].get_gridspec().get_geometry())


def test_the_worst_of_all_samples_are_those_that_lose_their_class(digits):
    with pytest.warns(UserWarning, match="clipped"):
        dark = rq.quantize(digits.float_model, rq.calibrate(digits.float_model, digits.calibration / 8))
        report = rq.compare(digits.float_model, dark, digits.x, digits.y, threads=1)
    theirs, ours = (
        rq.Interpreter(model).predict(digits.x.clip(0, top))
        for model, top in ((digits.float_model, 1), (dark, 1 / 8))
    )
    lost = np.flatnonzero((theirs.argmax(1) == digits.y) & (ours.argmax(1) != digits.y))
    noise = np.square(ours - theirs).sum(1) / np.square(theirs).sum(1)
    worst = lost[np.argsort(-noise[lost])[:6]]
    for axes, sample in zip(drawn(pickle.loads(pickle.dumps(report)).plot("samples"))[0], worst, strict=True):
        label = digits.y[sample]
        assert (
            axes.get_title("left")
            == f"sample {sample}, label {label}\nclass {label} → {ours[sample].argmax()}"
        )
        assert_allclose(
            axes.images[0].get_array()[..., :1] / 255, digits.x[sample] / digits.x[sample].max(), atol=0.003
        )


@pytest.mark.parametrize("channels_first", [False, True])
def test_masks_lie_over_the_image(channels_first):
    x = np.zeros((3, 16, 16, 3), np.float32)
    x[..., 0], x[:, :4, :, 1], x[1, 8:, :, 2] = 0.5, 1, -1  # ABS makes a class of the negative part
    x = np.moveaxis(x, 3, 1) if channels_first else x
    masks = np.broadcast_to(np.arange(16)[:, None] < 4, (3, 16, 16)).astype(np.int64)
    shape = [1, *x.shape[1:]]
    report = rq.compare(lambda x: x.clip(0), passing(shape, "ABS"), x, masks, metric="miou")
    (column, *unused) = drawn(report.plot("samples")).T
    assert column[0].get_title("left").startswith("sample 1\nmIoU 1.0000 → ")
    assert [np.count_nonzero(axes.images[1].get_array()[:, 0, 3]) for axes in column] == [4, 4, 12]
    assert not any(axes.images for axes in np.ravel(unused))
    assert "of the pixels" in report._repr_html_()


def test_each_detector_shows_its_best_boxes_on_the_true_colours():
    def decode(output):
        left = output.max() / 10
        return [[left, 0, 1, 1], [0, 0, 0.1, 0.1]], [0.9, 0.01], [3, 4]

    red = np.broadcast_to(np.float32([2, 0, -5]), (1, 8, 8, 3))
    labels, metric = [([[0.2, 0, 1, 1]], [3])], rq.metrics.MeanAP(decode)
    report = rq.compare(
        lambda x: x.clip(0),
        passing([1, 8, 8, 3], "ABS"),
        red,
        labels,
        metric=metric,
        preprocess=rq.Preprocess(bgr=True),
    )
    column = drawn(report.plot("samples"))[:, 0]
    assert [[box.get_x() for box in axes.patches] for axes in column] == [[0.2], [pytest.approx(0.2)], [0.5]]
    assert_array_equal(column[0].images[0].get_array()[0, 0], [255, 182, 0])


def test_other_data_has_no_pictures(tmp_path):
    report = rq.compare(
        lambda x: x, passing([1, 20, 40]), np.float32(np.linspace(-1, 1, 1600).reshape(2, 20, 40))
    )
    with pytest.raises(ValueError, match="not images"):
        report.plot("samples")

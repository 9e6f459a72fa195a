"""Plots draw the report's own figures, with no display and no warning."""

import io

import numpy as np
import pytest

import requant as rq

pytestmark = pytest.mark.filterwarnings("error")


def test_layers(report):
    lines = {line.get_label(): line.get_ydata() for line in report.plot().axes[0].lines}
    np.testing.assert_array_equal(lines["cumulative"], report.layers.sqnr_db)
    np.testing.assert_array_equal(lines["this node alone"], report.layers.local_sqnr_db)


def test_layers_without_error_are_marked(digits):
    figure = rq.compare(digits.int8_model, digits.int8_model, digits.x[:4]).plot()
    (marks,) = [line for line in figure.axes[0].lines if line.get_label() == "cumulative"]
    assert marks.get_marker() == "^"
    assert len(marks.get_xdata()) == len(digits.int8_model.nodes)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_nearly_exact_layer_does_not_flatten_the_others(digits):
    report = rq.compare(digits.float_model, digits.int8_model, digits.x[:20])
    report.layers.loc[1, "local_sqnr_db"], report.layers.loc[2, "local_sqnr_db"] = 150, -700
    axes = report.plot().axes[0]
    assert 0 < axes.get_ylim()[0] < axes.get_ylim()[1] < 70
    edges = {line.get_marker(): list(line.get_xdata()) for line in axes.lines if len(line.get_xdata())}
    assert 1 in edges["^"] and edges["v"] == [2]


def test_channels_show_ranges_against_the_types_limits(report):
    softmax = report.candidate.outputs[0]
    axes = report.plot("channels", softmax.name).axes[0]
    highs = [segment[1, 1] for segment in axes.collections[0].get_segments()]
    np.testing.assert_array_equal(highs, report.channels(softmax).reference_max)
    assert [line.get_ydata()[0] for line in axes.lines] == [0, 255 / 256]


def test_histograms_draw_whatever_the_tensors_name(report):
    for tensor in report.layers.tensor[report.layers.name.str.contains(r"\$|名|\x1b")][:3]:
        figure = report.plot("histogram", tensor)
        figure.savefig(io.BytesIO(), format="svg")
        counts = figure.axes[0].patches[1].get_data().values
        np.testing.assert_array_equal(counts, report.histogram(tensor).candidate)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        (("pie",), ValueError, "pie"),
        (("channels",), TypeError, "needs a tensor"),
        (("layers", 0), TypeError, "takes no tensor"),
        (("samples", 0), TypeError, "takes no tensor"),
        (("histogram", "absent"), KeyError, "absent"),
    ],
)
def test_bad_arguments(report, arguments, error, cause):
    with pytest.raises(error, match=cause):
        report.plot(*arguments)

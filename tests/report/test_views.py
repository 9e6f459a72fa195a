"""HTML views for notebooks."""

import numpy as np
import pytest

import requant as rq
from requant._base.findings import Findings
from requant._model import Builder
from support import dumps
from support.presenting import HOSTILE_NAMES, Page, with_hostile_names


def inert(html):
    page = Page(html)
    assert not {"script", "img", "a"} & set(page.tags)
    assert {name for name, _ in page.attributes} <= {"class", "style", "title"}
    assert "mathjax_ignore" in html
    assert html.replace("\n", "").isprintable()
    return page


def chain(length, op="NEG", name=None):
    graph = Builder()
    x = graph.input("float32", (1, 2), name=name)
    for _ in range(length):
        graph.node(op, [x], [x := graph.tensor("float32", (1, 2))])
    return graph.model([x])


def test_a_model_shows_its_nodes_and_names_as_text(report):
    page = inert(report.candidate._repr_html_())
    assert all(node.op in page.text for node in report.candidate.nodes)
    assert "{{ 7 * 7 }}" in page.text and ("title", f"{HOSTILE_NAMES[0]}0") in page.attributes
    assert HOSTILE_NAMES[0] in inert(chain(1, op=HOSTILE_NAMES[0])._repr_html_()).text


def test_a_report_shows_accuracy_findings_and_layers(report):
    page = inert(report._repr_html_())
    assert f"{report.accuracy.candidate:.2%}" in page.text and "range-too-wide" in page.text
    assert all(f" {sqnr:.1f} " in page.text for sqnr in report.layers.sqnr_db)


def test_findings_stay_text():
    finding = rq.Finding(*HOSTILE_NAMES[:3], tensor=0, channel=4)
    for view in (finding, Findings([finding])):
        text = inert(view._repr_html_()).text
        assert HOSTILE_NAMES[0] in text and "tensor 0, channel 4" in text
    assert "No findings." in Findings()._repr_html_()


def test_a_diff_shows_the_node_that_differs():
    model, x = dumps.sample_call()
    dump, last = dumps.litert_dump(model, x), model.outputs[0].index
    model = with_hostile_names(model)
    assert "0 of 9" in inert(rq.diff(model, x, dump)._repr_html_()).text
    text = inert(rq.diff(model, x, dump | {last: dumps.off_by_one(dump[last])})._repr_html_()).text
    assert "1 of 9" in text and "SOFTMAX" in text


@pytest.mark.parametrize(
    ("codes", "quantization", "shown"),
    [
        (np.int8([-128, 2]), rq.Quantization(0.5, -128), "0 to 65"),
        (np.int16([[1, 1], [3, 3]]), rq.Quantization([0.25, 2], axis=0), "0.25..2"),
        (np.uint8(7), rq.Quantization(2), "14 to 14"),
        (np.zeros((0, 3), np.int8), rq.Quantization(1), "int8[0, 3]"),
    ],
)
def test_an_array_shows_its_real_values(codes, quantization, shown):
    assert shown in inert(rq.QArray(codes, quantization)._repr_html_()).text


def test_views_of_huge_things_are_bounded():
    huge = chain(500, name="n" * 10**6)
    views = [
        huge,
        rq.compare(huge, huge, np.ones((1, 2), np.float32)),
        Findings([rq.Finding("cause", "m" * 10**5, "remedy")] * 500),
        rq.QArray(np.zeros(10**6, np.int8), rq.Quantization(1)),
    ]
    assert max(len(view._repr_html_()) for view in views) < 40_000
    assert "440 more not shown" in huge._repr_html_()

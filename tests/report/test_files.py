"""The files that a report is saved as."""

import base64
import csv
import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import requant as rq
from released import RELEASE
from support.presenting import Page, strict_json


def test_the_page_needs_nothing_else(report, tmp_path):
    report.save(tmp_path / "report.HTML")
    html = (tmp_path / "report.HTML").read_text(encoding="utf-8")
    page = Page(html)
    assert not {"script", "link", "a", "iframe"} & set(page.tags) and "url(" not in html
    sources = [value for name, value in page.attributes if name == "src"]
    assert len(sources) >= 3
    for source in sources:
        Image.open(io.BytesIO(base64.b64decode(source.partition(";base64,")[2]))).verify()
    assert report.findings[0].remedy in page.text and f"{len(report.flips)} samples on which" in page.text


def test_csv_keeps_numbers_and_defuses_formulas(report, tmp_path):
    report.save(tmp_path / "layers.csv")
    table = pd.read_csv(tmp_path / "layers.csv")
    numbers = report.layers.select_dtypes("number")
    np.testing.assert_allclose(table[numbers.columns], numbers, rtol=1e-12)
    text = (tmp_path / "layers.csv").read_text(encoding="utf-8")
    assert text.replace("\n", "").isprintable()
    names = [row["name"] for row in csv.DictReader(io.StringIO(text))]
    assert {name[:3] for name in names if "HYPERLINK" in name or "SUM" in name} == {"'=H", "' @"}


def keys(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, path)}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in keys(item, f"{path}/{name}")}
    return {path}


def test_json_has_exact_names_and_all_of_format_1(report, tmp_path):
    report.save(tmp_path / "report.json")
    document = strict_json((tmp_path / "report.json").read_text())
    assert [layer["name"] for layer in document["layers"]] == list(report.layers.name)
    assert document["findings"][0]["cause"] == "range-too-wide"
    first = strict_json((RELEASE / "report.json").read_text())
    assert document["format_version"] == first["format_version"] and keys(document) >= keys(first)


def test_node_data_is_keyed_by_output_name(report, tmp_path):
    report.save(tmp_path / "net.explorer.json")
    data = strict_json((tmp_path / "net.explorer.json").read_text())
    assert list(data["results"]) == list(report.layers.name)
    values = [result["value"] for result in data["results"].values()]
    np.testing.assert_allclose(values, report.layers.sqnr_db, atol=0.005)
    ceilings = [threshold["value"] for threshold in data["thresholds"]]
    assert ceilings == sorted(ceilings) and max(values) < ceilings[-1]


def test_model_explorer_gets_a_number_for_an_exact_layer(digits, tmp_path):
    rq.compare(digits.int8_model, digits.int8_model, digits.x[:4]).save(tmp_path / "net.explorer.json")
    data = strict_json((tmp_path / "net.explorer.json").read_text())
    middle, top = (threshold["value"] for threshold in data["thresholds"][-2:])
    assert data["results"] and all(middle < result["value"] <= top for result in data["results"].values())


def test_every_form_names_both_models(digits, tmp_path):
    paths = [str(shutil.copy(digits.float_path, tmp_path / "a&b.tflite")), str(digits.int8_path)]
    report = rq.compare(rq.Interpreter(paths[0]), rq.load(paths[1]), digits.x[:8])
    for suffix in ("html", "json"):
        report.save(tmp_path / f"report.{suffix}")
    document = strict_json((tmp_path / "report.json").read_text())
    assert [document["reference_name"], document["candidate_name"]] == paths
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for shown in (repr(report), Page(report._repr_html_()).text, Page(page).text):
        text = " ".join(shown.split())
        assert f"Reference: {paths[0]}" in text and f"Candidate: {paths[1]}" in text


def test_a_model_without_a_file_is_described(digits):
    model = rq.load(digits.int8_path)
    assert "dequantized twin" in rq.compare(model, digits.x[:8]).reference_name
    report = rq.compare(rq.Interpreter(model).predict, model.dequantized(), digits.x[:8])
    assert (report.reference_name, report.candidate_name) == (
        "the function predict",
        "an unnamed float32 model",
    )


def test_an_unknown_suffix_writes_nothing(report, tmp_path):
    with pytest.raises(ValueError, match=r"\.html, \.csv"):
        report.save(tmp_path / "report.xlsx")
    assert not any(tmp_path.iterdir())

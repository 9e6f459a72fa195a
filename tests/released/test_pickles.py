"""Values that release 0.1.0 pickled, made from the digits sample, still load and work."""

import lzma
import pickle
import subprocess
import sys

import numpy as np
import pytest

import requant as rq
from released import RELEASE

PICKLES = pickle.loads(lzma.decompress((RELEASE / "pickles.xz").read_bytes()))
DIGITS = rq.samples.digits()


def released(name):
    return pickle.loads(PICKLES[name])


@pytest.mark.parametrize("name", ["calibration", "report"])
def test_a_pickle_loads_before_requant_is_imported(name):
    code = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)).__name__.lower())"
    done = subprocess.run([sys.executable, "-c", code], input=PICKLES[name], capture_output=True, check=True)
    assert done.stdout.decode().strip() == name


def test_a_model_and_its_interpreter():
    assert released("model") == DIGITS.int8_model
    net = released("interpreter")
    assert (net.target, net.threads) == ("tflm", 1)
    assert np.mean(net.predict(DIGITS.x).argmax(axis=1) == DIGITS.y) > 0.95


def test_a_trace_and_its_codes():
    trace = released("trace")
    assert trace.outputs == [released("qarray")]
    now = rq.Interpreter(DIGITS.int8_model, "tflm").trace(trace[DIGITS.int8_model.inputs[0]])
    assert all(now[index] == trace[index] for index in trace if isinstance(trace[index], rq.QArray))


def test_the_hexagon_target_and_its_graphs():
    assert released("hexagon") == rq.Hexagon(min_nodes=3)
    nodes = [graph.nodes for graph in released("hexagon_graphs")]
    assert [len(listed) for listed in nodes] == [len(g.nodes) for g in rq.Hexagon().lower(DIGITS.int8_model)]


def test_findings():
    findings = released("findings")
    assert [(finding.cause, finding.node) for finding in findings][:2] == [
        ("target-bug", 7),
        ("target-lacks", 3),
    ]
    assert (findings[0].severity, findings[0].subgraph, findings[0].settings) == ("warning", 0, None)
    assert "MAX_POOL_2D" in repr(findings)
    assert "MAX_POOL_2D" in findings._repr_html_()


def test_a_calibration():
    now = rq.calibrate(DIGITS.float_model, DIGITS.calibration[:16])
    then, now = (rq.quantize(DIGITS.float_model, one) for one in (released("calibration"), now))
    old, new = ([m.tensors[node.outputs[0]].quantization.scale for node in m.nodes] for m in (then, now))
    assert old == pytest.approx(new, rel=1e-5)
    assert then.outputs[0].quantization == now.outputs[0].quantization
    assert then.inputs[0].quantization == now.inputs[0].quantization


def test_a_report():
    report = released("report")
    now = rq.compare(DIGITS.float_model, DIGITS.int8_model, DIGITS.x[:40], DIGITS.y[:40])
    assert (report.accuracy.reference, report.accuracy.candidate, report.findings) == (1, 1, [])
    np.testing.assert_allclose(report.layers.sqnr_db, now.layers.sqnr_db, atol=0.01)
    last = report.layers.tensor.iloc[-1]
    assert len(report.channels(last)) == 10
    assert len(report.histogram(last)) > 1
    assert (len(report.samples), len(report.flips), len(report.unpaired), len(report.inputs)) == (40, 0, 0, 1)
    assert "SOFTMAX" in repr(report)
    assert "SOFTMAX" in report._repr_html_()
    report.require(max_drop=0.01)
    assert repr(pickle.loads(pickle.dumps(report))) == repr(report)


def test_a_diff(tmp_path):
    diff = released("diff")
    assert diff.first.node == 8
    assert "10 of 10 values differ" in repr(diff)
    assert "SOFTMAX" in diff._repr_html_()
    assert rq.load(diff.save(tmp_path)[0]).nodes[0].op == "SOFTMAX"


def test_what_tune_found():
    tuned = released("tuned")
    assert tuned.met
    assert tuned.accuracy.candidate > 0.9
    assert tuned.model.inputs[0].type == "int8"
    assert f"top1 {tuned.accuracy.reference:.2%}" in str(tuned)
    assert type(tuned.accuracy) is rq.Accuracy

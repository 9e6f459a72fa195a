"""Operators that a target lacks even in float are written as others. LiteRT says what the originals give."""

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import sqnr_db
from support.quantizing import Network, predict, quantize_and_report, serious_findings
from support.shared import shared

SHAPE = (1, 3, 4, 2)
RESIZINGS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
CASES = [
    ("HARD_SWISH", SHAPE, None, SHAPE, {}),
    ("PRELU", SHAPE, np.float32([[[0.5, -2]]]), SHAPE, {}),
    ("SQUEEZE", (1, 3, 1, 2), None, (1, 3, 2), {"squeeze_dims": [2]}),
    ("BROADCAST_TO", (1, 1, 2), np.int32([1, 3, 4, 2]), SHAPE, {}),
    ("BROADCAST_TO", SHAPE, np.int32(SHAPE), SHAPE, {}),
    ("TILE", SHAPE, np.int32([1, 2, 1, 3]), (1, 6, 4, 6), {}),
    ("REVERSE_V2", SHAPE, np.int32([2]), SHAPE, {}),
    ("MIRROR_PAD", SHAPE, np.int32([[0, 0], [2, 1], [0, 3], [0, 0]]), (1, 6, 7, 2), {"mode": "REFLECT"}),
    *(
        (op, SHAPE, np.int32([7, 3]), (1, 7, 3, 2), options)
        for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
        for options in RESIZINGS
    ),
]


@pytest.mark.parametrize(("op", "shape", "operand", "result_shape", "options"), CASES)
def test_a_rewritten_operator_computes_the_same(rng, op, shape, operand, result_shape, options):
    net = Network(rng, shape)
    operands = [net.x] if operand is None else [net.x, net.constant(operand)]
    model, x = net.model([net.op(op, operands, result_shape, **options)]), 3 * net.samples(1)[0]
    result, report = quantize_and_report(model, None, activations="float", target="onert-micro")
    assert f"written as others:\n  {op} (node 0)" in report
    assert serious_findings(result, "onert-micro") == []
    (expected,) = oracle.run(model.to_bytes(), [[x]])[0]
    np.testing.assert_allclose(rq.Interpreter(result, "onert-micro").invoke(x)[0], expected, atol=1e-5)


@pytest.mark.parametrize("activations", ["int8", "uint8", "float"])
@pytest.mark.parametrize("rounding", ["nearest", "gptq"])
def test_a_grouped_convolution_becomes_a_plain_one_for_luci(rng, activations, rounding):
    net = Network(rng, (1, 5, 5, 6))
    operands = [net.x, net.floats(rng.standard_normal((9, 2, 2, 2))), net.floats(rng.standard_normal(9))]
    model = net.model([net.op("CONV_2D", operands, (1, 5, 5, 9), stride_w=1, stride_h=1, padding="SAME")])
    data = net.samples()
    calibration = rq.calibrate(model, data, keep=32)
    options = {"activations": activations, "rounding": rounding, "target": "luci"}
    result, report = quantize_and_report(model, calibration, **options)
    assert "CONV_2D (node 0): one group" in report and "stay in float" not in report
    assert sqnr_db(predict(model, data), predict(result, data)) > 33
    assert rq.compare(model, result, data).findings == []


def test_a_computed_shape_becomes_a_constant_for_onert_micro(rng):
    model = rq.load(shared("corpus/models/mobilenet_v1_025_96_f32.tflite"))
    assert serious_findings(model, "onert-micro")
    result, report = quantize_and_report(
        model, None, activations="float", weights="float16", target="onert-micro"
    )
    assert "one to a constant shape" in report
    assert serious_findings(result, "onert-micro") == []
    x = rng.random(model.inputs[0].shape, np.float32)
    (expected,) = oracle.run(model.to_bytes(), [[x]])[0]
    assert sqnr_db(expected, rq.Interpreter(result, "onert-micro").invoke(x)[0]) > 30


def test_a_resizing_to_a_computed_size_is_left_and_reported(rng):
    net = Network(rng, SHAPE)
    model = net.model([net.op("RESIZE_BILINEAR", [net.x, net.input("int32", (2,))], SHAPE)])
    report = quantize_and_report(model, None, activations="float", target="onert-micro")[1]
    assert "even in float:\n  RESIZE_BILINEAR (node 0)" in report

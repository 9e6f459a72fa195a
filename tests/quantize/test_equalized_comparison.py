"""An equalized model still compares, layer by layer, with the float model that it came from."""

import struct
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._model.equalization_metadata import KEY, equalized_like
from support.graphs import one_op, var
from support.shared import shared

# Format 1: tensor 1 by rows, then by columns.
FORMAT_1 = struct.pack("<i 3i2f 3i3f", 1, *(1, 2, 3, 2, 0.5), *(1, 3, 1, 1, 1, 4))
LAYER = one_op(
    "FULLY_CONNECTED", [var("float32", (1, 3)), np.ones((2, 3), np.float32)], [var("float32", (1, 2))]
)


def test_every_layer_of_an_equalized_model_is_close():
    x = np.load(shared("corpus/data/mnist_calibration.npz"))["x"][:100] / 255
    original = rq.load(shared("faults/outlier_f32.tflite"))
    model = rq.load(rq.quantize(original, rq.calibrate(original, x), equalize=True).to_bytes())
    report = rq.compare(original, model, x)
    assert report.layers[["sqnr_db", "local_sqnr_db", "weight_sqnr_db"]].min().min() > 30
    assert report.findings == []
    before, after = (rq.Interpreter(m).predict(x) for m in (original, report.reference))
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_format_1_is_read():
    scaled = equalized_like(LAYER, replace(LAYER, metadata={KEY: FORMAT_1}))
    assert scaled.tensors[1].data.tolist() == [[2, 2, 8], [0.5, 0.5, 2]]


def test_another_model_is_left_alone():
    other = one_op("ADD", [var("float32", (1, 5)), np.ones(5, np.float32)], [var("float32", (1, 5))])
    assert equalized_like(other, replace(LAYER, metadata={KEY: FORMAT_1})) is other


@pytest.mark.parametrize(
    "entry", [b"", FORMAT_1[:10], FORMAT_1[:-1], struct.pack("<i", 2), struct.pack("<4i", 1, 1, -2, 1)]
)
def test_a_damaged_or_newer_entry_is_refused(entry):
    with pytest.raises(rq.ModelError, match="damaged"):
        equalized_like(LAYER, replace(LAYER, metadata={KEY: entry}))


def test_dead_channels_do_not_set_the_size_of_the_live_ones():
    model = rq.load(shared("corpus/models/vww_mobilenet_f32.tflite"))
    photos = np.load(shared("corpus/data/photos.npz"))["x"][:, :192:2, :192:2] / np.float32(255)
    result = rq.quantize(model, rq.calibrate(model, photos), equalize=True)
    assert all(1e-5 < result.tensors[node.outputs[0]].quantization.scale < 10 for node in result.nodes)

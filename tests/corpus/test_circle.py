"""The circle files of the corpus, and its small graphs that come without recorded outputs."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same
from support.graphs import random_values
from support.listening import run_and_listen
from support.shared import shared, shared_files

MISREAD = "corpus/circle/fully_connected_int16.npz"
# These come from the older interpreter that shares its directory.
REFUSED = ["conv2d_uint8", "dequantize_uint8", "fully_connected_uint8", "lstm_int8", "quantize_uint8"]
REFUSED += ["resize_bilinear_uint8", "slice_int16"]


def recorded(name):
    """Return the model, the inputs and the outputs of one of onert-micro's own tests."""
    with np.load(shared(name)) as arrays:
        inputs, outputs = ([arrays[key] for key in sorted(arrays) if key[0] == side] for side in "xy")
    return rq.load(shared(name).with_suffix(".circle")), inputs, outputs


def random_inputs(rng, model):
    return [random_values(rng, tensor) for tensor in model.inputs]


@pytest.mark.parametrize("name", [name for name in shared_files("corpus/circle/*.npz") if name != MISREAD])
def test_onert_micro_gives_its_vector_and_warns_only_if_it_refuses_it(isa, name):
    model, inputs, expected = recorded(name)
    outputs, said = run_and_listen(model, inputs, "onert-micro")
    assert bool(said) == (shared(name).stem in REFUSED)
    for pair in zip(outputs, expected, strict=True):
        assert_same(*pair)


def test_the_int16_vector_is_wrong_because_onert_micro_reads_the_weights_as_int8():
    model, (x,), (y,) = recorded(MISREAD)
    _, weights, bias, output = model.tensors
    data = rq.QArray(x, model.inputs[0].quantization)
    misread = weights.data.view(np.int8).ravel()[: weights.data.size].reshape(weights.shape)
    operands = data, rq.QArray(misread, weights.quantization), bias.data
    assert_same(rq.ops.fully_connected(*operands, output=output.quantization, target="tflm").codes, y)

    real = (x.astype(int) @ weights.data.T + bias.data) * data.quantization.scale * weights.quantization.scale
    with pytest.warns(rq.TargetWarning, match="no working FULLY_CONNECTED on int16 with int16 weights"):
        (ours,) = rq.Interpreter(model, "onert-micro").invoke(x)
    assert_same(ours, np.rint(real / output.quantization.scale).astype(np.int16))


@pytest.mark.parametrize("name", ["digits_cnn", "onnx_import_cnn", "speech_cnn", "training_metadata"])
def test_a_float_graph_gives_what_litert_makes_of_it(rng, name):
    model = rq.load(shared(f"corpus/circle/{name}_f32.circle"))
    inputs = random_inputs(rng, model)
    (expected,) = assert_matches(replace(model, format="tflite"), inputs)
    (y,), said = run_and_listen(model, inputs, "luci")
    has_free_batch = any(-1 in (tensor.shape_signature or ()) for tensor in model.inputs)
    assert ["takes a size to be 0" in text for text in said] == [True] * has_free_batch
    assert_same(y, expected)


def test_a_graph_in_both_formats_gives_the_same_bytes(rng):
    circle = rq.load(shared("corpus/circle/speech_cnn_f32.circle"))
    inputs = random_inputs(rng, circle)
    (expected,) = assert_matches(rq.load(shared("corpus/models/speech_cnn_f32.tflite")), inputs)
    assert_same(rq.Interpreter(circle).invoke(*inputs)[0], expected, min_db=np.inf)


def test_a_custom_operator_inside_a_loop_is_named():
    with pytest.raises(rq.UnsupportedError, match=r"BatchMatMulV2, at node \d+ of subgraph"):
        rq.Interpreter(shared("corpus/circle/while_custom_op.circle"))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *((name, "litert") for name in ["batch_matmul_int16", "mul_int16", "rsqrt_int16", "rsqrt_int8"]),
        ("fully_connected_int4_blockwise", "xnnpack"),  # the reference kernels refuse blocks
    ],
)
def test_a_small_graph_gives_what_litert_does(rng, name, target):
    model = rq.load(shared(f"corpus/models/single_op/{name}.tflite"))
    inputs = random_inputs(rng, model)
    if name.startswith("rsqrt"):
        inputs = [inputs[0].clip(min=model.inputs[0].quantization.zero_point)]
    assert_matches(model, inputs, target)


def test_a_matmul_with_a_scale_per_channel_gives_the_real_product(rng):
    """LiteRT answers with zeros."""
    model = rq.load(shared("corpus/models/single_op/batch_matmul_int16x8.tflite"))
    (source,), (result,), weights = model.inputs, model.outputs, model.tensors[1]
    x = random_values(rng, source) // 8
    with pytest.warns(rq.TargetWarning, match="no working BATCH_MATMUL on int16 with per-channel int8"):
        (y,) = rq.Interpreter(model).invoke(x)
    real = (x * source.quantization.scale) @ (weights.data * weights.quantization.scales)
    np.testing.assert_allclose(y.reshape(real.shape), real / result.quantization.scale, atol=1)

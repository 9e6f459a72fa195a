"""Model.dequantized(), run by LiteRT."""

from dataclasses import replace

import numpy as np
import pytest

from requant import ModelError, UnsupportedError
from requant._model import Builder, Model, Quantization, load
from support import oracle
from support.check import sqnr_db
from support.graphs import const, one_op, random_values, var
from support.shared import shared, shared_files


def run(model, *inputs):
    return oracle.run(model.to_bytes("tflite"), [list(inputs)], "builtin")[0]


def real(tensor, values):
    return tensor.quantization.dequantize(values) if tensor.quantization else values


@pytest.mark.parametrize("name", shared_files("corpus/models/*.tflite", "corpus/circle/*.circle"))
def test_a_twin_is_float_and_pairs_with_its_model(name):
    model = load(shared(name))
    twin = model.dequantized()
    for graph, floats in zip(model.subgraphs, twin.subgraphs, strict=True):
        assert (graph.inputs, graph.outputs) == (floats.inputs, floats.outputs)
        assert [(t.name, t.shape) for t in graph.tensors] == [(t.name, t.shape) for t in floats.tensors]
        assert not any(t.quantization or t.type == "float16" for t in floats.tensors)
        assert not any(node.op in ("QUANTIZE", "DEQUANTIZE") for node in floats.nodes)
        assert [node.index for node in floats.nodes] == list(range(len(floats.nodes)))
    assert twin.dequantized() is twin


@pytest.mark.parametrize(
    ("name", "data", "divisor"),
    [
        ("resnet8_int8", "cifar10_test", 1),
        ("mnist_cnn_mixed", "mnist_test", 255),
        ("mnist_cnn_weight_only", "mnist_test", 255),
        ("mnist_lstm_int8", "mnist_test", 255),
        ("kws_dscnn_hybrid", "kws_test", 1),
        ("kws_dscnn_int8", "kws_test", 1),
    ],
)
def test_a_twin_classifies_as_well_as_its_model(name, data, divisor):
    twin = load(shared(f"corpus/models/{name}.tflite")).dequantized()
    with np.load(shared(f"corpus/data/{data}.npz")) as arrays:
        x, y = arrays["x"][:60].astype(np.float32) / divisor, arrays["y"][:60]
    samples = x.reshape(-1, *twin.inputs[0].shape)
    if any(tensor.is_variable for tensor in twin.tensors):
        results = [run(twin, sample) for sample in samples]
    else:
        results = oracle.run(twin.to_bytes(), [[sample] for sample in samples], "builtin")
    assert np.mean([result[0].argmax() for result in results] == y) >= 0.8  # the models score 88 to 98%


@pytest.mark.parametrize(
    ("name", "least_db"),
    [
        ("face_detection_sparse_f16", 100),
        ("single_op/fully_connected_int4_blockwise", 40),
        ("unet_person_hybrid", 15),
        ("wakeword_stateful_int8", 15),
        ("dtln_lstm_int8", 15),
        ("ssd_mobilenet_v1_uint8", 15),
    ],
)
def test_a_twin_is_near_its_model(name, least_db, rng):
    model = load(shared(f"corpus/models/{name}.tflite"))
    if model.nodes[-1].is_custom:  # detections are sorted, so compare the boxes that they are chosen from
        graph = replace(model.subgraphs[0], nodes=model.nodes[:-1], outputs=model.nodes[-1].inputs[:1])
        model = replace(model, subgraphs=[graph])
    (x,), y = model.inputs, model.outputs[0]
    value = random_values(rng, x) // 4 if x.quantization else rng.random(x.shape, np.float32)
    assert sqnr_db(run(model.dequantized(), real(x, value))[0], real(y, run(model, value)[0])) >= least_db


def test_integer_svdf(rng):
    builder = Builder()
    x = builder.input("int8", (1, 8), Quantization(1 / 128))
    features = builder.constant(random_values(rng, var("int8", (4, 8))), Quantization(1 / 256))
    time = builder.constant(rng.integers(0, 2**14, (4, 3), np.int16), Quantization(2**-14))
    bias = builder.constant(np.full(4, 2**27, np.int32), Quantization(2**-26))
    state = builder.tensor("int16", (1, 12), Quantization(2**-12), is_variable=True)
    y = builder.tensor("int8", (1, 4), Quantization(1 / 32, -128))
    builder.node("SVDF", [x, features, time, bias, state], [y], rank=1, fused_activation_function="RELU")
    model, steps = builder.model([y]), random_values(rng, var("int8", (4, 1, 8)))
    codes = oracle.run(model.to_bytes(), [[step] for step in steps])
    reals = oracle.run(model.dequantized().to_bytes(), [[step / np.float32(128)] for step in steps])
    np.testing.assert_allclose(reals, model.outputs[0].quantization.dequantize(codes), atol=1 / 32)


@pytest.mark.parametrize(
    ("output", "fused", "expected"),
    [
        ((6 / 255, -128), "NONE", [0, 2, 6]),
        ((1 / 255, -128), "NONE", [0, 2, 10]),
        ((1 / 255, -127), "NONE", [-4, 2, 10]),
        ((1 / 255, 0), "RELU_N1_TO_1", [-1, 1, 1]),
    ],
)
def test_activations_implied_by_a_range_return_but_clipping_does_not(output, fused, expected):
    x = var("int8", (3,), (0.1, 0))
    twin = one_op("ADD", [x, x], [var("int8", (3,), output)], fused_activation_function=fused).dequantized()
    assert run(twin, *[np.float32([-2, 1, 5])] * 2)[0].tolist() == expected


def test_a_bias_without_a_scale_takes_that_of_the_products():
    inputs = [var("int8", (1, 1), (0.5, 0)), const(np.int8([[1], [1]]), ([2, 4], 0, 0)), const([3, 3])]
    twin = one_op("FULLY_CONNECTED", inputs, [var("int8", (1, 2), (1, 0))]).dequantized()
    assert twin.tensors[2].data.tolist() == [3, 6]


def test_indices_stay_integers_even_with_a_scale():
    x = var("int8", (2,), (0.5, 0))
    twin = one_op("GATHER", [x, const([1, 0], (1, 0))], [x]).dequantized()
    assert [tensor.type for tensor in twin.tensors] == ["float32", "int32", "float32"]


def test_codes_without_a_scale_follow_their_neighbours():
    inputs = [var("int8", (1,), (0.5, 1)), [[1, 0]], const(np.int8([5]))]
    twin = one_op("PADV2", inputs, [var("int8", (2,))]).dequantized()
    assert run(twin, np.float32([7]))[0].tolist() == [2, 7]


def test_meaning_follows_codes_into_a_called_subgraph():
    branch, main = Builder(), Builder()
    x, y = branch.input("int8", (2,)), branch.tensor("int8", (2,))
    branch.node("REVERSE_V2", [x, branch.constant([0], type="int32")], [y])
    inputs, result = (
        [main.input("bool", (1,)), main.input("int8", (2,), Quantization(0.5))],
        main.tensor("int8", (2,)),
    )
    main.node("IF", inputs, [result], then_subgraph_index=1, else_subgraph_index=1)
    twin = Model([main.subgraph([result]), branch.subgraph([y])]).dequantized()
    assert run(twin, np.array([True]), np.float32([0.25, 3]))[0].tolist() == [3, 0.25]


def test_cast_still_reads_and_writes_codes():
    codes = var("uint8", (2,), (0.5, 10))
    reading = one_op("CAST", [codes], [var("int32", (2,))]).dequantized()
    writing = one_op("CAST", [var("int32", (2,))], [codes]).dequantized()
    assert run(reading, np.float32([-5, 1]))[0].tolist() == [0, 12]
    assert run(writing, np.int32([0, 12]))[0].tolist() == [-5, 1]


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_scale_gives_nan_quietly():
    scales = np.uint32([0x7F800001, 0]).view(np.float32)
    weights = const(np.int8([1, 1]), Quantization.unchecked(scales, axis=0))
    assert np.isnan(one_op("ABS", [weights], [var("int8", (2,))]).dequantized().tensors[0].data[0])


def test_a_memory_plan_is_dropped():
    model = one_op("ABS", [var("int8", (2,), (1, 0))], [var("int8", (2,), (1, 0))])
    model = replace(model, metadata={"OfflineMemoryAllocation": b"plan", "note": b"kept"})
    assert model.dequantized().metadata == {"note": b"kept"}


def test_what_has_no_float_form_is_named():
    x = var("uint8", (2, 2), (1, 0))
    with pytest.raises(UnsupportedError, match="node 0 'vendor-op'"):
        one_op("vendor-op", [x], [x]).dequantized()
    with pytest.raises(UnsupportedError, match="shuffled"):
        one_op("FULLY_CONNECTED", [x, x], [x], weights_format="SHUFFLED4x16INT8").dequantized()
    with pytest.raises(ModelError, match=r"tensor 0.*needs 3 scales"):
        one_op("ABS", [const(np.int8([1, 2, 3]), ([1, 2], 0, 0))], [x]).dequantized()

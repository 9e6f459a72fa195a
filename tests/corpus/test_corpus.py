"""Whole public models, and the speed set, against the runtimes."""

import numpy as np
import pytest

import requant as rq
from requant._model.extract import single_node
from support import oracle
from support.check import assert_matches, assert_same, available_isas, using_isa
from support.graphs import random_values
from support.shared import shared, shared_files

MLPERF_TINY = ["resnet8_int8", "vww_mobilenet_int8", "kws_dscnn_int8", "anomaly_autoencoder_int8"]

# LiteRT's reference kernels refuse these, each for the reason given.
REFUSED = {
    "person_detect_int8": "quantized_dimension must be in range",
    "audio_preprocessor_custom_ops": "unresolved custom op",
    "selfie_segmentation_f16": "unresolved custom op",
}
STATE = {"VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"}
MODELS = shared_files("corpus/models/*.tflite", "bench/*.tflite")


def corpus(name):
    return rq.load(shared(f"corpus/models/{name}.tflite"))


def random_inputs(rng, model):
    """Codes over their whole range, floats in [0, 1), and plain integers small enough to be indices."""

    def values(tensor):
        if tensor.type == "float32":
            return rng.random(tensor.shape, np.float32)
        if tensor.type in ("int32", "int64") and tensor.quantization is None:
            return rng.integers(0, 2, tensor.shape, tensor.dtype)
        return random_values(rng, tensor)

    return [values(tensor) for tensor in model.inputs]


def raw(value):
    return value.codes if isinstance(value, rq.QArray) else value


def quantizes_inside(model):
    """Whether a computed float is rounded to an integer, after which one last bit can change everything."""
    inputs = set(model.subgraphs[0].inputs)
    for node in model.nodes:
        tensors = [model.tensors[i] for i in node.inputs + node.outputs if i >= 0]
        takes_floats = any(t.type == "float32" and t.data is None for t in tensors[: len(node.inputs)])
        has_codes = any(t.type in ("int4", "int8", "uint8", "int16") for t in tensors)
        if takes_floats and has_codes and not (node.op == "QUANTIZE" and node.inputs[0] in inputs):
            return True
    return False


def assert_each_node_matches(model, expected):
    for node in model.nodes:
        if node.op not in STATE:
            alone, fed = single_node(model, node.index, expected)
            outputs = rq.Interpreter(alone).invoke(*(expected[i] for i in fed))
            for index, output in zip(node.outputs, outputs, strict=True):
                assert_same(output, expected[index], what=f"{node}: tensor {index}")


def assert_each_tensor_matches(model, trace, expected):
    """Integers are equal everywhere, as are floats made straight from them. Float outputs reach 80 dB."""
    for node in model.nodes:
        for tensor in (model.tensors[i] for i in node.outputs if i in expected):
            if node.op == "DEQUANTIZE" or tensor.dtype.kind != "f" or tensor in model.outputs:
                min_db = np.inf if node.op == "DEQUANTIZE" else 80
                assert_same(
                    raw(trace[tensor]), expected[tensor.index], min_db, f"{node}: tensor {tensor.index}"
                )


# On noise, this network hands QUANTIZE values that LiteRT cannot convert.
OVERFLOWS = {
    "corpus/models/style_transfer_int8.tflite": pytest.mark.filterwarnings("ignore:QUANTIZE.*overflows")
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=OVERFLOWS.get(name, ())) for name in MODELS])
def test_a_model_gives_what_litert_gives(rng, name):
    path = shared(name)
    model = rq.load(path)
    stateful = any(t.is_variable or t.type == "resource" for t in model.tensors)
    calls = [random_inputs(rng, model) for _ in range(3 if stateful else 1)]
    if path.stem in REFUSED:
        with pytest.raises(oracle.OracleRefused, match=REFUSED[path.stem]):
            oracle.run(path.read_bytes(), calls)
        return

    results = oracle.run(path.read_bytes(), calls, keep_tensors=True)
    if quantizes_inside(model):
        assert_each_node_matches(model, results[0].tensors)
    for isa in available_isas()[1:]:  # the reference kernels meet the same oracle operator by operator
        with using_isa(isa):
            traced = rq.Interpreter(model, threads=1)
            saved = rq.Interpreter(rq.load(model.to_bytes()), threads=2)
        for inputs, expected in zip(calls, results, strict=True):
            trace = traced.trace(*inputs)
            for output, same in zip(saved.invoke(*inputs), trace.outputs, strict=True):
                assert_same(
                    output, raw(same), np.inf, f"on {isa}, an output after saving and without tracing"
                )
            if not quantizes_inside(model):
                assert_each_tensor_matches(model, trace, expected.tensors)


@pytest.mark.parametrize("name", [name for name in MODELS if not any(stem in name for stem in REFUSED)])
def test_litert_runs_a_saved_model_alike(rng, name):
    original = shared(name).read_bytes()
    model = rq.load(original)
    calls = [random_inputs(rng, model)]
    (before,), (after,) = (oracle.run(file, calls, "xnnpack") for file in (original, model.to_bytes()))
    for pair in zip(after, before, strict=True):
        assert_same(*pair, np.inf)


def test_person_detect_gives_what_tflite_micro_gives(rng):
    model = corpus("person_detect_int8")
    calls = [random_inputs(rng, model) for _ in range(2)]
    assert_matches(model, calls, "tflm")
    assert rq.Interpreter(model).invoke(*calls[0])[0].shape == (1, 2)


def test_selfie_segmentation_gives_what_the_default_kernels_give(rng):
    model = corpus("selfie_segmentation_f16")
    assert_matches(model, random_inputs(rng, model), oracle="xnnpack", warns="no working Convolution2D")


@pytest.mark.parametrize("name", shared_files("corpus/models/single_op/*.npz"))
def test_a_seanet_layer_gives_its_recorded_output(name, isa):
    vectors = np.load(shared(name))
    inputs = [vectors[key] for key in sorted(vectors) if key.startswith("x")]
    model = rq.load(shared(name).with_suffix(".tflite"))
    # Later runtimes form LEAKY_RELU's multipliers in double, and so no longer give one of these recordings.
    for target in ["tflite"] if "leaky_relu" in name else ["tflite", "tflm", "litert"]:
        assert_same(rq.Interpreter(model, target).invoke(*inputs)[0], vectors["y"])
    assert_matches(model, inputs)


def test_custom_operators_are_all_named():
    model = corpus("audio_preprocessor_custom_ops")
    with pytest.raises(rq.UnsupportedError) as raised:
        rq.Interpreter(model)
    assert all(node.op in str(raised.value) for node in model.nodes if node.is_custom)


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, target) for name in MLPERF_TINY for target in ("tflite", "tflm", "xnnpack")]
    + [("mobilenet_v2_224_int8", "xnnpack")],
)
def test_a_target_gives_what_its_runtime_gives(rng, name, target):
    model = corpus(name)
    calls = [random_inputs(rng, model) for _ in range(20 if name in MLPERF_TINY else 3)]
    net = rq.Interpreter(model, target)
    for inputs, expected in zip(
        calls, oracle.run(model.to_bytes(), calls, target, digests=True), strict=True
    ):
        assert_same(net.invoke(*inputs)[0], expected[0])


@pytest.mark.parametrize(
    ("name", "data", "divisor", "target", "correct"),
    [
        ("resnet8_f32", "cifar10_test", 1, "litert", 881),
        ("resnet8_int8", "cifar10_test", 1, "tflite", 880),
        ("cifar10_cnn_int8", "cifar10_test", 255, "tflite", 752),
        ("mnist_resnet_int8", "mnist_test", 255, "tflite", 2925),
        ("mnist_lstm_int8", "mnist_test", 255, "tflite", 2932),
        ("kws_dscnn_int8", "kws_test", 1, "tflite", 912),
    ],
)
def test_predict_reaches_the_accuracy_measured_with_tensorflow(name, data, divisor, target, correct):
    model, samples = corpus(name), np.load(shared(f"corpus/data/{data}.npz"))
    x = (samples["x"] / np.float32(divisor)).reshape(-1, *model.inputs[0].shape[1:])
    scores = rq.Interpreter(model, target).predict(x, stream=False)
    assert np.count_nonzero(scores.argmax(axis=1) == samples["y"]) == correct

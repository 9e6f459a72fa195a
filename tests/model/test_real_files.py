"""Real models survive loading and saving."""

import io
import pickle
import zipfile

import numpy as np
import pytest

from requant._model import load
from requant._model.sizes import Sizes
from support import bindings, oracle
from support.graphs import random_values
from support.shared import shared, shared_files

TFLITE = shared_files("corpus/models/*.tflite", "corpus/models/single_op/*.tflite", "bench/*.tflite")
CIRCLE = shared_files("corpus/circle/*.circle")

# One quick model for each form that a file can take.
RUNNABLE = [
    "dtln_lstm_int8",
    "esrgan_small_hybrid",
    "face_detection_f16",
    "face_detection_sparse_f16",
    "keyword_svdf_int8",
    "lyra_decoder_int8",
    "mnist_cnn_weight_only",
    "resnet8_int8",
    "rnnoise_int8",
    "single_op/fully_connected_int4_blockwise",
    "ssd_mobilenet_v1_uint8",
    "toy_transformer_f32",
    "wakeword_stateful_int8",
]


@pytest.mark.parametrize("name", TFLITE + CIRCLE)
def test_load_save_load_gives_an_equal_model(name):
    model = load(shared(name))
    assert model.format == name.rpartition(".")[2]
    written = model.to_bytes()
    assert load(written) == model
    sizes = Sizes(model)
    assert [sizes.of(model) for _ in range(3)] == [len(written)] * 3  # counted, then remembered
    assert all(
        t.data.flags.aligned and not t.data.flags.writeable for t in model.tensors if t.data is not None
    )


def plain(value):
    """The content of a generated object, with nothing to tell an absent field from an empty one."""
    if isinstance(value, np.ndarray):
        return value.tobytes() or None
    if isinstance(value, list):
        return [plain(item) for item in value] or None
    if hasattr(value, "Pack"):
        return {name: kept for name, item in vars(value).items() if (kept := plain(item))} or None
    return value or None


def content(path_bytes):
    """All that the bindings see in a file, with buffers and operator codes in place of their numbers."""
    model = bindings.unpack(path_bytes)
    for entry in model.metadata or ():
        entry.buffer = model.buffers[entry.buffer]
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            tensor.buffer = model.buffers[tensor.buffer]
            if tensor.quantization and (
                len(plain(tensor.quantization.scale) or b"") <= 4 or len(tensor.shape) == 1
            ):
                tensor.quantization.quantizedDimension = 0
        for node in graph.operators or ():
            code = model.operatorCodes[node.opcodeIndex]
            node.opcodeIndex = [
                max(code.builtinCode, code.deprecatedBuiltinCode),
                code.customCode,
                code.version,
            ]
            node.builtinOptionsType = 0
            if node.builtinOptions is None and node.opcodeIndex[0] == 0:
                node.builtinOptions = bindings.make("AddOptions", potScaleInt16=False)
    model.buffers = model.operatorCodes = None
    model.metadataBuffer = len(model.metadataBuffer if model.metadataBuffer is not None else ())
    return plain(model)


@pytest.mark.parametrize("name", RUNNABLE)
def test_saved_file_has_the_same_content_and_results_in_litert(name, rng):
    original = shared(f"corpus/models/{name}.tflite").read_bytes()
    model = load(original)
    saved = model.to_bytes()
    assert content(saved) == content(original)
    inputs = [random_values(rng, t) % 2 if t.type == "int32" else random_values(rng, t) for t in model.inputs]
    (expected,), (actual,) = (oracle.run(file, [inputs], "builtin") for file in (original, saved))
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_values_are_those_that_the_bindings_read():
    original = shared("corpus/models/resnet8_int8.tflite").read_bytes()
    theirs, model = bindings.unpack(original), load(original)
    for tensor, other in zip(model.tensors, theirs.subgraphs[0].tensors, strict=True):
        assert (tensor.name, tensor.shape) == (other.name.decode(), tuple(other.shape))
        assert plain(tensor.data) == plain(theirs.buffers[other.buffer].data)
        assert plain(tensor.quantization and tensor.quantization.scales) == plain(other.quantization.scale)
    weights = model.tensors[model.nodes[0].inputs[1]]
    assert np.shares_memory(weights.data, np.frombuffer(original, np.uint8))


def test_buffers_are_saved_aligned():
    saved = load(shared("corpus/models/single_op/seanet_transpose_conv0.tflite")).to_bytes()
    start = np.frombuffer(saved, np.uint8).ctypes.data
    held = [buffer.data for buffer in bindings.unpack(saved).buffers if buffer.data is not None]
    assert {(data.ctypes.data - start) % 16 for data in held} == {0}


def test_zip_trailer_is_still_a_zip_at_its_new_place():
    path = shared("corpus/models/mobilenet_v1_025_128_uint8.tflite")
    model = load(path)
    saved = model.to_bytes()
    with zipfile.ZipFile(path) as original:
        files = {name: original.read(name) for name in original.namelist()}
    for data in (saved, model.trailer):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            assert {name: archive.read(name) for name in archive.namelist()} == files
        directory = int.from_bytes(data[-6:-2], "little")  # zipfile forgives a wrong offset; others do not
        assert data[directory : directory + 4] == b"PK\x01\x02"


def test_sparse_weights_equal_what_litert_densifies(rng):
    path = shared("corpus/models/face_detection_sparse_f16.tflite")
    model = load(path)
    (result,) = oracle.run(path.read_bytes(), [[random_values(rng, model.inputs[0])]], "builtin", True)
    nodes = [node for node in model.nodes if node.op == "DENSIFY"]
    assert nodes
    for node in nodes:
        np.testing.assert_array_equal(model.tensors[node.inputs[0]].data, result.tensors[node.outputs[0]])


def test_a_circle_file_converts_to_what_its_tflite_twin_computes(rng):
    converted = load(shared("corpus/circle/speech_cnn_f32.circle"))
    inputs = [random_values(rng, converted.inputs[0])]
    (expected,) = oracle.run(shared("corpus/models/speech_cnn_f32.tflite").read_bytes(), [inputs])
    (actual,) = oracle.run(converted.to_bytes("tflite"), [inputs])
    np.testing.assert_allclose(actual[0], expected[0], atol=1e-6)


def test_a_bias_axis_beyond_its_rank_is_mended():
    model = load(shared("corpus/models/person_detect_int8.tflite"))
    assert {t.quantization.axis for t in model.tensors if t.type == "int32" and t.quantization} == {0}


def test_custom_options_are_decoded():
    detection = load(shared("corpus/models/ssd_mobilenet_v1_uint8.tflite")).nodes[-1]
    assert detection.is_custom
    assert [detection.options[name] for name in ("num_classes", "y_scale", "w_scale")] == [90, 10, 5]
    nodes = load(shared("corpus/models/selfie_segmentation_f16.tflite")).nodes
    assert [node.options for node in nodes if node.is_custom] == [
        {"padding": "SAME", "stride_w": 2, "stride_h": 2}
    ]


@pytest.mark.parametrize("name", ["face_detection_sparse_f16", "wakeword_stateful_int8"])
@pytest.mark.parametrize("protocol", [4, 5])
def test_pickling_keeps_everything(name, protocol):
    model = load(shared(f"corpus/models/{name}.tflite"))
    copy = pickle.loads(pickle.dumps(model, protocol))
    assert copy == model and hash(copy) == hash(model)
    assert load(copy.to_bytes()) == model
    assert not any(t.data.flags.writeable for t in copy.tensors if t.data is not None)

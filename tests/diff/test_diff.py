"""Finding the first node that differs, and the target that explains it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support import oracle
from support.control import counting_loop
from support.dumps import litert_dump, off_by_one, sample_call
from support.graphs import random_values
from support.lint_cases import chain, unary
from support.shared import shared

MODEL, X = sample_call()
CONVOLUTIONS = [node for node in MODEL.nodes if node.op == "CONV_2D"]
NODE = CONVOLUTIONS[1]
(TENSOR,) = NODE.outputs


@pytest.fixture
def dump():
    return litert_dump(MODEL, X)


@pytest.fixture(scope="module")
def resnet():
    model = rq.load(shared("corpus/models/resnet8_int8.tflite"))
    return model, random_values(np.random.default_rng(0), model.inputs[0])


def continued(dump, node):
    """Let LiteRT compute the nodes after `node` from the tensors in `dump`."""
    fed = [index for earlier in MODEL.nodes[: node.index + 1] for index in earlier.outputs]
    rest = replace(MODEL.subgraphs[0], nodes=MODEL.nodes[node.index + 1 :], inputs=fed)
    (result,) = oracle.run(rq.Model((rest,)).to_bytes(), [[dump[index] for index in fed]], keep_tensors=True)
    return {index: result.tensors[index] for index in dump}


def test_a_clean_dump_has_no_difference(dump):
    result = rq.diff(MODEL, X, dump)
    assert (result.first, result.target, result.explained_by) == (None, "litert", ())
    assert result.nodes["status"].tolist() == ["same"] * len(MODEL.nodes)
    assert result.nodes.attrs["target"] == "litert"
    assert repr(result) == f"Against litert: 0 of {len(MODEL.nodes)} compared nodes differ."


@pytest.mark.parametrize("name", ["kws_dscnn_hybrid", "resnet8_f32", "mnist_cnn_mixed"])
def test_all_of_literts_tensors_may_be_dumped(rng, name):
    model = rq.load(shared(f"corpus/models/{name}.tflite"))
    x = random_values(rng, model.inputs[0])
    assert rq.diff(model, x, oracle.run(model.to_bytes(), [[x]], keep_tensors=True)[0].tensors).first is None


@pytest.mark.parametrize("node", MODEL.nodes, ids=lambda node: node.op)
def test_one_wrong_code_is_found_at_its_node(dump, node):
    (tensor,) = node.outputs
    first = rq.diff(MODEL, X, dump | {tensor: off_by_one(dump[tensor], 3)}).first
    assert isinstance(first, rq.Finding)
    assert (first.cause, first.node, first.tensor, first.channel) == (
        "different-result",
        node.index,
        tensor,
        3,
    )
    assert (first.differing, first.size, first.max_difference) == (1, dump[tensor].size, 1)
    assert first.explained_by == ()


def test_an_error_that_propagates_blames_only_its_own_node(dump):
    wrong = continued(dump | {TENSOR: dump[TENSOR] ^ 16}, NODE)
    assert sum(not np.array_equal(wrong[index], dump[index]) for index in dump) > 2
    result = rq.diff(MODEL, X, wrong)
    assert result.first.node == NODE.index
    assert result.nodes.query("status == 'differs'")["node"].tolist() == [NODE.index]


def test_a_notebook_shows_the_difference(dump):
    assert "different-result" in rq.diff(MODEL, X, dump | {TENSOR: off_by_one(dump[TENSOR])})._repr_html_()


def test_a_partial_dump_says_what_stood_in(dump):
    result = rq.diff(MODEL, X, {TENSOR: off_by_one(dump[TENSOR])})
    assert (result.first.node, result.first.differing) == (NODE.index, 1)
    assert "may lie earlier" in result.first.message
    assert f"input {NODE.inputs[0]} is not in the dump" in result.nodes["note"][NODE.index]
    assert (result.nodes["status"] == "not dumped").sum() == len(MODEL.nodes) - 1


def test_the_default_kernels_dump_is_recognised(resnet):
    dump = litert_dump(*resnet, "xnnpack")
    result = rq.diff(*resnet, dump)
    assert (result.first.cause, result.explained_by[0]) == ("target-rounding", "xnnpack")
    assert not {"tflite", "tflm", "builtin", "cmsis-nn"} & set(result.explained_by)
    assert result.first.explained_by[0] == "xnnpack"
    assert "target='xnnpack'" in result.first.remedy
    assert rq.diff(*resnet, dump, target="xnnpack").first is None


def test_weights_that_the_default_kernels_fold_away_are_ignored(rng):
    model = rq.load(shared("corpus/models/mnist_cnn_weight_only.tflite"))
    x, (weights,) = random_values(rng, model.inputs[0]), model.nodes[0].outputs
    result = rq.diff(model, x, litert_dump(model, x, "xnnpack"))
    assert result.first is None
    assert str(weights) in result.ignored
    dump = litert_dump(model, x)
    assert rq.diff(model, x, dump | {weights: off_by_one(dump[weights])}).first.node == 0


def test_outputs_alone_can_tell_the_target(resnet):
    model, x = resnet
    (outputs,) = oracle.run(model.to_bytes(), [[x]], "xnnpack")
    assert rq.diff(model, x, {model.outputs[0].name: outputs[0]}).explained_by[0] == "xnnpack"


def test_another_targets_rounding_does_not_hide_a_bug(resnet):
    model, x = resnet
    dump, last = litert_dump(model, x, "xnnpack"), model.nodes[-1]
    dump[last.outputs[0]] = dump[last.outputs[0]] ^ 8
    result = rq.diff(model, x, dump)
    assert (result.first.explained_by[0], result.explained_by) == ("xnnpack", ())
    assert rq.diff(model, x, dump, target="xnnpack").first.node == last.index


def test_a_hexagon_dump_is_recognised_and_replayed(resnet):
    model, x = resnet
    trace = rq.Interpreter(model, "hexagon").trace(x)
    assert rq.diff(model, x, trace).explained_by == ("hexagon",)
    (tensor,) = model.nodes[4].outputs
    result = rq.diff(model, x, {**trace, tensor: off_by_one(trace[tensor].codes)}, target="hexagon")
    assert (result.target, result.first.node, result.first.differing) == ("hexagon", 4, 1)


def test_a_tflm_dump_is_recognised(rng):
    model = unary("RSQRT", (1e-3, 0), (1e-3, 0), "int16")
    x = rng.integers(1, 32768, (1, 64), np.int16)
    family = "tflm", "tflm-20261012", "cmsis-nn", "cmsis-nn-single", "esp-nn"
    assert rq.diff(model, x, rq.Interpreter(model, "tflm").trace(x)).explained_by == family


@pytest.mark.parametrize(
    ("case", "runtime", "targets"),
    [
        ("conv_uint8_typical", "arm64_xnnpack_a53", ("xnnpack-a53",)),
        ("depthwise_int8_gain", "arm64_builtin", ("builtin-arm64",)),
    ],
)
def test_a_devices_recorded_output_names_its_target(case, runtime, targets):
    recorded = np.load(shared(f"devices/{case}.npz"))
    model = rq.load(recorded["model"].tobytes())
    x = tuple(recorded[f"input_{position}"] for position in range(len(model.inputs)))
    result = rq.diff(model, x, {model.outputs[0].index: recorded[f"{runtime}_output_0"]})
    assert tuple(name for name in result.explained_by if name not in ("luci", "onert-micro")) == targets


def test_another_input_or_constant_comes_first(dump):
    first = rq.diff(MODEL, off_by_one(X), dump | {MODEL.inputs[0].index: X}).first
    assert (first.cause, first.tensor, first.node) == ("different-input", MODEL.inputs[0].index, None)
    weights = MODEL.tensors[NODE.inputs[1]]
    first = rq.diff(MODEL, X, dump | {weights.index: off_by_one(weights.data)}).first
    assert (first.cause, first.tensor) == ("different-constant", weights.index)


def test_real_values_are_quantized(dump):
    real = MODEL.inputs[0].quantization.dequantize(X)
    assert rq.diff(MODEL, real, dump | {MODEL.inputs[0].index: X}).first is None


def test_floats_have_a_tolerance():
    model, x = chain(("NEG", None), start=None), np.float32([[100, 1, 2, 3, 4, np.inf, np.nan, 0]])
    error = np.float32([0, 0.005, 0, 0, 0, 0, 0, 0])
    assert rq.diff(model, x, {1: error - x}).first is None
    assert rq.diff(model, x, {1: error - x}, tolerance=1e-5).first.max_difference == pytest.approx(
        0.005, 1e-3
    )
    assert rq.diff(model, x, {1: np.where(x == 0, np.nan, -x)}).first.max_difference == np.inf
    with pytest.raises(ValueError, match="tolerance"):
        rq.diff(model, x, {1: -x}, tolerance=np.nan)


def test_an_unknown_operator_is_skipped_and_its_output_believed():
    model, x = chain(("Mystery", None), ("NEG", None), start=None), np.ones((1, 8), np.float32)
    result = rq.diff(model, x, {1: 5 * x, 2: -4 * x})
    assert result.nodes["status"].tolist() == ["skipped", "differs"]
    assert "Skipped 1 node" in repr(result)
    with pytest.raises(ValueError, match="node 1 cannot be replayed: its input, tensor 1, is unknown"):
        rq.diff(model, x, {2: x})


def test_a_loop_is_replayed_as_one_node(tmp_path):
    model, x = counting_loop("ADD"), (np.int32([2]), np.float32([1, 2]))
    turns, result = model.inputs[0].index, model.outputs[1].index
    found = rq.diff(model, x, {turns: np.int32([3]), result: np.float32([8, 16])})
    assert (found.first.cause, found.nodes["status"].tolist()) == ("different-input", ["same"])
    path, _ = rq.diff(model, x, {result: np.float32([8, 16])}).save(tmp_path)
    assert oracle.run(path.read_bytes(), [list(x)])[0][1].tolist() == [4, 8]


def test_state_is_taken_from_the_device():
    builder = Builder()
    x, handle = builder.input("float32", (2,)), builder.tensor("resource", ())
    state, y = builder.tensor("float32", (2,)), builder.tensor("float32", (2,))
    builder.node("VAR_HANDLE", [], [handle], shared_name="total")
    builder.node("ASSIGN_VARIABLE", [handle, x], [])
    builder.node("READ_VARIABLE", [handle], [state])
    builder.node("ADD", [x, state], [y])
    result = rq.diff(builder.model([y]), np.float32([1, 2]), {state: [10.0, 20.0], y: [11.0, 22.0]})
    assert result.nodes["status"].tolist() == ["skipped", "skipped", "skipped", "same"]


@pytest.mark.parametrize("name", ["case.tflite", ""])
def test_the_saved_node_reproduces_on_litert(dump, tmp_path, name):
    wrong = off_by_one(dump[TENSOR])
    result = pickle.loads(pickle.dumps(rq.diff(MODEL, X, dump | {TENSOR: wrong})))
    path, archive = result.save(tmp_path / name)
    assert (path.name, archive) == (name or f"node_{NODE.index}.tflite", path.with_suffix(".npz"))
    assert [node.op for node in rq.load(path).nodes] == ["CONV_2D"]
    with np.load(archive) as case:
        assert set(case) == {"x", "y", "device_y", "target", "format"}
        assert (case["target"], case["format"]) == ("litert", 1)
        np.testing.assert_array_equal(case["x"], dump[NODE.inputs[0]])
        np.testing.assert_array_equal(case["y"], oracle.run(path.read_bytes(), [[case["x"]]])[0][0])
        np.testing.assert_array_equal(case["device_y"], wrong)


def test_saving_needs_a_node_and_a_models_path(dump, tmp_path):
    result = rq.diff(MODEL, X, dump)
    with pytest.raises(ValueError, match="no node differs"):
        result.save(tmp_path)
    with pytest.raises(ValueError, match="there is no node -1"):
        result.save(tmp_path, node=-1)
    with pytest.raises(ValueError, match=r"case\.tflite"):
        result.save(tmp_path / "case.npz", node=0)
    assert list(tmp_path.iterdir()) == []

"""Models built by hand, and forms of file that the corpus lacks."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from circle_schema import circle

from requant import ModelError
from requant._model import Node, Quantization, Signature, load
from requant._model.flatbuffer import FieldKind
from requant._model.formats import get_format
from support import bindings, oracle
from support.graphs import const, one_op, random_values, var

X = var("float32", (2, 3))


def holding(constant, format="tflite"):
    return one_op("RESHAPE", [constant], [X], format=format)


def with_node(model, **changes):
    return replace(model, subgraphs=[replace(model.subgraphs[0], nodes=[replace(model.nodes[0], **changes)])])


def unusual(field):
    value = (
        list(field.numbers)[-1]
        if field.names
        else {"?": True, "f": 0.25}.get(field.code, 0 if "subgraph" in field.name else 3)
    )
    return {FieldKind.STRING: "text", FieldKind.TUPLE: (value, value)}.get(field.kind, value)


@pytest.mark.parametrize("format", ["tflite", "circle"])
def test_every_option_of_every_operator_survives(format):
    for op, table in get_format(format).options.items():
        options = {name: unusual(field) for name, field in table.fields.items()}
        if format == "circle" and "quant_spec" in options:
            options["quant_spec"] = ()
        (node,) = load(one_op(op, [X], [X], format=format, **options).to_bytes()).nodes
        assert (node.op, node.options, node.is_custom) == (op, options, False)


def test_circle_bindings_read_a_saved_circle_operator():
    saved = one_op("RMS_NORM", [X, X], [X], format="circle", epsilon=0.5).to_bytes()
    model = circle.Model.ModelT.InitFromPackedBuf(saved, 0)
    assert saved[4:8] == b"CIR0"
    assert model.operatorCodes[0].deprecatedBuiltinCode == circle.BuiltinOperator.BuiltinOperator.RMS_NORM
    assert model.subgraphs[0].operators[0].builtinOptions.epsilon == 0.5


def test_missing_options_take_their_defaults():
    options = Node(0, "CONV_2D", (0, 1), (2,), {"stride_w": np.int64(2)}).options
    assert [options[name] for name in ("stride_w", "dilation_h_factor", "padding")] == [2, 1, "SAME"]
    with pytest.raises(TypeError):
        options["stride_w"] = 1


def test_a_missing_table_means_what_it_does_to_the_runtimes():
    assert load(bindings.pack(bindings.add_model())).nodes[0].options["pot_scale_int16"] is False


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (one_op("ADD", [X, X], [X], stride=2), "node 0 'ADD'.*no option 'stride'"),
        (one_op("ADD", [X, X], [X], fused_activation_function="relu"), "'relu'; choose from NONE, RELU"),
        (one_op("GATHER", [X, X], [X], axis=2**40), "axis cannot be"),
        (one_op("Mine", [X], [X], alpha=1), "no option 'alpha'"),
        (one_op("GRU", [X], [X]), "tflite format has no such operator"),
        (one_op("Convolution2DTransposeBias", [X], [X], padding="FULL"), "SAME or VALID"),
        (one_op("FULLY_CONNECTED", [X], [X], format="circle", quant_spec=(1,)), "no option quant_spec"),
        (holding(var("ggml_q4_0", (32,))), "tensor 0.*no type ggml_q4_0"),
        (holding(var("int2", (4,)), "circle"), "circle format has no type int2"),
        (holding(const([8], type="int4")), "do not fit int4"),
        (holding(const([[1, 2, 3]], Quantization([1, 2], block_size=2), "int4")), "must tile"),
    ],
)
def test_what_cannot_be_saved_is_named(model, cause):
    with pytest.raises(ModelError, match=cause):
        model.to_bytes()


@pytest.mark.parametrize(
    ("type", "values", "stored"),
    [
        ("int4", [-8, 7, -1], [0x78, 0x0F]),
        ("uint4", [15, 1, 8], [0x1F, 0x08]),
        ("int2", [-2, -1, 0, 1, 1], [0b01001110, 0b01]),
        ("bfloat16", [1.0, -2.0], [0x80, 0x3F, 0x00, 0xC0]),
        ("bool", [True, False], [1, 0]),
        ("complex64", [2j], [0, 0, 0, 0, 0, 0, 0, 0x40]),
    ],
)
def test_stored_bytes(type, values, stored):
    saved = holding(const(values, type=type)).to_bytes()
    assert bindings.unpack(saved).buffers[1].data.tolist() == stored
    assert load(saved).tensors[0].data.tolist() == values


def test_an_empty_constant_stays_one():
    assert load(holding(const(np.zeros((0, 3), np.int32))).to_bytes()).tensors[0].data.shape == (0, 3)


def test_a_string_constant_is_kept_as_bytes():
    file = bindings.add_model()
    file.subgraphs[0].tensors[1].type = bindings.tflite.TensorType.STRING
    model = load(bindings.pack(file))
    assert model.tensors[1].data is None
    assert bindings.unpack(model.to_bytes()).buffers[1].data.tobytes() == file.buffers[1].data.tobytes()


def test_a_padded_buffer_loads():
    file = bindings.add_model()
    file.buffers[1] = bindings.buffer(np.arange(8, dtype=np.float32))
    assert load(bindings.pack(file)).tensors[1].data.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_buffers_outside_the_flatbuffer_stay_outside():
    file, weights = bindings.add_model(), np.arange(6, dtype=np.float32).reshape(2, 3)
    file.buffers[1] = bindings.make("Buffer", offset=1001, size=24)
    model = load(bindings.pack(file).ljust(1001, b"\0") + weights.tobytes())
    saved = model.to_bytes()
    offset = bindings.unpack(saved).buffers[1].offset
    assert offset % 16 == 0 and saved[offset:] == weights.tobytes()
    assert load(saved) == model
    np.testing.assert_array_equal(oracle.run(saved, [[weights]])[0][0], 2 * weights)


def test_sparse_blocks_are_saved_sparse_until_the_data_changes():
    model = load(bindings.pack(bindings.sparse_model()))
    expected = [[1, 2, 5, 6], [3, 4, 7, 8], [0, 0, 9, 10], [0, 0, 11, 12]]
    assert model.tensors[0].data.tolist() == expected
    assert oracle.run(model.to_bytes(), [[]], "builtin")[0][0].tolist() == expected
    assert replace(model.tensors[0], name="renamed").storage is not None
    assert replace(model.tensors[0], data=np.ones((4, 4), np.float32)).storage is None


@pytest.mark.parametrize("format", ["tflite", "circle"])
@pytest.mark.parametrize(
    ("scales", "zero_points"), [([0.5, 2, 1, 4], 0), ([0.1, 0.2, 0.3, 0.4], [1, 0, -1, 2])]
)
def test_blockwise_scales_are_given_tensors(format, scales, zero_points, rng):
    quantization = Quantization(scales, zero_points, block_size=32)
    weights = const(random_values(rng, var("int4", (2, 64))), quantization, "int4")
    model = load(holding(weights, format).to_bytes())
    assert model.tensors[0].quantization == weights.quantization
    assert load(model.to_bytes()) == model


def test_custom_options_follow_the_node_s_options():
    model = load(one_op("TFLite_Detection_PostProcess", [X], [X], num_classes=3, x_scale=0.1).to_bytes())
    options = model.nodes[0].options
    assert (options["num_classes"], options["x_scale"]) == (3, np.float32(0.1))
    changed = with_node(model, options={**options, "num_classes": 4})
    assert load(changed.to_bytes()).nodes[0].options["num_classes"] == 4
    saved = one_op("Convolution2DTransposeBias", [X], [X], padding="VALID", stride_w=3, stride_h=4).to_bytes()
    assert bindings.unpack(saved).subgraphs[0].operators[0].customOptions.view(np.int32).tolist() == [2, 3, 4]


def test_a_custom_operator_may_borrow_a_builtin_name():
    model = with_node(one_op("GELU", [X], [X]), options={}, custom_options=b"abc", version=1)
    assert load(model.to_bytes()) == model and model.nodes[0].is_custom


def test_a_newer_operator_loads_but_is_not_saved_without_its_options():
    file = bindings.add_model()
    file.operatorCodes[0].builtinCode = 999
    model = load(bindings.pack(file))
    assert model.nodes[0].op == "BUILTIN_999"
    with pytest.raises(ModelError, match="newer"):
        model.to_bytes()


def test_litert_knows_the_version_chosen_for_broadcast_to():
    model = one_op("BROADCAST_TO", [var("float32", (3,)), [2, 3]], [X])
    assert oracle.run(model.to_bytes(), [[np.ones(3, np.float32)]])[0][0].shape == (2, 3)


@pytest.mark.parametrize(
    ("name", "format"), [("a.CIRCLE", "circle"), ("a.tflite", "tflite"), ("a.bin", "circle")]
)
def test_the_suffix_selects_the_format(name, format, tmp_path):
    one_op("ABS", [X], [X], format="circle").save(tmp_path / name)
    assert load(str(tmp_path / name)).format == format


@pytest.mark.parametrize("is_outside", [False, True])
@pytest.mark.parametrize(("type", "count"), [("int8", 6 << 20), ("int4", 12 << 20), ("bfloat16", 3 << 20)])
def test_saving_takes_little_more_memory_than_the_file_has(type, count, is_outside, tmp_path):
    values = np.resize(
        np.arange(-7, 8, dtype=np.float32 if type == "bfloat16" else np.int8), (count >> 7, 128)
    )
    scales = None if type == "bfloat16" else Quantization(np.arange(len(values)) + 1, axis=0)
    model = replace(
        holding(const(values, scales, type)), extra={"buffers_outside": True} if is_outside else {}
    )
    get_format("tflite")
    tracemalloc.start()
    try:
        model.save(tmp_path / "net.tflite")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.2 * (tmp_path / "net.tflite").stat().st_size
    assert load(tmp_path / "net.tflite").tensors == model.tensors


def with_ends(model, **changes):
    return replace(model, subgraphs=[replace(model.subgraphs[0], **changes)])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (one_op("NEG", [var("float32", (-1, 3))], [X]), r"tensor 0 .*negative size.*shape_signature"),
        (one_op("NEG", [var("float32", 33 * (1,))], [X]), "rank 33"),
        (one_op("NEG", [var("float32", (1 << 30, 1 << 30))], [X]), "too large"),
        (with_node(one_op("NEG", [X], [X]), inputs=[2]), "node 0 'NEG': input tensor 2 is out of range"),
        (with_node(one_op("NEG", [X], [X]), outputs=[-1]), "output tensor -1 is out of range"),
        (with_ends(one_op("NEG", [X], [X]), outputs=[5]), "output tensor 5 is out of range"),
        (one_op("CALL_ONCE", [], [X], init_subgraph_index=1), "init_subgraph_index 1 is out of range"),
        (replace(one_op("NEG", [X], [X]), signatures=[Signature("s", 0, {"x": 7}, {})]), "'s': tensor 7"),
    ],
)
def test_what_would_not_load_is_not_saved(model, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        model.save(tmp_path / "net.tflite")
    assert not list(tmp_path.iterdir())

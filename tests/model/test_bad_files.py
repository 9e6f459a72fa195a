"""A file that is foreign, truncated or inconsistent raises ModelError, naming the cause."""

import flatbuffers
import numpy as np
import pytest

from requant import ModelError, UnsupportedError
from requant._model import load
from support import bindings
from support.bindings import make, pack, tflite


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x08\x07\x12\x07pytorch", "identifier"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"\xff\xff\xff\xffTFL3", "truncated or corrupt"),
    ],
)
def test_foreign_files(content, cause, tmp_path):
    (tmp_path / "net.tflite").write_bytes(content)
    with pytest.raises(ModelError, match=f"net.tflite: .*{cause}"):
        load(tmp_path / "net.tflite")


def test_sources_that_are_not_files(tmp_path):
    with pytest.raises(TypeError, match="not int"):
        load(0)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent.tflite")


def test_every_truncation_is_noticed():
    content = load(pack(bindings.add_model())).to_bytes()
    for length in range(len(content.rstrip(b"\0"))):
        with pytest.raises(ModelError, match="truncated"):
            load(content[:length])


def changed(model, path, **fields):
    """Pack `model` after setting `fields` in the object at the dotted `path`."""
    part = model
    for step in filter(None, path.split(".")):
        part = part[int(step)] if step.isdigit() else getattr(part, step)
    assert fields.keys() <= vars(part).keys()
    vars(part).update(fields)
    return pack(model)


GRAPH, NODE = "subgraphs.0", "subgraphs.0.operators.0"
INPUT, WEIGHTS = "subgraphs.0.tensors.0", "subgraphs.0.tensors.1"


def blockwise(**fields):
    details = make("BlockwiseQuantization", **{"scales": 1, "zeroPoints": -1, "blockSize": 1} | fields)
    return {"quantization": make("QuantizationParameters", detailsType=2, details=details)}


def custom(name):
    return {"operatorCodes": [make("OperatorCode", builtinCode=32, customCode=name)]}


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        ("", {"version": 4}, "schema version 4"),
        ("", {"subgraphs": []}, "no subgraph"),
        ("", {"subgraphs": [make("SubGraph")] * 4097}, "more subgraphs than the limit of 4096"),
        ("", {"metadata": [make("Metadata", buffer=9)]}, "metadata buffer 9"),
        ("", {"signatureDefs": [make("SignatureDef", subgraphIndex=1)]}, "signature.*subgraph 1"),
        (
            "",
            {"signatureDefs": [make("SignatureDef", inputs=[make("TensorMap", tensorIndex=3)])]},
            "tensor 3",
        ),
        ("", custom("TFLite_Detection_PostProcess"), "node 0.*FlexBuffers"),
        ("", custom("Convolution2DTransposeBias"), "node 0.*12 bytes"),
        ("buffers.1", {"offset": 2**40, "size": 24}, "truncated"),
        (GRAPH, {"inputs": [-1]}, "input tensor -1"),
        (GRAPH, {"outputs": [3]}, "output tensor 3"),
        (NODE, {"opcodeIndex": 1}, "node 0: operator code 1"),
        (NODE, {"inputs": [0, -2]}, "node 0 'ADD': input tensor -2"),
        (NODE, {"outputs": [-1]}, "node 0 'ADD': output tensor -1"),
        (NODE, {"intermediates": [7]}, "intermediate tensor 7"),
        (INPUT, {"shape": [2, -3]}, "tensor 0 'x'.*negative"),
        (INPUT, {"shape": [1] * 33}, "rank 33"),
        (INPUT, {"shape": [2**31 - 1] * 3}, "too large"),
        (INPUT, {"shape": [0] + [2**31 - 1] * 3}, "too large"),
        (INPUT, {"type": 99}, "type code 99"),
        (
            INPUT,
            {"quantization": make("QuantizationParameters", scale=[1, 2, 3], zeroPoint=[0, 1])},
            "2 zero p",
        ),
        (INPUT, blockwise(scales=5), "scale tensor 5"),
        (INPUT, blockwise(scales=2), "constant float scales"),
        (INPUT, blockwise(blockSize=0), "block size 0"),
        (INPUT, blockwise(blockSize=3), "needs 2 scales, not 6"),
        (WEIGHTS, {"buffer": 2}, "tensor 1 'w': buffer 2"),
        (WEIGHTS, {"shape": [1000, 1000, 1000]}, "takes 4000000000 bytes, but its buffer has 24"),
    ],
)
def test_inconsistent_files(path, fields, cause):
    with pytest.raises(ModelError, match=cause):
        load(changed(bindings.add_model(), path, **fields))


def test_a_call_to_a_missing_subgraph():
    model = bindings.add_model()
    model.operatorCodes[0].builtinCode = tflite.BuiltinOperator.WHILE
    options = make("WhileOptions", bodySubgraphIndex=1)
    with pytest.raises(ModelError, match="body_subgraph_index 1"):
        load(
            changed(
                model, NODE, builtinOptionsType=tflite.BuiltinOptions.WhileOptions, builtinOptions=options
            )
        )


LEVEL = f"{INPUT}.sparsity.dimMetadata"


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        (INPUT, {"shape": [2**16, 2**16]}, "unpacks to more than the limit"),
        (INPUT, {"shape": [4, 5]}, "do not tile"),
        (f"{INPUT}.sparsity", {"traversalOrder": [0, 1, 2, 2]}, "each axis once"),
        (f"{INPUT}.sparsity", {"blockMap": [0, 2]}, "distinct axes"),
        (f"{LEVEL}.1.arraySegments", {"values": [0, 4, 3]}, "segments"),
        (f"{LEVEL}.1.arraySegments", {"values": [0, 3]}, "segments"),
        (f"{LEVEL}.1.arrayIndices", {"values": [0, 1, 2]}, "outside its size 2"),
        ("buffers.1", {"data": np.zeros(44, np.uint8)}, "takes 48 bytes"),
    ],
)
def test_inconsistent_sparsity(path, fields, cause):
    with pytest.raises(ModelError, match=cause):
        load(changed(bindings.sparse_model(), path, **fields))


def test_weights_that_are_elsewhere_or_compressed_are_unsupported():
    content = changed(
        bindings.add_model(), WEIGHTS, externalBuffer=1
    )  # circle has its compression in this slot
    with pytest.raises(UnsupportedError, match="another file"):
        load(content)
    with pytest.raises(UnsupportedError, match="compressed"):
        load(content.replace(b"TFL3", b"CIR0"))


def test_what_only_running_rules_out_still_loads():
    model = bindings.add_model()
    model.subgraphs[0].tensors[2].shape = [1] * 9
    model = load(changed(model, WEIGHTS, quantization=make("QuantizationParameters", scale=[0, np.nan, -1])))
    assert len(model.tensors[2].shape) == 9
    np.testing.assert_array_equal(model.tensors[1].quantization.scales, [0, np.nan, -1])
    assert load(model.to_bytes()) == model


@pytest.mark.parametrize("shared", ["table", "vector"])
def test_aliasing_to_look_enormous(shared):
    builder = flatbuffers.Builder()

    def table(slot, offset):
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return builder.EndObject()

    def vector(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in offsets:
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    shape = builder.CreateNumpyVector(np.ones(1 if shared == "table" else 10_000, np.int32))
    tensors = [table(0, shape)] * 1000 if shared == "table" else [table(0, shape) for _ in range(1000)]
    builder.Finish(table(2, vector([table(0, vector(tensors))] * 1000)), b"TFL3")
    with pytest.raises(ModelError, match=f"{shared}s alias"):
        load(builder.Output())

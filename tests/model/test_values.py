"""Quantization, QArray, and looking into a Model."""

import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest

from requant._model import Builder, Quantization, load
from requant._model.qarray import QArray


def test_one_scale_is_per_tensor_and_rounded_to_float32():
    q = Quantization([0.1], np.int8(3), axis=2)
    assert (q.scale, q.zero_point, q.axis) == (float(np.float32(0.1)), 3, None)
    assert (q.scales.dtype, q.zero_points.tolist()) == (np.float32, [3])
    assert q == Quantization(0.1, 3) and hash(q) == hash(Quantization(0.1, 3))
    assert q != replace(q, zero_point=4)
    assert repr(q) == "Quantization(scale=0.1, zero_point=3)"


def test_several_scales_are_copied_and_frozen():
    scales = np.arange(1, 6, dtype=np.float32)
    q = Quantization(scales, 7, axis=0)
    scales[0] = 9
    assert repr(q) == "Quantization(scale=[1.0, 2.0, ..., 5.0], zero_point=[7, 7, ..., 7], axis=0)"
    copy = pickle.loads(pickle.dumps(q))
    assert copy == q and not copy.scale.flags.writeable
    with pytest.raises(FrozenInstanceError):
        q.axis = 1


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        *(((scale,), ValueError, "finite and positive") for scale in (0, -1, np.nan, np.inf, 1e-60, 1e60)),
        (([],), ValueError, "at least one"),
        (([1, 2],), ValueError, "need an axis"),
        (([1, 2], [0, 0, 0], 0), ValueError, "3 zero points"),
        (([[1, 2]], 0, 0), ValueError, "1-D"),
        (([1, 2], 0, None, -1), ValueError, "negative"),
        ((1, 0.5), TypeError, "zero_point"),
        (("1",), TypeError, "scale"),
    ],
)
def test_bad_quantizations(arguments, error, cause):
    with pytest.raises(error, match=cause):
        Quantization(*arguments)


@pytest.mark.parametrize(
    ("codes", "q", "real"),
    [
        (np.int8([-128, 127]), Quantization(0.5, 127), [-127.5, 0]),
        (np.uint8(0), Quantization(2, 255), -510),
        (np.int32([-(2**31)]), Quantization(1, 2**31 - 1), [-(2**32)]),
        (np.int8([[1, 2], [3, 4]]), Quantization([1, 10], [0, 1], axis=0), [[1, 2], [20, 30]]),
        (np.int8([[1, 2], [3, 4]]), Quantization([1, 10], [0, 1], axis=-1), [[1, 10], [3, 30]]),
        (np.int8([[1, 2, 3, 4]]), Quantization([1, 10], block_size=2), [[1, 2, 30, 40]]),
        (np.zeros((0, 2), np.int8), Quantization([1, 2], axis=1), []),
    ],
)
def test_dequantize(codes, q, real):
    values = QArray(codes, q).dequantize()
    assert (values.dtype, values.shape, values.tolist()) == (np.float32, codes.shape, real)


@pytest.mark.parametrize(
    ("codes", "q", "error", "cause"),
    [
        (np.float32([1]), Quantization(1), TypeError, "integers"),
        (np.int8([1]), (1, 0), TypeError, "Quantization"),
        (np.uint8([1]), Quantization(1, -1), ValueError, "-1 does not fit uint8"),
        (np.int8([1, 2, 3]), Quantization([1, 2], axis=0), ValueError, "needs 3 scales"),
        (np.int8([1, 2]), Quantization([1, 2], axis=1), ValueError, "axis 1 is outside"),
    ],
)
def test_bad_qarrays(codes, q, error, cause):
    with pytest.raises(error, match=cause):
        QArray(codes, q)


def test_a_qarray_does_not_pass_for_an_array():
    q = QArray(np.int8([1, 2]), Quantization(0.5))
    with pytest.raises(TypeError, match=r"\.codes.*\.dequantize"):
        np.asarray(q)
    assert (q.shape, q.dtype, q.ndim) == ((2,), np.int8, 1)
    assert pickle.loads(pickle.dumps(q)) == q != replace(q, codes=np.int8([1, 3]))
    assert repr(q) == "QArray([1, 2], int8[2], Quantization(scale=0.5, zero_point=0))"


@pytest.fixture
def model():
    builder = Builder()
    x = builder.input(np.float32, (1, 2), name="image")
    y, z = (builder.tensor("float32", (1, 2), name="twice") for _ in range(2))
    builder.node("ABS", [x], [y])
    builder.node("LEAKY_RELU", [y], [z], alpha=0.5)
    return builder.model([z])


def test_finding_a_tensor(model):
    assert model.tensor("image") is model.tensor(np.int64(0)) is model.tensors[model.inputs[0]]
    assert load(model) is model
    for key, error, cause in [
        ("imgae", KeyError, "did you mean 'image'"),
        ("twice", KeyError, r"tensors \[1, 2\]"),
        (3, IndexError, "from 0 to 2"),
        (-1, IndexError, "no tensor -1"),
    ]:
        with pytest.raises(error, match=cause):
            model.tensor(key)


def test_reprs(model):
    assert repr(model) == "<Model tflite: 2 nodes, 3 tensors, (float32[1, 2]) -> (float32[1, 2])>"
    assert repr(model.subgraphs[0]) == "<Subgraph '': 2 nodes, 3 tensors, [0] -> [2]>"
    assert repr(model.nodes[1]) == "<Node 1 LEAKY_RELU [1] -> [2], alpha=0.5>"
    assert repr(model.tensors[0]) == "<Tensor 0 'image', float32[1, 2]>"


def test_a_tensor_checks_and_keeps_its_own_data(model):
    data = np.ones((1, 2), np.float32)
    tensor = replace(model.tensors[0], data=data)
    data[:] = 2
    assert tensor.data.tolist() == [[1, 1]] and tensor != model.tensors[0]
    with pytest.raises(ValueError, match="cannot hold data of float64"):
        replace(tensor, data=np.ones((1, 2)))
    with pytest.raises(ValueError, match="unknown tensor type 'int3'"):
        replace(tensor, type="int3")
    with pytest.raises(ValueError, match="unknown format 'onnx'"):
        model.to_bytes("onnx")

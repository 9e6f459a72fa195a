"""The packaged models and data, judged by LiteRT."""

import numpy as np
import pytest

from requant import samples
from support import oracle


@pytest.fixture(scope="module")
def digits():
    return samples.digits()


def top1(path, x, y):
    scores = [outputs[0][0] for outputs in oracle.run(path.read_bytes(), [[sample[None]] for sample in x])]
    return np.mean(np.argmax(scores, axis=1) == y)


def test_the_float_model_classifies_the_held_out_digits(digits):
    assert top1(digits.float_path, digits.x, digits.y) > 0.98


def test_the_int8_model_does_too(digits):
    q = digits.int8_model.inputs[0].quantization
    codes = np.clip(np.rint(digits.x / q.scale) + q.zero_point, -128, 127).astype(np.int8)
    assert top1(digits.int8_path, codes, digits.y) > 0.98


def test_the_int8_model_is_integer_throughout_and_has_the_usual_layers(digits):
    assert {tensor.type for tensor in digits.int8_model.tensors} == {"int8", "int32"}
    layers = {"CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "MAX_POOL_2D", "MEAN", "FULLY_CONNECTED", "SOFTMAX"}
    for model in (digits.float_model, digits.int8_model):
        assert {node.op for node in model.nodes} == layers


def test_calibration_data_is_not_test_data(digits):
    assert not {x.tobytes() for x in digits.x} & {x.tobytes() for x in digits.calibration}
    assert set(digits.y) == set(range(10))

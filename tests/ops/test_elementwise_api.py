"""The element-wise functions of rq.ops, against NumPy."""

import math

import numpy as np
import pytest

import requant as rq
from support.check import assert_same

X = np.linspace(-7.25, 7.25, 30, dtype=np.float32).reshape(5, 6)
ROW = np.float32([0.75, 1, 2, -3, 4, 5])
INTS = np.int16([[-300], [77]])
FLAGS = np.array([True, False, True, True, False])
OUTPUT = rq.Quantization(0.1, -3)

CASES = {
    "add": ([X, ROW], np.add),
    "sub": ([X, ROW], np.subtract),
    "mul": ([X, ROW], np.multiply),
    "div": ([X, ROW], np.divide),
    "squared_difference": ([X, ROW], lambda a, b: (a - b) ** 2),
    "prelu": ([X, ROW], lambda x, alpha: np.where(x < 0, x * alpha, x)),
    "maximum": ([X, 1], np.maximum),
    "minimum": ([X, 0.5], np.minimum),
    "pow": ([np.abs(X), ROW], np.power),
    "floor_div": ([INTS, 7], np.floor_divide),
    "floor_mod": ([X, ROW], np.mod),
    "atan2": ([X, ROW], np.arctan2),
    "equal": ([X, X[0]], np.equal),
    "not_equal": ([X, X[0]], np.not_equal),
    "less": ([X, X[2]], np.less),
    "less_equal": ([X, X[2]], np.less_equal),
    "greater": ([X, X[2]], np.greater),
    "greater_equal": ([X, X[2]], np.greater_equal),
    "logical_and": ([FLAGS, FLAGS[:, None]], np.logical_and),
    "logical_or": ([FLAGS, FLAGS[:, None]], np.logical_or),
    "logical_not": ([FLAGS], np.logical_not),
    "bitwise_xor": ([INTS, 85], np.bitwise_xor),
    "right_shift": ([INTS, 3], np.right_shift),
    "select": ([FLAGS, X, -X], lambda rows, a, b: np.where(rows[:, None], a, b)),
    "select_v2": ([X > 0, ROW, 0], np.where),
    "add_n": ([[X, X, 2 * X]], sum),
    "cast": ([X, np.int8], np.ndarray.astype),
    "relu": ([X], lambda x: x.clip(0)),
    "relu6": ([X], lambda x: x.clip(0, 6)),
    "relu_n1_to_1": ([X], lambda x: x.clip(-1, 1)),
    "relu_0_to_1": ([X], lambda x: x.clip(0, 1)),
    "leaky_relu": ([X, 0.1], lambda x, alpha: np.maximum(x, alpha * x)),
    "logistic": ([X], lambda x: 1 / (1 + np.exp(-x))),
    "hard_swish": ([X], lambda x: x * (x + 3).clip(0, 6) / 6),
    "gelu": ([X], lambda x: x * np.vectorize(math.erfc, "f")(-x / math.sqrt(2)) / 2),
    "elu": ([X], lambda x: np.where(x < 0, np.expm1(x), x)),
    "rsqrt": ([X + 8], lambda x: x**-0.5),
    "neg": ([X], np.negative),
    "round": ([X * 2], np.rint),
    **{name: ([X + 8], getattr(np, name)) for name in ("sqrt", "log")},
    **{
        name: ([X], getattr(np, name))
        for name in ("tanh", "exp", "sin", "cos", "abs", "square", "sign", "floor", "ceil")
    },
}


@pytest.mark.parametrize("name", CASES)
def test_arrays(name):
    arguments, expected = CASES[name]
    assert_same(getattr(rq.ops, name)(*arguments), expected(*arguments), 120)


@pytest.mark.parametrize(
    "name",
    ["add", "sub", "mul", "div", "prelu", "relu6", "hard_swish", "gelu", "elu", "exp", "abs", "rsqrt", "log"],
)
def test_qarrays_come_within_a_step(name):
    arguments, expected = CASES[name]
    operands = [rq.ops.quantize(x, rq.Quantization(0.125, 2)) for x in arguments]
    y = getattr(rq.ops, name)(*operands, output=OUTPUT)
    assert y.quantization == OUTPUT
    real = expected(*map(rq.ops.dequantize, operands))
    np.testing.assert_allclose(y.dequantize(), real.clip(-12.5, 13), atol=0.1)


@pytest.mark.parametrize("name", ["logistic", "tanh"])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
def test_sigmoids_choose_their_output(name, dtype):
    x = rq.ops.quantize(X, rq.Quantization(1 / 16, 128 * (dtype == np.uint8)), dtype=dtype)
    y = getattr(rq.ops, name)(x)
    np.testing.assert_allclose(y.dequantize(), CASES[name][1](X), atol=3 * y.quantization.scale)


def test_a_rescaling_function_needs_its_output():
    x = rq.ops.quantize(X, OUTPUT)
    with pytest.raises(TypeError, match="needs output="):
        rq.ops.add(x, x)


@pytest.mark.parametrize("b", [0.5, 70000, np.int32(1)])
def test_a_number_that_the_dtype_cannot_hold_is_refused(b):
    with pytest.raises(ValueError, match="must be int16"):
        rq.ops.add(INTS, b)


def test_add_n_needs_a_term():
    with pytest.raises(ValueError, match="at least one"):
        rq.ops.add_n([])

"""The element-wise operators on ONE's targets, which have no packaged runtime. They are held to models in
NumPy and to recorded vectors."""

import math

import numpy as np
import pytest

import requant as rq
from support.check import assert_same
from support.elementwise import code_pairs, every_code, random_q
from support.shared import shared, shared_files

VECTORS = [
    "add",
    "sub",
    "mul",
    "squared_difference",
    "quantize",
    "dequantize",
    "logistic",
    "tanh",
    "relu6",
    "rsqrt",
]


@pytest.mark.parametrize(
    "name",
    shared_files(
        *(f"corpus/circle/{op}_*.npz" for op in VECTORS),
        *(f"corpus/models/single_op/seanet_{op}*.npz" for op in ("add", "sub", "leaky_relu", "quantize")),
    ),
)
def test_recorded_vectors(isa, name):
    path, is_circle = shared(name), "circle" in name
    net = rq.Interpreter(
        path.with_suffix(".circle" if is_circle else ".tflite"), "onert-micro" if is_circle else "tflite"
    )
    with np.load(path) as vectors:
        [y] = net.invoke(*(vectors[key] for key in sorted(vectors) if key.startswith("x")))
        assert_same(y, vectors["y"])


def rescale(x, real):
    fraction, exponent = math.frexp(real)
    high = (x * 2 ** max(exponent, 0) * math.floor(fraction * 2**31 + 0.5) + 2**30) >> 31
    shift = max(-exponent, 0)
    return np.sign(high) * ((np.abs(high) + 2**shift // 2) >> shift)


def quantized(rng, codes, span):
    return rq.QArray(codes, rq.Quantization(*random_q(rng, codes.dtype, span)))


def steps(x):
    return x.codes.astype(np.int64) - x.quantization.zero_point


def assert_steps(y, expected, symmetric=False):
    limits = np.iinfo(y.dtype)
    least = -limits.max if symmetric and limits.min else limits.min
    assert_same(y.codes, np.clip(expected + y.quantization.zero_point, least, limits.max).astype(y.dtype))


@pytest.mark.parametrize(
    ("target", "dtype", "headroom"),
    [("luci", "uint8", 20), ("luci", "int16", 12), ("onert-micro", "int8", 20)],
)
def test_add_and_mul(rng, isa, target, dtype, headroom):
    a, b = (quantized(rng, codes, 8) for codes in code_pairs(rng, dtype))
    output = rq.Quantization(*random_q(rng, dtype, 9))
    common = 2 * max(a.quantization.scale, b.quantization.scale)
    total = sum(rescale(steps(x) << headroom, x.quantization.scale / common) for x in (a, b))
    y = rq.ops.add(a, b, output=output, target=target)
    assert_steps(y, rescale(total, common / 2**headroom / output.scale), symmetric=target == "luci")
    product = rescale(steps(a) * steps(b), a.quantization.scale * b.quantization.scale / output.scale)
    assert_steps(rq.ops.mul(a, b, output=output, target=target), product, symmetric=target == "luci")


def test_luci_relu_divides_its_scales_in_float32(rng, isa):
    x, output = quantized(rng, every_code("int16"), 8), rq.Quantization(*random_q(rng, "int16", 5))
    ratio = float(np.float32(x.quantization.scale) / np.float32(output.scale))
    assert_steps(rq.ops.relu(x, output=output, target="luci"), np.maximum(rescale(steps(x), ratio), 0))


@pytest.mark.parametrize(("dtype", "zero_points"), [("int16", [0, 0, 0]), ("uint8", [0, 2, 1])])
def test_luci_prelu_has_a_scale_per_channel(rng, dtype, zero_points):
    x = quantized(rng, rng.choice(every_code(dtype), (4000, 3)), 8)
    scales, output = np.float32([0.31, 0.027, 1.9]), rq.Quantization(*random_q(rng, dtype, 9))
    alpha = rq.QArray(np.ones((1, 3), dtype), rq.Quantization(scales, zero_points, axis=1))
    scale, output_scale = np.float32(x.quantization.scale), np.float32(output.scale)
    products = steps(x) * (1 - np.array(zero_points))
    below = np.stack(
        [rescale(products[:, c], float(scale * scales[c]) / output.scale) for c in range(3)], axis=1
    )
    expected = np.where(steps(x) >= 0, rescale(steps(x), float(scale / output_scale)), below)
    assert_steps(rq.ops.prelu(x, alpha, output=output, target="luci"), expected)


def test_onert_micro_truncates_float_results(rng):
    a, b = (quantized(rng, codes, 8) for codes in code_pairs(rng, "int8"))
    positive = rq.QArray(every_code("int8")[1:], rq.Quantization(0.031, -128))
    output = rq.Quantization(0.0113, -20)
    for function, operands, real in [
        (rq.ops.squared_difference, (a, b), (a.dequantize() - b.dequantize()) ** 2),
        (rq.ops.tanh, (a,), np.tanh(a.dequantize().astype(np.float64)).astype(np.float32)),
        (rq.ops.rsqrt, (positive,), 1 / np.sqrt(positive.dequantize())),
    ]:
        expected = np.clip(real / np.float32(output.scale) + np.float32(-20), -128, 127).astype(np.int8)
        assert_same(function(*operands, output=output, target="onert-micro").codes, expected)

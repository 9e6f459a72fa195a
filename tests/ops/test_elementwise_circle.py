"""The element-wise operators on ONE's targets, which have no packaged runtime. They are held to models in
NumPy."""

import math

import numpy as np
import pytest

import requant as rq
from support.check import assert_same, target_warns
from support.elementwise import code_pairs, every_code, random_q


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
def test_add(rng, isa, target, dtype, headroom):
    a, b = (quantized(rng, codes, 8) for codes in code_pairs(rng, dtype))
    output = rq.Quantization(*random_q(rng, dtype, 9))
    common = 2 * max(a.quantization.scale, b.quantization.scale)
    total = sum(rescale(steps(x) << headroom, x.quantization.scale / common) for x in (a, b))
    y = rq.ops.add(a, b, output=output, target=target)
    assert_steps(y, rescale(total, common / 2**headroom / output.scale), symmetric=target == "luci")


@pytest.mark.parametrize(("target", "dtype"), [("luci", "int16"), ("onert-micro", "int8")])
def test_mul(rng, isa, target, dtype):
    a, b = (quantized(rng, codes, 8) for codes in code_pairs(rng, dtype))
    a, b = (rq.QArray(x.codes, rq.Quantization(x.quantization.scale, 0)) for x in (a, b))
    output = rq.Quantization(*random_q(rng, dtype, 9))
    product = rescale(steps(a) * steps(b), a.quantization.scale * b.quantization.scale / output.scale)
    assert_steps(rq.ops.mul(a, b, output=output, target=target), product, symmetric=target == "luci")


def float_ratio(x, factor, output):
    return float(np.float32(x.quantization.scale) * np.float32(factor) / np.float32(output.scale))


@pytest.mark.parametrize(
    ("function", "dtype", "limit"),
    [
        ("relu", "int16", np.inf),
        ("relu", "uint8", np.inf),
        ("relu6", "uint8", 6),
        ("relu_0_to_1", "uint8", 1),
    ],
)
def test_luci_relus_divide_their_scales_in_float32(rng, isa, function, dtype, limit):
    x, output = quantized(rng, every_code(dtype), 16), rq.Quantization(*random_q(rng, dtype, 15))
    expected = rescale(steps(x), float_ratio(x, 1, output)).clip(0, np.floor(limit / output.scale + 0.5))
    assert_steps(getattr(rq.ops, function)(x, output=output, target="luci"), expected)


def test_luci_leaky_relu_and_prelu_form_their_slopes_in_float32(rng):
    x, alpha = (
        quantized(rng, codes, span) for codes, span in zip(code_pairs(rng, "uint8"), (8, 2), strict=True)
    )
    output = rq.Quantization(*random_q(rng, "uint8", 9))

    def expected(products, factor):
        above, below = (
            rescale(steps(x), float_ratio(x, 1, output)),
            rescale(products, float_ratio(x, factor, output)),
        )
        return np.where(steps(x) >= 0, above, below)

    assert_steps(rq.ops.leaky_relu(x, alpha=0.3, output=output, target="luci"), expected(steps(x), 0.3))
    y = rq.ops.prelu(x, alpha, output=output, target="luci")
    assert_steps(y, expected(steps(x) * steps(alpha), alpha.quantization.scale))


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
    with target_warns("no working", when=dtype == "uint8"):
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

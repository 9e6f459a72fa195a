"""rq.quant against the definitions, in exact rational arithmetic."""

import math
from fractions import Fraction
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import requant as rq

seeded = settings(derandomize=True, deadline=None, database=None)
# The core has the roundings' names, and the annotation must list the same.
CHOICES = "choose from " + ", ".join(get_args(rq.quant.requantize.__annotations__["rounding"]))


def up(x):
    return math.floor(x + Fraction(1, 2))


def away(x):
    return up(x) if x >= 0 else -up(-x)


@seeded
@given(st.floats(2**-30, 2**20))
def test_a_multiplier_is_the_nearest_normalized_fraction(real):
    multiplier, shift = rq.quant.quantize_multiplier(real)
    assert 2**30 <= multiplier < 2**31
    assert abs(Fraction(real) / Fraction(2) ** (shift - 31) - multiplier) <= Fraction(1, 2)


def test_tiny_multipliers_vanish():
    assert rq.quant.quantize_multiplier(0) == rq.quant.quantize_multiplier(2**-40) == (0, 0)


@seeded
@given(
    st.integers(-(2**31), 2**31 - 1) | st.integers(-64, 64),
    st.integers(2**30, 2**31 - 1) | st.just(2**30),
    st.integers(-31, 0) | st.integers(-3, 0),
)
def test_each_rounding_follows_its_definition(x, multiplier, shift):
    high, divisor = up(Fraction(x * multiplier, 2**31)), 2**-shift
    real = math.ldexp(multiplier, shift - 31)
    expected = {
        "double": away(Fraction(high, divisor)),
        "double_up": up(Fraction(high, divisor)),
        "single": up(Fraction(x * multiplier, 2**31 * divisor)),
        "wide": up(Fraction(x * min(up(Fraction(multiplier, 2**16)), 32767), 2**15 * divisor)),
        "float32": min(round(float(np.float32(x) * np.float32(real))), 2**31 - 1),
        "float64": away(Fraction(x * real)),
    }
    assert {name: rq.quant.requantize(x, multiplier, shift, rounding=name) for name in expected} == expected


def test_requantize_takes_a_multiplier_per_channel():
    codes = rq.quant.requantize([[8, 8], [-800, 800]], [0.25, 2], zero_point=10, dtype=np.uint8)
    np.testing.assert_array_equal(codes, np.uint8([[12, 26], [0, 255]]), strict=True)


@seeded
@given(st.floats(-1e3, 1e3), st.floats(1e-3, 1e3), st.sampled_from(["int8", "uint8", "int16"]))
def test_chosen_parameters_cover_the_range_and_zero(low, width, dtype):
    quantization = rq.quant.choose_parameters(low, low + width, dtype)
    least, greatest = rq.quant.real_range(quantization, dtype)
    slack = 0.51 * quantization.scale
    assert least <= min(low, 0) + slack and greatest >= max(low + width, 0) - slack
    assert min(min(low, 0) - least, greatest - max(low + width, 0)) <= 2.1 * slack


def test_activation_ranges_follow_the_target():
    q = rq.Quantization(4, 0)  # 6 / 4 and 1 / 4 round; 6 / 12 is a tie
    assert rq.quant.activation_range("relu6", q) == (0, 2)
    assert rq.quant.activation_range("RELU", rq.Quantization(1, 9), np.uint8) == (9, 255)
    assert rq.quant.activation_range("relu6", rq.Quantization(12, 0)) == (0, 1)
    assert rq.quant.activation_range("relu6", rq.Quantization(12, 0), target="xnnpack") == (0, 0)
    assert rq.quant.activation_range(None, q, np.int16, target="luci") == (-32767, 32767)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rq.quant.quantize_multiplier(math.nan), "finite"),
        (lambda: rq.quant.requantize([1.5], 1), "must be integers"),
        (lambda: rq.quant.requantize([2**31], 1), "must fit int32"),
        (lambda: rq.quant.requantize([1], math.inf), "finite"),
        (lambda: rq.quant.requantize([1, 2, 3], [1, 2]), "do not fit the last axis"),
        (lambda: rq.quant.requantize([1], 1, rounding="down"), f"unknown rounding 'down'; {CHOICES}$"),
        (lambda: rq.quant.requantize([1], 1, rounding=None), "unknown rounding None"),
        (lambda: rq.quant.requantize([1], 1, zero_point=200, dtype="int8"), "does not fit int8"),
        (lambda: rq.quant.choose_parameters(1, 0), "not a finite range"),
        (lambda: rq.quant.choose_parameters(0, 1, "uint8", symmetric=True), "signed type"),
        (lambda: rq.quant.activation_range("swish", rq.Quantization(1)), "unknown activation"),
        (lambda: rq.quant.activation_range("relu", rq.Quantization(1), target="npu"), "unknown target"),
        (lambda: rq.quant.real_range(rq.Quantization(1), np.float32), "codes are integers"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()

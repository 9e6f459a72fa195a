"""Public models hold tensors that calibration saw only as 0, with scales such as 3e-35."""

import pytest

from support.check import assert_matches
from support.graphs import one_op, var


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("scale", [3e-35, 1e-14, 1e-20])
def test_mul_shifts_by_the_low_bits_of_its_exponent(rng, dtype, scale):
    inputs = [var(dtype, (500,), (given, 0)) for given in (6 / 255, 2**-8)]
    model = one_op("MUL", inputs, [var(dtype, (500,), (scale, 0))])
    assert_matches(model, [rng.integers(0, 3, 500, dtype) for _ in inputs])

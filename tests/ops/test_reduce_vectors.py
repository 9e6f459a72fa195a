"""The pools, reductions and resizes among onert-micro's own test vectors."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_same
from support.shared import shared


@pytest.mark.parametrize(
    "name",
    ["average_pool_int8", "max_pool_int8", "mean_int8", "resize_bilinear_uint8", "softmax_int8", "sum_int8"],
)
def test_onert_micro_vector(isa, name):
    with np.load(shared(f"corpus/circle/{name}.npz")) as vector:
        (y,) = rq.Interpreter(shared(f"corpus/circle/{name}.circle"), "onert-micro").invoke(vector["x"])
        assert_same(y, vector["y"])

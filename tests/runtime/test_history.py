"""What an interpreter has done or failed to do before has no bearing on its next call."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_same
from support.graphs import const, one_op, var


@pytest.mark.parametrize("k_is_fed", [False, True])
def test_a_call_past_the_memory_limit_leaves_smaller_ones_possible(k_is_fed):
    """The long row fits the limit, but the scratch memory to rank it does not."""
    row = var("int8", (4,), (1.0, 0), shape_signature=(-1,))
    k, fed = (var("int32", ()), [np.int32(1)]) if k_is_fed else (const(1), [])
    model = one_op("TOPK_V2", [row, k], [var("int8", (1,), (1.0, 0)), var("int32", (1,))])
    net = rq.Interpreter(model, max_memory=1 << 20)
    with pytest.raises(MemoryError):
        net.invoke(np.zeros(1 << 18, np.int8), *fed)
    assert_same(net.invoke(np.array([3, 9, 1, 4], np.int8), *fed)[1], np.array([1], np.int32))


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_weights_are_packed_again_for_another_number_of_groups(dtype):
    """Panels of 16 hold 24 output channels in the same room as twice 12, but in other places."""
    q = (1.0, 0) if dtype == "int8" else None
    weights = np.random.default_rng(0).integers(-5, 6, (24, 1, 1, 2)).astype(dtype)
    pixel = var(dtype, (1, 1, 1, 2), q, shape_signature=(1, 1, 1, -1))
    inputs = [pixel, const(weights, q), np.zeros(24, "int32" if q else dtype)]
    net = rq.Interpreter(one_op("CONV_2D", inputs, [var(dtype, (1, 1, 1, 24), q)], stride_h=1, stride_w=1))
    for groups in (1, 2, 1):
        x = np.arange(1, 2 * groups + 1, dtype=dtype).reshape(groups, 2)
        expected = np.einsum("gc,guc->gu", x, weights.reshape(groups, -1, 2))
        assert_same(net.invoke(x.reshape(1, 1, 1, -1))[0], expected.reshape(1, 1, 1, 24))

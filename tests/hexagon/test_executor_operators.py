"""Each operator of the executor against real arithmetic, on random shapes, ranges and options."""

import numpy as np
import pytest

from support.hexagon_cases import CASES
from support.hexagon_nn import SAME, VALID, Graph, run


@pytest.mark.parametrize("case", CASES)
def test_operator_is_close_to_real_arithmetic(case):
    for seed in range(100):
        graph, expected, tolerance = case(np.random.default_rng(seed))
        data, *ends = run(graph)
        assert data.shape == expected.shape, seed
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(data, expected, f"seed {seed}")
            continue
        low, high = (end.item() for end in ends)
        codes = (expected - low) * 255 / (high - low)
        assert np.abs(data - np.clip(codes, 0, 255)).max() <= tolerance, seed


@pytest.mark.parametrize("op", ["QuantizedAdd_8p8to8", "QuantizedSub_8p8to8", "QuantizedMul_8x8to8"])
def test_a_free_range_grows_to_hold_the_data(op):
    a, b = np.uint8([0, 255, 0, 255]), np.uint8([0, 0, 255, 255])
    graph = Graph.feeding(a, b)
    _, low, high = run(graph.finish(*graph.codes(op, [(1, 0), (1, 1), -1.0, 4.1, -2.0, 3.1], a.shape)))
    least, greatest = {"Add": (-3, 7.2), "Sub": (-4.1, 6.1), "Mul": (-8.2, 12.71)}[op[9:12]]
    margin = 0.15 * (greatest - least)
    assert (low.item(), high.item()) == pytest.approx((least - margin, greatest + margin), rel=0.02)


def test_a_global_average_gets_a_range_of_its_own():
    x = np.uint8([10, 20, 11, 21, 10, 20, 10, 20] * 64).reshape(1, 16, 16, 2)
    graph = Graph.feeding(x)
    inputs = [(1, 0), 0.0, 255.0, graph.window(16, 16), graph.window(1, 1)]
    codes, low, high = run(graph.finish(*graph.codes("QuantizedAvgPool_8", inputs, [2], VALID)))
    assert (low.item(), high.item()) == pytest.approx((0, 20.25))
    assert codes.ravel().tolist() == [round(10.25 / 20.25 * 255), 255]


def test_a_range_found_at_run_time_reaches_a_convolution():
    a, b = np.uint8([[0], [100]]), np.uint8([[50], [0]])
    graph = Graph.feeding(a, b)
    difference, *found = graph.codes("QuantizedSub_8p8to8", [(1, 0), (1, 1), 0.0, 255.0, 0.0, 255.0], a.shape)
    inputs = [difference, np.uint8([1]), *found, 0.0, 255.0, graph.window(1, 1), [0], 0.0, 0.0, -128.0, 127.0]
    codes, *_ = run(graph.finish(*graph.codes("Supernode_8x8p32to8", inputs, a.shape, SAME)))
    assert codes.ravel().tolist() == [128 - 50, 128 + 100]

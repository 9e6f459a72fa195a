"""The executor against results recorded from Qualcomm's library."""

import numpy as np
import pytest

from support.hexagon_nn import on_host, recorded, run
from support.shared import shared_files

VECTORS = shared_files("hexagon/vectors/*.npz")

# Qualcomm's kernels for these approximate with polynomials, or round a float bias differently.
APPROXIMATED = {"QuantizedSoftmax_8", "QuantizedSigmoid_8", "QuantizedTanh_8", "Supernode_8x8p32to8"}


@pytest.mark.parametrize("name", VECTORS)
def test_recorded_graph_gives_the_recorded_codes(name):
    graph, about, expected = recorded(name)
    pairs = zip(run(graph), expected, strict=True)
    differences = np.concatenate([ours.ravel().astype(int) - theirs.ravel() for ours, theirs in pairs])
    ops = {node["op"] for node in about["nodes"]}
    share = 0 if not ops & APPROXIMATED else 0.001 if "Supernode_8x8p32to8" in ops else 0.005
    assert np.abs(differences).max() <= 1
    assert np.count_nonzero(differences) <= share * differences.size


def test_a_wide_input_does_not_change_the_next_run_of_sub():
    graph, _, (expected,) = recorded("hexagon/vectors/sub_i8.npz")
    extremes = np.resize(np.int8([-128, 127]), graph.inputs[0].shape)
    with on_host(graph) as session:
        session.execute(extremes, ~extremes)
        np.testing.assert_array_equal(session.execute()[0], expected)

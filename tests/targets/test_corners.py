"""Holds the optimized runtimes' targets to them where their kernels part ways: see `support.corners`."""

import re
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support import layers, oracle
from support.check import assert_matches, assert_same
from support.corners import CORNERS
from support.listening import run_calls_and_listen
from support.seeded import Random

# The corners in which each target differs from its base. The quick suite tries only these.
OWN_CORNERS = {
    "builtin": "CONV|FULLY|ADD|QUANTIZE|MEAN|SUM|SOFTMAX|RESIZE|LOGISTIC|TANH",
    "xnnpack": "DEPTHWISE|TRANSPOSE_CONV|ADD|QUANTIZE|MEAN",
    "builtin-arm64": "CONV_2D|FULLY|(SOFTMAX|RESIZE_BILINEAR) u?int8",
    "xnnpack-arm64": "(CONV|CONV_2D|CONNECTED) (uint8|int16x8-narrow)|(MUL|SOFTMAX) u?int8",
    "xnnpack-a53": "(CONV|CONV_2D|CONNECTED) uint8",
    "tflm-20261012": "ties|(SUB|RELU) int16",
}


def assert_bytes_or_a_warning(target, corner, seeds):
    """Return how many seeds were compared. A warning that says "can" need not come true, so those are not."""
    compared = 0
    for seed in seeds:
        model, calls = CORNERS[corner](Random(corner, seed))
        results, said = run_calls_and_listen(model, calls, target)
        expected = [] if said else oracle.run(model.to_bytes(), calls, target, digests=True)
        for (ours,), (theirs,) in zip(results, expected, strict=not said):
            assert_same(ours, theirs, what=f"seed {seed}")
        compared += not said
    return compared


@pytest.mark.parametrize(
    ("target", "corner"),
    [(t, name) for t, own in OWN_CORNERS.items() for name in CORNERS if re.search(own, name)],
)
def test_the_corners_in_which_a_target_differs_from_its_base(target, corner):
    compared = assert_bytes_or_a_warning(target, corner, range(12 if target in oracle.SLOW_RUNTIMES else 6))
    assert compared or corner == "QUANTIZE int16 to uint8"  # which is always warned of


@pytest.mark.slow
@pytest.mark.parametrize("corner", CORNERS)
@pytest.mark.parametrize("target", OWN_CORNERS)
def test_every_corner(target, corner):
    assert_bytes_or_a_warning(target, corner, range(12, 24))


@pytest.mark.parametrize("margins", [(0, 1), (1, 1), (2, 2)])
def test_a_pad_that_is_joined_to_its_convolution_does_not_change_the_kernel(rng, margins):
    side, options = (
        6 + sum(margins),
        {"padding": "VALID", "stride_h": 1, "stride_w": 1, "depth_multiplier": 1},
    )
    shapes = (1, side, side, 8), (1, 3, 3, 8), (1, side - 2, side - 2, 8)
    layer = layers.make_layer(rng, layers.DEPTHWISE, "int8-channels", *shapes, gain=1.6, **options)
    layer = layer.holding(weights=rng.integers(-3, 4, shapes[1]), bias=np.zeros(8))
    builder, q = Builder(), layer.x.quantization
    x = builder.input("int8", (1, 6, 6, 8), q)
    paddings = builder.tensor("int32", (4, 2), data=np.int32([(0, 0), margins, margins, (0, 0)]))
    padded, weights, bias, y = (
        builder.tensor(t.type, t.shape, t.quantization, data=t.data)
        for t in (layer.x, layer.weights, layer.bias, layer.y)
    )
    builder.node("PAD", [x, paddings], [padded])
    builder.node(layer.op, [padded, weights, bias], [y], **options)
    codes = (q.zero_point + rng.integers(-5, 6, (1, 6, 6, 8))).astype(np.int8)
    assert_matches(builder.model([y]), codes, "builtin-arm64")


def test_the_kernel_is_chosen_again_when_the_shape_changes(rng):
    layer = layers.make_layer(rng, layers.DENSE, "int8", (3, 8), (40, 8), (3, 40), gain=0.17)
    layer = replace(layer, x=replace(layer.x, shape_signature=(-1, 8)))
    model = layer.holding(weights=rng.integers(-9, 10, (40, 8)), bias=np.zeros(40)).model()
    rows = (layer.x.quantization.zero_point + rng.integers(-9, 10, (3, 8))).astype(np.int8)
    assert_matches(model, [[rows], [rows[:1]], [rows]], "builtin-arm64")
    net = rq.Interpreter(model, "builtin-arm64")
    assert not np.array_equal(net.invoke(rows)[0][:1], net.invoke(rows[:1])[0])

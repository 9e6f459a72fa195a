"""At extreme scales too, a target gives its runtime's bytes or a warning: see `support.extremes`."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support import layers
from support.check import assert_matches
from support.elementwise import binary_case, every_code, unary_case
from support.extremes import verdicts
from support.graphs import const, one_op, random_values, var
from support.listening import assert_lint_reports_warnings, complaint, run_and_listen
from support.shared import shared

LITERT_TARGETS = ["litert", "builtin", "xnnpack"]
BYTES, WORDS = every_code("int8"), every_code("int16")[::64]
UNIT = (1.0, 0)


@pytest.mark.parametrize(
    "seeds",
    [range(0, 2000, 7), pytest.param(range(100_000), marks=pytest.mark.slow)],
    ids=["a few", "100000"],
)
def test_random_nodes(seeds):
    counts = Counter()
    for seed in seeds:
        for target, verdict in zip(LITERT_TARGETS, verdicts(seed, LITERT_TARGETS), strict=True):
            assert verdict in ("equal", "said"), f"seed {seed} on {target}: {verdict}"
            counts[verdict] += 1
    assert counts["equal"] > 4 * counts["said"], "to warn of everything would obey the rule too"


@pytest.mark.parametrize("target", LITERT_TARGETS)
@pytest.mark.parametrize(
    ("op", "x", "scale", "output_scale"),
    [
        ("HARD_SWISH", BYTES, 0.03, 100.0),
        ("HARD_SWISH", BYTES, 1e-7, 1e-7),
        ("EXP", WORDS, 0.2, 0.01),
        ("QUANTIZE", BYTES[:250], 1e3, 1e-7),
    ],
)
def test_what_every_build_gets_wrong_alike_is_reproduced(target, op, x, scale, output_scale):
    assert_matches(*unary_case(op, x, (scale, 0), (output_scale, 0)), target)


@pytest.mark.parametrize("target", LITERT_TARGETS)
def test_the_runtimes_break_the_ties_of_a_negative_slope_their_own_ways(target):
    x = every_code("int16")[:2048]
    assert_matches(*unary_case("LEAKY_RELU", x, (2.0**-12, 0), (2.0**-7, 0), alpha=-0.5), target)


@pytest.mark.parametrize("op", ["ADD", "SUB"])
@pytest.mark.parametrize("shift", [15, 16, 33])
def test_an_operand_that_is_shifted_out_leaves_its_sign(op, shift):
    fine = (2.0**-shift, 0)
    assert_matches(*binary_case(op, WORDS, WORDS[::-1].copy(), UNIT, fine, UNIT, pot_scale_int16=True))


@pytest.mark.parametrize("target", ["litert", "tflite"])
def test_the_precision_of_beta_times_an_int16_scale(rng, target):
    x = rng.integers(-32768, 32768, (2000, 15), np.int16)
    assert_matches(*unary_case("SOFTMAX", x, (2.9127891e-06, 0), (2.0**-15, 0), beta=30.0), target)


@pytest.mark.parametrize("target", ["litert", "builtin"])
def test_a_float_hard_swish_has_the_runtimes_last_bits(rng, target):
    for _ in range(8):  # for the tail of the vectors
        x = 2 * rng.standard_normal(103, np.float32)
        assert_matches(*unary_case("HARD_SWISH", x), target, min_db=np.inf)


def test_so_has_xnnpacks_by_its_fused_multiply_add(rng):
    """Derived, since a processor without one would make the live runtime differ."""
    x = 2 * rng.standard_normal(1003, np.float32)
    gate = (x.astype(np.float64) * np.float32(1 / 6) + 0.5).astype(np.float32).clip(0, 1)
    np.testing.assert_array_equal(run_and_listen(*unary_case("HARD_SWISH", x), "xnnpack")[0][0], x * gate)


@pytest.mark.parametrize("target", ["litert", "builtin"])
def test_so_a_float_hard_swish_between_int16_nodes_flips_no_code(rng, target):
    model = rq.load(shared("exports/unet_static_wi8_ai16.tflite"))
    assert_matches(model, [random_values(rng, x) for x in model.inputs], target, min_db=np.inf)


@pytest.mark.parametrize("target", ["builtin-arm64", "xnnpack-arm64"])
@pytest.mark.parametrize("op", ["MEAN", "SUM"])
def test_arm64_fuses_the_rescaling_of_a_sum(rng, op, target):
    """A sixth is inexact, so the last bit decides each tie."""
    for zero_point in (-47, -3, 29):
        x, scale = rng.integers(-128, 128, (1, 6, 1, 600), np.int8), 0.0206
        result = var("int8", (1, 1, 1, 600), (scale * (6 if op == "SUM" else 1), 7))
        model = one_op(op, [var("int8", x.shape, (scale, zero_point)), [1, 2]], [result], keep_dims=True)
        assert_matches(model, x, target)


@pytest.mark.parametrize(
    ("op", "x", "scale", "output_scale"),
    [
        ("HARD_SWISH", BYTES[:250], 0.03, 100.0),
        ("GELU", every_code("int16"), 0.00046365, 5.396973e-06),
        ("EXP", every_code("int16"), 1.3e-4, 2.1e-3),
    ],
)
def test_arm64_has_its_own_shifts_and_tables(op, x, scale, output_scale):
    assert_matches(*unary_case(op, x, (scale, 0), (output_scale, 0)), "builtin-arm64")


@pytest.mark.parametrize(("target", "form"), [("builtin-arm64", "int8"), ("xnnpack-arm64", "uint8")])
def test_arm64_shifts_a_large_sum_out_of_32_bits(rng, target, form):
    layer = layers.make_layer(rng, layers.DENSE, form, (3, 8), (8, 8), (3, 8), gain=1.6)
    layer = layer.holding(bias=rng.integers(-(2**31), 2**31, 8))
    assert_matches(layer.model(), layer.inputs(rng), target)


def test_a_wide_sum_is_given_the_same_negative_shift(rng):
    layer = layers.pointwise_layer(rng, layers.CONV, "int16x8", 8, gain=2.0**17)
    assert_matches(layer.model(), layer.inputs(rng))
    small_sums = layer.holding(weights=np.zeros(layer.weights.shape), bias=np.arange(8))
    assert_matches(small_sums.model(), layer.inputs(rng))


def dense(scale, bias_scale=1.0):
    """Its sums reach 2^15."""
    weights, bias = const(np.int8([[127, 127]]), UNIT), const(np.int32([0]), (bias_scale, 0))
    operands = [var("int8", (1, 2), UNIT), weights, bias]
    return one_op("FULLY_CONNECTED", operands, [var("int8", (1, 1), (scale, 0))]), [np.int8([[127, 127]])]


def pool(dtype, q, output, activation="NONE"):
    window = {"filter_height": 1, "filter_width": 1, "stride_h": 1, "stride_w": 1, "padding": "SAME"}
    x = BYTES.astype(dtype).reshape(1, 4, 4, 16)
    return unary_case("MAX_POOL_2D", x, q, output, fused_activation_function=activation, **window)


def reduction(op, scale):
    x = np.sort(BYTES).reshape(16, 2, 2, 4)
    result = var("int8", (16, 1, 1, 4), (scale, 0))
    return one_op(
        op, [var("int8", x.shape, (1.0, 100 * (op == "MEAN"))), [1, 2]], [result], keep_dims=True
    ), [x]


def expansion(scale):
    return one_op("EXPAND_DIMS", [var("int8", (256,), UNIT), [0]], [var("int8", (1, 256), (scale, 0))]), [
        BYTES
    ]


def sigmoid(op):
    return lambda scale: unary_case(op, WORDS, (scale, 0), (2.0**-15, 0))


def binary(op, b):
    return lambda scale: binary_case(op, BYTES | 1, np.full(256, b, np.int8), UNIT, UNIT, (scale, 0))


def limited_sum(scale):
    return binary_case("ADD", BYTES, BYTES, *[(scale, 0)] * 3, fused_activation_function="RELU6")


def shifted_sum(length):
    return binary_case("ADD", WORDS, WORDS[:length], UNIT, UNIT, UNIT, pot_scale_int16=True)


def softmax(zero_point):
    return unary_case("SOFTMAX", BYTES[None], (0.1, 0), (2.0**-8, zero_point), beta=1.0)


# A target, a function that makes a node of one number, a number within the limit, and one beyond.
LIMITS = {
    "huge-dense-result": ("litert", dense, 2.0**-15, 2.0**-17),
    "huge-curve": ("litert", lambda s: unary_case("GELU", every_code("uint8"), UNIT, (s, 0)), 2e-7, 1e-7),
    "huge-quotient": ("litert", binary("DIV", 1), 2.0**-21, 2.0**-26),
    "huge-total, SUM": ("builtin", lambda s: reduction("SUM", s), 2.0**-21, 2.0**-23),
    "huge-total, MEAN": ("builtin", lambda s: reduction("MEAN", s), 2.0**-21, 2.0**-25),
    "narrowed-result, ADD": ("builtin", binary("ADD", 127), 2.0**-6, 2.0**-8),
    "narrowed-result, MUL": ("xnnpack", binary("MUL", 127), 2.0**-7, 2.0**-20),
    "steep-sigmoid, LOGISTIC": ("litert", sigmoid("LOGISTIC"), 5.3, 5.4),
    "steep-sigmoid, TANH": ("xnnpack", sigmoid("TANH"), 5.3, 5.4),
    "huge-limit": ("litert", limited_sum, 3e-9, 2e-9),
    "huge-floats": (
        "xnnpack",
        lambda s: unary_case("QUANTIZE", np.float32([1]), None, (s, 0), "int16"),
        1e-9,
        1e-10,
    ),
    "tiny-rsqrt": ("litert", lambda s: unary_case("RSQRT", BYTES, (1.0, -128), (s, 0)), 4096.0, 1e6),
    "flat-softmax": ("litert", lambda s: unary_case("LOG_SOFTMAX", BYTES, (s, 0), (1 / 16, 127)), 1e-7, 1e-8),
    "power-of-two-broadcast": ("litert", shifted_sum, len(WORDS), 1),
    "shifted-int16": ("litert", lambda z: unary_case("RELU", WORDS, (1.0, z), UNIT), 0, 1),
    "moved-codes": ("litert", expansion, 1.0, 1.0001),
    "delegated-moved-codes": ("xnnpack", lambda s: pool("int8", UNIT, (s, 0)), 1.0, 1.0001),
    "softmax-output": ("builtin", softmax, -128, -127),
    "bias-scale": ("litert", lambda s: dense(100.0, s), 2.9, 3.1),
    "steep-layer": ("xnnpack", dense, 1 / 255, 1 / 256),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_warning_begins_where_the_runtime_goes_wrong(name):
    target, make, within, beyond = LIMITS[name]
    assert_matches(*make(within), target)
    model, inputs = make(beyond)
    outputs, said = run_and_listen(model, inputs, target)
    assert len(said) == 1
    assert complaint(target, model, inputs, outputs)
    assert_lint_reports_warnings(model, target)


@pytest.mark.parametrize("name", [name for name in LIMITS if name.startswith(("huge", "narrowed", "steep"))])
def test_beyond_it_requant_saturates(name):
    """Each node is monotonic in its input, which a result that wraps around is not."""
    target, make, _, beyond = LIMITS[name]
    (y,), _ = run_and_listen(*make(beyond), target)
    assert (np.diff(y.ravel().astype(int)) >= 0).all()
    assert y.max() > 0


def test_a_pool_is_warned_of_too_though_it_clamps_to_whatever_is_in_memory():
    model, inputs = pool("int16", (2e-9, 0), (2e-9, 0), "RELU6")
    (y,), (said,) = run_and_listen(model, inputs, "litert")
    assert "the limit of its activation" in said
    np.testing.assert_array_equal(y, np.maximum(inputs[0], 0))


@pytest.mark.parametrize("target", LITERT_TARGETS)
def test_a_convolution_without_a_bias_is_refused_by_every_runtime(rng, target):
    layer = replace(layers.pointwise_layer(rng, layers.CONV, "int16x8", 4), bias=None)
    model, inputs = layer.model(), layer.inputs(rng)
    outputs, (said,) = run_and_listen(model, inputs, target)
    assert "without a bias" in said
    assert "has_bias" in complaint(target, model, inputs, outputs)


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("right", [(), (1,), (3, 1), (3, 2)])
@pytest.mark.parametrize("left", [(2,), (3, 1), (3, 2)])
def test_a_hybrid_product_is_warned_of_just_where_it_mixes_up_scales(rng, left, right, asymmetric):
    shapes = (*left, 4, 8), (*right, 8, 5), (*np.broadcast_shapes(left, right), 4, 5)
    layer = layers.make_layer(rng, layers.MATMUL, "hybrid", *shapes, asymmetric_quantize_inputs=asymmetric)
    model, inputs = layer.model(), layer.inputs(rng)
    outputs, said = run_and_listen(model, inputs, "litert")
    assert bool(said) == bool(complaint("litert", model, inputs, outputs))

"""Each known bug of a target: the runtime really has it, and requant warns just when it can apply."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._native import _core
from support import layers
from support.check import assert_matches
from support.elementwise import binary_case, code_pairs, unary_case
from support.graphs import const, one_op, random_values, var
from support.listening import assert_lint_reports_warnings, complaint, run_and_listen


def layer_case(rng, layer):
    return layer.model(), layer.inputs(rng)


def broadcast_scales(rng, applies):
    batches = (2, 3) if applies else (6,)
    weights = (1, *batches[1:], 8, 5)
    layer = layers.make_layer(rng, layers.MATMUL, "hybrid", (*batches, 4, 8), weights, (*batches, 4, 5))
    return layer_case(rng, layer)


def coarse_codes(rng, applies):
    return binary_case("LESS", *code_pairs(rng, "int8"), (1.5 if applies else 0.9, 3), (0.7, 0), dtype="bool")


def fine_output(rng, applies):
    return binary_case("ADD", *code_pairs(rng, "int8"), (1.0, 0), (1.0, 0), (1e-7 if applies else 1e-5, 0))


def huge_floats(rng, applies):
    return unary_case("QUANTIZE", np.float32([1, 2e9 if applies else 1e9]), None, (0.5, 0), "int8")


def least_weight(rng, applies):
    layer = layers.pointwise_layer(rng, layers.DENSE, "hybrid", 16, depth=64)
    return layer_case(rng, layer.holding(weights=np.full((16, 64), -128 if applies else -127)))


def narrow_bias(rng, applies):
    form = "int16x8-narrow-channels" if applies else "int16x8-channels"
    return layer_case(rng, layers.pointwise_layer(rng, layers.DEPTHWISE, form, 8))


def narrow_output(rng, applies):
    output, dtype = ((2.0**-7, 0), "int8") if applies else ((2.0**-15, 0), "int16")
    return binary_case("MUL", *code_pairs(rng, "int16"), *[(2.0**-15, 0)] * 2, output, dtype)


def no_activation(rng, applies):
    x = np.int32([-3, 4])
    return binary_case("ADD", x, x, fused_activation_function="RELU" if applies else "NONE")


def first_scale(rng, applies):
    q = ([0.5, 0.25], [0, 0], 0) if applies else (0.5, 0)
    return unary_case("DEQUANTIZE", np.int8([3, 4]), q, None, "float32")


def short_window(rng, applies):
    x = random_values(rng, var("float32", (1, 1, 2, 4)))
    return unary_case("LOCAL_RESPONSE_NORMALIZATION", x, radius=4 - applies, bias=1.0, alpha=1.0, beta=0.5)


def small_quotients(rng, applies):
    dividends = np.int8([1 if applies else 60, 90])
    return binary_case("DIV", dividends, np.int8([100, 3]), (0.05, 0), (0.05, 0), (0.1, 0))


def steep_softmax(rng, applies):
    x = np.int16([[30000, 29999, -30000, -9000]])
    return unary_case("SOFTMAX", x, (6.0 if applies else 0.4, 0), (2.0**-15, 0), beta=1.0)


def wide_output(rng, applies):
    layer = layers.pointwise_layer(rng, layers.DENSE, "int8", 8)
    y = var("int16", layer.y.shape, (layer.y.quantization.scale, 0)) if applies else layer.y
    return one_op(layers.DENSE, [layer.x, layer.weights, layer.bias], [y]), layer.inputs(rng)


def zero_point(rng, applies):
    return unary_case("ZEROS_LIKE", np.int8([1, 2]), *[(0.1, 5 * applies)] * 2)


@pytest.mark.parametrize("applies", [False, True])
@pytest.mark.parametrize(
    ("target", "case"),
    [
        *(("litert", case) for case in [broadcast_scales, least_weight, short_window, wide_output]),
        *(
            (target, case)
            for case in [coarse_codes, fine_output, huge_floats, small_quotients, steep_softmax]
            for target in ["litert", "tflm"]
        ),
        *(("tflm", case) for case in [first_scale, narrow_bias, narrow_output, no_activation, zero_point]),
    ],
)
def test_a_warning_comes_with_a_wrong_answer_of_the_runtime(rng, target, case, applies):
    model, inputs = case(rng, applies)
    outputs, said = run_and_listen(model, inputs, target)
    assert [text.endswith("requant gives the right answer") for text in said] == [True] * applies
    assert bool(complaint(target, model, inputs, outputs)) == applies


@pytest.mark.parametrize("target", _core.targets())
@pytest.mark.parametrize(
    "case",
    [
        broadcast_scales,
        coarse_codes,
        fine_output,
        first_scale,
        least_weight,
        narrow_bias,
        narrow_output,
        no_activation,
        short_window,
        steep_softmax,
        wide_output,
        zero_point,
    ],
)
def test_lint_reports_each_bug_that_the_core_warns_of(rng, target, case):
    assert_lint_reports_warnings(case(rng, True)[0], target)


@pytest.mark.parametrize("bias", [2**26, 5 * 2**25, -5 * 2**25])
def test_xnnpack_warns_of_int4_sums_that_depend_on_the_cpu(rng, bias):
    layer = layers.pointwise_layer(rng, layers.DENSE, "int8x4", 4, depth=2, gain=2**-21).holding(
        bias=np.full(4, bias)
    )
    outputs, said = run_and_listen(*layer_case(rng, layer), "xnnpack")
    assert ["VNNI" in text for text in said] == ([True] if abs(bias) > 2**27 else [])
    unwrapped = bias * layer.multipliers() + layer.y.quantization.zero_point
    np.testing.assert_allclose(outputs[0][0], unwrapped.clip(-128, 127), atol=1)


def test_a_constant_that_quantize_overflows_on_is_reported_by_lint():
    model = one_op("QUANTIZE", [const(np.float32([1, 2e9]))], [var("int8", (2,), (0.5, 0))])
    assert [finding.cause for finding in rq.lint(model)] == ["target-bug"]


def test_tflm_sums_a_transposed_int16_convolution_without_a_bias_in_64_bits(rng):
    layer = layers.random_layer(rng, layers.TRANSPOSED, "int16x8-narrow-channels")
    assert_matches(*layer_case(rng, replace(layer, bias=None)), "tflm")


def test_tflite_equates_int16_codes_whatever_their_scales(rng):
    assert_matches(
        *binary_case("EQUAL", *code_pairs(rng, "int16"), (3e-4, 0), (1e-4, 0), dtype="bool"), "tflite"
    )

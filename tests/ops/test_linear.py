"""The operators with weights, in every form, against the runtimes that define the targets."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import assert_matches, assert_same, target_warns
from support.graphs import const, one_op, random_values, var
from support.layers import (
    CONV,
    DENSE,
    DEPTHWISE,
    FORMS,
    MATMUL,
    TRANSPOSED,
    boundary_case,
    make_layer,
    pointwise_layer,
    random_layer,
)

COMMON = ["float32", "int8", "int8-channels", "int16x8", "int16x8-channels"]
NARROW = ["int16x8-narrow", "int16x8-narrow-channels"]
INT4 = ["int8x4", "int8x4-channels"]
HYBRID = ["hybrid", "hybrid-channels"]
ODD_HYBRID = ["hybrid-uint8", "hybrid-int4", "hybrid-int4-channels"]

# The forms that each runtime computes correctly.
TFLITE = {
    CONV: [*COMMON, "uint8", *NARROW, *INT4, "int16x4-channels", *HYBRID, *ODD_HYBRID],
    DEPTHWISE: [*COMMON, "uint8", *INT4, "hybrid-channels"],
    TRANSPOSED: [*COMMON, "uint8", *NARROW, *HYBRID],
    DENSE: [*COMMON, "uint8", "uint8-to-int16", *NARROW, *INT4, "int16x4-channels", *HYBRID, *ODD_HYBRID],
    MATMUL: ["float32", "int8", "int16x16", *HYBRID],
}
LITERT = TFLITE | {
    DENSE: [*TFLITE[DENSE], "int16x16", "int16x16-channels"],
    MATMUL: [*TFLITE[MATMUL], "int16x8"],
}
RUNTIME_FORMS = {
    "litert": LITERT,
    "xnnpack": LITERT | {DEPTHWISE: [*COMMON, "uint8", "hybrid-channels"]},
    "tflite": TFLITE,
    "tflm": {
        CONV: [*COMMON, *NARROW, *INT4],
        DEPTHWISE: [*COMMON, *INT4],
        TRANSPOSED: COMMON,
        DENSE: [*COMMON, *NARROW, "int8x4"],
        MATMUL: ["float32", "int8", "int16x16"],
    },
}
CASES = [(target, op, form) for target, ops in RUNTIME_FORMS.items() for op in ops for form in ops[op]]
INTEGER_CASES = [case for case in CASES if FORMS[case[2]].input != "float32"]
BROADCASTS = [((2, 3), ()), ((), (3,)), ((2, 1, 3), (4, 1)), ((3, 2), (3, 1)), ((1, 2), (2, 2, 2))]


def check(rng, layer, target="litert"):
    return assert_matches(layer.model(), layer.inputs(rng), target)[0]


@pytest.mark.parametrize(("target", "op", "form"), CASES)
def test_random_layers(rng, target, op, form):
    if target in oracle.SLOW_RUNTIMES and FORMS[form].input == "float32":  # recorded in full, so kept small
        check(rng, pointwise_layer(rng, op, form, 6, depth=8), target)
        return
    for _ in range(3 if target == "litert" else 1):
        check(rng, random_layer(rng, op, form), target)


@pytest.mark.parametrize(("target", "op", "form"), INTEGER_CASES)
def test_accumulators_where_the_result_steps(rng, target, op, form):
    depends_on_cpu = target == "xnnpack" and "x4" in form  # from sums of 2^27 on
    layer, x = boundary_case(rng, op, form, largest=2**26 if depends_on_cpu else 2**29)
    assert_matches(layer.model(), x, target)


@pytest.mark.parametrize("target", RUNTIME_FORMS)
@pytest.mark.parametrize("op", [CONV, DEPTHWISE, TRANSPOSED, DENSE])
@pytest.mark.parametrize("form", ["int8", "int16x8"])
def test_accumulators_exactly_on_ties(rng, target, op, form):
    layer = pointwise_layer(rng, op, form, 129)
    x, y = (replace(t, quantization=rq.Quantization(0.5)) for t in (layer.x, layer.y))
    weights = const(layer.weights.data, (0.125, 0))
    bias = const(np.arange(-64, 65, dtype=layer.bias.dtype), (0.0625, 0))
    assert_matches(
        replace(layer, x=x, y=y, weights=weights, bias=bias).model(), np.zeros(x.shape, x.dtype), target
    )


@pytest.mark.parametrize("target", RUNTIME_FORMS)
def test_channel_scales_far_apart(rng, target):
    layer = make_layer(rng, DENSE, "int8-channels", (9, 64), (70, 64), (9, 70), spread=150)
    assert layer.multipliers().max() > 100 * layer.multipliers().min()
    check(rng, layer, target)


@pytest.mark.parametrize("op", [CONV, DEPTHWISE, TRANSPOSED, DENSE])
@pytest.mark.parametrize("form", ["uint8", "int8-channels"])
def test_biases_at_the_int32_limit_wrap_as_on_the_target(rng, op, form):
    layer = pointwise_layer(rng, op, form, 40, gain=2**-25)
    y = check(rng, layer.holding(bias=np.repeat([2**31 - 1, -(2**31)], 20))).ravel()
    assert np.ptp(y[:20].astype(int)) > 50  # some sums wrapped, and some did not


@pytest.mark.parametrize("op", [DEPTHWISE, TRANSPOSED, DENSE, MATMUL])
def test_int16_sum_without_a_bias_passes_32_bits(rng, op):
    layer = replace(pointwise_layer(rng, op, "int16x8", 5, depth=1500, gain=2**-19), bias=None)
    layer = layer.holding(weights=np.full(layer.weights.shape, -128))
    (y,) = assert_matches(layer.model(), np.full(layer.x.shape, -32768, np.int16))
    np.testing.assert_allclose(y.ravel(), 1500 * 2**22 * layer.multipliers(), atol=1)


@pytest.mark.parametrize("form", COMMON)
def test_conv_without_a_bias(rng, form):
    """LiteRT refuses it, so it is asked about a bias of zeros."""
    layer = random_layer(rng, CONV, form)
    inputs = layer.inputs(rng)
    ((expected,),) = oracle.run(layer.holding(bias=np.zeros(layer.bias.shape)).model().to_bytes(), [inputs])
    with target_warns("without a bias"):
        assert_same(rq.Interpreter(replace(layer, bias=None).model()).invoke(*inputs)[0], expected)


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("op", [TRANSPOSED, DENSE])
@pytest.mark.parametrize("form", [*COMMON, *NARROW, "hybrid"])
def test_optional_bias(rng, target, op, form):
    check(rng, replace(random_layer(rng, op, form), bias=None), target)


@pytest.mark.parametrize("op", [CONV, DEPTHWISE, TRANSPOSED, DENSE, MATMUL])
@pytest.mark.parametrize("form", ["float32", "int8", "int16x8", "hybrid-channels"])
def test_weights_and_bias_that_change_between_calls(rng, op, form):
    layer = random_layer(rng, op, form)
    # LiteRT sums the weights for hybrid matrix products only once, so those get one call.
    calls = 1 if form == "hybrid-channels" and op in (DENSE, MATMUL) else 2
    for names in [["weights"]] if op == MATMUL else [["weights"], ["bias"], ["weights", "bias"]]:
        fed = layer.feeding(*names)
        assert_matches(fed.model(), [fed.inputs(rng) for _ in range(calls)])


@pytest.mark.parametrize("op", [CONV, DEPTHWISE, TRANSPOSED, DENSE])
@pytest.mark.parametrize("form", ["uint8", "int8-channels"])
@pytest.mark.parametrize("channels", [3, 6, 7, 256])
def test_xnnpack_leaves_changing_weights_to_the_optimized_kernels(rng, op, form, channels):
    layer, x = boundary_case(rng, op, form, channels)
    inputs = [layer.weights.data, x] if op == TRANSPOSED else [x, layer.weights.data]
    assert_matches(layer.feeding("weights").model(), inputs, "xnnpack")


@pytest.mark.parametrize(
    "form", ["float32", "uint8", "int8-channels", "int16x8", "hybrid", "hybrid-channels"]
)
def test_grouped_conv(rng, form):
    window = {"padding": "SAME", "stride_h": 2, "stride_w": 1, "dilation_w_factor": 2}
    layer = make_layer(rng, CONV, form, (2, 7, 6, 12), (15, 3, 2, 4), (2, 4, 6, 15), **window)
    if form == "hybrid":  # with groups, LiteRT reads a scale for each channel whether or not there is one
        scales = rq.Quantization(np.full(15, 0.01), axis=0)
        layer = replace(layer, weights=const(layer.weights.data, scales))
    check(rng, layer)


def test_depth_multiplier_follows_from_the_shapes(rng):
    layer = random_layer(rng, DEPTHWISE, "int8-channels")
    inputs = layer.inputs(rng)
    (expected,) = assert_matches(layer.model(), inputs)
    misstated = replace(layer, options=layer.options | {"depth_multiplier": 0})
    assert_same(rq.Interpreter(misstated.model()).invoke(*inputs)[0], expected)


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize(("padding", "sides"), [("SAME", (60, 40)), ("VALID", (59, 39))])
@pytest.mark.parametrize("channels", [3, 16])
def test_transposed_kernel_smaller_than_its_stride(rng, target, padding, sides, channels):
    shapes = (1, 20, 20, 5), (channels, 2, 1, 5), (1, *sides, channels)
    check(rng, make_layer(rng, TRANSPOSED, "int8", *shapes, padding=padding, stride_h=3, stride_w=2), target)


def test_transposed_output_shape_given_at_run_time(rng):
    window = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
    layer = make_layer(rng, TRANSPOSED, "int8-channels", (1, 3, 3, 4), (6, 3, 3, 4), (1, 6, 6, 6), **window)
    model = one_op(TRANSPOSED, [var("int32", (4,)), layer.weights, layer.x, layer.bias], [layer.y], **window)
    calls = [[np.int32([1, *sides, 6]), *layer.inputs(rng)] for sides in [(6, 6), (5, 6), (5, 5)]]
    assert_matches(model, calls)
    assert_matches(model, calls, "xnnpack")


@pytest.mark.parametrize("target", ["tflite", "tflm"])
def test_older_targets_crop_a_transposed_output_of_any_size(rng, target):
    window = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
    check(
        rng, make_layer(rng, TRANSPOSED, "int8", (1, 4, 4, 3), (5, 3, 3, 3), (1, 5, 11, 5), **window), target
    )


@pytest.mark.parametrize(
    ("padding", "size", "kernel", "out"), [("SAME", 4, 2, 8), ("SAME", 5, 3, 9), ("VALID", 4, 3, 9)]
)
def test_mediapipe_transposed_conv(rng, padding, size, kernel, out):
    weights, bias = (
        const(random_values(rng, var("float32", shape))) for shape in [(3, kernel, kernel, 6), (3,)]
    )
    x, y = var("float32", (1, size, size, 6)), var("float32", (1, out, out, 3))
    model = one_op(
        "Convolution2DTransposeBias", [x, weights, bias], [y], padding=padding, stride_h=2, stride_w=2
    )
    assert_matches(model, random_values(rng, x), oracle="xnnpack", warns="no working")


@pytest.mark.parametrize("op", ["CONV_3D", "CONV_3D_TRANSPOSE"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_volumes(rng, op, padding):
    for _ in range(4):
        kernel, strides, dilations = rng.integers(1, 4, (3, 3))
        span = (kernel - 1) * dilations + 1
        large = span + rng.integers(0, 4, 3)
        small = (large - (span if padding == "VALID" else 1)) // strides + 1
        options = {f"stride_{axis}": n for axis, n in zip("dhw", strides, strict=True)}
        options |= {f"dilation_{axis}_factor": n for axis, n in zip("dhw", dilations, strict=True)}
        x, y = var("float32", (2, *large, 3)), var("float32", (2, *small, 5))
        weights = const(random_values(rng, var("float32", (*kernel, 3, 5))))
        if op == "CONV_3D_TRANSPOSE":
            x, y = y, x
        bias = const(rng.standard_normal(y.shape[-1]).astype(np.float32))
        inputs = [x, weights, bias] if op == "CONV_3D" else [list(y.shape), weights, x, bias]
        model = one_op(op, inputs, [y], padding=padding, fused_activation_function="RELU6", **options)
        assert_matches(model, random_values(rng, x))


@pytest.mark.parametrize(
    ("x", "y", "keep"), [((2, 3, 8), (2, 3, 5), True), ((8,), (5,), True), ((2, 4, 4), (4, 5), False)]
)
def test_fully_connected_shapes(rng, x, y, keep):
    assert check(rng, make_layer(rng, DENSE, "int8", x, (5, 8), y, keep_num_dims=keep)).shape == y


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflm"])
@pytest.mark.parametrize("op", [DENSE, MATMUL])
def test_matrix_weights_with_a_zero_point(rng, target, op):
    layer = pointwise_layer(rng, op, "int8", 300, depth=24)
    check(
        rng, replace(layer, weights=const(layer.weights.data, (layer.weights.quantization.scale, -7))), target
    )


@pytest.mark.parametrize(("target", "runtime"), [("litert", "builtin"), ("xnnpack", "xnnpack")])
def test_weights_quantized_in_blocks(rng, target, runtime):
    """LiteRT's reference kernels refuse them."""
    blocks = rq.Quantization(rng.uniform(0.01, 0.02, 24).astype(np.float16), axis=1, block_size=32)
    layer = make_layer(rng, DENSE, "float32", (3, 96), (8, 96), (3, 8))
    layer = replace(layer, weights=const(rng.integers(-8, 8, (8, 96)), blocks, "int4"))
    assert_matches(layer.model(), layer.inputs(rng), target, oracle=runtime)


@pytest.mark.parametrize("form", ["hybrid-int4", "hybrid-int4-channels"])
@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize("depth", [96, 8192, 8224])
def test_a_row_by_packed_int4_weights_is_as_in_a_batch(rng, form, asymmetric, depth):
    """The last depth is past the one up to which floats hold the sums exactly."""
    batch = make_layer(
        rng, DENSE, form, (4, depth), (21, depth), (4, 21), asymmetric_quantize_inputs=asymmetric
    )
    weights = batch.weights.data.copy()
    weights[0, 1:] = -8
    batch = replace(batch, weights=const(weights, batch.weights.quantization, "int4"))
    (x,) = batch.inputs(rng)
    x[0] = 3
    (expected,) = rq.Interpreter(batch.model()).invoke(x)
    alone = replace(batch, x=var("float32", (1, depth)), y=var("float32", (1, 21))).model()
    for row, wanted in zip(x[:, None], expected, strict=True):
        np.testing.assert_array_equal(rq.Interpreter(alone).invoke(row)[0][0], wanted)
    assert_matches(alone, row)


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflite"])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_hybrid_rows_of_every_kind(rng, target, asymmetric):
    layer = make_layer(rng, DENSE, "hybrid", (6, 48), (9, 48), (6, 9), asymmetric_quantize_inputs=asymmetric)
    (x,) = layer.inputs(rng)
    x[0], x[1], x[2], x[3] = 0, np.abs(x[1]), -np.abs(x[2]), 2.5
    least, greatest = (-100, 155) if asymmetric else (-127, 127)
    x[4] = (rng.integers(least, greatest, 48) + 0.5) / 64
    x[4, :2] = least / 64, greatest / 64  # a scale of 1/64 puts the rest of the row on ties
    assert_matches(layer.model(), x, target, min_db=110)


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_no_hybrid_code_in_a_million_differs(rng, target, asymmetric):
    shapes = (4096, 256), (2, 256), (4096, 2)
    layer = make_layer(rng, DENSE, "hybrid", *shapes, asymmetric_quantize_inputs=asymmetric)
    assert_matches(layer.model(), layer.inputs(rng), target, min_db=125)  # one code would leave about 100 dB


def test_xnnpack_quantizes_each_pixel_of_a_pointwise_hybrid_conv(rng):
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    check(
        rng,
        make_layer(rng, CONV, "hybrid-channels", (2, 3, 4, 9), (7, 1, 1, 9), (2, 3, 4, 7), **window),
        "xnnpack",
    )


@pytest.mark.parametrize("form", ["float32", "int8"])
@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize(("left", "right"), BROADCASTS)
def test_matmul_broadcasts(rng, form, adj_x, left, right):
    shapes = (
        (*left, *((6, 5) if adj_x else (5, 6))),
        (*right, 6, 7),
        (*np.broadcast_shapes(left, right), 5, 7),
    )
    layer = make_layer(rng, MATMUL, form, *shapes, adj_x=adj_x)
    check(rng, layer)
    check(rng, layer.feeding("weights"))


@pytest.mark.parametrize(("left", "right"), BROADCASTS)
def test_hybrid_matmul_broadcasts(rng, left, right):
    """With several batch axes LiteRT mixes up the rows' scales, so it gets the same products along one."""
    batches = np.broadcast_shapes(left, right)
    layer = make_layer(rng, MATMUL, "hybrid", (*left, 5, 6), (*right, 6, 7), (*batches, 5, 7))
    (x,) = layer.inputs(rng)
    a, b = (
        np.broadcast_to(m, (*batches, *m.shape[-2:])).reshape(-1, *m.shape[-2:])
        for m in (x, layer.weights.data)
    )
    flat = replace(layer, x=var("float32", a.shape)).holding(weights=b)
    ((expected,),) = oracle.run(flat.model().to_bytes(), [[a]])
    with target_warns("BATCH_MATMUL", when=(left, right) == BROADCASTS[0]):
        assert_same(rq.Interpreter(layer.model()).invoke(x)[0], expected.reshape(layer.y.shape))


def test_matmul_into_int32(rng):
    a, b = var("int8", (2, 5, 33), (0.5, 3)), var("int8", (2, 33, 18), (0.5, -2))
    inputs = [random_values(rng, a), random_values(rng, b)]
    (y,) = assert_matches(one_op(MATMUL, [a, b], [var("int32", (2, 5, 18))]), inputs)
    np.testing.assert_array_equal(y, inputs[0].astype(int) @ inputs[1])


@pytest.mark.parametrize("op", [CONV, DEPTHWISE, DENSE])
@pytest.mark.parametrize("form", ["float32", "int8-channels", "hybrid-channels"])
def test_inputs_that_change_shape(rng, op, form):
    layer = random_layer(rng, op, form)
    item = layer.x.shape[1:]
    model = replace(layer, x=replace(layer.x, shape_signature=(-1, *item))).model()
    assert_matches(model, [[random_values(rng, var(layer.x.type, (batch, *item)))] for batch in (1, 60, 2)])
    assert rq.Interpreter(model).invoke(np.zeros((0, *item), layer.x.dtype))[0].shape == (
        0,
        *layer.y.shape[1:],
    )


@pytest.mark.parametrize("form", ["float32", "int8", "hybrid"])
@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        (CONV, [(3, 30, 30, 16), (24, 3, 3, 16), (3, 30, 30, 24)]),
        (DENSE, [(700, 64), (48, 64), (700, 48)]),
        (MATMUL, [(7, 50, 64), (7, 64, 60), (7, 50, 60)]),
        (MATMUL, [(2, 90, 64), (2, 64, 60), (2, 90, 60)]),
    ],
)
def test_threads_do_not_change_results(rng, op, shapes, form):
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1} if op == CONV else {}
    layer = make_layer(rng, op, form, *shapes, **window)
    layer = layer.feeding("weights") if op == MATMUL else layer
    inputs = layer.inputs(rng)
    alone, shared = (rq.Interpreter(layer.model(), threads=n).invoke(*inputs)[0] for n in (1, 3))
    assert alone.tobytes() == shared.tobytes()

"""L2_NORMALIZATION, LOCAL_RESPONSE_NORMALIZATION, INSTANCE_NORM, RMS_NORM, and the last as a graph."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import requant as rq
from requant._model import Builder
from support.check import assert_matches, assert_same, target_warns
from support.graphs import one_op, random_values, var

f32 = np.float32


@pytest.mark.parametrize(
    ("target", "dtypes"),
    [("litert", "float32 int8 uint8"), ("tflite", "int8 uint8"), ("tflm", "int8"), ("xnnpack", "int8 uint8")],
)
def test_l2_normalization(rng, target, dtypes):
    for dtype in dtypes.split():
        middle = 128 * (dtype == "uint8")
        for shape in (400, 2), (2, 100, 13), (3, 20_000):
            x = var(dtype, shape, None if dtype == "float32" else (0.1, middle + 5))
            values = random_values(rng, x)
            values[0] = 0 if dtype == "float32" else middle + 5
            values[1] = middle + rng.integers(4, 7, shape[1:])
            y = var(dtype, shape, x.quantization and (1 / 128, middle))
            assert_matches(one_op("L2_NORMALIZATION", [x], [y]), values, target)


def test_l2_normalization_past_32_bits():
    x = rq.QArray(np.full(40_000, 127, np.int8), rq.Quantization(1.0, -128))
    assert_allclose(rq.ops.l2_normalization(x).dequantize(), 1 / 200, atol=0.5 / 128)


@pytest.mark.parametrize(("radius", "beta"), [(0, 1), (2, 0.75), (20, 0.5)])
def test_local_response_has_the_whole_window_that_the_reference_cuts_short(rng, radius, beta):
    x = var("float32", (2, 3, 2, 9))
    model = one_op("LOCAL_RESPONSE_NORMALIZATION", [x], [x], radius=radius, bias=2, alpha=0.3, beta=beta)
    values = random_values(rng, x)
    warns = "last channel" if radius < x.shape[-1] else None
    (expected,) = assert_matches(model, values, oracle="builtin", warns=warns)
    with target_warns(warns):
        assert_same(
            rq.ops.local_response_normalization(values, radius=radius, bias=2, alpha=0.3, beta=beta), expected
        )


@pytest.mark.parametrize(
    ("shape", "axes", "channels"), [((2, 4, 5, 3), (1, 2), (3,)), ((2, 3, 7), 2, (3, 1))]
)
def test_instance_norm(rng, shape, axes, channels):
    x, (gamma, beta) = rng.normal(3, 2, shape).astype(f32), rng.standard_normal((2, *channels)).astype(f32)
    standard = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + f32(0.1))
    assert_same(rq.ops.instance_norm(x, gamma.ravel(), beta.ravel(), epsilon=0.1), standard * gamma + beta)
    assert_same(rq.ops.instance_norm(x, 5.0, epsilon=0.1, activation="relu6"), (standard * 5).clip(0, 6))


def test_rms_norm(rng):
    x, (gamma, beta) = rng.standard_normal((2, 3, 7)).astype(f32), rng.standard_normal((2, 7)).astype(f32)
    standard = x / np.sqrt((x * x).mean(-1, keepdims=True) + f32(0.1))
    assert_same(rq.ops.rms_norm(x, gamma, epsilon=0.1), standard * gamma)
    tensor = var("float32", x.shape)
    model = one_op("RMS_NORM", [tensor, [2.0], beta], [tensor], format="circle", epsilon=0.1)
    with pytest.warns(rq.TargetWarning, match="with a beta"):
        assert_same(rq.Interpreter(model).invoke(x)[0], standard * 2 + beta)


@pytest.mark.parametrize("target", ["litert", "tflite", "tflm", "xnnpack"])
@pytest.mark.parametrize("square", ["MUL", "SQUARED_DIFFERENCE"])
def test_int8_rms_normalization_as_converters_emit_it(rng, target, square):
    builder, wide, narrow = Builder(), (1, 50, 64), (1, 50, 1)

    def node(op, inputs, shape, scale, zero_point, **options):
        output = builder.tensor("int8", shape, rq.Quantization(scale, zero_point))
        builder.node(op, inputs, [output], **options)
        return output

    x = builder.input("int8", wide, rq.Quantization(0.03, 2))
    other = x if square == "MUL" else builder.constant(np.int8([0]), rq.Quantization(0.03, 0))
    squares = node(square, [x, other], wide, 0.06, -128)
    mean = node("MEAN", [squares, builder.constant(np.int32([-1]))], narrow, 0.011, -128, keep_dims=True)
    epsilon = builder.constant(np.int8([127]), rq.Quantization(1e-6 / 255, -128))
    inverse = node("RSQRT", [node("ADD", [mean, epsilon], narrow, 0.011, -128)], narrow, 0.01, -128)
    y = node("MUL", [x, inverse], wide, 0.035, 0)

    real = rng.standard_normal(wide) * rng.uniform(0.6, 1.2, narrow)
    codes = (np.round(real / 0.03) + 2).clip(-128, 127).astype(np.int8)
    (ours,) = assert_matches(builder.model([y]), codes, target)
    assert_same(ours * 0.035, real / np.sqrt((real * real).mean(-1, keepdims=True)), min_db=30)


def test_bad_graphs():
    x = var("float32", (2, 3))
    with pytest.raises(rq.UnsupportedError, match="fused_activation_function is RELU"):
        rq.Interpreter(one_op("L2_NORMALIZATION", [x], [x], fused_activation_function="RELU"))
    with pytest.raises(rq.ModelError, match="radius is -1"):
        rq.ops.local_response_normalization(np.ones((1, 1, 1, 3)), radius=-1)
    with pytest.raises(rq.ModelError, match="2 values, not 3"):
        rq.ops.rms_norm(np.ones((2, 3)), np.ones(2))
    with pytest.raises(rq.ModelError, match="rank must be 3 to 4"):
        rq.ops.instance_norm(np.ones((2, 3)))

"""The functions in rq.ops that have weights, and what bad graphs are told."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import assert_same, target_warns
from support.graphs import const, one_op, var
from support.layers import (
    CONV,
    DENSE,
    DEPTHWISE,
    MATMUL,
    TRANSPOSED,
    make_layer,
    pointwise_layer,
    random_layer,
)

FUNCTIONS = {
    CONV: rq.ops.conv2d,
    DEPTHWISE: rq.ops.depthwise_conv2d,
    TRANSPOSED: rq.ops.transpose_conv2d,
    DENSE: rq.ops.fully_connected,
    MATMUL: rq.ops.batch_matmul,
}


def value(tensor, data):
    return data if tensor.quantization is None else rq.QArray(data, tensor.quantization)


def keywords(layer):
    options, result = dict(layer.options), {"output": layer.y.quantization}
    options.pop("depth_multiplier", None)
    if "stride_h" in options:
        result["stride"] = options.pop("stride_h"), options.pop("stride_w")
        result["padding"] = options.pop("padding").lower()
    if "dilation_h_factor" in options:
        result["dilation"] = options.pop("dilation_h_factor"), options.pop("dilation_w_factor")
    if layer.op != MATMUL:
        result["activation"] = options.pop("fused_activation_function").lower()
    if layer.op == TRANSPOSED:
        result["output_shape"] = layer.y.shape
    return result | options


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize("form", ["float32", "int8", "int16x8", "hybrid-channels"])
def test_functions_equal_the_runtime(rng, target, op, form):
    layer = random_layer(rng, op, form)
    (x,) = layer.inputs(rng)
    ((expected,),) = oracle.run(layer.model().to_bytes(), [[x]], target)
    operands = [value(layer.x, x), value(layer.weights, layer.weights.data)]
    biases = [[]] if op == MATMUL else [[value(layer.bias, layer.bias.data)], [layer.bias.data.tolist()]]
    for bias in biases:
        y = FUNCTIONS[op](*operands, *bias, **keywords(layer), target=target)
        assert_same(y.codes if layer.y.quantization else y, expected)


@pytest.mark.parametrize(("padding", "expected"), [("same", [1, 1, 3, 2]), ("valid", [1, 1, 3, 2, 2])])
def test_transposed_default_size(padding, expected):
    x, weights = np.reshape([1.0, 2.0], (1, 1, 2, 1)), np.ones((1, 1, 3, 1))
    assert rq.ops.transpose_conv2d(x, weights, stride=(1, 2), padding=padding).ravel().tolist() == expected


def test_volume_functions_are_adjoint(rng):
    x, weights = rng.standard_normal((1, 5, 6, 7, 2)), rng.standard_normal((2, 3, 2, 2, 3))
    window = {"stride": (1, 2, 3), "dilation": (2, 1, 2)}
    y = rq.ops.conv3d(x, weights, **window)
    assert y.shape == (1, 5, 3, 3, 3)
    back = rq.ops.conv3d_transpose(y, weights, output_shape=x.shape, **window)
    np.testing.assert_allclose(np.vdot(back, x), np.vdot(y, y), rtol=1e-5)


def test_other_output_types():
    a, b, unit = np.int8([[100, -100]]), np.int8([[100, -50]]), rq.Quantization(1.0)
    assert_same(rq.ops.batch_matmul(a, b, adj_y=True), np.int32([[15000]]))
    with target_warns("FULLY_CONNECTED"):
        y = rq.ops.fully_connected(rq.QArray(a, unit), rq.QArray(b, unit), output=unit, dtype=np.int16)
    assert_same(y.codes, np.int16([[15000]]))


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
def test_a_bias_that_is_plain_or_absent_draws_no_warning_meant_for_files(target):
    x, weights = (rq.QArray(np.int8([[[[2, 3]]]]), rq.Quantization(0.5)) for _ in range(2))
    given = {"output": rq.Quantization(0.25), "target": target}
    assert rq.ops.conv2d(x, weights, **given).codes.tolist() == [[[[13]]]]
    assert rq.ops.depthwise_conv2d(x, weights, **given).codes.tolist() == [[[[4, 9]]]]
    row = rq.QArray(np.int8([[2, 3]]), rq.Quantization(0.5))
    assert rq.ops.fully_connected(row, row, [7], **given).codes.tolist() == [[20]]


def test_empty_products():
    assert_same(rq.ops.batch_matmul(np.ones((2, 3, 0)), np.ones((0, 4))), np.zeros((2, 3, 4), np.float32))
    assert_same(rq.ops.fully_connected(np.ones((3, 0)), np.ones((4, 0))), np.zeros((3, 4), np.float32))
    assert rq.ops.batch_matmul(np.ones((0, 3, 2)), np.ones((1, 2, 4))).shape == (0, 3, 4)
    assert rq.ops.conv2d(np.ones((1, 2, 2, 1)), np.ones((4, 3, 3, 1)), padding="valid").shape == (1, 0, 0, 4)


def test_a_channel_with_a_scale_of_zero_gives_the_zero_point(rng):
    layer = pointwise_layer(rng, CONV, "int8-channels", 2)
    scales = rq.Quantization.unchecked(np.float32([0, 0.01]), 0, 0)
    model = replace(layer, weights=const(layer.weights.data, scales)).model()
    assert rq.Interpreter(model).invoke(*layer.inputs(rng))[0].flat[0] == layer.y.quantization.zero_point


@pytest.mark.parametrize(("op", "form"), [(DEPTHWISE, "int8"), (CONV, "hybrid-uint8")])
def test_ignored_zero_points_are_reported(rng, op, form):
    layer = pointwise_layer(rng, op, form, 4)
    model = replace(layer, weights=const(layer.weights.data, (layer.weights.quantization.scale, 9))).model()
    inputs = layer.inputs(rng)
    with pytest.warns(rq.TargetWarning, match=r"ignores the\w* zero points"):
        (y,) = rq.Interpreter(model).invoke(*inputs)
    assert_same(y, oracle.run(model.to_bytes(), [inputs])[0][0])


def int8(*shape, q=(0.5, 0)):
    return const(np.ones(shape, np.int8), q)


@pytest.mark.parametrize(
    ("op", "change", "message"),
    [
        (CONV, {"stride_w": 0}, "stride is 0"),
        (CONV, {"dilation_h_factor": -1}, "dilation is -1"),
        (CONV, {"fused_activation_function": "TANH"}, "fused activation is TANH"),
        (CONV, {"x": var("int8", (4, 4, 6), (1, 0))}, "rank must be 4"),
        (CONV, {"x": var("int8", (1, 4, 4, 6))}, "needs a scale"),
        (CONV, {"x": var("int8", (1, 4, 4, 0), (1, 0))}, "no channels"),
        (CONV, {"y": var("uint8", (), (1, 0))}, "must be int8"),
        (CONV, {"weights": int8(6, 3, 3, 4)}, "4 input channels do not divide"),
        (CONV, {"weights": int8(5, 3, 3, 3)}, "not a multiple of the input's 2 groups"),
        (CONV, {"weights": int8(6, 0, 3, 6)}, "filter size is 0"),
        (CONV, {"weights": int8(6, 3, 3, 6, q=None)}, "needs a scale"),
        (CONV, {"weights": int8(6, 3, 3, 6, q=(0.5, 1))}, "zero points of 0"),
        (CONV, {"weights": int8(6, 3, 3, 6, q=([1, 2, 3], 0, 1))}, "3 scales for 6 output channels"),
        (CONV, {"weights": const(np.ones((6, 3, 3, 6), np.float32))}, "must be one of int4, int8"),
        (CONV, {"bias": const([1, 2])}, "2 values, not 6"),
        (CONV, {"bias": const(np.ones(6, np.float32))}, "must be int32"),
        (DEPTHWISE, {"weights": int8(2, 3, 3, 6)}, "first axis must have size 1"),
        (DEPTHWISE, {"weights": int8(1, 3, 3, 8)}, "not a multiple of the input's 6 channels"),
        (TRANSPOSED, {"stride_h": 0}, "stride is 0"),
        (TRANSPOSED, {"weights": int8(6, 3, 3, 5)}, "5 input channels, but the input has 6"),
        (TRANSPOSED, {"y": var("int8", (1, 9, 4, 6), (1, 0))}, "needs size 9 on axis 1"),
        (TRANSPOSED, {"y": var("int8", (2, 4, 4, 6), (1, 0))}, "the batch is 1"),
        (TRANSPOSED, {"y": var("int8", (4, 4, 6), (1, 0))}, "3 values, not 4"),
        (DENSE, {"weights": int8(6, 5)}, "do not make rows of 5"),
        (DENSE, {"weights": int8(6, 3), "keep_num_dims": True}, "keep_num_dims"),
        (DENSE, {"weights_format": "SHUFFLED4x16INT8"}, "weights_format"),
        (MATMUL, {"weights": int8(5, 6)}, "size 5 here, but 6"),
        (MATMUL, {"weights": int8(3, 6, 6)}, "do not broadcast"),
        (MATMUL, {"weights": int8(6)}, "rank must be 2 to 8"),
    ],
)
def test_bad_graphs(rng, op, change, message):
    weights = {CONV: (6, 3, 3, 6), DEPTHWISE: (1, 3, 3, 6), TRANSPOSED: (6, 3, 3, 6)}.get(op, (6, 6))
    window = {"padding": "SAME", "stride_h": 1, "stride_w": 1} if len(weights) == 4 else {}
    layer = make_layer(rng, op, "int8", (1, 4, 4, 6), weights, (1, 4, 4, 6), **window)
    tensors = {name: new for name, new in change.items() if hasattr(layer, name)}
    options = layer.options | {name: new for name, new in change.items() if name not in tensors}
    with pytest.raises(rq.ModelError, match=f"(?s){op}.*{message}"):
        rq.Interpreter(replace(layer, options=options, **tensors).model())


def test_a_bad_output_shape_at_run_time_is_an_error():
    inputs = [var("int32", (4,)), np.ones((1, 1, 1, 1), np.float32), var("float32", (1, 2, 2, 1))]
    net = rq.Interpreter(one_op(TRANSPOSED, inputs, [var("float32", ())], stride_h=1, stride_w=1))
    with pytest.raises(ValueError, match="size -2"):
        net.invoke(np.int32([1, -2, 2, 1]), np.ones((1, 2, 2, 1), np.float32))

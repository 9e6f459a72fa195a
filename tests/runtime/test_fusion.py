"""Steps that are merged give what LiteRT gives for the separate nodes."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.check import assert_matches
from support.graphs import random_values

ZERO_POINTS = {"int8": -20, "uint8": 90, "int16": 0}


def kernels_after_checking(rng, model):
    x = random_values(rng, model.inputs[0])
    assert_matches(model, x)
    return rq.Interpreter(model).profile(x, runs=1).kernel.tolist()


def padded_convolution(rng, dtype, op, margins, keep_padded=False):
    b, q = Builder(), rq.Quantization(0.02, ZERO_POINTS[dtype])
    channels, kernel = int(rng.choice([3, 16, 24])), int(rng.choice([1, 3, 3, 5]))
    x, padded = b.input(dtype, (2, *rng.integers(5, 14, 2), channels), q), b.tensor(dtype, (), q)
    b.node("PAD", [x, b.constant(np.int32(margins))], [padded])
    channels += sum(margins[3])
    shape = (1 if op == "DEPTHWISE_CONV_2D" else channels, kernel, kernel, channels)
    weights = rng.integers(0, 256, shape, np.uint8).view(np.uint8 if dtype == "uint8" else np.int8)
    weights = b.constant(weights, rq.Quantization(0.01, 128 * (dtype == "uint8")))
    bias = rng.integers(-999, 999, channels, np.int64 if dtype == "int16" else np.int32)
    y, stride = b.tensor(dtype, (), rq.Quantization(0.2, q.zero_point)), int(rng.integers(1, 3))
    options = {"stride_h": stride, "stride_w": stride, "padding": str(rng.choice(["SAME", "VALID"]))}
    b.node(op, [padded, weights, b.constant(bias, rq.Quantization(0.0002))], [y], **options)
    return b.model([y, padded] if keep_padded else [y])


@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("dtype", ZERO_POINTS)
def test_a_pad_becomes_the_padding_of_its_convolution(rng, dtype, op):
    for _ in range(12):
        margins = [[0, 0], *rng.integers(0, 7, (2, 2)).tolist(), [0, 0]]
        assert kernels_after_checking(rng, padded_convolution(rng, dtype, op, margins))[0] == "fused"


def padded_float_convolution(rng, op, margins, first_weight=0.5):
    b, channels, kernel = Builder(), int(rng.choice([3, 8, 16])), int(rng.choice([1, 3, 3, 5]))
    x, padded = b.input("float32", (2, *rng.integers(5, 14, 2), channels)), b.tensor("float32", ())
    b.node("PAD", [x, b.constant(np.int32([[0, 0], *margins, [0, 0]]))], [padded])
    shape = (1 if op == "DEPTHWISE_CONV_2D" else channels, kernel, kernel, channels)
    weights, bias = rng.normal(size=shape).astype(np.float32), rng.normal(size=channels).astype(np.float32)
    weights.flat[0] = first_weight
    y, stride = b.tensor("float32", ()), int(rng.integers(1, 3))
    options = {"stride_h": stride, "stride_w": stride, "padding": str(rng.choice(["SAME", "VALID"]))}
    b.node(op, [padded, b.constant(weights), b.constant(bias)], [y], **options)
    return rq.Interpreter(b.model([y])), y


@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("first_weight", [0.5, np.inf])
def test_a_float_pad_is_fused_where_that_gives_the_values_of_the_separate_nodes(rng, op, first_weight):
    for _ in range(12):
        net, y = padded_float_convolution(rng, op, rng.integers(1, 7, (2, 2)).tolist(), first_weight)
        x = rng.normal(size=net.model.inputs[0].shape).astype(np.float32)
        np.testing.assert_array_equal(net.invoke(x)[0], net.trace(x)[y])
        assert (net.profile(x, runs=1).kernel[0] == "fused") == np.isfinite(first_weight)


def test_a_pad_stays_if_it_is_seen_or_adds_channels(rng):
    around, deeper = [[0, 0], [1, 1], [1, 1], [0, 0]], [[0, 0], [1, 1], [1, 1], [0, 2]]
    for model in (
        padded_convolution(rng, "int8", "CONV_2D", around, True),
        padded_convolution(rng, "int8", "CONV_2D", deeper),
    ):
        assert "fused" not in kernels_after_checking(rng, model)


def bottleneck(rng, dtype):
    """Expand an image to over a megabyte, filter it once or twice, and shrink it again."""
    b, channels = Builder(), int(rng.choice([24, 32, 40]))
    q = None if dtype == "float32" else rq.Quantization(0.02, ZERO_POINTS[dtype])
    width = int(rng.integers(20, 60))
    height = 1_200_000 // (width * channels * np.dtype(dtype).itemsize) + 20
    y = b.input(dtype, (int(rng.integers(1, 3)), height, width, 4), q)
    filters = [
        ("DEPTHWISE_CONV_2D", (1, rng.choice([1, 2, 3, 5]), 3, channels)) for _ in range(rng.integers(1, 3))
    ]
    for op, shape in [
        ("CONV_2D", (channels, rng.choice([1, 3]), 1, 4)),
        *filters,
        ("CONV_2D", (8, 1, 1, channels)),
    ]:
        options = {"stride_h": 1, "stride_w": 1, "padding": str(rng.choice(["SAME", "VALID"]))}
        if op == "DEPTHWISE_CONV_2D":
            options["stride_h" if rng.integers(3) else "dilation_h_factor"] = int(rng.integers(1, 4))
        if op == "DEPTHWISE_CONV_2D" and shape[1] > 2 and options["padding"] == "VALID":
            source, y = y, b.tensor(dtype, (), q)
            b.node(
                "PAD", [source, b.constant(np.int32([[0, 0], rng.integers(0, 3, 2), [0, 0], [0, 0]]))], [y]
            )
        weights, outputs = rng.integers(-127, 128, shape), shape[3 if op == "DEPTHWISE_CONV_2D" else 0]
        if q:
            bias = rng.integers(-999, 999, outputs, np.int64 if dtype == "int16" else np.int32)
            constants = [
                b.constant(weights.astype(np.int8), rq.Quantization(0.004, 0)),
                b.constant(bias, rq.Quantization(0.00008)),
            ]
        else:
            constants = [
                b.constant(np.float32(weights / 250)),
                b.constant(np.float32(rng.normal(size=outputs))),
            ]
        source, y = y, b.tensor(dtype, (), q)
        b.node(op, [source, *constants], [y], **options)
    return b.model([y]), y


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_convolutions_of_a_large_image_give_the_same_values_in_strips(rng, dtype):
    for threads in (1, 2, 3) * 2:
        model, y = bottleneck(rng, dtype)
        net, x = rq.Interpreter(model, threads=threads), random_values(rng, model.inputs[0])
        whole = net.trace(x)[y] if dtype == "float32" else net.trace(x)[y].codes
        assert len(np.unique(whole)) > 100
        for _ in range(2):
            np.testing.assert_array_equal(net.invoke(x)[0], whole)
        assert "strips" in net.profile(x, runs=1).kernel.tolist() or rq.info()["isa"] == "ref"
    assert_matches(model, x)


def residual_block(rng, dtype):
    """Two depthwise filters of over a megabyte, each followed by operators that read other tensors too."""
    b, q = Builder(), rq.Quantization(0.05, -20) if dtype == "int8" else None
    shape = (2, 600_000 // (50 * 16 * np.dtype(dtype).itemsize), 50, 16)

    def node(op, *inputs, **options):
        y = b.tensor(dtype, (), q)
        b.node(op, inputs, [y], **options)
        return y

    def constant(*shape, scale=0.01):
        codes = rng.integers(-127, 128, shape, np.int8)
        return b.constant(codes, rq.Quantization(scale, 0)) if q else b.constant(np.float32(codes * scale))

    def filtered(x):
        bias = b.constant(np.zeros(16, np.int32 if q else np.float32), q and rq.Quantization(0.05 * 0.003))
        weights = constant(1, 3, 3, 16, scale=0.003)
        return node("DEPTHWISE_CONV_2D", x, weights, bias, stride_h=1, stride_w=1, padding="SAME")

    x = node("ABS", b.input(dtype, shape, q))
    y = filtered(node("SUB", constant(shape[1], 1, 1), filtered(x)))
    y = node("ADD", x, node("MUL", y, node("LEAKY_RELU", y, alpha=0.1)))
    return b.model([y]), y


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("threads", [1, 3])
def test_element_wise_operators_go_along_in_strips(rng, dtype, threads):
    model, y = residual_block(rng, dtype)
    net, x = rq.Interpreter(model, threads=threads), random_values(rng, model.inputs[0])
    whole = net.trace(x)[y] if dtype == "float32" else net.trace(x)[y].codes
    assert len(np.unique(whole)) > 100
    np.testing.assert_array_equal(net.invoke(x)[0], whole)
    assert_matches(model, x)
    kernels = net.profile(x, runs=1).kernel.tolist()
    assert kernels[1:] == ["fused"] * 5 + ["strips"] or rq.info()["isa"] == "ref"


def test_a_chain_of_8_bit_functions_becomes_one_table(rng):
    b = Builder()
    chain = [b.input("uint8", (3, 500), rq.Quantization(0.03, 120))]
    for op, scale, zero_point in [
        ("QUANTIZE", 0.02, 5),
        ("HARD_SWISH", 0.01, -90),
        ("TANH", 1 / 128, 0),
        ("RELU", 0.003, -128),
    ]:
        chain.append(b.tensor("int8", (), rq.Quantization(scale, zero_point)))
        b.node(op, chain[-2:-1], chain[-1:])
    fused = [kernel == "fused" for kernel in kernels_after_checking(rng, b.model(chain[-1:]))]
    assert fused == [True, True, True, False]
    fused = [kernel == "fused" for kernel in kernels_after_checking(rng, b.model([chain[2], chain[4]]))]
    assert fused == [True, False, True, False]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("op", ["MUL", "ADD", "SUB"])
@pytest.mark.parametrize("x_first", [False, True])
def test_an_operator_of_a_code_and_a_function_of_it_becomes_one_table(rng, dtype, op, x_first):
    b, lowest = Builder(), np.iinfo(dtype).min
    x = b.input(dtype, (9, 500), rq.Quantization(0.05, lowest + 110))
    gate = b.tensor(dtype, (), rq.Quantization(1 / 256, lowest))
    y = b.tensor(dtype, (), rq.Quantization(0.04, lowest + 90))
    b.node("LOGISTIC", [x], [gate])
    b.node(op, [x, gate] if x_first else [gate, x], [y])
    assert kernels_after_checking(rng, b.model([y]))[0] == "fused"


def test_a_table_stays_apart_from_an_operator_that_reads_another_tensor(rng):
    b, q = Builder(), rq.Quantization(0.05, 3)
    x, gate, y = b.input("int8", (9, 500), q), b.tensor("int8", (), q), b.tensor("int8", (), q)
    b.node("HARD_SWISH", [x], [gate])
    b.node("MUL", [gate, b.constant(rng.integers(-128, 128, 500, np.int8), q)], [y])
    assert "fused" not in kernels_after_checking(rng, b.model([y]))


def test_a_chain_of_float_operators_gives_the_bytes_of_the_separate_nodes(rng):
    b, shape = Builder(), (1, 61, 47, 5)
    x, plane = b.input("float32", shape), b.input("float32", (1, 61, 47, 1))
    slopes, half = b.constant(rng.normal(size=5).astype(np.float32)), b.constant(np.float32(0.5))
    steps = [("LOGISTIC",), ("MUL", x), ("PRELU", slopes), ("SUB", plane), ("RELU",), ("ADD", half)]
    y = x
    for op, *others in [*steps, *[("TANH",)] * 10]:
        source, y = y, b.tensor("float32", ())
        b.node(op, [source, *others], [y])
    net = rq.Interpreter(b.model([y]), threads=2)
    inputs = [rng.normal(size=tensor.shape).astype(np.float32) for tensor in net.model.inputs]
    assert net.profile(*inputs, runs=1).kernel.tolist().count("fused") >= 12
    np.testing.assert_array_equal(net.invoke(*inputs)[0], net.trace(*inputs)[y])

"""Every lowering at random shapes, ranks and types: near the CPU's result, and the same on the emulator."""

from functools import partial

import numpy as np
import pytest

import requant as rq
from support.graphs import const, one_op, random_values, var
from support.layers import CONV, DENSE, DEPTHWISE, TRANSPOSED, make_layer, random_layer

pytestmark = pytest.mark.filterwarnings("error::requant.TargetWarning")

HOST = rq.Hexagon(min_nodes=1)
EMULATOR = rq.Hexagon("emulator", min_nodes=1)


def quantization(dtype, scale, zero):
    """`zero` is the zero point as a uint8 code."""
    return scale, int(zero) + np.iinfo(dtype).min


def tensor(rng, dtype, shape=None, scale=0.04, ranks=(1, 4)):
    if shape is None:
        shape = rng.integers(2, 7, rng.integers(*ranks, endpoint=True))
    return var(dtype, shape, quantization(dtype, scale * rng.uniform(1, 1.3), rng.integers(100, 156)))


def like(x, shape):
    return var(x.type, shape, x.quantization)


def any_axis(rng, rank):
    return int(rng.integers(-rank, rank))


def layer_form(rng, dtype):
    return "int8-channels" if dtype == "int8" and rng.random() < 0.7 else dtype


def convolution(op, rng, dtype):
    while True:
        options = {"fused_activation_function": "NONE"} if op == TRANSPOSED else {}
        model = random_layer(rng, op, layer_form(rng, dtype), **options).model()
        options = model.nodes[0].options
        dilated = options.get("dilation_h_factor", 1) * options.get("dilation_w_factor", 1) > 1
        if op != DEPTHWISE and not dilated:
            return model
        strided = options["stride_h"] * options["stride_w"] > 1
        plain = op == DEPTHWISE and options["depth_multiplier"] == 1 and model.tensors[1].shape[1] > 1
        if plain and not (dilated and strided):
            return model


def depthwise(rng, dtype, depth, channels, kernel, stride):
    x, y = (2, 9, 8, depth), (2, -(-9 // stride), -(-8 // stride), channels)
    options = {"padding": "SAME", "stride_h": stride, "stride_w": stride, "fused_activation_function": "RELU"}
    shapes = x, (1, kernel, kernel, channels), y
    form = layer_form(rng, dtype)
    return make_layer(rng, DEPTHWISE, form, *shapes, depth_multiplier=channels // depth, **options).model()


def dense(rng, dtype):
    layer = random_layer(rng, DENSE, dtype, fused_activation_function="NONE")
    weights = (layer.feeding("weights") if rng.random() < 0.4 else layer).weights
    return one_op(DENSE, [layer.x, weights, layer.bias if rng.random() < 0.7 else None], [layer.y])


def binary(op, scale, rng, dtype):
    a = tensor(rng, dtype)
    b = tensor(rng, dtype, [size if rng.random() < 0.6 else 1 for size in a.shape[rng.integers(2) :]])
    y = tensor(rng, dtype, a.shape, scale)
    if op in ("MAXIMUM", "MINIMUM"):
        b, y = like(a, b.shape), a
    if rng.random() < 0.3:
        b = const(random_values(rng, b), b.quantization)
    return one_op(op, [a, b][:: rng.choice([1, -1])], [y])


def unary(op, result, rng, dtype, **options):
    """`result` is the output's scale and uint8 zero point; None keeps the input's."""
    x = tensor(rng, dtype)
    return one_op(op, [x], [var(dtype, x.shape, quantization(dtype, *result)) if result else x], **options)


def requantization(rng, dtype):
    x = tensor(rng, dtype)
    return one_op("QUANTIZE", [x], [tensor(rng, str(rng.choice(["int8", "uint8"])), x.shape)])


def pool(op, rng, dtype):
    x = tensor(rng, dtype, rng.integers(3, 9, 4))
    window, strides, padding = (
        rng.integers(1, 4, 2),
        rng.integers(1, 4, 2),
        str(rng.choice(["SAME", "VALID"])),
    )
    sizes = (np.array(x.shape[1:3]) - (window if padding == "VALID" else 1)) // strides + 1
    options = dict(
        zip(["filter_height", "filter_width", "stride_h", "stride_w"], [*window, *strides], strict=True)
    )
    return one_op(op, [x], [like(x, (x.shape[0], *sizes, x.shape[3]))], padding=padding, **options)


def mean(rng, dtype):
    x, keep = tensor(rng, dtype), bool(rng.integers(2))
    axes = rng.choice(len(x.shape), rng.integers(len(x.shape)) + 1, replace=False)
    axes -= 4 * (len(x.shape) == 4) * rng.integers(2)
    shape = np.zeros(x.shape).sum(tuple(axes), keepdims=keep).shape
    return one_op("MEAN", [x, axes.tolist()], [tensor(rng, dtype, shape)], keep_dims=keep)


def arg(op, rng, dtype):
    x, axis = tensor(rng, dtype, ranks=(4, 4)), any_axis(rng, 4)
    return one_op(op, [x, axis], [var("int32", np.delete(x.shape, axis))], output_type="int32")


def join(op, function, rng, dtype):
    x = tensor(rng, dtype, ranks=(1, 3 if op == "PACK" else 4))
    axis, count = any_axis(rng, len(x.shape) + (op == "PACK")), int(rng.integers(1, 4))
    y = like(x, function([np.zeros(x.shape)] * count, axis).shape)
    return one_op(op, [x] * count, [y], axis=axis, **({"values_count": count} if op == "PACK" else {}))


def split(rng, dtype):
    y, count = tensor(rng, dtype), int(rng.integers(1, 4))
    axis = any_axis(rng, len(y.shape))
    x = like(y, np.concatenate([np.zeros(y.shape)] * count, axis).shape)
    return one_op("SPLIT", [axis, x], [y] * count, num_splits=count)


def reshape(rng, dtype):
    x = tensor(rng, dtype)
    stated, y = [-1, x.shape[0]], like(x, (np.prod(x.shape[1:], dtype=int), x.shape[0]))
    return (
        one_op("RESHAPE", [x, stated], [y])
        if rng.integers(2)
        else one_op("RESHAPE", [x], [y], new_shape=stated)
    )


def transpose(rng, dtype):
    x = tensor(rng, dtype)
    order = rng.permutation(len(x.shape))
    return one_op("TRANSPOSE", [x, order.tolist()], [like(x, np.array(x.shape)[order])])


def blocks(op, rng, dtype):
    batch, rows, columns, depth, block = rng.integers(1, 4, 5)
    space = tensor(rng, dtype, (batch, rows * block, columns * block, depth))
    deep = like(space, (batch, rows, columns, depth * block**2))
    x, y = (space, deep) if op == "SPACE_TO_DEPTH" else (deep, space)
    return one_op(op, [x], [y], block_size=block)


def pad(op, rng, dtype, **options):
    x = tensor(rng, dtype)
    pads = rng.integers(0, 2, (len(x.shape), 2))
    return one_op(op, [x, pads.tolist()], [like(x, x.shape + pads.sum(1))], **options)


def cut(rng, dtype):
    x, index = tensor(rng, dtype), rng.choice(["int32", "int64"])
    begin = rng.integers(0, x.shape)
    size = rng.integers(0, x.shape - begin) + 1
    stated = np.where(begin + size == x.shape, -1, size)
    return one_op("SLICE", [x, begin.astype(index), stated.astype(index)], [like(x, size)])


def strided_cut(rng, dtype):
    x = tensor(rng, dtype)
    rank = len(x.shape)
    begin = rng.integers(0, x.shape)
    end, step = rng.integers(begin, x.shape) + 1, rng.integers(1, 3, rank)
    masks = dict(zip(["begin_mask", "end_mask"], rng.integers(0, 2**rank, 2), strict=True))
    masks["shrink_axis_mask"] = rng.integers(2**rank) & ~masks["begin_mask"]
    begin -= np.array(x.shape) * rng.integers(2)
    return one_op("STRIDED_SLICE", [x, begin.tolist(), end.tolist(), step.tolist()], [x], **masks)


def resize(op, rng, dtype):
    x, size = tensor(rng, dtype, ranks=(4, 4)), rng.integers(2, 12, 2)
    options = [{}, {"align_corners": True}, {"half_pixel_centers": True}][rng.integers(3)]
    if op == "RESIZE_NEAREST_NEIGHBOR":  # at other ratios, rounding decides between two neighbours
        size, options = np.array(x.shape[1:3]) * rng.choice([1, 2, 4], 2), {}
    return one_op(op, [x, size.tolist()], [like(x, (x.shape[0], *size, x.shape[3]))], **options)


# How to make a case, and by how many codes Qualcomm's arithmetic may differ from TFLite's.
CASES = {
    "conv": (partial(convolution, CONV), 1),
    "depthwise": (partial(convolution, DEPTHWISE), 1),
    "depthwise-multiplier": (partial(depthwise, depth=1, channels=6, kernel=3, stride=1), 1),
    "depthwise-groups": (partial(depthwise, depth=96, channels=96, kernel=5, stride=2), 1),
    "transpose-conv": (partial(convolution, TRANSPOSED), 1),
    "dense": (dense, 1),
    "add": (partial(binary, "ADD", 0.06), 1),
    "sub": (partial(binary, "SUB", 0.08), 2),
    "mul": (partial(binary, "MUL", 0.2), 1),
    "maximum": (partial(binary, "MAXIMUM", 1), 0),
    "minimum": (partial(binary, "MINIMUM", 1), 0),
    "squared-difference": (partial(binary, "SQUARED_DIFFERENCE", 1), 2),
    "relu": (partial(unary, "RELU", None), 0),
    "relu6": (partial(unary, "RELU6", None), 0),
    "logistic": (partial(unary, "LOGISTIC", (1 / 256, 0)), 1),
    "tanh": (partial(unary, "TANH", (1 / 128, 128)), 2),
    "softmax": (partial(unary, "SOFTMAX", (1 / 256, 0), beta=0.7), 1),
    "l2": (partial(unary, "L2_NORMALIZATION", (1 / 128, 128)), 2),
    "hard-swish": (partial(unary, "HARD_SWISH", (0.03, 20)), 1),
    "quantize": (requantization, 1),
    "max-pool": (partial(pool, "MAX_POOL_2D"), 0),
    "average-pool": (partial(pool, "AVERAGE_POOL_2D"), 1),
    "mean": (mean, 1),
    "arg-max": (partial(arg, "ARG_MAX"), 0),
    "arg-min": (partial(arg, "ARG_MIN"), 0),
    "concatenation": (partial(join, "CONCATENATION", np.concatenate), 0),
    "pack": (partial(join, "PACK", np.stack), 0),
    "split": (split, 0),
    "reshape": (reshape, 0),
    "transpose": (transpose, 0),
    "space-to-depth": (partial(blocks, "SPACE_TO_DEPTH"), 0),
    "depth-to-space": (partial(blocks, "DEPTH_TO_SPACE"), 0),
    "pad": (partial(pad, "PAD"), 0),
    "reflect": (partial(pad, "MIRROR_PAD", mode="REFLECT"), 0),
    "symmetric": (partial(pad, "MIRROR_PAD", mode="SYMMETRIC"), 0),
    "slice": (cut, 0),
    "strided-slice": (strided_cut, 0),
    "bilinear": (partial(resize, "RESIZE_BILINEAR"), 1),
    "nearest": (partial(resize, "RESIZE_NEAREST_NEIGHBOR"), 0),
}
INT8_ONLY = {"squared-difference"}


def draw(rng, case, count):
    for i in range(count):
        model = CASES[case][0](rng, "uint8" if i % 2 and case not in INT8_ONLY else "int8")
        yield model, [random_values(rng, x) for x in model.inputs]


@pytest.mark.parametrize("case", CASES)
def test_offloaded_node_is_near_the_cpu(rng, case):
    for model, inputs in draw(rng, case, 12):
        net = rq.Interpreter(model, HOST, threads=1)
        assert net.offload.reason[0] is None
        expected = rq.Interpreter(model, threads=1).invoke(*inputs)
        for ours, theirs in zip(net.invoke(*inputs), expected, strict=True):
            assert np.abs(ours.astype(int) - theirs).max() <= CASES[case][1], model.nodes[0]


@pytest.mark.parametrize("case", CASES)
def test_emulator_gives_the_bytes_of_the_host(rng, case):
    for model, inputs in draw(rng, case, 2):
        np.testing.assert_equal(
            rq.Interpreter(model, EMULATOR).invoke(*inputs), rq.Interpreter(model, HOST).invoke(*inputs)
        )

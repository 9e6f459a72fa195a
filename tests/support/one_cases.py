"""For each bug and refusal of ONE's two runtimes, small models on both sides of its condition.

A case is a function of `bad`, which says whether the model is to meet the condition.
"""

from dataclasses import replace

import numpy as np

from requant._model import Builder
from support import layers, recurrent
from support.graphs import const, one_op, var
from support.layers import CONV, DENSE, DEPTHWISE, MATMUL, TRANSPOSED
from support.seeded import Random

Q, OTHER, CENTRED = (0.05, 3), (0.11, -7), (0.05, 0)


def f32(*shape):
    return var("float32", shape)


def i8(*shape, q=Q):
    return var("int8", shape, q)


def u8(*shape, q=Q):
    return var("uint8", shape, q)


def i16(*shape, q=CENTRED):
    return var("int16", shape, q)


def indices(values, is_wide):
    return const(np.array(values, np.int64 if is_wide else np.int32))


def node(op, inputs, *outputs, **options):
    return one_op(op, inputs, outputs, format="circle", **options)


def layer(op, form, channels=4, kernel=3, depth=4, **options):
    rng = Random(op, form)
    if op == DENSE:
        return layers.make_layer(rng, op, form, (2, 8), (channels, 8), (2, channels), **options)
    weights = (1, kernel, kernel, channels) if op == DEPTHWISE else (channels, kernel, kernel, depth)
    usual = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    if op == DEPTHWISE:
        usual["depth_multiplier"] = 1
    return layers.make_layer(rng, op, form, (1, 5, 5, 4), weights, (1, 5, 5, channels), **usual | options)


def circle(made):
    return replace(made.model(), format="circle")


def conv(*arguments, **options):
    return circle(layer(*arguments, **options))


def biased(op, form, bias, kernel=3):
    """`bias` is "given", "left out" as -1, or "missing" from the inputs."""
    made = layer(op, form, kernel=kernel)
    last = {"given": [made.bias], "left out": [None], "missing": []}[bias]
    return node(op, [made.x, made.weights, *last], made.y, **made.options)


def narrow_bias(bad):
    made = layer(CONV, "int16x16")
    bias = const(np.arange(4, dtype=np.int32), made.bias.quantization)
    return circle(replace(made, bias=bias) if bad else made)


def doubling(side):
    shapes = (1, side, side, 2), (2, 3, 3, 2), (1, 2 * side, 2 * side, 2)
    return circle(layers.make_layer(Random(), TRANSPOSED, "float32", *shapes, stride_h=2, stride_w=2))


def reduction(op, x, axes, q=None, is_wide=False, keep=False):
    shape = np.zeros(x.shape).sum(tuple(set(axes)), keepdims=keep).shape
    return node(op, [x, indices(axes, is_wide)], var(x.type, shape, q or x.quantization), keep_dims=keep)


def binary(op, a, b, type=None, q=None):
    return node(op, [a, b], var(type or a.type, np.broadcast_shapes(a.shape, b.shape), q))


def cast(source, result, stated=None):
    return node(
        "CAST", [var(source, (6,))], var(result, (6,)), in_data_type=stated or source, out_data_type=result
    )


def gru(batch, sequences):
    rng = Random("GRU")
    shapes = (12, 3), (12,), (12, 4), (12,), (batch, 4)
    operands = [f32(5, batch, 3), *(recurrent.reals(rng, *shape) for shape in shapes)]
    return node("GRU", operands, f32(5 if sequences else 1, batch, 4), return_sequences=sequences)


def svdf(bad):
    model = recurrent.integer_svdf(Random("SVDF"), dtype="int8" if bad else "int16", batch=2)
    return replace(model, format="circle")


def slopes(bad):
    q = (0.01, 0) if bad else ([0.01, 0.02, 0.03], 0, 2)
    return node("PRELU", [i16(1, 2, 2, 3), const(np.int16([[[5, 6, 7]]]), q)], i16(1, 2, 2, 3))


def nearest(side):
    return node(
        "RESIZE_NEAREST_NEIGHBOR",
        [f32(1, 4, 4, 2), [side, side]],
        f32(1, side, side, 2),
        half_pixel_centers=True,
    )


def pool(q):
    window = {"filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2}
    return node("MAX_POOL_2D", [u8(1, 4, 4, 2)], u8(1, 2, 2, 2, q=q), **window)


def split_v(sizes, parts):
    return node("SPLIT_V", [f32(2, 6), sizes, 1], *(f32(2, size) for size in parts), num_splits=len(parts))


def split(parts, axis):
    return node("SPLIT", [axis, f32(2, 30)], *[f32(2, 30 // parts)] * parts, num_splits=parts)


def sliced(bad):
    if bad:
        return node("STRIDED_SLICE", [f32(4, 4), [0, 1], [0, 3], [1, 1]], f32(1, 2, 4), new_axis_mask=1)
    return node("STRIDED_SLICE", [f32(4, 4), [0, 1], [2, 3], [1, 1]], f32(2, 2))


def padded(rank):
    return node("PAD", [f32(*[2] * rank), [[0, 1]] * rank], f32(*[3] * rank))


def rope(*table):
    tables = [recurrent.reals(Random(name), *table) for name in ("sin", "cos")]
    return node("ROPE", [f32(1, 2, 3, 8), *tables], f32(1, 2, 3, 8))


def reshaped(type, bad=False):
    return node("RESHAPE", [var(type, (2, 3))] + [[6]] * (not bad), var(type, (6,)), new_shape=(6,))


def scaled_image(is_scale_first):
    """A MUL whose result feeds another node, so that onert-micro works in place."""
    builder = Builder()
    image, scale = builder.input("float32", (1, 16, 16, 8)), builder.input("float32", (1, 1, 1, 8))
    product, result = (builder.tensor("float32", (1, 16, 16, 8)) for _ in range(2))
    builder.node("MUL", [scale, image] if is_scale_first else [image, scale], [product])
    builder.node("NEG", [product], [result])
    return builder.model([result], format="circle")


BOTH = [
    ("no-groups", lambda bad: conv(CONV, "float32", depth=2 if bad else 4)),
    ("stated-multiplier", lambda bad: conv(DEPTHWISE, "float32", depth_multiplier=0 if bad else 1)),
    (
        "changed-type",
        lambda bad: node(
            "SOFTMAX",
            [i8(2, 5)],
            i16(2, 5, q=(2**-16, -32768)) if bad else i8(2, 5, q=(2**-8, -128)),
            beta=1.0,
        ),
    ),
    (
        "converted-channels",
        lambda bad: node("DEQUANTIZE", [i8(2, 2, q=([0.1, 0.2], 0, 0) if bad else Q)], f32(2, 2)),
    ),
    ("rescaling-join", lambda bad: node("CONCATENATION", [i8(2), i8(3, q=OTHER if bad else Q)], i8(5))),
    ("abridged-slice", sliced),
    ("negative-permutation", lambda bad: node("TRANSPOSE", [f32(2, 3), [-1 if bad else 1, 0]], f32(3, 2))),
    ("gru-sequences", lambda bad: gru(1, sequences=bad)),
    ("gru-batch", lambda bad: gru(2 if bad else 1, sequences=False)),
    ("wide-types", lambda bad: reshaped("uint32" if bad else "int32")),
    ("wide-types", lambda bad: cast("float32", "uint16" if bad else "int16")),
]

LUCI = [
    *BOTH,
    (
        "free-input-size",
        lambda bad: node("NEG", [var("float32", (1, 2), shape_signature=(-1 if bad else 1, 2))], f32(1, 2)),
    ),
    ("conv-scale-count", lambda bad: conv(CONV, "int8", channels=4 if bad else 1)),
    ("conv-scale-count", lambda bad: conv(DEPTHWISE, "int8" if bad else "int8-channels")),
    ("channel-scales", lambda bad: conv(DENSE, "uint8-channels" if bad else "uint8")),
    ("prelu-scale-count", slopes),
    (
        "no-transposed-activation",
        lambda bad: conv(TRANSPOSED, "float32", fused_activation_function="RELU" if bad else "NONE"),
    ),
    ("needed-bias", lambda bad: biased(DEPTHWISE, "uint8", "left out" if bad else "given")),
    ("needed-bias", lambda bad: biased(CONV, "uint8", "missing" if bad else "left out")),
    ("needed-bias", lambda bad: biased(DENSE, "float32", "missing" if bad else "left out")),
    ("needed-bias", lambda bad: biased(CONV, "float32", "left out", kernel=3 if bad else 1)),
    ("int16-bias", narrow_bias),
    ("int16-mean-axes", lambda bad: reduction("MEAN", i16(1, 3, 3, 2), [1, 2], keep=not bad)),
    ("int16-mean-axes", lambda bad: reduction("MEAN", i16(1, 3, 3, 2), [3] if bad else [2, 1], keep=True)),
    ("mean-buffer", lambda bad: reduction("MEAN", u8(40 if bad else 4, 3), [1])),
    ("gap", lambda bad: node("QUANTIZE", [i16(4)], var("int32" if bad else "uint8", (4,), CENTRED))),
    ("cast-options", lambda bad: cast("int8", "int32", stated="float32" if bad else None)),
    ("cast-to-float", lambda bad: cast("int8", "float16" if bad else "float32")),
    ("ignored-half-pixels", lambda bad: nearest(7 if bad else 8)),
    ("kept-quantization", lambda bad: pool((0.11, 3) if bad else Q)),
    ("int16-zero-point", lambda bad: node("DEQUANTIZE", [i16(4, q=Q if bad else CENTRED)], f32(4))),
    ("softmax-zero-point", lambda bad: node("SOFTMAX", [u8(2, 5)], u8(2, 5, q=(2**-8, int(bad))), beta=1.0)),
    ("luci-rank", lambda bad: padded(5 if bad else 4)),
    (
        "luci-rank",
        lambda bad: binary("LESS", f32(2, 1, 2, 1, 2), f32(2) if bad else f32(2, 1, 2, 1, 2), "bool"),
    ),
    ("luci-int64-indices", lambda bad: reduction("SUM", f32(2, 3), [1], is_wide=bad)),
    ("norm-operands", lambda bad: node("RMS_NORM", [f32(1, 2, 4), [2.0], *[[1.0]] * bad], f32(1, 2, 4))),
    ("scalar-operands", lambda bad: node("CUMSUM", [f32(2, 3), [1] if bad else 1], f32(2, 3))),
    ("reversed-axes", lambda bad: node("REVERSE_V2", [f32(2, 3), [-1 if bad else 1]], f32(2, 3))),
    ("gather-axis", lambda bad: node("GATHER", [f32(2, 2, 2), [1, 0]], f32(2, 2, 2), axis=-3 if bad else -2)),
    (
        "gather-scalar",
        lambda bad: node("GATHER", [f32(2, 3), 1 if bad else [1]], f32(3) if bad else f32(1, 3)),
    ),
    ("split-free-size", lambda bad: split_v([-1, 4] if bad else [2, -1], [2, 4])),
    ("integer-svdf", svdf),
    ("rope-positions", lambda bad: rope(1, 1, 3 if bad else 1, 8)),
    ("rope-rank", lambda bad: rope(8) if bad else rope(1, 1, 1, 8)),
]

ONERT_MICRO = [
    *BOTH,
    ("conv-single-scale", lambda bad: conv(CONV, "int8-channels", channels=1 if bad else 2)),
    ("conv-single-scale", lambda bad: conv(DEPTHWISE, "int8" if bad else "int8-channels")),
    ("dense-scale-count", lambda bad: conv(DENSE, "int8-channels" if bad else "int8")),
    ("gap", lambda bad: conv(DENSE, "int16x8" if bad else "hybrid")),
    ("gap", lambda bad: conv(CONV, "uint8" if bad else "int8-channels")),
    ("gap", lambda bad: cast("int32" if bad else "float32", "int8")),
    ("width-dilation", lambda bad: conv(CONV, "int8-channels", kernel=3 if bad else 1, dilation_w_factor=2)),
    ("shifted-transposed", lambda bad: doubling(7 if bad else 8)),
    ("ignored-adjoint", lambda bad: node(MATMUL, [f32(2, 3, 3)] * 2, f32(2, 3, 3), adj_y=bad)),
    ("matmul-broadcast", lambda bad: node(MATMUL, [f32(2, 3, 3), f32(1 if bad else 2, 3, 3)], f32(2, 3, 3))),
    (
        "added-zero-points",
        lambda bad: binary("MUL", i8(64, q=CENTRED), i8(64, q=Q if bad else CENTRED), q=OTHER),
    ),
    ("logistic-input-scale", lambda bad: node("LOGISTIC", [i8(512)], i8(512, q=(2**-8, -128) if bad else Q))),
    (
        "raw-rectifier",
        lambda bad: node("LEAKY_RELU", [i8(512, q=CENTRED)], i8(512, q=CENTRED), alpha=1.5 if bad else 0.3),
    ),
    ("cast-result", lambda bad: cast("float32", "int64" if bad else "int32")),
    (
        "no-broadcast",
        lambda bad: node(
            "SELECT_V2", [var("bool", (9, 9)), f32(9, 9), f32(9) if bad else f32(9, 9)], f32(9, 9)
        ),
    ),
    (
        "no-broadcast",
        lambda bad: binary("LOGICAL_OR", var("bool", (3, 9)), var("bool", (1 if bad else 3, 9))),
    ),
    ("crosswise-broadcast", lambda bad: binary("LESS", f32(9, 1), f32(1, 9 if bad else 8), "bool")),
    ("three-axes", lambda bad: reduction("SUM", f32(2, 3, 4, 5), [1, 2, 3] if bad else [2, 3])),
    ("misread-axes", lambda bad: reduction("MEAN", f32(1, 3, 4), [-1 if bad else 2])),
    ("misread-axes", lambda bad: reduction("REDUCE_MAX", f32(2, 3, 4), [1, 0] if bad else [0, 1])),
    ("unscaled-mean", lambda bad: reduction("MEAN", i8(1, 3, 3, 64), [1, 2], OTHER if bad else Q)),
    ("first-image", lambda bad: reduction("MEAN", f32(2, 3, 3, 4), [1, 2], keep=not bad)),
    ("long-mean", lambda bad: reduction("MEAN", i8(32, 128 if bad else 127), [1], (0.005, 0))),
    ("maximum-floor", lambda bad: reduction("REDUCE_MAX", i8(64, 2, q=(3.0 if bad else 0.5, 100)), [1])),
    ("negative-split-axis", lambda bad: split(2, -1 if bad else 1)),
    (
        "negative-split-axis",
        lambda bad: node("UNPACK", [f32(3, 2)], f32(3), f32(3), num=2, axis=-1 if bad else 1),
    ),
    ("equal-parts", lambda bad: split_v(*[[2, 4] if bad else [3, 3]] * 2)),
    ("tensor-count", lambda bad: split(6 if bad else 5, 1)),
    ("tensor-count", lambda bad: node("CONCATENATION", [f32(2)] * (6 + bad), f32(12 + 2 * bad))),
    (
        "onert-int64-indices",
        lambda bad: node(
            "ARG_MAX", [f32(2, 3), 1], var(type := "int64" if bad else "int32", (2,)), output_type=type
        ),
    ),
    ("onert-int64-indices", lambda bad: node("GATHER", [f32(2, 3), indices([1], bad)], f32(1, 3))),
    ("computed-shape", lambda bad: reshaped("float32", bad)),
    ("rescaling-gather", lambda bad: node("GATHER", [i8(2, 3), [1]], i8(1, 3, q=OTHER if bad else Q))),
    ("onert-rank", lambda bad: padded(6 if bad else 5)),
    ("onert-rank", lambda bad: binary("ADD", f32(*[2] * (4 + bad)), f32(2))),
    ("seven-axes", lambda bad: node("NEG", [f32(*[2] * (6 + bad))], f32(*[2] * (6 + bad)))),
    ("in-place-broadcast", scaled_image),
    ("fill-zero-point", lambda bad: node("ZEROS_LIKE", [i8(4)], i8(4, q=Q if bad else CENTRED))),
    ("coarse-comparison", lambda bad: binary("LESS", i8(64, q=(1.5 if bad else 0.5, 0)), i8(64), "bool")),
    ("fine-add", lambda bad: binary("ADD", i8(64), i8(64), q=(1e-8 if bad else 0.1, 0))),
    ("fine-sub", lambda bad: binary("SUB", i8(64), i8(64), q=(1e-8 if bad else 0.1, 0))),
]

CASES = {"luci": LUCI, "onert-micro": ONERT_MICRO}

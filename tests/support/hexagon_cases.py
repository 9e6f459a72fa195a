"""Random one-operator Hexagon NN graphs, each with the answer that real arithmetic gives.

A case returns (graph, expected, tolerance). The graph's outputs are data, minimum and maximum. Integer
expectations are the data itself; float ones are real values, to be met within `tolerance` codes.
"""

import math
from dataclasses import dataclass

import numpy as np

from support.hexagon_nn import NONE, REFLECT, SAME, SAME_CAFFE, SCALAR, SYMMETRIC, VALID, Graph, four


@dataclass
class Coded:
    codes: np.ndarray
    step: float
    zero: int

    @property
    def range(self):
        return [float(np.float32(self.step) * np.float32(end - self.zero)) for end in (0, 255)]

    @property
    def real(self):
        return (self.codes.astype(float) - self.zero) * self.step


def ints(rng, low, high, count=None):
    """Uniform in [low, high], as Python values."""
    return np.asarray(rng.integers(low, high, count, endpoint=True)).tolist()


def pick(rng, *choices):
    return choices[ints(rng, 0, len(choices) - 1)]


def coded(rng, shape=None):
    shape = shape or [ints(rng, 1, 2), *ints(rng, 1, 7, 2), pick(rng, 1, 3, 8, 33, 130)]
    return Coded(rng.integers(0, 256, shape, np.uint8), rng.uniform(0.01, 0.05), ints(rng, 0, 255))


def range_for(rng, real):
    """A range with a code for zero, which may clip `real` a little."""
    low, high = min(np.min(real), -0.01), max(np.max(real), 0.01)
    return Coded(None, (high - low) / 255 * rng.uniform(0.8, 1.3), round(-low / (high - low) * 255)).range


def one_node(op, tensors, inputs, expected, tolerance=0, padding=NONE):
    """`inputs` takes the graph and gives the node's inputs after the leading `tensors`."""
    graph = Graph.feeding(*[x.codes for x in tensors])
    sources = [(1, i) for i in range(len(tensors))] + (inputs(graph) if callable(inputs) else inputs)
    return graph.finish(*graph.codes(op, sources, expected.shape, padding)), expected, tolerance


def windows(real, kernel, stride, padding, fill):
    """Return [batch, rows, cols, depth, kernel rows, kernel cols]."""
    pads = [(0, 0)] * 4
    for axis, k, s in zip((1, 2), kernel, stride, strict=True):
        total = 0 if padding == VALID else max((-(-real.shape[axis] // s) - 1) * s + k - real.shape[axis], 0)
        before = (total + (padding == SAME_CAFFE)) // 2
        pads[axis] = (before, total - before)
    padded = np.pad(real, pads, constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, kernel, (1, 2))[:, :: stride[0], :: stride[1]]


def geometry(rng, x):
    padding = pick(rng, SAME, VALID, SAME_CAFFE)
    kernel = [ints(rng, 1, min(extent, 5) if padding == VALID else 5) for extent in x.codes.shape[1:3]]
    return kernel, ints(rng, 1, 3, 2), padding


def rescaled(rng, sums):
    """Add channel scales and a bias. Returns the result and the last inputs of a convolution."""
    channels = sums.shape[-1]
    scales = rng.uniform(0.05, 1, channels).astype(np.float32) if pick(rng, True, False) else None
    bias = rng.integers(-(2**28), 2**28, channels, np.int32)
    real = sums * (1 if scales is None else scales) + bias * (8 / 2**31)
    return real, [bias, -8.0, 8.0, *range_for(rng, real), *([] if scales is None else [scales])]


def convolution(rng):
    x, depthwise = coded(rng), pick(rng, True, False)
    kernel, stride, padding = geometry(rng, x)
    w = coded(rng, [*kernel, x.codes.shape[3], pick(rng, 1, 1, 3) if depthwise else pick(rng, 1, 7, 32, 70)])
    patches = windows(x.real, kernel, stride, padding, 0)
    sums = np.einsum("bhwcij,ijco->bhwco" if depthwise else "bhwcij,ijco->bhwo", patches, w.real)
    real, last = rescaled(rng, sums.reshape(*sums.shape[:3], -1))
    op = "DepthwiseSupernode_8x8p32to8" if depthwise else "Supernode_8x8p32to8"
    return one_node(
        op, [x], lambda g: [w.codes, *x.range, *w.range, g.window(*stride), *last], real, 0.6, padding
    )


def transpose_convolution(rng):
    x, (kh, kw), (sh, sw) = coded(rng), ints(rng, 1, 4, 2), ints(rng, 1, 3, 2)
    n, h, width, depth = x.codes.shape
    w = coded(rng, [pick(rng, 1, 7, 40), kh, kw, depth])
    full = np.zeros((n, h * sh + kh, width * sw + kw, len(w.codes)))
    for i, j in np.ndindex(kh, kw):
        full[:, i : i + h * sh : sh, j : j + width * sw : sw] += x.real @ w.real[:, i, j].T
    top, left = ints(rng, 0, (kh - 1) // 2), ints(rng, 0, (kw - 1) // 2)
    real, last = rescaled(rng, full[:, top : top + h * sh, left : left + width * sw])
    first = [w.codes, *x.range, *w.range, [[top, top], [left, left]]]
    return one_node(
        "QuantizedTransposeConv2d_8x8p32to8", [x], lambda g: [*first, g.window(sh, sw), *last], real, 0.6
    )


def fully_connected(rng):
    rows, depth, units = ints(rng, 1, 9), pick(rng, 5, 32, 48), pick(rng, 3, 32, 48, 50)
    x, w = coded(rng, [1, 1, rows, depth]), coded(rng, [1, 1, depth, units])
    graph = Graph.feeding(x.codes, w.codes)
    real = x.real @ w.real
    weights = pick(rng, w.codes, w.codes, (1, 1))
    sums = graph.codes("QuantizedMatMul_8x8to32", [(1, 0), weights, *x.range, *w.range], real.shape, size=4)
    if pick(rng, True, False):
        bias, limit = rng.integers(-9999, 9999, units, np.int32), x.step * w.step * 2**31
        real = real + bias * x.step * w.step
        inputs = [sums[0], bias, *sums[1:], -limit, limit]
        sums = graph.codes("QuantizedBiasAdd_32p32to32", inputs, real.shape, size=4)
    return (
        graph.finish(*graph.codes("Requantize_32to8", [*sums, *range_for(rng, real)], real.shape)),
        real,
        0.6,
    )


def operands(rng):
    a = coded(rng)
    b = coded(rng, [pick(rng, extent, 1) for extent in a.codes.shape] if pick(rng, 0, 1, 1) else [1] * 4)
    return pick(rng, (a, b), (b, a), (a, coded(rng, a.codes.shape)))


def arithmetic(rng):
    a, b = operands(rng)
    op, function = pick(
        rng,
        ("QuantizedAdd_8p8to8", np.add),
        ("QuantizedSub_8p8to8", np.subtract),
        ("QuantizedMul_8x8to8", np.multiply),
        ("QuantizedMaximum_8", np.maximum),
        ("QuantizedMinimum_8", np.minimum),
    )
    real = function(a.real, b.real)
    given = range_for(rng, np.append(real, a.real)) if pick(rng, True, False) else []
    return one_node(op, [a, b], [*a.range, *b.range, *given], real, 1.5)


def wide_product(rng):
    a, b = coded(rng, [1, 4, 1, 5]), coded(rng, [2, 1, 3, 5])
    graph = Graph.feeding(a.codes, b.codes)
    expected = (a.codes.astype(int) - a.zero) * (b.codes.astype(int) - b.zero)
    outputs = graph.codes(
        "QuantizedMul_8x8to32", [(1, 0), (1, 1), *a.range, *b.range], expected.shape, size=4
    )
    return graph.finish(*outputs, dtype=np.int32), expected, 0


def division(rng):
    a, b = coded(rng, [1, 2, 3, 9]), coded(rng, [1, 1, 1, 9])
    b.zero = -20
    real = a.real / b.real
    return one_node(
        "QuantizedDiv_8", [a, b], [*a.range, *b.range, *pick(rng, [], range_for(rng, real))], real, 0.6
    )


def unary(rng):
    x = coded(rng)
    out, swish = range_for(rng, x.real), x.real * np.clip(x.real + 3, 0, 6) / 6
    powers = np.exp(0.7 * x.real)
    norms = np.maximum(np.linalg.norm(x.real, axis=3, keepdims=True), 1e-9)
    op, others, real, tolerance = pick(
        rng,
        ("Requantize_8to8", out, x.real, 0.6),
        ("QuantizedRelu_8", [], np.maximum(x.real, 0), 0.01),
        ("QuantizedReluX_8", [1.0], np.clip(x.real, 0, 1), 0.6),
        ("QuantizedNeg_8", [], -x.real, 0.01),
        ("QuantizedSigmoid_8", [], 1 / (1 + np.exp(-x.real)), 0.51),
        ("QuantizedTanh_8", [], np.tanh(x.real), 0.51),
        ("QuantizedHardSwish_8", out, swish, 0.51),
        ("QuantizedSoftmax_8", [0.7], powers / powers.sum(3, keepdims=True), 0.51),
        ("L2Normalize_8", [], x.real / norms, 2),
    )
    return one_node(op, [x], [*x.range, *others], real, tolerance)


def square_root(rng):
    x = coded(rng)
    x.zero = 0
    return one_node("QuantizedSqrt_8", [x], x.range, np.sqrt(x.real), 0.51)


def pool(rng):
    x = coded(rng)
    kernel, stride, padding = pick(
        rng, geometry(rng, x), geometry(rng, x), (x.codes.shape[1:3], (1, 1), VALID)
    )
    op, function = pick(rng, ("QuantizedMaxPool_8", np.nanmax), ("QuantizedAvgPool_8", np.nanmean))
    real = function(windows(x.real, kernel, stride, padding, np.nan), axis=(4, 5))
    return one_node(op, [x], lambda g: [*x.range, g.window(*kernel), g.window(*stride)], real, 0.8, padding)


def mean(rng):
    x, axes = coded(rng), rng.permutation(4)[: ints(rng, 1, 4)].tolist()
    real = x.real.mean(tuple(axes), keepdims=True)
    return one_node(
        "QuantizedMean_8", [x], [*x.range, [pick(rng, a, a - 4) for a in axes], *x.range], real, 0.8
    )


def arg_extremum(rng):
    x, axis = coded(rng), ints(rng, -4, 3)
    op, function = pick(rng, ("ArgMax_8toInt32", np.argmax), ("ArgMin_8", np.argmin))
    expected = function(x.codes, axis, keepdims=True)
    graph = Graph.feeding(x.codes)
    return (
        graph.finish(*graph.node(op, [(1, 0), axis, *x.range], [(expected.shape, 4)]), dtype=np.int32),
        expected,
        0,
    )


def join(rng):
    axis, packing, shape = ints(rng, 0, 3), pick(rng, True, False), np.array([1, *ints(rng, 1, 5, 3)])
    parts = [coded(rng, list(shape + (0 if packing else i) * np.eye(4, dtype=int)[axis])) for i in range(3)]
    real = (
        np.stack([x.real[0] for x in parts], axis)
        if packing
        else np.concatenate([x.real for x in parts], axis)
    )
    graph = Graph.feeding(*[x.codes for x in parts])
    inputs = [axis, (1, 0), (1, 1), (1, 2), *[x.range[end] for end in (0, 1) for x in parts]]
    inputs += [] if packing else pick(rng, [], range_for(rng, real))
    outputs = graph.codes("QuantizedPack_8" if packing else "QuantizedConcat_8", inputs, real.shape)
    return graph.finish(*outputs), real, 1.01


def split(rng):
    x, axis, part = coded(rng, [3, 6, 3, 9]), ints(rng, 0, 3), ints(rng, 0, 2)
    expected = np.split(x.codes, 3, axis)[part]
    graph = Graph.feeding(x.codes)
    outputs = graph.node(
        "QuantizedSplit_8", [axis, (1, 0), *x.range], [(expected.shape, 1)] * 3 + [SCALAR] * 2
    )
    return graph.finish(outputs[part], *outputs[3:]), expected, 0


def transpose(rng):
    x, rank = coded(rng), ints(rng, 1, 4)
    order = rng.permutation(rank).tolist()
    expected = x.codes.transpose([*range(4 - rank), *[a + 4 - rank for a in order]])
    return one_node("Transpose_8", [x], [order, *x.range], expected)


def plain_slice(rng):
    x = coded(rng)
    begin = [ints(rng, 0, n - 1) for n in x.codes.shape]
    size = [pick(rng, -1, ints(rng, 1, n - b)) for n, b in zip(x.codes.shape, begin, strict=True)]
    expected = x.codes[tuple(slice(b, None if s < 0 else b + s) for b, s in zip(begin, size, strict=True))]
    return one_node("QuantizedSlice_8", [x], [begin, size, *x.range], expected)


def strided_slice(rng):
    x, masks = coded(rng), ints(rng, 0, 15, 3)
    columns, index = [], []
    for axis, n in enumerate(x.codes.shape):
        step = pick(rng, 1, 2, -1, -3)
        first, last = sorted(ints(rng, 0, n - 1, 2), reverse=step < 0)
        begin, end = pick(rng, first, first - n), last + 1 if step > 0 else last - 1 - n
        from_edge, to_edge, shrink = (mask >> axis & 1 for mask in masks)
        index.append(begin if shrink else slice(None if from_edge else begin, None if to_edge else end, step))
        columns.append((begin, end, step))
    expected = np.asarray(x.codes[tuple(index)])
    inputs = [*map(list, zip(*columns, strict=True)), *masks, *x.range]
    return one_node("QuantizedStridedSlice_8", [x], inputs, expected.reshape(four(expected.shape)))


def pad(rng):
    x, (padding, mode) = coded(rng), pick(rng, (NONE, None), (REFLECT, "reflect"), (SYMMETRIC, "symmetric"))
    pads = [ints(rng, 0, min(n - (padding == REFLECT), 3), 2) for n in x.codes.shape]
    if mode:
        return one_node("MirrorPad_8", [x], [pads, *x.range], np.pad(x.codes, pads, mode), padding=padding)
    expected = np.pad(x.codes, [(0, 0), *pads[1:]], constant_values=x.zero)
    return one_node("QuantizedPad_8", [x], [*x.range, pads[1:]], expected)


def blocks(rng):
    (n, h, w, d), (bh, bw), forwards = ints(rng, 2, 4, 4), ints(rng, 1, 3, 2), pick(rng, True, False)
    x = coded(rng, [n, h * bh, w * bw, d])
    if pick(rng, True, False):
        deep = x.codes.reshape(n, h, bh, w, bw, d).swapaxes(2, 3).reshape(n, h, w, -1)
        op, source, expected = (
            ("SpaceToDepth_8", x.codes, deep) if forwards else ("DepthToSpace_8", deep, x.codes)
        )
        return one_node(op, [Coded(source, x.step, x.zero)], [[bh, bw], *x.range], expected)
    margins = [[ints(rng, 0, b), ints(rng, 0, b - 1)] for b in (bh, bw)]
    (top, bottom), (left, right) = margins
    space = x.codes[:, top : h * bh - bottom, left : w * bw - right]
    padded = np.pad(space, [(0, 0), *margins, (0, 0)], constant_values=x.zero) if forwards else x.codes
    batched = padded.reshape(n, h, bh, w, bw, d).transpose(2, 4, 0, 1, 3, 5).reshape(-1, h, w, d)
    op, source, expected = (
        ("SpaceToBatchND_8", space, batched) if forwards else ("BatchToSpaceND_8", batched, space)
    )
    return one_node(op, [Coded(source, x.step, x.zero)], [[bh, bw], margins, *x.range], expected)


def resize(rng):
    x, nearest, (align, half) = coded(rng), pick(rng, True, False), pick(rng, (0, 0), (1, 0), (0, 1))
    # With a power of two as the divisor, no position depends on how a float rounds.
    size = [pick(rng, 1, 2, 4, 16) + align for _ in range(2)]
    result = x.codes if nearest else x.real
    for axis, out in zip((1, 2), size, strict=True):
        n = result.shape[axis]
        at = (np.arange(out) + half / 2) * (n - align) / (out - align)
        if nearest:
            result = result.take([min(math.floor(i + align / 2), n - 1) for i in at], axis)
        else:
            weights = np.maximum(1 - np.abs(np.clip(at - half / 2, 0, n - 1)[:, None] - np.arange(n)), 0)
            result = np.moveaxis(np.tensordot(weights, result, (1, axis)), 0, axis)
    op = "ResizeNearestNeighbor_8" if nearest else "QuantizedResizeBilinear_8"
    return one_node(op, [x], [size, *x.range, align, half], result, 0.51)


CASES = [
    convolution,
    transpose_convolution,
    fully_connected,
    arithmetic,
    wide_product,
    division,
    unary,
    square_root,
    pool,
    mean,
    arg_extremum,
    join,
    split,
    transpose,
    plain_slice,
    strided_slice,
    pad,
    blocks,
    resize,
]

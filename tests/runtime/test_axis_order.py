"""Transposes that cancel become views, and every result stays as it was."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.check import assert_matches
from support.graphs import random_values


class Tangle:
    """A random graph of transposes and of the operators that can work between them, in any order of axes."""

    def __init__(self, rng, dtype, rank):
        self.rng, self.dtype, self.b = rng, dtype, Builder()
        self.q = rq.Quantization(0.1, 3) if dtype == "int8" else None
        self.shapes, self.unread = {}, []
        self.transpose(self.source(rng.integers(1, 7, rank)))

    def source(self, shape):
        x = self.b.input(self.dtype, tuple(shape), self.q)
        self.shapes[x] = np.array(shape)
        return x

    def add(self, op, inputs, *shapes, **options):
        inputs = [self.b.constant(np.int32(x)) if isinstance(x, np.ndarray) else x for x in inputs]
        outputs = [self.b.tensor(self.dtype, tuple(shape), self.q) for shape in shapes]
        self.b.node(op, inputs, outputs, **options)
        self.shapes.update(zip(outputs, shapes, strict=True))
        self.unread = [x for x in self.unread if x not in inputs] + outputs
        return outputs[0]

    def transpose(self, x):
        order = self.rng.permutation(len(self.shapes[x]))
        return self.add("TRANSPOSE", [x, order], self.shapes[x][order])

    def partner(self, shape):
        """A tensor of that shape: one that there is, a constant, a new input, or the transpose of one."""
        alike = [x for x, own in self.shapes.items() if np.array_equal(own, shape)]
        kind, order = self.rng.integers(8), self.rng.permutation(len(shape))
        if kind == 0:
            return self.b.constant(self.rng.integers(-9, 9, shape).astype(self.dtype), self.q)
        if kind == 1:
            return self.source(shape)
        if kind < 5 and alike:
            return alike[self.rng.integers(len(alike))]
        return self.add("TRANSPOSE", [self.source(shape[np.argsort(order)]), order], shape)

    def unary(self, x):
        self.add("RELU", [x], self.shapes[x])

    def binary(self, x):
        shape = self.shapes[x]
        other = np.where(self.rng.random(len(shape)) < self.rng.choice([0, 0.5]), 1, shape)
        self.add("SUB", [x, self.partner(other[self.rng.choice([0, 0, 0, 1]) :])], shape)

    def pad(self, x):
        sides = self.rng.integers(0, np.minimum(self.shapes[x], 2)[:, None], (len(self.shapes[x]), 2))
        op, options = ("MIRROR_PAD", {"mode": "REFLECT"}) if self.rng.integers(2) else ("PAD", {})
        self.add(op, [x, sides], self.shapes[x] + sides.sum(1), **options)

    def slice(self, x):
        shape = self.shapes[x]
        begin, strides = self.rng.integers(0, (shape + 1) // 2), self.rng.integers(1, 3, len(shape))
        if self.rng.integers(2):
            self.add("SLICE", [x, begin, shape - begin], shape - begin)
        else:
            self.add("STRIDED_SLICE", [x, begin, shape, strides], -((begin - shape) // strides))

    def trade_axes(self, x):
        """x[0, ..., None] has the rank of x, but other axes."""
        zeros, masks = np.zeros(3), {"shrink_axis_mask": 1, "ellipsis_mask": 2, "new_axis_mask": 4}
        self.add("STRIDED_SLICE", [x, zeros, zeros + 1, zeros + 1], np.r_[self.shapes[x][1:], 1], **masks)

    def join(self, x):
        axis, other, whole = (
            self.rng.integers(len(self.shapes[x])),
            self.shapes[x].copy(),
            self.shapes[x].copy(),
        )
        other[axis] = self.rng.integers(1, 4)
        whole[axis] += other[axis]
        self.add("CONCATENATION", [x, self.partner(other)], whole, axis=int(axis))

    def split(self, x):
        axis, half = self.rng.integers(len(self.shapes[x])), self.shapes[x].copy()
        if half[axis] % 2 == 0:
            half[axis] //= 2
            self.add("SPLIT", [np.array(axis), x], half, half, num_splits=2)

    def reverse(self, x):
        self.add("REVERSE_V2", [x, self.rng.integers(len(self.shapes[x]), size=1)], self.shapes[x])

    def reshape(self, x):
        self.add("RESHAPE", [x, self.shapes[x][::-1]], self.shapes[x][::-1])

    def model(self):
        common = [self.transpose, self.unary, self.binary, self.pad, self.slice, self.join, self.split]
        steps = [*common, *common, self.reverse, self.trade_axes, self.reshape]
        for _ in range(self.rng.integers(1, 9)):
            steps[self.rng.integers(len(steps))](self.unread[self.rng.integers(len(self.unread))])
        return self.b.model([self.transpose(x) for x in list(self.unread)])


def count_transposing(net, *inputs):
    kernels = net.profile(*inputs, runs=1).kernel
    return sum(node.op == "TRANSPOSE" and kernels[node.index] == "copy" for node in net.model.nodes)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("rank", [2, 3, 4, 5])
def test_random_graphs_give_what_litert_gives(rng, dtype, rank):
    transposes = transposing = 0
    for _ in range(40):
        model = Tangle(rng, dtype, rank).model()
        inputs = [random_values(rng, tensor) for tensor in model.inputs]
        assert_matches(model, inputs, min_db=np.inf)
        transposes += sum(node.op == "TRANSPOSE" for node in model.nodes)
        transposing += count_transposing(rq.Interpreter(model), *inputs)
    assert transposing < 0.8 * transposes


def converted_from_nchw(rng):
    """Three convolutions, each between two transposes, with swish, a pad and a residual sum in NCHW."""
    b = Builder()

    def node(op, *inputs, **options):
        y = b.tensor("float32", ())
        b.node(op, inputs, [y], **options)
        return y

    def convolve(x, kernel):
        weights = b.constant(rng.normal(0, 0.2, (8, kernel, kernel, 8)).astype(np.float32))
        x = node("TRANSPOSE", x, b.constant(np.int32([0, 2, 3, 1])))
        x = node(
            "CONV_2D", x, weights, b.constant(np.ones(8, np.float32)), padding="VALID", stride_h=1, stride_w=1
        )
        return node("TRANSPOSE", x, b.constant(np.int32([0, -1, 1, 2])))

    x = convolve(b.input("float32", (1, 8, 40, 30), shape_signature=(-1, 8, -1, -1)), 1)
    swish = node("MUL", x, node("LOGISTIC", x))
    y = convolve(node("PAD", swish, b.constant(np.int32([[0, 0], [0, 0], [1, 1], [1, 1]]))), 3)
    y = node("MUL", y, b.constant(rng.normal(size=(8, 1, 1)).astype(np.float32)))
    return b.model([convolve(node("ADD", x, y), 1)])


def test_only_the_outermost_transposes_of_a_model_from_nchw_remain(rng):
    model = converted_from_nchw(rng)
    net = rq.Interpreter(model)
    assert_matches(model, random_values(rng, model.inputs[0]))
    for shape in [(1, 8, 40, 30), (3, 8, 5, 7), (1, 8, 40, 30)]:
        x = rng.normal(size=shape).astype(np.float32)
        np.testing.assert_array_equal(net.invoke(x)[0], net.trace(x)[model.outputs[0].index])
        assert count_transposing(net, x) == 2

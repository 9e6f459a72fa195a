"""Unfolds a layer's input into the matrix that its weights multiply (im2col), for some of its outputs."""

import math

import numpy as np
from numpy.typing import NDArray

from requant._quantize.layer import Floats, Layer

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")


def can_unfold(layer: Layer) -> bool:
    """Whether a layer is a convolution, or multiplies the rows of its input by one matrix."""
    node = layer.node
    if node.op == "BATCH_MATMUL":
        return not node.options["adj_x"] and math.prod(layer.weights.shape[:-2]) == 1
    return node.op == "FULLY_CONNECTED" or node.op in _CONVOLUTIONS


class Unfolding:
    """How `layer` reads an input of `shape`, at each of its `positions`: a pixel, or a row of a dense layer.

    The output channels fall in `groups`, each of which has input channels of its own. Only a transposed
    convolution needs its `output_shape`.
    """

    def __init__(self, layer: Layer, shape: tuple[int, ...], output_shape: tuple[int, ...]) -> None:
        op, options, depth = layer.node.op, layer.node.options, layer.rows.shape[1]

        def taps(axis: int, name: str) -> NDArray[np.intp]:
            size, count, stride = shape[axis], layer.weights.shape[axis], options[f"stride_{name}"]
            is_same = options["padding"] == "SAME"
            if op == "TRANSPOSE_CONV":
                return _transposed_taps(size, count, stride, output_shape[axis], is_same)
            return _taps(size, count, stride, options[f"dilation_{name}_factor"], is_same)

        if op in _CONVOLUTIONS:
            self._shape, self._ys, self._xs = shape, taps(1, "h"), taps(2, "w")
        else:
            self._shape = (math.prod(shape) // depth, 1, 1, depth)
            self._ys = self._xs = np.zeros((1, 1), np.intp)
        self.groups = self._shape[3] * self._ys.shape[1] * self._xs.shape[1] // depth
        self.positions = self._shape[0] * len(self._ys) * len(self._xs)

    def __call__(self, values: Floats, positions: NDArray[np.intp]) -> Floats:
        """Return [group, position, column], with the columns of `Layer.rows`."""
        image, y, x = np.unravel_index(positions, (self._shape[0], len(self._ys), len(self._xs)))
        ys, xs = self._ys[y][:, :, None], self._xs[x][:, None, :]
        windows = values.reshape(self._shape)[image[:, None, None], ys, xs]
        windows[(ys < 0) | (xs < 0)] = 0
        by_group = windows.reshape(len(positions), ys.shape[1] * xs.shape[2], self.groups, -1)
        return by_group.transpose(2, 0, 1, 3).reshape(self.groups, len(positions), -1)


def _taps(size: int, count: int, stride: int, dilation: int, is_same: bool) -> NDArray[np.intp]:
    """Return [output, tap]: where along one axis a convolution reads its input, or -1 for padding."""
    span = (count - 1) * dilation + 1
    outputs = -(-size // stride) if is_same else max((size - span) // stride + 1, 0)
    padding = max((outputs - 1) * stride + span - size, 0) // 2
    at = np.arange(outputs)[:, None] * stride + np.arange(count) * dilation - padding
    return np.where((at >= 0) & (at < size), at, -1)


def _transposed_taps(size: int, count: int, stride: int, outputs: int, is_same: bool) -> NDArray[np.intp]:
    """Return the same for a transposed convolution, where a tap meets an input only once in `stride`."""
    padding = max((outputs - 1) // stride * stride + count - outputs, 0) // 2 if is_same else 0
    at, remainder = np.divmod(np.arange(outputs)[:, None] + padding - np.arange(count), stride)
    return np.where((remainder == 0) & (at >= 0) & (at < size), at, -1)

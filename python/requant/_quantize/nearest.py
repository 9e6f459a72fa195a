"""Round-to-nearest weight quantization, with optional clipping and bias correction."""

import numpy as np
from numpy.typing import NDArray

from requant._model import Node
from requant._model.frozen import frozen_array
from requant._quantize.layer import Floats, Grid, Layer, QuantizedConstant, RoundedLayer

# The fractions of their range that 4-bit weights are tried with.
_CLIPPING_FRACTIONS = np.linspace(1, 0.5, 6, dtype=np.float32)
_BLOCK_CLIPPING_FRACTIONS = np.linspace(1.04, 0.8, 7, dtype=np.float32)  # a block has few values to outlie


def round_to_nearest(layer: Layer, may_clip: bool, input_means: NDArray[np.float64] | None) -> RoundedLayer:
    """Round each weight alone. Given its input's channel means, the bias cancels the mean error of that."""
    if layer.form.type == "float16":
        # Given such weights and a float32 bias, the XNNPACK of TensorFlow 2.19 gets some convolutions wrong.
        return RoundedLayer(_halved(layer.weights), None if layer.bias is None else _halved(layer.bias))
    rows, bias = layer.rows, layer.bias
    groups = layer.grouped(rows)
    grid = _least_error_grid(layer) if may_clip and layer.form.type == "int4" else layer.grid(rows, bias)
    centred = layer.nearest(groups, grid)
    if input_means is None:
        return layer.encode(centred, grid, bias)
    error = (centred * grid.scales - groups).reshape(np.moveaxis(layer.weights, layer.layout.axis, 0).shape)
    shift = _mean_response(layer.node, error, input_means)
    return layer.encode(centred, grid, -shift if bias is None else bias.ravel() - shift)


def _halved(values: Floats) -> QuantizedConstant:
    return QuantizedConstant("float16", None, frozen_array(values.astype(np.float16)))


def _least_error_grid(layer: Layer) -> Grid:
    """Return the grid whose clipping gives each group the least squared error."""
    rows, fractions = layer.rows, _BLOCK_CLIPPING_FRACTIONS if layer.form.block_size else _CLIPPING_FRACTIONS
    groups, clipped = layer.grouped(rows), layer.grids(rows, layer.bias)
    errors = [layer.squared_errors(groups, clipped(fraction)) for fraction in fractions]
    return clipped(fractions[np.argmin(errors, axis=0)])


def _mean_response(node: Node, weights: Floats, means: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each output channel's mean, given `weights` (channels first) and the input's channel means."""
    channels, depth = len(weights), weights.shape[-1]
    taps = weights.reshape(channels, -1, depth).sum(axis=1, dtype=np.float64)
    if node.op == "FULLY_CONNECTED":
        # It flattens its input, so a row holds the last axis whole, perhaps several times.
        inputs = np.resize(means, depth) if depth % means.size == 0 else np.full(depth, means.mean())
        return np.asarray((taps * inputs).sum(axis=1))
    if node.op == "DEPTHWISE_CONV_2D":
        taps, depth = taps.sum(axis=1, keepdims=True), 1
    groups = means.reshape(-1, depth) if means.size % depth == 0 else np.full((1, depth), means.mean())
    response = (taps * groups.repeat(channels // len(groups), axis=0)).sum(axis=1)
    if node.op == "TRANSPOSE_CONV":  # each output meets only some of the taps
        response /= node.options["stride_h"] * node.options["stride_w"]
    return np.asarray(response)

"""Weight quantization: rounds a layer's weights and bias, and other nodes' constants, to nearest codes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._model import Node, Quantization
from requant._model.dtypes import DTYPES, code_range
from requant._model.operators import Layout, traits_of
from requant._quantize.rules import RULES
from requant._quantize.scales import Scales, spanning
from requant._quantize.settings import Settings
from requant._quantize.values import Values

# The rest of an accumulator (32 bits, or 48 for int16) is left to the sum of products.
_BIAS_LIMITS = {"int32": 2.0**30, "int64": 2.0**40}
_TINY = float(np.finfo(np.float32).tiny)
# The fractions of their range that 4-bit weights are tried with.
_CLIPPING_FRACTIONS = np.linspace(1, 0.5, 6, dtype=np.float32)


class QuantizedConstant(NamedTuple):
    """A quantized constant."""

    type: str
    quantization: Quantization
    data: NDArray[Any]


def quantize_operand(values: Values, scales: Scales, node: Node, index: int, type: str) -> QuantizedConstant:
    """Return a constant that `node`, computing in `type`, reads as it would an activation."""
    if RULES[node.op].symmetric_constants:
        quantization = spanning(*values.extremes(index), type, symmetric=True)
    else:
        quantization = scales.of(node.outputs[0] if traits_of(node).passes_codes else index, type)
    codes = np.rint(values.constant(index).astype(np.float64) / quantization.scale) + quantization.zero_point
    return QuantizedConstant(
        type, quantization, np.asarray(np.nan_to_num(codes).clip(*code_range(type)), DTYPES[type])
    )


def is_per_channel(node: Node, type: str, settings: Settings) -> bool:
    """Whether a layer that computes in `type` gets a scale for each output channel."""
    if settings.format == "circle":
        return settings.weights != "per_tensor" and node.op != "FULLY_CONNECTED"  # luci reads one scale there
    return settings.weights != "per_tensor" and type != "uint8"


def _weight_type(node: Node, type: str, settings: Settings) -> str:
    if settings.weight_bits == 4 and type in RULES[node.op].int4:
        return "int4"
    if type == "int16" and settings.format == "circle" and settings.weight_bits in (None, 16):
        return "int16"
    return "uint8" if type == "uint8" else "int8"


def quantize_layer(
    values: Values, scales: Scales, node: Node, layer: Layout, type: str, settings: Settings
) -> tuple[QuantizedConstant, QuantizedConstant | None]:
    """Return the weights and the bias, if it has or needs one, of a layer that computes in `type`."""
    x, weights_index, bias_index = layer.operands(node)
    input_scale = scales.of(x, type).scale
    by_channel = np.moveaxis(values.constant(weights_index), layer.axis, 0)
    channels = len(by_channel)
    rows = by_channel.reshape(channels if is_per_channel(node, type, settings) else 1, -1)
    bias = values.constant(bias_index).astype(np.float64).ravel() if bias_index >= 0 else np.zeros(channels)
    weight_type, bias_type = _weight_type(node, type, settings), "int64" if type == "int16" else "int32"

    # A bias counts in steps of input scale times weight scale, so a large one needs coarser weights.
    bias_peaks = np.abs(bias).reshape(len(rows), -1).max(axis=1)
    least_scales = np.maximum(bias_peaks / _BIAS_LIMITS[bias_type], 2 * _TINY) / input_scale
    if weight_type == "int8":
        least_scales = np.maximum(least_scales, _given_scale(values, weights_index))
    row_scales, zero_points = _choose_scales(rows, weight_type, least_scales, settings.ranges == "mse")
    centred = _round(rows, weight_type, row_scales, zero_points)
    codes = (centred + zero_points[:, None]).astype(DTYPES[weight_type]).reshape(by_channel.shape)
    quantization = Quantization(row_scales, zero_points.astype(np.int64), layer.axis)
    weights = QuantizedConstant(weight_type, quantization, np.moveaxis(codes, 0, layer.axis))

    if settings.bias_correction and not values.source.is_constant(x):
        error = (centred * row_scales[:, None] - rows).reshape(by_channel.shape)
        bias = bias - _mean_response(node, error, values.channels(x).mean)
    elif bias_index < 0 and not RULES[node.op].needs_bias:
        return weights, None
    bias_scales = np.float32(input_scale) * row_scales
    limit = 1.5 * _BIAS_LIMITS[bias_type]
    bias_codes = np.rint(bias / bias_scales).clip(-limit, limit).astype(bias_type)
    return weights, QuantizedConstant(bias_type, Quantization(bias_scales, 0, 0), bias_codes)


def _given_scale(values: Values, index: int) -> float:
    """Return the one scale of weights that were int8 in the user's model, or 0. A finer one rounds twice."""
    tensor = values.source.given.tensors[index]
    given = tensor.quantization
    if given is None or tensor.type not in ("int8", "uint8") or index in values.changed_constants:
        return 0
    return float(given.scale) if given.axis is None and given.zero_point == 0 else 0


def _choose_scales(
    rows: NDArray[np.float32], type: str, least_scales: NDArray[np.float64], may_clip: bool
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return a scale and a zero point for each row. Only uint8 is asymmetric."""
    low, high = (
        np.asarray(end, np.float64) for end in (rows.min(axis=1, initial=0), rows.max(axis=1, initial=0))
    )
    greatest = code_range(type)[1]
    exact = (high - low if type == "uint8" else np.maximum(-low, high)) / greatest
    # A row of zeros can have any scale. Another row's keeps its multiplier ordinary and its bias precise.
    exact[exact == 0] = exact[exact > 0].min() if exact.any() else 1 / greatest**2
    if type == "int4" and may_clip:
        trials = np.maximum(np.outer(_CLIPPING_FRACTIONS, exact), _TINY).astype(np.float32)
        errors = [
            np.square(_round(rows, type, trial, np.zeros_like(trial)) * trial[:, None] - rows).sum(axis=1)
            for trial in trials
        ]
        exact = exact * _CLIPPING_FRACTIONS[np.argmin(errors, axis=0)]
    scales = np.maximum(np.maximum(exact, least_scales), _TINY).astype(np.float32)
    zero_points = np.rint(-low / scales).clip(0, greatest) if type == "uint8" else np.zeros(len(rows))
    return scales, zero_points.astype(np.float32)


def _round(
    rows: NDArray[np.float32], type: str, scales: NDArray[np.float32], zero_points: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return each weight's code less its zero point. Signed types leave out their least code."""
    greatest = code_range(type)[1]
    centred: NDArray[np.float32] = np.rint(rows / scales[:, None])
    if type == "uint8":
        return centred.clip(-zero_points[:, None], greatest - zero_points[:, None])
    return centred.clip(-greatest, greatest)


def _mean_response(
    node: Node, weights: NDArray[np.float32], means: NDArray[np.float64]
) -> NDArray[np.float64]:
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

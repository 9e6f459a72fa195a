"""Cross-layer equalization: evens out a tensor's channels without changing what the model computes.

Dividing a layer's output channel by a positive factor, and multiplying the weights that read it by the same,
cancels if every node in between commutes with the factor, as ReLU, pooling and sums do. The method is that
of Nagel et al., "Data-Free Quantization Through Weight Equalization and Bias Correction" (2019), here with
calibrated ranges, and across branches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.groups import Groups
from requant._model import Node
from requant._model.operators import Layout, traits_of
from requant._quantize.calibration import Channels
from requant._quantize.choices import prefers_per_channel
from requant._quantize.settings import Settings
from requant._quantize.source import SourceGraph
from requant._quantize.values import Values

_ROUNDS = 4
# A channel that was nearly zero during calibration may be larger on other data, and would then clip if it had
# been scaled up. So its magnitude counts as at least this fraction of the median channel's.
_LEAST_RELATIVE_MAGNITUDE = 1 / 16
_LEAST_LIVE_GAIN = 1e-3  # of the greatest


@dataclass(frozen=True)
class _Path:
    """Tensors that must be scaled together, and the layers that write and read them."""

    tensors: list[int]
    writers: list[tuple[Node, Layout]]
    readers: list[tuple[Node, Layout]]
    channels: int


def equalize(values: Values, settings: Settings) -> None:
    """Rescale the weights and the calibrated channels in `values`."""
    paths = list(_paths(values))
    for _ in range(_ROUNDS):  # a layer's weights belong to the paths on both its sides
        for path in paths:
            _rescale(values, path, _factors(values, path, settings))


def _paths(values: Values) -> Iterator[_Path]:
    source = values.source
    groups: Groups[int] = Groups()
    blocked = {*source.inputs, *source.outputs}
    layers: dict[int, Layout] = {}
    for node in source.nodes:
        is_homogeneous = node.options.get("fused_activation_function", "NONE") in ("NONE", "RELU")
        if layer := _adjustable_layer(values, node):
            layers[node.index] = layer
            blocked.update(() if is_homogeneous else node.outputs)
        elif is_homogeneous and (carried := _carried_inputs(source, node)):
            groups.join([*carried, *node.outputs])
            blocked.update(set(node.inputs).difference(carried))
        elif not traits_of(node).reads_only_shape:
            blocked.update(node.inputs, node.outputs)

    for index in source.activations:
        tensors = groups[index]
        if index != tensors[0] or not blocked.isdisjoint(tensors):
            continue
        producers = [source.producers.get(tensor) for tensor in tensors]
        writers = [(node, layers[node.index]) for node in producers if node and node.index in layers]
        readers = [(n, layers[n.index]) for t in tensors for n in source.readers(t) if n.index in layers]
        counts = {source.tensors[node.inputs[1]].shape[layer.axis] for node, layer in writers}
        if not all(producers) or not readers or len(counts) != 1:
            continue
        channels = counts.pop()
        widths = [values.channels(tensor).low.size for tensor in tensors]
        widths += [_input_depth(source, node) for node, _ in readers]
        if channels > 1 and all(width % channels == 0 for width in widths):
            yield _Path(tensors, writers, readers, channels)


def _adjustable_layer(values: Values, node: Node) -> Layout | None:
    """Return how `node` is laid out, if it is a layer whose weights and bias are its own to change."""
    source = values.source
    layer = traits_of(node).layout
    if layer is None or not source.is_float(node.outputs[0]):
        return None
    x, *constants = layer.operands(node)
    for index in constants:
        if index >= 0 and not (
            source.is_constant(index)
            and index not in source.folded
            and len(source.readers(index)) == 1
            and index not in source.outputs
            and values.constant(index).size
            and np.isfinite(values.constant(index)).all()
        ):
            return None
    is_grouped = (
        node.op == "CONV_2D" and source.tensors[x].shape[-1:] != source.tensors[constants[0]].shape[-1:]
    )
    return None if is_grouped else layer


def _input_depth(source: SourceGraph, node: Node) -> int:
    """Return how many input channels a layer's weights tell apart."""
    shape = source.tensors[node.inputs[0 if node.op == "DEPTHWISE_CONV_2D" else 1]].shape
    return shape[-1] if shape else 1


def _carried_inputs(source: SourceGraph, node: Node) -> list[int]:
    """Return the inputs whose channels' factors, if they all have the same, pass on to the node's output."""
    if not node.inputs or len(node.outputs) != 1 or not source.is_float(node.outputs[0]):
        return []
    first, last = source.tensors[node.inputs[0]], source.tensors[node.inputs[-1]]
    width = source.tensors[node.outputs[0]].shape[-1:]
    argument = last.data if source.is_constant(last.index) else None
    condition = traits_of(node).commutes_with_scale
    if condition == "both inputs":
        return [first.index, last.index] if first.shape[-1:] == last.shape[-1:] else []
    if condition == "always":
        carries = True
    elif argument is None:
        carries = False
    elif condition == "constant factor":
        carries = first.shape[-1:] == width
    elif condition == "channels not reduced":
        carries = bool(first.shape) and not np.isin(argument, (-1, len(first.shape) - 1)).any()
    else:
        carries = condition == "channels not padded" and len(node.inputs) == 2 and not argument[-1:].any()
    return [first.index] if carries else []


def _by_input_channel(values: Values, node: Node, channels: int) -> NDArray[Any]:
    """Return a layer's weights as [anything, input channel, anything]."""
    weights = values.constant(node.inputs[1])
    if node.op == "DEPTHWISE_CONV_2D":
        return weights.reshape(-1, channels, weights.shape[-1] // _input_depth(values.source, node))
    return weights.reshape(-1, channels, 1)


def _by_output_channel(values: Values, node: Node, layer: Layout, channels: int) -> NDArray[Any]:
    """Return a layer's weights as [anything, output channel, anything]."""
    weights = values.constant(node.inputs[1])
    return weights.reshape(-1, channels, 1) if layer.axis else weights.reshape(1, channels, -1)


def _relative_peaks(arrays: list[NDArray[Any]]) -> NDArray[np.float64]:
    """Return each channel's peak as a fraction of its array's peak, in the array where that is greatest."""
    peaks = np.array([np.abs(array).max(axis=(0, 2)) for array in arrays], np.float64)
    return np.asarray((peaks / np.maximum(peaks.max(axis=1, keepdims=True), 1e-300)).max(axis=0))


def _factors(values: Values, path: _Path, settings: Settings) -> NDArray[np.float64]:
    """Return the divisors that make each channel's relative peak that of the weights that read it."""
    written = [np.reshape(values.channels(index)[:2], (-1, path.channels, 1)) for index in path.tensors]
    written += [
        _by_output_channel(values, node, layer, path.channels)
        for node, layer in path.writers
        if not prefers_per_channel(node, settings.activations, settings.integer_weights, settings.format)
    ]
    magnitudes = _relative_peaks(written)
    gain = _relative_peaks([_by_input_channel(values, node, path.channels) for node, _ in path.readers])
    if not magnitudes.any() or not gain.any():
        return np.ones(path.channels)
    magnitudes = np.maximum(magnitudes, _LEAST_RELATIVE_MAGNITUDE * np.median(magnitudes[magnitudes > 0]))
    factors = np.sqrt(magnitudes / np.maximum(gain, 1e-12))
    # Channels that hardly reach the next layer may be most of them, and must not set the overall size.
    return np.asarray(factors / np.median(factors[gain >= _LEAST_LIVE_GAIN]))


def _rescale(values: Values, path: _Path, factors: NDArray[np.float64]) -> None:
    for node, layer in path.writers:
        _, weights, bias = layer.operands(node)
        values.scale(weights, _by_output_channel(values, node, layer, path.channels), 1 / factors)
        if bias >= 0:
            values.scale(bias, values.constant(bias).reshape(1, -1, 1), 1 / factors)
    for node, _ in path.readers:
        values.scale(node.inputs[1], _by_input_channel(values, node, path.channels), factors)
    for index in path.tensors:
        divided = (np.reshape(part, (-1, path.channels)) / factors for part in values.channels(index))
        values.changed_channels[index] = Channels(*(part.ravel() for part in divided))

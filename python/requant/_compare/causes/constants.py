"""Suspects among weights, biases and other real constants: too coarse, saturated, or not the reference's."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.wording import mention
from requant._compare.pairing import Pairing
from requant._compare.statistics import Floats, Statistics
from requant._compare.suspect import BIAS, OTHER_WEIGHTS, WEIGHTS, Operand, Suspect
from requant._compare.weights import by_filter, filter_energies, weight_positions, weight_sqnr
from requant._model import Node, Tensor
from requant._model.codes import has_scale, per_tensor
from requant._model.operators import traits_of
from requant._model.refit_metadata import was_refitted_from

_COARSE = 1 / 32  # the relative error of weights; 8 bits give about 1/128
_SATURATED = 0.999 * 2**30  # converters stop a bias at the end of int32, or halfway there
# In steps, RMS over a filter. Rounding to nearest gives 0.29, and methods that round otherwise under 0.7.
_MOVED = 1
_FLOAT_STEP = 2**-8  # of the value: that of bfloat16, the coarsest
_UNIT_ERROR = 1 / 128  # of a float output's RMS: stands in for its step


def constant_suspects(pairing: Pairing, statistics: Mapping[int, Statistics]) -> Iterator[Suspect]:
    """Yield the suspects in running order."""
    for node in pairing.candidate.model.nodes:
        slack: Floats | float = 0
        is_refitted = False  # so that its weights and bias differ on purpose
        for position in weight_positions(pairing, node):
            if not (both := pairing.constants(node.index, position)) or not both[0].size:
                continue
            is_refitted = was_refitted_from(pairing.candidate.model, both[0])
            if not is_refitted and (suspect := _other_weights(pairing, node, position, *both)):
                yield suspect
            elif suspect := _coarse_weights(pairing, node, position, *both):
                slack = _greatest_correction(statistics, node, *both)
                yield suspect
        if (layout := traits_of(node).layout) and (both := pairing.constants(node.index, layout.bias)):
            suspect = _saturated_bias(pairing, node, layout.bias, *both)
            if not suspect and not is_refitted:
                suspect = _other_bias(pairing, statistics, node, *both, slack)
            if suspect:
                yield suspect


def reference_constants(pairing: Pairing, nodes: Iterable[Node]) -> dict[Operand, NDArray[Any]]:
    """Return the reference's values for the weights and biases of `nodes`."""
    constants = {}
    for node in nodes:
        layout = traits_of(node).layout
        for position in (*weight_positions(pairing, node), *([layout.bias] if layout else [])):
            if both := pairing.constants(node.index, position):
                constants[node.index, position] = both[0]
    return constants


def _stored(pairing: Pairing, node: Node, position: int) -> Tensor:
    return pairing.candidate.model.tensors[pairing.candidate.value_of[node.inputs[position]]]


def _steps(tensor: Tensor, values: NDArray[Any]) -> NDArray[Any]:
    """Return the distance to the next value that `tensor` can hold, for each of its `values`."""
    if (quantization := tensor.quantization) is None or not has_scale(tensor):
        return np.asarray(np.abs(values) * _FLOAT_STEP + np.finfo(np.float16).smallest_normal)
    axis = 0 if values.ndim == 1 else quantization.axis
    centred = quantization.unchecked(quantization.scale, 0, axis, quantization.block_size)
    return np.abs(centred.dequantize(np.ones(values.shape, np.int8)))


def _other_weights(
    pairing: Pairing, node: Node, position: int, expected: NDArray[Any], actual: NDArray[Any]
) -> Suspect | None:
    tensor = _stored(pairing, node, position)
    distances = np.nan_to_num((actual - expected) / _steps(tensor, expected), nan=0, posinf=0, neginf=0)
    # A quantizer may choose to clip a filter's few largest weights. Those keep their sign and their rank.
    rows, ours, theirs = (by_filter(node, x) for x in (distances, actual, expected))
    peaks = np.abs(ours).max(axis=1, keepdims=True)
    is_clipped = (np.abs(ours) >= 0.85 * peaks) & (np.abs(theirs) > peaks) & (ours * theirs > 0)
    is_clipped &= is_clipped.mean(axis=1, keepdims=True) < 0.25
    moved = np.sqrt(np.square(np.where(is_clipped, 0, rows), dtype=np.float64).mean(axis=1))
    if not moved.max() > _MOVED:
        return None
    count, worst = np.count_nonzero(moved > _MOVED), int(moved.argmax())
    evidence = f"the weights of node {node.index} ({node.op}), {mention(tensor)}, are not the reference's: "
    if len(moved) > 1:
        evidence += f"{count} of its {len(moved)} filters differ, filter {worst} "
    else:
        evidence += "they differ "
    if has_scale(tensor):
        evidence += f"by {moved[worst]:.3g} steps (RMS), where rounding moves a weight by half a step at most"
    else:
        evidence += "by more than any float format rounds"
    evidence += f". Their SQNR is {weight_sqnr(pairing, node):.1f} dB."
    channel = worst if len(moved) > 1 else None
    constants = {(node.index, position): expected}
    return Suspect(OTHER_WEIGHTS, tensor.index, node.index, evidence, channel=channel, constants=constants)


def _coarse_weights(
    pairing: Pairing, node: Node, position: int, expected: NDArray[Any], actual: NDArray[Any]
) -> Suspect | None:
    signal, noise = filter_energies(node, expected, actual)
    # A few huge weights flatter a filter's energies, but not its median weight.
    medians = np.median(by_filter(node, np.where(expected != 0, np.abs(actual / expected - 1), 0)), axis=1)
    errors = np.where(signal > 0, np.maximum(np.sqrt(noise / signal), medians), 0).clip(max=1)
    extent = math.sqrt(np.square(errors).mean())
    if not extent >= _COARSE:
        return None
    tensor = _stored(pairing, node, position)
    channel = int(errors.argmax()) if len(errors) > 1 else None
    evidence = (
        f"the weights of node {node.index} ({node.op}), {mention(tensor)}, have an SQNR of "
        f"{weight_sqnr(pairing, node):.1f} dB. Rounding moves a typical one by {extent:.0%}"
    )
    if channel is not None:
        evidence += f", and one of filter {channel} by {errors[channel]:.0%}"
    constants = reference_constants(pairing, [node])  # the bias may have been corrected for these weights
    return Suspect(WEIGHTS, tensor.index, node.index, f"{evidence}.", extent, channel, constants=constants)


def _greatest_correction(
    statistics: Mapping[int, Statistics], node: Node, expected: NDArray[Any], actual: NDArray[Any]
) -> Floats | float:
    """Return about how far a quantizer may move each bias to cancel the mean error of these weights."""
    layout = traits_of(node).layout
    if layout is None or (totals := statistics.get(node.inputs[layout.input])) is None:
        return 0
    typical_input = np.sqrt(totals.signal.sum() / totals.count.sum())
    return np.asarray(np.abs(by_filter(node, actual - expected)).sum(axis=1) * typical_input, np.float64)


def _saturated_bias(
    pairing: Pairing, node: Node, position: int, expected: NDArray[Any], actual: NDArray[Any]
) -> Suspect | None:
    tensor = _stored(pairing, node, position)
    if tensor.type != "int32" or tensor.data is None:
        return None
    if not (saturated := np.abs(tensor.data.astype(np.int64)) >= _SATURATED).any():
        return None
    channel = int(np.where(saturated, np.abs(expected - actual), -1).argmax())
    evidence = (
        f"{saturated.sum()} of the biases of node {node.index} ({node.op}), {mention(tensor)}, are at the "
        f"limit of int32; channel {channel} has {actual.flat[channel]:.4g} "
        f"where it should have {expected.flat[channel]:.4g}."
    )
    constants = {(node.index, position): np.where(saturated, expected, actual)}
    return Suspect(BIAS, tensor.index, node.index, evidence, channel=channel, constants=constants)


def _other_bias(
    pairing: Pairing,
    statistics: Mapping[int, Statistics],
    node: Node,
    expected: NDArray[Any],
    stated: NDArray[Any],
    slack: Floats | float,
) -> Suspect | None:
    """A bias's own step is tiny, and quantizers move it on purpose, so the output's step is the measure."""
    layout, tensors = traits_of(node).layout, pairing.candidate.model.tensors
    assert layout is not None
    tensor, output = _stored(pairing, node, layout.bias), tensors[node.outputs[0]]
    if not expected.size or (totals := statistics.get(output.index)) is None:
        return None
    x, weights = (tensors[index].quantization for index in layout.operands(node)[:2])
    actual, steps = stated, _steps(tensor, expected)
    if x and weights and weights.scales.size in (1, stated.size) and tensor.dtype.kind == "i":
        steps = x.scales[0] * weights.scales.astype(np.float64)  # as kernels assume, whatever the file states
        actual = np.asarray(tensor.data) * steps
    quantization = per_tensor(output)
    unit = (
        quantization.scale
        if quantization
        else _UNIT_ERROR * np.sqrt(totals.signal.sum() / totals.count.sum())
    )
    distances = (np.abs(actual - expected) / np.maximum(steps, unit)).ravel()
    if np.size(slack) in (1, distances.size):
        distances[np.abs(actual - expected).ravel() <= slack] = 0
    if not distances.max() > _MOVED:
        return None
    channel = int(distances.argmax())
    evidence = (
        f"{np.count_nonzero(distances > _MOVED)} of the {distances.size} biases of node {node.index} "
        f"({node.op}), {mention(tensor)}, are not the reference's: channel {channel} has "
        f"{actual.flat[channel]:.4g} where it should have {expected.flat[channel]:.4g}."
    )
    if not np.allclose(actual, stated, rtol=0.01):
        evidence += " Their scale is not the input's times the weights', which is what kernels assume."
    constants = {(node.index, layout.bias): expected}
    return Suspect(OTHER_WEIGHTS, tensor.index, node.index, evidence, channel=channel, constants=constants)

"""Rules for each tensor's own scales and zero points."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from requant._lint.codes import BYTES, CODES, LEAST_NORMAL
from requant._lint.scope import Scope, Violation, first, tally
from requant._model import Node, Quantization, Tensor
from requant._model.dtypes import code_range
from requant._model.operators import operators_with

# These read the scale even of a 32-bit or 64-bit integer.
_CONVERSIONS = operators_with(lambda traits: traits.is_conversion and traits.needs_scales)
_NEED_SCALES = operators_with(lambda traits: traits.needs_scales)


def illegal_scales(scope: Scope) -> Iterator[Violation]:
    for node, tensor, quantization in _quantized_tensors(scope):
        scales = quantization.scales
        illegal = ~((scales >= LEAST_NORMAL) & np.isfinite(scales))
        if illegal.any():
            illegal &= ~((scales == 0) & _empty_channels(tensor, quantization))
        if not illegal.any() or (tensor.type not in CODES and node.op not in _CONVERSIONS):
            continue  # no runtime reads a bias's scale, and `bias_scales` judges it
        scale = scales[first(illegal)]
        kind = "not finite" if not np.isfinite(scale) else "subnormal" if scale > 0 else "not positive"
        yield _in_channels(
            f"scale {scale:g} is {kind}",
            "Quantize again, and check that this tensor is finite and not constant while calibrating.",
            node,
            tensor,
            illegal,
        )


def zero_points_out_of_type(scope: Scope) -> Iterator[Violation]:
    for node, tensor, quantization in _quantized_tensors(scope):
        zero_points, (least, greatest) = quantization.zero_points, code_range(tensor.type)
        if (outside := (zero_points < least) | (zero_points > greatest)).any():
            yield _in_channels(
                f"zero point {zero_points[first(outside)]} does not fit {tensor.type}",
                "Widen the tensor's range to include 0, and quantize again.",
                node,
                tensor,
                outside,
            )


def asymmetric_zero_points(scope: Scope) -> Iterator[Violation]:
    roles = {}
    for layer in scope.layers:
        is_signed = layer.weights.dtype.kind == "i" or layer.is_hybrid
        if is_signed and layer.weights.data is not None and layer.node.op != "BATCH_MATMUL":
            roles[layer.weights.index] = "such weights"
        if layer.bias:
            roles[layer.bias.index] = "a bias"
    widened = {y.tensor.index for _, x, y in scope.quantized("SOFTMAX") if x.tensor.type in BYTES}
    for node, tensor, quantization in _quantized_tensors(scope):
        role = "int16" if tensor.type == "int16" and tensor.index not in widened else roles.get(tensor.index)
        zero_points, (least, greatest) = quantization.zero_points, code_range(tensor.type)
        if (
            role
            and (shifted := (zero_points != 0) & (zero_points >= least) & (zero_points <= greatest)).any()
        ):
            yield _in_channels(
                f"the zero point of {role} must be 0, and runtimes may refuse or ignore "
                f"{zero_points[first(shifted)]}",
                "Quantize the tensor symmetrically.",
                node,
                tensor,
                shifted,
            )


def scale_counts(scope: Scope) -> Iterator[Violation]:
    remedy = (
        "Give the tensor one scale, or one for each output channel with that axis as quantized_dimension."
    )
    layers = {layer.weights.index: layer for layer in scope.layers}
    for node, tensor, quantization in _quantized_tensors(scope):
        try:
            quantization._check_shape(tensor.shape)
        except ValueError as error:
            yield Violation(str(error), remedy, node, tensor)
            continue
        layer = layers.get(tensor.index)
        if layer and not quantization.block_size and quantization.axis not in (None, layer.axis):
            text = (
                f"its scales lie along axis {quantization.axis}, but its output channels along {layer.axis}"
            )
            yield Violation(text, remedy, layer.node, tensor)


def missing_quantization(scope: Scope) -> Iterator[Violation]:
    seen = set()
    for node in scope.nodes_of(_NEED_SCALES):
        operands = [tensor for tensor in scope.at(node.inputs + node.outputs) if tensor.type in CODES]
        if not any(tensor.quantization or tensor.type in BYTES for tensor in operands):
            continue  # int16 may be a plain integer
        for tensor in operands:
            if tensor.quantization is None and tensor.index not in seen:
                seen.add(tensor.index)
                text = f"it is {tensor.type}, but has no scale"
                yield Violation(text, "Quantize again, with a range for this tensor.", node, tensor)


def _quantized_tensors(scope: Scope) -> Iterator[tuple[Node, Tensor, Quantization]]:
    """Yield each tensor whose quantization means something, with the first node that uses it.

    Files leave stale and zero scales on floats, on indices and on integers that are only cast.
    """
    biases = {layer.bias.index for layer in scope.layers if layer.bias}
    for index, nodes in scope.users.items():
        tensor = scope.tensors[index]
        if tensor.quantization is None or tensor.dtype.kind not in "iu":
            continue
        if tensor.type not in CODES and index not in biases:
            nodes = [node for node in nodes if node.op in _CONVERSIONS]
        elif not tensor.quantization.scales.any():
            nodes = [node for node in nodes if node.op != "CAST" and not node.is_custom]
        if nodes:
            yield nodes[0], tensor, tensor.quantization


def _empty_channels(tensor: Tensor, quantization: Quantization) -> NDArray[np.bool_]:
    """Converters give the scale 0 to a channel of weights that are all 0."""
    axis = quantization.axis
    if tensor.data is None or axis is None or not 0 <= axis < tensor.data.ndim:
        return np.zeros(1, np.bool_)
    if tensor.shape[axis] != quantization.scales.size:
        return np.zeros(1, np.bool_)
    others = tuple(other for other in range(tensor.data.ndim) if other != axis)
    return np.asarray(~tensor.data.any(others))


def _in_channels(text: str, remedy: str, node: Node, tensor: Tensor, flags: NDArray[np.bool_]) -> Violation:
    if flags.size == 1:
        return Violation(text, remedy, node, tensor)
    return Violation(f"{text} ({tally(flags)})", remedy, node, tensor, first(flags))

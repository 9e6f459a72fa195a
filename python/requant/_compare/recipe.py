"""Reads from a candidate the settings with which `quantize` would make a model like it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from requant._compare.pairing import Pairing
from requant._model import Node, Tensor
from requant._model.codes import has_scale, per_tensor
from requant._model.equalization_metadata import KEY as EQUALIZED
from requant._model.operators import traits_of
from requant._targets.registry import Target, resolve_target

_WEIGHT_BITS = {"int2": 2, "int4": 4, "uint4": 4, "int16": 16}


def recipe_of(pairing: Pairing, target: Target) -> dict[str, Any] | None:
    """Return `activations` and the other settings that are not defaults, or None if nothing is quantized."""
    model = pairing.candidate.model
    layers = list(_layers(pairing))
    types = {
        node.index: _type(model.tensors[node.outputs[0]])
        for node in model.nodes
        if node.index in pairing.nodes and node.outputs
    }
    counts = Counter(type for type in types.values() if type not in (None, "float"))
    settings: dict[str, Any] = {}
    if counts:
        settings["activations"] = usual = counts.most_common(1)[0][0]
        ends = {_type(tensor) for tensor in (*model.inputs, *model.outputs)} - {None}
        if len(ends) == 1 and ends != {usual}:
            settings["io"] = ends.pop()
        types |= {node.index: "dynamic" for node, _ in layers if types.get(node.index) == "float"}
        if overrides := _exceptions(pairing, types, usual):
            settings["overrides"] = overrides
    elif layers:
        is_hybrid = any(weights.index in node.inputs for node, weights in layers)
        settings["activations"] = "dynamic" if is_hybrid else "float"
    else:
        return None
    if layers:
        settings |= _weight_settings(layers)
    if model.format != pairing.reference.model.format:
        settings["format"] = model.format
    if isinstance(target, str) and target != resolve_target(None, model):
        settings["target"] = target
    if EQUALIZED in model.metadata:
        settings["equalize"] = True
    return settings


def _type(tensor: Tensor) -> str | None:
    """Return the name that `quantize` has for the type of real values, or None for indices and the like."""
    if tensor.dtype.kind == "f":
        return "float"
    return tensor.type if per_tensor(tensor) and tensor.dtype.itemsize <= 2 else None


def _layers(pairing: Pairing) -> Iterator[tuple[Node, Tensor]]:
    """Yield each layer that has quantized weights, with them."""
    outline = pairing.candidate
    for node in outline.model.nodes:
        index = outline.constant(node, layout.weights) if (layout := traits_of(node).layout) else None
        if index is not None and has_scale(outline.model.tensors[index]):
            yield node, outline.model.tensors[index]


def _weight_settings(layers: list[tuple[Node, Tensor]]) -> dict[str, Any]:
    """Go by the width that most weights have, and the grouping that most layers of each kind have."""
    bits: Counter[int] = Counter()
    convolutions, dense = Counter[str](), Counter[str]()
    for node, weights in layers:
        quantization, layout = weights.quantization, traits_of(node).layout
        assert quantization is not None
        assert layout is not None
        bits[_WEIGHT_BITS.get(weights.type, 8)] += math.prod(weights.shape)
        groupings = dense if node.op == "FULLY_CONNECTED" else convolutions
        if quantization.block_size:
            groupings[f"block:{quantization.block_size}"] += 1
        elif weights.shape[layout.axis] > 1:
            groupings["per_tensor" if quantization.axis is None else "per_channel"] += 1
    grouping = (dense or convolutions or Counter(["per_channel"])).most_common(1)[0][0]
    if grouping == "per_tensor" and convolutions["per_channel"] > convolutions["per_tensor"]:
        grouping = "per_tensor_dense"
    settings = {"weight_bits": bits.most_common(1)[0][0], "weights": grouping}
    return {name: value for name, value in settings.items() if value not in (8, "per_channel")}


def _exceptions(pairing: Pairing, types: dict[int, str | None], usual: str | None) -> dict[Any, Any]:
    """Return overrides for the nodes of another type than the `usual`: by operator where all agree."""
    by_op: dict[str, dict[str, str]] = defaultdict(dict)
    for index, type in types.items():
        theirs = pairing.reference.model.nodes[pairing.nodes[index]]
        if type is not None and traits_of(theirs).passes_codes is None:
            by_op[theirs.op][f"node:{theirs.index}"] = type
    overrides: dict[str, str] = {}
    for op, nodes in by_op.items():
        kinds = set(nodes.values())
        overrides |= {op: kinds.pop()} if len(kinds) == 1 else nodes
    return {selector: type for selector, type in overrides.items() if type != usual}

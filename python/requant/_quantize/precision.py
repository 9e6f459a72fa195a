"""Mixed precision: chooses the type that each node computes in, which its outputs then have."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from requant._base.groups import Groups
from requant._model import Node
from requant._model.operators import traits_of
from requant._quantize.layer import WeightForm
from requant._quantize.rules import RULES, KernelLimits
from requant._quantize.selectors import select
from requant._quantize.settings import FLOAT, Settings, parse_type
from requant._quantize.source import SourceGraph
from requant._quantize.values import Values

_NARROW_TO_WIDE = ("uint8", "int8", "int16", FLOAT)

# The 8-bit SOFTMAX aborts once a row's exponentials sum to 512. That sum is 1 / the row's top probability.
_MAX_EXPONENTIALS, _LEAST_TOP_PROBABILITY = 512, 1 / 400
# It also aborts if beta times the input's scale is below 2**-26, and the 16-bit one wraps above about 4.
_LEAST_SOFTMAX_SPAN, _MAX_SOFTMAX_SPAN = 255 * 2.0**-24, 65536
# Scores this many times further below zero than any is above it come from a mask.
_MASK_RATIO = 1000


class Precision:
    """`types` has the type of each node that handles real values, by index.

    `obstacles` says, for each node that is in float although nobody asked for that, why. `forms` has
    the form of the weights of each layer that gets them rounded.
    """

    def __init__(self, values: Values, settings: Settings) -> None:
        self._source, self._values, self._base = values.source, values, settings.activations
        self.types: dict[int, str] = {}
        self.obstacles: dict[int, str] = {}
        self._asked = _requests(self._source, settings.overrides or {})
        for node in self._source.nodes:
            if not traits_of(node).reads_only_shape and self._source.float_operands(node):
                self._assign(node, self._asked.get(node.index, self._base))
        for node in self._source.nodes:
            self._protect_input(node)
        self._leave_isolated_moves_in_float()
        self.forms = {
            node.index: WeightForm(_weight_type(node, type, settings), is_per_channel(node, type, settings))
            for node in self._source.nodes
            if traits_of(node).layout and (type := self.types.get(node.index, FLOAT)) != FLOAT
        }

    def tensor_type(self, index: int) -> str:
        """Return the type that an activation is computed in. An input suits the widest of its readers."""
        if producer := self._source.producers.get(index):
            return self.types[producer.index]
        types = [self.types[node.index] for node in self._source.readers(index) if node.index in self.types]
        return max(types, key=_NARROW_TO_WIDE.index, default=self._base)

    def _assign(self, node: Node, type: str) -> None:
        rule = RULES.get(node.op) if not node.is_custom else None
        if rule and type == "uint8" and type not in rule.types:
            type = "int8"  # the same values, with every code 128 lower
        if type != FLOAT and (obstacle := self._obstacle(node, rule, type)):
            self.obstacles[node.index], type = obstacle, FLOAT
        self.types[node.index] = type

    def _obstacle(self, node: Node, rule: KernelLimits | None, type: str) -> str | None:
        source, values = self._source, self._values
        if rule is None or type not in rule.types:
            return f"no {type} form"
        if source.data_dependent.isdisjoint(node.inputs):
            return "computes from constants and shapes alone"
        activation = node.options.get("fused_activation_function", "NONE")
        if activation in ("TANH", "SIGN_BIT") or (node.op == "CONCATENATION" and activation != "NONE"):
            return "its fused activation has no integer form"
        for index in filter(source.is_float, node.inputs):
            if source.is_constant(index):
                if not traits_of(node).passes_codes and not np.isfinite(values.extremes(index)).all():
                    return "a constant is not finite"
            elif index not in source.producers and index not in source.inputs:
                return "reads a variable"
        if layout := traits_of(node).layout:
            _, weights, bias = layout.operands(node)
            if not all(index < 0 or source.is_constant(index) for index in (weights, bias)):
                return "its weights or bias are not constant"
            if not values.constant(weights).size:
                return "its weights are empty"
        return self._softmax_obstacle(node, type) if node.op == "SOFTMAX" else None

    def _softmax_obstacle(self, node: Node, type: str) -> str | None:
        low, high = self._values.range(node.inputs[0], type)
        span = (max(high, 0) - min(low, 0)) * node.options["beta"]
        if type == "int16":
            return (
                None if 0 < span < _MAX_SOFTMAX_SPAN else "its scores are too far apart for the int16 kernel"
            )
        shape = self._source.tensors[node.inputs[0]].shape
        may_be_flat = bool(shape) and shape[-1] >= _MAX_EXPONENTIALS
        if may_be_flat and math.prod(shape) == shape[-1]:  # calibration shows the top of a single row
            tops = self._values.calibration._sample_ranges(node.outputs[0])[:, 1]
            may_be_flat = tops.min() < _LEAST_TOP_PROBABILITY
        if may_be_flat or span < _LEAST_SOFTMAX_SPAN:
            return "its scores may be so even that LiteRT's 8-bit kernel would abort"
        return None

    def _protect_input(self, node: Node) -> None:
        """Hold a node's last input in float if rounding it would give infinity, or wipe it out."""
        source = self._source
        if not ((traits_of(node).has_pole or node.op == "SOFTMAX") and source.is_float(node.inputs[-1])):
            return
        held = [node.inputs[-1]]
        if held[0] not in source.activations:
            return
        low, high = self._values.extremes(held[0])
        if node.op == "SOFTMAX":
            is_fragile, cause = -low > _MASK_RATIO * max(high, 1), "masked scores"
        else:
            # int16 does no better, as its kernels interpolate between 256 steps on each side of zero.
            is_fragile, cause = low <= high / 255 and high >= low / 255, "values too close to zero"
            # In x / sqrt(v + epsilon), rounding the root's input would lose the epsilon.
            if (root := source.producers.get(held[0])) and root.op in ("SQRT", "POW"):
                held.append(root.inputs[0])
        for holder in holders(source, held) if is_fragile else ():
            if self.types.get(holder.index, FLOAT) != FLOAT and holder.index not in self._asked:
                self.types[holder.index] = FLOAT
                self.obstacles[holder.index] = f"{node.op} reads {cause}"

    def _leave_isolated_moves_in_float(self) -> None:
        """Leave in float the nodes that would round values only to move them between float nodes."""
        source = self._source
        moves = [node for node in source.nodes if self.types.get(node.index, FLOAT) != FLOAT and _moves(node)]
        groups: Groups[int] = Groups()
        for node in moves:
            groups.join(source.float_operands(node))
        neighbours = defaultdict(set)
        for index, type in self.types.items():
            node = source.nodes[index]
            if type == FLOAT or not _moves(node) or index in self._asked:
                for operand in source.float_operands(node):
                    neighbours[groups[operand][0]].add(type)
        for node in moves:
            operands = source.float_operands(node)
            if neighbours[groups[operands[0]][0]] == {FLOAT} and not source.is_constant(operands[0]):
                self.types[node.index] = FLOAT
                self.obstacles[node.index] = "only moves values for float operators"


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


def _moves(node: Node) -> bool:
    return node.op in RULES and traits_of(node).passes_codes is not None


def _requests(source: SourceGraph, overrides: Mapping[Any, str]) -> dict[int, str]:
    """Return the type that `overrides` asks of each node. Of two requests, the later one counts."""
    requests: dict[int, str] = {}
    for selector, name in overrides.items():
        type = parse_type("override", name)
        tensors, numbers = select(source.given, selector)
        if not tensors and not numbers:
            raise ValueError(
                f"override {selector!r} matches nothing; give a tensor's index or name, a glob over names,"
                " an operator such as 'SOFTMAX', or 'node:12'"
            )
        nodes = [node for node in source.nodes if source.given_number(node) in numbers]
        nodes = [node for node in nodes if source.float_operands(node)] + holders(source, tensors)
        if not nodes:
            raise ValueError(f"override {selector!r} matches nothing that would be quantized")
        requests |= {node.index: type for node in nodes}
    return requests


def holders(source: SourceGraph, tensors: list[int]) -> list[Node]:
    """Return the nodes that must compute in a type for `tensors` to be held in it.

    Those are their producers and readers. A node that only moves values would round them on its other side,
    so its other operands are held too.
    """
    pending = list(filter(source.is_float, tensors))
    seen, nodes = set(pending), {}
    while pending:
        index = pending.pop()
        for node in filter(None, (source.producers.get(index), *source.readers(index))):
            nodes[node.index] = node
            if _moves(node):
                fresh = [
                    i for i in source.float_operands(node) if i not in seen and not source.is_constant(i)
                ]
                seen.update(fresh)
                pending += fresh
    return list(nodes.values())

"""Mixed precision: chooses the type that each node computes in, and the form of each layer's weights."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from requant._base.groups import Groups
from requant._model import Node
from requant._model.operators import traits_of
from requant._quantize.choices import TABLES, UNCHANGED, Choice, Request, candidates, departure, weight_layout
from requant._quantize.fragile import fragile_nodes, outlying_nodes
from requant._quantize.layer import Place
from requant._quantize.overrides import Requests
from requant._quantize.rules import RULES
from requant._quantize.settings import CODE_TYPES, DYNAMIC, FLOAT, Settings, parse_type
from requant._quantize.source import is_move
from requant._quantize.support import has_kernel, has_slow_int16
from requant._quantize.values import Values

# The choices that the target was found to refuse or get wrong, each with the reason.
Vetoes: TypeAlias = Mapping[tuple[Place, Choice], str]

_NARROW_TO_WIDE = ("uint8", "int8", "int16", FLOAT)

# The 8-bit SOFTMAX aborts once a row's exponentials sum to 512. That sum is 1 / the row's top probability.
_MAX_EXPONENTIALS, _LEAST_TOP_PROBABILITY = 512, 1 / 400
# It also aborts if beta times the input's scale is below 2**-26, and the 16-bit one wraps above about 4.
_LEAST_SOFTMAX_SPAN, _MAX_SOFTMAX_SPAN = 255 * 2.0**-24, 65536
_MAX_FLOAT16 = float(np.finfo(np.float16).max)


class Precision:
    """The choices for one subgraph, all by the index of the node.

    `types` has the type of each node that handles real values, and `forms` the form of each layer's weights
    if they are rounded. `obstacles` says why a node is in float although nobody asked for that, and
    `departures` what a layer's weights are if others were asked for. `io` is the type of the subgraph's
    inputs and outputs, or None for that of the nodes next to them.
    """

    def __init__(self, values: Values, settings: Settings, requests: Requests, vetoes: Vetoes) -> None:
        self._source = source = values.source
        self._values, self._settings, self._requests, self._vetoes = values, settings, requests, vetoes
        self.runtime = settings.runtime
        has_float_ends = source.is_called or values.calibration is None  # callers pass floats
        self.io = FLOAT if has_float_ends else settings.io and parse_type("io", settings.io)
        self.choices: dict[int, Choice] = {}
        self.obstacles: dict[int, str] = {}
        self.widened: list[int] = []  # for outliers
        for node in source.nodes:
            is_computed = not traits_of(node).reads_only_shape and not source.is_folded(node)
            if is_computed and source.float_operands(node):
                self._assign(node, self._request(node))
        if values.calibration is not None:
            for node, reason in fragile_nodes(values):
                self._hold_in_float(node, reason)
            for node in outlying_nodes(values):
                self._widen(node)
            self._leave_idle_islands_in_float()
        self.types = {index: choice.type for index, choice in self.choices.items()}
        self.forms = {index: choice.form for index, choice in self.choices.items() if choice.form}
        self.departures = {index: text for index in self.forms if (text := self._departure(index))}

    def tensor_type(self, index: int) -> str:
        """Return the type that an activation is computed in. An input suits the widest of its readers."""
        if producer := self._source.producers.get(index):
            return self.types.get(producer.index, FLOAT)
        types = [self.types[node.index] for node in self._source.readers(index) if node.index in self.types]
        is_static = self._settings.activations in CODE_TYPES and self._values.calibration is not None
        is_static &= index not in self._source.masked
        return max(
            types, key=_NARROW_TO_WIDE.index, default=self._settings.activations if is_static else FLOAT
        )

    def input_type(self, index: int) -> str:
        """Return the type of one of the subgraph's inputs. Codes cannot hold a mask, whatever `io` is."""
        if index in self._values.fed_back:
            return self.output_type(self._values.fed_back[index])
        type = self.tensor_type(index)
        return type if index in self._source.masked else self.io or type

    def output_type(self, index: int) -> str:
        """Return the type of one of the subgraph's outputs.

        Whether a node is vetoed can depend on its scales, and the model's interface should not.
        """
        producer, type = self._source.producers.get(index), self.tensor_type(index)
        if self.io or type != FLOAT or producer is None:
            return self.io or type
        place, asked = (self._source.number, producer.index), self._request(producer).activations
        is_vetoed = any(vetoed == place and choice.type == asked != FLOAT for vetoed, choice in self._vetoes)
        return asked if is_vetoed and has_kernel(self.runtime, "QUANTIZE", FLOAT, asked) else FLOAT

    def rounds_as_weights(self, node: Node, index: int) -> bool:
        """Whether a tensor is the weights of a node that has a form for them."""
        layout = weight_layout(self._source, node) if node.index in self.forms else None
        return layout is not None and node.inputs[layout.weights] == index

    def _request(self, node: Node) -> Request:
        request = self._requests[self._source.number, node.index]
        if self._values.calibration is None and request.activations in CODE_TYPES:
            return request._replace(activations=DYNAMIC, weight_bits=4 if request.weight_bits == 4 else None)
        return request

    def _departure(self, index: int) -> str | None:
        node, type = self._source.nodes[index], self.types[index]
        request = self._request(node)
        if type != FLOAT and request.weight_bits == 4 and not has_kernel("litert", node.op, type, "int4"):
            request = request._replace(weight_bits=None)  # the option is defined to leave these layers alone
        return departure(node, request, self.forms[index])

    def _assign(self, node: Node, request: Request) -> None:
        """Take the first candidate that nothing stands against, or else float."""
        reasons = []
        for choice in candidates(self._source, node, request, self._settings):
            reason = self._vetoes.get(((self._source.number, node.index), choice)) or self._obstacle(
                node, choice
            )
            if reason is None:
                self.choices[node.index] = choice
                return
            reasons.append(reason)
        self.choices[node.index] = UNCHANGED
        if request.activations in CODE_TYPES:
            where = f" on {self.runtime}" if node.op in RULES else ""
            reasons.append(f"no {request.activations} form{where}")
        elif request.activations != FLOAT and (
            weight_layout(self._source, node) or traits_of(node).is_recurrent
        ):
            reasons.append("no form with rounded weights")
        if reasons:
            self.obstacles[node.index] = reasons[0]

    def _obstacle(self, node: Node, choice: Choice) -> str | None:
        source, values = self._source, self._values
        if source.data_dependent.isdisjoint(node.inputs):
            return "computes from constants and shapes alone"
        for index in filter(source.is_float, node.inputs):
            if source.is_constant(index):
                limit = _MAX_FLOAT16 if choice.form and choice.form.type == "float16" else math.inf
                may_saturate = traits_of(node).passes_codes and not choice.form
                if not may_saturate and not np.abs(values.extremes(index)).max() < limit:
                    return "a constant is not finite" if limit == math.inf else "a constant is beyond float16"
            elif choice.type != FLOAT and index not in source.producers and index not in source.inputs:
                return "reads a variable"
        if choice.type == FLOAT:
            return None
        activation = node.options.get("fused_activation_function", "NONE")
        if activation in ("TANH", "SIGN_BIT") or (node.op == "CONCATENATION" and activation != "NONE"):
            return "its fused activation has no integer form"
        if layout := traits_of(node).layout:
            _, weights, bias = layout.operands(node)
            if not all(index < 0 or source.is_constant(index) for index in (weights, bias)):
                return "its weights or bias are not constant"
            if not values.constant(weights).size:
                return "its weights are empty"
        return self._softmax_obstacle(node, choice.type) if node.op == "SOFTMAX" else None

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
            tops = self._values.sample_ranges(node.outputs[0])[:, 1]
            may_be_flat = tops.min() < _LEAST_TOP_PROBABILITY
        if may_be_flat or span < _LEAST_SOFTMAX_SPAN:
            return "its scores may be so even that LiteRT's 8-bit kernel would abort"
        return None

    def _is_integer(self, node: Node) -> bool:
        return self.choices.get(node.index, UNCHANGED).type != FLOAT

    def _hold_in_float(self, node: Node, reason: str) -> None:
        if not self._is_integer(node) or self._request(node).is_insisted:
            return
        if node.op in TABLES and weight_layout(self._source, node):
            self._assign(node, self._request(node)._replace(activations=DYNAMIC))
        else:
            self.choices[node.index], self.obstacles[node.index] = UNCHANGED, reason

    def _widen(self, node: Node) -> None:
        """Let an 8-bit node compute in int16 if it can or, where that is slow, as in a dynamic model."""
        narrow, request = self.choices.get(node.index, UNCHANGED), self._request(node)
        if narrow.type not in ("int8", "uint8") or request.is_insisted:
            return
        wide = DYNAMIC if has_slow_int16(self.runtime) else "int16"
        self._assign(node, request._replace(activations=wide, weight_bits=request.weight_bits or 8))
        if self.obstacles.pop(node.index, None):
            self.choices[node.index] = narrow
        elif not is_move(node):
            self.widened.append(node.index)

    def _leave_idle_islands_in_float(self) -> None:
        """Leave in float the integer nodes that lie between float ones, and multiply by no weights.

        They would round values, and save no time or memory by that.
        """
        source = self._source
        groups: Groups[int] = Groups()
        nodes = list(filter(self._is_integer, source.nodes))
        operands = {
            n.index: [i for i in source.float_operands(n) if not source.is_constant(i)] for n in nodes
        }
        for node in nodes:
            groups.join(operands[node.index])
        islands = defaultdict(list)
        for node in nodes:
            if operands[node.index]:
                islands[groups[operands[node.index][0]][0]].append(node)
        ends = {*source.inputs, *source.outputs}
        for first, island in islands.items():
            users = (user for index in groups[first] for user in source.users[index])
            meets_float = any(user.index in self.choices and not self._is_integer(user) for user in users)
            if any(self._is_worth_integers(node) for node in island):
                continue
            if meets_float and all(map(is_move, island)):
                reason = "only moves values for float operators"
            elif source.is_called or (meets_float and ends.isdisjoint(groups[first])):
                reason = "lies between float operators"
            else:
                continue
            for node in island:
                self._hold_in_float(node, reason)

    def _is_worth_integers(self, node: Node) -> bool:
        has_weights = bool(traits_of(node).layout) or node.op == "BATCH_MATMUL"
        is_lookup = is_move(node) and self._source.is_constant(self._source.float_operands(node)[0])
        return has_weights or is_lookup or node.op == "FAKE_QUANT" or self._request(node).is_insisted

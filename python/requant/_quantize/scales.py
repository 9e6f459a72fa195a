"""Gives each activation its scale and zero point, in every type that a node wants it in."""

from typing import TypeAlias

from requant._base.groups import Groups
from requant._model import Node, Quantization
from requant._model.operators import traits_of
from requant._quantize.histogram import Range
from requant._quantize.precision import Precision
from requant._quantize.rules import RULES, Kernel
from requant._quantize.settings import CODE_TYPES, FLOAT
from requant._quantize.source import is_move
from requant._quantize.values import Values
from requant.quant import choose_parameters

# A tensor's index, and a type.
_Form: TypeAlias = tuple[int, str]

# A tensor with several readers joins a group only if that makes its step at most this many times coarser.
_MAX_COARSENING = 2


def spanning(low: float, high: float, type: str, symmetric: bool | None = None) -> Quantization:
    """Return the quantization for a range. [0, 0] counts as [-1, 1], so that a later bias keeps precision."""
    if low == high == 0:
        low, high = -1, 1
    return choose_parameters(low, high, type, symmetric=symmetric)


class Scales:
    """Tensors between which codes pass unchanged form a group, whose one range covers them all."""

    def __init__(self, values: Values, precision: Precision) -> None:
        self._source, self._values, self._runtime = values.source, values, precision.runtime
        self._precision = precision
        self._groups: Groups[_Form] = Groups()
        # Both by the first member of a group.
        self._chosen: dict[_Form, Quantization] = {}
        self._ranges: dict[_Form, Range] = {}
        nodes = [(self._source.nodes[i], type) for i, type in precision.types.items() if type != FLOAT]
        for x, y in values.fed_back.items():  # the initial state must fit too
            self._ranges |= {(y, t): _union([self._range((x, t)), self._range((y, t))]) for t in CODE_TYPES}
        for node, type in nodes:
            if node.op == "FAKE_QUANT":
                self._honour(node, type)
        for node, type in nodes:
            traits = traits_of(node)
            if traits.fixed_output:
                self._chosen[node.outputs[0], type] = traits.fixed_output[type]
            elif traits.passes_codes:
                self._tie(node, type)
        for index in filter(self._source.is_float, self._source.outputs):
            producer, type = self._source.producers.get(index), precision.output_type(index)
            if producer and precision.io is None and type in traits_of(producer).fixed_output:
                self._chosen[self._groups[index, type][0]] = traits_of(producer).fixed_output[type]
        for x, y in values.fed_back.items():
            if (type := precision.output_type(y)) != FLOAT:
                self._follow(x, y, type)
        for node, type in nodes:
            self._respect_multiplier(node, type)

    def of(self, index: int, type: str) -> Quantization:
        """Return the quantization of a tensor in `type`."""
        first = self._groups[index, type][0]
        if first not in self._chosen:
            self._chosen[first] = spanning(*self._range(first), type)
        return self._chosen[first]

    def of_input(self, index: int) -> Quantization:
        """Return the quantization of one of the subgraph's inputs.

        State has that of the output that it is fed from, so that a program can copy the bytes across.
        """
        if index in self._values.fed_back:
            return self.of_output(self._values.fed_back[index])
        return self.of(index, self._precision.input_type(index))

    def of_output(self, index: int) -> Quantization:
        """Return that of one of its outputs. Between int8 and uint8, codes are only shifted."""
        type, end = self._precision.tensor_type(index), self._precision.output_type(index)
        if {type, end} != {"int8", "uint8"}:
            return self.of(index, end)
        own = self.of(index, type)
        return Quantization(own.scale, own.zero_point + (128 if type == "int8" else -128))

    def _range(self, form: _Form) -> Range:
        first = self._groups[form][0]
        return self._ranges.get(first) or self._values.range(*first)

    def _honour(self, node: Node, type: str) -> None:
        """Give a FAKE_QUANT's result its trained grid, and its input too if nothing else has a say."""
        source, (x,), (y,) = self._source, node.inputs, node.outputs
        self._chosen[y, type] = source.trained_grids[y].quantization(type)
        producer = source.producers.get(x)
        if len(source.readers(x)) == 1 and x not in source.outputs and not (producer and is_move(producer)):
            self._chosen.setdefault((x, type), self._chosen[y, type])

    def _follow(self, state: int, output: int, type: str) -> None:
        """Let the readers of an input of state take it as it comes, unless they need a wider range."""
        first, whole = self._groups[state, type][0], self._range((output, type))
        if _union([self._range(first), whole]) == whole:
            self._chosen.setdefault(first, self.of_output(output))

    def _tie(self, node: Node, type: str) -> None:
        """Put a node's outputs in one group with its inputs. An input that stays out will be requantized."""
        source = self._source
        inputs = list(filter(source.is_float, node.inputs))
        # Of a constant that meets an activation, all that matters shows in the output's range.
        inputs = [index for index in inputs if not source.is_constant(index)] or inputs
        outputs = [(index, type) for index in node.outputs if source.is_float(index)]
        forms = [(index, type) for index in inputs]
        fixed = [self._chosen.get(self._groups[form][0]) for form in forms]
        only_moves_inputs = len(inputs) + len(outputs) == len(source.float_operands(node))
        if fixed[0] and only_moves_inputs and all(other == fixed[0] for other in fixed):
            self._groups.join(forms + outputs)
            self._chosen[self._groups[outputs[0]][0]] = fixed[0]
            return
        ranges = [self._range(form) for form in forms + outputs]
        whole = _union(ranges)
        members = outputs + [
            form
            for form, pinned, own in zip(forms, fixed, ranges, strict=False)
            if not pinned
            and (len(source.readers(form[0])) == 1 or _width(whole) <= _MAX_COARSENING * _width(own))
        ]
        self._groups.join(members)
        self._ranges[self._groups[outputs[0]][0]] = whole

    def _respect_multiplier(self, node: Node, type: str) -> None:
        """Coarsen a node's output if its kernel could not hold the multiplier otherwise."""
        rule = RULES[node.op]
        if rule.least_scale is None:
            return
        if layout := traits_of(node).layout:
            x, weights, _ = layout.operands(node)
            low, high = self._values.extremes(weights)
            scales = [self.of(x, type).scale, max(-low, high) / 127]
        else:
            scales = [self.of(index, type).scale for index in node.inputs if self._source.is_float(index)]
        least, output = (
            rule.least_scale(Kernel(self._runtime, node.op, type), scales),
            self.of(node.outputs[0], type),
        )
        if output.scale < least:
            self._chosen[self._groups[node.outputs[0], type][0]] = Quantization(least, output.zero_point)


def _union(ranges: list[Range]) -> Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def _width(ends: Range) -> float:
    return max(ends[1], 0) - min(ends[0], 0)

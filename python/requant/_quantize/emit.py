"""Writes the quantized graph: typed tensors, rounded constants, and conversions wherever types meet."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from requant._model import Model, Node, Quantization
from requant._model.frozen import same
from requant._model.operators import Layout, traits_of
from requant._quantize.draft import Draft, assemble
from requant._quantize.layer import Place, QuantizedConstant, RoundedLayer
from requant._quantize.plan import Plan
from requant._quantize.settings import FLOAT, parse_type

# Options that select other kernels than those that the scales are chosen for.
_CLEARED_OPTIONS = ("pot_scale_int16", "asymmetric_quantize_inputs")


class Emitted(NamedTuple):
    """A quantized model, and the index in its subgraph that each node of the plan's source now has."""

    model: Model
    nodes: Mapping[Place, int]


def emit(plan: Plan, layers: Mapping[Place, RoundedLayer]) -> Emitted:
    """Return the model that `plan` describes, with these constants for its layers. This rounds no weights."""
    emitters = {number: _Emitter(plan, number, layers) for number in plan.graphs}
    model = assemble(plan, {number: emitter.draft() for number, emitter in emitters.items()})
    return Emitted(model, {place: n for emitter in emitters.values() for place, n in emitter.nodes.items()})


class _Emitter:
    """Writes one subgraph."""

    def __init__(self, plan: Plan, number: int, layers: Mapping[Place, RoundedLayer]) -> None:
        self._plan, self._number, self._layers = plan.graphs[number], number, layers
        self._precision, self._scales = self._plan.precision, self._plan.scales
        self._source, self._draft = self._plan.values.source, Draft(self._plan.values)
        self.nodes: dict[Place, int] = {}
        self._io = plan.settings.io and parse_type("io", plan.settings.io)
        # For each tensor of the float model, those that stand for it. Of an activation, the first is exact.
        self._forms: dict[int, list[int]] = {}

    def draft(self) -> Draft:
        for index in filter(self._source.is_float, self._source.inputs):
            self._retype(index, self._io or self._precision.tensor_type(index))
            self._forms[index] = [index]
        for node in self._source.nodes:
            type = self._precision.types.get(node.index)
            if type is None:
                inputs = [self._forms.get(index, [index])[0] for index in node.inputs]
                self.nodes[self._number, node.index] = self._draft.emit(node, inputs, node.outputs)
            else:
                self._write(node, type)
        return self._draft

    def _write(self, node: Node, type: str) -> None:
        source = self._source
        changes: dict[str, Any] = {}
        if type == FLOAT:
            inputs = [self._activation(i, FLOAT, None) if self._is_activation(i) else i for i in node.inputs]
        else:
            if layer := traits_of(node).layout:
                inputs = self._layer_inputs(node, layer, type)
            else:
                inputs = [self._operand(node, index, type) for index in node.inputs]
            options = {name: False if name in _CLEARED_OPTIONS else v for name, v in node.options.items()}
            changes = {"options": options, "version": None}
        outputs = [self._result(index, type) if source.is_float(index) else index for index in node.outputs]
        self.nodes[self._number, node.index] = self._draft.emit(node, inputs, outputs, **changes)
        for index, written in zip(node.outputs, outputs, strict=True):
            if written != index:
                self._draft.convert(written, index)

    def _is_activation(self, index: int) -> bool:
        return index in self._forms and not self._source.is_constant(index)

    def _quantization(self, index: int, type: str) -> Quantization | None:
        return None if type == FLOAT else self._scales.of(index, type)

    def _retype(self, index: int, type: str) -> None:
        if type != FLOAT:
            self._draft.retype(index, type, self._scales.of(index, type), data=None)

    def _result(self, index: int, type: str) -> int:
        """Return the tensor for a node to write. If the model's output has another type, it is a new one."""
        if self._io and self._io != type and index in self._source.outputs:
            own = self._quantization(index, type)
            if own and {type, self._io} == {"int8", "uint8"}:
                shift = 128 if type == "int8" else -128
                self._draft.retype(index, self._io, Quantization(own.scale, own.zero_point + shift))
            else:
                self._retype(index, self._io)
            self._forms[index] = [self._draft.add(index, type, type, own)]
        else:
            self._retype(index, type)
            self._forms[index] = [index]
        return self._forms[index][0]

    def _layer_inputs(self, node: Node, layer: Layout, type: str) -> list[int]:
        x, weights_index, bias_index = layer.operands(node)
        weights, bias = self._layers[self._number, node.index]
        inputs = list(node.inputs)
        inputs[layer.input] = self._operand(node, x, type)
        inputs[layer.weights] = self._constant(weights_index, weights)
        if bias and bias_index >= 0:
            inputs[layer.bias] = self._constant(bias_index, bias)
        elif bias:
            inputs[layer.bias :] = [self._add_constant(weights_index, "bias", bias)]
        return inputs

    def _operand(self, node: Node, index: int, type: str) -> int:
        """Return the tensor through which a node that computes in `type` reads an input."""
        if not self._source.is_float(index):
            return index
        if self._source.is_constant(index):
            return self._constant(index, self._plan.operand(node, index))
        scaled_like = node.outputs[0] if traits_of(node).passes_codes else index
        return self._activation(index, type, self._scales.of(scaled_like, type))

    def _activation(self, index: int, type: str, quantization: Quantization | None) -> int:
        forms, tensors = self._forms[index], self._draft.tensors
        for form in forms:
            if tensors[form].type == type and tensors[form].quantization == quantization:
                return form
        forms.append(self._draft.add(index, type, type, quantization))
        self._draft.convert(forms[0], forms[-1])
        return forms[-1]

    def _constant(self, index: int, codes: QuantizedConstant) -> int:
        """Return a tensor that holds `codes`: the constant itself, unless others read it differently."""
        is_first = index not in self._forms
        forms = self._forms.setdefault(index, [])
        for tensor in (self._draft.tensors[form] for form in forms):
            if same((tensor.type, tensor.quantization, tensor.data), tuple(codes)):
                return tensor.index
        if is_first and not self._is_read_as_float(index):
            shape = codes.data.shape
            self._draft.retype(index, codes.type, codes.quantization, data=codes.data, shape=shape)
            forms.append(index)
        else:
            forms.append(self._add_constant(index, codes.type, codes))
        return forms[-1]

    def _is_read_as_float(self, index: int) -> bool:
        types = (self._precision.types.get(node.index) for node in self._source.readers(index))
        return FLOAT in types or index in self._source.outputs

    def _add_constant(self, like: int, suffix: str, codes: QuantizedConstant) -> int:
        fields = {"data": codes.data, "shape": codes.data.shape, "shape_signature": None}
        return self._draft.add(like, suffix, codes.type, codes.quantization, **fields)

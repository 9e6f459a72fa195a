"""Writes the quantized graph: typed tensors, rounded constants, and conversions wherever types meet."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from requant._model import Model, Node, Quantization
from requant._model.frozen import frozen_array, same
from requant._model.operators import operators_with, traits_of
from requant._quantize.choices import weight_layout
from requant._quantize.draft import Draft, assemble
from requant._quantize.layer import Place, QuantizedConstant, RoundedLayer
from requant._quantize.plan import Plan
from requant._quantize.settings import FLOAT

# Options that select other kernels than those that the scales are chosen for.
_CLEARED_OPTIONS = {"pot_scale_int16", "asymmetric_quantize_inputs"}
_CLAMPS = operators_with(lambda traits: traits.clamp)


class Emitted(NamedTuple):
    """A quantized model, and how its nodes correspond to those of the plan's source."""

    model: Model
    nodes: Mapping[Place, int]  # the index that a node of the source now has
    origins: tuple[tuple[int, ...], ...]  # by subgraph and node, the node of the source that it serves
    rewritten: Mapping[Place, str] = {}  # what `lowering` made of a node of the source


def emit(plan: Plan, layers: Mapping[Place, RoundedLayer]) -> Emitted:
    """Return the model that `plan` describes, with these constants for its layers. This rounds no weights."""
    emitters = [_Emitter(plan, number, layers) for number in plan.graphs]
    drafts = [emitter.draft() for emitter in emitters]
    return Emitted(
        assemble(plan, dict(enumerate(drafts))),
        {place: index for emitter in emitters for place, index in emitter.nodes.items()},
        tuple(tuple(draft.origins) for draft in drafts),
    )


class _Emitter:
    """Writes one subgraph."""

    def __init__(self, plan: Plan, number: int, layers: Mapping[Place, RoundedLayer]) -> None:
        self._plan, self._number, self._layers = plan.graphs[number], number, layers
        self._precision, self._scales = self._plan.precision, self._plan.scales
        self._source, self._draft = self._plan.values.source, Draft(self._plan.values, plan.settings.runtime)
        self.nodes: dict[Place, int] = {}
        # For each tensor of the float model, those that stand for it. Of an activation, the first is exact.
        self._forms: dict[int, list[int]] = {}
        self._dequantized: dict[int, int] = {}

    def draft(self) -> Draft:
        for index in filter(self._source.is_float, self._source.inputs):
            if (end := self._precision.input_type(index)) != FLOAT:
                self._draft.retype(index, end, self._scales.of_input(index), data=None)
            self._forms[index] = [index]
        for node in self._source.nodes:
            self._draft.origin, type = node.index, self._precision.types.get(node.index)
            if self._source.is_folded(node):
                continue
            if type is None:
                inputs = [self._forms.get(index, [index])[0] for index in node.inputs]
                self.nodes[self._number, node.index] = self._draft.emit(node, inputs, node.outputs)
            elif node.op == "FAKE_QUANT" and type != FLOAT:
                self._write_fake_quant(node, type)
            else:
                self._write(node, type)
        return self._draft

    def _write(self, node: Node, type: str) -> None:
        source, options = self._source, dict(node.options)
        inputs = self._inputs(node, type)
        if form := self._precision.forms.get(node.index):
            reads_floats_as_codes = type == FLOAT and not form.is_dequantized
            options |= dict.fromkeys(options.keys() & {"asymmetric_quantize_inputs"}, reads_floats_as_codes)
        if type != FLOAT:
            options |= dict.fromkeys(options.keys() & _CLEARED_OPTIONS, False)
        results = [self._trained_result(index, type) for index in node.outputs]
        outputs = [self._result(index, type) if source.is_float(index) else index for index in results]
        activation = options.get("fused_activation_function")
        if node.op == "TRANSPOSE_CONV" and self._plan.format == "circle" and activation in _CLAMPS:
            # ONE has no fused activation for it.
            linear = self._draft.add(outputs[0], "linear", type, self._draft.tensors[outputs[0]].quantization)
            written = self._draft.emit(
                node, inputs, [linear], options=options | {"fused_activation_function": "NONE"}
            )
            self._draft.emit(Node(0, activation, (), ()), [linear], outputs)
        else:
            written = self._draft.emit(node, inputs, outputs, options=options)
        self.nodes[self._number, node.index] = written
        for index, output in zip(results, outputs, strict=True):
            if output != index:
                self._draft.convert(output, index)

    def _trained_result(self, index: int, type: str) -> int:
        """Return the result of a FAKE_QUANT that a node can write in place of its own, or else `index`."""
        readers = self._source.readers(index)
        if (
            type == FLOAT
            or len(readers) != 1
            or readers[0].op != "FAKE_QUANT"
            or index in self._source.outputs
        ):
            return index
        result, is_alike = readers[0].outputs[0], self._precision.types[readers[0].index] == type
        return result if is_alike and self._scales.of(index, type) == self._scales.of(result, type) else index

    def _write_fake_quant(self, node: Node, type: str) -> None:
        """Its work is done by converting its input to the scale of its result."""
        (x,), (y,) = node.inputs, node.outputs
        if y in self._forms:  # the node before it wrote that
            return
        given = self._draft.tensors[self._forms[x][0]]
        if (given.type, given.quantization) == (
            type,
            self._scales.of(y, type),
        ) and y not in self._source.outputs:
            self._forms[y] = [given.index]
            return
        output = self._result(y, type)
        self._draft.convert(given.index, output)
        if output != y:
            self._draft.convert(output, y)

    def _inputs(self, node: Node, type: str) -> list[int]:
        layout = weight_layout(self._source, node)
        rounded = self._layers.get((self._number, node.index))
        if layout is None:
            return [self._operand(node, index, type) for index in node.inputs]
        constants = (layout.weights, layout.bias) if rounded else ()
        inputs = [i if at in constants else self._operand(node, i, type) for at, i in enumerate(node.inputs)]
        (_, weights, bias), codes = layout.operands(node), rounded and rounded.bias
        if rounded:
            inputs[layout.weights] = self._weights(node, weights, rounded.weights)
            if bias >= 0:
                inputs[layout.bias] = self._bias(bias, codes) if codes else self._operand(node, bias, type)
        if bias < 0 and not codes and self._plan.format == "circle" and traits_of(node).layout:
            channels = self._source.tensors[weights].shape[layout.axis]  # ONE's kernels count on a bias
            codes = QuantizedConstant(FLOAT, None, np.zeros(channels, np.float32))
        if bias < 0 and codes:
            inputs[layout.bias :] = [self._add_constant(weights, "bias", codes)]
        return inputs

    def _weights(self, node: Node, index: int, codes: QuantizedConstant) -> int:
        form = self._precision.forms[node.index]
        if form.is_dequantized and codes.quantization and codes.quantization.block_size:
            return self._scaled_blocks(index, codes, codes.quantization)
        return self._expanded(index, codes) if form.is_dequantized else self._constant(index, codes)

    def _bias(self, index: int, codes: QuantizedConstant) -> int:
        return self._expanded(index, codes) if codes.type == "float16" else self._constant(index, codes)

    def _expanded(self, index: int, codes: QuantizedConstant) -> int:
        """Return the result of a DEQUANTIZE of a constant that holds `codes`."""
        stored = self._constant(index, codes)
        if stored not in self._dequantized:
            self._dequantized[stored] = self._draft.add(index, "dequantized", FLOAT, None)
            self._draft.convert(stored, self._dequantized[stored])
        return self._dequantized[stored]

    def _scaled_blocks(self, index: int, codes: QuantizedConstant, blocks: Quantization) -> int:
        """Return weights that are computed as codes times scales, since DEQUANTIZE takes no blocks."""
        draft, shape = self._draft, codes.data.shape
        factors = (
            QuantizedConstant(codes.type, Quantization(1), codes.data.reshape(-1, blocks.block_size)),
            QuantizedConstant("float16", None, frozen_array(blocks.scales.astype(np.float16)[:, None])),
        )
        stored = [self._add_constant(index, one.type, self._plan.store.shared(one)) for one in factors]
        reals = [draft.add(one, "dequantized", FLOAT, None) for one in stored]
        for one, real in zip(stored, reals, strict=True):
            draft.convert(one, real)
        product, result = (
            draft.add(stored[0], "scaled", FLOAT, None),
            draft.add(index, "dequantized", FLOAT, None),
        )
        sizes = self._add_constant(
            index, "shape", QuantizedConstant("int32", None, np.array(shape, np.int32))
        )
        draft.emit(Node(0, "MUL", (), ()), reals, [product])
        draft.emit(Node(0, "RESHAPE", (), ()), [product, sizes], [result])
        return result

    def _is_activation(self, index: int) -> bool:
        return index in self._forms and not self._source.is_constant(index)

    def _result(self, index: int, type: str) -> int:
        """Return the tensor for a node to write. If the model's output has another type, it is a new one."""
        end = self._precision.output_type(index) if index in self._source.outputs else type
        if end != type:
            own = None if type == FLOAT else self._scales.of(index, type)
            if end != FLOAT:
                self._draft.retype(index, end, self._scales.of_output(index), data=None)
            self._forms[index] = [self._draft.add(index, type, type, own)]
        else:
            if type != FLOAT:
                self._draft.retype(index, type, self._scales.of(index, type), data=None)
            self._forms[index] = [index]
        return self._forms[index][0]

    def _operand(self, node: Node, index: int, type: str) -> int:
        """Return the tensor through which a node that computes in `type` reads an input."""
        if not self._source.is_float(index):
            return index
        if type == FLOAT:
            return self._activation(index, FLOAT, None) if self._is_activation(index) else index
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
        precision = self._precision
        return index in self._source.outputs or any(
            precision.types.get(node.index) == FLOAT and not precision.rounds_as_weights(node, index)
            for node in self._source.readers(index)
        )

    def _add_constant(self, like: int, suffix: str, codes: QuantizedConstant) -> int:
        fields = {"data": codes.data, "shape": codes.data.shape, "shape_signature": None}
        return self._draft.add(like, suffix, codes.type, codes.quantization, **fields)

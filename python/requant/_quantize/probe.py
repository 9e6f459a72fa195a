"""Float models in which only a few tensors are rounded, which show what quantizing just those costs."""

from collections.abc import Iterable
from typing import Any

from requant._model import Model, ModelSource, Node
from requant._model.operators import traits_of
from requant._quantize.calibration import Calibration
from requant._quantize.draft import Draft
from requant._quantize.quantize import plan
from requant._quantize.scales import Scales
from requant._quantize.settings import FLOAT
from requant._quantize.weights import QuantizedConstant, quantize_layer, quantize_operand


def round_only(
    float_model: ModelSource, calibration: Calibration, tensors: Iterable[int], **options: Any
) -> Model:
    """Return a float model in which only `tensors` are rounded, as `quantize` would with these `options`.

    They are activations or constants. Each keeps its index and the type float32.
    """
    values, precision, settings = plan(float_model, calibration, options)
    source, scales, draft = values.source, Scales(values, precision), Draft(values)
    chosen = set(filter(source.is_float, tensors))

    def round_activation(index: int, origin: int, result: int) -> None:
        type = precision.tensor_type(index)
        codes = draft.add(index, type, type, scales.of(index, type))
        draft.convert(origin, codes)
        draft.convert(codes, result)

    def codes_of(index: int, reader: Node, type: str) -> QuantizedConstant:
        layer = traits_of(reader).layout
        if layer is None or index == reader.inputs[layer.input]:
            return quantize_operand(values, scales, reader, index, type)
        weights, bias = quantize_layer(values, scales, reader, layer, type, settings)
        return bias if bias and index != reader.inputs[layer.weights] else weights

    # A new tensor takes an input's rounded values, or a node's exact ones.
    rounded = [i for i in source.activations if i in chosen and precision.tensor_type(i) != FLOAT]
    stand_ins = {index: draft.add(index, "float", FLOAT, None) for index in rounded}
    fed = {index: stand_ins[index] for index in source.inputs if index in stand_ins}
    for index, stand_in in fed.items():
        round_activation(index, index, stand_in)
    for node in source.nodes:
        draft.emit(node, [fed.get(i, i) for i in node.inputs], [stand_ins.get(i, i) for i in node.outputs])
        for index in stand_ins.keys() & node.outputs:
            round_activation(index, stand_ins[index], index)
        if (type := precision.types.get(node.index, FLOAT)) != FLOAT:
            for index in filter(source.is_constant, chosen.intersection(node.inputs)):
                codes = codes_of(index, node, type)
                real = codes.quantization.dequantize(codes.data).reshape(source.tensors[index].shape)
                draft.retype(index, FLOAT, None, data=real)
    return draft.model(settings.format)

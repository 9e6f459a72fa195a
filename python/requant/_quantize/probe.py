"""Float models in which only a few tensors are rounded, which show what quantizing just those costs."""

from collections.abc import Iterable, Mapping

from requant._model import Model, Node
from requant._quantize.draft import Draft, assemble
from requant._quantize.layer import Place, QuantizedConstant, RoundedLayer
from requant._quantize.plan import Plan
from requant._quantize.settings import FLOAT


def round_only(plan: Plan, layers: Mapping[Place, RoundedLayer], tensors: Iterable[int]) -> Model:
    """Return a float model in which only `tensors` are rounded, as they are in `emit(plan, layers)`.

    They are activations or constants of the first subgraph. Each keeps its index and the type float32.
    """
    graph = plan.graphs[0]
    source, precision, scales, draft = (
        graph.values.source,
        graph.precision,
        graph.scales,
        Draft(graph.values, plan.settings.runtime),
    )
    chosen = set(filter(source.is_float, tensors))

    def round_activation(index: int, origin: int, result: int) -> None:
        type = precision.tensor_type(index)
        codes = draft.add(index, type, type, scales.of(index, type))
        draft.convert(origin, codes)
        draft.convert(codes, result)

    def codes_of(index: int, reader: Node) -> QuantizedConstant:
        layer = plan.layers.get((0, reader.index))
        if layer is None or index == reader.inputs[layer.layout.input]:
            return graph.operand(reader, index)
        weights, bias = layers[0, reader.index]
        return bias if bias and index != reader.inputs[layer.layout.weights] else weights

    # A new tensor takes an input's rounded values, or a node's exact ones.
    rounded = [
        i
        for i in source.activations
        if i in chosen and not source.is_constant(i) and precision.tensor_type(i) != FLOAT
    ]
    stand_ins = {index: draft.add(index, "float", FLOAT, None) for index in rounded}
    fed = {index: stand_ins[index] for index in source.inputs if index in stand_ins}
    for index, stand_in in fed.items():
        round_activation(index, index, stand_in)
    for node in source.nodes:
        if source.is_folded(node):
            continue
        draft.emit(node, [fed.get(i, i) for i in node.inputs], [stand_ins.get(i, i) for i in node.outputs])
        for index in stand_ins.keys() & node.outputs:
            round_activation(index, stand_ins[index], index)
        for index in filter(source.is_constant, chosen.intersection(node.inputs)):
            if precision.types.get(node.index, FLOAT) != FLOAT or precision.rounds_as_weights(node, index):
                _, quantization, data = codes_of(index, node)
                real = quantization.dequantize(data) if quantization else data.astype(FLOAT)
                draft.retype(index, FLOAT, None, data=real.reshape(source.tensors[index].shape))
    return assemble(plan, {0: draft})

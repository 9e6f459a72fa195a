"""The ways in which one node can be computed on a target, from what was asked to what is nearest."""

from collections.abc import Iterator
from typing import NamedTuple

from requant._model import Node
from requant._model.operators import Layout, traits_of
from requant._quantize.layer import WeightForm
from requant._quantize.rules import RULES
from requant._quantize.settings import CODE_TYPES, DYNAMIC, FLOAT, Settings, block_size
from requant._quantize.source import SourceGraph
from requant._quantize.support import has_kernel, reads_blocks

TABLES = ("EMBEDDING_LOOKUP", "GATHER")
_NO_BIAS = 2
_LEAST_TABLE_SIZE = 1024  # a GATHER from fewer values picks parameters, and not embeddings
_LEAST_BLOCKWISE_UNITS = 4  # LiteRT refuses fewer
_BITS = {"int4": 4, "int8": 8, "uint8": 8, "int16": 16, "float16": 16}


class Request(NamedTuple):
    """The options of `quantize` for one node. `activations` is FLOAT if not even its weights are rounded."""

    activations: str
    weights: str | None
    weight_bits: int | None
    is_insisted: bool = False  # an override names its type, so no default for fragile values applies


class Choice(NamedTuple):
    """The type of a node's activations, and the form of its weights if they are rounded as a layer's."""

    type: str
    form: WeightForm | None = None


UNCHANGED = Choice(FLOAT)


def weight_layout(source: SourceGraph, node: Node) -> Layout | None:
    """Return where a node has its operands, if it multiplies by constant float weights or looks them up."""
    if node.is_custom or len(node.inputs) < 2:
        return None
    layout = traits_of(node).layout
    position = layout.weights if layout else 0 if node.op == "GATHER" else 1
    index = node.inputs[position]
    if not (source.is_float(index) and source.is_constant(index)):
        return None
    shape, size = source.tensors[index].shape, source.constant(index).size
    if layout or not size or len(shape) < 2:
        return layout if size else None
    if node.op == "BATCH_MATMUL":
        return Layout(0, 1, _NO_BIAS, len(shape), len(shape) - (2 if node.options["adj_y"] else 1))
    is_table = node.op == "EMBEDDING_LOOKUP" or (node.op == "GATHER" and size >= _LEAST_TABLE_SIZE)
    return Layout(1 - position, position, _NO_BIAS, len(shape), 0) if is_table else None


def candidates(source: SourceGraph, node: Node, request: Request, settings: Settings) -> Iterator[Choice]:
    """Yield the choices for which the target has a kernel, the best first. Float is not among them."""
    mode = request.activations
    is_valid = node.op != "FAKE_QUANT" or not source.trained_grids.keys().isdisjoint(node.outputs)
    if mode in CODE_TYPES and node.op in RULES and is_valid and not node.is_custom:
        # int8 holds the same values as uint8, with every code 128 lower.
        for type in (mode, "int8") if mode == "uint8" else (mode,):
            yield from _integer_choices(node, type, request, settings)
    # A table is only read, so its rows can be rounded whatever the activations are.
    if (
        mode != FLOAT
        and (mode not in CODE_TYPES or node.op in TABLES)
        and (layout := weight_layout(source, node))
    ):
        shape = source.tensors[node.inputs[layout.weights]].shape
        yield from (Choice(FLOAT, form) for form in _float_forms(node, shape, request, settings))


def prefers_per_channel(node: Node, type: str, weights: str | None, format: str) -> bool:
    """Whether a layer that computes in `type` gets a scale for each output channel, if its target allows."""
    is_dense = node.op in ("FULLY_CONNECTED", "BATCH_MATMUL")
    if weights is None and type != FLOAT:
        return not is_dense if format == "circle" else type != "uint8"
    return weights != "per_tensor" and not (is_dense and weights == "per_tensor_dense")


def departure(node: Node, request: Request, form: WeightForm) -> str | None:
    """Say what a layer's weights are, if that is not what was expressly asked for."""
    is_as_asked = request.weight_bits in (None, _BITS[form.type])
    if request.weights == "float16":
        is_as_asked &= form.type == "float16"
    elif request.weights is not None:
        per_channel = prefers_per_channel(node, FLOAT, request.weights, "tflite")
        is_as_asked &= (form.per_channel, form.block_size) == (per_channel, block_size(request.weights))
    grouping = "in blocks" if form.block_size else "per channel" if form.per_channel else "per tensor"
    if request.activations == DYNAMIC and form.is_dequantized and node.op not in TABLES:
        return f"{form.type} {grouping}, dequantized for a float kernel"
    return None if is_as_asked else f"{form.type} {grouping}"


def _integer_choices(node: Node, type: str, request: Request, settings: Settings) -> Iterator[Choice]:
    traits, runtime = traits_of(node), settings.runtime
    if node.op == "FAKE_QUANT":
        # It becomes its result's scale. int16 has no zero point, so it could not clip at both ends.
        if type != "int16" or node.options["num_bits"] <= 8:
            yield Choice("int8" if type == "int16" else type)
    elif traits.layout is None:
        if has_kernel(runtime, node.op, type) and (not traits.fixed_output or type in traits.fixed_output):
            yield Choice(type)
    else:
        ladder = ["uint8"] if type == "uint8" else ["int8", "int16"] if type == "int16" else ["int8"]
        if type == "int16" and settings.format == "circle" and request.weight_bits in (None, 16):
            ladder.reverse()
        if request.weight_bits == 4 and type != "uint8":
            ladder.insert(0, "int4")
        preferred = prefers_per_channel(
            node, type, request.weights or settings.integer_weights, settings.format
        )
        # ONE's int8 convolutions demand a scale for each channel.
        is_demanded = settings.format == "circle" and type == "int8" and node.op != "FULLY_CONNECTED"
        for weights in ladder:
            for per_channel in (True,) if is_demanded else (preferred, not preferred):
                if has_kernel(runtime, node.op, type, weights, per_channel):
                    yield Choice(type, WeightForm(weights, per_channel))


def _float_forms(
    node: Node, shape: tuple[int, ...], request: Request, settings: Settings
) -> Iterator[WeightForm]:
    """Yield the forms of weights beside float activations: read as codes if asked, or through DEQUANTIZE."""
    runtime = settings.runtime
    if request.weights == "float16" or (request.weight_bits == 16 and request.activations not in CODE_TYPES):
        if has_kernel(runtime, "DEQUANTIZE", "float16"):
            yield WeightForm("float16", per_channel=False, is_dequantized=True)
        return
    block = block_size(request.weights)
    preferred = prefers_per_channel(node, FLOAT, request.weights, settings.format)
    is_lookup = node.op == "EMBEDDING_LOOKUP"  # which dequantizes only the rows that it reads
    is_dynamic = is_lookup or (request.activations == DYNAMIC and node.op != "GATHER")

    def reads_codes(type: str, per_channel: bool) -> bool:
        operands = (type,) if is_lookup else (FLOAT, type, per_channel)
        return is_dynamic and has_kernel(runtime, node.op, *operands)

    for type in ("int4", "int8") if request.weight_bits == 4 else ("int8",):
        can_dequantize = has_kernel(runtime, "DEQUANTIZE", type)
        is_dense = node.op == "FULLY_CONNECTED" and shape[0] >= _LEAST_BLOCKWISE_UNITS
        if block and (is_dense or is_lookup) and len(shape) == 2 and shape[1] % block == 0:
            if type == "int4" and reads_codes(type, True) and reads_blocks(runtime, settings.format):
                yield WeightForm(type, True, block)
            if is_dense and can_dequantize:
                yield WeightForm(type, True, block, is_dequantized=True)
        for per_channel in (preferred, not preferred):
            if reads_codes(type, per_channel):
                yield WeightForm(type, per_channel)
            if can_dequantize:
                yield WeightForm(type, per_channel, is_dequantized=True)

"""Rules for what one runtime aborts on, computes wrongly or leaves to other kernels."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from requant._lint.flow import misread_by
from requant._lint.layer import Layer
from requant._lint.scope import BYTES, Codes, Fault, Scope, codes_of
from requant._model import Node

_REFERENCES = ("litert", "tflite")
_ALL_REFERENCES = (*_REFERENCES, "tflm")
_SOFTMAX_SUM_LIMIT = 512


def softmax_aborts(scope: Scope) -> Iterator[Fault]:
    if scope.runtime not in _ALL_REFERENCES:
        return
    for node, x, _ in scope.quantized("SOFTMAX"):
        if x.tensor.type not in BYTES:
            continue
        classes, step = math.prod(x.tensor.shape[-1:]), x.scale * node.options["beta"]
        if step <= 2**-26:
            text = f"{scope.runtime} aborts, since the scale times beta, {step:g}, is not above 2^-26"
            yield Fault(text, "Check beta, and the range of the logits.", node, x.tensor)
        elif classes >= _SOFTMAX_SUM_LIMIT:
            yield Fault(
                f"{scope.runtime} aborts on any input that gives none of the {classes} classes a probability "
                f"above 1/{_SOFTMAX_SUM_LIMIT}",
                "End the model at the logits, or run SOFTMAX in float or int16.",
                node,
                x.tensor,
            )


def sum_aborts(scope: Scope) -> Iterator[Fault]:
    for node, a, y in scope.quantized("ADD", "SUB"):
        if (b := codes_of(scope.input(node, 1))) is None:
            continue
        headroom = 20 if a.tensor.type in BYTES else 12 if (node.op, scope.runtime) == ("ADD", "luci") else 15
        multiplier = 2 * max(a.scale, b.scale) / (2**headroom * y.scale)
        if multiplier >= 1 and (node.op == "ADD" or scope.runtime not in (*_REFERENCES, "xnnpack")):
            yield Fault(
                f"{scope.runtime} aborts, since the output multiplier, {multiplier:.3g}, is not below 1",
                "Widen the output's range, which is tiny beside the inputs'.",
                node,
                y.tensor,
            )


class _LayerBug(NamedTuple):
    runtimes: tuple[str, ...]
    ops: tuple[str, ...]
    applies: Callable[[Layer], object]
    text: str
    remedy: str


def _types(layer: Layer) -> tuple[str, str]:
    return layer.x.type, layer.weights.type


def _has_narrow_bias(layer: Layer) -> bool:
    return layer.x.type == "int16" and layer.bias is not None and layer.bias.type == "int32"


def _broadcasts_weights(layer: Layer) -> bool:
    batch, own = layer.x.shape[:-2], layer.weights.shape[:-2]
    return sum(size > 1 for size in batch) > 1 and math.prod(own) < math.prod(batch)


def _has_unequal_dilations(layer: Layer) -> bool:
    return bool(layer.node.options["dilation_w_factor"] != layer.node.options["dilation_h_factor"])


_CONV, _DEPTHWISE, _TRANSPOSED, _DENSE = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"
_LITERT_KERNELS = (*_REFERENCES, "xnnpack")  # for what XNNPACK does not take
_USE_INT8 = "Use int8 weights."
_ONE_SCALE = "Give the weights one scale."

_LAYER_BUGS = (
    _LayerBug(
        _ALL_REFERENCES,
        ("BATCH_MATMUL",),
        lambda a: a.is_per_channel and not a.is_hybrid,
        "loses the scales of per-channel weights",
        _ONE_SCALE,
    ),
    _LayerBug(
        _REFERENCES,
        ("BATCH_MATMUL",),
        lambda a: a.is_hybrid and _broadcasts_weights(a),
        "takes other rows' scales when it broadcasts quantized weights over several batch axes",
        "Reshape the input to one batch axis.",
    ),
    _LayerBug(
        _REFERENCES,
        (_CONV, _DENSE),
        lambda a: a.is_hybrid and a.weights.data is not None and a.weights.data.min() == -128,
        "multiplies a float input by a weight of -128 wrongly on x86-64",
        "Quantize the weights to [-127, 127].",
    ),
    _LayerBug(
        _LITERT_KERNELS,
        (_DEPTHWISE,),
        lambda a: a.is_hybrid and not a.is_per_channel and a.channels > 1,
        "gives garbage for a float input and weights with one scale",
        "Give the weights a scale for each channel.",
    ),
    _LayerBug(
        _LITERT_KERNELS,
        (_CONV, _DEPTHWISE),
        lambda a: _types(a) == ("int16", "int16"),
        "misreads or refuses int16 weights",
        _USE_INT8,
    ),
    _LayerBug(
        ("tflm",),
        (_TRANSPOSED,),
        lambda a: _types(a) == ("int16", "int16"),
        "misreads int16 weights",
        _USE_INT8,
    ),
    _LayerBug(
        ("onert-micro",),
        (_DENSE,),
        lambda a: _types(a) == ("int16", "int16"),
        "reads int16 weights as int8",
        _USE_INT8,
    ),
    _LayerBug(
        _LITERT_KERNELS,
        (_DEPTHWISE,),
        lambda a: _types(a) == ("int16", "int4"),
        "misreads int4 weights beside int16 activations",
        _USE_INT8,
    ),
    _LayerBug(
        ("tflite",),
        (_TRANSPOSED,),
        lambda a: a.weights.type == "int4" or _types(a) == ("float32", "uint8"),
        "misreads weights of this type",
        _USE_INT8,
    ),
    _LayerBug(
        ("litert", "xnnpack"),
        (_DENSE,),
        lambda a: (a.x.type, a.y.type) == ("int8", "int16"),
        "gives garbage for an int8 input and an int16 output",
        "Put a QUANTIZE to int16 before the node.",
    ),
    _LayerBug(
        ("tflm",),
        (_DEPTHWISE, _TRANSPOSED),
        _has_narrow_bias,
        "misreads an int32 bias beside int16 activations",
        "Use an int64 bias.",
    ),
    _LayerBug(
        _LITERT_KERNELS,
        (_CONV, _TRANSPOSED),
        lambda a: _has_narrow_bias(a) and a.node.options["quantized_bias_type"] != "int32",
        "reads the int32 bias as int64",
        "Set the option quantized_bias_type to int32.",
    ),
    _LayerBug(
        ("onert-micro",),
        (_CONV, _DEPTHWISE),
        lambda a: a.x.type == "int8" and _has_unequal_dilations(a),
        "takes the width's dilation from the height's",
        "Use equal dilations.",
    ),
    _LayerBug(
        ("luci",),
        (_DENSE,),
        lambda a: a.is_per_channel and not a.is_hybrid,
        "reads only one of the weights' scales",
        _ONE_SCALE,
    ),
    _LayerBug(
        ("luci",),
        (_TRANSPOSED,),
        lambda a: not a.is_hybrid and a.node.options["fused_activation_function"] != "NONE",
        "does not apply the fused activation",
        "Make the activation a node of its own.",
    ),
)


def layer_bugs(scope: Scope) -> Iterator[Fault]:
    for layer in scope.layers:
        for bug in _LAYER_BUGS:
            if scope.runtime in bug.runtimes and layer.node.op in bug.ops and bug.applies(layer):
                yield Fault(f"{scope.runtime} {bug.text}", bug.remedy, layer.node, layer.weights)


class _Bug(NamedTuple):
    runtimes: tuple[str, ...]
    op: str
    types: tuple[str, ...]
    applies: Callable[[Node, Codes, Codes], bool]
    text: str
    remedy: str


def _overshoots(node: Node, x: Codes, y: Codes) -> bool:
    """The step between samples is rounded to 1024ths, and the error adds up along a row."""
    corners, centres = int(node.options["align_corners"]), node.options["half_pixel_centers"]
    for size, resized in zip(x.tensor.shape[1:3], y.tensor.shape[1:3], strict=False):
        if resized > 1:
            step = (1024 * (size - corners) + (resized - corners) // 2) // (resized - corners)
            if (resized - 1) * step + (step // 2 - 512 if centres else 0) >= 1024 * size:
                return True
    return False


def _averages_pixels(x: Codes, y: Codes) -> bool:
    return len(x.tensor.shape) == 4 and math.prod(y.tensor.shape) == x.tensor.shape[0] * x.tensor.shape[3]


_SAME_QUANTIZATION = "Give the output the input's quantization."

_BUGS = (
    _Bug(
        ("tflite",),
        "SUM",
        ("int8",),
        lambda node, x, y: misread_by(x, y) == 0,
        "reads int8 codes as uint8",
        "Use a newer runtime, or an output scale that is not the input's.",
    ),
    _Bug(
        (*_LITERT_KERNELS, "tflm"),
        "SOFTMAX",
        ("int16",),
        lambda node, x, y: x.scale * node.options["beta"] >= 5,
        "overflows, since the input's scale times beta is 5 or more",
        "Narrow the range of the logits.",
    ),
    _Bug(
        _ALL_REFERENCES,
        "RESIZE_BILINEAR",
        ("int8", "int16"),
        _overshoots,
        "rounds its step so far up that it reads past the input",
        "Enlarge in two steps.",
    ),
    _Bug(
        ("tflm",),
        "CUMSUM",
        ("int8",),
        lambda node, x, y: x.zero_point != 0,
        "starts the sum from minus the zero point",
        "Quantize the input symmetrically.",
    ),
    _Bug(
        ("tflm",),
        "RELU6",
        ("int8", "int16"),
        lambda node, x, y: misread_by(x, y) >= 0.5,
        "ignores the output's quantization",
        _SAME_QUANTIZATION,
    ),
    _Bug(
        ("onert-micro",),
        "MEAN",
        ("int8",),
        lambda node, x, y: _averages_pixels(x, y) and misread_by(x, y) >= 0.5,
        "ignores the output's quantization in a mean over height and width",
        _SAME_QUANTIZATION,
    ),
)


def operator_bugs(scope: Scope) -> Iterator[Fault]:
    for bug in _BUGS:
        if scope.runtime in bug.runtimes:
            for node, x, y in scope.quantized(bug.op):
                if x.tensor.type in bug.types and bug.applies(node, x, y):
                    yield Fault(f"{scope.runtime} {bug.text}", bug.remedy, node, y.tensor)
    if scope.runtime in _REFERENCES:
        for node in scope.nodes(("LOCAL_RESPONSE_NORMALIZATION",)):
            text = f"{scope.runtime}'s reference kernel leaves out the last channel of the window"
            yield Fault(text, "Run it on the optimized kernels.", node, scope.output(node))


# The base-2 logarithms of the least and the greatest ratio of scales that XNNPACK takes.
_DELEGATED = {"ADD": (-10, 8), "SUB": (-10, 8), "MUL": (-16, 8), "QUANTIZE": (-8, 7), "LEAKY_RELU": (-8, 7)}


def undelegated_ratios(scope: Scope) -> Iterator[Fault]:
    if scope.runtime != "xnnpack":
        return
    for node, x, y in scope.quantized(*_DELEGATED):
        if x.tensor.type not in BYTES or y.tensor.type != x.tensor.type:
            continue
        ratios, other = [x.scale / y.scale], codes_of(scope.input(node, 1))
        if node.op == "LEAKY_RELU":
            ratios.append(ratios[0] * abs(node.options["alpha"]))
        elif other:
            ratios = [ratios[0] * other.scale] if node.op == "MUL" else [*ratios, other.scale / y.scale]
        least, greatest = _DELEGATED[node.op]
        if outside := [
            ratio
            for ratio in ratios
            if not 2**least <= ratio <= 2**greatest or ratio == 256  # only the limit 2^7 is inclusive
        ]:
            yield Fault(
                f"the ratio of scales, {outside[0]:.3g}, is outside 2^{least} to 2^{greatest}, so XNNPACK "
                "leaves the node to slower kernels that round differently",
                "Bring the ranges of the node's inputs and output closer together.",
                node,
                y.tensor,
            )

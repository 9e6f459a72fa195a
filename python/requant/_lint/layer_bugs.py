"""The forms of weights and biases that a runtime accepts and then computes wrongly."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from requant._lint.hazards import LITERT_KERNELS, REFERENCES
from requant._lint.layer import Layer
from requant._lint.scope import Scope, Violation


class _Bug(NamedTuple):
    runtimes: tuple[str, ...]
    ops: tuple[str, ...]
    applies: Callable[[Layer], bool]
    text: str
    remedy: str = "Use int8 weights."


def _takes(x: str, weights: str) -> Callable[[Layer], bool]:
    return lambda layer: (layer.x.type, layer.weights.type) == (x, weights)


def _has_channel_multipliers(layer: Layer) -> bool:
    return layer.is_per_channel and not layer.is_hybrid


def _has_narrow_bias(layer: Layer) -> bool:
    return layer.x.type == "int16" and layer.bias is not None and layer.bias.type == "int32"


def _broadcasts_weights(layer: Layer) -> bool:
    batch, own = layer.x.shape[:-2], layer.weights.shape[:-2]
    return layer.is_hybrid and sum(size > 1 for size in batch) > 1 and math.prod(own) < math.prod(batch)


def _has_least_code(layer: Layer) -> bool:
    return layer.is_hybrid and layer.weights.data is not None and int(layer.weights.data.min()) == -128


def _dilates_unequally(layer: Layer) -> bool:
    across, down = (layer.node.options[f"dilation_{axis}_factor"] for axis in "wh")
    return layer.x.type == "int8" and layer.weights.shape[2] > 1 and across != down


_CONV, _DEPTHWISE, _TRANSPOSED = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"
_DENSE, _MATMUL = "FULLY_CONNECTED", "BATCH_MATMUL"
_ONE_SCALE = "Give the weights one scale."

_BUGS = (
    _Bug((*REFERENCES, "tflm"), (_MATMUL,), _has_channel_multipliers, "loses per-channel scales", _ONE_SCALE),
    _Bug(("luci",), (_DENSE,), _has_channel_multipliers, "reads only one of the scales", _ONE_SCALE),
    _Bug(LITERT_KERNELS, (_CONV, _DEPTHWISE), _takes("int16", "int16"), "misreads or refuses int16 weights"),
    _Bug(("tflm",), (_TRANSPOSED,), _takes("int16", "int16"), "misreads int16 weights"),
    _Bug(("onert-micro",), (_DENSE,), _takes("int16", "int16"), "reads int16 weights as int8"),
    _Bug(LITERT_KERNELS, (_DEPTHWISE,), _takes("int16", "int4"), "misreads int4 weights beside int16"),
    _Bug(("tflite",), (_TRANSPOSED,), lambda layer: layer.weights.type == "int4", "misreads int4 weights"),
    _Bug(("tflite",), (_TRANSPOSED,), _takes("float32", "uint8"), "misreads uint8 weights beside float32"),
    _Bug(
        ("tflm",), (_DEPTHWISE, _TRANSPOSED), _has_narrow_bias, "misreads an int32 bias", "Use an int64 bias."
    ),
    _Bug(
        ("tflite",),
        (_CONV, _TRANSPOSED),
        lambda layer: _has_narrow_bias(layer) and layer.node.options["quantized_bias_type"] != "int32",
        "reads the int32 bias as int64",
        "Set the option quantized_bias_type to int32.",
    ),
    _Bug(
        ("litert", "xnnpack"),
        (_DENSE,),
        lambda layer: (layer.x.type, layer.y.type) == ("int8", "int16"),
        "gives garbage for an int8 input and an int16 output",
        "Put a QUANTIZE to int16 before the node.",
    ),
    _Bug(
        REFERENCES,
        (_MATMUL,),
        _broadcasts_weights,
        "takes other rows' scales when it broadcasts quantized weights over several batch axes",
        "Reshape the input to one batch axis.",
    ),
    _Bug(
        REFERENCES,
        (_CONV, _DENSE),
        _has_least_code,
        "multiplies a float input by a weight of -128 wrongly on x86-64",
        "Quantize the weights to [-127, 127].",
    ),
    _Bug(
        LITERT_KERNELS,
        (_DEPTHWISE,),
        lambda layer: layer.is_hybrid and not layer.is_per_channel and layer.channels > 1,
        "gives garbage for a float input and weights with one scale",
        "Give the weights a scale for each channel.",
    ),
    _Bug(
        ("onert-micro",),
        (_CONV, _DEPTHWISE),
        _dilates_unequally,
        "takes the width's dilation from the height's",
        "Use equal dilations.",
    ),
    _Bug(
        ("luci",),
        (_TRANSPOSED,),
        lambda layer: not layer.is_hybrid and layer.node.options["fused_activation_function"] != "NONE",
        "does not apply the fused activation",
        "Make the activation a node of its own.",
    ),
)


def layer_bugs(scope: Scope) -> Iterator[Violation]:
    for layer in scope.layers:
        for bug in _BUGS:
            if scope.runtime in bug.runtimes and layer.node.op in bug.ops and bug.applies(layer):
                yield Violation(f"{scope.runtime} {bug.text}", bug.remedy, layer.node, layer.weights)

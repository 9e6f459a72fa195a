"""Rules for what one runtime aborts on, computes wrongly or leaves to other kernels."""

import math
from collections.abc import Iterator

import numpy as np

from requant._lint.codes import BYTES, Codes, codes_of
from requant._lint.flow import misread_by
from requant._lint.scope import Scope, Violation
from requant._model import Node

REFERENCES = ("litert", "tflite")
LITERT_KERNELS = (*REFERENCES, "xnnpack")  # which compute what XNNPACK does not take

_SOFTMAX_SUM_LIMIT = 512
_WIDEN_OUTPUT = "Widen the output's range, which is tiny beside the inputs'."
_SAME_QUANTIZATION = "Give the output the input's quantization."
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")

# The base-2 logarithms of the least and the greatest ratio of scales that XNNPACK takes.
_DELEGATED = {"ADD": (-10, 8), "SUB": (-10, 8), "MUL": (-16, 8), "QUANTIZE": (-8, 7), "LEAKY_RELU": (-8, 7)}


def softmax_aborts(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized("SOFTMAX"):
        if x.tensor.type not in BYTES:
            continue
        classes, step = math.prod(x.tensor.shape[-1:]), x.scale * node.options["beta"]
        if step <= 2**-26:
            text = f"{scope.runtime} aborts, since the scale times beta, {step:g}, is not above 2^-26"
            yield Violation(text, "Check beta, and the range of the logits.", node, x.tensor)
        elif classes >= _SOFTMAX_SUM_LIMIT and y.tensor.type in BYTES:
            yield Violation(
                f"{scope.runtime} aborts on any input that gives none of the {classes} classes a probability "
                f"above 1/{_SOFTMAX_SUM_LIMIT}",
                "End the model at the logits, or give SOFTMAX a float or int16 output.",
                node,
                x.tensor,
            )


def sum_aborts(scope: Scope) -> Iterator[Violation]:
    for node, y, multiplier in _large_sum_multipliers(scope):
        if not _overflows_instead(node, scope):
            text = f"{scope.runtime} aborts, since the output multiplier, {multiplier:.3g}, is not below 1"
            yield Violation(text, _WIDEN_OUTPUT, node, y.tensor)


def sum_overflows(scope: Scope) -> Iterator[Violation]:
    for node, y, multiplier in _large_sum_multipliers(scope):
        if _overflows_instead(node, scope):
            text = (
                f"{scope.runtime} can overflow, since the output multiplier, {multiplier:.3g}, is not below 1"
            )
            yield Violation(text, _WIDEN_OUTPUT, node, y.tensor)


def _large_sum_multipliers(scope: Scope) -> Iterator[tuple[Node, Codes, float]]:
    for node, a, b, y in _binary(scope, "ADD", "SUB", "SQUARED_DIFFERENCE"):
        larger, is_byte = max(a.scale, b.scale), a.tensor.type in BYTES
        if node.op == "SQUARED_DIFFERENCE":
            unit = (2 * larger / (2**7 if is_byte else 1)) ** 2 * (scope.runtime != "onert-micro")
        else:
            unit = (
                2
                * larger
                / 2 ** (20 if is_byte else 12 if (node.op, scope.runtime) == ("ADD", "luci") else 15)
            )
        if unit >= y.scale:
            yield node, y, unit / y.scale


def _overflows_instead(node: Node, scope: Scope) -> bool:
    return node.op == ("SUB" if scope.runtime in LITERT_KERNELS else "SQUARED_DIFFERENCE")


def shifted_sums(scope: Scope) -> Iterator[Violation]:
    for node, *operands in _binary(scope, "ADD", "SUB"):
        a, b, y = (math.log2(codes.scale) for codes in operands)
        shifts = operands[0].tensor.type == "int16" and node.options["pot_scale_int16"]
        if shifts and all(abs(e - round(e)) < 1e-3 for e in (a, b, y)) and round(max(a, b)) != round(y):
            yield Violation(
                f"{scope.runtime} refuses scales that are all powers of two, unless the output's is the "
                "larger of the inputs'",
                "Turn the option pot_scale_int16 off.",
                node,
                operands[2].tensor,
            )


def comparisons(scope: Scope) -> Iterator[Violation]:
    for node in scope.nodes_of(_COMPARISONS):
        operands = filter(None, map(codes_of, scope.at(node.inputs)))
        if coarse := [x for x in operands if x.tensor.type in BYTES and x.scale >= 1]:
            text = (
                f"{scope.runtime} aborts or compares wrongly, since scale {coarse[0].scale:g} is not below 1"
            )
            yield Violation(text, "Requantize the operands to a scale below 1.", node, coarse[0].tensor)


def small_quotients(scope: Scope) -> Iterator[Violation]:
    """The kernel's last shift grows with the divisor, and is undefined from 32 bits on."""
    for node, a, b, y in _binary(scope, "DIV"):
        data = b.tensor.data
        divisor = b.peak if data is None else np.abs(data.astype(np.int32) - b.zero_point).max(initial=0)
        if divisor >= 2.0 ** (math.frexp(a.scale / b.scale / y.scale)[1] + 1):
            text = f"{scope.runtime} gives garbage for quotients that are less than one code of the output"
            yield Violation(text, "Divide in float, or multiply by the reciprocal.", node, y.tensor)


def int16_softmax(scope: Scope) -> Iterator[Violation]:
    for node, x, _ in scope.quantized("SOFTMAX"):
        if x.tensor.type == "int16" and x.scale * node.options["beta"] >= 5:
            text = f"{scope.runtime} overflows, since the scale times beta is 5 or more"
            yield Violation(text, "Narrow the range of the logits.", node, x.tensor)


def resize_overshoots(scope: Scope) -> Iterator[Violation]:
    """The step between samples is rounded to 1024ths, and the error adds up along a row."""
    for node, x, y in scope.quantized("RESIZE_BILINEAR"):
        corners, centres = bool(node.options["align_corners"]), bool(node.options["half_pixel_centers"])
        for size, resized in zip(x.tensor.shape[1:3], y.tensor.shape[1:3], strict=False):
            step = (1024 * (size - corners) + (resized - corners) // 2) // max(resized - corners, 1)
            last = (resized - 1) * step + (step // 2 - 512) * centres
            if x.tensor.type != "uint8" and resized > 1 and last >= 1024 * size:
                text = f"{scope.runtime} rounds its step so far up that it reads past the input"
                yield Violation(text, "Enlarge in two steps.", node, y.tensor)
                break


def response_windows(scope: Scope) -> Iterator[Violation]:
    for node in scope.nodes_of(("LOCAL_RESPONSE_NORMALIZATION",)):
        text = f"{scope.runtime}'s reference kernel leaves out the last channel of the window"
        yield Violation(text, "Run it on the optimized kernels.", node, scope.output(node))


def signed_sums(scope: Scope) -> Iterator[Violation]:
    for node, x, _ in scope.quantized("SUM"):
        if x.tensor.type == "int8":
            yield Violation(
                f"{scope.runtime} reads int8 codes as uint8", "Use a newer runtime.", node, x.tensor
            )


def miscounted_zero_points(scope: Scope) -> Iterator[Violation]:
    for node, x, _ in scope.quantized("CUMSUM", "ADD_N"):
        if x.zero_point:
            text = f"{scope.runtime} subtracts the zero point once too often"
            yield Violation(text, "Quantize the input symmetrically.", node, x.tensor)


def relu6_rescales(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized("RELU6"):
        if misread_by(x, y) >= 0.5:
            yield Violation(
                f"{scope.runtime} ignores the output's quantization", _SAME_QUANTIZATION, node, y.tensor
            )


def unscaled_means(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized("MEAN"):
        shape = x.tensor.shape
        over_pixels = len(shape) == 4 and math.prod(y.tensor.shape) == shape[0] * shape[3]
        if x.tensor.type == "int8" and over_pixels and misread_by(x, y) >= 0.5:
            text = f"{scope.runtime} ignores the output's quantization in a mean over height and width"
            yield Violation(text, _SAME_QUANTIZATION, node, y.tensor)


def raw_rectifiers(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized("RELU", "RELU6", "LEAKY_RELU"):
        if x.tensor.type == "int8" and (node.op == "RELU6" or x.zero_point or misread_by(x, y) >= 0.5):
            text = f"{scope.runtime}'s CMSIS-NN kernel works on raw codes, and ignores their quantization"
            yield Violation(text, "Fuse the activation into the node before it.", node, y.tensor)


def undelegated_ratios(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized(*_DELEGATED):
        if x.tensor.type not in BYTES or y.tensor.type != x.tensor.type:
            continue
        ratios, other = [x.scale / y.scale], codes_of(scope.input(node, 1))
        if node.op == "LEAKY_RELU":
            ratios.append(ratios[0] * abs(node.options["alpha"]))
        elif other:
            ratios = [ratios[0] * other.scale] if node.op == "MUL" else [*ratios, other.scale / y.scale]
        least, greatest = _DELEGATED[node.op]
        # Of the upper limits, 2^7 is inclusive and 2^8 is not.
        if outside := [ratio for ratio in ratios if not 2**least <= ratio <= 2**greatest or ratio == 2**8]:
            yield Violation(
                f"the ratio of scales, {outside[0]:.3g}, is outside 2^{least} to 2^{greatest}, so XNNPACK "
                "leaves the node to slower kernels that round differently",
                "Bring the ranges of the node's inputs and output closer together.",
                node,
                y.tensor,
            )


def _binary(scope: Scope, *ops: str) -> Iterator[tuple[Node, Codes, Codes, Codes]]:
    for node, a, y in scope.quantized(*ops):
        if b := codes_of(scope.input(node, 1)):
            yield node, a, b, y

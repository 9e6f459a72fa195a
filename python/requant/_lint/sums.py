"""Rules for biases, accumulators and the multipliers that rescale them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from requant._base.findings import Severity
from requant._lint.codes import Codes, codes_of
from requant._lint.layer import Layer
from requant._lint.scope import Scope, Violation, first, tally
from requant._model import Node
from requant._model.operators import operators_with

_INT32_LIMIT = 2.0**31
_WIDE_LIMIT = 2.0**47  # a 64-bit sum is multiplied by 16 bits more
_LEAST_MULTIPLIER = 2.0**-32
_GREATEST_LAYER_MULTIPLIER = 256.0
_CHECK_RANGES = "Check the calibrated ranges of the node's inputs and output; one is far from the others."


def bias_scales(scope: Scope) -> Iterator[Violation]:
    """Runtimes add a bias to the sum as it is, whatever scale it claims."""
    for layer in scope.layers:
        bias, wanted = layer.bias, layer.sum_scales
        if bias is None or bias.quantization is None or bias.dtype.kind != "i" or wanted is None:
            continue
        claimed = bias.quantization.scales
        if claimed.size not in (1, layer.channels):
            continue
        claimed, wanted = np.broadcast_arrays(claimed, wanted)
        slack = 1e-3 * wanted + np.finfo(np.float32).smallest_subnormal
        wrong = ~(np.abs(claimed - wanted) <= slack)
        is_shared = len(scope.users[bias.index]) > 1  # converters merge equal biases of zeros
        if wrong.any() and not (is_shared and layer.bias_codes is not None and not layer.bias_codes.any()):
            at = first(wrong)
            text = f"its scale is {claimed[at]:g}, but it is added as if it were {wanted[at]:g}"
            yield Violation(
                f"{text}, the input's scale times the weights'{_how_many(wrong)}",
                "Quantize the bias again with the product of the input's and the weights' scales.",
                layer.node,
                bias,
                _channel(wrong),
            )


def saturated_biases(scope: Scope) -> Iterator[Violation]:
    for layer in scope.layers:
        if layer.bias_codes is not None and layer.saturated.any():
            at = first(layer.saturated)
            yield Violation(
                f"the bias is saturated at {layer.bias_codes[at]:.0f} ({tally(layer.saturated)}), the sign "
                "of weights so small that the bias hardly fits at their scale, or was clipped",
                "Prune these channels, or raise their weights' scales until the bias fits. Weight decay on "
                "channels that never fire is the usual origin.",
                layer.node,
                layer.bias,
                at,
            )


def dead_filters(scope: Scope) -> Iterator[Violation]:
    for layer in scope.layers:
        if layer.weight_sums is None or _all_vanish(layer):
            continue
        dead = np.equal(*layer.weight_sums)
        if layer.product_bounds and layer.multipliers is not None:
            low, high = layer.product_bounds
            dead |= (high - low) * layer.multipliers < 0.5
        dead &= ~layer.saturated
        if dead.any():
            yield Violation(
                f"no input moves the output by half a code ({tally(dead)})",
                "Prune these channels if they are dead in the float model too. If not, use per-channel "
                "weights or narrow the output's range.",
                layer.node,
                layer.weights,
                first(dead),
            )


def layer_overflows(scope: Scope) -> Iterator[Violation]:
    for layer in scope.layers:
        limit, bits = (_WIDE_LIMIT, 48) if layer.is_wide_on(scope.runtime) else (_INT32_LIMIT, 32)
        if layer.peaks is not None and (over := layer.peaks >= limit).any():
            yield Violation(
                f"at worst the sum reaches {layer.peaks[first(over)]:.3g}, which overflows {bits} bits"
                + _how_many(over),
                "Coarsen the weights' scale or split the layer. With int16 activations, use an int64 bias.",
                layer.node,
                layer.y,
                _channel(over),
            )


def reduction_overflows(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized(*operators_with(lambda traits: traits.sums_codes)):
        if (terms := _terms(node, x, y)) * x.peak > _INT32_LIMIT:
            text = f"at worst the sum of {terms} codes overflows 32 bits"
            yield Violation(text, "Reduce in two steps.", node, y.tensor)


def layer_multipliers(scope: Scope) -> Iterator[Violation]:
    for layer in scope.layers:
        multipliers, peaks = layer.multipliers, layer.peaks
        if multipliers is None or peaks is None:
            continue
        multipliers, peaks = np.broadcast_arrays(multipliers, peaks)
        large = multipliers >= _GREATEST_LAYER_MULTIPLIER
        if not layer.is_wide_on(scope.runtime):
            large |= _wraps(multipliers, peaks)
        small = (multipliers < _LEAST_MULTIPLIER) & (_all_vanish(layer) | (multipliers * peaks >= 1))
        if (wrong := large | small).any():
            text = _out_of_range(multipliers[first(wrong)])
            channel = _channel(wrong) if layer.is_per_channel else None
            if layer.is_per_channel:
                text += _how_many(wrong)
            severity: Severity | None = "error" if _all_vanish(layer) else None
            yield Violation(text, _CHECK_RANGES, layer.node, layer.y, channel, severity=severity)


def elementwise_multipliers(scope: Scope) -> Iterator[Violation]:
    for node, x, y in scope.quantized(*operators_with(lambda traits: traits.has_multiplier)):
        multiplier, peak, other = x.scale / y.scale, x.peak, codes_of(scope.input(node, 1))
        if node.op == "MUL":
            if other is None or y.tensor.type != x.tensor.type:
                continue
            multiplier, peak = multiplier * other.scale, peak * other.peak
        elif node.op in ("ADD", "SUB"):  # what a large one does depends on the target
            multiplier, peak = max(x.scale, other.scale if other else 0) / y.scale, 0
        elif node.op == "SUM":
            peak *= _terms(node, x, y)
        refused = node.op == "HARD_SWISH" and multiplier >= 128
        if refused or multiplier < _LEAST_MULTIPLIER or _wraps(np.array(multiplier), np.array(float(peak))):
            severity: Severity | None = "error" if refused else None
            yield Violation(_out_of_range(multiplier), _CHECK_RANGES, node, y.tensor, severity=severity)


def _terms(node: Node, x: Codes, y: Codes) -> int:
    """Return how many codes a reduction adds for one result."""
    if node.op == "AVERAGE_POOL_2D":
        window = node.options["filter_height"], node.options["filter_width"]
        return math.prod(map(min, window, x.tensor.shape[1:3]))
    return math.prod(x.tensor.shape) // max(math.prod(y.tensor.shape), 1)


def _wraps(multipliers: NDArray[np.float64], peaks: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A multiplier of 1 or more starts with a left shift, in 32 bits."""
    shifts = np.frexp(multipliers)[1]
    return np.asarray((shifts > 0) & (np.ldexp(peaks, shifts) >= _INT32_LIMIT))


def _all_vanish(layer: Layer) -> bool:
    """One tiny multiplier is a dead filter. If all are, the output's scale is to blame."""
    return layer.multipliers is not None and bool((layer.multipliers < _LEAST_MULTIPLIER).all())


def _out_of_range(multiplier: float) -> str:
    if multiplier < 1:
        return f"the multiplier {multiplier:.3g} is below 2^-32, so fixed point rounds it to 0"
    return f"the multiplier {multiplier:.3g} is so large that runtimes overflow on it or refuse it"


def _how_many(flags: NDArray[np.bool_]) -> str:
    return f" ({tally(flags)})" if flags.size > 1 else ""


def _channel(flags: NDArray[np.bool_]) -> int | None:
    return first(flags) if flags.size > 1 else None

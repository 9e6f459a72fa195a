"""Limits of a target's arithmetic, as the core has them, for lint and the quantizer to keep within."""

from requant._native import _core


def sum_headroom(target: str, op: str, dtype: str) -> int:
    """Return the bits by which ADD or SUB shifts codes of `dtype` left before it adds them.

    The runtime aborts or overflows unless `2 * larger input scale / (2**headroom * output scale)` is below 1.
    """
    return _core.sum_headroom(target, dtype, op == "SUB")


def sums_in_64_bits(target: str, op: str, weights: str, bias: str | None, option: str = "") -> bool:
    """Tell whether a layer on int16 activations has a 64-bit accumulator.

    `weights` and `bias` are types, and `option` is the node's `quantized_bias_type`.
    """
    return _core.sums_in_64_bits(target, op, weights, bias, option)

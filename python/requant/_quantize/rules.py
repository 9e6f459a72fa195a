"""The integer kernels that the quantizer may use for each operator. One that has no rule stays in float.

The types are those for which LiteRT's reference kernels compute the operator correctly. What holds on every
target, such as a fixed output range, is in the table of operator traits.
"""

from collections.abc import Callable
from dataclasses import dataclass

from requant._targets.limits import sum_headroom

ALL = ("int8", "uint8", "int16")
BYTES = ("int8", "uint8")
SIGNED = ("int8", "int16")


@dataclass(frozen=True)
class KernelLimits:
    """An operator's integer types, and what its kernels demand of the scales."""

    types: tuple[str, ...]
    int4: tuple[str, ...] = ()  # the activations for which a layer takes 4-bit weights
    needs_bias: bool = False
    symmetric_constants: bool = False
    # The least output scale that the kernel's multiplier allows, given the type and the inputs' scales.
    least_scale: Callable[[str, list[float]], float] | None = None


def _sum_limit(type: str, scales: list[float]) -> float:
    """Kernels abort unless 2 * scale / (2**headroom * output scale) is below 1. This keeps it at a half."""
    return 4 * max(scales) / 2.0 ** sum_headroom("litert", "ADD", type)


def _product_limit(type: str, scales: list[float]) -> float:
    """A multiplier shifts left without saturating, and by at most 7 bits in int16."""
    return scales[0] * scales[-1] / 64


def _rescaling_limit(type: str, scales: list[float]) -> float:
    return scales[0] / 64


def _each(operators: str, rule: KernelLimits) -> dict[str, KernelLimits]:
    return dict.fromkeys(operators.split(), rule)


def _layer(int4: tuple[str, ...], needs_bias: bool = False) -> KernelLimits:
    return KernelLimits(ALL, int4=int4, needs_bias=needs_bias, least_scale=_product_limit)


RULES: dict[str, KernelLimits] = {
    "CONV_2D": _layer(int4=SIGNED, needs_bias=True),
    "DEPTHWISE_CONV_2D": _layer(int4=("int8",), needs_bias=True),
    "FULLY_CONNECTED": _layer(int4=SIGNED),
    "TRANSPOSE_CONV": _layer(int4=()),
    "BATCH_MATMUL": KernelLimits(SIGNED, symmetric_constants=True, least_scale=_product_limit),
    **_each("ADD SUB", KernelLimits(ALL, least_scale=_sum_limit)),
    "MUL": KernelLimits(ALL, least_scale=_product_limit),
    "DIV": KernelLimits(()),  # its integer kernel is wrong for quotients below one step
    "SQUARED_DIFFERENCE": KernelLimits(("int8",), least_scale=lambda _, scales: max(scales) ** 2 / 2**11),
    **_each("MEAN SUM", KernelLimits(ALL, least_scale=lambda _, scales: scales[0] / 2**12)),
    **_each("RELU RELU6 LEAKY_RELU", KernelLimits(ALL, least_scale=_rescaling_limit)),
    **_each("RELU_N1_TO_1 RELU_0_TO_1 PRELU HARD_SWISH", KernelLimits(BYTES, least_scale=_rescaling_limit)),
    "ELU": KernelLimits(("int8",)),
    **_each("ABS EXP SQRT RSQRT LOG", KernelLimits(SIGNED)),
    **_each(
        "L2_NORMALIZATION LOG_SOFTMAX ARG_MAX ARG_MIN SPACE_TO_DEPTH DEPTH_TO_SPACE", KernelLimits(BYTES)
    ),
    **_each("GELU LOGISTIC SOFTMAX TANH", KernelLimits(ALL)),
    **_each(
        "AVERAGE_POOL_2D MAX_POOL_2D REDUCE_MAX REDUCE_MIN MAXIMUM MINIMUM TOPK_V2 SELECT SELECT_V2"
        " RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE REVERSE_V2"
        " CONCATENATION PACK UNPACK SPLIT SPLIT_V SLICE STRIDED_SLICE GATHER GATHER_ND BROADCAST_TO"
        " TILE PAD PADV2 MIRROR_PAD SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
        KernelLimits(ALL),
    ),
}

"""The operators that the quantizer can write in integers, and what their kernels demand of the scales.

One that has no rule stays in float. Its types are those that the target has, and what holds on every target,
such as a fixed output range, is in the table of operator traits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from requant._targets.limits import sum_headroom


class Kernel(NamedTuple):
    """An operator in one type, on one runtime."""

    runtime: str
    op: str
    type: str


@dataclass(frozen=True)
class KernelLimits:
    """What an operator's integer kernels demand."""

    needs_bias: bool = False
    symmetric_constants: bool = False
    # The least output scale that the kernel's multiplier allows, given the inputs' scales.
    least_scale: Callable[[Kernel, list[float]], float] | None = None


def _sum_limit(kernel: Kernel, scales: list[float]) -> float:
    """Kernels abort unless 2 * scale / (2**headroom * output scale) is below 1. This keeps it at a half."""
    return 4 * max(scales) / 2.0 ** sum_headroom(*kernel)


def _product_limit(kernel: Kernel, scales: list[float]) -> float:
    """A multiplier shifts left without saturating, and by at most 7 bits in int16."""
    return scales[0] * scales[-1] / 64


def _rescaling_limit(kernel: Kernel, scales: list[float]) -> float:
    return scales[0] / 64


def _each(operators: str, rule: KernelLimits) -> dict[str, KernelLimits]:
    return dict.fromkeys(operators.split(), rule)


# DIV is left out, since its integer kernel is wrong for quotients below one step.
RULES: dict[str, KernelLimits] = {
    **_each("CONV_2D DEPTHWISE_CONV_2D", KernelLimits(needs_bias=True, least_scale=_product_limit)),
    **_each("FULLY_CONNECTED TRANSPOSE_CONV MUL", KernelLimits(least_scale=_product_limit)),
    "BATCH_MATMUL": KernelLimits(symmetric_constants=True, least_scale=_product_limit),
    **_each("ADD SUB", KernelLimits(least_scale=_sum_limit)),
    "SQUARED_DIFFERENCE": KernelLimits(least_scale=lambda _, scales: max(scales) ** 2 / 2**11),
    **_each("MEAN SUM", KernelLimits(least_scale=lambda _, scales: scales[0] / 2**12)),
    **_each(
        "RELU RELU6 LEAKY_RELU RELU_N1_TO_1 RELU_0_TO_1 PRELU HARD_SWISH",
        KernelLimits(least_scale=_rescaling_limit),
    ),
    **_each(
        "ELU ABS EXP SQRT RSQRT LOG GELU LOGISTIC SOFTMAX TANH L2_NORMALIZATION LOG_SOFTMAX ARG_MAX ARG_MIN"
        " AVERAGE_POOL_2D MAX_POOL_2D REDUCE_MAX REDUCE_MIN MAXIMUM MINIMUM TOPK_V2 SELECT SELECT_V2"
        " RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE REVERSE_V2"
        " CONCATENATION PACK UNPACK SPLIT SPLIT_V SLICE STRIDED_SLICE GATHER GATHER_ND BROADCAST_TO"
        " TILE PAD PADV2 MIRROR_PAD SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND SPACE_TO_DEPTH DEPTH_TO_SPACE"
        " FAKE_QUANT",
        KernelLimits(),
    ),
}

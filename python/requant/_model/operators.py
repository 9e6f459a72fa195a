"""The table of operator traits: what lint, the quantizer, the float twin, `compare` and `ops` know of each.

A trait holds on every target. Every operator that the core runs has a row, even if it has no trait. Code
elsewhere names an operator only for what is peculiar to it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from requant._model.formats import BUILTIN_OPERATORS
from requant._model.graph import Node
from requant._model.quantization import Quantization


class Layout(NamedTuple):
    """The positions of a layer's inputs; the rank of its weights, and their axis of output channels."""

    input: int
    weights: int
    bias: int
    rank: int
    axis: int

    def operands(self, node: Node) -> tuple[int, int, int]:
        """Return the tensors of the input, the weights and the bias, with -1 for any that `node` lacks."""

        def at(position: int) -> int:
            return node.inputs[position] if position < len(node.inputs) else -1

        return at(self.input), at(self.weights), at(self.bias)


ScaleCondition: TypeAlias = Literal[
    "always",
    "both inputs",  # if both have the same factors
    "constant factor",  # if the second input is a constant
    "channels not reduced",
    "channels not padded",
]


@dataclass(frozen=True, kw_only=True)
class Traits:
    """One row of the table."""

    # The inputs whose codes it copies, chooses or averages without rescaling them. They and the outputs must
    # have one scale and zero point.
    passes_codes: slice | None = None
    # The output's quantization, by its type, where kernels demand or assume one.
    fixed_output: Mapping[str, Quantization] = field(default_factory=dict)
    # Where a layer, which multiplies by weights and adds a bias, keeps its operands.
    layout: Layout | None = None
    # When a positive factor on each channel of the first input comes out as that factor on the output.
    # Each value must keep its position modulo the number of channels.
    commutes_with_scale: ScaleCondition | None = None

    needs_scales: bool = False  # its 8-bit operands cannot be plain integers
    has_multiplier: bool = False  # it has no weights, but rescales by a fixed-point multiplier
    sums_codes: bool = False  # it has no weights, but adds many codes in 32 bits
    may_hide_relu: bool = False  # converters may drop its fused ReLU, if saturating the output does as much

    clamp: tuple[float, float] | None = None  # the limits, if all it does is clamp
    domain: Literal["not negative", "divisor not zero"] | None = None
    has_pole: bool = False  # the result runs off to infinity as the last input nears zero
    pads_with_zero: bool = False  # unless it is given a value to pad with

    is_conversion: bool = False  # changes how real values are stored, and nothing else
    is_reshape: bool = False  # changes the shape, and nothing else
    is_join: bool = False  # lays its inputs side by side
    is_commutative: bool = False
    is_recurrent: bool = False
    reads_only_shape: bool = False  # so it takes its input in any type
    uses_resources: bool = False  # declares, initializes, reads or writes resource variables
    has_ragged_output: bool = False  # it selects elements, so the data decides how many results there are

    @property
    def gives_probabilities(self) -> bool:
        return self.fixed_output is _PROBABILITY


_FIRST, _SECOND, _ALL = slice(1), slice(1, 2), slice(None)

_PROBABILITY = {
    "int8": Quantization(1 / 256, -128),
    "uint8": Quantization(1 / 256, 0),
    "int16": Quantization(1 / 32768, 0),
}
_SIGNED_UNIT = {
    "int8": Quantization(1 / 128, 0),
    "uint8": Quantization(1 / 128, 128),
    "int16": Quantization(1 / 32768, 0),
}
_LOG_PROBABILITY = {"int8": Quantization(1 / 16, 127), "uint8": Quantization(1 / 16, 255)}
# The int16 output of a SOFTMAX whose input has 8 bits.
WIDENED_SOFTMAX_OUTPUT = Quantization(1 / 65536, -32768)

TRAITS: Mapping[str, Traits] = {
    # Convolutions and matrix products
    "BATCH_MATMUL": Traits(needs_scales=True),
    "CONV_2D": Traits(
        layout=Layout(input=0, weights=1, bias=2, rank=4, axis=0), needs_scales=True, may_hide_relu=True
    ),
    "CONV_3D": Traits(),
    "CONV_3D_TRANSPOSE": Traits(),
    "Convolution2DTransposeBias": Traits(),
    "DEPTHWISE_CONV_2D": Traits(
        layout=Layout(input=0, weights=1, bias=2, rank=4, axis=3), needs_scales=True, may_hide_relu=True
    ),
    "FULLY_CONNECTED": Traits(
        layout=Layout(input=0, weights=1, bias=2, rank=2, axis=0), needs_scales=True, may_hide_relu=True
    ),
    "TRANSPOSE_CONV": Traits(
        layout=Layout(input=2, weights=1, bias=3, rank=4, axis=0), needs_scales=True, may_hide_relu=True
    ),
    # Element-wise, of several operands
    "ADD": Traits(
        commutes_with_scale="both inputs",
        needs_scales=True,
        has_multiplier=True,
        may_hide_relu=True,
        is_commutative=True,
    ),
    "ADD_N": Traits(is_commutative=True),
    "ATAN2": Traits(),
    "BITWISE_XOR": Traits(),
    "DIV": Traits(needs_scales=True, domain="divisor not zero", has_pole=True),
    "EQUAL": Traits(),
    "FLOOR_DIV": Traits(domain="divisor not zero"),
    "FLOOR_MOD": Traits(domain="divisor not zero"),
    "GREATER": Traits(),
    "GREATER_EQUAL": Traits(),
    "LESS": Traits(),
    "LESS_EQUAL": Traits(),
    "LOGICAL_AND": Traits(),
    "LOGICAL_OR": Traits(),
    "MAXIMUM": Traits(passes_codes=_ALL, commutes_with_scale="both inputs", is_commutative=True),
    "MINIMUM": Traits(passes_codes=_ALL, commutes_with_scale="both inputs", is_commutative=True),
    "MUL": Traits(
        commutes_with_scale="constant factor",
        needs_scales=True,
        has_multiplier=True,
        may_hide_relu=True,
        is_commutative=True,
    ),
    "NOT_EQUAL": Traits(),
    "POW": Traits(),
    "PRELU": Traits(commutes_with_scale="always", needs_scales=True, has_multiplier=True),
    "RIGHT_SHIFT": Traits(),
    "SELECT": Traits(passes_codes=slice(1, 3)),
    "SELECT_V2": Traits(passes_codes=slice(1, 3)),
    "SQUARED_DIFFERENCE": Traits(needs_scales=True, is_commutative=True),
    "SUB": Traits(
        commutes_with_scale="both inputs", needs_scales=True, has_multiplier=True, may_hide_relu=True
    ),
    # Element-wise, of one operand
    "ABS": Traits(commutes_with_scale="always", has_multiplier=True),
    "CAST": Traits(),
    "CEIL": Traits(),
    "COS": Traits(),
    "DEQUANTIZE": Traits(needs_scales=True, is_conversion=True),
    "ELU": Traits(needs_scales=True),
    "EXP": Traits(needs_scales=True),
    "FAKE_QUANT": Traits(),
    "FLOOR": Traits(),
    "GELU": Traits(needs_scales=True),
    "HARD_SWISH": Traits(needs_scales=True, has_multiplier=True),
    "LEAKY_RELU": Traits(commutes_with_scale="always", needs_scales=True, has_multiplier=True),
    "LOG": Traits(needs_scales=True, domain="not negative", has_pole=True),
    "LOGICAL_NOT": Traits(),
    "LOGISTIC": Traits(fixed_output=_PROBABILITY, needs_scales=True),
    "NEG": Traits(),
    "QUANTIZE": Traits(needs_scales=True, has_multiplier=True, is_conversion=True),
    "RELU": Traits(commutes_with_scale="always", needs_scales=True, has_multiplier=True, clamp=(0, math.inf)),
    "RELU6": Traits(needs_scales=True, has_multiplier=True, clamp=(0, 6)),
    "RELU_0_TO_1": Traits(needs_scales=True, has_multiplier=True, clamp=(0, 1)),
    "RELU_N1_TO_1": Traits(needs_scales=True, has_multiplier=True, clamp=(-1, 1)),
    "ROUND": Traits(),
    "RSQRT": Traits(needs_scales=True, domain="not negative", has_pole=True),
    "SIGN": Traits(),
    "SIN": Traits(),
    "SQRT": Traits(needs_scales=True, domain="not negative"),
    "SQUARE": Traits(),
    "TANH": Traits(fixed_output=_SIGNED_UNIT, needs_scales=True),
    # Data movement and shapes
    "BATCH_TO_SPACE_ND": Traits(passes_codes=_FIRST, commutes_with_scale="always"),
    "BITCAST": Traits(),
    "BROADCAST_ARGS": Traits(),
    "BROADCAST_TO": Traits(passes_codes=_FIRST),
    "CONCATENATION": Traits(passes_codes=_ALL, is_join=True),
    "DENSIFY": Traits(is_conversion=True),
    "DEPTH_TO_SPACE": Traits(passes_codes=_FIRST),
    "DILATE": Traits(),
    "DYNAMIC_UPDATE_SLICE": Traits(passes_codes=slice(2)),
    "EMBEDDING_LOOKUP": Traits(passes_codes=_SECOND),
    "EXPAND_DIMS": Traits(passes_codes=_FIRST, commutes_with_scale="always", is_reshape=True),
    "FILL": Traits(passes_codes=_SECOND),
    "GATHER": Traits(passes_codes=_FIRST),
    "GATHER_ND": Traits(passes_codes=_FIRST),
    "MATRIX_DIAG": Traits(),
    "MATRIX_SET_DIAG": Traits(),
    "MIRROR_PAD": Traits(passes_codes=_FIRST, commutes_with_scale="channels not padded"),
    "ONE_HOT": Traits(),
    "PACK": Traits(passes_codes=_ALL, is_join=True),
    "PAD": Traits(
        passes_codes=slice(0, 3, 2), commutes_with_scale="channels not padded", pads_with_zero=True
    ),
    "PADV2": Traits(passes_codes=slice(0, 3, 2), pads_with_zero=True),
    "RANGE": Traits(),
    "RANK": Traits(reads_only_shape=True),
    "RESHAPE": Traits(passes_codes=_FIRST, commutes_with_scale="always", is_reshape=True),
    "REVERSE_SEQUENCE": Traits(passes_codes=_FIRST),
    "REVERSE_V2": Traits(passes_codes=_FIRST),
    "SCATTER_ND": Traits(passes_codes=_SECOND),
    "SHAPE": Traits(reads_only_shape=True),
    "SLICE": Traits(passes_codes=_FIRST),
    "SPACE_TO_BATCH_ND": Traits(passes_codes=_FIRST, commutes_with_scale="always", pads_with_zero=True),
    "SPACE_TO_DEPTH": Traits(passes_codes=_FIRST, commutes_with_scale="always"),
    "SPARSE_TO_DENSE": Traits(),
    "SPLIT": Traits(passes_codes=_SECOND),
    "SPLIT_V": Traits(passes_codes=_FIRST),
    "SQUEEZE": Traits(passes_codes=_FIRST, commutes_with_scale="always", is_reshape=True),
    "STRIDED_SLICE": Traits(passes_codes=_FIRST),
    "TILE": Traits(passes_codes=_FIRST),
    "TRANSPOSE": Traits(passes_codes=_FIRST),
    "UNPACK": Traits(passes_codes=_FIRST),
    "WHERE": Traits(has_ragged_output=True),
    "ZEROS_LIKE": Traits(),
    # Reductions, searches and normalizations
    "ARG_MAX": Traits(),
    "ARG_MIN": Traits(),
    "CUMSUM": Traits(),
    "INSTANCE_NORM": Traits(),
    "L2_NORMALIZATION": Traits(fixed_output=_SIGNED_UNIT),
    "LOCAL_RESPONSE_NORMALIZATION": Traits(),
    "LOG_SOFTMAX": Traits(fixed_output=_LOG_PROBABILITY, needs_scales=True),
    "MEAN": Traits(commutes_with_scale="channels not reduced", has_multiplier=True, sums_codes=True),
    "REDUCE_ALL": Traits(),
    "REDUCE_ANY": Traits(),
    "REDUCE_MAX": Traits(passes_codes=_FIRST, commutes_with_scale="channels not reduced"),
    "REDUCE_MIN": Traits(passes_codes=_FIRST, commutes_with_scale="channels not reduced"),
    "REDUCE_PROD": Traits(),
    "RMS_NORM": Traits(),
    "ROPE": Traits(),
    "SEGMENT_SUM": Traits(),
    "SOFTMAX": Traits(fixed_output=_PROBABILITY, needs_scales=True),
    "SUM": Traits(commutes_with_scale="channels not reduced", has_multiplier=True, sums_codes=True),
    "TOPK_V2": Traits(passes_codes=_FIRST),
    "UNIQUE": Traits(has_ragged_output=True),
    "UNSORTED_SEGMENT_MAX": Traits(),
    "UNSORTED_SEGMENT_MIN": Traits(),
    "UNSORTED_SEGMENT_PROD": Traits(),
    "UNSORTED_SEGMENT_SUM": Traits(),
    # Images
    "AVERAGE_POOL_2D": Traits(passes_codes=_FIRST, commutes_with_scale="always", sums_codes=True),
    "L2_POOL_2D": Traits(),
    "MAX_POOL_2D": Traits(passes_codes=_FIRST, commutes_with_scale="always"),
    "NON_MAX_SUPPRESSION_V4": Traits(has_ragged_output=True),
    "NON_MAX_SUPPRESSION_V5": Traits(has_ragged_output=True),
    "RESIZE_BILINEAR": Traits(passes_codes=_FIRST, commutes_with_scale="always"),
    "RESIZE_NEAREST_NEIGHBOR": Traits(passes_codes=_FIRST, commutes_with_scale="always"),
    "TFLite_Detection_PostProcess": Traits(),
    # Recurrent layers
    "BIDIRECTIONAL_SEQUENCE_LSTM": Traits(is_recurrent=True),
    "BIDIRECTIONAL_SEQUENCE_RNN": Traits(is_recurrent=True),
    "GRU": Traits(is_recurrent=True),
    "LSTM": Traits(is_recurrent=True),
    "RNN": Traits(is_recurrent=True),
    "SVDF": Traits(is_recurrent=True),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Traits(is_recurrent=True),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Traits(is_recurrent=True),
    # Signals
    "COMPLEX_ABS": Traits(),
    "IMAG": Traits(),
    "REAL": Traits(),
    "RFFT2D": Traits(),
    # Control flow and variables
    "ASSIGN_VARIABLE": Traits(uses_resources=True),
    "CALL_ONCE": Traits(uses_resources=True),
    "IF": Traits(),
    "READ_VARIABLE": Traits(uses_resources=True),
    "STABLEHLO_COMPOSITE": Traits(),
    "VAR_HANDLE": Traits(uses_resources=True),
    "WHILE": Traits(),
}

_UNKNOWN = Traits()


def traits_of(node: Node) -> Traits:
    """Return a node's traits. An unknown operator has none, nor has a custom one with a builtin's name."""
    if node.is_custom and node.op in BUILTIN_OPERATORS:
        return _UNKNOWN
    return TRAITS.get(node.op, _UNKNOWN)


def operators_with(trait: Callable[[Traits], object]) -> frozenset[str]:
    """Return the names of the operators for which `trait` is true."""
    return frozenset(op for op, traits in TRAITS.items() if trait(traits))

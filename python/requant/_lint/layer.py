"""A layer, which is a convolution or matrix product with quantized weights, and the bounds of its sums."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._lint.codes import CODES, LEAST_NORMAL, codes_of
from requant._model import Graph, Node, Tensor
from requant._model.dtypes import code_range
from requant._model.operators import Layout, operators_with, traits_of
from requant._targets.limits import sums_in_64_bits

Reals: TypeAlias = NDArray[np.float64]

LAYER_OPS = operators_with(lambda traits: traits.layout) | {"BATCH_MATMUL"}


@dataclass(frozen=True, eq=False)
class Layer:
    """Each array has a value for every output channel, or one for all. It is None if it cannot be known."""

    node: Node
    x: Tensor
    weights: Tensor
    bias: Tensor | None
    y: Tensor
    axis: int
    known_sums: dict[Any, tuple[Reals, Reals]] = field(repr=False)  # many layers may share their weights

    @property
    def channels(self) -> int:
        return self.weights.shape[self.axis]

    @property
    def is_hybrid(self) -> bool:
        return self.x.type == "float32"

    @property
    def is_per_channel(self) -> bool:
        return self.weights.quantization is not None and self.weights.quantization.axis is not None

    def is_wide_on(self, target: str) -> bool:
        """Whether it sums in 64 bits."""
        if self.x.type != "int16" or self.weights.type not in ("int4", "int8", "int16"):
            return False
        bias = None if self.bias is None else "int32" if self.bias.type == "int32" else "int64"
        option = str(self.node.options.get("quantized_bias_type"))
        return sums_in_64_bits(target, self.node.op, self.weights.type, bias, option)

    @cached_property
    def weight_scales(self) -> Reals | None:
        quantization = self.weights.quantization
        if quantization is None or quantization.block_size:
            return None
        scales = quantization.scales.astype(np.float64)
        legal = (scales == 0) | ((scales >= LEAST_NORMAL) & np.isfinite(scales))
        return scales if scales.size in (1, self.channels) and legal.all() and scales.any() else None

    @cached_property
    def sum_scales(self) -> Reals | None:
        """The real value of one unit of the sum."""
        x = codes_of(self.x)
        return None if x is None or self.weight_scales is None else x.scale * self.weight_scales

    @cached_property
    def multipliers(self) -> Reals | None:
        """Output codes for one unit of the sum."""
        y = codes_of(self.y)
        return None if y is None or self.sum_scales is None else self.sum_scales / y.scale

    @cached_property
    def bias_codes(self) -> Reals | None:
        bias = self.bias
        if bias is None or bias.data is None or bias.type not in ("int32", "int64"):
            return None
        return bias.data.astype(np.float64).ravel() if bias.data.size == self.channels else None

    @cached_property
    def saturated(self) -> NDArray[np.bool_]:
        """Converters stop a bias at half its type's range, give or take the rounding of a float32."""
        if self.bias is None or self.bias_codes is None:
            return np.zeros(1, np.bool_)
        return np.abs(self.bias_codes) >= code_range(self.bias.type)[1] / 2 * (1 - 2**-16)

    @cached_property
    def weight_sums(self) -> tuple[Reals, Reals] | None:
        """The sums of the positive and of the negative weights, if those are constant."""
        data, quantization = self.weights.data, self.weights.quantization
        if data is None or quantization is None or quantization.scales.size not in (1, self.channels):
            return None
        key = id(data), self.axis, quantization.zero_points.tobytes()
        if key not in self.known_sums:
            zero_points = quantization.zero_points.clip(*code_range(self.weights.type)).astype(np.int32)
            centred = np.moveaxis(data, self.axis, -1) - zero_points
            # Each matrix of a batch has sums of its own.
            is_batch = self.node.op == "BATCH_MATMUL"
            filters = centred.reshape(-1, *centred.shape[-2:]) if is_batch else centred[None]
            taps = tuple(range(1, filters.ndim - 1))
            total = filters.sum(taps, np.float64)
            positive = np.maximum(filters, 0, out=filters).sum(taps, np.float64)
            self.known_sums[key] = positive.max(0), (total - positive).min(0)
        return self.known_sums[key]

    @cached_property
    def product_bounds(self) -> tuple[Reals, Reals] | None:
        """The least and the greatest sum of products that any input gives."""
        x, weights = codes_of(self.x), codes_of(self.weights)
        if x and self.weight_sums:
            positive, negative = self.weight_sums
            return positive * x.low + negative * x.high, positive * x.high + negative * x.low
        if x is None or weights is None:
            return None
        shape = self.weights.shape[-2:] if self.node.op == "BATCH_MATMUL" else self.weights.shape
        depth = np.prod(shape, dtype=np.float64) / self.channels
        products = np.outer([x.low, x.high], [weights.low, weights.high]) * depth
        return products.min().reshape(1), products.max().reshape(1)

    @cached_property
    def peaks(self) -> Reals | None:
        """The greatest magnitude of the sum, bias included."""
        if self.product_bounds is None:
            return None
        low, high = self.product_bounds
        bias = 0.0 if self.bias_codes is None else self.bias_codes
        return np.maximum(-(low + bias), high + bias)


def find_layers(graph: Graph) -> list[Layer]:
    """Return the layers that have all their operands, and quantized weights of the right rank."""
    layers = []
    known_sums: dict[Any, tuple[Reals, Reals]] = {}
    for node in graph.nodes_of(LAYER_OPS):
        weights, y = graph.input(node, 1), graph.output(node)
        if weights is None or weights.type not in CODES or min(weights.shape, default=0) < 1:
            continue
        layout = traits_of(node).layout or _matmul_layout(node, weights)
        x = graph.input(node, layout.input)
        if x and y and len(weights.shape) == layout.rank:
            layers.append(Layer(node, x, weights, graph.input(node, layout.bias), y, layout.axis, known_sums))
    return layers


def _matmul_layout(node: Node, weights: Tensor) -> Layout:
    rank = max(len(weights.shape), 2)
    return Layout(input=0, weights=1, bias=2, rank=rank, axis=rank - (2 if node.options.get("adj_y") else 1))

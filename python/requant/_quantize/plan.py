"""All that is decided before weights are rounded: each node's type and each activation's scale."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from requant._model import Node
from requant._model.dtypes import DTYPES, code_range
from requant._model.frozen import frozen_array
from requant._model.operators import traits_of
from requant._quantize.calibration import Calibration
from requant._quantize.choices import weight_layout
from requant._quantize.layer import Layer, Place, QuantizedConstant
from requant._quantize.precision import Precision
from requant._quantize.rules import RULES
from requant._quantize.scales import Scales, spanning
from requant._quantize.settings import FLOAT, Settings
from requant._quantize.source import Source
from requant._quantize.store import Store
from requant._quantize.values import Values


@dataclass(frozen=True, eq=False)
class GraphPlan:
    """The decisions for one subgraph."""

    values: Values
    precision: Precision
    scales: Scales
    format: str
    store: Store

    def layer(self, node: Node) -> Layer:
        """Return a node that has an entry in `precision.forms`, ready to be rounded."""
        values, layout = self.values, weight_layout(self.values.source, node)
        assert layout is not None
        type, form = self.precision.types[node.index], self.precision.forms[node.index]
        x, weights, bias = layout.operands(node)
        input = None if type == FLOAT else self.scales.of(x, type)
        # Only a 64-bit bias makes every runtime sum int16 in 64 bits, and ONE's kernels count on a bias.
        needs_bias = type != FLOAT and (
            RULES[node.op].needs_bias or type == "int16" or self.format == "circle"
        )
        return self.store.cached(
            ("layer", values, node.index, type, input, form),
            lambda: Layer(
                node,
                layout,
                type,
                input,
                form,
                values.constant(weights),
                values.constant(bias) if bias >= 0 else None,
                needs_bias=needs_bias,
                given_scale=values.given_scale(weights) if form.type == "int8" else 0,
            ),
        )

    def operand(self, node: Node, index: int) -> QuantizedConstant:
        """Return a constant that an integer `node` reads as it would an activation."""
        type = self.precision.types[node.index]
        if RULES[node.op].symmetric_constants:
            quantization = spanning(*self.values.extremes(index), type, symmetric=True)
        else:
            quantization = self.scales.of(node.outputs[0] if traits_of(node).passes_codes else index, type)

        def rounded() -> QuantizedConstant:
            real = self.values.constant(index).astype(np.float64)
            codes = np.nan_to_num(np.rint(real / quantization.scale) + quantization.zero_point)
            data = np.asarray(codes.clip(*code_range(type)), DTYPES[type])
            return QuantizedConstant(type, quantization, frozen_array(data))

        return self.store.cached(("operand", self.values, index, type, quantization), rounded)


@dataclass(frozen=True, eq=False)
class Plan:
    """The decisions for a model. `graphs` has those for each subgraph, by number."""

    source: Source
    calibration: Calibration | None
    settings: Settings
    graphs: Mapping[int, GraphPlan]
    store: Store
    troubles: dict[Place, str] = field(default_factory=dict)  # what the target gets wrong even in float
    rewritten: dict[Place, str] = field(default_factory=dict)  # what it lacks, and has been given instead

    @cached_property
    def layers(self) -> Mapping[Place, Layer]:
        """The layers whose weights are to be rounded, in running order within each subgraph.

        Plans of one `Quantizer` have the same `Layer` object wherever nothing about the layer differs.
        """
        return {
            (number, index): graph.layer(graph.values.source.nodes[index])
            for number, graph in self.graphs.items()
            for index in sorted(graph.precision.forms)
        }

"""Runs the float model and a quantized one side by side, stopping at each layer to compare their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from requant._quantize.emit import Emitted
from requant._quantize.frontier import Call, Frontier
from requant._quantize.layer import Place, RoundedLayer
from requant._quantize.moments import LayerInput, Moments
from requant._quantize.plan import Plan


def float_model(plan: Plan) -> Emitted:
    """Return the model that `plan` quantizes, equalized if it was."""
    subgraphs = list(plan.source.model.subgraphs)
    for number, graph in plan.graphs.items():
        changed = graph.values.changed_constants
        tensors = (
            replace(t, data=changed[t.index]) if t.index in changed else t for t in subgraphs[number].tensors
        )
        subgraphs[number] = replace(subgraphs[number], tensors=tuple(tensors))
    model = replace(plan.source.model, subgraphs=tuple(subgraphs))
    origins = tuple(tuple(range(len(graph.nodes))) for graph in subgraphs)
    return Emitted(model, {place: place[1] for place in plan.layers}, origins)


class Lockstep:
    """The `float_model` of `plan` and `quantized`, on `calls` of each subgraph. They only run forwards."""

    def __init__(self, plan: Plan, quantized: Emitted, calls: Mapping[int, Sequence[Call]]) -> None:
        self._plan, self._nodes, self._calls = plan, quantized.nodes, calls
        self._exact, self._quantized = self._frontiers(float_model(plan)), self._frontiers(quantized)

    def observe(self, place: Place, moments: Moments) -> None:
        """Run up to a layer, and add its inputs to `moments`."""
        layer, exact, quantized = self._plan.layers[place], self._exact[place[0]], self._quantized[place[0]]
        exact.advance(place[1])
        quantized.advance(self._nodes[place])
        node, calls = layer.node, min(len(exact), len(quantized))
        theirs = node.inputs[layer.layout.input]
        ours = quantized.operand(self._nodes[place], layer.layout.input).index
        shape = self._plan.source.graphs[place[0]].tensors[node.outputs[0]].shape
        is_shape_computed = node.op == "TRANSPOSE_CONV" and exact.varies(node.inputs[0])

        def inputs(call: int) -> LayerInput:
            output_shape = tuple(exact.value(node.inputs[0], call)) if is_shape_computed else shape
            return LayerInput(quantized.value(ours, call), exact.value(theirs, call), output_shape)

        if exact.varies(theirs):
            moments.observe(layer, inputs, calls)

    def install(self, place: Place, rounded: RoundedLayer) -> None:
        """Give a layer of the quantized model other constants, before it runs."""
        layout, frontier = self._plan.layers[place].layout, self._quantized[place[0]]
        for position, constant in zip((layout.weights, layout.bias), rounded, strict=True):
            if constant is None:
                continue
            old, codes = frontier.operand(self._nodes[place], position), constant.data
            if old.type == constant.type or constant.quantization is None:
                new = replace(old, quantization=constant.quantization, data=codes, shape=codes.shape)
            else:  # the node reads it through DEQUANTIZE
                new = replace(old, data=constant.quantization.dequantize(codes))
            frontier.set_operand(self._nodes[place], position, new)

    def is_as_close_as(self, rival: Emitted) -> bool:
        """Run to the end. Return whether the quantized model's outputs are as close to float as `rival`'s.

        That is by the sum of the float outputs' ratios of noise to signal.
        """
        for frontier in (*self._exact.values(), *self._quantized.values()):
            frontier.advance()
        margin = 0.0
        for number, theirs in self._frontiers(rival).items():
            theirs.advance()
            source, runs = (
                self._plan.source.graphs[number],
                (self._exact[number], self._quantized[number], theirs),
            )
            for index in filter(theirs.varies, filter(source.is_float, source.outputs)):
                margin += _margin(runs, index)
        return margin >= 0

    def _frontiers(self, emitted: Emitted) -> dict[int, Frontier]:
        def stops(number: int) -> set[int]:
            return {emitted.nodes[place] for place in self._plan.layers if place[0] == number}

        return {n: Frontier(emitted.model, n, calls, stops(n)) for n, calls in self._calls.items()}


def _margin(runs: tuple[Frontier, Frontier, Frontier], index: int) -> float:
    """Return a tensor's noise in the third run less that in the second, over its signal in the first."""
    signal = margin = 0.0
    for call in range(min(map(len, runs))):
        exact, ours, theirs = (run.value(index, call).astype(np.float64) for run in runs)
        if exact.shape == ours.shape == theirs.shape:
            finite = np.isfinite(exact) & np.isfinite(ours) & np.isfinite(theirs)
            exact, ours, theirs = exact[finite], ours[finite], theirs[finite]
            signal += np.square(exact).sum()
            margin += np.square(theirs - exact).sum() - np.square(ours - exact).sum()
    return margin / signal if signal else 0

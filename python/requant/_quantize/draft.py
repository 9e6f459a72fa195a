"""The quantized graph under construction. The float graph's tensors keep their indices; new ones follow."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from requant._model import Model, Node, Quantization, Subgraph, Tensor, equalization_metadata, refit_metadata
from requant._model.marshalling import has_placeholder_shapes
from requant._model.versions import rewritten_metadata, with_versions
from requant._quantize.plan import Plan
from requant._quantize.settings import FLOAT
from requant._quantize.support import has_kernel
from requant._quantize.values import Values


class Draft:
    """Starts with the float model's tensors, equalized if they were, and no nodes.

    `origins` has, for each node, the value that `origin` had when it was added.
    """

    def __init__(self, values: Values, runtime: str) -> None:
        self._source, self._runtime = values.source, runtime
        self.tensors = list(self._source.tensors)
        for index, data in values.changed_constants.items():
            self.tensors[index] = replace(self.tensors[index], data=data)
        self._nodes: list[Node] = []
        self.origin = 0
        self.origins: list[int] = []
        self._names = {tensor.name for tensor in self.tensors}

    def retype(self, index: int, type: str, quantization: Quantization | None, **fields: Any) -> None:
        """Give a tensor another type."""
        self.tensors[index] = _retyped(self.tensors[index], type, quantization, **fields)

    def add(self, like: int, suffix: str, type: str, quantization: Quantization | None, **fields: Any) -> int:
        """Append a tensor that is named and shaped after another, and return its index."""
        index, name = len(self.tensors), f"{self.tensors[like].name}/{suffix}"
        while name in self._names:
            name += f"_{index}"
        self._names.add(name)
        fields = {"index": index, "name": name, "data": None} | fields
        self.tensors.append(_retyped(self.tensors[like], type, quantization, **fields))
        return index

    def emit(self, node: Node, inputs: Iterable[int], outputs: Iterable[int], **fields: Any) -> int:
        """Append `node` with these operands, and return its index."""
        self._nodes.append(
            replace(node, index=len(self._nodes), inputs=tuple(inputs), outputs=tuple(outputs), **fields)
        )
        self.origins.append(self.origin)
        return len(self._nodes) - 1

    def convert(self, origin: int, result: int) -> None:
        """Append what gives `result` the real values of `origin`."""
        types = self.tensors[origin].type, self.tensors[result].type
        between = None
        if set(types) == {"uint8", "int16"}:  # QUANTIZE joins these only by way of int8
            narrow = self.tensors[origin if types[0] == "uint8" else result].quantization
            assert narrow is not None
            between = self.add(result, "int8", "int8", Quantization(narrow.scale, narrow.zero_point - 128))
        elif FLOAT not in types and not has_kernel(self._runtime, "QUANTIZE", *types):
            between = self.add(result, "float", FLOAT, None)
        if between is None:
            self.emit(Node(0, "DEQUANTIZE" if types[1] == FLOAT else "QUANTIZE", (), ()), [origin], [result])
        else:
            self.convert(origin, between)
            self.convert(between, result)

    def subgraph(self) -> Subgraph:
        """Return the finished subgraph. Constants that nothing reads any more are emptied."""
        graph = self._source.subgraph
        used = {*graph.inputs, *graph.outputs}
        for node in self._nodes:
            used.update(node.inputs, node.outputs, node.intermediates)
        tensors = tuple(
            tensor
            if tensor.index in used or tensor.data is None
            else _retyped(tensor, "int8", None, data=None, shape=(0,), shape_signature=None)
            for tensor in self.tensors
        )
        return replace(graph, tensors=tensors, nodes=tuple(self._nodes))


def assemble(plan: Plan, drafts: Mapping[int, Draft]) -> Model:
    """Return the plan's model with these subgraphs, by number, in place of its own."""
    model = plan.source.model
    subgraphs = [drafts[n].subgraph() if n in drafts else graph for n, graph in enumerate(model.subgraphs)]
    if plan.settings.format == "circle":
        subgraphs = list(map(_with_stated_casts, subgraphs))
        if not any(map(has_placeholder_shapes, subgraphs)):
            subgraphs = list(map(_with_fixed_batch, subgraphs))
    subgraphs = list(map(with_versions, subgraphs))
    metadata = rewritten_metadata(model.metadata, subgraphs, plan.settings.format)
    if scalings := plan.graphs[0].values.scalings:
        metadata[equalization_metadata.KEY] = equalization_metadata.encode(scalings)
    if plan.settings.rounding == "gptq":
        metadata[refit_metadata.KEY] = refit_metadata.encode(layer.weights for layer in plan.layers.values())
    return replace(model, subgraphs=tuple(subgraphs), metadata=metadata, format=plan.settings.format)


def _with_stated_casts(graph: Subgraph) -> Subgraph:
    """ONE refuses a CAST whose options name other types than its tensors have."""

    def stated(node: Node) -> Node:
        source, result = graph.tensors[node.inputs[0]], graph.tensors[node.outputs[0]]
        return replace(node, options={"in_data_type": source.type, "out_data_type": result.type})

    return replace(graph, nodes=tuple(stated(node) if node.op == "CAST" else node for node in graph.nodes))


def _with_fixed_batch(graph: Subgraph) -> Subgraph:
    """ONE's runtimes take a free size to be 0."""
    tensors = (replace(t, shape_signature=None) if t.shape_signature else t for t in graph.tensors)
    return replace(graph, tensors=tuple(tensors))


def _retyped(tensor: Tensor, type: str, quantization: Quantization | None, **fields: Any) -> Tensor:
    extra = {name: value for name, value in tensor.extra.items() if name != "quantization"}
    return replace(tensor, type=type, quantization=quantization, extra=extra, **fields)

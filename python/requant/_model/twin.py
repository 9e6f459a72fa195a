"""Dequantizes a model into its float twin: the same graph in float32, where only constants stay rounded.

First it finds which integer tensors stand for real values, and with what quantization: their "meaning". Then
it retypes those tensors, and rewrites the nodes that have no float form as they are.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError, UnsupportedError
from requant._model.codes import has_scale, per_tensor
from requant._model.compiled import refuse_compiled
from requant._model.dtypes import code_range
from requant._model.graph import Node, Subgraph, Tensor
from requant._model.operators import traits_of
from requant._model.quantization import Quantization
from requant._model.view import called_subgraphs

_FLOAT_OPTIONS = {"asymmetric_quantize_inputs": False, "quantized_bias_type": "float32", "quant_spec": ()}

# A subgraph and a tensor index in it; or the container and name of a resource variable.
_Place = tuple[int, int] | tuple[str, str]


def float_subgraphs(subgraphs: Sequence[Subgraph]) -> tuple[Subgraph, ...]:
    """Return the subgraphs of the float twin. Tensors keep their indices and names."""
    refuse_compiled(subgraphs)
    with np.errstate(all="ignore"):  # scales may be anything, and illegal ones give NaN or infinity
        meanings = _meanings(subgraphs)
        return tuple(_Twin(graph, meanings[number]).subgraph() for number, graph in enumerate(subgraphs))


def _is_wide(tensor: Tensor) -> bool:
    """Whether a tensor has 32 bits or more, as both indices and biases do."""
    return tensor.dtype.itemsize > 2


def mislabelled_weights(graph: Subgraph) -> set[int]:
    """Return the symmetric int8 weights of hybrid nodes that early converters labelled as uint8."""
    return {
        tensor.index
        for node in graph.nodes
        if traits_of(node).layout or traits_of(node).is_recurrent or node.op == "EMBEDDING_LOOKUP"
        if any(output.type == "float32" for output in _operands(graph, node.outputs))
        for tensor in _operands(graph, node.inputs)
        if tensor.type == "uint8" and tensor.quantization and not tensor.quantization.zero_points.any()
    }


def _operands(graph: Subgraph, indices: Sequence[int]) -> list[Tensor]:
    return [graph.tensors[index] for index in indices if index >= 0]


def _meanings(subgraphs: Sequence[Subgraph]) -> list[dict[int, Quantization]]:
    """Return, for each subgraph, the quantization of every integer tensor that stands for real values.

    A scale does not settle that. Converters leave scales on index tensors, and leave them off tensors whose
    codes are only moved about; those take their meaning from the tensors that they exchange codes with.
    """
    found: dict[_Place, Quantization] = {
        (number, index): quantization
        for number, graph in enumerate(subgraphs)
        for index, quantization in _evident_meanings(graph)
    }
    neighbours = defaultdict(list)
    for a, b in _exchanges(subgraphs):
        neighbours[a].append(b)
        neighbours[b].append(a)
    pending = list(found)
    while pending:
        place = pending.pop()
        for neighbour in neighbours[place]:
            if neighbour not in found:
                found[neighbour] = found[place]
                pending.append(neighbour)
    return [
        {
            index: tensor.quantization
            if tensor.quantization and _is_wide(tensor) and has_scale(tensor)
            else found[number, index]
            for index, tensor in enumerate(graph.tensors)
            if (number, index) in found and tensor.dtype.kind in "iu"
        }
        for number, graph in enumerate(subgraphs)
    ]


def _evident_meanings(graph: Subgraph) -> Iterator[tuple[int, Quantization]]:
    """Yield the tensors that state their meaning, and the biases, whose layers imply theirs."""
    wide_reals: set[int] = set()
    for node in graph.nodes:
        traits = traits_of(node)
        if traits.is_conversion or traits.is_recurrent:
            wide_reals.update(node.inputs, node.outputs)
        elif traits.layout:
            x, weights, bias = traits.layout.operands(node)
            wide_reals.update(node.outputs)
            if min(x, weights, bias) >= 0 and (
                scale := _bias_scale(graph.tensors[x], graph.tensors[weights])
            ):
                yield bias, scale
    for index, tensor in enumerate(graph.tensors):
        if tensor.quantization and has_scale(tensor) and (index in wide_reals or not _is_wide(tensor)):
            yield index, tensor.quantization


def _bias_scale(x: Tensor, weights: Tensor) -> Quantization | None:
    """Return the quantization that kernels assume of a bias, for one that states none."""
    if x.quantization is None or weights.quantization is None:
        return None
    return Quantization.unchecked(x.quantization.scales[0] * weights.quantization.scales, axis=0)


def _exchanges(subgraphs: Sequence[Subgraph]) -> Iterator[tuple[_Place, _Place]]:
    """Yield pairs of places that are both real-valued or both plain integers."""
    for number, graph in enumerate(subgraphs):
        variables: dict[int, _Place] = {}
        for node in graph.nodes:
            if node.is_custom or node.op == "CAST":
                continue
            if node.op == "VAR_HANDLE":
                variables |= dict.fromkeys(
                    node.outputs, (node.options["container"], node.options["shared_name"])
                )
            elif node.op in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
                if node.inputs and node.inputs[0] in variables:
                    yield variables[node.inputs[0]], (number, (*node.inputs, *node.outputs)[-1])
            elif node.op in ("IF", "WHILE"):
                yield from _calls(subgraphs, number, node)
            else:
                inputs = node.inputs[:1] if node.op in ("GATHER", "GATHER_ND") else node.inputs
                firsts: dict[str, int] = {}
                for tensor in _operands(graph, (*inputs, *node.outputs)):
                    if has_scale(tensor) or not _is_wide(tensor):
                        yield (number, firsts.setdefault(tensor.type, tensor.index)), (number, tensor.index)


def _calls(subgraphs: Sequence[Subgraph], number: int, node: Node) -> Iterator[tuple[_Place, _Place]]:
    """Pair the operands of an IF or a WHILE with the inputs and outputs of the subgraphs that it calls."""
    arguments = node.inputs[1:] if node.op == "IF" else node.inputs
    for option, callee in called_subgraphs(node).items():
        pairs = list(zip(arguments, subgraphs[callee].inputs, strict=False))
        if option != "cond_subgraph_index":
            pairs += zip(node.outputs, subgraphs[callee].outputs, strict=False)
        yield from (((number, outer), (callee, inner)) for outer, inner in pairs)


class _Twin:
    """Rewrites one subgraph."""

    def __init__(self, graph: Subgraph, meanings: dict[int, Quantization]) -> None:
        self._graph = graph
        self._meanings = meanings
        self._mislabelled = mislabelled_weights(graph)
        self._tensors = [self._tensor(tensor) for tensor in graph.tensors]
        self._nodes: list[Node] = []

    def subgraph(self) -> Subgraph:
        for node in self._graph.nodes:
            self._rewrite(node)
        return replace(self._graph, tensors=tuple(self._tensors), nodes=tuple(self._nodes))

    def _tensor(self, tensor: Tensor) -> Tensor:
        is_real = tensor.index in self._meanings or tensor.type in ("float16", "bfloat16")
        if not is_real and tensor.quantization is None:
            return tensor
        extra = {name: value for name, value in tensor.extra.items() if name != "quantization"}
        if not is_real:
            return replace(tensor, quantization=None, extra=extra)
        data = None if tensor.data is None else self._real_values(tensor, tensor.data)
        return replace(tensor, type="float32", quantization=None, data=data, extra=extra)

    def _real_values(self, tensor: Tensor, data: NDArray[Any]) -> NDArray[np.float32]:
        if tensor.index not in self._meanings:
            return data.astype(np.float32)
        quantization = self._meanings[tensor.index]
        if tensor.index in self._mislabelled:
            data = data.view(np.int8)
        try:
            return quantization.dequantize(data)
        except ValueError as error:
            raise ModelError(f"tensor {tensor.index} {tensor.name!r}: {error}") from None

    def _rewrite(self, node: Node) -> None:
        ends = _operands(self._graph, (*node.inputs, *node.outputs))
        is_unary = len(node.inputs) == len(node.outputs) == 1 and len(ends) == 2 and not node.is_custom
        if traits_of(node).is_conversion and is_unary and self._tensors[ends[1].index].type == "float32":
            self._pass_through(*(self._tensors[end.index] for end in ends))
        elif all(end.type == self._tensors[end.index].type for end in ends):
            self._nodes.append(replace(node, index=len(self._nodes)))
        elif node.op == "CAST" and is_unary:
            self._cast(*ends)
        elif node.op == "BITCAST" or (node.is_custom and not node.options):
            raise UnsupportedError(f"node {node.index} {node.op!r} has no known float form")
        elif node.options.get("weights_format", "DEFAULT") != "DEFAULT":
            raise UnsupportedError(
                f"node {node.index} {node.op!r} has shuffled weights, which have no float form"
            )
        else:
            options = {name: _FLOAT_OPTIONS.get(name, value) for name, value in node.options.items()}
            if options.get("fused_activation_function") == "NONE" and traits_of(node).may_hide_relu:
                options["fused_activation_function"] = _implied_activation(ends[-1])
            self._nodes.append(
                replace(node, index=len(self._nodes), options=options, intermediates=(), version=None)
            )

    def _pass_through(self, source: Tensor, result: Tensor) -> None:
        if source.data is not None and source.type == "float32" and not source.is_variable:
            self._tensors[result.index] = replace(result, shape=source.shape, data=source.data)
        else:
            # Unlike removing the node, this leaves a value in the result; unlike RESHAPE, it suits any shape.
            self._emit("CAST", [source.index], result.index)

    def _cast(self, source: Tensor, result: Tensor) -> None:
        """CAST ignores scales: it reads and writes codes, so the twin has to compute them."""
        value = source.index
        if meaning := self._meanings.get(source.index):
            value = self._apply("DIV", value, meaning.scales[0], result)
            value = self._apply("ADD", value, meaning.zero_points[0], result)
        if meaning := self._meanings.get(result.index):
            value = self._apply("CAST", value, None, result)
            value = self._apply("SUB", value, meaning.zero_points[0], result)
            value = self._apply("MUL", value, meaning.scales[0], result)
        self._emit("CAST", [value], result.index)

    def _apply(self, op: str, value: int, constant: float | None, like: Tensor) -> int:
        """Apply `op` to `value` and a constant, and return the index of the new result."""
        inputs, name = [value], f"{like.name}/{op.lower()}"
        if constant is not None:
            inputs.append(len(self._tensors))
            data = np.array(constant, np.float32)
            self._tensors.append(Tensor(inputs[1], f"{name}/operand", "float32", (), data=data))
        self._tensors.append(Tensor(len(self._tensors), name, "float32", like.shape))
        self._emit(op, inputs, len(self._tensors) - 1)
        return len(self._tensors) - 1

    def _emit(self, op: str, inputs: Sequence[int], output: int) -> None:
        self._nodes.append(Node(len(self._nodes), op, tuple(inputs), (output,)))


def _implied_activation(output: Tensor) -> str:
    """Return the activation that a converter may have dropped because saturating `output` does its work.

    If the range starts at 0 and there never was a RELU, calibration saw no negative value for one to change.
    No other limit is imposed: clipping is among the kinds of damage that a twin should reveal.
    """
    if (quantization := per_tensor(output)) is None:
        return "NONE"
    least, greatest = code_range(output.type)
    if quantization.zero_point != least:
        return "NONE"
    return "RELU6" if abs(quantization.scale * (greatest - least) - 6) <= quantization.scale else "RELU"

"""Flattens a Model into the plain tuples from which the core builds its graph."""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from requant._base.errors import ModelError, UnsupportedError
from requant._base.wording import printable
from requant._model import Model, Node, Quantization, Subgraph, Tensor
from requant._model.compiled import refuse_compiled
from requant._native import _core

MAX_RANK = 8
_INT32_MAX = 2**31 - 1
_TYPES = frozenset(_core.dtypes())
_NOT_QUANTIZED = (b"", b"", 0, 0)


class Descriptions:
    """Those of the tensors and nodes of `model`, for use with other models that hold the same objects."""

    def __init__(self, model: Model) -> None:
        self._model = model  # which keeps the identities from being reused
        self.by_identity = {
            id(part): description
            for graph, (tensors, nodes, *_) in zip(model.subgraphs, describe(model), strict=True)
            for part, description in zip(graph.tensors + graph.nodes, tensors + nodes, strict=True)
        }


def describe(model: Model, descriptions: Descriptions | None = None) -> tuple[Any, ...]:
    """Return the `subgraphs` argument of `_core.Interpreter`."""
    refuse_compiled(model.subgraphs)
    known = descriptions.by_identity if descriptions else {}
    new = ([tensor for tensor in graph.tensors if id(tensor) not in known] for graph in model.subgraphs)
    unfit = {reason: None for tensors in new for reason in _unfit_tensors(tensors)}
    if unfit:
        operators = dict(_core.operators())
        unfit |= {
            printable(node.op): None
            for graph in model.subgraphs
            for node in graph.nodes
            if node.op not in operators
        }
        raise UnsupportedError("\n  ".join(["the model needs what requant cannot run:", *unfit]))
    return tuple(
        (
            tuple([known.get(id(tensor)) or _describe_tensor(tensor) for tensor in subgraph.tensors]),
            tuple([known.get(id(node)) or _describe_node(node) for node in subgraph.nodes]),
            _packed(subgraph.inputs),
            _packed(subgraph.outputs),
        )
        for subgraph in model.subgraphs
    )


def without_unfit_tensors(model: Model) -> Model:
    """Return a model that can be described, with the same numbering, for judging the rest of its nodes.

    Each tensor that the core cannot be told about becomes a scalar, and each node that touches one becomes an
    unknown operator.
    """

    def strip(subgraph: Subgraph) -> Subgraph:
        unfit = {tensor.index for tensor in subgraph.tensors if _why_unfit(tensor)}
        tensors = [
            Tensor(tensor.index, tensor.name, "float32", (), is_variable=True)
            if tensor.index in unfit
            else tensor
            for tensor in subgraph.tensors
        ]
        nodes = [
            Node(node.index, "?", node.inputs, node.outputs)
            if unfit & {*node.inputs, *node.outputs}
            else node
            for node in subgraph.nodes
        ]
        return replace(subgraph, tensors=tuple(tensors), nodes=tuple(nodes))

    return replace(model, subgraphs=tuple(map(strip, model.subgraphs)))


def has_placeholder_shapes(subgraph: Subgraph) -> bool:
    """Where an input's size other than the batch is free, the file's is one that the graph may refuse."""
    inputs = [subgraph.tensors[index] for index in subgraph.inputs]
    return any(-1 in (tensor.shape_signature or ())[1:] or -1 in tensor.shape for tensor in inputs)


def _why_unfit(tensor: Tensor) -> str | None:
    if tensor.type not in _TYPES:
        return f"the type {tensor.type}"
    if len(tensor.shape) > MAX_RANK:
        return f"a rank above {MAX_RANK}"
    if tensor.data is None and tensor.storage is not None:
        return "a compressed or external constant"
    return None


def _unfit_tensors(tensors: Iterable[Tensor]) -> Iterator[str]:
    """Yield, once for each kind, the tensors that the core could not even be told about."""
    seen = set()
    for tensor in tensors:
        if (kind := _why_unfit(tensor)) and kind not in seen:
            seen.add(kind)
            yield f"{kind}, in tensor {tensor.index} {tensor.name!r}"


def _packed(integers: Iterable[int]) -> bytes:
    try:
        return array("i", integers).tobytes()
    except OverflowError:
        raise ModelError(f"{list(integers)} does not fit 32-bit integers") from None


def _describe_quantization(quantization: Quantization | None) -> tuple[bytes, bytes, int, int]:
    if quantization is None:
        return _NOT_QUANTIZED
    # A zero point beyond 32 bits stays illegal for every type that can have one.
    if quantization.axis is None:
        zero_point = max(min(quantization.zero_point, _INT32_MAX), -_INT32_MAX)
        return array("f", [quantization.scale]).tobytes(), _packed([zero_point]), 0, 0
    zero_points = quantization.zero_points.clip(-_INT32_MAX, _INT32_MAX).astype("i")
    return quantization.scales.tobytes(), zero_points.tobytes(), quantization.axis, quantization.block_size


def _describe_tensor(tensor: Tensor) -> tuple[Any, ...]:
    shape = tensor.shape
    if shape and min(shape) < 0:
        shape = tuple(1 if size == -1 else size for size in shape)  # some writers mark a free size here
    if math.prod(shape) > _INT32_MAX:
        raise ModelError(f"{tensor!r} has more than the limit of {_INT32_MAX} elements")
    quantization = _describe_quantization(tensor.quantization)
    return printable(tensor.name).encode(), tensor.type, shape, tensor.data, tensor.is_variable, quantization


def _describe_options(node: Node) -> Iterator[tuple[str, int | float | str | bytes]]:
    """Yield the options of the kinds that operators read. Only operators that cannot run have others."""
    for name, value in node.options.items():
        if isinstance(value, str):
            yield printable(name), printable(value)
        elif isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
            yield printable(name), value
        elif isinstance(value, tuple) and all(isinstance(v, int) and -(2**31) <= v < 2**31 for v in value):
            yield printable(name), _packed(value)


def _describe_node(node: Node) -> tuple[Any, ...]:
    indices = map(_packed, (node.inputs, node.outputs, node.intermediates))
    return printable(node.op).encode(), node.is_custom, *indices, tuple(_describe_options(node))

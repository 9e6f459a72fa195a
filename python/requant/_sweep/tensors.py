"""The tensors that `sensitivity` and `tune` vary, and the overrides that name them."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from requant._model import Model, Tensor
from requant._model.frozen import same
from requant._quantize.selectors import select
from requant._quantize.settings import Override
from requant._quantize.source import SourceGraph

Group: TypeAlias = tuple[int, ...]  # tensors that are varied together

_CODE_TYPES = ("int4", "int8", "uint8", "int16", "float16")


def rounded_tensors(source: SourceGraph, quantized: Model) -> list[int]:
    """Return the float tensors that `quantized` holds rounded, apart from biases and unread inputs."""
    given = quantized.subgraphs[source.number].tensors[: len(source.given.tensors)]
    return [
        tensor.index
        for tensor in given
        if source.is_float(tensor.index) and tensor.type in _CODE_TYPES and 0 not in tensor.shape
        if source.users.get(tensor.index)
    ]


def first_use(source: SourceGraph, index: int) -> int:
    """Return the position of the node that computes a tensor, or that first reads it."""
    return next((node.index for node in source.users.get(index, ())), 0)


def holds_alike(tensor: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same type, scales and constant values."""
    return tensor is other or (
        tensor.type == other.type
        and same(tensor.quantization, other.quantization)
        and same(tensor.data, other.data)
    )


def is_selectable(source: SourceGraph, index: int) -> bool:
    """Whether an override can mean just this tensor. Beyond the first subgraph, only its name can do that."""
    return not source.number or select(source.given, source.tensors[index].name) == ([index], [])


def selector_of(source: SourceGraph, index: int) -> int | str:
    """Return the key of an override for a tensor."""
    if not is_selectable(source, index):
        raise ValueError(f"tensor {index} has no name of its own, which an override needs in this subgraph")
    return source.tensors[index].name if source.number else index


def overriding(*layers: Mapping[Any, Override] | None) -> dict[Any, Override]:
    """Join overrides so that later ones win, which takes moving a repeated key to the end."""
    joined: dict[Any, Override] = {}
    for layer in filter(None, layers):
        joined = {key: value for key, value in joined.items() if key not in layer} | dict(layer)
    return joined

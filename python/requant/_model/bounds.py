"""The bounds on a file's sizes and indices. The writer keeps them too, so that what is saved also loads."""

import math
from collections.abc import Sequence

from requant._base.errors import ModelError
from requant._model.graph import Signature, Subgraph
from requant._model.options import subgraph_options

# The same as in the C API. They count over all subgraphs.
LIMITS = {"tensors": 1 << 20, "operators": 1 << 19, "subgraphs": 1 << 12}

MAX_RANK = 32
MAX_ELEMENTS = 1 << 40


def check_bounds(subgraphs: Sequence[Subgraph], signatures: Sequence[Signature]) -> None:
    """Raise `ModelError` if a file of these parts would be refused."""
    counts = {
        "tensors": sum(len(subgraph.tensors) for subgraph in subgraphs),
        "operators": sum(len(subgraph.nodes) for subgraph in subgraphs),
        "subgraphs": len(subgraphs),
    }
    for name, count in counts.items():
        if count > LIMITS[name]:
            raise ModelError(f"the model has more {name} than the limit of {LIMITS[name]}")
    for subgraph in subgraphs:
        _check_subgraph(subgraph, len(subgraphs))
    for signature in signatures:
        check_signature(signature, subgraphs)


def _check_subgraph(subgraph: Subgraph, subgraph_count: int) -> None:
    for tensor in subgraph.tensors:
        try:
            check_shape(tensor.shape)
        except ModelError as error:
            raise ModelError(f"tensor {tensor.index} {tensor.name!r}: {error}") from None
    for node in subgraph.nodes:
        try:
            check_operands(node.inputs, node.outputs, node.intermediates, len(subgraph.tensors))
            for name, callee in subgraph_options(node.options).items():
                check_indices(name, [callee], subgraph_count)
        except ModelError as error:
            raise ModelError(f"node {node.index} {node.op!r}: {error}") from None
    check_indices("input tensor", subgraph.inputs, len(subgraph.tensors))
    check_indices("output tensor", subgraph.outputs, len(subgraph.tensors))


def check_shape(shape: Sequence[int]) -> None:
    if len(shape) > MAX_RANK:
        raise ModelError(f"it has rank {len(shape)}; the limit is {MAX_RANK}")
    if shape and min(shape) < 0:
        raise ModelError(
            f"shape {list(shape)} has a negative size; one that may change is 1, with -1 in shape_signature"
        )
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise ModelError(f"shape {list(shape)} is too large; the limit is {MAX_ELEMENTS} elements")


def check_indices(what: str, indices: Sequence[int], count: int, least: int = 0) -> None:
    if indices and not least <= min(indices) <= max(indices) < count:
        index = next(index for index in indices if not least <= index < count)
        raise ModelError(f"{what} {index} is out of range: there are {count}")


def check_operands(inputs: Sequence[int], outputs: Sequence[int], inner: Sequence[int], count: int) -> None:
    check_indices("input tensor", inputs, count, least=-1)
    check_indices("output tensor", outputs, count)
    check_indices("intermediate tensor", inner, count, least=-1)


def check_signature(signature: Signature, subgraphs: Sequence[Subgraph]) -> None:
    check_indices(f"signature {signature.key!r}: subgraph", [signature.subgraph], len(subgraphs))
    indices = [*signature.inputs.values(), *signature.outputs.values()]
    check_indices(f"signature {signature.key!r}: tensor", indices, len(subgraphs[signature.subgraph].tensors))

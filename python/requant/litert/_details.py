"""Tensors and nodes as the dictionaries that LiteRT describes them with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from requant._model import Node, Tensor


def _scalar_type(tensor: Tensor) -> type:
    return np.object_ if tensor.type == "resource" else tensor.dtype.type


def _int32(values: Any) -> Any:
    return np.array(values, np.int32)


def _quantization_parameters(tensor: Tensor) -> dict[str, Any]:
    quantization = tensor.quantization
    return {
        "scales": np.array(quantization.scales if quantization else [], np.float32),
        "zero_points": _int32(quantization.zero_points if quantization else []),
        "quantized_dimension": (quantization and quantization.axis) or 0,
        "block_size": quantization.block_size if quantization else 0,
    }


def _sparse_dimension(dimension: Mapping[str, Any]) -> dict[str, Any]:
    if dimension["format"] == "DENSE":
        return {"format": 0, "dense_size": dimension["dense_size"]}
    return {"format": 1} | {
        key: _int32(dimension[key][1]["values"]) for key in ("array_segments", "array_indices")
    }


def _sparsity_parameters(tensor: Tensor) -> dict[str, Any]:
    sparsity = tensor.storage and tensor.storage.sparsity
    if not sparsity:
        return {}
    axes = {
        key: _int32(sparsity[key]) for key in ("traversal_order", "block_map") if len(sparsity.get(key, ()))
    }
    return axes | {"dim_metadata": [_sparse_dimension(dimension) for dimension in sparsity["dim_metadata"]]}


def tensor_details(tensor: Tensor, shape: tuple[int, ...]) -> dict[str, Any]:
    """Describe `tensor`, which has `shape` at present."""
    quantization = tensor.quantization
    per_tensor = quantization is not None and quantization.axis is None
    return {
        "name": tensor.name,
        "index": tensor.index,
        "shape": _int32(shape),
        "shape_signature": _int32(tensor.shape_signature or shape),
        "dtype": _scalar_type(tensor),
        "quantization": (quantization.scale, quantization.zero_point)
        if quantization and per_tensor
        else (0.0, 0),
        "quantization_parameters": _quantization_parameters(tensor),
        "sparsity_parameters": _sparsity_parameters(tensor),
    }


def node_details(node: Node, tensors: Sequence[Tensor]) -> dict[str, Any]:
    """Describe `node`."""
    return {
        "index": node.index,
        "op_name": node.op,
        "inputs": _int32(node.inputs),
        "outputs": _int32(node.outputs),
        "operand_types": [_scalar_type(tensors[index]) for index in node.inputs if index >= 0],
        "result_types": [_scalar_type(tensors[index]) for index in node.outputs],
    }

"""Operator versions, by which a runtime or a delegate refuses a feature that it does not know.

A node's version is the highest that any of its features brought. The numbers are those of
[LiteRT op_version.cc GetBuiltinOperatorVersion], for the types that quantizing and dequantizing can leave.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from requant._model.graph import Node, Subgraph, Tensor
from requant._model.releases import Release, first_release

# What describes the sizes of tensors, the numbers of nodes, or the conversion that made the model.
_STALE_METADATA = ("OfflineMemoryAllocation", "model_control_dependencies", "CONVERSION_METADATA")
RUNTIME_METADATA = "min_runtime_version"
_RUNTIME_METADATA_BYTES = 16


def _each(operators: str, **versions: int) -> dict[str, Mapping[str, int]]:
    return dict.fromkeys(operators.split(), versions)


# By the type of the input that holds the values.
_BY_TYPE = {
    **_each("ARG_MAX ARG_MIN DEPTH_TO_SPACE GREATER L2_NORMALIZATION LESS_EQUAL LOG_SOFTMAX", int8=2),
    **_each("SELECT SPACE_TO_DEPTH SPLIT_V SQUARED_DIFFERENCE STRIDED_SLICE SUM", int8=2),
    **_each("ADD AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION GREATER_EQUAL LESS LOGISTIC", int8=2, int16=3),
    **_each("MAX_POOL_2D MEAN MIRROR_PAD PACK PAD PADV2 REDUCE_MAX REDUCE_MIN RELU6 RSQRT", int8=2, int16=3),
    **_each("SOFTMAX TANH TOPK_V2", int8=2, int16=3),
    **_each("BATCH_TO_SPACE_ND GATHER MAXIMUM MINIMUM MUL NOT_EQUAL RESIZE_BILINEAR", int8=2, int16=4),
    **_each("RESIZE_NEAREST_NEIGHBOR SLICE SPACE_TO_BATCH_ND SPLIT", int8=2, int16=4),
    **_each("EQUAL SUB TRANSPOSE", int8=2, int16=5),
    **_each("EXP LOG REDUCE_PROD SQRT", int8=2, int16=2),
    **_each("ABS RELU", int8=2, uint8=2, int16=3),
    **_each("REVERSE_V2 SVDF TILE", int8=3),
    **_each("BROADCAST_TO FILL", int8=3, int16=3),
    "CONV_2D": {"int8": 3, "int16": 4},
    "DEPTHWISE_CONV_2D": {"int8": 3, "int16": 5},
    "DEQUANTIZE": {"int8": 2, "int16": 3, "float16": 3, "int4": 6, "int2": 7},
    "DYNAMIC_UPDATE_SLICE": {"int16": 4},
    "EMBEDDING_LOOKUP": {"int8": 3, "int4": 4, "int2": 5},
    "FULLY_CONNECTED": {"int8": 4, "int16": 7},
    "GATHER_ND": {"int16": 3},
    "GELU": {"int8": 2, "uint8": 2},
    "LEAKY_RELU": {"int16": 2},
    "TRANSPOSE_CONV": {"int8": 2},
    "UNPACK": {"int8": 2, "uint8": 2, "int16": 4},
}
_VALUES_SECOND = ("EMBEDDING_LOOKUP", "FILL", "SELECT", "SPLIT", "TRANSPOSE_CONV")

# The version from which an option may be set.
_BY_OPTION = {
    "FAKE_QUANT": {"narrow_range": 2},
    "FULLY_CONNECTED": {"keep_num_dims": 5},
    "GATHER": {"batch_dims": 5},
    "RESIZE_BILINEAR": {"half_pixel_centers": 3},
    "RESIZE_NEAREST_NEIGHBOR": {"half_pixel_centers": 3, "align_corners": 3},
    "STRIDED_SLICE": {"ellipsis_mask": 6, "new_axis_mask": 6, "offset": 8},
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {"diagonal_recurrent_tensors": 4},
}

# The version from which the first input may have more than 4 axes; for binary operators, when they broadcast.
_HIGH_RANK = {"PAD": 4, "PADV2": 4, "SELECT": 3, "SLICE": 5, "STRIDED_SLICE": 4, "TRANSPOSE": 4}
_HIGH_RANK_BROADCAST = {"DIV": 2, "MAXIMUM": 3, "MINIMUM": 3, "SUB": 3}

# For a float input and int8 weights: with one scale, and with one for each channel.
_HYBRID = {"CONV_2D": (2, 5), "DEPTHWISE_CONV_2D": (4, 6), "FULLY_CONNECTED": (3, 12)}
_INT4_WEIGHTS = {"CONV_2D": 7, "DEPTHWISE_CONV_2D": 7, "FULLY_CONNECTED": 10}
_DECLARED_BIAS = {"CONV_2D": 8, "FULLY_CONNECTED": 11, "TRANSPOSE_CONV": 5}


def version_of(node: Node, graph: Subgraph) -> int:
    """Return the version that a node's types, shapes and options call for."""
    inputs, outputs = (_tensors(graph, indices) for indices in (node.inputs, node.outputs))
    if node.is_custom or not inputs or not outputs:
        return 1
    return max(_features(node, inputs, outputs[0]), default=1)


def with_versions(graph: Subgraph) -> Subgraph:
    """Return a rewritten subgraph with each node's version raised to what it needs."""
    versions = (max(node.version or 1, version_of(node, graph)) for node in graph.nodes)
    nodes = (
        n if v == n.version else replace(n, version=v) for n, v in zip(graph.nodes, versions, strict=True)
    )
    return replace(graph, nodes=tuple(nodes))


def rewritten_metadata(
    given: Mapping[str, bytes], subgraphs: Sequence[Subgraph], format: str
) -> dict[str, bytes]:
    """Return the metadata for a model that now has `subgraphs`: what still holds, and the oldest runtime."""
    metadata = {name: raw for name, raw in given.items() if name not in _STALE_METADATA}
    releases = [release for graph in subgraphs for node in graph.nodes for release in _releases(node, graph)]
    if None in releases:  # of what is newer than the table, only the converter knew
        stated = re.match(rb"(\d+)\.(\d+)\.(\d+)", metadata.get(RUNTIME_METADATA, b""))
        releases.append(tuple(map(int, stated.groups())) if stated else None)
    if format == "tflite" and (oldest := max(filter(None, releases), default=None)):
        metadata[RUNTIME_METADATA] = ".".join(map(str, oldest)).encode().ljust(_RUNTIME_METADATA_BYTES, b"\0")
    else:
        metadata.pop(RUNTIME_METADATA, None)
    return metadata


def _releases(node: Node, graph: Subgraph) -> Iterator[Release | None]:
    if node.is_custom:
        return
    yield first_release(node.op, node.version or 1)
    inputs, outputs = (_tensors(graph, indices) for indices in (node.inputs, node.outputs))
    if inputs and outputs:
        yield from _unversioned_releases(node.op, inputs[:2][-1], outputs[0].type)


def _unversioned_releases(op: str, weights: Tensor, type: str) -> Iterator[Release]:
    """Yield the releases for forms that no version guards, which older ones fail on or turn into garbage.

    Each is the oldest that was seen to be right, of 2.7 to 2.14 and 2.18 to 2.20.
    """
    is_per_channel_dense = op == "FULLY_CONNECTED" and _is_per_channel(weights)
    if is_per_channel_dense:
        yield 2, 10, 0
    if op == "TRANSPOSE_CONV" and type == "float32" != weights.type:
        yield 2, 18, 0
    if op in _INT4_WEIGHTS and weights.type == "int4" and (type != "int8" or is_per_channel_dense):
        yield 2, 19, 0
    if (weights.quantization and weights.quantization.block_size) or (op, type) == ("GELU", "int16"):
        yield 2, 20, 0


def _tensors(graph: Subgraph, indices: Sequence[int]) -> list[Tensor]:
    return [graph.tensors[index] for index in indices if 0 <= index < len(graph.tensors)]


def _features(node: Node, inputs: list[Tensor], output: Tensor) -> Iterator[int]:
    """Yield the version of each feature that a node uses."""
    op, first, second = node.op, inputs[0], inputs[:2][-1]
    values = second if op in _VALUES_SECOND else first
    yield _BY_TYPE.get(op, {}).get(values.type, 1)
    yield from (version for name, version in _BY_OPTION.get(op, {}).items() if node.options.get(name))
    if len(first.shape) > 4:
        yield _HIGH_RANK.get(op, 1)
    if first.shape != second.shape and max(len(first.shape), len(second.shape)) > 4:
        yield _HIGH_RANK_BROADCAST.get(op, 1)
    if op in (*_HYBRID, "TRANSPOSE_CONV", "BATCH_MATMUL"):
        yield from _layer_features(node, inputs, second, output)
    elif op == "BROADCAST_TO" or (op == "QUANTIZE" and output.type == "int16"):
        yield 2
    elif op == "TRANSPOSE" and len(first.shape) > 5:
        yield 6 if len(first.shape) == 6 else 8
    elif op in ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND") and len(first.shape) != 4:
        yield 3
    elif op in ("DEQUANTIZE", "EMBEDDING_LOOKUP") and _is_per_channel(values):
        yield 5 if op == "DEQUANTIZE" else 4
    elif op == "MUL" and first.quantization and second.quantization and output.quantization:
        product = float(first.quantization.scales[0]) * float(second.quantization.scales[0])
        yield 3 if product >= output.quantization.scales[0] else 1


def _layer_features(node: Node, inputs: list[Tensor], weights: Tensor, output: Tensor) -> Iterator[int]:
    op, options = node.op, node.options
    if output.type == "float32" and weights.type != "float32":
        yield _HYBRID.get(op, (1, 1))[_is_per_channel(weights)]
        if options.get("asymmetric_quantize_inputs"):
            yield 9 if op == "FULLY_CONNECTED" else 4
    if weights.type == "int4":
        yield 13 if (op, output.type) == ("FULLY_CONNECTED", "int16") else _INT4_WEIGHTS.get(op, 1)
    if output.type == "int16" and options.get("quantized_bias_type", "float32") != "float32":
        yield _DECLARED_BIAS.get(op, 1)
    if op == "CONV_2D" and len(inputs[0].shape) == 4 and inputs[0].shape[3:] != weights.shape[3:]:  # grouped
        yield 6
    elif op == "DEPTHWISE_CONV_2D" and (options["dilation_w_factor"], options["dilation_h_factor"]) != (1, 1):
        yield 2
    elif op == "FULLY_CONNECTED":
        yield 8 if weights.storage and weights.storage.sparsity else 6 if len(node.inputs) == 2 else 1
    elif op == "TRANSPOSE_CONV":
        yield 4 if options["fused_activation_function"] != "NONE" else 3 if len(inputs) == 4 else 1


def _is_per_channel(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.axis is not None

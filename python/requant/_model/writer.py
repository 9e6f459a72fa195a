"""Writes a model as a .tflite or .circle file."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError
from requant._model.bounds import check_bounds
from requant._model.dtypes import Encoded
from requant._model.flatbuffer import Record, encode
from requant._model.flatbuffer_size import encoded_size
from requant._model.formats import IDENTIFIERS, Format
from requant._model.frozen import frozen_array, same
from requant._model.graph import Node, Signature, Subgraph, Tensor
from requant._model.options import decode_custom_options, encode_custom_options
from requant._model.quantization import Quantization
from requant._model.trailer import find_trailer

_ALIGNMENT = 16

# A FlatBuffer ends at 2 GiB. Past this many bytes, buffers follow it instead of sitting inside.
_MAX_BYTES_INSIDE = 3 << 29
# A smaller file is quicker to build in a buffer that grows than to count first.
_MAX_BYTES_UNCOUNTED = 1 << 18

# For a node that was built by hand and states no version. `quantize` and `dequantized` state the true ones.
# No kernel computes differently for a version, so the first is written, and that is 1 except here.
_FIRST_VERSIONS = {"BROADCAST_TO": 2}
# The Hexagon delegate refuses these at any version but the one that converters give their 8-bit forms.
_FIRST_8_BIT_VERSIONS = {"RELU": 2, "RSQRT": 2, "SQUARED_DIFFERENCE": 2}


class ModelParts(Protocol):
    """What is written. `Model` has these, and imports this module to save itself."""

    @property
    def subgraphs(self) -> Sequence[Subgraph]: ...
    @property
    def signatures(self) -> Sequence[Signature]: ...
    @property
    def metadata(self) -> Mapping[str, bytes]: ...
    @property
    def description(self) -> str: ...
    @property
    def trailer(self) -> bytes: ...
    @property
    def extra(self) -> Mapping[str, Any]: ...


def write_model(model: ModelParts, format: Format) -> Iterator[bytes | memoryview]:
    """Return the file that holds `model`, in pieces. Making them takes no more memory than the file has."""
    return Writer(format).write(model)


class Writer:
    """Turns one model into the records of the schema, and those into a file."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._buffers = [Encoded(np.empty(0, np.uint8))]  # the first stands for no data
        self._buffer_numbers: dict[tuple[int, int, str], int] = {}
        self._block_parameters: dict[bytes, NDArray[Any]] = {}  # so that subgraphs share their buffers
        self._operators: dict[tuple[int, str | None, int], int] = {}

    def write(self, model: ModelParts) -> Iterator[bytes | memoryview]:
        check_bounds(model.subgraphs, model.signatures)
        root = self._root(model)
        if self._fits_inside(model):
            buffers: list[Record] = [{"data": data} if data else {} for data in self._buffers]
            outside: list[Encoded] = []
        else:
            buffers, outside = self._buffers_outside(root)
        # Written first, the buffers come last in the file, after the graph.
        record, table = {"buffers": buffers, **root}, self._format.tables["Model"]
        size_hint = encoded_size(table, record) if self._padded_bytes > _MAX_BYTES_UNCOUNTED else 0
        content = encode(table, record, IDENTIFIERS[self._format.name], size_hint or self._padded_bytes)
        trailer = find_trailer(model.trailer, len(content) + sum(map(len, outside))) or model.trailer
        return chain([content], *outside, [trailer])

    def _root(self, model: ModelParts) -> Record:
        return {
            "version": self._format.version,
            "subgraphs": [self._subgraph(subgraph) for subgraph in model.subgraphs],
            "operator_codes": [
                {
                    "deprecated_builtin_code": min(code, 127),
                    "builtin_code": code,
                    "custom_code": name,
                    "version": version,
                }
                for code, name, version in self._operators
            ],
            "description": model.description,
            "metadata": [{"name": name, "buffer": self._add(raw)} for name, raw in model.metadata.items()],
            "metadata_buffer": [self._add(raw) for raw in model.extra.get("metadata_buffer", ())] or None,
            "signature_defs": [_signature(signature) for signature in model.signatures],
        }

    def _fits_inside(self, model: ModelParts) -> bool:
        return not model.extra.get("buffers_outside") and self._padded_bytes <= _MAX_BYTES_INSIDE

    @property
    def _padded_bytes(self) -> int:
        return sum(len(data) + 2 * _ALIGNMENT for data in self._buffers)

    def _buffers_outside(self, root: Record) -> tuple[list[Record], list[Encoded]]:
        """Return the records of buffers that follow the FlatBuffer, and what follows it, padding included."""
        buffers: list[Record] = [{"offset": 1, "size": len(data)} if data else {} for data in self._buffers]
        # The offsets' values do not change the length.
        position = encoded_size(self._format.tables["Model"], {"buffers": buffers, **root})
        outside = []
        for record, data in zip(buffers, self._buffers, strict=True):
            if data:
                padding = -position % _ALIGNMENT
                record["offset"] = position + padding
                position += padding + len(data)
                outside += [Encoded(np.zeros(padding, np.uint8)), data]
        return buffers, outside

    def _add(self, data: bytes | Encoded) -> int:
        self._buffers.append(data if isinstance(data, Encoded) else Encoded(np.frombuffer(data, np.uint8)))
        return len(self._buffers) - 1

    def _buffer(self, tensor: Tensor) -> int:
        """Return the number of a tensor's buffer. Tensors that share memory share a buffer."""
        if (memory := memory_of(tensor)) and memory not in self._buffer_numbers:
            held, type = (tensor.storage.raw, "uint8") if tensor.storage else (tensor.data, tensor.type)
            self._buffer_numbers[memory] = self._add(Encoded(np.asarray(held), type))
        return self._buffer_numbers[memory] if memory else 0

    def _subgraph(self, subgraph: Subgraph) -> Record:
        tensors, nodes = [], []
        holders = Holders(subgraph.tensors, self._block_parameters)
        for tensor in holders.tensors:  # grows while blockwise scales are given tensors
            try:
                tensors.append(self._tensor(tensor, holders))
            except ModelError as error:
                raise ModelError(f"cannot save tensor {tensor.index} {tensor.name!r}: {error}") from None
        for node in subgraph.nodes:
            try:
                nodes.append(self._node(node, _version(node, subgraph)))
            except ModelError as error:
                raise ModelError(f"cannot save node {node.index} {node.op!r}: {error}") from None
        ends = {"inputs": subgraph.inputs, "outputs": subgraph.outputs}
        return {"tensors": tensors, "operators": nodes, "name": subgraph.name, **ends, **subgraph.extra}

    def _tensor(self, tensor: Tensor, holders: Holders) -> Record:
        if tensor.type not in self._format.tables["Tensor"].fields["type"].numbers:
            raise ModelError(f"the {self._format.name} format has no type {tensor.type}")
        parameters = dict(tensor.extra.get("quantization", {}))
        if (quantization := tensor.quantization) and quantization.block_size:
            parameters["details"] = holders.details(tensor, quantization)
        elif quantization:
            parameters["scale"], parameters["zero_point"] = quantization.scales, quantization.zero_points
            parameters["quantized_dimension"] = quantization.axis
        return {
            **tensor.extra,
            "name": tensor.name,
            "type": tensor.type,
            "shape": tensor.shape,
            "shape_signature": tensor.shape_signature,
            "is_variable": tensor.is_variable,
            "quantization": parameters or None,
            "sparsity": tensor.storage.sparsity if tensor.storage else None,
            "buffer": self._buffer(tensor),
        }

    def _operator_number(self, node: Node, version: int) -> int:
        if node.custom_options is None and node.op.startswith("BUILTIN_"):
            raise ModelError("the operator is newer than requant, so its options would be lost")
        code = self._format.operator_codes.get("CUSTOM" if node.is_custom else node.op)
        if code is None:
            raise ModelError(f"the {self._format.name} format has no such operator")
        operator = (code, node.op if node.is_custom else None, version)
        return self._operators.setdefault(operator, len(self._operators))

    def _node(self, node: Node, version: int) -> Record:
        return {
            **node.extra,
            "opcode_index": self._operator_number(node, version),
            "inputs": node.inputs,
            "outputs": node.outputs,
            "intermediates": node.intermediates or None,
            **({"custom_options": _custom_options(node) or None} if node.is_custom else self._options(node)),
        }

    def _options(self, node: Node) -> Record:
        table = self._format.options.get(node.op)
        known = table.fields if table else {}
        if unknown := node.options.keys() - known.keys():
            raise ModelError(f"it has no option {min(unknown)!r}; it has {', '.join(known) or 'none'}")
        if table is None:
            return {}
        # To a runtime, an empty string of bytes is not the same as none.
        options = {name: value for name, value in node.options.items() if value or known[name].code != "B"}
        if self._format.name == "circle" and "quant_spec" in options:
            raise ModelError("the circle format has no option quant_spec")
        in_first_union = table.name in self._format.tables["Operator"].fields["builtin_options"].tags
        return {"builtin_options" if in_first_union else "builtin_options_2": (table.name, options)}


def memory_of(tensor: Tensor) -> tuple[int, int, str] | None:
    """Return what tensors that share a buffer have in common, or None for one that needs no buffer."""
    held = tensor.storage.raw if tensor.storage else tensor.data
    return (held.ctypes.data, held.nbytes, tensor.type) if held is not None and held.size else None


class Holders:
    """A subgraph's tensors, and the constants among them that can hold blockwise scales and zero points."""

    def __init__(self, tensors: tuple[Tensor, ...], known: dict[bytes, NDArray[Any]]) -> None:
        self.tensors, self._known = list(tensors), known

    @cached_property
    def _by_content(self) -> dict[bytes, int]:
        return {
            _fingerprint(tensor.data): index
            for index, tensor in enumerate(self.tensors)
            if tensor.data is not None and tensor.dtype.kind in "fiu" and tensor.quantization is None
        }

    def details(self, tensor: Tensor, quantization: Quantization) -> tuple[str, Record]:
        try:
            quantization._check_shape(tensor.shape)
        except ValueError as error:
            raise ModelError(str(error)) from None
        shape = (*tensor.shape[:-1], -1)
        scales: NDArray[Any] = quantization.scales.reshape(shape)
        with np.errstate(over="ignore"):
            if np.array_equal(scales.astype(np.float16), scales):
                scales = scales.astype(np.float16)  # the only type that LiteRT's kernel reads
        zero_points = quantization.zero_points.reshape(shape).astype(np.int32)
        return "BlockwiseQuantization", {
            "scales": self._index(scales, f"{tensor.name}/scales"),
            "zero_points": self._index(zero_points, f"{tensor.name}/zero_points")
            if zero_points.any()
            else -1,
            "block_size": quantization.block_size,
        }

    def _index(self, values: NDArray[Any], name: str) -> int:
        fingerprint = _fingerprint(values)
        index = self._by_content.setdefault(fingerprint, len(self.tensors))
        if index == len(self.tensors):
            values = self._known.setdefault(fingerprint, frozen_array(values)).reshape(values.shape)
            self.tensors.append(Tensor(index, name, values.dtype.name, values.shape, data=values))
        return index


def _fingerprint(values: NDArray[Any]) -> bytes:
    """Return a digest that is the same for equal values, whatever their shape and width."""
    with np.errstate(all="ignore"):
        return hashlib.sha256(
            values.astype(np.float32 if values.dtype.kind == "f" else np.int32).tobytes()
        ).digest()


def _custom_options(node: Node) -> bytes:
    raw = node.custom_options
    if raw is not None and same(decode_custom_options(node.op, raw), node.options):
        return raw
    return encode_custom_options(node.op, node.options)


def _version(node: Node, subgraph: Subgraph) -> int:
    if node.version is not None:
        return node.version
    is_8_bit = any(index >= 0 and subgraph.tensors[index].type in ("int8", "uint8") for index in node.outputs)
    return (is_8_bit and _FIRST_8_BIT_VERSIONS.get(node.op)) or _FIRST_VERSIONS.get(node.op, 1)


def _signature(signature: Signature) -> Record:
    def entries(indices: Mapping[str, int]) -> list[Record]:
        return [{"name": name, "tensor_index": index} for name, index in indices.items()]

    return {
        "signature_key": signature.key,
        "subgraph_index": signature.subgraph,
        "inputs": entries(signature.inputs),
        "outputs": entries(signature.outputs),
    }

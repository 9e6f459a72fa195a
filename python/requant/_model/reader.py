"""Reads the parts of a model from untrusted bytes, checking every index and size."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError, UnsupportedError
from requant._model.bounds import LIMITS, check_indices, check_operands, check_shape, check_signature
from requant._model.dtypes import DTYPES, OPAQUE, decode_values
from requant._model.flatbuffer import Decoder, Record
from requant._model.formats import format_of, get_format
from requant._model.frozen import EMPTY, FrozenMap, frozen_array
from requant._model.graph import Node, Signature, Storage, Subgraph, Tensor
from requant._model.options import subgraph_options
from requant._model.quantization import Quantization
from requant._model.sparse import densify
from requant._model.trailer import find_trailer

_FOREIGN = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
    b"\x1f\x8b": "compressed with gzip; unpack it",
    b"\x89HDF": "an HDF5 file; convert the model to .tflite",
    b"<": "HTML or XML; was it downloaded from the right address?",
}


def foreign_kind(start: bytes) -> str | None:
    """Say what the file that starts so is, if it is one of those that get taken for a model."""
    return next((kind for mark, kind in _FOREIGN.items() if start.startswith(mark)), None)


def refusal_of(start: bytes) -> ModelError:
    """Return the error for a file that does not start as a model does."""
    if kind := foreign_kind(start):
        cause = f"the file is {kind}"
    elif len(start) < 8:
        cause = f"the file is empty or truncated ({len(start)} bytes)"
    else:
        cause = f"its identifier is {start[4:8]!r}, not TFL3 or CIR0"
    return ModelError(f"not a .tflite or .circle model: {cause}")


def read_parts(data: bytes) -> dict[str, Any]:
    """Return the fields of the `Model` that `data` holds."""
    return _ModelReader(data).parts()


def _within(place: str, error: ValueError) -> ModelError:
    kind = UnsupportedError if isinstance(error, UnsupportedError) else ModelError
    return kind(f"{place}: {error}")


def _present(record: Record, names: Iterable[str]) -> Record:
    return {name: record[name] for name in names if record[name]}


def _debug_index(record: Record) -> Record:
    index = record["debug_metadata_index"]
    return {} if index == -1 else {"debug_metadata_index": index}


class _ModelReader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        if (format := format_of(data)) is None:
            raise refusal_of(data)
        self._format = get_format(format)
        self._decoder = Decoder(data, LIMITS)
        self._root = self._decoder.root(self._format.tables["Model"])
        self._outside: dict[tuple[int, int], NDArray[np.uint8]] = {}
        self._constants: dict[tuple[int, str, tuple[int, ...]], NDArray[Any]] = {}
        self._bytes_left = 16 * len(data) + (1 << 28)
        self._buffers = [self._buffer(record) for record in self._root["buffers"]]
        self._operators = [self._operator(record) for record in self._root["operator_codes"]]

    def parts(self) -> dict[str, Any]:
        root = self._root
        if self._format.name == "tflite" and root["version"] not in (0, self._format.version):
            raise ModelError(f"the file has schema version {root['version']}, not {self._format.version}")
        subgraphs = []
        for index, record in enumerate(root["subgraphs"]):
            try:
                subgraphs.append(self._subgraph(record))
            except ModelError as error:
                raise (_within(f"subgraph {index}", error) if index else error) from None
        extra = {
            "metadata_buffer": tuple(map(self._metadata, root["metadata_buffer"])),
            "buffers_outside": any(buffer["offset"] > 1 for buffer in root["buffers"]),
        }
        return {
            "subgraphs": subgraphs,
            "signatures": [_signature(record, subgraphs) for record in root["signature_defs"]],
            "metadata": {entry["name"]: self._metadata(entry["buffer"]) for entry in root["metadata"]},
            "format": self._format.name,
            "description": root["description"],
            "trailer": find_trailer(self._data),
            "extra": _present(extra, extra),
        }

    def _charge(self, size: int) -> None:
        """Count bytes that the model holds. Sparsity or sharing can make them many more than the file's."""
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ModelError(
                f"the model unpacks to more than the limit for a file of {len(self._data)} bytes"
            )

    def _bytes_outside(self, offset: int, size: int) -> NDArray[np.uint8]:
        if (offset, size) not in self._outside:
            self._decoder.claim(offset, size, "a buffer")
            self._outside[offset, size] = np.frombuffer(self._data, np.uint8, size, offset)
        return self._outside[offset, size]

    def _buffer(self, record: Record) -> NDArray[np.uint8] | None:
        raw = (
            self._bytes_outside(record["offset"], record["size"]) if record["offset"] > 1 else record["data"]
        )
        return raw if raw is not None and raw.size else None

    def _copy(self, raw: NDArray[np.uint8] | None) -> bytes:
        if raw is None:
            return b""
        self._charge(raw.size)
        return raw.tobytes()

    def _metadata(self, buffer: int) -> bytes:
        check_indices("metadata buffer", [buffer], len(self._buffers))
        return self._copy(self._buffers[buffer])

    def _operator(self, record: Record) -> tuple[str, bool, int]:
        """Return an operator's name, whether it is custom, and its version."""
        # Writers fill the old one-byte field, the wide one, or both; circle's own codes are negative.
        low, high = sorted((record["deprecated_builtin_code"], record["builtin_code"]))
        code = low if low < 0 else high
        op = self._format.operators.get(code, f"BUILTIN_{code}")
        if op == "CUSTOM":
            return record["custom_code"], True, record["version"]
        return op, False, record["version"]

    def _subgraph(self, record: Record) -> Subgraph:
        tensors, nodes = [], []
        try:
            for index, entry in enumerate(record["tensors"]):
                tensors.append(self._tensor(index, entry))
            for index, tensor in enumerate(tensors):
                if tensor.extra and "details" in tensor.extra.get("quantization", ()):
                    tensors[index] = self._resolve_blocks(tensor, tensors)
        except ValueError as error:
            raise _within(f"tensor {index} {record['tensors'][index]['name']!r}", error) from None
        for index, entry in enumerate(record["operators"]):
            check_indices(f"node {index}: operator code", [entry["opcode_index"]], len(self._operators))
            try:
                nodes.append(self._node(index, entry, tensors))
            except ModelError as error:
                raise _within(f"node {index} {self._operators[entry['opcode_index']][0]!r}", error) from None
        check_indices("input tensor", record["inputs"], len(tensors))
        check_indices("output tensor", record["outputs"], len(tensors))

        # A file cannot tell an empty constant from no data, but nothing else gives this tensor a value.
        unwritten = {index for node in nodes for index in node.inputs}.union(record["outputs"])
        unwritten.difference_update((-1,), record["inputs"], *(node.outputs for node in nodes))
        for tensor in (tensors[index] for index in unwritten):
            if 0 in tensor.shape and not tensor.is_variable and tensor.type not in OPAQUE:
                tensors[tensor.index] = replace(tensor, data=np.empty(tensor.shape, tensor.dtype))
        ends = record["inputs"], record["outputs"]
        return Subgraph(tuple(tensors), tuple(nodes), *ends, record["name"], _debug_index(record))

    def _tensor(self, index: int, record: Record) -> Tensor:
        type, shape = record["type"], record["shape"]
        if type not in DTYPES:
            raise UnsupportedError(f"type code {type} is unknown")
        check_shape(shape)
        if record.get("external_buffer"):
            raise UnsupportedError("its data is in another file; export the model with its weights inside")
        extra = _present(record, ("has_rank", "variant_tensors"))
        quantization = None
        if parameters := record["quantization"]:
            quantization = _quantization(parameters, len(shape))
            notes = {
                name: parameters[name] for name in ("min", "max", "details") if parameters[name] is not None
            }
            if notes:
                extra["quantization"] = FrozenMap(notes)
        data, storage = self._constant(record)
        return Tensor(
            index,
            record["name"],
            type,
            shape,
            quantization,
            data,
            record["shape_signature"] or None,
            record["is_variable"],
            storage,
            FrozenMap(extra) if extra else EMPTY,
        )

    def _constant(self, record: Record) -> tuple[NDArray[Any] | None, Storage | None]:
        buffer, type, shape, sparsity = record["buffer"], record["type"], record["shape"], record["sparsity"]
        if buffer >= max(len(self._buffers), 1):
            raise ModelError(f"buffer {buffer} is out of range: there are {len(self._buffers)}")
        raw = self._buffers[buffer] if buffer else None
        if raw is None and not sparsity:
            return None, None
        if raw is None:
            raw = np.empty(0, np.uint8)
        if record.get("compression_type", "NONE") != "NONE":
            raise UnsupportedError("its data is compressed; export the model without weight compression")
        if type in OPAQUE:
            return None, Storage(raw, sparsity)
        if sparsity:
            self._charge(math.prod(shape) * DTYPES[type].itemsize + 8 * raw.size)
            dense = densify(raw, type, shape, sparsity)
            return dense, Storage(raw, sparsity, dense)
        if (buffer, type, shape) not in self._constants:
            values = frozen_array(decode_values(raw, type, shape))
            self._charge(values.nbytes)
            self._constants[buffer, type, shape] = values
        return self._constants[buffer, type, shape], None

    def _resolve_blocks(self, tensor: Tensor, tensors: Sequence[Tensor]) -> Tensor:
        """Fetch the scales and zero points of blockwise quantization from the tensors that hold them."""
        notes = dict(tensor.extra["quantization"])
        kind, details = notes.pop("details")
        if kind != "BlockwiseQuantization" or details.get("block_shape"):
            return tensor
        check_indices("scale tensor", [details["scales"]], len(tensors))
        check_indices("zero point tensor", [details["zero_points"]], len(tensors), least=-1)
        scales = tensors[details["scales"]].data
        zero_points = np.array(0) if details["zero_points"] == -1 else tensors[details["zero_points"]].data
        if (
            scales is None
            or zero_points is None
            or scales.dtype.kind != "f"
            or zero_points.dtype.kind not in "iu"
        ):
            raise ModelError("blockwise quantization needs constant float scales and integer zero points")
        if details["block_size"] <= 0:
            raise ModelError(f"block size {details['block_size']} is not positive")
        self._charge(12 * max(scales.size, zero_points.size))
        with np.errstate(all="ignore"):
            quantization = Quantization.unchecked(scales, zero_points, block_size=details["block_size"])
        quantization._check_shape(tensor.shape)
        extra = {**tensor.extra, "quantization": FrozenMap(notes)}
        return replace(tensor, quantization=quantization, extra=_present(extra, extra))

    def _node(self, index: int, record: Record, tensors: Sequence[Tensor]) -> Node:
        tensor_count = len(tensors)
        op, is_custom, version = self._operators[record["opcode_index"]]
        inputs, outputs, intermediates = record["inputs"], record["outputs"], record["intermediates"]
        check_operands(inputs, outputs, intermediates, tensor_count)
        extra = _present(record, ("mutating_variable_inputs",)) | _debug_index(record)
        if not is_custom:
            return Node(
                index,
                op,
                inputs,
                outputs,
                self._options(op, record, tensors),
                intermediates,
                version,
                None,
                extra,
            )
        raw = record["custom_options"]
        if record["large_custom_options_offset"] > 1:
            raw = self._bytes_outside(
                record["large_custom_options_offset"], record["large_custom_options_size"]
            )
        return Node(index, op, inputs, outputs, EMPTY, intermediates, version, self._copy(raw), extra)

    def _options(self, op: str, record: Record, tensors: Sequence[Tensor]) -> Mapping[str, Any]:
        table = self._format.options.get(op)
        if table is None:
            return EMPTY
        for member in (record["builtin_options"], record["builtin_options_2"]):
            if member and member[0] == table.name:
                options = member[1]
                break
        else:
            # Runtimes zero the parameters when the table is missing, and only this default is not zero.
            options = table.defaults | ({"pot_scale_int16": False} if op in ("ADD", "SUB") else {})
            # ONE takes a CAST without options, but not with options that name other types.
            if op == "CAST" and self._format.name == "circle":
                ends = zip(
                    ("in_data_type", "out_data_type"), (record["inputs"], record["outputs"]), strict=True
                )
                options |= {name: tensors[at[0]].type for name, at in ends if at and at[0] >= 0}
        for name, value in subgraph_options(options).items():
            check_indices(name, [value], len(self._root["subgraphs"]))
        return FrozenMap(options)


def _quantization(parameters: Record, rank: int) -> Quantization | None:
    scales, zero_points = parameters["scale"], parameters["zero_point"]
    if scales is None or not scales.size:
        return None
    if zero_points is None or not zero_points.size:
        zero_points = 0
    elif zero_points.size != scales.size and (zero_points == zero_points[0]).all():
        zero_points = zero_points[0]
    # Early converters gave a bias the axis of its weights.
    return Quantization.unchecked(scales, zero_points, 0 if rank == 1 else parameters["quantized_dimension"])


def _signature(record: Record, subgraphs: Sequence[Subgraph]) -> Signature:
    inputs, outputs = (
        {entry["name"]: entry["tensor_index"] for entry in record[side]} for side in ("inputs", "outputs")
    )
    signature = Signature(record["signature_key"], record["subgraph_index"], inputs, outputs)
    check_signature(signature, subgraphs)
    return signature

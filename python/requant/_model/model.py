"""`Model`: the subgraphs, signatures and metadata of a .tflite or .circle file, and saving them as one."""

import operator
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, SupportsIndex

from requant._base.errors import ModelError
from requant._base.files import write_atomically
from requant._base.presentation import ShownAsHtml
from requant._model.c_writer import SOURCE_SUFFIXES, model_source
from requant._model.formats import format_named_by, get_format
from requant._model.frozen import Value, frozen_map
from requant._model.graph import Node, Signature, Subgraph, Tensor
from requant._model.versions import rewritten_metadata, with_versions


@dataclass(frozen=True, eq=False, repr=False)
class Model(Value, ShownAsHtml):
    """An immutable, picklable neural network. `load` reads one from a file.

    `metadata` maps names to bytes, and `trailer` is the zip archive of associated files, if there is one.
    """

    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    format: str = "tflite"
    description: str = ""
    trailer: bytes = b""
    extra: Mapping[str, Any] = field(default_factory=dict)

    _path = ""  # of the file that `load` read. It is no field, so a changed copy does not claim it

    def __post_init__(self) -> None:
        get_format(self.format)
        vars(self).update(
            subgraphs=tuple(self.subgraphs),
            signatures=tuple(self.signatures),
            metadata=frozen_map(self.metadata),
            extra=frozen_map(self.extra),
        )
        if not self.subgraphs:
            raise ModelError("the model has no subgraph")

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The tensors of the first subgraph, numbered as in the file."""
        return self.subgraphs[0].tensors

    @property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes of the first subgraph, in the order that they run."""
        return self.subgraphs[0].nodes

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The input tensors of the first subgraph."""
        return tuple(self.tensors[index] for index in self.subgraphs[0].inputs)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The output tensors of the first subgraph."""
        return tuple(self.tensors[index] for index in self.subgraphs[0].outputs)

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, tensor in enumerate(self.tensors):
            indices.setdefault(tensor.name, []).append(index)
        return indices

    def tensor(self, key: str | SupportsIndex) -> Tensor:
        """Return the tensor of the first subgraph that has this name or index.

        Raises `KeyError` for a name that is unknown or not unique, and `IndexError` for a bad index.
        """
        if not isinstance(key, str):
            index = operator.index(key)
            if not 0 <= index < len(self.tensors):
                raise IndexError(f"there is no tensor {index}; indices run from 0 to {len(self.tensors) - 1}")
            return self.tensors[index]
        indices = self._indices_by_name.get(key, [])
        if len(indices) > 1:
            raise KeyError(f"tensors {indices} are all named {key!r}; use an index")
        if not indices:
            from difflib import get_close_matches

            names = self._indices_by_name
            similar = [name for name in names if key in name][:3] or get_close_matches(key, names)
            hint = f"; did you mean {' or '.join(map(repr, similar))}?" if similar else ""
            raise KeyError(f"no tensor is named {key!r}{hint}")
        return self.tensors[indices[0]]

    def to_bytes(self, format: str | None = None) -> bytes:
        """Return the model as a file in `format`, "tflite" or "circle"; by default its own.

        Raises `ModelError` if the format cannot hold one of its operators, types or options, or if a size or
        an index is one that `load` would refuse.
        """
        return b"".join(self._pieces(format))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, atomically. A .tflite or .circle suffix selects that format.

        With .c, .cc, .cpp or .h, the file is source that defines an aligned array and its length. For
        "model.cc" they are `model_tflite` and `model_tflite_len`.
        """
        if Path(path).suffix.lower() in SOURCE_SUFFIXES:
            write_atomically(path, model_source(self.to_bytes(), self.format, Path(path)))
        else:
            write_atomically(path, self._pieces(format_named_by(path)))

    def _pieces(self, format: str | None) -> Iterator[bytes | memoryview]:
        from requant._model.writer import write_model

        return write_model(self, get_format(self.format if format is None else format))

    def dequantized(self) -> "Model":
        """Return the float twin: this graph in float32, with the real values of its constants.

        Tensors keep their indices and names, so the two models can be compared tensor by tensor. The twin
        keeps the rounding error of the weights, and so shows only what quantizing activations costs.
        """
        from requant._model.twin import float_subgraphs

        subgraphs = float_subgraphs(self.subgraphs)
        if subgraphs == self.subgraphs:
            return self
        subgraphs = tuple(map(with_versions, subgraphs))
        metadata = rewritten_metadata(self.metadata, subgraphs, self.format)
        metadata = {name: raw for name, raw in metadata.items() if name in self.metadata}
        return replace(self, subgraphs=subgraphs, metadata=metadata)

    def __repr__(self) -> str:
        def listed(tensors: tuple[Tensor, ...]) -> str:
            return ", ".join(f"{tensor.type}{list(tensor.shape)}" for tensor in tensors)

        size = f"{len(self.nodes)} nodes, {len(self.tensors)} tensors"
        size += f", {len(self.subgraphs)} subgraphs" if len(self.subgraphs) > 1 else ""
        return f"<Model {self.format}: {size}, ({listed(self.inputs)}) -> ({listed(self.outputs)})>"

"""The size of a model's file, for searches, to which writing each model would cost more than running it."""

from collections.abc import Hashable
from typing import Any

from requant._model.dtypes import Encoded
from requant._model.flatbuffer import Record
from requant._model.flatbuffer_size import Recurring, encoded_size
from requant._model.formats import Format, get_format
from requant._model.graph import Node, Tensor
from requant._model.model import Model
from requant._model.writer import Holders, Writer, memory_of


def file_size(model: Model) -> int:
    """Return the length of ``model.to_bytes()``."""
    return Sizes().of(model)


class Sizes:
    """Tells the length of models' files, mostly without making them.

    It remembers the tensors and nodes of `base`, so a model that holds many of the same objects is quick.
    """

    def __init__(self, base: Model | None = None) -> None:
        self._parts = (
            [part for graph in base.subgraphs for part in graph.tensors + graph.nodes] if base else []
        )
        self._known: dict[Hashable, Any] = dict.fromkeys(map(id, self._parts))

    def of(self, model: Model) -> int:
        """Return the length of ``model.to_bytes()``. The model must have the format of `base`."""
        return _Sizer(get_format(model.format), self._known).size(model)


class _Sizer(Writer):
    """Makes the records of a file only to count them. `known` has a place for those that are to be kept.

    A kept record may have stale numbers. That is harmless, as all but the default 0 take the same room.
    """

    def __init__(self, format: Format, known: dict[Hashable, Any]) -> None:
        super().__init__(format)
        self._known = known

    def size(self, model: Model) -> int:
        root = self._root(model)
        outside: list[Encoded] = []
        if self._fits_inside(model):
            buffers = [self._record_of(len(data)) for data in self._buffers]
        else:
            buffers, outside = self._buffers_outside(root)
        flatbuffer = encoded_size(self._format.tables["Model"], {"buffers": buffers, **root})
        return flatbuffer + sum(map(len, outside)) + len(model.trailer)

    def _record_of(self, size: int) -> Record:
        if ("buffer", size) not in self._known:
            self._known["buffer", size] = Recurring({"data": range(size)} if size else {})
        return self._known["buffer", size]  # type: ignore[no-any-return]

    def _tensor(self, tensor: Tensor, holders: Holders) -> Record:
        if known := self._known.get(id(tensor)):
            record, memory, raw = known
            if memory and memory not in self._buffer_numbers:
                self._buffer_numbers[memory] = self._add(raw)
            return record  # type: ignore[no-any-return]
        record = super()._tensor(tensor, holders)
        is_blockwise = tensor.quantization and tensor.quantization.block_size  # which adds tensors
        if id(tensor) in self._known and not is_blockwise:
            self._known[id(tensor)] = Recurring(record), memory_of(tensor), self._buffers[record["buffer"]]
        return record

    def _node(self, node: Node, version: int) -> Record:
        number = self._operator_number(node, version)
        if id(node) not in self._known:
            return super()._node(node, version)
        if (key := (id(node), number == 0)) not in self._known:
            self._known[key] = Recurring(super()._node(node, version))
        return self._known[key]  # type: ignore[no-any-return]

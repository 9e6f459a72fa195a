"""The length of what `flatbuffer.encode` would write, found several times as fast by only counting.

It follows the builder of the `flatbuffers` runtime: back to front, each value aligned to its own width, and
equal vtables written once. It checks nothing, so a record that cannot be encoded has a length too.
"""

import struct
from collections.abc import Mapping
from typing import Any, TypeAlias

from requant._model.flatbuffer import Field, FieldKind, TableSchema

_WIDTHS = {code: struct.calcsize(code) for code in "?bBhHiIqQf"}
_OFFSET, _IDENTIFIER, _BYTES_ALIGNMENT = 4, 4, 16
_SCALAR, _STRING, _ARRAY = FieldKind.SCALAR, FieldKind.STRING, FieldKind.ARRAY
_TABLE, _TABLES, _UNION = FieldKind.TABLE, FieldKind.TABLES, FieldKind.UNION


# A table's own size, and the slot and place of each field.
_Shape: TypeAlias = tuple[int, frozenset[tuple[int, int]]]


class Recurring(dict[str, Any]):
    """A record that is in many buffers, in a vector of tables, and so is worth counting only once.

    `counts` has, by the position at which it starts: the bytes that it takes if its vtables are there
    already, the alignment that it needs, and those vtables.
    """

    def __init__(self, record: Mapping[str, Any]) -> None:
        super().__init__(record)
        self.counts: dict[int, tuple[int, int, set[_Shape]]] = {}


def encoded_size(table: TableSchema, record: Mapping[str, Any]) -> int:
    """Return the length of the buffer whose root is `record`."""
    counter = _Counter()
    counter.table(table, record)
    counter.put(_OFFSET + _IDENTIFIER, counter.alignment)
    return counter.size


class _Counter:
    def __init__(self) -> None:
        self.size, self.alignment = 0, _OFFSET
        self._vtables: set[_Shape] = set()
        self._used: set[_Shape] = set()

    def put(self, size: int, alignment: int) -> None:
        self.size += size + -(self.size + size) % alignment
        self.alignment = max(self.alignment, alignment)

    def table(self, table: TableSchema, record: Mapping[str, Any]) -> None:
        offsets, scalars = [], []
        for name, value in record.items():
            if value is None or (field := table.fields.get(name)) is None:
                continue
            kind = field.kind
            if kind is _SCALAR:
                if value != field.default:
                    scalars.append((field.slot, _WIDTHS[field.code]))
                continue
            offsets.append((field.slot, _OFFSET))
            if kind is _TABLE:
                self.table(field.tables[0], value)
            elif kind is _UNION:
                scalars.append((field.slot - 1, 1))
                if value[0] in field.tags:
                    self.table(field.tables[field.tags[value[0]]], value[1])
            else:
                self._vector(field, value)
        self._inline(offsets + scalars)

    def _vector(self, field: Field, value: Any) -> None:
        kind = field.kind
        if kind is _STRING:
            self.put(len(value.encode() if isinstance(value, str) else value) + 1, _OFFSET)
        elif kind is _TABLES:
            for record in value:
                (self._recurring if isinstance(record, Recurring) else self.table)(field.tables[0], record)
            self.put(_OFFSET * len(value), _OFFSET)
        else:
            width, is_bytes = _WIDTHS[field.code], kind is _ARRAY and field.code == "B"
            self.put(width * len(value), _BYTES_ALIGNMENT if is_bytes else max(width, _OFFSET))
        self.size += _OFFSET  # the count

    def _recurring(self, table: TableSchema, record: Any) -> None:
        position = self.size % _BYTES_ALIGNMENT
        if (known := record.counts.get(position)) and known[2] <= self._vtables:
            self.size += known[0]
            self.alignment = max(self.alignment, known[1])
            return
        start, vtables, alignment = self.size, len(self._vtables), self.alignment
        self.alignment, self._used = _OFFSET, set()
        self.table(table, record)
        if len(self._vtables) == vtables:
            record.counts[position] = self.size - start, self.alignment, self._used
        self.alignment, self._used = max(self.alignment, alignment), set()

    def _inline(self, widths: list[tuple[int, int]]) -> None:
        """Count a table's own fields, given by slot and width, and its vtable if that is new."""
        size, places = self.size, []
        for slot, width in widths:
            size += width + -size % width
            places.append((slot, size))
            if width > self.alignment:
                self.alignment = width
        size += _OFFSET + -size % _OFFSET
        vtable = size - self.size, frozenset([(slot, size - place) for slot, place in places])
        self._used.add(vtable)
        if vtable not in self._vtables:
            self._vtables.add(vtable)
            size += 2 * (2 + max((slot + 1 for slot, _ in places), default=0))
        self.size = size

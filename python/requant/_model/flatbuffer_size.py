"""The length of what `flatbuffer.encode` would write, found several times as fast by only counting.

It follows the builder of the `flatbuffers` runtime: back to front, each value aligned to its own width, and
equal vtables written once. It checks nothing, so a record that cannot be encoded has a length too.
"""

import struct
from collections.abc import Mapping
from typing import Any

from requant._model.flatbuffer import Field, FieldKind, TableSchema

_WIDTHS = {code: struct.calcsize(code) for code in "?bBhHiIqQf"}
_OFFSET, _IDENTIFIER, _BYTES_ALIGNMENT = 4, 4, 16
_SCALAR, _STRING, _ARRAY = FieldKind.SCALAR, FieldKind.STRING, FieldKind.ARRAY
_TABLE, _TABLES, _UNION = FieldKind.TABLE, FieldKind.TABLES, FieldKind.UNION


def encoded_size(table: TableSchema, record: Mapping[str, Any]) -> int:
    """Return the length of the buffer whose root is `record`."""
    counter = _Counter()
    counter.table(table, record)
    counter.put(_OFFSET + _IDENTIFIER, counter.alignment)
    return counter.size


class _Counter:
    def __init__(self) -> None:
        self.size, self.alignment = 0, _OFFSET
        self._vtables: set[tuple[int, frozenset[tuple[int, int]]]] = set()

    def put(self, size: int, alignment: int) -> None:
        self.size += size + -(self.size + size) % alignment
        self.alignment = max(self.alignment, alignment)

    def table(self, table: TableSchema, record: Mapping[str, Any]) -> None:
        offsets, scalars = [], []
        for name, value in record.items():
            if value is None:
                continue
            field = table.fields[name]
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
                self.table(field.tables[0], record)
            self.put(_OFFSET * len(value), _OFFSET)
        else:
            width, is_bytes = _WIDTHS[field.code], kind is _ARRAY and field.code == "B"
            self.put(width * len(value), _BYTES_ALIGNMENT if is_bytes else max(width, _OFFSET))
        self.size += _OFFSET  # the count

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
        if vtable not in self._vtables:
            self._vtables.add(vtable)
            size += 2 * (2 + max((slot + 1 for slot, _ in places), default=0))
        self.size = size

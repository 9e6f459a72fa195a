"""Turns FlatBuffers tables into dicts and back, as a schema directs.

Google's runtime writes. Its accessors check no bounds and cost a microsecond or more for each field, so
reading is done here, on `struct`.
"""

import dataclasses
import struct
from collections import Counter
from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import flatbuffers
import numpy as np

from requant._base.errors import ModelError
from requant._model.dtypes import Encoded

Record = dict[str, Any]

# Writers may share a table or a vector between owners, but a file of little else only pretends to be large.
MAX_SHARED_TABLES = 1 << 14
SPARE_BYTES = 1 << 21

MAX_ENTRIES = 1 << 21  # in a vector that becomes a tuple
_MAX_SLOTS = 32  # more than any table of the schema has

_unpack_u32 = struct.Struct("<I").unpack_from
_unpack_i32 = struct.Struct("<i").unpack_from
_unpack_u16 = struct.Struct("<H").unpack_from


class FieldKind(Enum):
    SCALAR = auto()
    STRING = auto()
    TUPLE = auto()  # a short vector of scalars
    ARRAY = auto()  # a long one, viewed in place
    TABLE = auto()
    TABLES = auto()
    UNION = auto()  # two slots, a tag and a table, read as the pair (table name, record)


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    name: str
    slot: int
    kind: FieldKind
    code: str = ""  # of the scalar, in the letters of `struct`
    default: Any = None
    names: Mapping[int, str] = dataclasses.field(default_factory=dict)  # of an enumeration's values
    tables: Mapping[int, "TableSchema"] = dataclasses.field(
        default_factory=dict
    )  # by a union's tag, else under 0

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in self.names.items()}

    @cached_property
    def tags(self) -> dict[str, int]:
        return {table.name: tag for tag, table in self.tables.items()}

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.code)


@dataclasses.dataclass(frozen=True, eq=False)
class TableSchema:
    name: str
    fields: Mapping[str, Field]

    @cached_property
    def defaults(self) -> Record:
        return {name: field.default for name, field in self.fields.items()}


class _VTable(NamedTuple):
    """Where one vtable puts the fields of a table."""

    inline: struct.Struct  # reads all of them at once
    names: list[str]  # of what it reads
    enumerations: list[Field]
    references: list[tuple[Field, int]]  # each with the place of its offset


class Decoder:
    """Reads one buffer, at a cost in proportion to its size whatever its offsets say.

    `limits` caps the number of tables in all the vectors of a given name together.
    """

    def __init__(self, data: bytes, limits: Mapping[str, int]) -> None:
        self._data = data
        self._limits = limits
        self._counts: Counter[str] = Counter()
        self._bytes_left = 2 * len(data) + SPARE_BYTES
        self._shares_left = MAX_SHARED_TABLES
        self._visited: set[int] = set()
        self._layouts: dict[tuple[TableSchema, int], _VTable] = {}

    def root(self, table: TableSchema) -> Record:
        """Return the buffer's root table. Absent fields have their defaults."""
        try:
            return self._table(table, _unpack_u32(self._data)[0])
        except struct.error:
            raise self._outside("an offset") from None

    def claim(self, start: int, size: int, what: str) -> None:
        """Check that the buffer has `size` bytes at `start`, and count them as read."""
        if start + size > len(self._data):
            raise self._outside(what)
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise ModelError("the file's vectors alias each other, to look far larger than the file is")

    def _outside(self, what: str) -> ModelError:
        return ModelError(
            f"the file is truncated or corrupt: {what} leads outside its {len(self._data)} bytes"
        )

    def _layout(self, table: TableSchema, vtable: int) -> _VTable:
        size = _unpack_u16(self._data, vtable)[0] if vtable >= 0 else 0
        if size < 4 or size % 2 or vtable + size > len(self._data):
            raise self._outside(f"a {table.name} table")
        offsets = struct.unpack_from(f"<{min(size // 2 - 2, _MAX_SLOTS)}H", self._data, vtable + 4)
        fields = [
            field for field in table.fields.values() if field.slot < len(offsets) and offsets[field.slot]
        ]
        scalars = [field for field in fields if field.kind is FieldKind.SCALAR]
        references = [(field, offsets[field.slot]) for field in fields if field.kind is not FieldKind.SCALAR]
        cells = [(offsets[field.slot], field.name, field.code) for field in scalars]
        for field, offset in references:
            cells.append((offset, field.name, "I"))
            if field.kind is FieldKind.UNION and offsets[field.slot - 1]:
                cells.append((offsets[field.slot - 1], f"{field.name}_type", "B"))
        cells.sort()
        codes, end = "<4x", 4
        for offset, _, code in cells:
            if offset < end:
                raise ModelError(f"the file is corrupt: the fields of a {table.name} table overlap")
            codes, end = f"{codes}{offset - end}x{code}", offset + struct.calcsize(code)
        enumerations = [field for field in scalars if field.names]
        layout = _VTable(struct.Struct(codes), [name for _, name, _ in cells], enumerations, references)
        self._layouts[table, vtable] = layout
        return layout

    def _table(self, table: TableSchema, start: int) -> Record:
        if start in self._visited:
            self._shares_left -= 1
            if self._shares_left < 0:
                raise ModelError("the file's tables alias each other, to look far larger than the file is")
        self._visited.add(start)
        vtable = start - _unpack_i32(self._data, start)[0]
        inline, names, enumerations, references = self._layouts.get((table, vtable)) or self._layout(
            table, vtable
        )
        record = table.defaults.copy()
        record.update(zip(names, inline.unpack_from(self._data, start), strict=True))
        for field in enumerations:
            record[field.name] = field.names.get(record[field.name], record[field.name])
        for field, offset in references:
            name, kind = field.name, field.kind
            at = start + offset + record[name]
            if kind is _TABLE:
                record[name] = self._table(field.tables[0], at)
            elif kind is _UNION:
                member = field.tables.get(record.pop(f"{name}_type", 0))
                record[name] = member and (member.name, self._table(member, at))
            else:
                record[name] = self._vector(field, at)
        return record

    def _vector(self, field: Field, at: int) -> Any:
        data, kind, start = self._data, field.kind, at + 4
        (count,) = _unpack_u32(data, at)
        if kind is _STRING:
            self.claim(start, count + 1, field.name)
            return data[start : start + count].decode("utf-8", "replace")
        self.claim(start, count * field.dtype.itemsize, field.name)
        if kind is _ARRAY:
            return np.frombuffer(data, field.dtype, count, start)
        if count > MAX_ENTRIES:
            raise ModelError(f"{field.name} has {count} entries; the limit is {MAX_ENTRIES}")
        values = struct.unpack_from(f"<{count}{field.code}", data, start)
        if kind is _TUPLE:
            return tuple(field.names.get(value, value) for value in values) if field.names else values
        if field.name in self._limits:
            self._counts[field.name] += count
            if self._counts[field.name] > self._limits[field.name]:
                raise ModelError(
                    f"the model has more {field.name} than the limit of {self._limits[field.name]}"
                )
        table = field.tables[0]
        return tuple([self._table(table, start + 4 * i + offset) for i, offset in enumerate(values)])


# Looking a member up in its enumeration takes longer than reading a field.
_STRING, _TUPLE, _ARRAY, _TABLE, _UNION = (
    FieldKind.STRING,
    FieldKind.TUPLE,
    FieldKind.ARRAY,
    FieldKind.TABLE,
    FieldKind.UNION,
)

_SCALAR_TYPES = {
    "?": "Bool",
    "b": "Int8",
    "B": "Uint8",
    "i": "Int32",
    "I": "Uint32",
    "q": "Int64",
    "Q": "Uint64",
    "f": "Float32",
}


def encode(
    table: TableSchema, record: Mapping[str, Any], identifier: bytes, size_hint: int = 0
) -> memoryview:
    """Return a buffer whose root is `record`. Fields that are missing or None are left out.

    If `size_hint` is at least its length, the buffer is built in place and never copied.
    """
    builder = flatbuffers.Builder(size_hint + 1024)
    builder.Finish(_put_table(builder, table, record), identifier)
    return memoryview(builder.Bytes)[builder.Head() :]


def _put_table(builder: Any, table: TableSchema, record: Mapping[str, Any]) -> int:
    scalars: list[tuple[int, str, Any]] = []
    offsets: list[tuple[int, int]] = []
    for name, value in record.items():
        field = table.fields.get(name)
        if field is None:
            raise ModelError(
                f"{table.name} has no field {name!r}; it has {', '.join(table.fields) or 'none'}"
            )
        if value is None:
            continue
        if field.kind is FieldKind.SCALAR:
            if value != field.default:
                scalars.append((field.slot, field.code, _number(field, value)))
        elif field.kind is FieldKind.UNION:
            if value[0] not in field.tags:
                raise ModelError(f"the format has no {value[0]}")
            tag = field.tags[value[0]]
            scalars.append((field.slot - 1, "B", tag))
            offsets.append((field.slot, _put_table(builder, field.tables[tag], value[1])))
        elif field.kind is FieldKind.TABLE:
            offsets.append((field.slot, _put_table(builder, field.tables[0], value)))
        else:
            offsets.append((field.slot, _put_vector(builder, field, value)))
    builder.StartObject(1 + max([-1, *(slot for slot, _, _ in scalars), *(slot for slot, _ in offsets)]))
    for slot, offset in offsets:
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot, code, number in scalars:
        getattr(builder, f"Prepend{_SCALAR_TYPES[code]}Slot")(slot, number, None)
    return int(builder.EndObject())


def _put_vector(builder: Any, field: Field, value: Any) -> int:
    if field.kind is FieldKind.STRING:
        return int(builder.CreateString(value))
    if field.kind is FieldKind.TABLES:
        offsets = [_put_table(builder, field.tables[0], record) for record in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    if isinstance(value, Encoded):
        return _put_encoded(builder, value, 1)
    if field.kind is FieldKind.TUPLE:
        value = [_number(field, item) for item in value]
    array = (
        np.frombuffer(value, np.uint8)
        if isinstance(value, bytes)
        else np.ravel(np.asarray(value, field.dtype))
    )
    if field.kind is FieldKind.ARRAY:
        return _put_encoded(builder, Encoded(array.view(np.uint8)), array.itemsize)
    return int(builder.CreateNumpyVector(array))


def _put_encoded(builder: Any, data: Encoded, width: int) -> int:
    """The builder's own methods would copy the whole vector twice."""
    builder.StartVector(width, len(data) // width, 16 if width == 1 else width)  # buffers are used in place
    at = builder.head = builder.head - len(data)
    with memoryview(builder.Bytes) as room:
        for piece in data:
            room[at : at + len(piece)] = piece
            at += len(piece)
    return int(builder.EndVector())


def _number(field: Field, value: Any) -> Any:
    if isinstance(value, str) and field.names:
        if value not in field.numbers:
            raise ModelError(f"{field.name} cannot be {value!r}; choose from {', '.join(field.numbers)}")
        return field.numbers[value]
    try:
        return struct.unpack(f"<{field.code}", struct.pack(f"<{field.code}", value))[0]
    except (struct.error, OverflowError):
        raise ModelError(f"{field.name} cannot be {value!r}: it is stored as {field.dtype}") from None

"""The two file formats, compiled from their declarations in `schema`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from requant._model import schema
from requant._model.flatbuffer import Field, FieldKind, TableSchema

IDENTIFIERS = {"tflite": b"TFL3", "circle": b"CIR0"}

_CODES = {
    "bool": "?",
    "i8": "b",
    "u8": "B",
    "u16": "H",
    "i32": "i",
    "u32": "I",
    "i64": "q",
    "u64": "Q",
    "f32": "f",
}
_TFLITE_OPERATORS = dict(enumerate(schema.OPERATORS.split()))
_CIRCLE_OPERATORS = _TFLITE_OPERATORS | {-2 - i: op for i, op in enumerate(schema.CIRCLE_OPERATORS.split())}
BUILTIN_OPERATORS = frozenset(_CIRCLE_OPERATORS.values())
CIRCLE_ONLY_OPERATORS = frozenset(schema.CIRCLE_OPERATORS.split())


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    operators: Mapping[int, str]
    operator_codes: Mapping[str, int]
    options: Mapping[str, TableSchema]  # by operator; one without options is absent
    tables: Mapping[str, TableSchema]


class SchemaCompiler:
    def __init__(self, own_enums: Mapping[str, Mapping[int, str]]) -> None:
        self.enums = {
            name: (_CODES[storage], {**dict(enumerate(names.split())), **own_enums.get(name, {})})
            for name, (storage, names) in schema.ENUMS.items()
        }
        self.unions: dict[str, dict[int, TableSchema]] = {}
        self.tables: dict[str, TableSchema] = {}

    def declare(self, text: str, first_tag: int = 1, tag_stride: int = 1) -> dict[int, TableSchema]:
        """Compile the tables in `text`, and return them numbered as the members of a union."""
        members = {}
        for position, (name, body) in enumerate(re.findall(r"(\w+)\(([^)]*)\)", text)):
            fields, slot = {}, 0
            for word in body.split():
                if word != "-":
                    field = self._field(word, slot)
                    fields[field.name], slot = field, field.slot
                slot += 1
            members[first_tag + tag_stride * position] = self.tables[name] = TableSchema(name, fields)
        return members

    def _field(self, word: str, slot: int) -> Field:
        declaration, _, default = word.partition("=")
        name, _, type = declaration.partition(":")
        element = type.strip("[]<>") or "i32"
        if element == "str":
            return Field(name, slot, FieldKind.STRING, default="")
        if element in self.unions:
            return Field(name, slot + 1, FieldKind.UNION, tables=self.unions[element])
        if element not in _CODES and element not in self.enums:
            kind, absent = (FieldKind.TABLES, ()) if type.startswith("[") else (FieldKind.TABLE, None)
            return Field(name, slot, kind, "I", absent, tables={0: self.tables[element]})
        code, names = self.enums.get(element) or (_CODES[element], {})
        if type.startswith("<"):
            return Field(name, slot, FieldKind.ARRAY, code)
        if type.startswith("["):
            return Field(name, slot, FieldKind.TUPLE, code, (), names)
        number = int(default or 0)
        value = bool(number) if code == "?" else float(number) if code == "f" else names.get(number, number)
        return Field(name, slot, FieldKind.SCALAR, code, value, names)


def format_of(start: bytes) -> str | None:
    """Return the format of the model that starts so, if one does."""
    return next((name for name, identifier in IDENTIFIERS.items() if start[4:8] == identifier), None)


def format_named_by(path: str | os.PathLike[str]) -> str | None:
    """Return the format that the suffix of `path` names, if any."""
    suffix = Path(path).suffix[1:].lower()
    return suffix if suffix in IDENTIFIERS else None


@cache
def get_format(name: str) -> Format:
    """Return the format called `name`."""
    if name not in IDENTIFIERS:
        raise ValueError(f"unknown format {name!r}; choose 'tflite' or 'circle'")
    circle = name == "circle"
    compiler = SchemaCompiler(schema.CIRCLE_ENUMS if circle else schema.TFLITE_ENUMS)
    first, second = compiler.declare(schema.OPTIONS), compiler.declare(schema.OPTIONS_2)
    if circle:
        first |= compiler.declare(schema.CIRCLE_OPTIONS, first_tag=254, tag_stride=-1)
    compiler.unions = {
        "Options": first,
        "Options2": second,
        "IndexVector": compiler.declare(schema.INDEX_VECTORS),
        "Details": compiler.declare(schema.CIRCLE_DETAILS if circle else schema.TFLITE_DETAILS),
    }
    compiler.declare(schema.CIRCLE_STRUCTURE if circle else schema.TFLITE_STRUCTURE)

    operators = _CIRCLE_OPERATORS if circle else _TFLITE_OPERATORS
    by_name = {table.name.upper(): table for table in (*first.values(), *second.values())}
    options = {op: by_name[key] for op in operators.values() if (key := op.replace("_", "")) in by_name}
    options |= {
        op: compiler.tables[table] for table, ops in schema.SHARED_OPTIONS.items() for op in ops.split()
    }
    codes = {op: code for code, op in operators.items()}
    return Format(name, 0 if circle else 3, operators, codes, options, compiler.tables)

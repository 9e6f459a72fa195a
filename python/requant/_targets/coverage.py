"""Reads the core's table of the operators and types that each target has."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from requant._native import _core

RESULT = -1


@dataclass(frozen=True)
class Row:
    """The types in which each target has one form of an operator."""

    typed_input: int
    partner: int  # the input that holds the weights, RESULT for the output, or 0 if only one type matters
    partner_types: Sequence[str]
    per_channel: bool | None  # of the partner; None if either will do
    types: Mapping[str, Sequence[str]]


@functools.cache
def rows() -> Mapping[str, Sequence[Row]]:
    """Return the rows of each operator that requant runs."""
    table: dict[str, list[Row]] = {}
    for op, typed_input, partner, partner_types, scales, columns in _core.coverage():
        types = dict(zip(_core.targets(), columns, strict=True))
        row = Row(typed_input, partner, partner_types, (None, False, True)[scales], types)
        table.setdefault(op, []).append(row)
    return table

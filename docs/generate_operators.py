"""Writes docs/reference/operators.md from the core's tables of operators and of what each target has."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from requant._native import _core
from requant._targets import coverage

PAGE = Path(__file__).with_name("reference") / "operators.md"

INTRODUCTION = """# Operators

<!-- Generated from the core's tables by docs/generate_operators.py. -->

This page lists the {count} operators that requant runs, and the types in which each [target](targets.md) has
them. The "requant" column gives the types that requant accepts for an operator's main input, and each other
column gives the types that the target's runtime accepts. If a target lacks a type, requant still computes the
node, as `litert` does, and gives an `rq.TargetWarning`. A type that a runtime accepts but turns into garbage
counts as lacking.

In the tables, `f32` is float32, `i8` is int8, `u8` is uint8, `c64` is complex64, and so on. `any` stands for
bool and every integer and float type. `=` means the same as `litert`, and `-` means not supported. `yes`
marks a supported operator whose input has no type to list.

The columns of `litert`, `tflite`, `tflm`, `builtin` and `xnnpack` are measured: the tests run every operator
and type on those runtimes. The columns of `luci` and `onert-micro` come from
[reading their source](targets.md#one), and are checked against their recorded outputs.

A runtime may also restrict ranks, options, and the types of indices and results. requant warns of the
restrictions that are listed among its [known bugs](targets.md#known-bugs).

A node that the runtimes reject as malformed raises `rq.ModelError`. For example, SQUEEZE of an axis whose
size is not 1 is an error, as it is in LiteRT, TFLite Micro and luci, although Arm NN's shape helper keeps
such an axis.

`hexagon` has [rules of its own](hexagon.md#placement). Any other target that has no column supports the
same types as another:
"""

SECOND_TYPE = """\
These operators have a row for each type of their weights or, after "to", of their result. A target's cell
lists the types of input that it accepts with those. So `f32 i8` in a row for `i8` weights means that both a
hybrid layer, with float32 activations, and a full int8 layer run.
"""

VALUES = [name for name in _core.dtypes() if name not in ("int2", "int4", "complex64", "resource")]


def has_its_bases_types(target: str) -> bool:
    base = _core.describe_target(target)[0]
    rows = [row for forms in coverage.rows().values() for row in forms]
    return base is not None and all(row.types[target] == row.types[base] for row in rows)


COLUMNS = [target for target in _core.targets() if not has_its_bases_types(target)]


def without_a_column() -> str:
    """Return a table of the other targets, by the column that holds for them."""
    column_of = {target: target for target in COLUMNS}
    for target in _core.targets():
        column_of.setdefault(target, column_of.get(_core.describe_target(target)[0] or target, target))
    others = {
        column: [f"`{target}`" for target in column_of if column_of[target] == column != target]
        for column in COLUMNS
    }
    return table(
        ["Column", "Also holds for"],
        [[f"`{key}`", ", ".join(names)] for key, names in others.items() if names],
    )


def short(types: Sequence[str]) -> str:
    if set(types) >= set(VALUES):
        return "any c64" if "complex64" in types else "any"
    names = [re.sub(r"(?<=^[fiuc])[a-z]+(?=\d)", "", name) for name in types]
    return " ".join(names) or "-"


def cells(taken: Sequence[str], row: coverage.Row) -> list[str]:
    """An operator without a typed input is either there or not."""
    columns = [
        short([name for name in types if name in taken]) if taken else "yes" if types else "-"
        for types in map(row.types.get, COLUMNS)
    ]
    return [columns[0], *("=" if cell == columns[0] != "-" else cell for cell in columns[1:])]


def partner(row: coverage.Row) -> str:
    scales = {None: "", False: ", one scale", True: ", per channel"}[row.per_channel]
    return "to " * (row.partner == coverage.RESULT) + short(row.partner_types) + scales


def table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, ["---"] * len(heading), *rows])


def sections() -> Iterator[str]:
    operators, rows = dict(sorted(_core.operators())), coverage.rows()
    targets = [f"`{target}`" for target in COLUMNS]
    plain, paired = [], []
    for op, taken in operators.items():
        for position, row in enumerate(rows[op]):
            name = [op, short(taken) if taken else "yes"] if position == 0 else ["", ""]
            if row.partner:
                paired.append([*name, partner(row), *cells(taken, row)])
            else:
                plain.append([*name, *cells(taken, row)])
    yield INTRODUCTION.format(count=len(operators))
    yield without_a_column()
    yield "## Operators with a second type\n"
    yield SECOND_TYPE
    yield table(["Operator", "requant", "Weights or result", *targets], paired)
    yield "## Other operators\n"
    yield table(["Operator", "requant", *targets], plain)


def render() -> str:
    return "\n".join(sections())


if __name__ == "__main__":
    PAGE.write_text(render())

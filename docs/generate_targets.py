"""Rewrites the tables of docs/reference/targets.md from the core's targets and diagnostics."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import requant as rq
from requant._native import _core
from requant._targets import diagnostics

PAGE = Path(__file__).with_name("reference") / "targets.md"

NOTICES = {"warning": "Warning", "data": "Warning, on such data", "lint": "Lint only", None: "Not detected"}
ROWS = [row for row in diagnostics.table().values() if row.kind != "gap"]


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, ["---"] * len(heading), *rows])


def derived_from(base: str) -> set[str]:
    children = {target for target in _core.targets() if _core.describe_target(target)[0] == base}
    return children.union(*map(derived_from, children))


def targets_with(row: diagnostics.Diagnostic) -> str:
    """Name each target that has the row. A + stands for all that derive from it."""
    known = {target: diagnostics.evidence(target).get(row.id) for target in _core.targets()}
    names, covered = [], set()
    for target, how in known.items():
        if not how or target in covered:
            continue
        heirs = derived_from(target)
        is_inherited = bool(heirs) and all(known[heir] == how for heir in heirs)
        covered |= heirs if is_inherited else set()
        names.append(f"`{target}`{'+' if is_inherited else ''}{'' if how == 'run' else '†'}")
    return ", ".join(names)


def targets() -> str:
    rows = [
        [f"`{name}`", f"`{base}`" if base else "", runtime, checked]
        for name, base, runtime, checked in rq.targets().fillna("").itertuples(index=False)
    ]
    return table(["Target", "Base", "Defined by", "Checked against"], rows)


def bugs() -> str:
    rows = [
        [
            ", ".join(row.ops) or "Any",
            targets_with(row),
            f"It {row.effect} {row.condition}",
            row.remedy,
            NOTICES[row.notice],
            f"`{row.id}`",
        ]
        for row in ROWS
    ]
    return table(["Operators", "Targets", "What the runtime does", "Remedy", "Notice", "Id"], sorted(rows))


def render() -> str:
    """Return the page, with the table after each `<!-- Generated: NAME -->` made afresh."""
    tables = {"targets": targets, "bugs": bugs}
    marked = r"(<!-- Generated: (\w+) -->\n\n)(?:\|.*\n)*"
    return re.sub(marked, lambda found: found[1] + tables[found[2]](), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(render())

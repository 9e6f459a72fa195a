"""Everything that is derived from the operator table keeps up with it."""

import inspect
import runpy

import requant as rq
from requant._native import _core
from requant._targets import coverage, diagnostics, limits
from requant._targets.registry import BACKENDS
from support.shared import REPOSITORY

OPERATORS = [name for name, _ in _core.operators()]

# These call subgraphs, keep state in a model, or undo a form of storage.
NO_FUNCTION = {"IF", "WHILE", "CALL_ONCE", "STABLEHLO_COMPOSITE", "DENSIFY"}
NO_FUNCTION |= {"VAR_HANDLE", "ASSIGN_VARIABLE", "READ_VARIABLE"}

OTHER_NAMES = {
    "Convolution2DTransposeBias": "transpose_conv2d",
    "PADV2": "pad",
    "TFLite_Detection_PostProcess": "detection_postprocess",
    "TRANSPOSE_CONV": "transpose_conv2d",
}


def function_name(op):
    return OTHER_NAMES.get(op) or op.lower().replace("_2d", "2d").replace("_3d", "3d")


def test_the_functions_are_the_operators():
    assert sorted(rq.ops.__all__) == sorted({function_name(op) for op in OPERATORS if op not in NO_FUNCTION})
    assert [name for name in dir(rq.ops) if not name.startswith("_")] == sorted(rq.ops.__all__)


def test_each_function_is_documented_and_takes_a_target():
    for name in rq.ops.__all__:
        function = getattr(rq.ops, name)
        assert function.__doc__, name
        assert inspect.signature(function).parameters["target"].kind is inspect.Parameter.KEYWORD_ONLY, name


def test_the_coverage_table_has_every_operator():
    assert sorted(coverage.rows()) == sorted(OPERATORS)


def test_the_page_of_operators_is_current():
    script = runpy.run_path(str(REPOSITORY / "docs/generate_operators.py"))
    assert script["PAGE"].read_text() == script["render"](), "run docs/generate_operators.py"


def test_the_tables_of_targets_and_bugs_are_current():
    script = runpy.run_path(str(REPOSITORY / "docs/generate_targets.py"))
    assert script["PAGE"].read_text() == script["render"](), "run docs/generate_targets.py"


def test_targets_and_diagnostics_name_each_other():
    rows = [row for row in diagnostics.table().values() if row.kind != "gap"]
    assert len(_core.diagnostics()) == len(rows) + 1, "an id is used twice"
    assert {row.id for row in rows} == {
        name for target in _core.targets() for name in diagnostics.evidence(target)
    }
    assert {op for row in rows for op in row.ops} <= set(OPERATORS)


def test_targets_lists_each_target_after_its_base():
    table = rq.targets()
    assert list(table.columns) == ["name", "base", "runtime", "checked"]
    assert list(table.name) == [*_core.targets(), *BACKENDS]
    assert all(table.base[row] in list(table.name[:row]) for row in range(1, len(table)))
    assert all(table.runtime) and all(table.checked)


def test_the_limits_of_sums_are_the_targets():
    assert [limits.sum_headroom("litert", "ADD", dtype) for dtype in ("int8", "int16")] == [20, 15]
    assert [limits.sum_headroom("luci", op, "int16") for op in ("ADD", "SUB")] == [12, 15]
    assert limits.sums_in_64_bits("litert", "FULLY_CONNECTED", "int8", None)
    assert not limits.sums_in_64_bits("xnnpack", "FULLY_CONNECTED", "int8", None)

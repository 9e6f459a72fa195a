"""Holds luci and onert-micro to outputs that were recorded from them, and to their bugs and refusals.

A recorded case is an .npz file with a `model`, its `input_N` and the runtime's `output_N`.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._lint.lint import SERIOUS_CAUSES
from requant._model.writer import Writer
from requant._targets.diagnostics import survey, table
from support import one_cases
from support.check import assert_same, available_isas, using_isa
from support.graphs import random_values
from support.listening import assert_lint_reports_warnings, run_and_listen
from support.shared import shared, shared_files

TARGETS = ["luci", "onert-micro"]


def agree(outputs, expected):
    with suppress(AssertionError):
        for pair in zip(outputs, expected, strict=True):
            assert_same(*pair)
        return True
    return False


@pytest.mark.parametrize("name", shared_files("one/*/*.npz"))
def test_a_recorded_case_gives_the_runtimes_bytes_or_else_a_warning(name):
    case, target = dict(np.load(shared(name))), shared(name).parent.name
    model = rq.load(case["model"].tobytes())
    inputs = [case[f"input_{i}"] for i in range(len(model.inputs))]
    expected = [case[f"output_{i}"] for i in range(len(model.outputs))]
    for isa in available_isas():
        with using_isa(isa):
            outputs, said = run_and_listen(model, inputs, target)
        assert bool(said) != agree(outputs, expected), f"on {isa}: {said or 'silently differs'}"
    if said:
        assert_lint_reports_warnings(model, target)


@pytest.mark.parametrize(
    ("target", "name", "make"),
    [
        pytest.param(target, *case, id=f"{target}-{case[0]}")
        for target in TARGETS
        for case in one_cases.CASES[target]
    ],
)
def test_a_bug_or_refusal_is_reported_just_where_it_applies(rng, target, name, make):
    for bad in (True, False):
        model = rq.load(make(bad).to_bytes())
        records = survey(model, target)
        assert (name in [record.diagnostic and record.diagnostic.id for record in records]) == bad
        assert any(finding.cause in SERIOUS_CAUSES for finding in rq.lint(model, target)) >= bad
        if all(record.diagnostic for record in records):  # or else requant refuses it too
            _, said = run_and_listen(model, [random_values(rng, x) for x in model.inputs], target)
            assert bool(said) == (bad and table()[name].notice == "warning")
    assert records == []


def test_a_cast_without_options_is_taken_and_keeps_its_types_when_saved(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "_options", lambda *_: {})
        model = rq.load(one_cases.cast("int8", "int32").to_bytes())
    assert rq.lint(model) == rq.lint(model.to_bytes()) == []


def test_a_pad_that_moves_codes_is_not_joined_to_its_convolution(rng):
    made = one_cases.layer("CONV_2D", "int8-channels")
    q = made.x.quantization
    builder = rq._model.Builder()
    x, padded = builder.input("int8", (1, 3, 3, 4), q), builder.tensor("int8", made.x.shape, q)
    sides, weights, bias = (
        builder.tensor(t.type, t.shape, t.quantization, data=t.data)
        for t in (one_cases.const([[0, 0], [1, 1], [1, 1], [0, 0]]), made.weights, made.bias)
    )
    y = builder.tensor("int8", made.y.shape, made.y.quantization)
    builder.node("PAD", [x, sides], [padded])
    builder.node("CONV_2D", [padded, weights, bias], [y], **made.options)
    net = rq.Interpreter(builder.model([y], format="circle"), "onert-micro")

    every = np.arange(-128, 128).astype(np.float32)
    scale, zero_point = np.float32(q.scale), np.float32(q.zero_point)
    moved = np.trunc((every - zero_point) * scale / scale + zero_point)
    codes = rng.choice(every[moved != every], (1, 3, 3, 4)).astype(np.int8)
    inner = moved[codes.astype(int) + 128].astype(np.int8)
    whole = np.pad(inner, [[0, 0], [1, 1], [1, 1], [0, 0]], constant_values=q.zero_point)
    assert_same(net.invoke(codes)[0], rq.Interpreter(made.model(), "onert-micro").invoke(whole)[0])


def test_rope_turns_pairs_of_values_as_complex_numbers(rng):
    x, angles = rng.standard_normal((2, 3, 5, 8), np.float32), rng.uniform(0, 7, (5, 4))
    turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * angles)
    expected = np.concatenate([turned.real, turned.imag], -1).astype(np.float32)
    sin, cos = np.sin(np.tile(angles, 2)), np.cos(np.tile(angles, 2))
    with pytest.warns(rq.TargetWarning, match="first row of its tables"):
        assert_same(rq.ops.rope(x, sin, cos), expected)
    assert_same(rq.ops.rope(x[:, :, 2], sin[2], cos[2]), expected[:, :, 2])


def test_rope_refuses_what_has_no_meaning():
    with pytest.raises(rq.ModelError, match="even size"):
        rq.ops.rope(*np.ones((3, 5)))
    with pytest.raises(rq.ModelError, match="must broadcast"):
        rq.ops.rope(np.ones((2, 4)), np.ones((3, 4)), np.ones(4))
    model = one_cases.rope(1, 1, 1, 8)
    (graph,) = model.subgraphs
    graph = replace(graph, nodes=(replace(graph.nodes[0], options={"mode": "GPT_J"}),))
    with pytest.raises(rq.UnsupportedError, match="GPT_J"):
        rq.Interpreter(replace(model, subgraphs=(graph,)))

"""`footprint`, held to the head of the arena as tflite-micro reports it, and to counts made by hand."""

import pickle
import re
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import requant as rq
from requant._footprint import placement
from requant._footprint.placement import Buffer, place
from requant._model import Builder, Model
from requant._targets.coverage import rows
from support import oracle
from support.control import counting_loop
from support.graphs import const, one_op, var
from support.presenting import HOSTILE_NAMES, Page
from support.probes import forms, probe
from support.shared import shared, shared_files
from support.stateful import accumulator

MICRO_OPERATORS = [op for op, table in rows().items() if any(row.types["tflm"] for row in table)]


def floats(*shape):
    return var("float32", shape)


def ones(*shape):
    return const(np.ones(shape, np.float32))


def tangle(rng, nodes=25):
    """Slices and joins of random earlier tensors, in few sizes: so there are gaps, ties and long lives."""
    builder = Builder()
    sizes = {builder.input("float32", (size,)): size for size in (8, 20)}
    builder.tensor("float32", (int(rng.integers(1, 400)),))  # which nothing uses
    for _ in range(nodes):
        a, b = (int(index) for index in rng.choice(list(sizes)[-8:], 2))
        is_join = sizes[a] + sizes[b] < 100 and rng.random() < 0.6
        size = sizes[a] + sizes[b] if is_join else min(sizes[a], int(rng.choice([1, 8, 20])))
        sizes[y := builder.tensor("float32", (size,))] = size
        if is_join:
            builder.node("CONCATENATION", [a, b], [y])
        else:
            builder.node("SLICE", [a, *(builder.constant(np.int32([n])) for n in (0, size))], [y])
    return builder.model([list(sizes)[nodes // 2], y])


def assert_planned_alike(model):
    assert rq.footprint(model).arena_bytes == oracle.arena_head(model.to_bytes())


def test_the_arena_of_public_models_is_the_runtimes():
    planned = 0
    for name in shared_files("corpus/models/*.tflite", "corpus/models/single_op/*.tflite"):
        try:
            head = oracle.arena_head(shared(name).read_bytes())
        except oracle.OracleRefused:
            continue
        assert rq.footprint(shared(name)).arena_bytes == head, name
        planned += 1
    assert planned > 60


def test_each_kernels_scratch_is_the_runtimes():
    planned = set()
    for op in MICRO_OPERATORS:
        for form in (form for form in forms(op) if form.type in (None, "float32", "int8", "int16", "bool")):
            model, _ = probe(op, form)
            if rq.footprint(model).nodes.scratch_bytes.any() or op not in planned:
                try:
                    assert_planned_alike(model)
                except oracle.OracleRefused:
                    continue
                planned.add(op)
    assert set(MICRO_OPERATORS) - planned <= {"BROADCAST_ARGS"}


@pytest.mark.parametrize("seed", range(20))
def test_tangled_graphs_are_planned_as_the_runtime_plans_them(rng, seed):
    assert_planned_alike(tangle(rng))


@pytest.mark.parametrize("seed", range(4))
def test_an_offline_plan_is_kept_and_filled_in(rng, seed):
    model = tangle(rng)
    offsets = np.where(rng.random(len(model.tensors)) < 0.3, 16 * rng.integers(0, 60, len(model.tensors)), -1)
    plan = np.int32([1, 0, len(offsets), *offsets]).tobytes()
    assert_planned_alike(replace(model, metadata={"OfflineMemoryAllocation": plan}))
    unfit = rq.footprint(replace(model, metadata={"OfflineMemoryAllocation": plan[:-5]}))
    assert "offline memory plan does not fit" in " ".join(unfit.notes)


def test_subgraphs_that_are_called_twice_or_never_are_planned_as_the_runtime_plans_them(rng):
    main = Builder()
    carried = [main.input("int32", (1,)), main.input("float32", (2,))]
    for _ in range(2):
        wide, results = (
            main.tensor("float32", (20,)),
            [main.tensor("int32", (1,)), main.tensor("float32", (2,))],
        )
        main.node("CONCATENATION", 10 * carried[1:], [wide])
        main.node("WHILE", carried, results, cond_subgraph_index=1, body_subgraph_index=2)
        carried = results
    subgraphs = (main.subgraph(carried), *counting_loop("ADD").subgraphs[1:])
    assert_planned_alike(Model(subgraphs))
    assert_planned_alike(Model((*subgraphs, *tangle(rng).subgraphs)))


def test_a_subgraph_that_calls_itself_is_refused():
    model = counting_loop("ADD")
    with pytest.raises(rq.ModelError, match="calls itself"):
        rq.footprint(replace(model, subgraphs=(*model.subgraphs[:2], model.subgraphs[0])))


@pytest.mark.parametrize("seed", range(5))
def test_buffers_that_are_live_together_never_overlap(rng, seed):
    starts = rng.integers(0, 90, 120).tolist()
    buffers = [Buffer(int(rng.integers(1, 9)), at, at + int(rng.integers(0, 6)) ** 2) for at in starts]
    for (a, at_a), (b, at_b) in combinations(zip(buffers, place(buffers), strict=True), 2):
        assert a.last < b.first or b.last < a.first or at_a + a.size <= at_b or at_b + b.size <= at_a


@pytest.mark.parametrize(
    "buffer",
    [
        lambda i, n: Buffer(1 + i * 7919 % 97, i, i + 1),
        lambda i, n: Buffer(1 + i * 7919 % 97, i, n),
        lambda i, n: Buffer(1 + i % 4, i, i + 2 if i % 4 else n),
    ],
    ids=["chain", "all joined at the end", "unrolled loop"],
)
def test_placing_takes_little_more_than_linear_work(buffer, monkeypatch):
    looks, skip = [], placement._Runs.skip
    monkeypatch.setattr(placement._Runs, "skip", lambda *given: looks.append(0) or skip(*given))
    place([buffer(i, 4000) for i in range(4000)])
    assert len(looks) < 4000 * 60


@pytest.mark.parametrize(
    ("op", "inputs", "output", "options", "macs"),
    [
        ("CONV_2D", [floats(1, 8, 8, 6), ones(4, 3, 2, 3)], (1, 4, 4, 4), {}, 16 * 4 * 3 * 2 * 3),
        ("DEPTHWISE_CONV_2D", [floats(1, 5, 5, 2), ones(1, 3, 3, 4)], (1, 5, 5, 4), {}, 25 * 4 * 9),
        (
            "TRANSPOSE_CONV",
            [[1, 6, 6, 5], ones(5, 2, 2, 7), floats(1, 3, 3, 7)],
            (1, 6, 6, 5),
            {},
            9 * 7 * 20,
        ),
        ("FULLY_CONNECTED", [floats(2, 3, 4), ones(5, 12)], (2, 5), {}, 2 * 5 * 12),
        ("BATCH_MATMUL", [floats(2, 7, 3), floats(7, 5)], (2, 3, 5), {"adj_x": True}, 2 * 3 * 5 * 7),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", [floats(1, 9, 3), ones(4, 3), ones(4, 4)], (1, 9, 4), {}, 9 * 28),
        ("MUL", [floats(9), floats(9)], (9,), {}, 0),
        ("CONV_2D", [], (1,), {}, 0),
    ],
)
def test_multiply_adds(op, inputs, output, options, macs):
    assert rq.footprint(one_op(op, inputs, [floats(*output)], **options)).macs == macs


def test_the_table_of_nodes():
    builder = Builder()
    x, weights = builder.input("float32", (1, 8)), builder.constant(np.ones((8, 8), np.float32))
    a, b, y = (builder.tensor("float32", (1, size)) for size in (8, 8, 24))
    builder.node("FULLY_CONNECTED", [x, weights, None], [a])
    builder.node("FULLY_CONNECTED", [a, weights, None], [b])
    builder.node("CONCATENATION", [x, b, b], [y], axis=1)
    model = builder.model([y])
    cost = pickle.loads(pickle.dumps(rq.footprint(model, "cmsis-nn")))
    assert cost.nodes[["flash_bytes", "macs", "live_bytes"]].values.T.tolist() == [
        [256, 0, 0],
        [64, 64, 0],
        [64, 96, 160],
    ]
    assert (cost.peak_node, cost.macs, cost.flash_bytes) == (2, 128, len(model.to_bytes()))
    assert cost.resolver.splitlines() == [
        "tflite::MicroMutableOpResolver<2> resolver;",
        "resolver.AddConcatenation();",
        "resolver.AddFullyConnected();",
    ]
    assert "160 live at node 2 (CONCATENATION)" in repr(cost)
    assert cost.plot().axes[0].get_title("left") == "Live memory by node"


def test_the_notes_say_what_the_figures_do_not():
    model = rq.samples.digits().int8_model
    (leaves_out,) = rq.footprint(model).notes
    assert "persistent" in leaves_out
    assert "vendor kernels" in leaves_out
    assert "xnnpack plans its memory in another way" in rq.footprint(model, "xnnpack").notes[1]
    hybrid = rq.quantize(rq.samples.digits().float_model, activations="dynamic")
    assert "TFLite Micro cannot run" in rq.footprint(hybrid).notes[1]
    custom = rq.footprint(one_op("Mine*/", [floats(1)], [floats(1)]))
    assert custom.notes[1] == "TFLite Micro has no kernel for Mine*/."
    assert custom.resolver.count("*/") == 1
    assert "MicroResourceVariables::Create(allocator, 1)" in rq.footprint(accumulator()).notes[-1]
    with pytest.raises(ValueError, match="unknown target"):
        rq.footprint(model, "tflite-micro")


def test_the_views_show_the_figures_and_the_plot():
    model = one_op(HOSTILE_NAMES[0], [floats(300)], [floats(100)])
    page = Page(rq.footprint(model)._repr_html_())
    assert "1,600 bytes" in page.text and "persistent" in page.text and HOSTILE_NAMES[0] in page.text
    assert page.tags.count("img") == 1 and "script" not in page.tags
    assert "arena 1,600 bytes" in model._repr_html_()
    # The digits model starts with 1,088, 2,048 and 3,072 live bytes, which is its peak.
    bars = re.findall(r'"height: (\d+)%"', rq.samples.digits().int8_model._repr_html_())
    assert bars[:3] == ["35", "67", "100"]

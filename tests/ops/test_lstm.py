"""The LSTM operators against the runtimes, over several calls."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same, sqnr_db, target_warns
from support.graphs import const, one_op, random_values, var
from support.recurrent import (
    SEQUENCE,
    assert_equals_model,
    batch_of,
    calls,
    gates,
    integer_lstm,
    matrix,
    operands,
    reals,
    showing_state,
    state,
)
from support.seeded import Random
from support.shared import shared

FORMS = ["plain", "coupled", "peephole", "projection", "norm", "coupled peephole projection norm"]
KINDS = ["float", "symmetric", "asymmetric"]
STATE, CELLS = 18, 19


def real_parameters(rng, kind, form, features, cells, outputs):
    return [
        *gates(form, lambda: matrix(rng, kind, cells, features)),
        *gates(form, lambda: matrix(rng, kind, cells, outputs)),
        *gates(form, lambda: matrix(rng, kind, cells) if "peephole" in form else None, 3),
        *gates(form, lambda: reals(rng, cells)),
        *([matrix(rng, kind, outputs, cells), reals(rng, outputs)] if "projection" in form else [None] * 2),
    ]


def real_lstm(rng, kind="float", form="plain", op=SEQUENCE, shape=(2, 5, 7), replace=None, **options):
    batch, cells, outputs = batch_of(shape, options), 11, 6 if "projection" in form else 11
    inputs = [
        var("float32", shape),
        *real_parameters(rng, kind, form, shape[-1], cells, outputs),
        state("float32", (batch, outputs)),
        state("float32", (batch, cells)),
        *gates(form, lambda: reals(rng, cells) if "norm" in form else None),
    ]
    for position, tensor in (replace or {}).items():
        inputs[position] = tensor
    options = {
        "fused_activation_function": "TANH",
        "asymmetric_quantize_inputs": kind == "asymmetric",
    } | options
    return one_op(op, inputs, [var("float32", (*shape[:-1], outputs))], **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", FORMS)
def test_float_activations(rng, kind, form):
    if (kind, form) == ("asymmetric", "coupled"):
        # The fixture's draw puts a state within a last bit of a tie, at -142.5 steps. That can go either way.
        rng = Random("no tie")
    for options in (
        {},
        {"time_major": True, "cell_clip": 0.8, "proj_clip": 0.5},
        {"op": "LSTM", "shape": (3, 7)},
    ):
        model = real_lstm(rng, kind, form, **options)
        assert_matches(model, calls(rng, model))


@pytest.mark.parametrize("activation", ["RELU", "RELU6", "RELU_N1_TO_1"])
def test_activations(rng, activation):
    model = real_lstm(rng, fused_activation_function=activation)
    assert_matches(model, calls(rng, model))


def test_diagonal_recurrent_weights(rng):
    model = real_lstm(rng, replace={i: reals(rng, 11) for i in range(5, 9)}, diagonal_recurrent_tensors=True)
    assert_matches(model, calls(rng, model))


def test_weights_that_are_inputs(rng):
    model = real_lstm(rng, replace={2: var("float32", (11, 7)), 7: var("float32", (11, 11))})
    assert_matches(model, calls(rng, model))


@pytest.mark.parametrize("target", ["litert", "tflite", "xnnpack"])
@pytest.mark.parametrize("form", FORMS)
def test_int8(rng, target, form):
    for options in (
        {},
        {"time_major": True, "cell_clip": 1.3, "proj_clip": 0.4},
        {"op": "LSTM", "shape": (50, 13)},
    ):
        model = showing_state(integer_lstm(rng, form, **options))
        assert_matches(model, calls(rng, model), target)


@pytest.mark.parametrize("target", ["litert", "tflm"])
@pytest.mark.parametrize("exponent", range(-15, -8))
def test_cell_scales(rng, target, exponent):
    model = showing_state(integer_lstm(rng, shape=(8, 40, 13), exponent=exponent))
    assert_matches(model, calls(rng, model), target)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("time_major", [False, True])
def test_tflite_micro(rng, dtype, time_major):
    model = showing_state(integer_lstm(rng, dtype=dtype, time_major=time_major, cell_clip=2.5))
    assert_matches(model, calls(rng, model), "tflm")


def test_a_cell_scale_beyond_litert_stays_close_to_one_within(rng):
    x = random_values(rng, var("int8", (3, 20, 13)))
    models = (integer_lstm(Random(1), exponent=exponent) for exponent in (-9, -8))
    with target_warns("cell scale"):
        assert sqnr_db(*(rq.Interpreter(model).invoke(x)[0] for model in models)) > 25


def test_a_vector_of_ones_older_interpreter(isa):
    path = shared("corpus/circle/lstm_int8.circle")
    with np.load(path.with_suffix(".npz")) as vector:
        assert_same(rq.Interpreter(path, "tflm").invoke(vector["x"])[0], vector["y"])
        with pytest.warns(rq.TargetWarning, match="without intermediates"):
            rq.Interpreter(path, "litert")
        with pytest.warns(rq.TargetWarning, match="no working"):
            by_default = rq.Interpreter(path).invoke(vector["x"])[0]
        assert_same(by_default, rq.Interpreter(path, "tflm").invoke(vector["x"])[0])


def bidirectional(rng, kind="float", form="plain", second_input=None, **options):
    shape = (3, 3, 7)
    sizes = [(9, 4 if "projection" in form else 9)] * 2  # LiteRT needs both passes alike
    inputs = [var("float32", shape)]
    for cells, outputs in sizes:
        inputs += real_parameters(rng, kind, form, 7, cells, outputs)
    inputs += [state("float32", (3, width)) for size in sizes for width in size[::-1]]
    inputs.append(var("float32", shape) if second_input else None)
    for cells, _ in sizes:
        inputs += gates(
            form, lambda cells=cells: matrix(rng, kind, cells, 7) if second_input == "weighted" else None
        )
    widths = [outputs for _, outputs in sizes]
    results = [var("float32", (3, 3, n)) for n in ([sum(widths)] if options["merge_outputs"] else widths)]
    options |= {"fused_activation_function": "TANH", "asymmetric_quantize_inputs": kind == "asymmetric"}
    return one_op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, results, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("second_input", [None, "backward", "weighted"])
def test_bidirectional(rng, kind, second_input):
    for form, flag in (("plain", False), ("coupled peephole projection", True)):
        model = bidirectional(rng, kind, form, second_input, merge_outputs=flag, time_major=flag)
        assert_matches(model, calls(rng, model))


def test_state_lasts_until_a_reset_but_not_on_luci(rng):
    model = real_lstm(rng)
    x = random_values(rng, model.inputs[0])
    net, luci = rq.Interpreter(model), rq.Interpreter(model, "luci")
    (first,), (second,) = net.invoke(x), net.invoke(x)
    assert sqnr_db(first, second) < 30
    net.reset()
    for fresh in (net, luci, luci):
        assert_same(fresh.invoke(x)[0], first, np.inf)


@pytest.mark.parametrize("shape", [(0, 4, 13), (2, 0, 13)])
def test_empty_sequences(rng, shape):
    for model in (integer_lstm(rng, "projection", shape=shape), real_lstm(rng, shape=shape)):
        (y,) = rq.Interpreter(model).invoke(random_values(rng, model.inputs[0]))
        assert y.shape == model.outputs[0].shape


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replace": {STATE: const(np.zeros((2, 11), np.float32))}}, "must be a variable"),
        ({"replace": {CELLS: state("float32", (3, 11))}}, "a batch of 2 needs 11"),
        ({"replace": {CELLS: state("int16", (2, 11))}}, "float32"),
        ({"replace": {5: None}}, "input 5"),
        ({"replace": {2: const(np.zeros((11, 8), np.float32))}}, r"\[11,7\]"),
        ({"replace": {17: const(np.zeros(11, np.float32))}}, "no projection"),
        ({"form": "peephole", "replace": {11: None}}, "input 11"),
        ({"cell_clip": -1.0}, "negative"),
        ({"op": "LSTM", "shape": (2, 7), "kernel_type": "BASIC"}, "BASIC"),
    ],
)
def test_bad_graphs(rng, change, message):
    model = real_lstm(rng, **change)
    with pytest.raises(rq.ModelError, match=message):
        rq.Interpreter(model).invoke(*calls(rng, model, 1)[0])


@pytest.mark.parametrize(("op", "shape"), [(SEQUENCE, (3, 4, 13)), ("LSTM", (3, 13))])
@pytest.mark.parametrize("build", [real_lstm, integer_lstm])
def test_functions(rng, op, shape, build):
    model = build(rng, form=FORMS[-1], op=op, shape=shape, cell_clip=0.9, proj_clip=0.5)
    x = random_values(rng, model.inputs[0])
    a = operands(model, x)
    extras = {"peepholes": a[9:12], "projection": a[16], "projection_bias": a[17], "norms": a[20:]}
    if build is integer_lstm:
        extras["intermediates"] = [model.tensors[i].quantization for i in model.nodes[0].intermediates]
    function = getattr(rq.ops, op.lower())
    results = function(
        a[0], a[1:5], a[5:9], a[12:16], *a[18:20], cell_clip=0.9, projection_clip=0.5, **extras
    )
    assert_equals_model(results, model, x)


def test_bidirectional_function(rng):
    model = bidirectional(rng, merge_outputs=True, time_major=False)
    x = random_values(rng, model.inputs[0])
    a = operands(model, x)
    forward, backward = (a[1:5], a[5:9], a[12:16], *a[35:37]), (a[18:22], a[22:26], a[29:33], *a[37:39])
    assert_equals_model(rq.ops.bidirectional_sequence_lstm(x, forward, backward), model, x)

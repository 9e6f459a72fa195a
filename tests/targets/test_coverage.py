"""Holds the table of what each target has, and every operator in every type, to the real runtimes."""

from functools import cache

import numpy as np
import pytest

import requant as rq
from requant._native import _core
from support import oracle
from support.check import assert_same
from support.listening import assert_lint_reports_warnings, complaint, run_and_listen
from support.probes import TYPES, forms, probe
from support.shared import shared

OPERATORS = [name for name, _ in _core.operators()]

# LiteRT does not check these types: it reads their bytes as float32, or does arithmetic on truth values.
UNCHECKED = dict.fromkeys(["FAKE_QUANT", "MATRIX_DIAG", "MATRIX_SET_DIAG"], TYPES)
UNCHECKED |= {"SUM": ["bool"], "REDUCE_PROD": ["bool"]}

OWN_OPERATORS = {
    "xnnpack-a53": ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"],
    "tflm-20261012": [
        "ABS",
        "BATCH_MATMUL",
        "DIV",
        "FULLY_CONNECTED",
        "LEAKY_RELU",
        "RELU",
        "RSQRT",
        "SUB",
        "SVDF",
    ],
}


@cache
def runs(op):
    """Return each form of `op` that requant takes, with its model and inputs."""
    taken = []
    for form in forms(op):
        model, inputs = probe(op, form)
        try:
            run_and_listen(model, inputs, "litert")
        except rq.ModelError:
            continue
        taken.append((form, model, inputs))
    return taken


def targets_and_operators():
    """The quick suite asks those in OWN_OPERATORS only where they differ from their base."""
    for target in ["litert", "builtin", "xnnpack", "tflite", "tflm", "builtin-arm64", "xnnpack-arm64"]:
        yield from ((target, op) for op in OPERATORS)
    for target, own in OWN_OPERATORS.items():
        yield from (pytest.param(target, op, marks=() if op in own else pytest.mark.slow) for op in OPERATORS)


@pytest.mark.parametrize(("target", "op"), list(targets_and_operators()))
def test_requant_equals_the_runtime_or_warns_but_never_both(target, op):
    tried = runs(op)
    assert tried
    # XNNPACK takes DENSIFY only as the source of weights, and leaves the rest to the optimized kernels.
    runtime = target
    if op == "DENSIFY" and target.startswith("xnnpack"):
        runtime = "builtin" if target == "xnnpack" else "builtin-arm64"
    for form, model, inputs in tried:
        if target.startswith("tflm") and form.type == "uint16":  # its Python package cannot feed this type
            continue
        outputs, said = run_and_listen(model, inputs, target)
        problem = complaint(runtime, model, inputs, outputs)
        assert bool(said) == bool(problem), f"{form}: {said or problem}"


@pytest.mark.parametrize("op", OPERATORS)
def test_requant_takes_every_real_type_that_litert_does(op):
    taken = {form for form, _, _ in runs(op)}
    for form in set(forms(op)) - taken:
        if form.type in UNCHECKED.get(op, ()) or form.type == "complex64":
            continue
        model, inputs = probe(op, form)
        with pytest.raises(oracle.OracleRefused):
            oracle.run(model.to_bytes(), [inputs])


@pytest.mark.parametrize("op", OPERATORS)
def test_what_a_target_lacks_is_computed_as_litert_does(op):
    for _, model, inputs in runs(op):
        expected, _ = run_and_listen(model, inputs, "litert")
        for target in _core.targets():
            outputs, said = run_and_listen(model, inputs, target)
            lacks = any(text.startswith(f"target {target} has no working {op}") for text in said)

            for pair in zip(outputs, expected, strict=True) if lacks else ():
                assert_same(*pair, min_db=np.inf)


@pytest.mark.parametrize("op", OPERATORS)
def test_lint_reports_whatever_the_core_warns_of(op):
    for _, model, _ in runs(op):
        for target in _core.targets():
            assert_lint_reports_warnings(model, target)


def test_a_gap_is_named_once_however_many_nodes_have_it():
    model = rq.load(shared("corpus/models/mobilenet_v2_224_uint8.tflite"))
    _, said = run_and_listen(model, [np.zeros(model.inputs[0].shape, np.uint8)], "tflm")
    assert [text for text in said if " CONV_2D" in text] == [
        "target tflm has no working CONV_2D on uint8 with uint8 weights; "
        "requant computes it with the arithmetic of litert"
    ]


@pytest.mark.parametrize("target", [name for name in _core.targets() if name not in ("luci", "onert-micro")])
@pytest.mark.parametrize("name", ["resnet8", "vww_mobilenet", "kws_dscnn", "anomaly_autoencoder"])
def test_the_mlperf_tiny_models_raise_no_warning(name, target):
    model = rq.load(shared(f"corpus/models/{name}_int8.tflite"))
    (x,) = model.inputs
    assert run_and_listen(model, [np.zeros(x.shape, x.dtype)], target)[1] == []

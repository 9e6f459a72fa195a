"""Holds the targets to outputs that were recorded from the runtimes of phones and microcontrollers.

A case is an .npz file with a `model`, or the `model_name` of one in the corpus; its `input_N`; and each
runtime's `RUNTIME_output_0`, unless that refused it.
"""

import numpy as np
import pytest

import requant as rq
from support.check import assert_same, available_isas, using_isa
from support.listening import assert_lint_reports_warnings, run_calls_and_listen
from support.shared import REPOSITORY, shared, shared_files

# Each target, and what the cases call its runtime.
VENDORS = {"cmsis-nn": "cmsis", "cmsis-nn-single": "cmsis_single", "esp-nn": "espnn"}
RUNTIMES = VENDORS | {
    "builtin": "x86_builtin",
    "builtin-arm64": "arm64_builtin",
    "xnnpack-arm64": "arm64_xnnpack",
    "xnnpack-a53": "arm64_xnnpack_a53",
    "tflm-20261012": "tflm_20261012",
}

MODELS = shared_files("devices/model_*.npz")
NODES = [name for name in shared_files("devices/*.npz") if name not in MODELS]

# Nodes of `support.corners`, run on the pinned commits as portable C for x86-64, with assertions on. Axis 0
# counts the calls of one interpreter.
OWN_NODES = sorted((REPOSITORY / "tests/recorded/vendors").glob("*.npz"))


def read_node(path):
    case = dict(np.load(path))
    return case, rq.load(case["model"].tobytes()), [case[key] for key in sorted(case) if "input" in key]


def assert_bytes_or_else_a_warning(model, calls, target, expected):
    for isa in available_isas():
        with using_isa(isa):
            results, said = run_calls_and_listen(model, calls, target)
        is_same = np.array_equal([outputs[0] for outputs in results], expected)
        assert bool(said) != is_same, f"{target} on {isa}: {said or 'silently differs'}"
    if said:
        assert_lint_reports_warnings(model, target)


@pytest.mark.parametrize("name", NODES)
def test_a_node_gives_the_runtimes_bytes_or_else_a_warning(name):
    case, model, inputs = read_node(shared(name))
    for target, runtime in RUNTIMES.items():
        assert_bytes_or_else_a_warning(model, [inputs], target, [case.get(f"{runtime}_output_0")])


@pytest.mark.parametrize("path", OWN_NODES, ids=lambda path: path.stem)
def test_so_do_the_corners_of_the_vendors_kernels(path):
    case, model, inputs = read_node(path)
    for target, runtime in VENDORS.items():
        calls = list(zip(*inputs, strict=True))
        assert_bytes_or_else_a_warning(model, calls, target, case.get(f"{runtime}_output_0"))


@pytest.mark.parametrize("name", MODELS)
def test_a_whole_model_gives_the_runtimes_bytes_on_every_sample(name):
    case = dict(np.load(shared(name)))
    model, samples = rq.load(shared(f"corpus/models/{case['model_name']}")), case["input_0"]
    for target, runtime in RUNTIMES.items():
        if (expected := case.get(f"{runtime}_output_0")) is not None:
            net = rq.Interpreter(model, target)
            assert_same(np.concatenate([net.invoke(x[None])[0] for x in samples]), expected, what=target)
            real = rq.QArray(expected, model.outputs[0].quantization).dequantize()
            assert_same(net.predict(samples, codes=True), real, np.inf, f"{target}, predicting")

"""Differences that no kernel's rounding explains, but the dump's timing or the runtime's age does."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support import damage
from support.shared import shared

MODEL = rq.samples.digits().int8_model


def test_a_dump_of_reused_memory():
    dump = dict(np.load(shared("cases/dump-of-reused-memory/dump.npz")))
    first = rq.diff(MODEL, dump.pop("x"), dump).first
    assert (first.cause, first.severity) == ("reused-memory", "warning")
    assert "kernel" not in str(first)


@pytest.mark.parametrize("is_overwritten", [False, True])
def test_a_broken_kernel_is_not_taken_for_reused_memory(is_overwritten):
    """A kernel's error spreads to the next node. What overwrites its result afterwards does not."""
    x = rq.samples.digits().x[:1]
    codes = np.int8(np.rint(x / MODEL.inputs[0].quantization.scale) - 128)
    first_node = MODEL.nodes[0]
    weights = MODEL.tensors[first_node.inputs[1]]
    broken = damage.with_tensors(MODEL, replace(weights, data=-weights.data))
    right, wrong = (rq.Interpreter(model).trace(codes) for model in (MODEL, broken))
    dump = {
        i: (right if is_overwritten and node.index else wrong)[i]
        for node in MODEL.nodes
        for i in node.outputs
    }
    first = rq.diff(MODEL, codes, dump).first
    expected = ("reused-memory", "warning") if is_overwritten else ("different-result", "error")
    assert (first.cause, first.severity) == expected


def test_a_runtime_that_reads_only_the_first_scale():
    model = rq.load(shared("cases/per-channel-fc-old-tflm/int8.tflite"))
    dump = np.load(shared("cases/per-channel-fc-old-tflm/dump.npz"))
    first = rq.diff(model, dump["x"], {model.outputs[0].index: dump["y"]}, target="tflm").first
    assert "only the first of the per-channel scales" in first.message
    assert 'weights="per_tensor"' in first.remedy

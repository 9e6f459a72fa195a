"""Differences that no kernel's rounding explains, but the dump's timing or the runtime's age does."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._footprint.arena import Arena
from support import damage, dumps
from support.graphs import one_op, var
from support.shared import shared
from support.stateful import accumulator

MODEL = rq.samples.digits().int8_model


def test_checksums_of_a_later_call_do_not_pass(tmp_path):
    model, x, log = accumulator(), np.float32([[1, 2]]), tmp_path / "serial.log"
    for calls, cause in ((0, None), (2, "different-state")):
        last, y = (model.nodes[node].outputs[0] for node in (2, 3))
        rows = {last: calls * x, y: (calls + 1) * x}
        log.write_text("".join(f"tensor {i}: crc32 {zlib.crc32(row):#010x}\n" for i, row in rows.items()))
        first = rq.diff(model, x, log).first
        assert (first and first.cause) == cause


def test_a_difference_may_come_from_state_or_the_sample():
    model, x = accumulator(), np.float32([[1, 2]])
    assert "first call" in rq.diff(model, x, {model.outputs[0].index: 3 * x}).first.remedy
    model = one_op("NEG", [var("float32", (1, 2))], [var("float32", (1, 2))])
    assert "another sample" in rq.diff(model, x, {1: 3 * x}).first.message
    assert "another sample" not in rq.diff(model, x, {0: x, 1: 3 * x}).first.message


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


def left_in_the_arena(model, codes, target):
    """What each tensor's memory holds after a call on TFLite Micro."""
    trace, offsets = rq.Interpreter(model, target).trace(codes), Arena(MODEL).offsets
    arena, order = bytearray(4096), [model.inputs[0].index, *(node.outputs[0] for node in model.nodes)]
    spans = {index: slice(offsets[index], offsets[index] + trace[index].codes.nbytes) for index in order}
    for index, span in spans.items():
        arena[span] = trace[index].codes.tobytes()
    return {index: bytes(arena[span]) for index, span in spans.items()}


def test_reused_memory_is_recognised_from_checksums(tmp_path):
    _, x = dumps.sample_call()
    lines = [
        f"tensor {i}: crc32 {zlib.crc32(raw):#x}\n" for i, raw in left_in_the_arena(MODEL, x, "tflm").items()
    ]
    for kept in (lines, lines[1:], lines[1:3]):
        (tmp_path / "serial.log").write_text("".join(kept))
        assert rq.diff(MODEL, x, tmp_path / "serial.log", target="tflm").first.cause == "reused-memory"


def test_reused_memory_is_recognised_though_no_result_is_right():
    """A kernel is broken too, so only the bytes themselves tell."""
    _, x = dumps.sample_call()
    weights = MODEL.tensors[MODEL.nodes[2].inputs[1]]
    dump = left_in_the_arena(damage.with_tensors(MODEL, replace(weights, data=-weights.data)), x, "tflm")
    del dump[MODEL.inputs[0].index]
    first = rq.diff(MODEL, x, dump, target="tflm").first
    assert first.cause == "reused-memory" and "holds the bytes of tensor" in first.message


def test_one_wrong_value_is_not_taken_for_reused_memory():
    model = one_op("SOFTMAX", [var("float32", (1, 4))], [var("float32", (1, 4))], beta=1.0)
    x = np.float32([[0, 1, 2, 3]])
    dump = {0: np.float32([[9, 1, 2, 3]]), 1: np.exp(x) / np.exp(x).sum()}
    assert rq.diff(model, x, dump).first.cause == "different-input"

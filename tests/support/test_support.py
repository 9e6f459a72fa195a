"""The test support itself: a comparison that cannot fail would hide every other fault."""

import numpy as np
import pytest

from support import oracle
from support.check import assert_same, sqnr_db
from support.recordings import Digest, OracleRefused, Outputs, Recording, Tape
from support.shared import shared


@pytest.mark.parametrize("runtime", oracle.RUNTIMES)
def test_each_runtime_runs_a_model_and_refuses_a_wrong_input(runtime, rng):
    model = shared("corpus/models/kws_dscnn_int8.tflite").read_bytes()
    x = rng.integers(-128, 128, (1, 49, 10, 1), dtype=np.int8)
    with pytest.raises(OracleRefused):
        oracle.run(model, [[x.astype(np.float32)]], runtime)
    first, second = oracle.run(model, [[x], [x]], runtime)
    assert first[0].shape == (1, 12)
    assert (first[0] / 256 + 0.5).sum() == pytest.approx(1, abs=0.03)  # a softmax
    assert_same(second[0], first[0])
    (kept,) = oracle.run(model, [[x]], runtime, keep_tensors=True, digests=True)
    assert_same(x, kept.tensors[0])


def test_sqnr_is_a_power_ratio():
    assert sqnr_db([3, 4], [3, 4.05]) == pytest.approx(40)
    assert sqnr_db([0], [0]) == np.inf


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (np.int8([1, 2]), np.int8([1, 3]), "1 of 2 values"),
        (np.int8(1), np.int8(2), "1 of 1 values"),
        (np.int8([1, 2]), Digest.of(np.int8([1, 3])), "recording"),
        (np.int8([1]), np.uint8([1]), "expected uint8"),
        (np.int8([1]), np.int8([[1]]), r"expected int8\[1, 1\]"),
        (np.float32([1.001]), np.float32([1]), "60.0 dB"),
        (np.float32([1, np.nan]), np.float32([1, 1]), "nan"),
        (np.float32([np.inf]), np.float32([-np.inf]), "inf"),
        (np.float32([1e-9]), np.float32([0]), "-inf dB"),
    ],
)
def test_differences_are_caught(actual, expected, message):
    with pytest.raises(AssertionError, match=message):
        assert_same(actual, expected)


def test_a_recording_replays_only_for_the_same_question(tmp_path):
    def ask(question, mode="replay", live=None):
        recording = Recording(tmp_path / "module.jsonl")
        answer = Tape(recording, "module.py::test", mode).answer("tflm", question, live, digests=True)
        recording.save()
        return answer

    codes, reals = np.int8([[1, 2]]), np.float32([0.1, np.nan])
    with pytest.raises(pytest.fail.Exception, match=r"not recorded.*--record module\.py"):
        ask("a")
    ask("a", "record", lambda: [Outputs([codes, reals], {7: codes})])
    (call,) = ask("a")
    assert call[0] == call.tensors[7] == Digest.of(codes)
    np.testing.assert_array_equal(call[1], reals)
    with pytest.raises(pytest.fail.Exception, match="other inputs"):
        ask("b")

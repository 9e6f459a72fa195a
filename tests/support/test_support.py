"""The test support itself: a comparison that cannot fail would hide every other error."""

import numpy as np
import pytest

from requant._model import Builder, Quantization
from support import oracle
from support.check import assert_matches, assert_same, sqnr_db
from support.elementwise import unary_case
from support.recordings import Digest, OracleRefused, Outputs, Recordings
from support.seeded import Random


@pytest.mark.parametrize("runtime", oracle.RUNTIMES)
def test_each_runtime_gives_outputs_and_tensors(runtime):
    graph = Builder()
    x, twice, square = (
        graph.input("float32", (2,)),
        graph.tensor("float32", (2,)),
        graph.tensor("float32", (2,)),
    )
    graph.node("ADD", [x, x], [twice])
    graph.node("MUL", [twice, twice], [square])
    model = graph.model([square]).to_bytes()
    first, second = oracle.run(model, [[np.float32([1, 2])], [np.float32([3, 4])]], runtime)
    assert (first[0].tolist(), second[0].tolist()) == ([4, 16], [36, 64])
    (kept,) = oracle.run(model, [[np.float32([1, 2])]], runtime, keep_tensors=True)
    assert kept.tensors[twice].tolist() == [2, 4]
    with pytest.raises(OracleRefused):
        oracle.run(model, [[np.int8([1, 2])]], runtime)


@pytest.mark.parametrize("runtime", ["litert", "tflite"])
def test_inputs_are_resized_and_an_abort_is_survived(runtime):
    graph = Builder()
    logits = graph.input("int8", (1, 2), Quantization(0.1))
    scores = graph.tensor("int8", (1, 2), Quantization(1 / 256, -128))
    graph.node("SOFTMAX", [logits], [scores], beta=1.0)
    model = graph.model([scores]).to_bytes()
    with pytest.raises(OracleRefused, match="SIGABRT"):  # the sum of 1024 equal terms overflows
        oracle.run(model, [[np.zeros((1, 1024), np.int8)]], runtime)
    calls = oracle.run(model, [[np.zeros((1, n), np.int8)] for n in (2, 4)], runtime)
    assert [call[0].tolist() for call in calls] == [[[0] * 2], [[-64] * 4]]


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


@pytest.mark.filterwarnings("ignore:.*no working NEG")
def test_a_fall_back_to_litert_passes_only_where_it_is_expected():
    case = unary_case("NEG", np.int32([1, -2]))
    assert_matches(*case, "tflm", oracle="litert", warns="no working NEG")
    for other in None, "no working ABS":
        with pytest.raises(AssertionError, match="unexpected warning"):
            assert_matches(*case, "tflm", oracle="litert", warns=other)
    with pytest.raises(AssertionError, match="no TargetWarning"):
        assert_matches(*case, warns="no working NEG")


def test_a_recording_replays_only_for_the_same_runtime_and_question(tmp_path):
    codes, reals = np.int8([[1, 2]]), np.float32([0.1, np.nan])
    recordings = Recordings(tmp_path, "record")
    recordings.answer("tflm", (b"model", b"x"), lambda: [Outputs([codes, reals], {7: codes})], digests=True)
    recordings.save()

    replay = Recordings(tmp_path)
    (call,) = replay.answer("tflm", (b"model", b"x"), None, digests=True)
    assert call[0] == call.tensors[7] == Digest.of(codes)
    np.testing.assert_array_equal(call[1], reals)
    for runtime, *question in ("tflite", b"model", b"x"), ("tflm", b"edited", b"x"), ("tflm", b"model", b"y"):
        with pytest.raises(pytest.fail.Exception, match=f"no recording of {runtime}"):
            replay.answer(runtime, question, None, digests=True)


def test_only_pruning_drops_the_answers_that_nobody_asked_for(tmp_path):
    def session(mode, questions, prune=False):
        recordings = Recordings(tmp_path, mode)
        for question in questions:
            recordings.answer("tflm", question, lambda: [Outputs([np.int8(1)], {})], digests=False)
        recordings.save(prune)
        return len((tmp_path / "tflm.jsonl").read_text().splitlines())

    assert (session("record", "ab"), session("record", "bc")) == (2, 3)
    assert session("replay", "a", prune=True) == session("replay", "a") == 1


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_random_integers_cover_their_range(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = Random().integers(low, high, 8000, dtype, endpoint=True)
    assert values.dtype == dtype
    counts, _ = np.histogram(values.astype(float), 4, (float(low), high + 1.0))
    np.testing.assert_allclose(counts, 2000, rtol=0.1)
    assert set(Random().integers(high - 2, high, 99, dtype).tolist()) == {high - 2, high - 1}


def test_random_reals_have_their_mean_and_deviation():
    normal, uniform = Random().normal(3, 2, 40_000), Random().uniform(-1, 5, 40_000)
    assert (normal.mean(), normal.std()) == pytest.approx((3, 2), rel=0.02)
    assert (uniform.mean(), uniform.std()) == pytest.approx((2, 3**0.5), rel=0.02)

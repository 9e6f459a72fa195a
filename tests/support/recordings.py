"""Answers of the slow runtimes, kept under tests/recorded/ so that the quick suite needs no TensorFlow.

Each test module has one file, with a JSON line for each test. An answer is found by the test's name, the
runtime and how many times the test has asked it, and is valid while the inputs stay the same. The model's
bytes are no part of that, so that a change to the file writer leaves recordings valid.
"""

import base64
import collections
import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from support.oracle_server import pack, unpack

TESTS = Path(__file__).resolve().parents[1]
MAX_BYTES_PER_TEST = 48_000


class OracleRefused(Exception):
    """The runtime rejected the model or its inputs, or aborted."""


class Outputs(list):
    """The outputs of one call. `tensors` maps the index of each kept tensor to its value."""

    def __init__(self, outputs, tensors):
        super().__init__(outputs)
        self.tensors = tensors


@dataclass(frozen=True)
class Digest:
    """Stands in for an integer array that only needs to be compared."""

    dtype: np.dtype
    shape: tuple
    fingerprint: str

    @classmethod
    def of(cls, array):
        return cls(array.dtype, array.shape, _fingerprint(array.tobytes()))


class Recording:
    """The recorded answers of one test module, by test name."""

    def __init__(self, path):
        self.path = path
        self.tests = dict(map(json.loads, path.read_text().splitlines())) if path.exists() else {}

    @staticmethod
    def path_for(module):
        return TESTS / "recorded" / ".".join(module.relative_to(TESTS).with_suffix(".jsonl").parts)

    def save(self):
        lines = [json.dumps(test, separators=(",", ":")) + "\n" for test in sorted(self.tests.items())]
        if lines:
            self.path.parent.mkdir(exist_ok=True)
            self.path.write_text("".join(lines))
        else:
            self.path.unlink(missing_ok=True)


class Tape:
    """One run of one test. `mode` is "replay", "record" or "live"."""

    def __init__(self, recording, test_id, mode):
        self.recording, self.mode = recording, mode
        self.module, self.name = test_id.split("::", 1)
        self.asked = collections.Counter()
        if mode == "record":
            recording.tests.pop(self.name, None)

    def answer(self, runtime, question, live, digests):
        """Return what `live()` does, or did when it was recorded for the same `question`."""
        if self.mode == "live":
            return live()
        key = f"{runtime} {self.asked[runtime]}"
        self.asked[runtime] += 1
        guard = _fingerprint(repr(question).encode())
        if self.mode == "record":
            return self._record(key, guard, live, digests)
        recorded_guard, calls = self.recording.tests.get(self.name, {}).get(key, (None, None))
        if recorded_guard != guard:
            problem = "was recorded for other inputs" if recorded_guard else "is not recorded"
            pytest.fail(f"{runtime}'s answer {problem}; run: pytest --record {self.module}", pytrace=False)
        if isinstance(calls, str):
            raise OracleRefused(calls)
        return [
            Outputs(map(_decode, outputs), {int(index): _decode(x) for index, x in tensors.items()})
            for outputs, tensors in calls
        ]

    def _record(self, key, guard, live, digests):
        answers = self.recording.tests.setdefault(self.name, {})
        try:
            calls = live()
        except OracleRefused as refusal:
            answers[key] = guard, str(refusal)
            raise
        encoded = [
            ([_encode(y, digests) for y in call], {i: _encode(x, digests) for i, x in call.tensors.items()})
            for call in calls
        ]
        answers[key] = guard, encoded
        if len(json.dumps(answers)) > MAX_BYTES_PER_TEST:
            del self.recording.tests[self.name]
            pytest.fail("too much to record: use smaller tensors or digests=True, or mark the test slow")
        return calls


def current_test():
    if tape is None:
        raise RuntimeError("call a slow runtime from a test or a function-scoped fixture")
    return tape


tape = None  # set by conftest.py around each test


def _fingerprint(data):
    return base64.b64encode(hashlib.blake2b(data, digest_size=9).digest()).decode()


def _encode(array, digests):
    dtype, shape, data = pack(array)
    if digests and array.dtype.kind != "f":
        return dtype, shape, "#" + _fingerprint(data)
    return dtype, shape, base64.b64encode(zlib.compress(data, 9)).decode()


def _decode(encoded):
    dtype, shape, text = encoded
    if text.startswith("#"):
        return Digest(np.dtype(dtype), tuple(shape), text[1:])
    return unpack((dtype, shape, zlib.decompress(base64.b64decode(text))))

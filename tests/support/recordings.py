"""Answers of the runtimes that the quick suite does not install, kept in tests/recorded/RUNTIME.jsonl.

A line is `[key, answer]`. The key is a hash of all that the runtime was given, the model's bytes included,
and of nothing else: tests may be renamed or moved, and an edited model has no answer rather than a wrong
one. The answer is the text of a refusal, or for each call its outputs and kept tensors.
"""

import base64
import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from support.oracle_server import pack, unpack

MAX_BYTES_PER_ANSWER = 48_000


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


class Recordings:
    """The answers in a folder. `mode` is "replay", "record" or "live".

    `used` holds, by runtime and key, each answer that has been replayed or recorded.
    """

    def __init__(self, folder, mode="replay"):
        self.folder, self.mode, self.used = folder, mode, {}
        self._stored = {
            path.stem: dict(map(json.loads, path.read_text().splitlines())) for path in folder.glob("*.jsonl")
        }

    def answer(self, runtime, question, live, digests):
        """Return what `live()` does, or did when it was recorded for the same `question`."""
        if self.mode == "live":
            return live()
        key = _fingerprint(json.dumps([question, digests], default=_fingerprint).encode())
        if self.mode == "record":
            answer = self.used.get(runtime, {}).get(key) or _record(live, digests)
        elif (answer := self._stored.get(runtime, {}).get(key)) is None:
            pytest.fail(
                f"no recording of {runtime} for this model and these inputs; "
                "run `make test-slow PYTEST_ARGS='--record FILE'` on this test's file",
                pytrace=False,
            )
        self.used.setdefault(runtime, {})[key] = answer
        if isinstance(answer, str):
            raise OracleRefused(answer)
        return [
            Outputs(map(_decode, outputs), {int(index): _decode(x) for index, x in tensors.items()})
            for outputs, tensors in answer
        ]

    def save(self, prune=False):
        """Write the answers that were used and, unless `prune` is set, those that were there before."""
        for runtime in self._stored | self.used:
            answers = ({} if prune else self._stored.get(runtime, {})) | self.used.get(runtime, {})
            lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in sorted(answers.items())]
            path = self.folder / f"{runtime}.jsonl"
            if lines:
                path.write_text("".join(lines))
            else:
                path.unlink()


def _record(live, digests):
    try:
        calls = live()
    except OracleRefused as refusal:
        return str(refusal)
    answer = [
        [[_encode(y, digests) for y in call], {str(i): _encode(x, digests) for i, x in call.tensors.items()}]
        for call in calls
    ]
    if len(json.dumps(answer)) > MAX_BYTES_PER_ANSWER:
        pytest.fail("too much to record: use smaller tensors or digests=True, or mark the test slow")
    return answer


def _fingerprint(data):
    return base64.b64encode(hashlib.blake2b(data, digest_size=9).digest()).decode()


def _encode(array, digests):
    dtype, shape, data = pack(array)
    if digests and array.dtype.kind not in "fc":
        return dtype, shape, "#" + _fingerprint(data)
    return dtype, shape, base64.b64encode(zlib.compress(data, 9)).decode()


def _decode(encoded):
    dtype, shape, text = encoded
    if text.startswith("#"):
        return Digest(np.dtype(dtype), tuple(shape), text[1:])
    return unpack((dtype, shape, zlib.decompress(base64.b64decode(text))))


RECORDED = Recordings(Path(__file__).resolve().parents[1] / "recorded")  # conftest.py sets its mode

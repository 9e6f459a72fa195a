"""Outside runtimes, which supply the expected values. Each runs in a child process, as some abort.

| Runtime | What it is |
|---|---|
| litert | ai-edge-litert's reference kernels |
| xnnpack | ai-edge-litert's default kernels |
| builtin | its optimized kernels without XNNPACK; also for operators that the reference resolver lacks |
| tflite | TensorFlow 2.19's reference kernels |
| tflm, tflm-20261012 | two releases of the tflite-micro package |
| builtin-arm64, xnnpack-arm64, xnnpack-a53 | ai-edge-litert under QEMU, from tests/install_arm64_oracle |

All but the first three run only with `--record` or `--slow`. Otherwise `support.recordings` replays their
answers.

To add a runtime, give it a row in `RUNTIMES`, and in `oracle_server.import_runtime`.
"""

import atexit
import os
import pickle
import shlex
import subprocess
import sys
import tempfile
from typing import NamedTuple

from support import oracle_server
from support.oracle_server import pack, unpack
from support.recordings import RECORDED, OracleRefused, Outputs

__all__ = ["RUNTIMES", "SLOW_RUNTIMES", "OracleRefused", "Outputs", "arena_head", "run"]


class Runtime(NamedTuple):
    """How a runtime is asked.

    `python` names the environment variable with the command that starts its Python, which may begin with an
    emulator. Unset, it is the tests' own Python, unless the runtime `is_apart`: it cannot be installed there.
    """

    python: str
    is_recorded: bool = False
    is_apart: bool = False


RUNTIMES = {
    "litert": Runtime("REQUANT_ORACLE_PYTHON"),
    "xnnpack": Runtime("REQUANT_ORACLE_PYTHON"),
    "builtin": Runtime("REQUANT_ORACLE_PYTHON"),
    "tflite": Runtime("REQUANT_SLOW_ORACLE_PYTHON", is_recorded=True),
    "tflm": Runtime("REQUANT_SLOW_ORACLE_PYTHON", is_recorded=True),
    "tflm-20261012": Runtime("REQUANT_OLD_TFLM_PYTHON", is_recorded=True, is_apart=True),
    "builtin-arm64": Runtime("REQUANT_A76_PYTHON", is_recorded=True, is_apart=True),
    "xnnpack-arm64": Runtime("REQUANT_A76_PYTHON", is_recorded=True, is_apart=True),
    "xnnpack-a53": Runtime("REQUANT_A53_PYTHON", is_recorded=True, is_apart=True),
}
SLOW_RUNTIMES = [name for name, runtime in RUNTIMES.items() if runtime.is_recorded]


def run(model, calls, runtime="litert", keep_tensors=False, *, digests=False, timeout=300):
    """Run `calls`, a list of input lists, in order on one interpreter of the .tflite bytes `model`.

    Returns an `Outputs` for each call: the list of output arrays, whose `.tensors` holds every readable
    tensor by index if `keep_tensors` is set. Inputs are resized where their shape differs. Raises
    `OracleRefused` if the runtime rejects the model or aborts.

    With `digests`, a replayed integer array comes back as a `Digest`, which keeps recordings small.
    `support.check.assert_same` takes either.
    """
    if runtime not in RUNTIMES:
        raise ValueError(f"no oracle for {runtime!r}; choose from {list(RUNTIMES)}")
    if not all(isinstance(inputs, list | tuple) for inputs in calls):
        raise TypeError("calls must be a list of input lists, such as [[x]]")
    packed = [[pack(x) for x in inputs] for inputs in calls]

    def live():
        return _ask(runtime, (bytes(model), packed, keep_tensors, timeout))

    if runtime in SLOW_RUNTIMES:
        return RECORDED.answer(runtime, (bytes(model), packed, keep_tensors), live, digests)
    return live()


def arena_head(model):
    """Return the size of the head of tflite-micro's arena for the .tflite bytes `model`, as it reports it."""
    question = bytes(model), oracle_server.ARENA_HEAD, False
    ((head,),) = RECORDED.answer("tflm", question, lambda: _ask("tflm", (*question, 300)), False)
    return int(head)


def _ask(runtime, request):
    if runtime not in _servers or _servers[runtime].process.poll() is not None:
        _servers[runtime] = _Server(runtime)
    return _servers[runtime].ask(request)


class _Server:
    def __init__(self, runtime, *flags):
        self.runtime = runtime
        variable = RUNTIMES[runtime].python
        if RUNTIMES[runtime].is_apart and not os.environ.get(variable):
            raise RuntimeError(
                f"{runtime} needs a Python of its own: set {variable}, as `make test-slow` does"
            )
        python = shlex.split(os.environ.get(variable, "")) or [sys.executable]
        # A sanitizer preloaded for our extension would report the runtime's errors as ours.
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        self.log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 (closed in stop)
        self.process = subprocess.Popen(
            [*python, "-P", "-W", "ignore", oracle_server.__file__, runtime, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment | {"TF_CPP_MIN_LOG_LEVEL": "2"},
        )
        atexit.register(self.stop)

    def ask(self, request):
        self.log.seek(0)  # the child writes at this same offset
        self.log.truncate()
        try:
            self.process.stdin.write(pickle.dumps(request))
            self.process.stdin.flush()
            status, reply = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            status, reply = "broken", f"did not start; check {RUNTIMES[self.runtime].python}"
        except BaseException:  # interrupted: the pending reply must not answer the next request
            self.process.kill()
            self.process.wait()
            raise
        if status == "ok":
            return [
                Outputs(map(unpack, outputs), {index: unpack(x) for index, x in tensors.items()})
                for outputs, tensors in reply
            ]
        self.log.seek(0)
        lines = [f"{self.runtime}: {reply.strip()}", *self.log.read().splitlines()[-6:]]
        raise (OracleRefused if status == "refused" else RuntimeError)("\n".join(lines))

    def stop(self):
        self.process.kill()
        self.process.communicate()
        self.log.close()


_servers = {}


def run_quickly(model, calls, runtime):
    """Like `run`, but always live, and without a fork for each request. So an earlier model that corrupted
    memory can spoil the answer: ask `run` again before believing a difference."""
    key = runtime, oracle_server.REUSE_CHILD
    if key not in _servers or _servers[key].process.poll() is not None:
        _servers[key] = _Server(*key)
    return _servers[key].ask((bytes(model), [list(map(pack, inputs)) for inputs in calls], False, 300))

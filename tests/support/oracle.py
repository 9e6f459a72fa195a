"""Outside runtimes, which supply the expected values. Each runs in a child process, as some abort.

| Runtime | What it is |
|---|---|
| litert | ai-edge-litert's reference kernels |
| xnnpack | ai-edge-litert's default engine |
| litert-builtin | its optimized kernels without XNNPACK, for operators that the reference resolver lacks |
| tflite | TensorFlow 2.19's reference kernels |
| tflm | the tflite-micro package |

The last two run under the Python that REQUANT_SLOW_ORACLE_PYTHON names, and only with `--record` or
`--slow`. Otherwise `support.recordings` replays their answers.
"""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile

from support import oracle_server, recordings
from support.oracle_server import pack, unpack
from support.recordings import OracleRefused, Outputs

__all__ = ["RUNTIMES", "SLOW_RUNTIMES", "OracleRefused", "Outputs", "run"]

SLOW_RUNTIMES = ("tflite", "tflm")
RUNTIMES = ("litert", "xnnpack", "litert-builtin", *SLOW_RUNTIMES)


def run(model, calls, runtime="litert", keep_tensors=False, *, digests=False, timeout=300):
    """Run `calls`, a list of input lists, in order on one interpreter of the .tflite bytes `model`.

    Returns an `Outputs` for each call: the list of output arrays, whose `.tensors` holds every readable
    tensor by index if `keep_tensors` is set. Inputs are resized where their shape differs. Raises
    `OracleRefused` if the runtime rejects the model or aborts.

    With `digests`, a replayed integer array comes back as a `Digest`, which keeps recordings small.
    `support.check.assert_same` takes either.
    """
    if runtime not in RUNTIMES:
        raise ValueError(f"no oracle for {runtime!r}; choose from {RUNTIMES}")
    if not all(isinstance(inputs, list | tuple) for inputs in calls):
        raise TypeError("calls must be a list of input lists, such as [[x]]")
    packed = [[pack(x) for x in inputs] for inputs in calls]

    def live():
        if runtime not in _servers or _servers[runtime].process.poll() is not None:
            _servers[runtime] = _Server(runtime)
        return _servers[runtime].ask((bytes(model), packed, keep_tensors, timeout))

    if runtime in SLOW_RUNTIMES:
        return recordings.current_test().answer(runtime, (packed, keep_tensors, digests), live, digests)
    return live()


class _Server:
    def __init__(self, runtime):
        self.runtime = runtime
        python = runtime in SLOW_RUNTIMES and os.environ.get("REQUANT_SLOW_ORACLE_PYTHON")
        # A sanitizer preloaded for our extension would report the runtime's faults as ours.
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        self.log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115 (closed in stop)
        self.process = subprocess.Popen(
            [python or sys.executable, "-P", "-W", "ignore", oracle_server.__file__, runtime],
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
            status, reply = "broken", "did not start; see REQUANT_SLOW_ORACLE_PYTHON in support/oracle.py"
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

"""Runs many small tasks on one large job: here, on an executor or on a Dask cluster.

A task is ``function(job, item)``. The job reaches each worker once, however many tasks that worker runs.
"""

import hashlib
import os
import pickle
import queue
import socket
import sys
import tempfile
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from requant._runtime.info import isa_in_use

Task = Callable[[Any, Any], Any]
# Each item's position, and what its task returned or the exception that stopped it, as they finish.
Finished = Generator[tuple[int, Any], None, None]


class Workers:
    """The calling thread, which runs one task after another."""

    def isas(self) -> set[str]:
        """Return the instruction sets that the workers are known to use."""
        return {isa_in_use()}

    def threads(self, asked: int | None) -> int | None:
        """Return the threads for each task. An executor's workers stand for a core each."""
        return asked if asked is not None or type(self) is Workers else 1

    def run(self, function: Task, job: object, items: Sequence[object]) -> Finished:
        """Run every item. Closing the generator cancels those that have not started."""
        for position, item in enumerate(items):
            yield position, _outcome(function, job, item)


def workers_of(executor: Any) -> Workers:
    """Return the workers that the user's `executor` stands for."""
    if executor is None:
        return Workers()
    distributed = sys.modules.get("distributed")  # whoever has a client has imported it
    if distributed is not None and isinstance(executor, distributed.Client):
        return _Cluster(executor)
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")
    return _Pool(executor)


def connect(address: str) -> Any:
    """Return a client of the Dask scheduler at `address`, for use in a `with` statement.

    Raises `ValueError` if Dask is not installed, and `OSError` if the scheduler does not answer.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("a scheduler needs Dask: pip install 'requant[dask]'") from error
    if not address.strip():
        raise ValueError("the scheduler's address is empty; give one such as tcp://host:8786")
    return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]


def _outcome(function: Callable[..., Any], *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        return error


class _Cluster(Workers):
    def __init__(self, client: Any) -> None:
        self._client = client

    def isas(self) -> set[str]:
        return set(self._client.run(isa_in_use, on_error="ignore").values())

    def run(self, function: Task, job: object, items: Sequence[object]) -> Finished:
        import dask
        from distributed import as_completed

        # As a task's result, the job can be made again if every worker that holds it dies. Scattered data
        # cannot, so Dask's advice to scatter large arguments is declined.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            shared = self._client.submit(_same, job, pure=False)
        positions = {
            self._client.submit(function, shared, item, pure=False): position
            for position, item in enumerate(items)
        }
        try:
            for future in as_completed(positions, loop=self._client.loop):  # type: ignore[no-untyped-call]
                yield positions[future], _outcome(future.result)
        finally:
            if self._client.status == "running":
                self._client.cancel([shared, *positions])


def _same(job: object) -> object:
    return job


@dataclass(frozen=True)
class _Parcel:
    """A job as a task carries it: a name, then if need be a file that holds its pickle, or the pickle."""

    name: str
    path: Path | None = None
    sha256: str | None = None
    content: bytes | None = None


@dataclass(frozen=True)
class _Undelivered:
    """The answer of a worker that does not have the job."""

    worker: tuple[str, int]
    sought_file: bool


_own: dict[str, object] = {}  # the jobs that this process is handing out
_opened: dict[str, object] = {}  # the latest that it was given


def _run_parcel(function: Task, parcel: _Parcel, item: object) -> object:
    job = _own.get(parcel.name) or _opened.get(parcel.name)
    if job is None:
        content = parcel.content
        if content is None and parcel.path is not None:
            with suppress(OSError):
                content = parcel.path.read_bytes()
        if content is None or hashlib.sha256(content).hexdigest() != parcel.sha256:
            return _Undelivered((socket.gethostname(), os.getpid()), parcel.path is not None)
        _opened.clear()
        job = _opened[parcel.name] = pickle.loads(content)
    return function(job, item)


class _Pool(Workers):
    """An executor does not say where its workers are, nor address one, so each asks for what it lacks.

    A thread finds the job by name, and a process on this machine in a file. Others are sent it.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    def isas(self) -> set[str]:
        isa = _outcome(self._submit(isa_in_use).result)
        return {isa} if isinstance(isa, str) else set()

    def run(self, function: Task, job: object, items: Sequence[object]) -> Finished:
        running: dict[Future[Any], int] = {}
        finished: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        deliveries: dict[Future[Any], object] = {}  # tasks that carry the pickle, and who asked for it
        held: list[int] = []  # tasks that wait for those
        parcel = _Parcel(os.urandom(16).hex())

        def start(position: int, content: bytes | None = None) -> Future[Any]:
            future = self._submit(_run_parcel, function, replace(parcel, content=content), items[position])
            running[future] = position
            future.add_done_callback(finished.put)
            return future

        with ExitStack() as stack:
            _own[parcel.name] = job
            stack.callback(_own.pop, parcel.name)
            stack.callback(lambda: [future.cancel() for future in running])
            for position in range(len(items)):
                start(position)
            while running:
                future = finished.get()
                position, outcome = running.pop(future), _outcome(future.result)
                if not isinstance(outcome, _Undelivered):
                    yield position, outcome
                elif parcel.path is None or not outcome.sought_file:
                    parcel = parcel if parcel.path else _pack(parcel, job, stack)
                    start(position)
                elif outcome.worker in deliveries.values():
                    held.append(position)
                else:
                    deliveries[start(position, parcel.path.read_bytes())] = outcome.worker
                if deliveries.pop(future, None) and not deliveries:
                    while held:
                        start(held.pop(0))

    def _submit(self, *call: Any) -> "Future[Any]":
        try:
            return self._executor.submit(*call)
        except BrokenExecutor as error:  # a worker died while tasks were still being handed out
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed


def _pack(parcel: _Parcel, job: object, stack: ExitStack) -> _Parcel:
    file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="requant-", suffix=".job"))  # noqa: SIM115
    try:
        pickle.dump(job, file, protocol=5)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"the metric cannot be sent to other processes ({error}); define it at the top level of a module"
        ) from error
    file.seek(0)
    return replace(parcel, path=Path(file.name), sha256=hashlib.file_digest(file, "sha256").hexdigest())

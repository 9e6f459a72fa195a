"""A model loaded into the C core for one target: what `Interpreter` wraps, and what the analyses run.

An instance takes arrays that are already checked, and subgraphs by index. The core allows one call at a time,
so whoever uses `core` directly holds `lock` meanwhile.
"""

import copy
import operator
import os
import sys
import threading
import weakref
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import TargetWarning, warn
from requant._base.resources import DEFAULT_MAX_MEMORY, MAX_THREADS, usable_cores
from requant._model import Model
from requant._model.marshalling import Descriptions, describe, has_placeholder_shapes
from requant._native import _core
from requant._runtime.entry import Entry
from requant._runtime.trace import Trace
from requant._targets.backend import Attachment, Backend
from requant._targets.diagnostics import model_records
from requant._targets.registry import Target, resolve_target, target_name


class CoreBatch(NamedTuple):
    """Samples as the core takes them. `rq_batch` in csrc/runtime/batch.h describes the fields."""

    subgraph: int
    inputs: tuple[NDArray[Any], ...]
    first: int
    positions: NDArray[np.int64] | None
    feedback: NDArray[np.int64]


class Instance:
    """Runs `model` as `target` would. The arguments and errors are those of `Interpreter`.

    `attachment` is the backend's part if the target offloads nodes. A copy or a pickle starts from the
    model's initial state. Without `prepare`, nothing is planned for `invoke` until that is called.
    `descriptions` of a model that has parts in common with this one save describing those again.
    """

    def __init__(
        self,
        model: Model,
        target: Target | None = None,
        threads: int | None = None,
        max_memory: int | None = None,
        *,
        prepare: bool = True,
        descriptions: Descriptions | None = None,
    ) -> None:
        self.model = model
        self.target = resolve_target(target, model)
        self.threads = checked_count("threads", threads, usable_cores(), MAX_THREADS)
        self.max_memory = checked_count("max_memory", max_memory, DEFAULT_MAX_MEMORY, 2**63 - 1)
        # With the defaults still open, since a pickle may be loaded on a machine with other cores.
        self.arguments = model, self.target, threads, max_memory
        self.lock = threading.RLock()
        self.attachment: Attachment | None = None
        self._entries: dict[str | None, Entry] = {}
        if isinstance(self.target, Backend):
            self.attachment = self.target._attach(model)
            cpu_target, backend = self.target._cpu_target, self.attachment.capsule
        else:
            cpu_target, backend = self.target, None
        described = describe(model, descriptions)
        self.core = _core.Interpreter(described, cpu_target, self.threads, self.max_memory, backend)
        for text in dict.fromkeys(record.text for record in model_records(model, cpu_target)):
            warn(f"{text}; requant gives the right answer", TargetWarning)
        if prepare:
            self.prepare_as_declared()
        _LIVE.add(self)

    def prepare_as_declared(self) -> None:
        """Plan the first subgraph for the shapes in the file, unless those only hold a place."""
        if not has_placeholder_shapes(self.model.subgraphs[0]):
            self.prepare(0, tuple((tensor.type, tensor.shape) for tensor in self.model.inputs))

    def entry(self, signature: str | None = None) -> Entry:
        """Return the entry point that `signature` names, or else the first subgraph."""
        if signature not in self._entries:
            self._entries[signature] = Entry(self.model, signature)
        return self._entries[signature]

    def with_model(self, model: Model) -> "Instance":
        """Return an instance for another model, with this one's target and limits."""
        return Instance(model, self.target, self.threads, self.max_memory)

    def prepare(
        self, subgraph: int, types_and_shapes: tuple[tuple[str, tuple[int, ...]], ...]
    ) -> list[tuple[int, ...] | None]:
        """Plan a subgraph for such inputs. Return each tensor's shape, or None where the data decides it."""
        with self.lock:
            return self.core.prepare(subgraph, types_and_shapes)

    def invoke(self, subgraph: int, inputs: tuple[NDArray[Any], ...], *, keep_tensors: bool) -> list[Any]:
        """Run a subgraph once. Return its outputs or, with `keep_tensors`, an array or None by tensor."""
        with self.lock:
            return self.core.invoke(subgraph, inputs, keep_tensors)

    def trace(self, entry: Entry, inputs: tuple[NDArray[Any], ...]) -> Trace:
        """Run an entry point once, and return every tensor of its subgraph."""
        computed = self.invoke(entry.index, inputs, keep_tensors=True)
        model = replace(self.model, subgraphs=(entry.subgraph,)) if entry.index else self.model
        return Trace(model, computed, target_name(self.target))

    def predict(self, batch: CoreBatch, *, stream: bool = False) -> list[NDArray[Any]]:
        """Run a batch, a sample or sequence to a thread, and return the raw outputs."""
        with self.lock:
            return self.core.predict(batch, stream)

    def calibrate(
        self,
        batch: CoreBatch,
        tables: tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float64], object],
    ) -> None:
        """Run a batch. `tables` are the tensors, limits, channels and histograms of runtime/calibrate.h."""
        with self.lock:
            _core.calibrate(self.core, batch, tables)

    def variable(self, subgraph: int, index: int) -> NDArray[Any]:
        """Return the memory in which `invoke` keeps a variable tensor, to read or write between calls."""
        with self.lock:
            return self.core.variable(subgraph, index)

    def reset(self, *, resources: bool = True) -> None:
        """Return variable tensors to their initial values, and resource variables too unless told not to."""
        with self.lock:
            self.core.reset(resources)

    def __reduce__(self) -> tuple[Any, ...]:
        return Instance, self.arguments


def compare_instances(
    reference: tuple[Instance, CoreBatch],
    candidate: tuple[Instance, CoreBatch],
    pairs: tuple[tuple[Any, ...], ...],
) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
    """Run the same samples on two instances, and return their raw outputs. See csrc/runtime/compare.h."""
    theirs, ours = reference[0], candidate[0]
    outer, inner = sorted((theirs, ours), key=id)  # so that two calls with swapped roles cannot deadlock
    with outer.lock, inner.lock:
        return _core.compare((theirs.core, reference[1]), (ours.core, candidate[1]), pairs)


def checked_count(name: str, given: int | None, default: int, limit: int) -> int:
    """Return the argument `name`, or its default. Raises unless it is an integer from 1 to `limit`."""
    count = default if given is None else operator.index(given)
    if not 1 <= count <= limit:
        raise ValueError(f"{name} must be from 1 to {limit}, not {count}")
    return count


def _restart_interrupted() -> None:
    """In the child of a fork, an instance that another thread was using has to start afresh."""
    for instance in list(_LIVE):
        if instance.lock.acquire(blocking=False):
            instance.lock.release()
        else:
            vars(instance).update(vars(copy.copy(instance)))


_LIVE: weakref.WeakSet[Instance] = weakref.WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_restart_interrupted)

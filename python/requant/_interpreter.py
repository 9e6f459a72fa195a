"""Runs a model as a target would."""

import copy
import operator
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from requant._base.resources import DEFAULT_MAX_MEMORY, MAX_THREADS, usable_cores
from requant._model import Model, ModelSource, Tensor, load
from requant._model.marshalling import describe
from requant._native import _core
from requant._runtime.entry import Entry
from requant._runtime.trace import Trace, real_values
from requant._targets.backend import Backend
from requant._targets.registry import Target, resolve_target, target_name

if TYPE_CHECKING:
    import pandas as pd

    from requant._data import Batch, Dataset


class Interpreter:
    """Runs `model` with the arithmetic of `target`.

    `target` is "litert" (the default for .tflite), "tflite", "tflm", "xnnpack", "luci" (the default for
    .circle), "onert-micro", "hexagon" or a `Hexagon`. `threads` defaults to the cores that the process may
    use, and never changes a result. Needing more than `max_memory` bytes, by default 4 GiB, raises
    `MemoryError`.

    Raises `ModelError` for a bad graph, and `UnsupportedError` listing all that cannot run. Threads may share
    an interpreter, and take turns. A pickled copy starts from the model's initial state.
    """

    def __init__(
        self,
        model: ModelSource,
        target: Target | None = None,
        threads: int | None = None,
        *,
        max_memory: int | None = None,
    ) -> None:
        self._model = load(model)
        self._target = resolve_target(target, self._model)
        self._threads = _count("threads", threads, usable_cores(), MAX_THREADS)
        self._max_memory = _count("max_memory", max_memory, DEFAULT_MAX_MEMORY, 2**63 - 1)
        self._requested = threads, max_memory
        self._entries: dict[str | None, Entry] = {}
        self._lock = threading.RLock()
        if isinstance(self._target, Backend):
            attachment = self._target._attach(self._model)
            arithmetic, capsule = self._target._cpu_target, attachment.capsule
        else:
            attachment, arithmetic, capsule = None, self._target, None
        self._attachment = attachment
        self._core = _core.Interpreter(
            describe(self._model), arithmetic, self._threads, self._max_memory, capsule
        )
        if all(map(_has_meaningful_shape, self._model.inputs)):
            self._core.prepare(0, tuple((tensor.type, tensor.shape) for tensor in self._model.inputs))
        _LIVE.add(self)

    @property
    def model(self) -> Model:
        """The model that is run."""
        return self._model

    @property
    def target(self) -> str:
        """The name of the target."""
        return target_name(self._target)

    @property
    def threads(self) -> int:
        """How many threads share the work."""
        return self._threads

    @property
    def offload(self) -> "pd.DataFrame":
        """Where each node runs: a table of node, op, offloaded, partition, reason and hazard."""
        if self._attachment is None:
            raise AttributeError(f"target {self.target!r} offloads nothing; use target='hexagon'")
        with self._lock:
            return self._attachment.offload()

    def invoke(self, *inputs: Any, signature: str | None = None) -> list[NDArray[Any]]:
        """Run the model once and return its outputs. Variables keep their state for the next call.

        Inputs and outputs have the model's own dtypes. Give the inputs in order, or as one tuple, or as one
        dict by name. Sizes that the model leaves free may change from call to call. `signature` selects
        another entry point than the first subgraph.
        """
        subgraph = 0
        if signature is not None or not self._core.are_as_declared(inputs):
            entry = self._entry(signature)
            subgraph, inputs = entry.index, entry.bind(inputs)
        with self._lock:
            return self._core.invoke(subgraph, inputs, False)

    def trace(self, *inputs: Any, signature: str | None = None) -> Trace:
        """Make the same call as `invoke`, and return every tensor."""
        entry = self._entry(signature)
        arrays = entry.bind(inputs)
        with self._lock:
            computed = self._core.invoke(entry.index, arrays, True)
        model = replace(self._model, subgraphs=(entry.subgraph,)) if entry.index else self._model
        return Trace(model, computed, self.target)

    def predict(
        self,
        data: Any,
        *,
        codes: bool | None = None,
        preprocess: Callable[[Any], Any] | None = None,
        stream: bool = False,
    ) -> NDArray[Any] | list[NDArray[Any]]:
        """Run every sample, one to a core, and return real values: a list if there are several outputs.

        `data` has samples along axis 0. It is an array, a tuple or dict of arrays, an iterable of batches,
        or a path. Its values are real, unless it is a `QArray` or `codes` is True. `preprocess` maps each
        sample to real values first. Each sample starts from the model's initial state; with `stream`, they
        run in order and continue from the state that `invoke` keeps.
        """
        from requant._base.progress import with_progress

        dataset = self._open(data, codes=codes, preprocess=preprocess)
        outputs = self._predict(with_progress(dataset.batches(), dataset.count, "predict"), stream)
        return outputs[0] if len(outputs) == 1 else outputs

    def profile(self, *inputs: Any, runs: int = 10, signature: str | None = None) -> "pd.DataFrame":
        """Time a call, and return a table of node, op, kernel and time: the median of `runs`, in seconds.

        Takes inputs as `invoke` does, but leaves the model's state alone.
        """
        import pandas as pd

        entry = self._entry(signature)
        arrays = entry.bind(inputs)
        with self._lock:
            kernels, seconds = self._core.profile(entry.index, arrays, _count("runs", runs, 10, 10**6))
        ops = [node.op for node in entry.subgraph.nodes]
        table = pd.DataFrame(
            {"node": range(len(ops)), "op": ops, "kernel": kernels, "time": np.median(seconds, axis=0)}
        )
        table.attrs["target"] = self.target
        return table

    def reset(self) -> None:
        """Return the model's variables to their initial values."""
        with self._lock:
            self._core.reset(True)

    def _with_model(self, model: Model) -> "Interpreter":
        """Return an interpreter of another model, with this one's target and limits."""
        return Interpreter(model, self._target, self._threads, max_memory=self._max_memory)

    def _entry(self, signature: str | None) -> Entry:
        if signature not in self._entries:
            self._entries[signature] = Entry(self._model, signature)
        return self._entries[signature]

    def _open(self, data: Any, **options: Any) -> "Dataset":
        from requant._data import open_data

        return open_data(data, self._model.inputs, input_names=self._entry(None).input_names, **options)

    def _predict(self, batches: Iterable["Batch"], stream: bool = False) -> list[NDArray[Any]]:
        parts = []
        for batch in batches:
            with self._lock:
                parts.append(self._core.predict(batch.inputs, batch.start, stream))
        return join_outputs(self._model, parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._model, self._target, *self._requested)

    def __repr__(self) -> str:
        return f"<Interpreter for {self.target}, {self._threads} threads, of {self._model!r}>"


def _restart_interrupted() -> None:
    """In the child of a fork, an interpreter that another thread was using has to start afresh."""
    for net in list(_LIVE):
        if net._lock.acquire(blocking=False):
            net._lock.release()
        else:
            vars(net).update(vars(copy.copy(net)))


_LIVE: weakref.WeakSet[Interpreter] = weakref.WeakSet()
os.register_at_fork(after_in_child=_restart_interrupted)


def join_outputs(model: Model, parts: list[list[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Join the raw outputs of each batch into real values. An output's own batch axis of 1 is dropped."""
    outputs = []
    for tensor, batches in zip(model.outputs, zip(*parts, strict=True), strict=True):
        if len({batch.shape[1:] for batch in batches}) > 1:
            raise ValueError(f"output {tensor.name!r} changes shape between samples; invoke them one by one")
        real = real_values(batches[0] if len(batches) == 1 else np.concatenate(batches), tensor)
        outputs.append(real[:, 0] if real.shape[1:2] == (1,) else real)
    return outputs


def _restore(model: Model, target: Target, threads: int | None, max_memory: int | None) -> Interpreter:
    return Interpreter(model, target, threads, max_memory=max_memory)


def _count(name: str, given: int | None, default: int, limit: int) -> int:
    count = default if given is None else operator.index(given)
    if not 1 <= count <= limit:
        raise ValueError(f"{name} must be from 1 to {limit}, not {count}")
    return count


def _has_meaningful_shape(tensor: Tensor) -> bool:
    """Where a size other than the batch is free, the file's is a placeholder that the graph may refuse."""
    return -1 not in (tensor.shape_signature or ())[1:] and -1 not in tensor.shape

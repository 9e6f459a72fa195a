"""`Interpreter`, the public way to run a model: it checks the arguments, and hands them to an `Instance`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Model, ModelSource, load
from requant._runtime.instance import Instance, checked_count
from requant._runtime.trace import Trace
from requant._targets.registry import BACKENDS, Target, target_name

if TYPE_CHECKING:
    import pandas as pd


class Interpreter:
    """Runs `model` with the arithmetic of `target`.

    `target` is a name that `targets` lists, or a `Hexagon`. The default is "litert" for .tflite and "luci"
    for .circle. `threads` defaults to the cores that the process may use, and never changes a result.
    Needing more than `max_memory` bytes, by default 4 GiB, raises `MemoryError`.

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
        self._instance = Instance(load(model), target, threads, max_memory)

    @property
    def model(self) -> Model:
        """The model that is run."""
        return self._instance.model

    @property
    def target(self) -> str:
        """The name of the target."""
        return target_name(self._instance.target)

    @property
    def threads(self) -> int:
        """How many threads share the work."""
        return self._instance.threads

    @property
    def offload(self) -> "pd.DataFrame":
        """Where each node runs: a table of node, op, offloaded, partition, reason and hazard."""
        if self._instance.attachment is None:
            choices = " or ".join(map(repr, BACKENDS))
            raise AttributeError(f"target {self.target!r} offloads nothing; use target={choices}")
        with self._instance.lock:
            return self._instance.attachment.offload()

    def invoke(self, *inputs: Any, signature: str | None = None) -> list[NDArray[Any]]:
        """Run the model once and return its outputs. Variables keep their state for the next call.

        Inputs and outputs have the model's own dtypes. Give the inputs in order, or as one tuple, or as one
        dict by name. Sizes that the model leaves free may change from call to call. `signature` selects
        another entry point than the first subgraph.
        """
        # The core is called directly, since on a small model one more Python call would show.
        instance, subgraph = self._instance, 0
        if signature is not None or not instance.core.are_as_declared(inputs):
            entry = instance.entry(signature)
            subgraph, inputs = entry.index, entry.bind(inputs)
        with instance.lock:
            return instance.core.invoke(subgraph, inputs, False)

    def trace(self, *inputs: Any, signature: str | None = None) -> Trace:
        """Make the same call as `invoke`, and return every tensor."""
        entry = self._instance.entry(signature)
        return self._instance.trace(entry, entry.bind(inputs))

    def predict(
        self,
        data: Any,
        *,
        codes: bool | None = None,
        preprocess: Callable[[Any], Any] | None = None,
        stream: bool | None = None,
        signature: str | None = None,
    ) -> NDArray[Any] | list[Any]:
        """Run every sample, one to a core, and return real values: a list if there are several outputs.

        `data` has samples along axis 0. It is an array, a tuple or dict of arrays, an iterable of batches,
        or a path. Its values are real, unless it is a `QArray` or `codes` is True. `preprocess` maps each
        sample to real values first. `signature` is as for `invoke`.

        Each sample starts from the model's initial state, and a model with state warns of that unless
        `stream` is False. If it is True, samples run in order and continue from the state that `invoke`
        keeps. For `Sequences`, the result is a list that has such a result for each sequence.
        """
        from requant._data import Sequences
        from requant._evaluate.batches import read_batches
        from requant._evaluate.runner import Runner

        runner = Runner(self._instance, signature, bool(stream)).taking(data)
        dataset = runner.open(data, stream=stream, codes=codes, preprocess=preprocess)
        batches = read_batches(dataset, "predict")
        if isinstance(data, Sequences):
            with self._instance.lock:  # between batches, it holds the state of an unfinished sequence
                results = runner.predict_sequences(batches)
            return [outputs[0] if len(outputs) == 1 else outputs for outputs in results]
        outputs = runner.predict(batches)
        return outputs[0] if len(outputs) == 1 else outputs

    def profile(self, *inputs: Any, runs: int = 10, signature: str | None = None) -> "pd.DataFrame":
        """Time a call, and return a table of node, op, kernel and time: the median of `runs`, in seconds.

        Takes inputs as `invoke` does, but leaves the model's state alone. A node whose kernel is "fused"
        runs as part of a later one, which has the time of both.
        """
        import pandas as pd

        entry = self._instance.entry(signature)
        arrays = entry.bind(inputs)
        runs = checked_count("runs", runs, 10, 10**6)
        with self._instance.lock:
            kernels, seconds = self._instance.core.profile(entry.index, arrays, runs)
        ops = [node.op for node in entry.subgraph.nodes]
        table = pd.DataFrame(
            {"node": range(len(ops)), "op": ops, "kernel": kernels, "time": np.median(seconds, axis=0)}
        )
        table.attrs["target"] = self.target
        return table

    def reset(self) -> None:
        """Return the model's variables to their initial values."""
        self._instance.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._instance.arguments

    def __repr__(self) -> str:
        return f"<Interpreter for {self.target}, {self.threads} threads, of {self.model!r}>"


def instance_of(interpreter: Interpreter) -> Instance:
    """Return the instance that `interpreter` wraps."""
    return interpreter._instance


def _restore(model: Model, target: Target, threads: int | None, max_memory: int | None) -> Interpreter:
    """Pickles name this function, so it keeps its module, name and arguments."""
    return Interpreter(model, target, threads, max_memory=max_memory)

"""A Python function as the reference of a comparison.

The core compares two graphs. So the function gets a stand-in: a graph without nodes, which takes the
function's results as further inputs and gives them back as its outputs.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import warn
from requant._compare.outline import Outline
from requant._compare.pairing import Pairing, pair_ends
from requant._data import Batch
from requant._data.dataset import concatenate, sequence_slices
from requant._evaluate.runner import Arrays, Runner
from requant._model import Builder, Signature, Tensor
from requant._model.codes import per_tensor
from requant._runtime.entry import Entry
from requant._runtime.instance import CoreBatch, Instance


@dataclass(frozen=True)
class FunctionRunner(Runner):
    """Runs a stand-in, and feeds it the results of `function`. A pickle is without the function.

    A sequence must begin in the batch that holds it. The function gets all its frames in one call or, with
    `feedback`, one in each.
    """

    function: Callable[..., Any] | None = None
    name: str = ""

    def feed(self, batch: Batch) -> tuple[NDArray[Any], ...]:
        pairs = zip(batch.inputs, self.entry.inputs, strict=False)
        inputs = [values.astype(tensor.dtype, copy=False) for values, tensor in pairs]
        if batch.positions is None:
            return self._with_results(inputs)
        parts = (part for rows in sequence_slices(batch) for part in self._steps([x[rows] for x in inputs]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def core_batch(self, batch: Batch) -> CoreBatch:
        given = super().core_batch(batch)
        return given._replace(feedback=given.feedback[:0])  # `feed` has seen to it

    def _steps(self, frames: Arrays) -> Iterator[tuple[NDArray[Any], ...]]:
        if not self.feedback:
            yield self._with_results(frames)
            return
        state: dict[int, NDArray[Any]] = {}
        for row in range(len(frames[0])):
            step = self._with_results([state.get(at, x[row : row + 1]) for at, x in enumerate(frames)])
            results = step[len(frames) :]
            state = {at: results[output].reshape(step[at].shape) for output, at in self.feedback}
            yield step

    def _with_results(self, inputs: Arrays) -> tuple[NDArray[Any], ...]:
        if self.function is None:
            raise ValueError(
                f"the reference was the function {self.name}, which a pickled report does not hold"
            )
        # As from `predict`, a batch axis of 1 gives way to the samples. The function may change its copies.
        arguments = [np.array(x[:, 0] if x.shape[1:2] == (1,) else x) for x in inputs]
        results = zip(_in_order(_call(self.function, arguments), self.entry), self.entry.outputs, strict=True)
        return *inputs, *(_fitted(result, tensor, len(inputs[0])) for result, tensor in results)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "function": None}


def stand_in(function: Callable[..., Any], candidate: Runner) -> tuple[FunctionRunner, Pairing]:
    """Return a runner of `function` for the candidate's inputs and outputs, and how the two pair."""
    module = _torch_module(function)
    if module is not None and module.training:
        warn("the PyTorch module is in training mode, where dropout and batch norm differ: call its eval()")
    builder, entry = Builder(), candidate.entry
    inputs, outputs = (
        [
            builder.input(_real_type(t), t.shape, name=t.name, shape_signature=t.shape_signature)
            for t in tensors
        ]
        for tensors in (entry.inputs, entry.outputs)
    )
    signatures = tuple(
        Signature(own.key, 0, {}, {name: outputs[entry.output_names[name]] for name in own.outputs})
        for own in candidate.model.signatures
        if own.subgraph == 0
    )
    model = builder.model(outputs, signatures=signatures)
    name = getattr(function, "__name__", type(function).__name__)
    instance = Instance(model, None, candidate.instance.threads)
    runner = FunctionRunner(instance, feedback=candidate.feedback, function=function, name=name)
    same = [(position, position) for position in range(len(outputs))]
    return runner, pair_ends(Outline(model), Outline(candidate.model), range(len(inputs)), same)


def whole_sequences(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Yield a batch for each sequence, since a function's state cannot be carried from call to call."""
    pieces: list[Batch] = []
    for batch in batches:
        if batch.positions is None:
            yield batch
            continue
        for rows in sequence_slices(batch):
            if pieces and batch.positions[rows.start] == 0:
                yield concatenate(pieces)
                pieces = []
            pieces.append(batch[rows].copy())
    if pieces:
        yield concatenate(pieces)


def _real_type(tensor: Tensor) -> str:
    is_real = tensor.dtype.kind == "f" or (per_tensor(tensor) is not None and tensor.dtype.itemsize <= 2)
    return "float32" if is_real else tensor.type


def _torch_module(function: object) -> Any:
    """Return the module that `function` is, or is a method of. Whoever has one has imported PyTorch."""
    owner, torch = getattr(function, "__self__", function), sys.modules.get("torch")
    return owner if torch is not None and isinstance(owner, torch.nn.Module) else None


def _call(function: Callable[..., Any], arguments: list[NDArray[Any]]) -> Any:
    if (module := _torch_module(function)) is None:
        return function(*arguments)
    torch = sys.modules["torch"]
    device = next((parameter.device for parameter in module.parameters()), None)
    with torch.no_grad():
        return function(*(torch.as_tensor(x, device=device) for x in arguments))


def _in_order(result: Any, entry: Entry) -> Sequence[Any]:
    """Return the function's result for each output: by name, by the N of names "output_N", or by position."""
    count = len(entry.outputs)
    if isinstance(result, Mapping):
        named = {entry.output_names[key]: value for key, value in result.items() if key in entry.output_names}
        if len(named) == count:
            return [named[position] for position in range(count)]
        result = list(result.values())
    values = list(result) if isinstance(result, list | tuple) else [result]
    if len(values) != count:
        names = [tensor.name for tensor in entry.outputs]
        raise ValueError(
            f"the reference gives {len(values)} results, but the candidate's outputs are {names}"
        )
    matches = (re.fullmatch(r"output_(\d+)", name) for name in entry.output_names)
    numbers = {entry.output_names[match[0]]: int(match[1]) for match in matches if match}
    if len(numbers) < count:
        return values
    ranks = sorted(numbers.values())
    return [values[ranks.index(numbers[position])] for position in range(count)]


def _fitted(result: Any, output: Tensor, samples: int) -> NDArray[Any]:
    """Return a result as [samples, *the output's shape]. The two may differ in axes of size 1."""
    values = np.asarray(result.detach().cpu().numpy() if hasattr(result, "detach") else result)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"the reference must give numbers for {output.name!r}, not {type(result).__name__}")
    pattern = output.shape_signature or output.shape
    if -1 in pattern[1:] and values.shape[:1] == (samples,) and values.ndim >= len(pattern):
        shape = values.shape[1:] if values.ndim > len(pattern) else (1, *values.shape[1:])
    elif [n for n in values.shape if n != 1] == [n for n in (samples, *output.shape) if n != 1]:
        shape = output.shape
    else:
        raise ValueError(
            f"for {samples} samples the reference gives shape {list(values.shape)}, but each sample of the "
            f"candidate's output {output.name!r} has {list(output.shape)}; check the order of axes"
        )
    return np.ascontiguousarray(values.reshape(samples, *shape), output.dtype)

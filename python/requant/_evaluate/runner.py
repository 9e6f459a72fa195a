"""Runs one entry point of a model on batches of samples, and gives its outputs as real values."""

import copy
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import warn
from requant._data import Batch, Dataset, Sequences, open_data
from requant._data.dataset import sequence_slices
from requant._data.sequences import SequenceDataset
from requant._model import Model, Tensor
from requant._model.codes import per_tensor
from requant._model.entry_points import count_state
from requant._model.tflite_metadata import NO_USAGE, Usage, usage_of
from requant._runtime.entry import Entry
from requant._runtime.instance import CoreBatch, Instance
from requant._runtime.trace import real_values
from requant.metrics import Metric
from requant.metrics._outputs import class_count

Arrays = list[NDArray[Any]]
Output = TypeVar("Output")


class InputRoute(NamedTuple):
    """Where an input finds its data: a position in `Batch.inputs`, and the tensor that this was read for."""

    position: int
    read_for: Tensor


@dataclass(frozen=True)
class Runner:
    """The entry point `signature` of an instance, by default the first subgraph.

    Each sample or sequence starts from the model's initial state; with `stream`, samples continue from the
    state that `invoke` keeps. To line the model up with another, `input_routes` has a route for each input,
    and `output_order` the positions of the outputs to return. Otherwise both are the model's own.
    `feedback` has the positions of each output and input through which a sequence carries its state.
    """

    instance: Instance
    signature: str | None = None
    stream: bool = False
    input_routes: tuple[InputRoute, ...] | None = None
    output_order: tuple[int, ...] | None = None
    feedback: tuple[tuple[int, int], ...] = ()

    @property
    def model(self) -> Model:
        return self.instance.model

    @property
    def entry(self) -> Entry:
        return self.instance.entry(self.signature)

    def with_model(self, model: Model) -> "Runner":
        """Return a runner like this one, for a variant of the model that has the same inputs and outputs."""
        return replace(self, instance=self.instance.with_model(model))

    def taking(self, data: object) -> "Runner":
        """Return a runner like this one, with the feedback that `data` asks for."""
        return replace(self, feedback=feedback_for(self.entry, data))

    def bound(self, metric: Metric) -> Metric:
        """Return `metric` for this entry point. Unless it names an output, it skips those that are state."""
        results = sorted(set(range(len(self.entry.outputs))) - {output for output, _ in self.feedback})
        if metric.output is None and results and results[0] > 0:
            metric = copy.copy(metric)
            metric.output = results[0]
        bound = metric.for_model(self.model, self.signature)
        if self.output_order is not None and (head := bound._head) is not None:
            if head.position in self.output_order:
                bound._head = replace(head, position=self.output_order.index(head.position))
            elif metric.output is not None:
                raise ValueError(f"output {metric.output!r} cannot be scored, since only one model has it")
        return bound

    def open(self, data: object, **options: Any) -> Dataset:
        """Open `data` for this entry point. `options` are those of `open_for_entry`."""
        return open_for_entry(self.model, self.entry, data, **options)

    def run(self, batch: Batch) -> Arrays:
        """Return the outputs for one batch, with samples along axis 0."""
        return self.predict([batch])

    def predict(self, batches: Iterable[Batch]) -> Arrays:
        """Return the outputs for all the batches, joined."""
        return self.real_outputs(
            [self.instance.predict(self.core_batch(b), stream=self.stream) for b in batches]
        )

    def predict_sequences(self, batches: Iterable[Batch]) -> list[Arrays]:
        """Return the outputs for each sequence of the batches, with its frames along axis 0."""
        pieces: list[list[Arrays]] = []
        for batch in batches:
            assert batch.positions is not None
            raw = self.instance.predict(self.core_batch(batch))
            for rows in sequence_slices(batch):
                if batch.positions[rows.start] == 0:
                    pieces.append([])
                pieces[-1].append([output[rows] for output in raw])
        return list(map(self.real_outputs, pieces))

    def core_batch(self, batch: Batch) -> CoreBatch:
        """Return `batch` as this runner's instance takes it."""
        feedback = np.array(self.feedback, np.int64).reshape(-1, 2)
        return CoreBatch(self.entry.index, self.feed(batch), batch.start, batch.positions, feedback)

    def feed(self, batch: Batch) -> tuple[NDArray[Any], ...]:
        """Return the inputs of `batch` in this model's order, shapes and types."""
        if self.input_routes is None:
            return batch.inputs
        fed = []
        for route, tensor in zip(self.input_routes, self.entry.inputs, strict=True):
            values = batch.inputs[route.position]
            if route.read_for.shape != tensor.shape:
                values = values.reshape(len(values), *tensor.shape)
            fed.append(values.astype(np.float32 if per_tensor(tensor) else tensor.dtype, copy=False))
        return tuple(fed)

    def real_outputs(self, raw: Sequence[Arrays], *, ragged: bool = False) -> Arrays:
        """Join and dequantize what the core returned for each batch, and drop an output's batch axis of 1.

        With `ragged`, a free first axis is kept: it is a list, such as of boxes, that happens to hold one.
        """
        outputs = []
        for tensor, parts in zip(self.entry.outputs, zip(*raw, strict=True), strict=True):
            if len({part.shape[1:] for part in parts}) > 1:
                raise ValueError(
                    f"output {tensor.name!r} changes shape between samples; invoke them one by one"
                )
            real = real_values(parts[0] if len(parts) == 1 else np.concatenate(parts), tensor)
            is_list = ragged and (tensor.shape_signature or ())[:1] == (-1,)
            outputs.append(real[:, 0] if real.shape[1:2] == (1,) and not is_list else real)
        return self.selected(outputs)

    def selected(self, outputs: Sequence[Output]) -> list[Output]:
        """Given an item for each of the entry point's outputs, return those of `output_order`."""
        if self.output_order is None:
            return list(outputs)
        return [outputs[position] for position in self.output_order]


def feedback_for(entry: Entry, data: object) -> tuple[tuple[int, int], ...]:
    """Return the `Runner.feedback` that `data` asks of an entry point."""
    return entry.feedback(data.feedback) if isinstance(data, Sequences) else ()


def open_for_entry(
    model: Model,
    entry: Entry,
    data: object,
    *,
    stream: bool | None = None,
    inputs: Sequence[Tensor] | None = None,
    fed: Collection[int] | None = None,
    usage: Usage | None = None,
    **options: Any,
) -> Dataset:
    """Open `data` for an entry point, and warn if it keeps state that the caller has said nothing about.

    `inputs`, `usage` and `fed`, the positions of those that feedback fills, are the entry point's unless they
    are given. So are `input_names` and `masks` among the `options`, which are those of `open_data`.
    """
    if stream not in (None, True, False):
        raise TypeError(f"stream must be True, False or None, not {stream!r}")
    inputs = entry.inputs if inputs is None else inputs
    options = {"input_names": entry.input_names, "masks": entry.masks} | options
    options |= {
        "usage": NO_USAGE if entry.index else usage or usage_of(model),
        "class_count": class_count(entry),
    }
    if isinstance(data, Sequences):
        if stream:
            raise ValueError("stream=True makes one sequence of all the data; leave it out with Sequences")
        fed = [position for _, position in feedback_for(entry, data)] if fed is None else fed
        return SequenceDataset(data, inputs, fed, **options)
    dataset = open_data(data, inputs, **options)
    dataset.is_stream = bool(stream)
    if stream is None and dataset.count != 1 and count_state(model, entry.index):
        warn(
            "the model keeps state from call to call, but each sample starts from the initial state. If the "
            "samples are consecutive frames, give stream=True (--stream), or Sequences (--sequences) for "
            "several clips; if they are independent, give stream=False (--no-stream)"
        )
    return dataset

"""Feeds two paired models the same samples, and lines up what they return."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from requant._compare.pairing import Pairing
from requant._data import Batch, Dataset, open_data
from requant._interpreter import Interpreter, engine_of
from requant._model import Tensor
from requant._model.codes import per_tensor

Arrays = list[NDArray[Any]]
Output = TypeVar("Output")


@dataclass(frozen=True)
class Side:
    """An interpreter, and where its inputs and outputs stand in the order that both sides share.

    `inputs` has, for each of its own, the column of a batch and the tensor as which that was read. `outputs`
    has the position of each shared output among its own.
    """

    interpreter: Interpreter
    inputs: tuple[tuple[int, Tensor], ...]
    outputs: tuple[int, ...]

    def feed(self, batch: Batch) -> tuple[NDArray[Any], ...]:
        """Return the inputs of `batch` in this side's order, shapes and types."""
        fed = []
        for (column, read_as), tensor in zip(self.inputs, self.interpreter.model.inputs, strict=True):
            values = batch.inputs[column]
            if read_as.shape != tensor.shape:
                values = values.reshape(len(values), *tensor.shape)
            fed.append(values.astype(np.float32 if per_tensor(tensor) else tensor.dtype, copy=False))
        return tuple(fed)

    def shared(self, outputs: Sequence[Output]) -> list[Output]:
        """Return those of the model's outputs that the other side has too."""
        return [outputs[position] for position in self.outputs]

    def predict(self, batches: Iterable[Batch]) -> Arrays:
        """Return the real values of the shared outputs."""
        return self.shared(self.interpreter._predict(replace(b, inputs=self.feed(b)) for b in batches))


def make_sides(reference: Interpreter, candidate: Interpreter, pairing: Pairing) -> tuple[Side, Side]:
    """Return both sides. Batches have the reference's order, and are read as the stricter input would."""
    theirs, ours = reference.model.inputs, candidate.model.inputs
    read_as = [
        theirs[column] if ours[position].dtype.kind == "f" else ours[position]
        for column, position in enumerate(pairing.inputs)
    ]
    columns = sorted(range(len(read_as)), key=pairing.inputs.__getitem__)
    their_outputs, our_outputs = zip(*pairing.outputs, strict=True) if pairing.outputs else ((), ())
    return (
        Side(reference, tuple(enumerate(read_as)), their_outputs),
        Side(candidate, tuple((column, read_as[column]) for column in columns), our_outputs),
    )


def open_for(reference: Side, candidate: Side, data: object, **options: Any) -> Dataset:
    """Open `data` for both sides. A dict may use either model's names."""
    names = {
        name: side.inputs[position][0]
        for side in (candidate, reference)
        for name, position in engine_of(side.interpreter).entry().input_names.items()
    }
    return open_data(data, [tensor for _, tensor in reference.inputs], input_names=names, **options)

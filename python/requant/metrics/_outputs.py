"""What a model's output means: which one is scored, which operator makes it, and its classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._model import Graph, Model
from requant._model.operators import traits_of
from requant._runtime.entry import Entry

Output: TypeAlias = int | str | None  # a position among the outputs, or a signature's or tensor's name
POSTPROCESS = "TFLite_Detection_PostProcess"
_LINEAR = ("FULLY_CONNECTED", "CONV_2D", "TRANSPOSE_CONV", "BATCH_MATMUL", "ADD", "RESIZE_BILINEAR")


@dataclass(frozen=True)
class Head:
    """The output at `position`. `op` makes it, past any reshapes and conversions, or is None if unknown."""

    position: int = 0
    op: str | None = None

    def values(self, outputs: Sequence[NDArray[Any]]) -> NDArray[Any]:
        if self.position >= len(outputs):
            raise ValueError(f"there is no output {self.position} to score: the model has {len(outputs)}")
        return outputs[self.position]

    @property
    def threshold(self) -> float:
        """The value above which a lone score means class 1: a linear layer gives a logit."""
        return 0.0 if self.op in _LINEAR else 0.5

    def classes(self, outputs: Sequence[NDArray[Any]], *, maps: bool) -> NDArray[np.int64] | None:
        """Return the classes that the output plainly holds, or None. Equal top scores go to the lowest index.

        Without `maps`, only one class for each sample will do.
        """
        values = self.values(outputs)
        if values.size == 0 or self.op == POSTPROCESS:
            return None
        is_single = values.size == len(values)
        if self.op == "ARG_MAX" and (is_single or maps):
            return (values.ravel() if is_single else values).astype(np.int64)
        if is_single:
            return (values.ravel() > self.threshold).astype(np.int64) if self.op == "LOGISTIC" else None
        rows = score_rows(values)
        return None if rows is None else rows.argmax(axis=1)


def find_head(model: Model, signature: str | None, output: Output) -> Head:
    """Return the head that `output` names in an entry point of `model`."""
    entry = Entry(model, signature)
    if not entry.outputs:
        return Head()
    names = output_names(model, signature)
    position = names.get(output, -1) if isinstance(output, str) else output or 0
    if not 0 <= position < len(entry.outputs):
        raise ValueError(
            f"there is no output {output!r} to score: the model has {len(entry.outputs)}, named {list(names)}"
        )
    graph = Graph(entry.subgraph)
    index = entry.subgraph.outputs[position]
    for node in reversed(graph.nodes):
        if index in node.outputs:
            traits = traits_of(node)
            if not (traits.is_conversion or traits.is_reshape or node.op == "CAST") or not node.inputs:
                return Head(position, node.op)
            index = node.inputs[0]
    return Head(position)


def output_names(model: Model, signature: str | None) -> dict[str, int]:
    """Return the position of each of an entry point's outputs, by tensor and by signature name."""
    return Entry(model, signature).output_names


def score_rows(values: NDArray[Any]) -> NDArray[Any] | None:
    """Return `values` as [samples, classes], or None if a sample has more than one row."""
    if values.size == 0 or sum(size > 1 for size in values.shape[1:]) > 1:
        return None
    return values.reshape(len(values), -1)

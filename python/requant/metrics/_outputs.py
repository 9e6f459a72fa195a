"""What a model's output means: which one is scored, which operator makes it, and its classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._model import Model, Node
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
    if not isinstance(output, int | np.integer | str | None):
        raise TypeError(f"output must be a position or a name, not {output!r}")
    entry = Entry(model, signature)
    if not entry.outputs:
        return Head()
    names = entry.output_names
    position = names.get(output, -1) if isinstance(output, str) else output or 0
    if not 0 <= position < len(entry.outputs):
        raise ValueError(
            f"there is no output {output!r} to score: the model has {len(entry.outputs)}, named {list(names)}"
        )
    node, _ = _origin(entry, position)
    return Head(position, None if node is None else node.op)


def find_postprocess(entry: Entry) -> tuple[tuple[int, ...], int | None] | None:
    """Return the positions of a detector's boxes, classes, scores and count, and its number of classes."""
    origins = [_origin(entry, position) for position in range(len(entry.outputs))]
    positions = {index: position for position, (_, index) in enumerate(origins)}
    for node, _ in origins:
        if node and node.op == POSTPROCESS and len(node.outputs) == 4 and positions.keys() >= {*node.outputs}:
            return tuple(positions[index] for index in node.outputs), node.options.get("num_classes")
    return None


def _origin(entry: Entry, position: int) -> tuple[Node | None, int]:
    """Return the node that makes an output and the tensor that it writes, past reshapes and conversions."""
    index = entry.subgraph.outputs[position]
    for node in reversed(entry.subgraph.nodes):
        if index in node.outputs:
            traits = traits_of(node)
            if not (traits.is_conversion or traits.is_reshape or node.op == "CAST") or not node.inputs:
                return node, index
            index = node.inputs[0]
    return None, index


def class_count(entry: Entry) -> int | None:
    """Return how many classes an entry point scores, if its only output is one row of several values."""
    sizes = [size for size in entry.outputs[0].shape if size != 1] if len(entry.outputs) == 1 else []
    return sizes[0] if len(sizes) == 1 else None


def score_rows(values: NDArray[Any]) -> NDArray[Any] | None:
    """Return `values` as [samples, classes], or None if a sample has more than one row."""
    if values.size == 0 or sum(size > 1 for size in values.shape[1:]) > 1:
        return None
    return values.reshape(len(values), -1)

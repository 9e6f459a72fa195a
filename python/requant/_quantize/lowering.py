"""Rewrites the nodes that a target lacks even in float as others that it has, and that compute the same.

It works on the finished model, so the new tensors need no ranges: they are float, as the node was. A node
that has no such rewrite stays, and `vetting` then reports it.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._model import Builder, Graph, Model, Node, Subgraph, Tensor
from requant._model.extract import single_node
from requant._model.frozen import frozen_array
from requant._model.marshalling import has_placeholder_shapes
from requant._quantize.emit import Emitted
from requant._quantize.settings import FLOAT
from requant._quantize.support import computes_shapes, has_groups, has_kernel
from requant._runtime.instance import Instance

# Along each axis, these read their input at positions that do not depend on the other axes.
_RESAMPLINGS = "BROADCAST_TO MIRROR_PAD RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 TILE"
_WHOLE = 1e-3  # a position this near to an integer is one, but for rounding


def lowered(emitted: Emitted, runtime: str) -> Emitted:
    """Return `emitted` with what `runtime` lacks rewritten. Its tensors keep their indices."""
    writers = [_Writer(graph, runtime) for graph in emitted.model.subgraphs]
    if not any(writer.rewritten for writer in writers):
        return emitted
    return Emitted(
        replace(emitted.model, subgraphs=tuple(writer.result() for writer in writers)),
        {place: writers[place[0]].served.index(index) for place, index in emitted.nodes.items()},
        tuple(tuple(emitted.origins[n][i] for i in writer.served) for n, writer in enumerate(writers)),
        {
            (n, emitted.origins[n][i]): how
            for n, one in enumerate(writers)
            for i, how in one.rewritten.items()
        },
    )


class _Writer(Builder):
    """Copies a subgraph. `served` has each node's old index, and `rewritten` what old nodes became."""

    def __init__(self, subgraph: Subgraph, runtime: str) -> None:
        super().__init__()
        self._subgraph, self.tensors = subgraph, list(subgraph.tensors)
        self.served: list[int] = []
        self.rewritten: dict[int, str] = {}
        for node in subgraph.nodes:
            if node.op == "CONV_2D" and not has_groups(runtime) and self._ungroup(node):
                self.nodes.append(replace(node, index=len(self.nodes), version=None))
                self.rewritten[node.index] = "one group, whose weights are filled up with zeros"
            elif node.op == "RESHAPE" and (sizes := self._sizes_to_fix(node, runtime)):
                self._name = self.tensors[node.outputs[0]].name
                self.node("RESHAPE", [node.inputs[0], self._given(sizes, "int32")], node.outputs)
                self.rewritten[node.index] = "one to a constant shape"
            elif steps := self._rewrite(node, runtime):
                self.rewritten[node.index] = ", ".join(sorted({step.op for step in steps}))
            else:
                self.nodes.append(replace(node, index=len(self.nodes)))
            self.served += [node.index] * (len(self.nodes) - len(self.served))

    def result(self) -> Subgraph:
        return replace(self._subgraph, tensors=tuple(self.tensors), nodes=tuple(self.nodes))

    def _ungroup(self, node: Node) -> bool:
        """Spread a grouped convolution's weights over all the input's channels. Return whether it was one."""
        x, weights = (self.tensors[index] for index in node.inputs[:2])
        if not len(x.shape) == len(weights.shape) == 4 or not 0 < weights.shape[3] < x.shape[3]:
            return False
        graph, (channels, *_, depth) = Graph(self._subgraph), weights.shape
        source = graph.producers.get(weights.index)
        stored = self.tensors[source.inputs[0]] if source and source.op == "DEQUANTIZE" else weights
        if stored.data is None or any(len(graph.readers(t.index)) > 1 for t in (stored, weights)):
            return False
        groups = x.shape[3] // depth
        is_own = np.arange(x.shape[3]) // depth == np.arange(channels)[:, None] // (channels // groups)
        zeros = stored.quantization.zero_points.reshape(-1, 1, 1, 1) if stored.quantization else 0
        data = np.where(is_own[:, None, None], np.tile(stored.data, groups), zeros).astype(stored.data.dtype)
        self.tensors[weights.index] = replace(weights, shape=data.shape, shape_signature=None, data=None)
        self.tensors[stored.index] = replace(stored, shape=data.shape, data=frozen_array(data))
        return True

    def _sizes_to_fix(self, node: Node, runtime: str) -> tuple[int, ...]:
        """Converters compute a RESHAPE's shape for the sake of the batch size, for which -1 does as well."""
        given, y = node.inputs[1:], self.tensors[node.outputs[0]]
        if computes_shapes(runtime) or (given and given[0] >= 0 and self.tensors[given[0]].data is not None):
            return ()
        sizes = y.shape_signature or y.shape
        return (-1, *sizes[1:]) if sizes and min(sizes[1:], default=1) > 0 else ()

    def _rewrite(self, node: Node, runtime: str) -> list[Node]:
        """Append what stands for `node` and return it, if the target lacks the one and has the other."""
        if node.op not in _REWRITES or has_kernel(runtime, node.op, FLOAT):
            return []
        x, y = self.tensors[node.inputs[0]], self.tensors[node.outputs[0]]
        is_fixed = not any(-1 in (t.shape_signature or ())[1:] or 0 in t.shape for t in (x, y))
        if x.type != FLOAT or not is_fixed or has_placeholder_shapes(self._subgraph):
            return []
        first_node, first_tensor = len(self.nodes), len(self.tensors)
        self._name = y.name
        _REWRITES[node.op](self, node, x, y)
        steps = self.nodes[first_node:]
        if not steps or not all(has_kernel(runtime, step.op, FLOAT) for step in steps):
            del self.nodes[first_node:], self.tensors[first_tensor:]
            return []
        self.nodes[-1] = replace(self.nodes[-1], outputs=node.outputs)
        del self.tensors[-1]
        return steps

    def _step(self, op: str, inputs: list[int], shape: tuple[int, ...] | None = None, **options: Any) -> int:
        shape = self.tensors[inputs[0]].shape if shape is None else shape
        result = self.tensor(FLOAT, shape, name=f"{self._name}/{len(self.tensors)}")
        self.node(op, inputs, [result], **options)
        return result

    def _given(self, values: ArrayLike, type: str = FLOAT) -> int:
        return self.constant(values, type=type, name=f"{self._name}/{len(self.tensors)}")

    def _reshaped(self, x: int, shape: tuple[int, ...]) -> int:
        return self._step("RESHAPE", [x, self._given(shape, "int32")], shape)

    def _squeeze(self, node: Node, x: Tensor, y: Tensor) -> None:
        self._reshaped(x.index, y.shape)

    def _hard_swish(self, node: Node, x: Tensor, y: Tensor) -> None:
        gate = self._step("ADD", [x.index, self._given([3])], fused_activation_function="RELU6")
        self._step("MUL", [self._step("MUL", [gate, self._given([1 / 6])]), x.index])

    def _prelu(self, node: Node, x: Tensor, y: Tensor) -> None:
        above = self._step("RELU", [x.index])
        below = self._step("SUB", [x.index, above])
        self._step("ADD", [self._step("MUL", [below, node.inputs[1]], y.shape), above])

    def _resample(self, node: Node, x: Tensor, y: Tensor) -> None:
        if x.data is not None or any(self.tensors[index].data is None for index in node.inputs[1:]):
            return
        shape = (1,) * (len(y.shape) - len(x.shape)) + x.shape
        value = x.index if shape == x.shape else self._reshaped(x.index, shape)
        alone = Instance(single_node(Model((self._subgraph,)), node.index, {})[0], threads=1)
        for axis, ramp in enumerate(np.indices(shape, np.float32, sparse=True)):
            # Given each value's own position along an axis, the node returns the positions that it reads.
            given = np.broadcast_to(ramp, shape).reshape(x.shape).copy()
            (read,) = alone.invoke(0, (given,), keep_tensors=False)
            value = self._read_at(value, axis, np.moveaxis(read, axis, 0).reshape(y.shape[axis], -1)[:, 0])
        if value == x.index:
            self._reshaped(value, shape)

    def _read_at(self, x: int, axis: int, positions: NDArray[np.float32]) -> int:
        """Return `x` at these positions along an axis, interpolated linearly between its values."""
        given = self.tensors[x].shape

        def picked(indices: NDArray[np.float32]) -> int:
            shape = (*given[:axis], len(indices), *given[axis + 1 :])
            return self._step("GATHER", [x, self._given(indices, "int32")], shape, axis=axis)

        nearest = np.rint(positions)
        if np.abs(positions - nearest).max() < _WHOLE:
            return x if np.array_equal(nearest, range(given[axis])) else picked(nearest)
        before = np.floor(positions)
        low, high = picked(before), picked(np.minimum(before + 1, given[axis] - 1))
        fractions = self._given((positions - before).reshape(-1, *[1] * (len(given) - axis - 1)))
        return self._step("ADD", [self._step("MUL", [self._step("SUB", [high, low]), fractions]), low])


# Each appends the nodes that compute y from x, the last of which gives the result; or none, if it cannot.
_REWRITES: dict[str, Callable[[_Writer, Node, Tensor, Tensor], None]] = {
    "HARD_SWISH": _Writer._hard_swish,
    "PRELU": _Writer._prelu,
    "SQUEEZE": _Writer._squeeze,
    **dict.fromkeys(_RESAMPLINGS.split(), _Writer._resample),
}

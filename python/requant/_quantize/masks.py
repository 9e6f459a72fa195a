"""Finds the tensors that hold a mask: values that stand for "not there", and must stay out of any range.

Converters write -inf for a max pool's padding, and for the attention scores that a softmax is to ignore.
Infinity is a mask wherever it gets to. A finite value is one only where `masked_tensors` proves that.
"""

from typing import TypeAlias

import numpy as np

from requant._model import Tensor
from requant._model.view import called_subgraphs
from requant._quantize.source import Source

# A subgraph, and a tensor of it.
TensorPlace: TypeAlias = tuple[int, int]

_CONSUME_MASKS = frozenset({"SOFTMAX", "MAX_POOL_2D"})
_NEARLY_INFINITE = float(np.finfo(np.float32).max) / 2  # kernels clamp infinity to the greatest float


def mask_limits(source: Source) -> dict[TensorPlace, tuple[float, float]]:
    """Return a floor and a ceiling for each tensor that may hold a mask. Values at or beyond them are one."""
    masked = {(g.number, tensor.index) for g in source.graphs for tensor in g.tensors if _is_mask(tensor)}
    known = 0
    while len(masked) > known:  # a call carries masks to subgraphs on either side
        known = len(masked)
        for graph in source.graphs:
            for node in graph.nodes:
                reached = any((graph.number, index) in masked for index in node.inputs)
                for callee in (source.graphs[number] for number in called_subgraphs(node).values()):
                    if reached:
                        masked.update((callee.number, index) for index in callee.inputs)
                    reached |= any((callee.number, index) in masked for index in callee.outputs)
                if reached and node.op not in _CONSUME_MASKS:
                    masked.update((graph.number, index) for index in node.outputs)
    floors = dict.fromkeys(masked, -_NEARLY_INFINITE)
    floors |= {(g.number, index): floor for g in source.graphs for index, floor in g.masked.items()}
    return {place: (floor, _NEARLY_INFINITE) for place, floor in floors.items()}


def _is_mask(tensor: Tensor) -> bool:
    if tensor.data is None or tensor.type != "float32" or not tensor.data.size:
        return False
    return bool(max(-tensor.data.min(), tensor.data.max()) > _NEARLY_INFINITE)

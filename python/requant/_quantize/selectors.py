"""Finds the tensors and nodes that a key of `overrides` stands for."""

import operator
import re
from fnmatch import fnmatchcase
from typing import Any

from requant._model import Model, Node, Subgraph, Tensor


def select(model: Model | Subgraph, selector: Any) -> tuple[list[int], list[int]]:
    """Return the indices of the tensors and of the nodes that `selector` matches, perhaps none."""
    if isinstance(selector, Node):
        return [], [
            node.index for node in model.nodes if (node.op, node.outputs) == (selector.op, selector.outputs)
        ]
    if isinstance(selector, Tensor):
        return [t.index for t in model.tensors if (t.index, t.name) == (selector.index, selector.name)], []
    if isinstance(selector, str):
        return _select_by_text(model, selector)
    if isinstance(selector, bool) or not hasattr(selector, "__index__"):
        raise TypeError(
            f"a selector is a tensor's index or name, a glob, an operator or a node, not {selector!r}"
        )
    index = operator.index(selector)
    return [index] if 0 <= index < len(model.tensors) else [], []


def names_a_place(selector: Any) -> bool:
    """Whether a selector is an index, which means one in the first subgraph. Names hold in all of them."""
    return not isinstance(selector, str) or bool(re.fullmatch(r"(node|tensor):[0-9]+", selector))


def _select_by_text(model: Model | Subgraph, text: str) -> tuple[list[int], list[int]]:
    if nodes := [node.index for node in model.nodes if text in (node.op, f"node:{node.index}")]:
        return [], nodes
    # Names often hold brackets, so an exact name comes before a glob.
    if named := [tensor.index for tensor in model.tensors if tensor.name == text]:
        return named, []
    if re.fullmatch(r"tensor:[0-9]+", text):
        return select(model, int(text.removeprefix("tensor:")))
    return [tensor.index for tensor in model.tensors if fnmatchcase(tensor.name, text)], []

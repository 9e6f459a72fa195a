"""`Operands`: the sizes of a node's tensors, for formulas that must not fail on a malformed node."""

import math

from requant._model import Graph, Node, Tensor

OUTPUT = -1  # in place of an input's position, the first output


class Operands:
    """An operand or an axis that the node lacks has size 0. Saying what is wrong with it is lint's job."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self._graph, self.node = graph, node

    def type(self, position: int) -> str | None:
        found = self._tensor(position)
        return found.type if found else None

    def shape(self, position: int) -> tuple[int, ...]:
        found = self._tensor(position)
        return found.shape if found else (0,)

    def count(self, position: int) -> int:
        return math.prod(self.shape(position))

    def dim(self, position: int, axis: int) -> int:
        shape = self.shape(position)
        return shape[axis] if -len(shape) <= axis < len(shape) else 0

    def without(self, position: int, axis: int) -> int:
        """Return the number of values at one index of `axis`."""
        return self.count(position) // max(self.dim(position, axis), 1)

    def _tensor(self, position: int) -> Tensor | None:
        return self._graph.output(self.node) if position == OUTPUT else self._graph.input(self.node, position)

"""Where the operators that multiply by weights keep their operands."""

from typing import NamedTuple

from requant._model.graph import Node


class Layout(NamedTuple):
    """The positions of a layer's inputs; the rank of its weights, and their axis of output channels."""

    input: int
    weights: int
    bias: int
    rank: int
    axis: int

    def operands(self, node: Node) -> tuple[int, int, int]:
        """Return the tensors of the input, the weights and the bias, with -1 for any that `node` lacks."""

        def at(position: int) -> int:
            return node.inputs[position] if position < len(node.inputs) else -1

        return at(self.input), at(self.weights), at(self.bias)


LAYOUTS = {
    "CONV_2D": Layout(input=0, weights=1, bias=2, rank=4, axis=0),
    "DEPTHWISE_CONV_2D": Layout(input=0, weights=1, bias=2, rank=4, axis=3),
    "TRANSPOSE_CONV": Layout(input=2, weights=1, bias=3, rank=4, axis=0),
    "FULLY_CONNECTED": Layout(input=0, weights=1, bias=2, rank=2, axis=0),
}

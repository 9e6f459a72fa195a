"""`Graph`: a subgraph indexed by data flow, which says who writes and who reads each tensor.

Each index is built on first use, in time linear in the subgraph's size. Nothing here assumes that the graph
is valid, since lint uses it: a node may lack operands, or name a tensor that does not exist.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from requant._model.graph import Node, Subgraph, Tensor
from requant._model.operators import traits_of
from requant._model.options import subgraph_options


def called_subgraphs(node: Node) -> Mapping[str, int]:
    """Return the subgraphs that `node` runs, as WHILE and IF do, by the names of their options."""
    return subgraph_options(node.options)


class Graph:
    """A read-only view of `subgraph`. Tensors are known by their indices, and nodes are in running order."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph = subgraph
        self.tensors, self.nodes = subgraph.tensors, subgraph.nodes
        self.inputs, self.outputs = subgraph.inputs, subgraph.outputs

    def nodes_of(self, ops: Container[str]) -> Iterator[Node]:
        """Yield the nodes of the builtin operators `ops`."""
        return (node for node in self.nodes if node.op in ops and not node.is_custom)

    def at(self, indices: Iterable[int]) -> list[Tensor]:
        """Return the tensors of those indices that name one."""
        return [self.tensors[index] for index in indices if 0 <= index < len(self.tensors)]

    def input(self, node: Node, position: int = 0) -> Tensor | None:
        """Return an input of `node`, or None if it is omitted."""
        return next(iter(self.at(node.inputs[position : position + 1])), None)

    def output(self, node: Node) -> Tensor | None:
        """Return the first output of `node`, or None if it has none."""
        return next(iter(self.at(node.outputs[:1])), None)

    @cached_property
    def producers(self) -> Mapping[int, Node]:
        """The node that writes each computed tensor, in the order of writing. Of several, it is the last."""
        return {tensor.index: node for node in self.nodes for tensor in self.at(node.outputs)}

    def readers(self, index: int) -> Sequence[Node]:
        """Return the nodes that read a tensor, each once."""
        return self._readers.get(index, ())

    @cached_property
    def users(self) -> Mapping[int, Sequence[Node]]:
        """The nodes that read or write each tensor that any does, in the order of first use."""
        return self._nodes_by_tensor(lambda node: node.inputs + node.outputs)

    def is_constant(self, index: int) -> bool:
        """Whether a tensor's value is always the one in the file."""
        return index in self._constants

    @cached_property
    def callees(self) -> tuple[int, ...]:
        """The subgraphs that this one's nodes call, each once."""
        return tuple(dict.fromkeys(n for node in self.nodes for n in called_subgraphs(node).values()))

    @cached_property
    def varying(self) -> frozenset[int]:
        """The tensors that depend on state or on an input, if only on its shape."""
        return self._downstream(self.nodes)

    @cached_property
    def data_dependent(self) -> frozenset[int]:
        """The tensors that depend on state or on an input's values, and not on shapes and constants alone."""
        return self._downstream(node for node in self.nodes if not traits_of(node).reads_only_shape)

    @cached_property
    def _readers(self) -> Mapping[int, Sequence[Node]]:
        return self._nodes_by_tensor(lambda node: node.inputs)

    @cached_property
    def _constants(self) -> frozenset[int]:
        stored = (t.index for t in self.tensors if t.data is not None and not t.is_variable)
        return frozenset(stored).difference(self.producers, self.inputs)

    def _nodes_by_tensor(self, operands: Callable[[Node], Iterable[int]]) -> dict[int, list[Node]]:
        found: dict[int, list[Node]] = {}
        for node in self.nodes:
            for tensor in self.at(dict.fromkeys(operands(node))):
                found.setdefault(tensor.index, []).append(node)
        return found

    def _downstream(self, nodes: Iterable[Node]) -> frozenset[int]:
        """Follow inputs and state through `nodes`. One without inputs, such as VAR_HANDLE, yields state."""
        reached = {*self.inputs, *(tensor.index for tensor in self.tensors if tensor.is_variable)}
        for node in nodes:
            if not node.inputs or not reached.isdisjoint(node.inputs):
                reached.update(node.outputs)
        return frozenset(reached)

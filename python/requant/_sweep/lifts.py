"""The models that ``overrides={tensor: "float"}`` gives for many tensors, from a few passes of the quantizer.

An override changes only the nodes near its tensor. So one pass lifts many tensors that lie far apart, and
each connected set of changed nodes is then spliced, alone, into the model in which nothing is lifted.
A tensor whose changes meet those of another gets a pass of its own.
"""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from requant._base.groups import Groups
from requant._model import Model, Node, Tensor
from requant._quantize.emit import Emitted
from requant._quantize.plan import Plan
from requant._quantize.quantizer import Quantizer
from requant._sweep.tensors import holds_alike, overriding, selector_of

# A tensor that the quantizer added: the source node that it was added for, and its rank among those.
_Added: TypeAlias = tuple[int, int]

_GAP = 2  # the nodes between those that two tensors of one pass are expected to change


class Lifts:
    """For `tensors` of subgraph `number`, under the other `options`.

    None of them is lifted in `base`, which is the model of `plan` and its rounded `layers`.
    """

    def __init__(
        self, quantizer: Quantizer, options: Mapping[str, Any], number: int, tensors: Iterable[int]
    ) -> None:
        self._quantizer, self._options, self._number = quantizer, options, number
        self._source = quantizer.source.graphs[number]
        self._holders = {index: {node.index for node in self._source.holders([index])} for index in tensors}
        self.plan = quantizer.plan(**options)
        self.layers = quantizer.round_weights(self.plan)
        self._base = _Segments(self.plan, quantizer.emit(self.plan, self.layers))
        self.base = self._base.model
        # GPTQ changes every later layer, and an override by name reaches into other subgraphs.
        is_local = options.get("rounding", "nearest") == "nearest" and number == 0
        self._passes = self._far_apart() if is_local else {}
        self._patches: dict[int, tuple[_Segments, set[int]] | None] = {}

    def lifting(self, index: int) -> Model:
        """Return the model with one tensor lifted. It is only for measuring, as nodes are not renumbered."""
        if index in self._passes and index not in self._patches:
            self._patches |= self._separated(self._passes[index])
        if patch := self._patches.get(index):
            return self._spliced(*patch)
        return self._quantized([index]).model

    def _quantized(self, indices: Iterable[int]) -> "_Segments":
        lifts = {selector_of(self._source, index): "float" for index in indices}
        overrides = overriding(self._options.get("overrides"), lifts)
        plan = self._quantizer.plan(**{**self._options, "overrides": overrides})
        return _Segments(plan, self._quantizer.emit(plan, self._quantizer.round_weights(plan)))

    def _far_apart(self) -> dict[int, list[int]]:
        """Return the tensors that share a pass with each, by greedy colouring of their spans of nodes."""
        passes: list[list[int]] = []
        for index in sorted(filter(self._holders.get, self._holders), key=lambda i: min(self._holders[i])):
            start = min(self._holders[index])
            free = (one for one in passes if max(self._holders[one[-1]]) + _GAP < start)
            if chosen := next(free, None):
                chosen.append(index)
            else:
                passes.append([index])
        return {index: one for one in passes if len(one) > 1 for index in one}

    def _separated(self, indices: list[int]) -> dict[int, tuple["_Segments", set[int]] | None]:
        """Return one pass, with the source nodes that each tensor changes in it. None if that is unclear."""
        lifted, source = self._quantized(indices), self._source
        changed = {node.index for node in source.nodes if not lifted.agrees(self._base, node.index)}
        groups: Groups[int] = Groups()
        for index in {index for number in changed for index in source.float_operands(source.nodes[number])}:
            groups.join(changed.intersection(user.index for user in source.users[index]))
        for index in indices:
            groups.join(self._holders[index])
        regions = {index: set(groups[min(self._holders[index])]) for index in indices}
        if changed.difference(*regions.values()):  # by a tensor that cannot be told
            return dict.fromkeys(indices)
        firsts = [min(region) for region in regions.values()]
        return {i: (lifted, nodes) if firsts.count(min(nodes)) == 1 else None for i, nodes in regions.items()}

    def _spliced(self, lifted: "_Segments", region: Container[int]) -> Model:
        graph = self.base.subgraphs[0]
        tensors, nodes = list(graph.tensors[: len(self._source.tensors)]), list[Node]()
        moved: dict[_Added, int] = {}
        for origin, source_node in enumerate(self._source.nodes):
            side = lifted if origin in region else self._base
            if side is lifted:
                for index in self._source.float_operands(source_node):
                    tensors[index] = lifted.model.tensors[index]
            for tensor in side.added[origin]:
                moved[side.identities[tensor.index]] = len(tensors)
                tensors.append(_moved(tensor, len(tensors)))
            nodes += (side.renumbered(node, moved) for node in side.nodes[origin])
        first = replace(graph, tensors=tuple(tensors), nodes=tuple(nodes))
        return replace(self.base, subgraphs=(first, *self.base.subgraphs[1:]))


class _Segments:
    """A quantized model's first subgraph, cut into the nodes and new tensors that serve each source node."""

    def __init__(self, plan: Plan, emitted: Emitted) -> None:
        self.model = model = emitted.model
        source = plan.source.graphs[0]
        self.nodes: list[list[Node]] = [[] for _ in source.nodes]
        self.added: list[list[Tensor]] = [[] for _ in source.nodes]
        self.identities: dict[int, _Added] = {}
        for node, origin in zip(model.nodes, emitted.origins[0], strict=True):
            self.nodes[origin].append(node)
        for origin, nodes in enumerate(self.nodes):
            used = {index for node in nodes for index in node.inputs + node.outputs}
            for index in sorted(i for i in used if i >= len(source.tensors) and i not in self.identities):
                self.identities[index] = origin, len(self.added[origin])
                self.added[origin].append(model.tensors[index])

    def agrees(self, other: "_Segments", origin: int) -> bool:
        """Whether both compute a source node alike."""
        if len(self.nodes[origin]) != len(other.nodes[origin]):
            return False
        for ours, theirs in zip(self.nodes[origin], other.nodes[origin], strict=True):
            if (ours.op, len(ours.inputs)) != (theirs.op, len(theirs.inputs)):
                return False
            for a, b in zip(ours.inputs + ours.outputs, theirs.inputs + theirs.outputs, strict=True):
                if self.identities.get(a, a) != other.identities.get(b, b):
                    return False
                if a >= 0 and not holds_alike(self.model.tensors[a], other.model.tensors[b]):
                    return False
        return True

    def renumbered(self, node: Node, moved: Mapping[_Added, int]) -> Node:
        """Return one of the nodes, for a model in which the new tensors have `moved` to other indices."""
        if self.identities.keys().isdisjoint(node.inputs + node.outputs):
            return node
        inputs, outputs = (
            tuple(moved[self.identities[i]] if i in self.identities else i for i in indices)
            for indices in (node.inputs, node.outputs)
        )
        return replace(node, inputs=inputs, outputs=outputs)


def _moved(tensor: Tensor, index: int) -> Tensor:
    """A name that would have clashed ends in the tensor's index."""
    stem = tensor.name.removesuffix(f"_{tensor.index}")
    return replace(tensor, index=index, name=stem if stem == tensor.name else f"{stem}_{index}")

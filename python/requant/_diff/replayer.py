"""Replays a model node by node, each on the inputs that it had on the device, so that no error spreads."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError, UnsupportedError
from requant._diff.checksum import checksum
from requant._diff.dump import Dump, Values
from requant._diff.gap import gap_in
from requant._interpreter import Interpreter
from requant._model import Model, Node
from requant._model.extract import single_node
from requant._model.operators import traits_of
from requant._model.qarray import QArray
from requant._model.view import Graph, called_subgraphs
from requant._targets.backend import Backend
from requant._targets.registry import Target


class ReplayedNode(NamedTuple):
    """One node's operands and results in a replay. `obstacle` says why it was not replayed."""

    node: Node
    inputs: Values
    outputs: Values
    obstacle: str | None = None


class Replayer:
    """One target's answer for each node of one call.

    The model is run whole first. That run answers for every node whose inputs were the same on the device,
    which is fast, and keeps what an offloaded partition carries from node to node. Other nodes are run alone.
    """

    def __init__(self, model: Model, inputs: Sequence[NDArray[Any]], target: Target) -> None:
        self._model, self._target = model, target
        self._varying = Graph(model.subgraphs[0]).varying
        self._given: Values = {
            tensor.index: tensor.data for tensor in model.tensors if tensor.data is not None
        }
        self._given.update(zip(model.subgraphs[0].inputs, inputs, strict=True))
        self._callees_keep_state = _callees_use_resources(model)
        self.whole: Values = {}
        self.offloaded: Sequence[bool] | None = None
        try:
            interpreter = Interpreter(model, target)
            trace = interpreter.trace(*inputs)
        except ValueError as error:
            if isinstance(error, ModelError) and not isinstance(error, UnsupportedError):
                raise
            return  # the other nodes can still be run alone
        self.whole = {index: x.codes if isinstance(x, QArray) else x for index, x in trace.items()}
        if isinstance(target, Backend):
            self.offloaded = interpreter.offload["offloaded"].tolist()

    def unwritten(self, device: Values) -> list[int]:
        """Return the dumped tensors that the runtime evidently folded away, and so never wrote.

        XNNPACK does that to dequantized weights. What a dump has for them is stale, and mostly differs.
        """
        folded = (device.keys() & self.whole.keys()) - self._varying - self._given.keys()
        return [index for index in sorted(folded) if _mostly_differ(device[index], self.whole[index])]

    def replay(self, dump: Dump) -> Iterator[ReplayedNode]:
        """Replay the nodes in order. A tensor that `dump` lacks has the value that the replay gave it.

        Where only a checksum differs, the device's values are unknown. Nodes that depend on them cannot be
        judged, until a checksum agrees again.
        """
        own = dict(self._given)
        known = ChainMap(dump.values, own)
        unknown = {index: index for index in own if _checksum_differs(dump, index, own[index])}
        for node in self._model.nodes:
            inputs = {index: known[index] for index in node.inputs if index in known}
            replayed = self._replay_node(node, inputs)
            own.update(replayed.outputs)
            origin = next((unknown[index] for index in node.inputs if index in unknown), None)
            if origin is None:
                unknown |= {
                    i: i for i, values in replayed.outputs.items() if _checksum_differs(dump, i, values)
                }
            else:
                gaps = {index: gap_in(dump, index, values, 0) for index, values in replayed.outputs.items()}
                unsure = [index for index, gap in gaps.items() if gap is None or gap.differing]
                unknown |= {index: origin for index in unsure if index not in dump.values}
                if unsure:
                    obstacle = f"it depends on tensor {origin}, of which only a differing checksum is known"
                    replayed = replayed._replace(obstacle=obstacle)
            yield replayed

    def _replay_node(self, node: Node, inputs: Values) -> ReplayedNode:
        results = {index: self.whole[index] for index in node.outputs if index in self.whole}
        if traits_of(node).uses_resources or (called_subgraphs(node) and self._callees_keep_state):
            return ReplayedNode(node, inputs, results, "it depends on state that a dump does not show")
        operands = (self._model.tensors[index] for index in node.inputs if index >= 0)
        needed = [tensor for tensor in operands if tensor.data is None and not tensor.is_variable]
        if missing := [tensor.index for tensor in needed if tensor.index not in inputs]:
            return ReplayedNode(node, inputs, {}, f"its input, tensor {missing[0]}, is unknown")
        if results and all(_same(inputs[tensor.index], self.whole.get(tensor.index)) for tensor in needed):
            return ReplayedNode(node, inputs, results)
        try:
            return ReplayedNode(node, inputs, self._run_alone(node, inputs))
        except ValueError as error:
            return ReplayedNode(node, inputs, {}, " ".join(str(error).split()))

    def _run_alone(self, node: Node, inputs: Mapping[int, NDArray[Any]]) -> Values:
        alone, fed = single_node(self._model, node.index, inputs, self._varying)
        target = self._target
        if isinstance(target, Backend):
            on_cpu = self.offloaded is not None and not self.offloaded[node.index]
            target = target._cpu_target if on_cpu else target._for_single_node()
        outputs = Interpreter(alone, target).invoke(*(inputs[index] for index in fed))
        return dict(zip(node.outputs, outputs, strict=True))


def keeps_state(model: Model, node: Node) -> bool:
    """Return whether a node's result may depend on earlier calls."""
    if any(model.tensors[index].is_variable for index in node.inputs if index >= 0):
        return True
    return traits_of(node).uses_resources or bool(called_subgraphs(node) and _callees_use_resources(model))


def _callees_use_resources(model: Model) -> bool:
    return any(traits_of(node).uses_resources for graph in model.subgraphs[1:] for node in graph.nodes)


def _checksum_differs(dump: Dump, index: int, values: NDArray[Any]) -> bool:
    return index in dump.checksums and checksum(values) not in dump.checksums[index]


def _same(a: NDArray[Any], b: NDArray[Any] | None) -> bool:
    return b is not None and np.array_equal(a, b)


def _mostly_differ(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return bool(2 * np.count_nonzero(~np.isclose(a, b)) > np.count_nonzero((a != 0) | (b != 0)))

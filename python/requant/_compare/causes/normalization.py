"""Suspects among normalizations, such as LayerNorm, which converters spell out in a dozen small nodes.

Squaring doubles the bits that a range needs, and the reciprocal root magnifies the error of the smallest
variances. So the nodes fail together, and are judged together.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from requant._base.wording import mention
from requant._compare.causes.constants import reference_constants
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics, decibels
from requant._compare.suspect import NORMALIZATION, Suspect
from requant._model import Graph, Node
from requant._model.codes import per_tensor
from requant._model.operators import traits_of

_WHOLE = ("INSTANCE_NORM", "L2_NORMALIZATION", "RMS_NORM")
_ROOTS = ("RSQRT", "SQRT")
_ARITHMETIC = ("ADD", "SUB", "MUL", "DIV", "NEG", "MEAN", "SUM", "SQUARE", "SQUARED_DIFFERENCE", *_ROOTS)
_MOST_BEFORE_ROOT = 8  # nodes from the square on
_HEALTHY_DB = 30  # of a node's own error


class Normalization(NamedTuple):
    """The tensor that is normalized, and the nodes that do it, in running order."""

    source: int
    nodes: list[Node]

    @property
    def tensors(self) -> list[int]:
        """All that its nodes compute. The last is the result."""
        return [index for node in self.nodes for index in node.outputs]


def normalizations(graph: Graph) -> Iterator[Normalization]:
    """Yield each whole operator, and each root of a mean of squares with the arithmetic around it."""
    for node in graph.nodes_of((*_WHOLE, *_ROOTS)):
        if node.op in _WHOLE:
            yield Normalization(node.inputs[0], [node])
        elif (source := _squared(graph, node)) is not None:
            yield Normalization(source, _computed_from(graph, source))


def normalization_suspects(
    pairing: Pairing, statistics: Mapping[int, Statistics], found: list[Normalization]
) -> Iterator[Suspect]:
    """Yield those of the normalizations `found` that are quantized, and have a noisy node."""
    tensors = pairing.candidate.model.tensors
    for normalization in found:
        local = {
            index: float(decibels(totals.local_signal.sum(), totals.local_noise.sum()))
            for index in normalization.tensors
            if (totals := statistics.get(index)) and per_tensor(tensors[index])
        }
        if local and local[worst := min(local, key=local.__getitem__)] < _HEALTHY_DB:
            first, last = normalization.nodes[0].index, normalization.nodes[-1].index
            node = next(node for node in normalization.nodes if worst in node.outputs)
            evidence = (
                f"the normalization of {mention(tensors[normalization.source])}, in nodes {first} to {last}, "
                f"is computed in {tensors[worst].type}: node {node.index} ({node.op}) has a local SQNR of "
                f"{local[worst]:.1f} dB."
            )
            held = (normalization.source, *normalization.tensors[:-1])
            constants = reference_constants(pairing, normalization.nodes)
            yield Suspect(NORMALIZATION, worst, node.index, evidence, held=held, constants=constants)


def _is_arithmetic(node: Node) -> bool:
    traits = traits_of(node)
    return node.op in _ARITHMETIC or traits.is_reshape or traits.is_conversion


def _variables(graph: Graph, node: Node) -> list[int]:
    return list(dict.fromkeys(index for index in node.inputs if index in graph.data_dependent))


def _squared(graph: Graph, root: Node) -> int | None:
    """Return the tensor whose mean square or variance `root` reads, if it reads one."""
    node, is_averaged = root, False
    for _ in range(_MOST_BEFORE_ROOT):
        sources = _variables(graph, node)
        if len(sources) != 1 or sources[0] not in graph.producers:
            return None
        if not _is_arithmetic(node := graph.producers[sources[0]]):
            return None
        is_averaged |= node.op in ("MEAN", "SUM")
        is_square = node.op in ("SQUARE", "SQUARED_DIFFERENCE") or (
            node.op == "MUL" and len(set(node.inputs)) == 1
        )
        if is_square and is_averaged:
            centring = graph.producers.get(node.inputs[0])
            is_centred = (
                centring is not None and centring.op == "SUB" and len(_variables(graph, centring)) == 2
            )
            return centring.inputs[0] if centring and is_centred else node.inputs[0]
    return None


def _computed_from(graph: Graph, source: int) -> list[Node]:
    """Return the arithmetic that depends on `source` alone, up to the first result that others read."""
    known, nodes, is_rooted = {source}, [], False
    start = graph.producers[source].index + 1 if source in graph.producers else 0
    for node in graph.nodes[start:]:
        sources = _variables(graph, node)
        if sources and known.issuperset(sources) and _is_arithmetic(node):
            nodes.append(node)
            known.update(node.outputs)
            is_rooted |= node.op in _ROOTS
        elif is_rooted and not known.isdisjoint(set(sources) - {source}):
            break
    return nodes

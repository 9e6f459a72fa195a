"""Finds the nodes whose values do not survive rounding: at poles, in masks, and in transformers' norms.

Nodes that are to stay in float come with the reason that the user is given.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from requant._base.groups import Groups
from requant._model import Node
from requant._model.operators import traits_of
from requant._quantize.source import SourceGraph
from requant._quantize.values import Values

Held: TypeAlias = Iterator[tuple[Node, str]]

# Scores this many times further below zero than any is above it come from a mask.
_MASK_RATIO = 1000
# Beyond this, 98% of a tensor's values have fewer than 32 codes. For normal values it is about 2.
_MAX_STRETCH = 8
_TAKE_THE_GREATEST = ("MAX_POOL_2D", "REDUCE_MAX")
_REDUCTIONS = ("MEAN", "SUM")
_AFFINE = ("ADD", "SUB", "MUL", "MAXIMUM")
_ARITHMETIC = (*_AFFINE, "DIV", "SQRT", "RSQRT", "SQUARED_DIFFERENCE")


def fragile_nodes(values: Values) -> Held:
    """Yield the nodes that are best left in float. Of several reasons for one node, the best comes first."""
    source = values.source
    yield from _masking(source)
    yield from _normalizing(source)
    for node in source.nodes:
        yield from _feeding(values, node)


def outlying_nodes(values: Values) -> list[Node]:
    """Return the nodes of a transformer that hold a tensor whose outliers leave few codes for the rest.

    Those outliers carry signal, so they cannot be clipped. In other networks they can, by `ranges`.
    """
    source = values.source
    if not any(source.nodes_of(("BATCH_MATMUL",))) or not any(_normalizing(source)):
        return []
    products = (node for node in source.nodes if traits_of(node).layout or node.op == "BATCH_MATMUL")
    operands = {index for node in products for index in (*_varying_inputs(source, node), *node.outputs)}
    return source.holders([index for index in sorted(operands) if values.stretch(index) > _MAX_STRETCH])


def _masking(source: SourceGraph) -> Held:
    """Padding for a maximum can saturate at the least code. Any other mask must outweigh the scores."""
    masked = [index for index in source.masked if not source.is_constant(index)]
    groups: Groups[int] = Groups()
    for index in masked:
        groups.join(node.index for node in source.users.get(index, ()))
    for first in {groups[node.index][0] for index in masked for node in source.users.get(index, ())}:
        nodes = [source.nodes[index] for index in groups[first]]
        if not all(traits_of(node).passes_codes or node.op in _TAKE_THE_GREATEST for node in nodes):
            yield from ((node, "handles masked scores") for node in nodes)


def _feeding(values: Values, node: Node) -> Held:
    """Hold a node's last input in float if rounding it would give infinity, or wipe it out."""
    source = values.source
    if not (traits_of(node).has_pole or node.op in ("SOFTMAX", "SIN", "COS")):
        return
    held = [node.inputs[-1]]
    producer = source.producers.get(held[0])
    if (
        not source.is_float(held[0])
        or source.is_constant(held[0])
        or not (producer or held[0] in source.inputs)
    ):
        return
    low, high = values.extremes(held[0])
    if node.op == "SOFTMAX":
        is_fragile, cause = -low > _MASK_RATIO * max(high, 1), "masked scores"
    elif node.op in ("SIN", "COS"):
        # A position's angle grows past any calibrated range, and matters to a small fraction of a turn.
        is_fragile, cause = _follows_integers(source, held[0]), "angles of positions"
    else:
        # int16 does no better, as its kernels interpolate between 256 steps on each side of zero.
        is_fragile, cause = low <= high / 255 and high >= low / 255, "values too close to zero"
        # In x / sqrt(v + epsilon), rounding the root's input would lose the epsilon.
        if producer and producer.op in ("SQRT", "POW"):
            held.append(producer.inputs[0])
    if is_fragile:
        yield from ((holder, f"{node.op} reads {cause}") for holder in source.holders(held))


def _follows_integers(source: SourceGraph, index: int) -> bool:
    origin = _origin(source, index, lambda node: node.op == "BATCH_MATMUL" or _is_affine(source, node))
    return origin is not None and origin.op == "CAST"


def _normalizing(source: SourceGraph) -> Held:
    """Find LayerNorm, RMSNorm and their kin, which converters write as x * rsqrt(mean(x * x) + epsilon).

    Squares have twice the dynamic range of their roots, so most of them round to 0. And the residual stream
    that such a norm reads has a few channels that are a hundred times larger than the rest.
    """
    nodes: dict[int, Node] = {}
    normalized = []
    for root in source.nodes_of(("RSQRT", "SQRT")):
        variance = _origin(source, root.inputs[0])
        square = _origin(source, variance.inputs[0]) if variance and variance.op in _REDUCTIONS else None
        if variance is None or square is None or not _is_square(square):
            continue
        centring = square if square.op == "SQUARED_DIFFERENCE" else _origin(source, square.inputs[0])
        mean = _origin(source, centring.inputs[-1]) if centring else None
        reductions = [variance, mean] if mean and mean.op in _REDUCTIONS else [variance]
        normalized.append((reductions[-1] if reductions[-1] is not variance else square).inputs[0])
        nodes |= {node.index: node for node in (square, *_applying(source, reductions))}
    yield from ((node, "normalizes, which integers do poorly") for node in nodes.values())

    for norm in source.nodes_of(("STABLEHLO_COMPOSITE",)):
        if str(norm.options["name"]).endswith("_norm"):
            normalized += norm.inputs[:1]
    while normalized:
        node = source.producers.get(normalized.pop())
        if node and node.index not in nodes and (node.op == "ADD" or _is_affine(source, node)):
            nodes[node.index] = node
            normalized += node.inputs
            yield node, "feeds a norm, whose input may have outliers"


def _applying(source: SourceGraph, reductions: list[Node]) -> Iterator[Node]:
    """Yield `reductions`, the nodes that compute with their results, and the norm's gain and offset."""
    statistics = {index for node in reductions for index in node.outputs}
    pending, seen = list(reductions), {node.index for node in reductions}
    while pending:
        pending.sort(key=lambda node: -node.index)  # running order, so that a node's inputs are settled
        yield (node := pending.pop())
        if statistics.issuperset(_varying_inputs(source, node)):
            statistics.update(node.outputs)
        for index in node.outputs:
            for reader in source.readers(index):
                if index in statistics:
                    belongs = reader.op in _ARITHMETIC or traits_of(reader).passes_codes is not None
                else:
                    belongs = reader.op in _AFFINE and _is_affine(source, reader)
                if belongs and reader.index not in seen:
                    seen.add(reader.index)
                    pending.append(reader)


def _origin(source: SourceGraph, index: int, passes: Callable[[Node], bool] | None = None) -> Node | None:
    """Return the node that computes a tensor, looking back through those that reshape, scale or shift it."""
    while (node := source.producers.get(index)) and (passes(node) if passes else _is_affine(source, node)):
        if not (inputs := _varying_inputs(source, node)):
            break
        index = inputs[0]
    return node


def _is_affine(source: SourceGraph, node: Node) -> bool:
    """Whether a node only moves one tensor, or combines it with a constant."""
    inputs = _varying_inputs(source, node)
    if node.op in _AFFINE:
        return len(inputs) == 1
    return traits_of(node).passes_codes is not None and len(set(inputs)) == 1 and "POOL" not in node.op


def _is_square(node: Node) -> bool:
    return node.op in ("SQUARED_DIFFERENCE", "POW") or (node.op == "MUL" and len(set(node.inputs)) == 1)


def _varying_inputs(source: SourceGraph, node: Node) -> list[int]:
    return [index for index in node.inputs if source.is_float(index) and not source.is_constant(index)]

"""Recognises tensors that were read after the runtime had reused their memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import ModelError
from requant._base.wording import mention
from requant._diff.checksum import checksum
from requant._diff.dump import Dump, Values
from requant._diff.gap import ROUNDING, Gap, gap_between, gap_in
from requant._diff.result import Difference
from requant._footprint.arena import Arena, tensor_bytes
from requant._model import Model
from requant._model.operators import traits_of

_BLOCK = 16  # every runtime aligns its tensors to this many bytes, or a multiple
_LARGEST_ARENA = 1 << 26  # more than any microcontroller has
_FEWEST_OVERWRITTEN = 3  # values; fewer are more likely a fault, or noise on the line
_TELLING = 6  # a block with fewer different bytes may recur by chance


def reused_memory(
    model: Model,
    gaps: Sequence[Gap | None],
    whole: Values,
    dump: Dump,
    tolerance: float,
    difference: Difference,
) -> Difference | None:
    """Return `difference` as the effect of reused memory, if the dump shows that it is.

    `gaps` has each node's distance from its replay, and `whole` the tensors of the target's own run.
    """
    index = difference.tensor
    if index is None or index not in whole or difference.cause == "different-constant":
        return None
    start = 0 if difference.node is None else difference.node + 1
    evidence = (
        _right_all_the_same(model, gaps, whole, dump.values, tolerance, difference)
        or _holds_a_later_tensor(model, whole, dump.values, index, start)
        or _as_the_arena_is_left(model, whole, dump, tolerance, index)
    )
    if evidence is None:
        return None
    count = difference.differing
    how = "the checksum differs" if count is None else f"{count} of {difference.size} values differ"
    return replace(
        difference,
        cause="reused-memory",
        message=f"In {mention(model.tensors[index])}, {how}. But {evidence} reused its memory, and it was "
        "overwritten before the dump.",
        remedy="Dump each tensor right after its node, or have the interpreter preserve all tensors.",
        severity="warning",
    )


def _right_all_the_same(
    model: Model,
    gaps: Sequence[Gap | None],
    whole: Values,
    device: Values,
    tolerance: float,
    first: Difference,
) -> str | None:
    """A later node has the right result, which its dumped inputs are far from giving: it never read those."""
    if first.differing is not None and first.differing < min(_FEWEST_OVERWRITTEN, max(first.size, 2)):
        return None
    start = first.node or 0
    for node, gap in zip(model.nodes[start:], gaps[start:], strict=True):
        if gap and gap.tensor in whole and gap.tensor in device and 4 * gap.differing > gap.size:
            dumped = device[gap.tensor]
            is_gross = gap.largest > ROUNDING or dumped.dtype.kind == "f"
            is_right = not gap_between(gap.tensor, whole[gap.tensor], dumped, tolerance).differing
            if is_gross and is_right and len(np.unique(dumped)) > 1:
                return (
                    f"node {node.index} ({node.op}) has the right result, which its dumped inputs do not "
                    "give. So the runtime had"
                )
    return None


def _holds_a_later_tensor(model: Model, whole: Values, device: Values, index: int, start: int) -> str | None:
    """Much of what differs is, byte for byte, a tensor that is computed later, by whatever arithmetic."""
    if index not in device:
        return None
    foreign = _blocks(device[index]) - _blocks(whole[index])
    telling = {block for block in foreign if len(set(block)) >= _TELLING}
    found: dict[int, set[bytes]] = {}
    for later in _unrelated(model, index, start):
        versions = (_blocks(values[later]) for values in (device, whole) if later in values)
        found[later] = telling & set().union(*versions)
    if not telling or 4 * len(set().union(*found.values())) < len(telling):
        return None
    most = max(found, key=lambda later: len(found[later]))
    return f"it holds the bytes of tensor {most}, which is computed later. So the runtime had"


def _blocks(values: NDArray[Any]) -> set[bytes]:
    raw = values.tobytes()
    return {raw[at : at + _BLOCK] for at in range(0, len(raw) - _BLOCK + 1, _BLOCK)}


def _unrelated(model: Model, index: int, start: int) -> Iterator[int]:
    """Yield the results from node `start` on, but for those that may be copies of tensor `index`."""
    copies = {index}
    for node in model.nodes[start:]:
        if traits_of(node).layout is None and not copies.isdisjoint(node.inputs):
            copies.update(node.outputs)
        else:
            yield from node.outputs


def _as_the_arena_is_left(
    model: Model, whole: Values, dump: Dump, tolerance: float, index: int
) -> str | None:
    """Checksums show no bytes, so TFLite Micro's plan is played through."""
    try:
        plan = Arena(model)
    except ModelError:
        return None
    offsets = plan.offsets
    order = [*model.subgraphs[0].inputs, *(output for node in model.nodes for output in node.outputs)]
    order = [t for t in order if t in whole and whole[t].nbytes == tensor_bytes(model.tensors[t])]
    if plan.size > _LARGEST_ARENA or index not in order or index not in offsets:
        return None
    spans = {t: slice(offsets[t], offsets[t] + whole[t].nbytes) for t in order if t in offsets}
    arena = np.zeros(max(span.stop for span in spans.values()), np.uint8)
    for tensor, span in spans.items():
        arena[span] = np.frombuffer(whole[tensor].tobytes(), np.uint8)
    overwritten = {t for t, span in spans.items() if arena[span].tobytes() != whole[t].tobytes()}
    if index not in overwritten:
        return None
    left = arena[spans[index]]
    dumped = dump.values[index].tobytes() if index in dump.values else None
    if dumped == left.tobytes() or checksum(left) in dump.checksums.get(index, ()):
        return "that is what TFLite Micro's arena holds there after a faultless call. So the runtime had"
    # Scratch memory spoils the exact bytes, but not which tensors outlast the call.
    gaps = {t: gap for t in spans if (gap := gap_in(dump, t, whole[t], tolerance))}
    differing = {tensor for tensor, gap in gaps.items() if gap.differing}
    is_alike = differing == overwritten & gaps.keys() and min(len(differing), len(gaps) - len(differing)) > 1
    if is_alike and index in dump.checksums:
        return "just those tensors differ that TFLite Micro overwrites. So the runtime had most likely"
    return None

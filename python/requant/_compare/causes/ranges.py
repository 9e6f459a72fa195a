"""Suspects among the ranges of activations: too narrow, too wide, or spent on a few channels or on masks.

The rules count lost bits. Healthy tensors lose one or two to uneven channels and to rare peaks.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.groups import Groups
from requant._base.wording import mention
from requant._compare.causes.constants import reference_constants
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics
from requant._compare.suspect import CLIPPING, JOIN, MASKED, OUTLIER, TOO_WIDE, Operand, Suspect
from requant._model import Graph, Tensor
from requant._model.codes import per_tensor, real_range
from requant._model.operators import traits_of

_UNEVEN = 8  # three bits: of the widest channel, or the widest part of a join, to a typical one
_UNUSED = 4  # two bits: of the range to what the data uses of it
_ABSURD = 16  # bits: after a range that is spent on masks, one that wastes so many has inherited them


def range_suspects(
    pairing: Pairing, statistics: Mapping[int, Statistics], masked: list[int], uneven: Container[int]
) -> Iterator[Suspect]:
    """Yield the suspects in running order.

    `masked` are the tensors that hold masked values. Those in `uneven` are so by nature, as squares are.
    """
    ranges = _Ranges(pairing, statistics)
    is_after_masks = False
    for group in ranges.groups():
        suspect = ranges.spent_on_masks(group, masked) or ranges.inspect(group)
        if suspect and suspect.cause == TOO_WIDE and is_after_masks and suspect.extent > _ABSURD:
            suspect = replace(suspect, cause=MASKED)
        is_after_masks |= bool(suspect and suspect.cause == MASKED)
        if suspect and not (suspect.cause == OUTLIER and suspect.tensor in uneven):
            yield suspect


def _misfit(tensor: Tensor, totals: Statistics) -> str:
    least, greatest = real_range(tensor)
    low, high = totals.reference_min.min(), totals.reference_max.max()
    return (
        f"{mention(tensor)} holds {least:.4g} to {greatest:.4g}, but the data spans {low:.4g} to {high:.4g}"
    )


class _Ranges:
    """Inspects activations by group: the tensors that nodes such as RESHAPE and pools tie to one scale."""

    def __init__(self, pairing: Pairing, statistics: Mapping[int, Statistics]) -> None:
        self._pairing, self._model = pairing, pairing.candidate.model
        self._producers = Graph(self._model.subgraphs[0]).producers
        self._statistics = {
            index: totals
            for index, totals in statistics.items()
            if per_tensor(self._model.tensors[index])
            and pairing.reference.model.tensors[pairing.tensors[index]].dtype.kind == "f"
        }
        # How far each channel reaches, from or across 0, which every range includes.
        self._spans = {
            index: np.maximum(totals.reference_max, 0) - np.minimum(totals.reference_min, 0)
            for index, totals in statistics.items()
        }

    def groups(self) -> list[list[int]]:
        groups: Groups[int] = Groups()
        computed = dict.fromkeys(self._model.subgraphs[0].inputs)
        for node in self._model.nodes:
            sources = [] if traits_of(node).layout else [i for i in node.inputs if i in computed]
            for index in node.outputs:
                tied = [source for source in sources if self._scale(source) == self._scale(index)]
                groups.join([index, *tied])
                computed[index] = None
        in_order = defaultdict(list)
        for index in computed:
            if index in self._statistics:
                in_order[groups[index][0]].append(index)
        return list(in_order.values())

    def inspect(self, group: list[int]) -> Suspect | None:
        """Return the group's gravest suspect. Holding it in float cures them all, so only one is blamed."""
        low = min(self._statistics[index].reference_min.min() for index in group)
        high = max(self._statistics[index].reference_max.max() for index in group)
        used = max(high, 0) - min(low, 0)
        if not 0 < used < math.inf:
            return None
        free = [index for index in group if not self._has_fixed_range(index)]
        clipping = next(self._clipping(free, group), None)
        wasteful = [*self._joins(group), *self._outliers(free, group, used)]
        if len(free) == len(group):
            wasteful += self._unused_range(group, low, used)
        if not wasteful:
            return clipping
        worst = max(suspect.extent for suspect in wasteful)
        relative_step = 2**worst * self._scale(group[0]) / used
        if clipping and clipping.extent > relative_step:
            return clipping
        # Unevenness is passed on to later tensors, and makes a range look too wide if its peaks are rare.
        likely = [suspect for suspect in wasteful if 2 * suspect.extent >= worst]
        return min(likely, key=lambda suspect: (suspect.cause == TOO_WIDE, group.index(suspect.tensor)))

    def spent_on_masks(self, group: list[int], masked: list[int]) -> Suspect | None:
        """Return a suspect if the group's range reaches down for masked values, at the cost of the others."""
        for index in (index for index in group if index in masked):
            tensor, totals = self._model.tensors[index], self._statistics[index]
            if 0 < _UNUSED * self._span(index) <= totals.reference_min.min() - real_range(tensor)[0]:
                evidence = (
                    f"a range is spent on masked or padded values, whose size does not matter. Without them, "
                    f"{_misfit(tensor, totals)}, or {self._steps(index, self._span(index))}."
                )
                held = tuple(dict.fromkeys([*group, *masked]))
                nodes = [self._producers[index] for index in masked if index in self._producers]
                suspect = self._suspect(MASKED, index, group, evidence)
                return replace(suspect, held=held, constants=reference_constants(self._pairing, nodes))
        return None

    def _scale(self, index: int) -> float:
        quantization = per_tensor(self._model.tensors[index])
        return quantization.scale if quantization else math.nan

    def _span(self, index: int) -> float:
        totals = self._statistics[index]
        return float(max(totals.reference_max.max(), 0) - min(totals.reference_min.min(), 0))

    def _steps(self, index: int, span: float) -> str:
        return f"{span / self._scale(index):.3g} steps"

    def _has_fixed_range(self, index: int) -> bool:
        producer = self._producers.get(index)
        return producer is not None and bool(traits_of(producer).fixed_output)

    def _suspect(self, cause: str, index: int, group: list[int], evidence: str, **fields: Any) -> Suspect:
        node = self._producers[index].index if index in self._producers else None
        return Suspect(cause, index, node, evidence, held=tuple(group), **fields)

    def _clipping(self, free: list[int], group: list[int]) -> Iterator[Suspect]:
        for index in free:
            totals, tensor = self._statistics[index], self._model.tensors[index]
            count, lost = totals.count.sum(), totals.clip_noise.sum()
            if lost > count * self._scale(index) ** 2 / 12:  # more than rounding costs
                evidence = f"{_misfit(tensor, totals)}: {totals.clipped.sum() / count:.2%} of it is clipped."
                extent = math.sqrt(np.mean(totals.clip_noise / totals.signal, where=totals.signal > 0))
                yield self._suspect(CLIPPING, index, group, evidence, extent=extent)

    def _unused_range(self, group: list[int], low: float, used: float) -> Iterator[Suspect]:
        tensor = self._model.tensors[group[0]]
        least, greatest = real_range(tensor)
        # Symmetric codes leave the half below 0 unused whatever the calibration.
        width = greatest if tensor.type == "int16" and low >= 0 else greatest - least
        if width >= _UNUSED * used:
            steps = self._steps(tensor.index, self._span(tensor.index))
            evidence = f"{_misfit(tensor, self._statistics[tensor.index])}, or {steps}."
            yield self._suspect(TOO_WIDE, tensor.index, group, evidence, extent=math.log2(width / used))

    def _outliers(self, free: list[int], group: list[int], used: float) -> Iterator[Suspect]:
        for index in free:
            spans = self._spans[index]
            live = np.sort(spans[spans > 0])
            if len(live) < 2 or 2 * live[-1] < used:
                continue
            typical, channel = live[(len(live) - 1) // 2], int(spans.argmax())
            if live[-1] >= _UNEVEN * typical:
                evidence = (
                    f"channel {channel} of {mention(self._model.tensors[index])} spans {live[-1]:.4g}, "
                    f"{live[-1] / typical:.0f} times as much as the median channel, which is left with "
                    f"{self._steps(index, typical)}."
                )
                extent, wide = math.log2(live[-1] / typical), spans >= math.sqrt(live[-1] * typical)
                constants = dict(self._weights_of_channels(group, wide))
                yield self._suspect(
                    OUTLIER, index, group, evidence, extent=extent, channel=channel, constants=constants
                )

    def _weights_of_channels(
        self, group: list[int], wide: NDArray[np.bool_]
    ) -> Iterator[tuple[Operand, NDArray[Any]]]:
        """The weights that read a huge channel are tiny, and their rounding is part of the same damage."""
        outline = self._pairing.candidate
        for node in (unit.node for index in group for unit in outline.readers[outline.value_of[index]]):
            layout = traits_of(node).layout
            if layout and (both := self._pairing.constants(node.index, layout.weights)):
                depth = both[0].shape[-1]
                if depth % len(wide) == 0:
                    spread = np.repeat if node.op == "DEPTHWISE_CONV_2D" else np.tile
                    yield (node.index, layout.weights), np.where(spread(wide, depth // len(wide)), *both)

    def _joins(self, group: list[int]) -> Iterator[Suspect]:
        for index in group:
            node = self._producers.get(index)
            if node is None or not traits_of(node).is_join:
                continue
            parts = {part: self._spans[part].max() for part in node.inputs if part in self._spans}
            live = sorted((span, part) for part, span in parts.items() if span > 0)
            if live and live[-1][0] >= _UNEVEN * live[0][0]:
                (narrow, victim), (wide, _) = live[0], live[-1]
                evidence = (
                    f"node {node.index} ({node.op}) puts values that span {narrow:.4g}, from "
                    f"{mention(self._model.tensors[victim])}, on one scale with values that span {wide:.4g}, "
                    f"which leaves them {self._steps(index, narrow)}."
                )
                yield self._suspect(JOIN, index, group, evidence, extent=math.log2(wide / narrow))

"""Heuristics that find likely causes of quantization error in the statistics. A rerun must confirm each.

The rules count lost bits. Healthy tensors lose one or two to uneven channels and to rare peaks.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.groups import Groups
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics
from requant._compare.weights import by_filter, filter_energies, weight_positions
from requant._model import Graph, Node, Tensor
from requant._model.codes import per_tensor, real_range
from requant._model.operators import traits_of

OUTLIER, TOO_WIDE, CLIPPING = "outlier-channel", "range-too-wide", "clipping"
JOIN, WEIGHTS, BIAS = "mismatched-join", "weight-precision", "saturated-bias"

_UNEVEN = 8  # three bits: of the widest channel, or the widest part of a join, to a typical one
_UNUSED = 4  # two bits: of the range to what the data uses of it
_COARSE = 1 / 32  # the relative error of weights; 8 bits give about 1/128
_SATURATED = 0.999 * 2**30  # converters stop a bias at the end of int32, or halfway there


@dataclass(frozen=True)
class Suspect:
    """A sign of `cause` in `tensor`, and what undoes it: holding `held` in float, with better `constants`.

    `constants` is keyed by node and input position. `severity` is the bits that a range wastes, or else the
    relative error of a typical channel.
    """

    cause: str
    tensor: int
    node: int | None
    evidence: str
    severity: float = 0
    channel: int | None = None
    held: tuple[int, ...] = ()
    constants: Mapping[tuple[int, int], NDArray[Any]] = field(default_factory=dict)


def find_suspects(pairing: Pairing, statistics: Mapping[int, Statistics]) -> list[Suspect]:
    """Return the suspects of each cause, earliest first."""
    ranges = _Ranges(pairing, statistics)
    with np.errstate(all="ignore"):
        suspects = [suspect for suspect in map(ranges.inspect, ranges.groups()) if suspect]
        for node in pairing.candidate.model.nodes:
            suspects += [*_coarse_weights(pairing, node), *_saturated_bias(pairing, node)]
    return suspects


def _title(tensor: Tensor) -> str:
    name = tensor.name if len(tensor.name) <= 60 else f"...{tensor.name[-57:]}"
    return f"tensor {tensor.index} {name!r}"


def _misfit(tensor: Tensor, low: float, high: float) -> str:
    least, greatest = real_range(tensor)
    return f"{_title(tensor)} holds {least:.4g} to {greatest:.4g}, but the data spans {low:.4g} to {high:.4g}"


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
            wasteful += self._unused_range(group, low, high, used)
        if not wasteful:
            return clipping
        worst = max(suspect.severity for suspect in wasteful)
        relative_step = 2**worst * self._scale(group[0]) / used
        if clipping and clipping.severity > relative_step:
            return clipping
        # Unevenness is passed on to later tensors, and makes a range look too wide if its peaks are rare.
        likely = [suspect for suspect in wasteful if 2 * suspect.severity >= worst]
        return min(likely, key=lambda suspect: (suspect.cause == TOO_WIDE, group.index(suspect.tensor)))

    def _scale(self, index: int) -> float:
        quantization = per_tensor(self._model.tensors[index])
        return quantization.scale if quantization else math.nan

    def _codes(self, index: int, span: float) -> str:
        return f"at most {np.ceil(span / self._scale(index)) + 1:.0f} codes"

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
                data = totals.reference_min.min(), totals.reference_max.max()
                evidence = f"{_misfit(tensor, *data)}: {totals.clipped.sum() / count:.1%} of it is clipped."
                severity = math.sqrt(np.mean(totals.clip_noise / totals.signal, where=totals.signal > 0))
                yield self._suspect(CLIPPING, index, group, evidence, severity=severity)

    def _unused_range(self, group: list[int], low: float, high: float, used: float) -> Iterator[Suspect]:
        tensor = self._model.tensors[group[0]]
        least, greatest = real_range(tensor)
        # Symmetric codes leave the half below 0 unused whatever the calibration.
        width = greatest if tensor.type == "int16" and low >= 0 else greatest - least
        if width >= _UNUSED * used:
            evidence = f"{_misfit(tensor, low, high)}, or {self._codes(tensor.index, used)}."
            yield self._suspect(TOO_WIDE, tensor.index, group, evidence, severity=math.log2(width / used))

    def _outliers(self, free: list[int], group: list[int], used: float) -> Iterator[Suspect]:
        for index in free:
            spans = self._spans[index]
            live = np.sort(spans[spans > 0])
            if len(live) < 2 or 2 * live[-1] < used:
                continue
            typical, channel = live[(len(live) - 1) // 2], int(spans.argmax())
            if live[-1] >= _UNEVEN * typical:
                evidence = (
                    f"channel {channel} of {_title(self._model.tensors[index])} spans {live[-1]:.4g}, "
                    f"{live[-1] / typical:.0f} times as much as the median channel, which is left with "
                    f"{self._codes(index, typical)}."
                )
                severity, wide = math.log2(live[-1] / typical), spans >= math.sqrt(live[-1] * typical)
                constants = dict(self._weights_of_channels(group, wide))
                yield self._suspect(
                    OUTLIER, index, group, evidence, severity=severity, channel=channel, constants=constants
                )

    def _weights_of_channels(
        self, group: list[int], wide: NDArray[np.bool_]
    ) -> Iterator[tuple[tuple[int, int], NDArray[Any]]]:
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
                    f"{_title(self._model.tensors[victim])}, on one scale with values that span {wide:.4g}, "
                    f"which leaves them {self._codes(index, narrow)}."
                )
                yield self._suspect(JOIN, index, group, evidence, severity=math.log2(wide / narrow))


def _coarse_weights(pairing: Pairing, node: Node) -> Iterator[Suspect]:
    for position in weight_positions(pairing, node):
        if (both := pairing.constants(node.index, position)) is None or not both[0].any():
            continue
        expected, actual = both
        signal, noise = filter_energies(node, expected, actual)
        # A few huge weights flatter a filter's energies, but not its median weight.
        medians = np.median(
            by_filter(node, np.where(expected != 0, np.abs(actual / expected - 1), 0)), axis=1
        )
        errors = np.where(signal > 0, np.maximum(np.sqrt(noise / signal), medians), 0).clip(max=1)
        severity = math.sqrt(np.square(errors).mean())
        if severity >= _COARSE:
            index = pairing.candidate.value_of[node.inputs[position]]
            channel = int(errors.argmax()) if len(errors) > 1 else None
            title = _title(pairing.candidate.model.tensors[index])
            evidence = (
                f"the weights of node {node.index} ({node.op}), {title}, are off by about {severity:.0%}"
            )
            if channel is not None:
                evidence += f", and those of filter {channel} by {errors[channel]:.0%}"
            constants = {(node.index, position): expected}
            yield Suspect(WEIGHTS, index, node.index, f"{evidence}.", severity, channel, constants=constants)


def _saturated_bias(pairing: Pairing, node: Node) -> Iterator[Suspect]:
    layout = traits_of(node).layout
    if layout is None or (index := pairing.candidate.constant(node, layout.bias)) is None:
        return
    tensor, position = pairing.candidate.model.tensors[index], layout.bias
    if tensor.type != "int32" or tensor.data is None:
        return
    saturated = np.abs(tensor.data.astype(np.int64)) >= _SATURATED
    if saturated.any() and (both := pairing.constants(node.index, position)):
        expected, actual = both
        channel = int(np.where(saturated, np.abs(expected - actual), -1).argmax())
        evidence = (
            f"{saturated.sum()} of the biases of node {node.index} ({node.op}), {_title(tensor)}, are at the "
            f"limit of int32; channel {channel} has {actual.flat[channel]:.4g} "
            f"where it should have {expected.flat[channel]:.4g}."
        )
        constants = {(node.index, position): np.where(saturated, expected, actual)}
        yield Suspect(BIAS, index, node.index, evidence, channel=channel, constants=constants)

"""Gives buffers their offsets as TFLite Micro's greedy planner does: largest first, at the lowest that fits.

That planner walks every buffer placed so far for each new one. Here a segment tree over time holds the memory
in use as merged runs, so a buffer looks at a logarithmic number of sets, and passes many neighbours at once.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple


class Buffer(NamedTuple):
    """`size` bytes that are in use from step `first` to step `last`, both included."""

    size: int
    first: int
    last: int
    fixed_offset: int | None = None


class _Runs:
    """Ranges of memory, as the sorted edges start, end, start, end, ... Ranges that touch are merged."""

    def __init__(self) -> None:
        self._edges: list[int] = []

    def add(self, start: int, end: int) -> None:
        low, high = bisect_left(self._edges, start), bisect_right(self._edges, end)
        self._edges[low:high] = (start, end)[low % 2 : 2 - high % 2]

    def skip(self, offset: int, size: int) -> int:
        """Return the end of the first run that is in the way of `size` bytes at `offset`, or `offset`."""
        at = bisect_right(self._edges, offset)
        is_blocked = at % 2 or (at < len(self._edges) and self._edges[at] < offset + size)
        return self._edges[at | 1] if is_blocked else offset


def place(buffers: Sequence[Buffer]) -> list[int]:
    """Return each buffer's offset. Those with a fixed one go first; of equal sizes, the later buffer does."""
    moments = _fullest_moments(buffers)
    leaves = 1 << len(moments).bit_length()
    # Two lifetimes overlap if one holds the other's start. Both maps are keyed by the tree's nodes.
    live_throughout: defaultdict[int, _Runs] = defaultdict(_Runs)
    starting_within: defaultdict[int, _Runs] = defaultdict(_Runs)
    offsets = [0] * len(buffers)
    order = sorted(range(len(buffers)), key=lambda i: (buffers[i].fixed_offset is not None, buffers[i].size))
    for index in reversed(order):
        size, first, last, offset = buffers[index]
        start, end = leaves + bisect_left(moments, first), leaves + bisect_right(moments, last)
        lifetime = list(_covering(start, end))
        above_start = [start >> level for level in range(start.bit_length())]
        if offset is None:
            rivals = chain(map(live_throughout.get, above_start), map(starting_within.get, lifetime))
            offset = _lowest_fit(list(filter(None, rivals)), size)
        for node in lifetime:
            live_throughout[node].add(offset, offset + size)
        for node in above_start:
            starting_within[node].add(offset, offset + size)
        offsets[index] = offset
    return offsets


def _fullest_moments(buffers: Sequence[Buffer]) -> list[int]:
    """Return the first end after each start. Buffers that are ever live together are so at one of these."""
    ends = sorted({buffer.last for buffer in buffers})
    return sorted({ends[bisect_left(ends, buffer.first)] for buffer in buffers})


def _covering(start: int, end: int) -> Iterator[int]:
    """Yield the fewest nodes whose leaves are exactly those from `start` up to `end`."""
    while start < end:
        if start % 2:
            yield start
        if end % 2:
            yield end - 1
        start, end = (start + 1) // 2, end // 2


def _lowest_fit(rivals: Sequence[_Runs], size: int) -> int:
    offset, tried = 0, None
    while offset != tried:
        tried = offset
        for runs in rivals:
            offset = runs.skip(offset, size)
    return offset

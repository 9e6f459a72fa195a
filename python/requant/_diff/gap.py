"""Measures how far a tensor from a device is from the expected one."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._diff.checksum import checksum
from requant._diff.dump import Dump

ROUNDING = 1  # the codes by which runtimes differ on one node


class Gap(NamedTuple):
    """How far the device's tensor is from the expected one. `channel` is set if only that one differs.

    A checksum tells only whether any value differs: then `differing` is 1 and `largest` is NaN.
    """

    tensor: int
    differing: int
    size: int
    largest: float
    channel: int | None = None

    @property
    def known_count(self) -> int | None:
        """How many values differ, if that is known."""
        return None if math.isnan(self.largest) else self.differing


def gap_in(dump: Dump, index: int, expected: NDArray[Any], tolerance: float) -> Gap | None:
    """Return the gap of a tensor's values, or else of its checksum; None if the dump has neither."""
    if index in dump.values:
        return gap_between(index, expected, dump.values[index], tolerance)
    if index not in dump.checksums:
        return None
    is_same = checksum(expected) in dump.checksums[index]
    return Gap(index, 0, expected.size, 0) if is_same else Gap(index, 1, expected.size, math.nan)


def gap_between(index: int, expected: NDArray[Any], actual: NDArray[Any], tolerance: float) -> Gap:
    """Integers must be equal. Floats may differ by `tolerance` times the greatest magnitude."""
    if expected.shape != actual.shape:  # the shape depends on data
        return Gap(index, max(expected.size, actual.size), max(expected.size, actual.size), math.inf)
    wrong = np.asarray(expected != actual)
    if wrong.any() and expected.dtype.kind in "fc":
        limit = tolerance * float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        wrong = np.asarray(~np.isclose(actual, expected, rtol=0, atol=limit, equal_nan=True))
    if not wrong.any():
        return Gap(index, 0, expected.size, 0)
    with np.errstate(invalid="ignore"):
        errors = np.abs(np.subtract(actual[wrong], expected[wrong], dtype=np.result_type(expected, float)))
    channels = np.flatnonzero(wrong.reshape(-1, wrong.shape[-1]).any(0)) if wrong.ndim > 1 else np.empty(0)
    largest = math.inf if np.isnan(errors).any() else float(errors.max())
    return Gap(index, errors.size, expected.size, largest, int(channels[0]) if len(channels) == 1 else None)

"""Measures how far a tensor from a device is from the expected one."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Gap(NamedTuple):
    """How far the device's tensor is from the expected one. `channel` is set if only that one differs."""

    tensor: int
    differing: int
    size: int
    largest: float
    channel: int | None = None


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

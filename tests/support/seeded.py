"""Seeded random numbers that are the same on every NumPy and processor, as recordings need.

NumPy promises the raw stream of `PCG64`, but not what `Generator` makes of it. So the distributions are
formed here, by operations that IEEE 754 defines exactly: NumPy's `log` varies with the instruction set.
"""

import math
import zlib

import numpy as np


class Random:
    """Has those methods of `numpy.random.Generator` that the tests use, with the same arguments."""

    def __init__(self, *seed):
        """`seed` is any numbers, strings and tuples or lists of them."""
        self._bits = np.random.PCG64(zlib.crc32(repr(seed).encode()))

    def _words(self, size, *operands):
        """Return uint64 in the shape `size`, or else in that of the operands."""
        shape = np.broadcast_shapes(*(map(np.shape, operands) if size is None else [size]))
        return self._bits.random_raw(math.prod(shape)).reshape(shape)

    def integers(self, low, high=None, size=None, dtype=np.int64, endpoint=False):
        low, high = (0, low) if high is None else (low, high)
        words = self._words(size, low, high)
        # As Python integers, since the ends may be those of int64 or uint64.
        low, high = (np.array(np.asarray(end).tolist(), object) for end in (low, high))
        count = np.asarray(high - low + int(endpoint), object)
        if np.any(count < 1):
            raise ValueError(f"no integers from {low} to {high}")
        if np.all(count < 2**64):
            words %= count.astype(np.uint64)
        words += np.asarray(low % 2**64, object).astype(np.uint64)  # wraps, as does the cast below
        return words.astype(dtype)[()]

    def random(self, size=None, dtype=np.float64):
        digits = np.finfo(dtype).nmant + 1
        values = np.asarray((self._words(size) >> np.uint64(64 - digits)) / 2.0**digits, dtype)
        return float(values) if size is None else values

    def uniform(self, low=0.0, high=1.0, size=None):
        shape = np.broadcast_shapes(np.shape(low), np.shape(high)) if size is None else size
        return low + (np.asarray(high) - low) * self.random(shape)

    def standard_normal(self, size=None, dtype=np.float64):
        """The sum of 12 uniform values, less 6 (Irwin-Hall): bell-shaped, with a variance of 1."""
        total = sum(self.random(size) for _ in range(12))
        return total - 6 if size is None else np.asarray(total - 6, dtype)

    def normal(self, loc=0.0, scale=1.0, size=None):
        shape = np.broadcast_shapes(np.shape(loc), np.shape(scale)) if size is None else size
        return loc + scale * self.standard_normal(shape)

    def permutation(self, values):
        values = np.arange(values) if np.ndim(values) == 0 else np.asarray(values)
        return values[np.argsort(self._words(len(values)), kind="stable")]

    def permuted(self, values, axis):
        order = np.argsort(self._words(values.shape), axis, kind="stable")
        return np.take_along_axis(values, order, axis)

    def choice(self, values, size=None, replace=True):
        values = np.arange(values) if np.ndim(values) == 0 else np.asarray(values)
        if replace:
            return values[self.integers(len(values), size=size)]
        if size > len(values):
            raise ValueError(f"cannot choose {size} of {len(values)} values")
        return self.permutation(values)[:size]

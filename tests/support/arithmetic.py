"""Integer arithmetic written out in NumPy, for the targets that have no runtime to ask."""

import math

import numpy as np


def away(x):
    """Round to the nearest integer, with ties away from zero."""
    x = np.asarray(x, np.float64)
    return np.trunc(x + np.copysign(0.5, x)).astype(np.int64)


def rescale_double(sums, real):
    """Multiply by `real` with two roundings: a high multiply with ties up, then a shift with ties away."""
    fraction, exponent = math.frexp(real)
    high = ((sums << max(exponent, 0)) * away(fraction * 2**31) + 2**30) >> 31
    return away(high / 2 ** max(-exponent, 0))

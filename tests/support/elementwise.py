"""Random one-node models of the element-wise operators, with inputs that leave no code untried."""

import numpy as np

from support.graphs import one_op, var


def every_code(dtype):
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1).astype(dtype)


def random_q(rng, dtype, span):
    """A scale and zero point under which the codes of `dtype` cover about `span`."""
    limits = np.iinfo(dtype)
    zero_point = 0 if limits.bits > 8 else int(rng.integers(limits.min + 28, limits.max - 28))
    return float(np.float32(span * rng.uniform(0.5, 1.5) / 2**limits.bits)), zero_point


def unary_case(op, x, q=None, output=None, dtype=None, **options):
    """The model and its inputs."""
    return one_op(op, [var(x.dtype, x.shape, q)], [var(dtype or x.dtype, x.shape, output)], **options), [x]


def binary_case(op, a, b, qa=None, qb=None, output=None, dtype=None, **options):
    """The model and its inputs."""
    result = var(dtype or a.dtype, np.broadcast_shapes(a.shape, b.shape), output)
    return one_op(op, [var(a.dtype, a.shape, qa), var(b.dtype, b.shape, qb)], [result], **options), [a, b]


def code_pairs(rng, dtype):
    """Every pair of 8-bit codes; or as many of int16, of all magnitudes and with the extremes."""
    if np.dtype(dtype).itemsize == 1:
        return [np.ascontiguousarray(x) for x in np.meshgrid(every_code(dtype), every_code(dtype))]
    pairs = rng.integers(-32768, 32768, (2, 256, 256)) >> rng.integers(0, 3, (2, 256, 1)) ** 3
    pairs[:, 0, :4] = [-32768, -32768, 32767, 32767], [-32768, 32767, -32768, 32767]
    return list(pairs.astype(dtype))

"""The Fourier transform, and the parts of its complex results."""

import numpy as np

from requant.ops._run import Operand, Pair, Result, ResultType, Target, pair, run

__all__ = ["complex_abs", "imag", "real", "rfft2d"]


def rfft2d(x: Operand, fft_length: Pair, *, target: Target = "litert") -> Result:
    """Transform the last two axes, cropped or padded with 0 to `fft_length`, which are powers of two.

    The result is complex64, and has only the first ``fft_length[1] // 2 + 1`` columns.
    """
    return run("RFFT2D", [x, pair(fft_length, "fft_length")], ResultType(np.complex64), target)


def real(x: Operand, *, target: Target = "litert") -> Result:
    """The real parts of complex numbers."""
    return run("REAL", [x], ResultType(np.float32), target)


def imag(x: Operand, *, target: Target = "litert") -> Result:
    """The imaginary parts of complex numbers."""
    return run("IMAG", [x], ResultType(np.float32), target)


def complex_abs(x: Operand, *, target: Target = "litert") -> Result:
    """The magnitudes of complex numbers."""
    return run("COMPLEX_ABS", [x], ResultType(np.float32), target)

"""Paired confidence intervals for the difference between two models' mean scores."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def mean_drop_interval(reference: NDArray[np.float64], candidate: NDArray[np.float64]) -> tuple[float, float]:
    """Return the 95% confidence interval of ``mean(reference - candidate)``, for scores of the same samples.

    Scores of 0 and 1 get Bonett and Price's adjusted Wald interval, which adds one sample lost and one won,
    and so keeps its width when few samples differ, or none. Other scores get Student's interval.
    """
    differences = reference - candidate
    count = len(differences)
    if np.isin(reference, (0, 1)).all() and np.isin(candidate, (0, 1)).all():
        lost, won = ((np.count_nonzero(differences == sign) + 1) / (count + 2) for sign in (1, -1))
        margin = _Z * math.sqrt((lost + won - (lost - won) ** 2) / (count + 2))
        return float(max(lost - won - margin, -1)), float(min(lost - won + margin, 1))
    if count < 2:
        return -math.inf, math.inf
    margin = _student_quantile(count - 1) * differences.std(ddof=1) / math.sqrt(count)
    return float(differences.mean() - margin), float(differences.mean() + margin)


def _student_quantile(freedom: int) -> float:
    """Exact for 1 and 2 degrees of freedom; beyond them Fisher's series, which is within 1%."""
    if freedom == 1:
        return math.tan(math.pi * CONFIDENCE / 2)
    if freedom == 2:
        return CONFIDENCE * math.sqrt(2 / (1 - CONFIDENCE**2))
    z = _Z
    terms = (z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96, (3 * z**7 + 19 * z**5 + 17 * z**3) / 384)
    return sum(term / freedom**power for power, term in enumerate(terms))

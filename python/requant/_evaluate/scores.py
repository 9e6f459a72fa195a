"""Scores each sample's outputs against its label, and says how sure a difference between two models is."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._base.wording import score_format

# "top1", "top5", ..., or a function of (outputs as `predict` returns them, labels).
Metric: TypeAlias = str | Callable[[Any, Any], ArrayLike]

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def metric_name(metric: Metric) -> str:
    """Return what to call `metric`. Raises if it is not one."""
    if callable(metric):
        return getattr(metric, "__name__", type(metric).__name__)
    return f"top{_top_k(metric)}"


def _top_k(metric: object) -> int:
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a function, not {type(metric).__name__}")
    if not (match := re.fullmatch(r"top-?([1-9][0-9]{0,8})", metric)):
        raise ValueError(f'unknown metric {metric!r}; give "top1", "top5" or the like, or a function')
    return int(match[1])


def predicted_classes(output: NDArray[Any]) -> NDArray[np.int64] | None:
    """Return the class of each sample, or None if `output` is not one row of scores for each.

    Equal top scores go to the lowest index.
    """
    rows = _rows(output)
    return None if rows is None or rows.shape[1] < 2 else rows.argmax(axis=1)


def _rows(output: NDArray[Any]) -> NDArray[Any] | None:
    if output.size == 0 or sum(size > 1 for size in output.shape[1:]) > 1:
        return None
    return output.reshape(len(output), -1)


def sample_scores(
    outputs: Sequence[NDArray[Any]], labels: NDArray[Any], metric: Metric = "top1", start: int = 0
) -> NDArray[np.float64]:
    """Return a score for each sample; higher is better. `outputs` are real values, with samples along axis 0.

    Top-k reads the first output. A function that returns one number for all the samples is called again for
    each sample alone. Messages number the samples from `start`.
    """
    if callable(metric):
        return _own_scores(outputs, labels, metric, start)
    return _top_k_scores(outputs[0], labels, _top_k(metric), start)


def _own_scores(
    outputs: Sequence[NDArray[Any]], labels: NDArray[Any], metric: Callable[[Any, Any], ArrayLike], start: int
) -> NDArray[np.float64]:
    def call(rows: slice) -> NDArray[np.float64]:
        given = [output[rows] for output in outputs]
        return np.asarray(metric(given[0] if len(given) == 1 else given, labels[rows]), np.float64)

    scores = call(slice(None))
    if scores.ndim == 0:
        scores = np.array([call(slice(i, i + 1)) for i in range(len(labels))])
    if scores.shape[0] != len(labels) or scores.size != len(labels):
        raise ValueError(
            f"metric {metric_name(metric)} must give one score for each of {len(labels)} samples, "
            f"not an array of shape {list(scores.shape)}"
        )
    if not (finite := np.isfinite(scores)).all():
        raise ValueError(f"metric {metric_name(metric)} is not finite for sample {start + np.argmin(finite)}")
    return scores.ravel()


def _top_k_scores(output: NDArray[Any], labels: NDArray[Any], k: int, start: int) -> NDArray[np.float64]:
    if labels.dtype.kind not in "iub":
        raise ValueError(f"top{k} needs class numbers as labels; for other labels, pass a function as metric")
    rows = _rows(output) if labels.ndim == 1 else output
    if rows is None or rows.shape[:-1] != labels.shape:
        raise ValueError(
            f"top{k} needs class scores for each label, but the output has shape {list(output.shape)} and "
            f"the labels {list(labels.shape)}; pass a function as metric"
        )
    classes = rows.shape[-1]
    if classes == 1 and rows.dtype.kind in "iub" and k == 1:  # the model ends in ARG_MAX or a comparison
        return _mean_by_sample(rows[..., 0] == labels)
    if classes == 1:
        raise ValueError(f"top{k} needs a score for each class, not one output; pass a function as metric")
    if (outside := np.argwhere((labels < 0) | (labels >= classes))).size:
        raise ValueError(
            f"sample {start + outside[0, 0]} has label {labels[tuple(outside[0])]}, "
            f"but the model's classes run from 0 to {classes - 1}"
        )
    wanted = labels[..., None].astype(np.int64)
    own = np.take_along_axis(rows, wanted, axis=-1)
    behind = (rows < own) | ((rows == own) & (np.arange(classes) >= wanted))  # NaN is behind nothing
    return _mean_by_sample((classes - behind.sum(axis=-1) < k) & (own[..., 0] == own[..., 0]))


def _mean_by_sample(hits: NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.asarray(hits.reshape(len(hits), -1).mean(axis=1), np.float64)


def drop_interval(reference: NDArray[np.float64], candidate: NDArray[np.float64]) -> tuple[float, float]:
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


@dataclass(frozen=True)
class Accuracy:
    """Two models' mean scores under `metric` on the same `samples`. Without labels, the scores are None.

    `drop` is `reference` minus `candidate`, and `interval` its paired 95% confidence interval. `agreement` is
    the share of samples given the same class by both, or None if the first output is not class scores.
    """

    metric: str
    samples: int
    agreement: float | None = None
    reference: float | None = None
    candidate: float | None = None
    drop: float | None = None
    interval: tuple[float, float] | None = None

    @property
    def significant(self) -> bool:
        """Whether the interval lies above 0, so that chance does not explain the drop."""
        return self.interval is not None and self.interval[0] > 0

    def __str__(self) -> str:
        parts = []
        if self.interval is not None:
            form = score_format(self.metric)
            low, high = self.interval
            parts += [
                f"{self.metric} {self.reference:{form}} -> {self.candidate:{form}}",
                f"drop {self.drop:{form}} ({CONFIDENCE:.0%} interval {low:{form}} to {high:{form}})",
            ]
        if self.agreement is not None:
            parts.append(f"same class for {self.agreement:.2%}")
        return ", ".join([*(parts or ["no labels"]), f"{self.samples} samples"])

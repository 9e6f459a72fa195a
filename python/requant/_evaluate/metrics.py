"""What users give as `metric=`: a `Metric`, a function, or a name. Only this file reads a name."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from requant.metrics import AUC, F1, MAE, MSE, YOLO, MeanAP, MeanIoU, Metric, Perplexity, PerSample, TopK

__all__ = ["NAMES", "Metric", "MetricLike", "as_metric"]

MetricLike: TypeAlias = str | Metric | Callable[[Any, Any], ArrayLike]

_BY_NAME: dict[str, Callable[..., Metric]] = {
    kind.name: kind for kind in (F1, AUC, MSE, MAE, MeanIoU, MeanAP, Perplexity)
}
NAMES = ("top1", "top5", *_BY_NAME)


def as_metric(given: MetricLike) -> Metric:
    """Return the metric that `given` stands for. A name may end in @ and the output to score."""
    if isinstance(given, Metric):
        return given
    if isinstance(given, type):
        raise TypeError(f"metric must be an object, not its class: write {given.__name__}()")
    if callable(given):
        return PerSample(given, higher_is_better=True)
    if not isinstance(given, str):
        raise TypeError(f"metric must be a name, a Metric or a function, not {type(given).__name__}")
    name, _, where = given.partition("@")
    name, output = name.strip().lower(), int(where) if where.isdecimal() else where or None
    if match := re.fullmatch(r"top-?([1-9][0-9]{0,8})", name):
        return TopK(int(match[1]), output=output)
    if name == "map:coco91":
        return MeanAP(classes="coco91", output=output)
    if name.startswith("map:"):
        return MeanAP(YOLO(name.removeprefix("map:")), output=output)
    if name not in _BY_NAME:
        raise ValueError(f"unknown metric {given!r}; give one of {', '.join(NAMES)}, a Metric or a function")
    return _BY_NAME[name](output=output)

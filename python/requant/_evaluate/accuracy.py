"""`Accuracy`: two models' scores on the same samples, as `compare` and `tune` return them."""

from dataclasses import dataclass, field

from requant._evaluate.metrics import Metric
from requant.metrics._intervals import CONFIDENCE


@dataclass(frozen=True)
class Accuracy:
    """Two models' scores under `metric` on the same `samples`. Without labels, the scores are None.

    `drop` is by how much the candidate is worse, and `interval` its paired 95% confidence interval.
    `agreement` is the fraction of samples given the same class by both, or None if the scored output gives no
    classes. With `is_of_maps`, it counts pixels or tokens. `chance` is what a guess would score, and
    `chance_deviation` its standard error, where the metric can tell.
    `title` is the metric's name in a heading, and `format` the format specification of its scores.
    """

    metric: str
    samples: int
    agreement: float | None = None
    reference: float | None = None
    candidate: float | None = None
    drop: float | None = None
    interval: tuple[float, float] | None = None
    chance: float | None = field(default=None, kw_only=True, repr=False, compare=False)
    chance_deviation: float | None = field(default=None, kw_only=True, repr=False, compare=False)
    higher_is_better: bool = field(default=True, kw_only=True, repr=False, compare=False)
    is_of_maps: bool = field(default=False, kw_only=True, repr=False, compare=False)
    title: str = field(default=Metric.title, kw_only=True, repr=False, compare=False)
    format: str = field(default=Metric.format, kw_only=True, repr=False, compare=False)

    @property
    def significant(self) -> bool:
        """Whether the interval lies above 0, so that chance does not explain the drop."""
        return self.interval is not None and self.interval[0] > 0

    def __str__(self) -> str:
        parts = []
        if self.interval is not None:
            form = self.format
            low, high = self.interval
            parts += [
                f"{self.metric} {self.reference:{form}} -> {self.candidate:{form}}",
                f"drop {self.drop:{form}} ({CONFIDENCE:.0%} interval {low:{form}} to {high:{form}})",
            ]
        if self.agreement is not None:
            parts.append(f"same class for {self.agreement:.2%}")
        return ", ".join([*(parts or ["no labels"]), f"{self.samples} samples"])

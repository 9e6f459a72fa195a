"""What `tune` must keep within, and how surely a result on some samples does."""

import math
import numbers
from dataclasses import asdict, dataclass

from requant._sweep.result import Result

# Of the samples whose class changes, some become right and some wrong. A drop below this fraction of those
# samples is put down to luck, and would not hold on other data.
_LEAST_NET_LOSS = 0.2
_ROUNDING = 1e-12
_MARGIN_DB = 0.5
_ERRORS_IN_INTERVAL = 2 * 1.96


@dataclass(frozen=True)
class Budget:
    """The limits, each under the name of its argument of `tune`. None is no limit.

    Those on cost follow from the model alone. Those on quality are measured on samples, so chance moves them.
    """

    max_drop: float | None
    min_sqnr_db: float | None
    max_size: int | None

    def __post_init__(self) -> None:
        for name, value in self.limits.items():
            if not isinstance(value, numbers.Real) or isinstance(value, bool):
                raise TypeError(f"{name} must be a number, not {type(value).__name__}")
            if math.isnan(value):
                raise ValueError(f"{name} must be a number, or None for no limit, not NaN")
        if not self.limits:
            raise ValueError("tune needs a budget: give max_drop, min_sqnr_db or max_size")
        if self.max_size is not None and self.max_size <= 0:
            raise ValueError(f"max_size must be a positive number of bytes, not {self.max_size}")

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def limits_quality(self) -> bool:
        return self.max_drop is not None or self.min_sqnr_db is not None

    def missed(self, result: Result) -> list[str]:
        """Return the names of the limits that `result` is beyond, or has no figure for."""
        return self._missed_quality(loss(result), result.sqnr_db) + self._missed_cost(result)

    def affords(self, result: Result) -> bool:
        """Whether the model is within the limits on cost."""
        return not self._missed_cost(result)

    def passes(self, result: Result, samples: int, follows_top_class: bool) -> bool:
        """Whether the quality is within the limits, and not by luck alone."""
        least = _least_loss(result, follows_top_class)
        is_lucky = self.max_drop is not None and least > max(self.max_drop, 0) + 1 / samples
        return not is_lucky and not self._missed_quality(loss(result), result.sqnr_db - _MARGIN_DB)

    def is_safe(self, result: Result, samples: int, follows_top_class: bool) -> bool:
        """Whether the quality is within the limits by a standard error.

        A model that is shrunk until it only just passes would miss on other samples half the time.
        """
        error = (result.drop_high - result.drop_low) / _ERRORS_IN_INTERVAL
        if math.isnan(result.drop):
            error = math.sqrt(loss(result) * samples + 1) / samples  # of a count of rare events
        likely = max(loss(result), _least_loss(result, follows_top_class))
        return not self._missed_quality(likely + error, result.sqnr_db - 2 * _MARGIN_DB)

    def is_certain(self, result: Result) -> bool:
        """Whether the drop's whole interval is within the limit."""
        return not self._missed_quality(result.drop_high, result.sqnr_db - 2 * _MARGIN_DB)

    def _missed_quality(self, drop: float, sqnr_db: float) -> list[str]:
        within = {
            "max_drop": self.max_drop is None or drop <= self.max_drop + _ROUNDING,
            "min_sqnr_db": self.min_sqnr_db is None or sqnr_db >= self.min_sqnr_db,
        }
        return [name for name, is_within in within.items() if not is_within]

    def _missed_cost(self, result: Result) -> list[str]:
        size = math.inf if result.size_bytes is None else result.size_bytes
        return ["max_size"] if self.max_size is not None and size > self.max_size else []


def loss(result: Result) -> float:
    """Return the drop or, without labels, the fraction of samples whose class changed. NaN if unknown."""
    return 1 - result.agreement if math.isnan(result.drop) else result.drop


def _least_loss(result: Result, follows_top_class: bool) -> float:
    return _LEAST_NET_LOSS * (1 - result.agreement) if follows_top_class else -math.inf

"""The limits that `tune` must keep within."""

import math
import numbers
from dataclasses import asdict, dataclass

from requant._sweep.result import Result

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Budget:
    """Each limit has the name of its argument of `tune`. None is no limit.

    Those on cost follow from the model alone. Those on quality are measured on samples, so chance moves them.
    """

    max_drop: float | None
    min_sqnr_db: float | None
    max_size: int | None
    max_arena: int | None

    def __post_init__(self) -> None:
        for name, value in self.limits.items():
            if not isinstance(value, numbers.Real) or isinstance(value, bool):
                raise TypeError(f"{name} must be a number, not {type(value).__name__}")
            if math.isnan(value):
                raise ValueError(f"{name} must be a number, or None for no limit, not NaN")
            if name in self.cost_limits and value <= 0:
                raise ValueError(f"{name} must be a positive number of bytes, not {value}")
        if not self.limits:
            raise ValueError("tune needs a budget: give max_drop, min_sqnr_db, max_size or max_arena")

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def cost_limits(self) -> dict[str, float]:
        return {name: value for name, value in self.limits.items() if name in ("max_size", "max_arena")}

    @property
    def limits_quality(self) -> bool:
        return self.max_drop is not None or self.min_sqnr_db is not None

    def missed(self, result: Result) -> list[str]:
        """Return the names of the limits that `result` is beyond, or has no figure for."""
        return self.missed_quality(result.loss, result.sqnr_db) + self.missed_cost(result)

    def missed_quality(self, loss: float, sqnr_db: float) -> list[str]:
        within = {
            "max_drop": self.max_drop is None or loss <= self.max_drop + _ROUNDING,
            "min_sqnr_db": self.min_sqnr_db is None or sqnr_db >= self.min_sqnr_db,
        }
        return [name for name, is_within in within.items() if not is_within]

    def missed_cost(self, result: Result) -> list[str]:
        costs = {"max_size": result.size_bytes, "max_arena": result.arena_bytes}
        return [name for name, limit in self.cost_limits.items() if (x := costs[name]) is None or x > limit]

"""What came of one setting."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    """One row's measurements, named as the table's columns. What could not be measured is NaN or None."""

    accuracy: float = math.nan
    float_accuracy: float = math.nan
    drop: float = math.nan
    drop_low: float = math.nan
    drop_high: float = math.nan
    agreement: float = math.nan
    sqnr_db: float = math.nan
    size_bytes: int | None = None
    warnings: str | None = None
    error: str | None = None


def failure(error: BaseException) -> Result:
    """Return the row of a setting that raised `error`."""
    return Result(error=f"{type(error).__name__}: {error}".removesuffix(": "))

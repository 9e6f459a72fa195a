"""What was measured of one quantized model, and its row in a table or a journal."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from requant._evaluate.accuracy import Accuracy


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
    arena_bytes: int | None = None
    macs: int | None = None
    sqnr_error_db: float = math.nan  # the standard error of `sqnr_db`, which is no column

    @property
    def loss(self) -> float:
        """The drop or, without labels, the fraction of samples whose class changed. NaN if unknown."""
        return 1 - self.agreement if math.isnan(self.drop) else self.drop

    @property
    def fidelity(self) -> float:
        """The SQNR as it ranks rows: minus infinity for a failure."""
        return -math.inf if math.isnan(self.sqnr_db) else self.sqnr_db


COUNTS = ("size_bytes", "arena_bytes", "macs")  # the fields that are integers


class Measurement(NamedTuple):
    """A quantized model against its float original. `sqnr_db` is that of the worst output."""

    accuracy: Accuracy
    sqnr_db: float
    sqnr_error_db: float
    size_bytes: int | None = None
    arena_bytes: int | None = None
    macs: int | None = None

    def result(self) -> Result:
        """Return the same as a row."""
        accuracy = self.accuracy
        drop_low, drop_high = accuracy.interval or (math.nan, math.nan)
        return Result(
            accuracy=_or_nan(accuracy.candidate),
            float_accuracy=_or_nan(accuracy.reference),
            drop=_or_nan(accuracy.drop),
            drop_low=drop_low,
            drop_high=drop_high,
            agreement=_or_nan(accuracy.agreement),
            sqnr_db=self.sqnr_db,
            size_bytes=self.size_bytes,
            arena_bytes=self.arena_bytes,
            macs=self.macs,
            sqnr_error_db=self.sqnr_error_db,
        )


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def failure(error: BaseException) -> Result:
    """Return the row of a setting that raised `error`."""
    return Result(error=f"{type(error).__name__}: {error}".removesuffix(": "))

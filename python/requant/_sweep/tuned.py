"""The result of `tune`, and its wording."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from requant._base.wording import counted
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import guessing, is_guessing
from requant._footprint.arena import Arena
from requant._model import Model
from requant._model.sizes import file_size
from requant._quantize.calibration import Calibration
from requant._sweep.budget import Budget

if TYPE_CHECKING:
    import pandas as pd

_LISTED_OVERRIDES = 4


@dataclass(frozen=True, eq=False)
class Tuned:
    """What `tune` found. ``quantize(float_model, tuned.calibration, **settings)`` gives `model` again.

    `calibration` is the given one without `dropped_samples`, and with any samples that GPTQ took from the
    data. `accuracy` and `sqnr_db` were measured under `target` on the samples `held_out`, which the search
    never saw. `met` says whether they, `size_bytes` and `arena_bytes` are within every limit, and `missed`
    names those that they are not. `trials` has a row for each model that was tried on all the other samples.
    """

    model: Model
    settings: Mapping[str, Any]
    met: bool
    max_drop: float | None
    accuracy: Accuracy
    sqnr_db: float
    target: str
    dropped_samples: tuple[int, ...]
    calibration: Calibration | None = field(repr=False)
    held_out: NDArray[np.intp] = field(repr=False)
    trials: "pd.DataFrame" = field(repr=False)
    min_sqnr_db: float | None = None
    max_size: int | None = None
    max_arena: int | None = None
    missed: tuple[str, ...] = ()
    timed_out: bool = False
    float_size_bytes: int = 0

    @property
    def size_bytes(self) -> int:
        """The size of the model's file."""
        return file_size(self.model)

    @property
    def arena_bytes(self) -> int:
        """Its arena under TFLite Micro, as `footprint` gives it."""
        return Arena(self.model).size

    @property
    def _budget(self) -> Budget:
        return Budget(self.max_drop, self.min_sqnr_db, self.max_size, self.max_arena)

    def __str__(self) -> str:
        limits = self._budget.limits
        budget = _worded(limits, self.missed or limits)
        arena = f", and an arena of {self.arena_bytes:,}" if self.max_arena else ""
        lines = [
            f"the budget of {budget} is {'met' if self.met else 'NOT met'} under {self.target}",
            f"size: {counted(self.size_bytes, 'byte')}{arena}",
            f"held out: {self.accuracy}, SQNR {self.sqnr_db:.1f} dB",
            f"settings: {self._worded_settings()}",
        ]
        if self.size_bytes > self.float_size_bytes > 0:
            lines.insert(1, f"the file is LARGER than the float model's {self.float_size_bytes:,} bytes")
        if self.dropped_samples:
            lines.append(f"calibration samples dropped: {', '.join(map(str, self.dropped_samples))}")
        if self.timed_out:
            lines.append("the time limit cut the search short")
        return "\n".join(lines)

    def _worded_settings(self) -> str:
        shown = {name: f"{name}={value!r}" for name, value in self.settings.items()}
        if len(overrides := self.settings.get("overrides", {})) > _LISTED_OVERRIDES:
            kinds = Counter(map(repr, overrides.values())).items()
            shown["overrides"] = "overrides of " + " and ".join(f"{n} to {kind}" for kind, n in kinds)
        return ", ".join(shown.values()) or "the defaults"


def _worded(limits: Mapping[str, float], names: Iterable[str]) -> str:
    return " and ".join(f"{name}={limits[name]:.12g}" for name in names)


def explain_miss(tuned: Tuned, *, was_within: bool) -> str:
    """Say why the budget is not met by a model that, on the samples searched, `was_within` it or not."""
    budget = tuned._budget
    if "max_drop" in tuned.missed and is_guessing(tuned.accuracy):
        cause = guessing(tuned.accuracy)
    elif was_within:
        cause = "the model met it on the samples searched, which may be chance, so give more samples"
    else:
        cause = "no quantized model that was tried meets it"
        if kept := [name for name in budget.cost_limits if name not in tuned.missed]:
            cause += f" within {' and '.join(kept)}"
        cause += ", and the time limit cut the search short" if tuned.timed_out else ""
    if "max_size" in tuned.missed:
        figures = f"The smallest has {counted(int(tuned.trials['size_bytes'].min()), 'byte')}"
    elif "max_arena" in tuned.missed:
        figures = f"The smallest arena has {counted(int(tuned.trials['arena_bytes'].min()), 'byte')}"
    else:
        figures = f"Held out: {tuned.accuracy}, SQNR {tuned.sqnr_db:.1f} dB"
    return f"the budget of {_worded(budget.limits, tuned.missed)} is not met: {cause}. {figures}"

"""`Suspect`: a sign of one cause at one place, with the change to the candidate that would undo it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

OUTLIER, TOO_WIDE, CLIPPING = "outlier-channel", "range-too-wide", "clipping"
JOIN, MASKED, NORMALIZATION = "mismatched-join", "masked-range", "normalization"
WEIGHTS, BIAS = "weight-precision", "saturated-bias"
OTHER_WEIGHTS, OTHER_OPTIONS = "weights-differ", "options-differ"
IGNORED_INPUT, UNEXPLAINED = "ignored-input", "unexplained-error"

Operand = tuple[int, int]  # a node, and the position of one of its inputs


@dataclass(frozen=True, eq=False)
class Suspect:
    """A sign of `cause` in `tensor`. All numbers are the candidate's.

    To undo it, the tensors in `held` stay in float, `constants` get other real values, and the nodes in
    `changes` other fields. `extent` ranks the suspects of one cause: it is the bits that a range wastes, or
    else the relative error of a typical channel.
    """

    cause: str
    tensor: int
    node: int | None
    evidence: str
    extent: float = 0
    channel: int | None = None
    held: tuple[int, ...] = ()
    constants: Mapping[Operand, NDArray[Any]] = field(default_factory=dict)
    changes: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)

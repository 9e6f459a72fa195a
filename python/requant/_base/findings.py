"""What is wrong with a model, where, and what to do about it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any, Self

from requant._base.presentation import ShownAsHtml
from requant._base.wording import printable


@dataclass(frozen=True)
class Finding(ShownAsHtml):
    """One problem. `cause` is a stable name such as "clipping"; `message` and `remedy` are for people.

    `tensor` and `node` are indices in the quantized model, and `channel` is an index within that tensor; each
    is None where it does not apply. If it touches several tensors, `tensors` has them all and `tensor`
    is the earliest. `recovered` is the fraction of the output's error that went away with them held in
    float, and `recovered_accuracy` the accuracy that came back; each is None if it was not measured.
    """

    cause: str
    message: str
    remedy: str
    tensor: int | None = None
    channel: int | None = None
    node: int | None = None
    tensors: tuple[int, ...] = ()
    recovered: float | None = None
    recovered_accuracy: float | None = None

    def __str__(self) -> str:
        return printable(f"{self.cause}: {self.message} Remedy: {self.remedy}")


class Findings(tuple[Finding, ...], ShownAsHtml):
    """Findings, worst first. Equal to any list or tuple of the same findings."""

    def __new__(cls, findings: Iterable[Finding] = ()) -> Self:
        return super().__new__(cls, findings)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Sequence) and not isinstance(other, str) and list(self) == list(other)

    def __ne__(self, other: Any) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        paragraphs = (
            fill(f"{rank}. {finding}", width=100, subsequent_indent="   ", break_on_hyphens=False)
            for rank, finding in enumerate(self, 1)
        )
        return "\n".join(paragraphs) or "No findings."

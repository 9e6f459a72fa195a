"""What is wrong with a model, where, and what to do about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from textwrap import fill
from typing import Any, Final, Literal, Self, TypeAlias

from requant._base.presentation import ShownAsHtml
from requant._base.wording import printable

Severity: TypeAlias = Literal["error", "warning", "note"]
SEVERITIES: Final[tuple[Severity, ...]] = ("error", "warning", "note")  # worst first


@dataclass(frozen=True)
class Finding(ShownAsHtml):
    """One problem. `cause` is a stable name such as "clipping"; `message` and `remedy` are for people.

    `tensor` and `node` are indices in the quantized model, and `channel` is an index within that tensor; each
    is None where it does not apply. If it touches several tensors, `tensors` has them all and `tensor`
    is the earliest. `recovered` is the fraction of the output's error that went away with them held in
    float, and `recovered_accuracy` the accuracy that came back; each is None if it was not measured.

    `severity` is "error" if the model is broken, "warning" if it may be or could not be checked, and "note"
    if it works all the same. Nodes and tensors are those of the subgraph numbered `subgraph`. `settings` is
    the remedy as keywords of `quantize`, if it was applied and helped, and otherwise None.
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
    _: KW_ONLY
    # Plain defaults live in the class, where findings that 0.1.0 pickled find them too.
    severity: Severity = "warning"
    subgraph: int = 0
    settings: Mapping[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        _rank(self.severity)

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
            fill(
                f"{rank}. [{finding.severity}] {finding}",
                width=100,
                subsequent_indent="   ",
                break_on_hyphens=False,
            )
            for rank, finding in enumerate(self, 1)
        )
        return "\n".join(paragraphs) or "No findings."


def worst_first(findings: Iterable[Finding]) -> Findings:
    """Return `findings` by severity, and otherwise in their order."""
    return Findings(sorted(findings, key=lambda finding: _rank(finding.severity)))


def at_least(severity: Severity, findings: Iterable[Finding]) -> Findings:
    """Return the findings that are as severe as `severity`, or more."""
    return Findings(finding for finding in findings if _rank(finding.severity) <= _rank(severity))


def _rank(severity: Severity) -> int:
    if severity not in SEVERITIES:
        raise ValueError(f"unknown severity {severity!r}; choose from {', '.join(SEVERITIES)}")
    return SEVERITIES.index(severity)

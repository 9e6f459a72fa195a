"""`Report`, which `compare` returns: the error by layer, channel and sample.

docs/reference/compare.md defines every column.
"""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from requant._base import presentation
from requant._base.findings import Findings, worst_first
from requant._base.presentation import ShownAsHtml
from requant._base.wording import printable
from requant._compare.function import FunctionRunner
from requant._compare.gallery import Picture
from requant._compare.notes import feedback_notes, pairing_notes, twin_notes
from requant._compare.pairing import Pairing
from requant._compare.slips import DOUBTFUL, SLIPS
from requant._compare.statistics import Floats, Statistics, decibels
from requant._compare.subset import Subset
from requant._compare.weights import weight_errors, weight_sqnr
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.chance import guessing, is_guessing, skill, warn_if_limitless
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Runner
from requant._model import Model, Node, Tensor
from requant._model.codes import per_tensor, real_range
from requant._model.entry_points import swapped_with_first
from requant._targets.registry import target_name

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

TWIN = "the candidate's dequantized twin, which shares any error in its weights"
SHOWN_LAYERS = 30  # as text
_SAMPLES_OF_MANY_CLASSES = 20  # fewer may all be of one class by accident
_TENSOR_COLUMNS = (
    *("tensor", "name", "sqnr_db", "local_sqnr_db", "weight_sqnr_db", "clipped", "codes_used", "mean_error"),
    *("type", "scale", "zero_point", "range_min", "range_max", "reference_min", "reference_max"),
    "reference_tensor",
)


class Report(ShownAsHtml):
    """How a candidate model departs from a reference. Tensor and node numbers are the candidate's.

    `reference` and `candidate` are the models, and `reference_target` and `target` say how each was run.
    `reference_name` and `candidate_name` are their files, or else say what they are. `subgraph` is the
    index of the subgraph that was compared, which `reference` and `candidate` have as their first.
    Everything but `accuracy` is computed on first use.
    """

    def __init__(
        self,
        runners: tuple[Runner, Runner],
        pairing: Pairing,
        statistics: Mapping[int, Statistics],
        samples: Mapping[str, NDArray[Any]],
        subset: Subset,
        metric: Metric | None,
        accuracy: Accuracy,
        subgraph: int = 0,
        pictures: Sequence[Picture] = (),
    ) -> None:
        self._runners, self._pairing, self._statistics = runners, pairing, statistics
        self._samples, self._subset, self._metric = samples, subset, metric
        self.reference, self.candidate = (runner.model for runner in runners)
        self.reference_target, self.target = (target_name(runner.instance.target) for runner in runners)
        if isinstance(runners[0], FunctionRunner):
            self.reference_target = f"Python ({printable(runners[0].name)})"
        self.reference_name, self.candidate_name = name_of(self.reference), name_of(self.candidate)
        self.accuracy, self.subgraph, self._pictures = accuracy, subgraph, pictures

    @cached_property
    def layers(self) -> "pd.DataFrame":
        """A row for each paired output of a node, in running order."""
        rows = [
            (node.index, node.op, *self._row(self.candidate.tensors[index], node))
            for node in self.candidate.nodes
            for index in node.outputs
            if index in self._statistics
        ]
        return self._table(rows, ("node", "op", *_TENSOR_COLUMNS))

    @cached_property
    def inputs(self) -> "pd.DataFrame":
        """A row for each input, with the columns of `layers` that apply."""
        table = self._table([self._row(tensor, None) for tensor in self.candidate.inputs], _TENSOR_COLUMNS)
        return table.drop(columns=["local_sqnr_db", "weight_sqnr_db"])

    def channels(self, tensor: str | SupportsIndex) -> "pd.DataFrame":
        """Return a row for each index along the last axis of a tensor, given by index or name."""
        index = self._paired(tensor)
        totals = self._statistics[index]
        makers = (node for node in self.candidate.nodes if index in node.outputs)
        weights = [decibels(*error) for node in makers for error in weight_errors(self._pairing, node)]
        by_filter = len(weights) == 1 and weights[0].shape == totals.signal.shape
        columns = {
            "channel": np.arange(len(totals.signal)),
            "sqnr_db": _sqnr(totals.signal, totals.noise, totals.count),
            "local_sqnr_db": _sqnr(totals.local_signal, totals.local_noise, totals.local_signal.sum()),
            "weight_sqnr_db": weights[0] if by_filter else math.nan,
            "clipped": _mean(totals.clipped, totals.count),
            "codes_used": totals.codes_used,
            "mean_error": _mean(totals.offset, totals.count),
            "reference_min": totals.reference_min,
            "reference_max": totals.reference_max,
            "candidate_min": totals.candidate_min,
            "candidate_max": totals.candidate_max,
        }
        return self._table(columns)

    def histogram(self, tensor: str | SupportsIndex) -> "pd.DataFrame":
        """Count a tensor's values from `low` to `high` in each model, on the kept samples."""
        return self._table(self._histograms[self._paired(tensor)])

    @cached_property
    def samples(self) -> "pd.DataFrame":
        """A row for each sample: its label, and each model's class and score, as far as they exist."""
        return self._table(self._samples)

    @cached_property
    def flips(self) -> "pd.DataFrame":
        """The rows of `samples` where the two classes differ or, without classes, the two scores."""
        table = self.samples
        for theirs, ours in (("reference", "candidate"), ("reference_score", "candidate_score")):
            if theirs in table and ours in table:
                return table[table[theirs] != table[ours]].reset_index(drop=True)
        return table[:0]

    @cached_property
    def unpaired(self) -> "pd.DataFrame":
        """A row for each tensor that one model computes and the other has nothing to match."""
        pairing = self._pairing
        rows = []
        for side, outline, paired in (
            ("reference", pairing.reference, pairing.tensors.values()),
            ("candidate", pairing.candidate, pairing.tensors.keys()),
        ):
            alone = outline.computed - {outline.value_of[index] for index in paired}
            rows += [
                (side, node.index, node.op, index, outline.model.tensors[index].name)
                for node in outline.model.nodes
                for index in node.outputs
                if outline.value_of[index] in alone
            ]
        return self._table(rows, ("side", "node", "op", "tensor", "name"))

    @cached_property
    def findings(self) -> Findings:
        """What is wrong, worst first. There are none only if the candidate looks healthy on this data."""
        from requant._compare.diagnosis import diagnose

        assert self._metric is not None  # a pickle has no metric, but has its findings
        measured = self._statistics, self._subset, self._metric, self.accuracy
        found = diagnose(self._runners, self._pairing, *measured, self.subgraph)
        notes = [*pairing_notes(self._runners[0], self._pairing), *feedback_notes(self._runners[1])]
        notes += twin_notes(self.accuracy) if self.reference_name == TWIN else ()
        return worst_first(
            replace(finding, subgraph=swapped_with_first(finding.subgraph, self.subgraph))
            for finding in (*found, *notes)
        )

    def require(
        self,
        *,
        max_drop: float | None = None,
        min_sqnr_db: float | None = None,
        min_agreement: float | None = None,
    ) -> None:
        """Raise `AssertionError` unless the drop, every output's SQNR and the agreement are within limits.

        It also fails if the data proves nothing: if the reference is no better than chance, or scores far
        better once the labels or the preprocessing are corrected.
        """
        if failures := list(self._failures(max_drop, min_sqnr_db, min_agreement)):
            raise AssertionError("\n".join([*failures, *map(str, self.findings)]))

    def plot(self, kind: str = "layers", tensor: str | SupportsIndex | None = None) -> "Figure":
        """Draw the error by layer, the worst "samples", or the "channels" or "histogram" of one tensor."""
        return presentation.presenter().plot(self, kind, tensor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report in the format that the suffix of `path` names."""
        presentation.presenter().save(self, path)

    def __repr__(self) -> str:
        columns = ["node", "op", "tensor", "sqnr_db", "local_sqnr_db", "weight_sqnr_db", "clipped"]
        table = self._telling_layers(SHOWN_LAYERS)[columns]
        layers = table.assign(op=table.op.map(printable)).to_string(
            index=False,
            na_rep="",
            float_format="{:.1f}".format,
            formatters={"clipped": "{:.2%}".format},
        )
        if len(table) < len(self.layers):
            layers += f"\nThese {len(table)} layers matter most; report.layers has all {len(self.layers)}."
        title = f"Report on {self.target} against {self.reference_target}: {self.accuracy}"
        unpaired = [f"{len(self.unpaired)} tensors are unpaired."] if len(self.unpaired) else []
        names = f"Candidate: {printable(self.candidate_name)}", f"Reference: {printable(self.reference_name)}"
        return "\n".join([title, *names, layers, *unpaired, repr(self.findings)])

    def __getstate__(self) -> dict[str, Any]:
        # The user's metric may not pickle, and only the findings need it.
        return {**vars(self), "findings": self.findings, "_metric": None}

    @cached_property
    def _histograms(self) -> dict[int, dict[str, NDArray[Any]]]:
        from requant._compare.histograms import histograms

        return histograms(self._runners, self._pairing, self._statistics, self._subset)

    def _failures(
        self, max_drop: float | None, min_sqnr_db: float | None, min_agreement: float | None
    ) -> Iterator[str]:
        """Yield a line for each requirement that is not met."""
        accuracy, limits = self.accuracy, (max_drop, min_sqnr_db, min_agreement)
        if limits == (None, None, None):
            raise TypeError("require needs max_drop or min_sqnr_db or min_agreement")
        if any(math.isnan(limit or 0) for limit in limits):
            raise ValueError("a limit cannot be NaN")
        if doubt := self._doubt_of_data():
            yield doubt
        yield from self._missing(every=min_sqnr_db is not None)
        if max_drop is not None:
            if accuracy.drop is None:
                raise ValueError("max_drop needs labels; pass them to compare, or require min_sqnr_db")
            warn_if_limitless(accuracy, max_drop)
            if not accuracy.drop <= max_drop:
                yield f"accuracy dropped by more than {max_drop:g}: {accuracy}"
        if min_agreement is not None:
            if not 0 <= min_agreement <= 1:
                raise ValueError(f"min_agreement is a fraction from 0 to 1, not {min_agreement:g}")
            if accuracy.agreement is None:
                raise ValueError("min_agreement needs an output that gives classes; require min_sqnr_db")
            if accuracy.agreement < min_agreement:
                yield f"the agreement is {accuracy.agreement:.2%}, below {min_agreement:.2%}"
            elif accuracy.drop is None and _is_one_class(self._samples.get("reference")):
                yield (
                    "the reference gives every sample the same class, so the agreement proves nothing; "
                    "check the preprocessing, or give labels"
                )
        if min_sqnr_db is not None:
            for tensor in self._runners[1].selected(self.candidate.outputs):
                totals = self._statistics[tensor.index]
                sqnr = _sqnr(totals.signal.sum(), totals.noise.sum(), totals.count.sum())
                if not sqnr >= min_sqnr_db:
                    yield f"output {tensor.name!r} has {sqnr:.1f} dB, below {min_sqnr_db:g} dB"

    def _missing(self, *, every: bool) -> Iterator[str]:
        """Yield a line if the candidate lacks the output that is scored or, with `every`, any other."""
        is_first_scored = self._metric is None or self._metric.output is None  # a named one is there
        for position, name in self._pairing.missing_outputs.items():
            if every or (position == 0 and is_first_scored):
                yield f"the candidate has no output to match {name!r}, so that was not checked"

    def _doubt_of_data(self) -> str | None:
        """Say why no limit can be checked on this data, if the reference shows that it is at fault."""
        if is_guessing(self.accuracy):
            return guessing(self.accuracy)
        if (measured := skill(self.accuracy)) is not None and measured < DOUBTFUL:
            for slip in (finding for finding in self.findings if finding.cause in SLIPS):
                return (
                    f"the labels or the preprocessing are wrong, so the check proves nothing. {slip.message}"
                )
        return None

    def _telling_layers(self, count: int) -> "pd.DataFrame":
        """Return `count` rows of `layers`: the outputs and those of findings, and then the noisiest."""
        layers, found = self.layers, [one for one in self.findings if one.subgraph == self.subgraph]
        tensors = [*(tensor.index for tensor in self.candidate.outputs), *(one.tensor for one in found)]
        is_named = layers.tensor.isin(tensors) | layers.node.isin([one.node for one in found])
        ranked = layers.assign(is_other=~is_named).sort_values(["is_other", "local_sqnr_db", "sqnr_db"])
        return layers.loc[sorted(ranked.index[:count])]

    def _paired(self, key: str | SupportsIndex) -> int:
        tensor = self.candidate.tensor(key)
        if tensor.index not in self._statistics:
            raise KeyError(f"tensor {tensor.index} {tensor.name!r} is a constant, or is not in the reference")
        return tensor.index

    def _row(self, tensor: Tensor, node: Node | None) -> tuple[Any, ...]:
        totals, quantization = self._statistics[tensor.index], per_tensor(tensor)
        count, local_signal, local_noise = (
            totals.count.sum(),
            totals.local_signal.sum(),
            totals.local_noise.sum(),
        )
        return (
            tensor.index,
            tensor.name,
            float(_sqnr(totals.signal.sum(), totals.noise.sum(), count)),
            float(_sqnr(local_signal, local_noise, local_signal + local_noise)),
            math.nan if node is None else weight_sqnr(self._pairing, node),
            float(_mean(totals.clipped.sum(), count)),
            totals.all_codes_used,
            float(_mean(totals.offset.sum(), count)),
            tensor.type,
            *(
                (quantization.scale, quantization.zero_point, *real_range(tensor))
                if quantization
                else [math.nan] * 4
            ),
            totals.reference_min.min(),
            totals.reference_max.max(),
            self._pairing.tensors[tensor.index],
        )

    def _table(self, content: Any, columns: Iterable[str] | None = None) -> "pd.DataFrame":
        import pandas as pd

        table = pd.DataFrame(content, columns=None if columns is None else list(columns))
        table.attrs.update(target=self.target, reference_target=self.reference_target)
        return table


def name_of(model: Model) -> str:
    """Return the file that a model was loaded from, or else the type in which it mostly computes."""
    types = Counter(model.tensors[index].type for node in model.nodes for index in node.outputs if index >= 0)
    return model._path or f"an unnamed {max(types, key=types.__getitem__, default='empty')} model"


def _is_one_class(classes: NDArray[Any] | None) -> bool:
    return classes is not None and len(classes) >= _SAMPLES_OF_MANY_CLASSES and len(np.unique(classes)) == 1


def _sqnr(signal: Any, noise: Any, measured: Any) -> Floats:
    return np.where(measured > 0, decibels(signal, noise), np.nan)


def _mean(total: Any, count: Any) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(total, count))

"""Tests remedies: quantizes the reference again with other settings, and keeps those that help."""

import json
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from requant._base.wording import listing
from requant._compare import suspect as causes
from requant._compare.function import FunctionRunner
from requant._compare.recipe import recipe_of
from requant._compare.suspect import Suspect
from requant._compare.trials import Residual, Trials
from requant._data import Batch, Sequences
from requant._data.dataset import sequence_slices
from requant._evaluate.runner import Runner
from requant._model.codes import has_scale
from requant._model.sizes import file_size
from requant._quantize.calibrate import calibrate
from requant._quantize.calibration import Calibration
from requant._quantize.quantize import quantize

Settings = dict[str, Any]

_HELPS = 0.5  # of the error is left: a gain of 3 dB
_CURES = 0.05  # of the error is left, and no more than `_CLEAN` of the output's energy
_CLEAN = 0.01
_LISTED = 8
_LARGER = 1.25  # than the candidate: a price that the remedy must state

# What the rerun that confirmed a cause supports, whatever `quantize` can do about it.
_ADVICE = {
    causes.OUTLIER: "Scale the channels alike in the float model, or in the data if they are an input's.",
    causes.TOO_WIDE: "Look for unscaled or corrupt calibration samples with calibration.outliers(), and "
    "calibrate without them.",
    causes.CLIPPING: "Calibrate on samples that reach as far as this data does.",
    causes.JOIN: "Return the parts as separate outputs, or scale them alike before joining them.",
    causes.MASKED: "Let the range cover only the values that are not masked.",
    causes.NORMALIZATION: "Keep the normalizations and their inputs in float.",
    causes.WEIGHTS: "These weights need finer steps.",
    causes.BIAS: "The filter is nearly 0, so its scale is too small for the bias, and must be widened.",
    causes.OTHER_WEIGHTS: "If the model was trained further, as by quantization-aware training, compare it "
    "with the float model of the same checkpoint. Otherwise convert it again.",
    causes.OTHER_OPTIONS: "Check that both files come from one network, and convert it again.",
    causes.IGNORED_INPUT: "The nodes that carry this input need ranges that hold its effect, or float.",
    causes.UNEXPLAINED: "Look at those nodes in report.layers and report.channels().",
}


class Remedy(NamedTuple):
    """The text of a finding's remedy, and the settings that it recommends, if any helped."""

    text: str
    settings: Settings | None = None


class _Result(NamedTuple):
    change: Settings
    settings: Settings
    residual: Residual
    growth: float  # its file's size over the candidate's


def untested(cause: str) -> Remedy:
    """Return the advice for `cause`, with no setting."""
    return Remedy(_ADVICE[cause])


class Remedies:
    """Calibrates the reference on the kept samples, and tries settings on top of the candidate's own."""

    def __init__(self, trials: Trials, subgraph: int) -> None:
        self._trials, self._subgraph = trials, subgraph
        self._earlier: Settings = {}  # the changes chosen for graver findings
        self._results: dict[str, tuple[Residual, float] | None] = {}

    def find(self, culprits: Sequence[Suspect], others: Sequence[Suspect], undone: Residual) -> Remedy:
        """Return the remedy for `culprits`, which have one cause. It may have to cure `others` too.

        `undone` is how the candidate did with the cause undone.
        """
        cause = culprits[0].cause
        if self._recipe is None or self._calibration is None:
            return untested(cause)
        whole = self._trials.without([])
        helpful: list[_Result] = []
        # No setting need do much better than the rerun that undid the cause.
        cured = max(min(_CURES * whole.error, _CLEAN), undone.error / _HELPS)
        for tier in self._tiers(culprits, others):
            fresh = (change for change in tier if all(change != result.change for result in helpful))
            helpful += filter(None, map(self._attempt, list(fresh)))
            if any(result.residual.error <= cured for result in helpful):
                break
        if not helpful:
            return Remedy(f"{_ADVICE[cause]} No setting of rq.quantize that was tried gains 3 dB.")
        enough = max(min(result.residual.error for result in helpful) / _HELPS, cured)
        chosen = next(result for result in helpful if result.residual.error <= enough)
        self._earlier = _merged(self._earlier, chosen.change)
        is_long = len(chosen.settings.get("overrides", ())) > _LISTED
        keywords = ["**finding.settings"] if is_long else _spelled(chosen.settings)
        call = ", ".join(["float_model", "calibration", *keywords])
        text = (
            f"{_ADVICE[cause]} Calibrated on {self._trials.extent}, rq.quantize({call}) gains "
            f"{self._gain(chosen)}{self._score(chosen)}."
        )
        for other in (result for result in helpful if result is not chosen and result.change):
            text += f" Or {', '.join(_spelled(other.change))} gains {self._gain(other)}."
        return Remedy(text, chosen.settings)

    def _tiers(self, culprits: Sequence[Suspect], others: Sequence[Suspect]) -> Iterator[list[Settings]]:
        """Yield changes of settings, those that cost the model least first."""
        recipe, cause = self._recipe or {}, culprits[0].cause
        has_ranges = recipe.get("activations") not in ("dynamic", "float")
        held = self._in_float(culprits)
        if cause == causes.TOO_WIDE:  # the user's calibration still has the peaks that these samples lack
            yield [{"ranges": "percentile:99"}, {"ranges": "percentile:99.9"}]
        yield [{"ranges": "minmax"} if cause == causes.CLIPPING else {}]
        if self._earlier and cause in (causes.CLIPPING, causes.TOO_WIDE):  # a new calibration cures these
            yield [self._earlier]
        if cause == causes.OUTLIER:
            yield [{"equalize": True}, held]
        elif cause == causes.WEIGHTS:
            finer: list[Settings] = (
                [{"weights": "per_channel"}] if recipe.get("weights", "").startswith("per_tensor") else []
            )
            yield [*finer, {"equalize": True, "bias_correction": True}]
            yield [{"weight_bits": 8}] if recipe.get("weight_bits", 8) < 8 else [held]
        else:
            yield [held]
        if others:
            yield [_merged(self._earlier, held), self._in_float([*culprits, *others])]
        if has_ranges and cause != causes.WEIGHTS:
            yield [{"activations": "int16"}]

    def _in_float(self, suspects: Sequence[Suspect]) -> Settings:
        """Return overrides in the reference's numbers, since that is the model to quantize again."""
        pairing, overrides = self._trials.pairing, dict[Any, str]()
        for suspect in suspects:
            if suspect.held and suspect.cause != causes.UNEXPLAINED:
                for index in (pairing.tensors[i] for i in suspect.held if i in pairing.tensors):
                    if pairing.reference.model.tensors[index].dtype.kind == "f":
                        overrides[index] = "float"
            elif suspect.node is not None and suspect.node in pairing.nodes:
                overrides[f"node:{pairing.nodes[suspect.node]}"] = "float"
        return {"overrides": overrides} if overrides else {}

    def _attempt(self, change: Settings) -> _Result | None:
        """Return what `change` does, if it helps, and unless a new calibration alone would do as much."""
        recipe = self._recipe or {}
        settings = _merged(recipe, change)
        has_numbers = any(isinstance(key, int) or ":" in key for key in settings.get("overrides", ()))
        if self._subgraph and has_numbers:  # they would select from the file's first subgraph
            return None
        if (measured := self._measure(settings)) is None:
            return None
        whole, (residual, growth) = self._trials.without([]), measured
        if not residual.error <= _HELPS * whole.error or self._is_worse(residual, whole):
            return None
        plain = self._measure(recipe) if change and "ranges" not in change else None
        if plain and residual.error > _HELPS * plain[0].error:
            return None
        return _Result(change, settings, residual, growth)

    def _measure(self, settings: Settings) -> tuple[Residual, float] | None:
        """Return the residual and the growth, unless the settings are refused or undo all quantizing."""
        assert self._calibration is not None
        if (key := repr(settings)) not in self._results:
            try:
                with warnings.catch_warnings(action="ignore"):
                    model = quantize(self._trials.reference.model, self._calibration, **settings)
                growth = file_size(model) / file_size(self._trials.candidate.model)
                is_float = not any(has_scale(tensor) for tensor in model.tensors if tensor.data is not None)
                self._results[key] = (
                    None if is_float and growth > _LARGER else (self._trials.instead(model), growth)
                )
            except ValueError:
                self._results[key] = None
        return self._results[key]

    def _is_worse(self, after: Residual, before: Residual) -> bool:
        """Whether the score is worse, and by more than one sample's worth."""
        if after.score is None or before.score is None:
            return False
        loss = (
            before.score - after.score if self._trials.metric.higher_is_better else after.score - before.score
        )
        return loss > max(abs(before.score), 1) / len(before.errors) * 1.5

    def _gain(self, result: _Result) -> str:
        before, after = self._trials.without([]).error, result.residual.error
        gain = f"{10 * math.log10(before / after):.0f} dB" if after else "all that was lost"
        return f"{gain} at {result.growth:.1f} times the size" if result.growth > _LARGER else gain

    def _score(self, result: _Result) -> str:
        score, metric = result.residual.score, self._trials.metric
        return "" if score is None else f", and makes the {metric.name} {score:{metric.format}}"

    @cached_property
    def _recipe(self) -> Settings | None:
        return recipe_of(self._trials.pairing, self._trials.candidate.instance.target)

    @cached_property
    def _calibration(self) -> Calibration | None:
        """None if the reference cannot be calibrated, as when it is quantized itself, or a function."""
        reference = self._trials.reference
        if isinstance(reference, FunctionRunner):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                data = _as_data(reference, self._trials.batches)
                return calibrate(reference.model, data, threads=reference.instance.threads)
        except ValueError:
            return None


def _merged(settings: Settings, change: Settings) -> Settings:
    overrides = settings.get("overrides", {}) | change.get("overrides", {})
    return settings | change | ({"overrides": overrides} if overrides else {})


def _as_data(runner: Runner, batches: Sequence[Batch]) -> object:
    """Return `batches` as a user would give them to `calibrate`."""
    if batches[0].positions is None:
        return (runner.feed(batch) for batch in batches)
    entry, fed = runner.entry, {position for _, position in runner.feedback}
    sequences = [
        tuple(x[0] if position in fed else x for position, x in enumerate(runner.feed(batch[rows])))
        for batch in batches
        for rows in sequence_slices(batch)
    ]
    return Sequences(sequences, {entry.outputs[o].name: entry.inputs[i].name for o, i in runner.feedback})


def _spelled(settings: Mapping[str, Any]) -> Iterator[str]:
    """Yield keywords as Python has them. Long overrides are cut short; `Finding.settings` has them whole."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            entries = [f"{json.dumps(selector)}: {json.dumps(type)}" for selector, type in value.items()]
            yield f"{name}={{{listing(entries, _LISTED)}}}"
        elif (name, value) != ("activations", "int8"):
            yield f"{name}={json.dumps(value) if isinstance(value, str) else value}"

"""Reruns the kept samples on variants of the candidate, and measures what is left of the output's error."""

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import TargetWarning
from requant._base.wording import counted
from requant._compare.counterparts import ACTIVATION, activation, counterparts
from requant._compare.lifting import lifted
from requant._compare.outline import Outline
from requant._compare.pairing import Pairing
from requant._compare.statistics import Floats, channel_count
from requant._compare.subset import Subset
from requant._compare.suspect import Operand, Suspect
from requant._data import Batch
from requant._evaluate.evaluation import Evaluation, evaluate_joined
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Arrays, Runner
from requant._model import Model
from requant._model.operators import traits_of

NEGLIGIBLE = 1e-3  # of the output's energy, or 30 dB: what healthy 8-bit layers leave anyway

_PRODUCTS = 2e10  # in one rerun: a large model gets fewer samples
_FEWEST_SAMPLES = 24


class Residual(NamedTuple):
    """Each sample's part of the output's error, which sums to at most about 1, and any labels' score."""

    errors: Floats
    score: float | None

    @property
    def error(self) -> float:
        return float(self.errors.sum())


class Trials:
    """Runs variants of the candidate on `batches`. Nothing runs until it is asked for.

    The error is the mean, over the channels of all outputs, of the fraction of each one's energy that is
    noise, so that small values such as scores count as much as the large ones beside them. A rerun that fails
    raises `ValueError`.
    """

    def __init__(
        self, runners: tuple[Runner, Runner], pairing: Pairing, subset: Subset, metric: Metric
    ) -> None:
        self.reference, self.candidate = runners
        self.pairing, self.metric, self._subset = pairing, metric, subset
        self._model = pairing.candidate.model
        self._residuals: dict[frozenset[Suspect], Residual] = {}

    @cached_property
    def batches(self) -> list[Batch]:
        """The kept samples, or as many of them as a rerun can afford."""
        affordable = max(_FEWEST_SAMPLES, int(_PRODUCTS / _products(self.pairing.candidate)))
        return list(_thinned(list(self._subset.batches()), affordable))

    @property
    def extent(self) -> str:
        """What the reruns take, in words. Unless that is all the data, their scores are not the report's."""
        count, noun = sum(map(len, self.batches)), "sample" if self.batches[0].positions is None else "frame"
        whole = counted(self._subset.offered, noun)
        return whole if count == self._subset.offered else f"{count:,} of the {whole}"

    @cached_property
    def expected(self) -> Arrays:
        """The reference's outputs."""
        return self.reference.predict(self.batches)

    @cached_property
    def baseline(self) -> Evaluation:
        """What the reference scores."""
        return evaluate_joined(self.expected, self.batches, self.metric)

    @cached_property
    def actual(self) -> Arrays:
        """The candidate's outputs."""
        return self.candidate.predict(self.batches)

    def without(self, suspects: Iterable[Suspect]) -> Residual:
        """Return how the candidate does with these suspects undone."""
        suspects = list(suspects)
        if (key := frozenset(suspects)) not in self._residuals:
            outputs = self._run(self.candidate, self._undone(suspects)) if suspects else self.actual
            self._residuals[key] = self._residual(outputs)
        return self._residuals[key]

    def instead(self, model: Model) -> Residual:
        """Return how a model that was made from the reference does on the candidate's target."""
        return self._residual(self._run(replace(self.reference, instance=self.candidate.instance), model))

    def response(self, batches: Sequence[Batch]) -> tuple[float, float]:
        """Return by how much other inputs change the reference's output and the candidate's, as errors."""
        theirs = self._errors(self.expected, self.reference.predict(batches))
        ours = self._errors(self.actual, self.candidate.predict(batches))
        return float(theirs.sum()), float(ours.sum())

    def _run(self, runner: Runner, model: Model) -> Arrays:
        # Warnings would be about nodes that the user never made.
        with warnings.catch_warnings(action="ignore", category=TargetWarning):
            return runner.with_model(model).predict(self.batches)

    def _undone(self, suspects: list[Suspect]) -> Model:
        held = {index for suspect in suspects for index in suspect.held}
        changes = {node: fields for suspect in suspects for node, fields in suspect.changes.items()}
        constants: dict[int, dict[int, NDArray[Any]]] = defaultdict(dict, {node: {} for node in changes})
        replacements = [item for suspect in suspects for item in suspect.constants.items()]
        for (node, position), values in (*self._unrounded_biases(held), *replacements):
            constants[node][position] = values
        return lifted(self._model, _with_changes(self._twin, self._model, changes), held, constants)

    @cached_property
    def _twin(self) -> Model:
        """Where a range starts at 0, the twin guesses at a RELU. The reference knows if there was one."""
        twin = self._model.dequantized()
        guessed = {node.outputs: node.options for node in twin.nodes if ACTIVATION in node.options}
        changes = {
            ours.node.index: {"options": {**guessed[ours.node.outputs], ACTIVATION: wanted}}
            for ours, theirs in counterparts(self.pairing)
            if ours.node.options.get(ACTIVATION) == "NONE"
            if guessed.get(ours.node.outputs, {}).get(ACTIVATION, "NONE") != "NONE"
            if (wanted := activation(self.pairing.reference, theirs)) in ("NONE", "RELU", "RELU6")
        }
        return _with_changes(twin, self._model, changes)

    def _unrounded_biases(self, held: set[int]) -> Iterator[tuple[Operand, NDArray[Any]]]:
        """A bias takes its step from the layer's input, so a coarse input rounds it coarsely too."""
        for node in self._model.nodes:
            layout = traits_of(node).layout
            if layout and node.inputs[layout.input] in held:
                both = self.pairing.constants(node.index, layout.bias)
                if both and (quantization := self._model.tensors[node.inputs[layout.bias]].quantization):
                    is_rounded = np.abs(both[0] - both[1]) <= quantization.scales
                    yield (node.index, layout.bias), np.where(is_rounded, *both)

    def _residual(self, actual: Arrays) -> Residual:
        score = None
        with suppress(ValueError):  # a few samples may have no score, as when they are all of one class
            score = evaluate_joined(actual, self.batches, self.metric).score
        return Residual(self._errors(self.expected, actual), score)

    def _errors(self, expected: Arrays, actual: Arrays) -> Floats:
        parts = zip(expected, actual, self._weights, strict=True)
        return np.asarray(sum(_squared_errors(theirs, ours) @ weights for theirs, ours, weights in parts))

    @cached_property
    def _weights(self) -> list[Floats]:
        outline = self.pairing.candidate
        values = self.candidate.selected(outline.outputs)
        return [
            _weights(_channels(outline, value, expected[0].size), expected, actual) / len(values)
            for value, expected, actual in zip(values, self.expected, self.actual, strict=True)
        ]


def _with_changes(twin: Model, model: Model, changes: Mapping[int, Mapping[str, Any]]) -> Model:
    """Return `twin` with other fields for some nodes, which are numbered as in `model`."""
    by_outputs = {model.nodes[index].outputs: fields for index, fields in changes.items()}
    nodes = [replace(n, **by_outputs[n.outputs]) if n.outputs in by_outputs else n for n in twin.nodes]
    return replace(twin, subgraphs=(replace(twin.subgraphs[0], nodes=tuple(nodes)), *twin.subgraphs[1:]))


def _thinned(batches: Sequence[Batch], most: int) -> Iterator[Batch]:
    """Yield about `most` samples: evenly spread or, of sequences, the first."""
    stride, seen, kept = math.ceil(sum(map(len, batches)) / most), 0, 0
    for batch in batches:
        if stride == 1:
            yield batch
        elif batch.positions is not None:
            if seen < most:
                yield batch[: most - seen]
        elif len(rows := np.arange(-seen % stride, len(batch), stride)):
            yield batch.with_arrays([x[rows] for x in batch.arrays()], kept)
            kept += len(rows)
        seen += len(batch)


def _products(outline: Outline) -> int:
    """Estimate the multiplications that one sample takes."""
    total = 1
    for unit in outline.units:
        depth, layout = 1, traits_of(unit.node).layout
        if (
            layout
            and len(shape := outline.model.tensors[unit.node.inputs[layout.weights]].shape) == layout.rank
        ):
            depth = math.prod(shape) // max(shape[layout.axis], 1)
        total += depth * sum(map(outline.size, unit.outputs))
    return total


def _rows(output: NDArray[Any]) -> Floats:
    return np.nan_to_num(output.reshape(len(output), -1).astype(np.float64), posinf=0, neginf=0)


def _squared_errors(expected: NDArray[Any], actual: NDArray[Any]) -> Floats:
    return np.square(_rows(actual) - _rows(expected))


def _weights(channels: NDArray[np.intp], expected: NDArray[Any], actual: NDArray[Any]) -> Floats:
    """Return what a squared error counts for at each position of an output."""
    energy = np.square(_rows(expected)).sum(axis=0) + _squared_errors(expected, actual).sum(axis=0)
    totals = np.bincount(channels, energy) * len(np.unique(channels))
    return np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)[channels]


def _channels(outline: Outline, value: int, size: int, depth: int = 8) -> NDArray[np.intp]:
    """Number the channel of each element. Probabilities are one channel, and the parts of a join differ."""
    tensors, unit = outline.model.tensors, outline.producer.get(value)
    if size != outline.size(value) or (unit and traits_of(unit.node).gives_probabilities):
        return np.zeros(size, np.intp)
    if unit and depth and traits_of(unit.node).is_reshape and unit.inputs:
        return _channels(outline, unit.inputs[0], size, depth - 1)
    if unit and depth and unit.node.op == "CONCATENATION" and sum(map(outline.size, unit.inputs)) == size:
        parts, taken = [], 0
        for part in unit.inputs:
            channels = _channels(outline, part, outline.size(part), depth - 1)
            parts.append(taken + channels.reshape(tensors[part].shape))
            taken += channels.max(initial=0) + 1
        return np.concatenate(parts, unit.node.options["axis"]).ravel()
    return np.arange(size) % channel_count(tensors[value])

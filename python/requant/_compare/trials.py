"""Reruns the kept samples with suspected causes undone, and measures what is left of the output's error."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import TargetWarning
from requant._compare.lifting import lifted
from requant._compare.outline import Outline
from requant._compare.pairing import Pairing
from requant._compare.statistics import Floats, channel_count
from requant._compare.subset import Subset
from requant._compare.suspects import Suspect
from requant._evaluate.evaluation import evaluate_joined
from requant._evaluate.metrics import Metric
from requant._evaluate.runner import Arrays, Runner
from requant._model.operators import traits_of


class Residual(NamedTuple):
    """Each sample's part of the output's error, which sums to at most about 1, and any labels' score."""

    errors: Floats
    accuracy: float | None


class Trials:
    """Runs variants of the candidate.

    The error is the mean, over the channels of all outputs, of the fraction of each one's energy that is
    noise, so that small values such as scores count as much as the large ones beside them.
    """

    def __init__(
        self, runners: tuple[Runner, Runner], pairing: Pairing, subset: Subset, metric: Metric
    ) -> None:
        reference, self._candidate = runners
        self._pairing, self._metric = pairing, metric
        self._batches = list(subset.batches())
        self._model = self._candidate.model
        self._twin = self._model.dequantized()
        self._expected = reference.predict(self._batches)
        actual = self._candidate.predict(self._batches)
        values = self._candidate.selected(pairing.candidate.outputs)
        self._weights = [
            _weights(_channels(pairing.candidate, value, expected[0].size), expected, output) / len(values)
            for value, expected, output in zip(values, self._expected, actual, strict=True)
        ]
        self._residuals = {frozenset[int](): self._residual(actual)}

    def without(self, suspects: Iterable[Suspect]) -> Residual:
        """Return how the candidate does with these suspects undone."""
        suspects = list(suspects)
        key = frozenset(map(id, suspects))
        if key not in self._residuals:
            self._residuals[key] = self._residual(self._run(suspects))
        return self._residuals[key]

    def _run(self, suspects: list[Suspect]) -> Arrays:
        held = {index for suspect in suspects for index in suspect.held}
        constants: dict[int, dict[int, NDArray[Any]]] = defaultdict(dict)
        replacements = [item for suspect in suspects for item in suspect.constants.items()]
        for (node, position), values in (*self._unrounded_biases(held), *replacements):
            constants[node][position] = values
        # Warnings would be about nodes that the user never made.
        with warnings.catch_warnings(action="ignore", category=TargetWarning):
            variant = self._candidate.with_model(lifted(self._model, self._twin, held, constants))
            return variant.predict(self._batches)

    def _unrounded_biases(self, held: set[int]) -> Iterator[tuple[tuple[int, int], NDArray[Any]]]:
        """A bias takes its step from the layer's input, so a coarse input rounds it coarsely too."""
        for node in self._model.nodes:
            layout = traits_of(node).layout
            if layout and node.inputs[layout.input] in held:
                both = self._pairing.constants(node.index, layout.bias)
                if both and (quantization := self._model.tensors[node.inputs[layout.bias]].quantization):
                    is_rounded = np.abs(both[0] - both[1]) <= quantization.scales
                    yield (node.index, layout.bias), np.where(is_rounded, *both)

    def _residual(self, actual: Arrays) -> Residual:
        parts = zip(self._expected, actual, self._weights, strict=True)
        errors = np.sum([_squared_errors(theirs, ours) @ weights for theirs, ours, weights in parts], axis=0)
        return Residual(errors, evaluate_joined(actual, self._batches, self._metric).score)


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

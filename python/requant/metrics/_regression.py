"""Errors of real-valued outputs: the mean squared and the mean absolute error."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from requant.metrics._metric import Array, MeanMetric, Records, as_records

_SKETCH = 16  # values of each sample that are kept, to estimate what a guess would score
_PAIRS = 100_000


class _MeanError(MeanMetric):
    higher_is_better = False

    @abstractmethod
    def _error(self, differences: Array) -> Array: ...

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        values = self._scored_head.values(outputs)
        sizes = [[size for size in x.shape[1:] if size != 1] for x in (values, labels)]
        if labels.dtype == object or sizes[0] != sizes[1]:
            raise ValueError(
                f"{self.name} needs a label for each value, but the output has shape {list(values.shape)} "
                f"and the labels {list(labels.shape)}"
            )
        values, labels = (x.reshape(len(x), -1).astype(np.float64) for x in (values, labels))
        scores = self._error(values - labels).mean(axis=1)
        if not (finite := np.isfinite(scores)).all():
            raise ValueError(f"metric {self.name} is not finite for sample {start + np.argmin(finite)}")
        width = values.shape[1]
        kept = np.random.default_rng(0).integers(width, size=_SKETCH) if width > _SKETCH else slice(None)
        return as_records(score=scores, value=values[:, kept], label=labels[:, kept])

    def chance(self, records: Records) -> float:
        # The sketch's values may be easier or harder than the rest, so it gives only the ratio.
        guessed, own = self._guesses(records).mean(), self._error(records["value"] - records["label"]).mean()
        return float(guessed * self.score(records) / own if own else guessed)

    def _chance_deviation(self, records: Records) -> float:
        return float(self._guesses(records).std() / np.sqrt(len(records)))

    def _guesses(self, records: Records) -> Array:
        """Return the scores of outputs against the labels of samples taken at random."""
        guesses, truths = np.random.default_rng(0).integers(len(records), size=(2, _PAIRS))
        return np.asarray(self._error(records["value"][guesses] - records["label"][truths]).mean(axis=1))

    def predicted(self, outputs: Sequence[Array]) -> None:
        return None


class MSE(_MeanError):
    """The mean squared error. Lower is better."""

    name, title = "mse", "MSE"

    def _error(self, differences: Array) -> Array:
        return np.square(differences)


class MAE(_MeanError):
    """The mean absolute error. Lower is better."""

    name, title = "mae", "MAE"

    def _error(self, differences: Array) -> Array:
        return np.abs(differences)

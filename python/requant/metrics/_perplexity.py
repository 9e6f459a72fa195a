"""The perplexity of a language model."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from requant._model import Model
from requant._runtime.entry import Entry
from requant.metrics._metric import Array, Metric, Records, Resampler, UndefinedScoreError, as_records, ratio
from requant.metrics._outputs import find_head
from requant.metrics._segmentation import require_classes

_LEAST_PROBABILITY = 1e-30  # a quantized softmax gives exact zeros


class Perplexity(Metric):
    """The exponential of the mean negative log-likelihood of the labelled tokens. Lower is better.

    The output holds logits, or a softmax's probabilities, with the vocabulary on its last axis. By default it
    is the one named "logits", or else the first. Each label is the token that should come next at its
    position; negative labels, such as -100, do not count.
    """

    name = title = "perplexity"
    format = ".3f"
    higher_is_better = False
    takes_classes = True

    def for_model(self, model: Model, signature: str | None = None) -> Self:
        bound = super().for_model(model, signature)
        if self.output is None and "logits" in Entry(model, signature).output_names:
            bound._head = find_head(model, signature, "logits")
        return bound

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        values = self._scored_head.values(outputs)
        vocabulary = values.shape[-1]
        if labels.dtype.kind not in "iu" or values.ndim < 2 or labels.size * vocabulary != values.size:
            raise ValueError(
                "perplexity needs a token number for each row of logits, but the output has shape "
                f"{list(values.shape)} and the labels are {labels.dtype}{list(labels.shape)}"
            )
        labels = labels.reshape(len(labels), -1)
        require_classes(np.maximum(labels, 0), vocabulary, start)
        rows = values.reshape(*labels.shape, vocabulary)
        surprise = np.array([self._surprise(x[y >= 0], y[y >= 0]) for x, y in zip(rows, labels, strict=True)])
        if np.isnan(surprise).any():
            raise ValueError(
                f"metric perplexity is not finite for sample {start + np.isnan(surprise).argmax()}"
            )
        tokens = np.count_nonzero(labels >= 0, axis=1)
        return as_records(surprise=surprise, tokens=tokens, vocabulary=np.full(len(labels), vocabulary))

    def score(self, records: Records) -> float:
        if not records["tokens"].any():
            raise UndefinedScoreError("perplexity needs a labelled token, but all labels are negative")
        return float(_perplexity(records["surprise"].sum(), records["tokens"].sum()))

    def chance(self, records: Records) -> float:
        return float(records["vocabulary"].max())

    def sample_scores(self, records: Records) -> NDArray[np.float64]:
        return _perplexity(records["surprise"], np.maximum(records["tokens"], 1))

    def predicted(self, outputs: Sequence[Array]) -> Array:
        tokens = np.asarray(self._scored_head.values(outputs).argmax(axis=-1))
        return tokens.ravel() if tokens.size == len(outputs[0]) else tokens

    def _resampler(self, records: Records) -> Resampler:
        return lambda counts: _perplexity(counts @ records["surprise"], counts @ records["tokens"])

    def _surprise(self, rows: Array, tokens: Array) -> float:
        """Return the negative log-likelihood of one sample's tokens."""
        logits = rows.astype(np.float64)
        if self._scored_head.op == "SOFTMAX":
            logits = np.log(np.maximum(logits, _LEAST_PROBABILITY))
        with np.errstate(invalid="ignore"):
            logits -= logits.max(axis=1, keepdims=True)
        return float((np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(tokens)), tokens]).sum())


def _perplexity(surprise: Array, tokens: Array) -> NDArray[np.float64]:
    with np.errstate(over="ignore"):
        return np.exp(ratio(surprise, tokens))

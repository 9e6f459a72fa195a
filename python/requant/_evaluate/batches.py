"""One pass over a data set: its batches, with a progress bar and without placeholder labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import warn
from requant._base.progress import with_progress
from requant._data import Batch, Dataset
from requant._evaluate.metrics import Metric


def read_batches(
    dataset: Dataset,
    title: str,
    metric: Metric | None = None,
    *,
    max_samples: int | None = None,
    real: bool = False,
) -> Iterator[Batch]:
    """Yield the batches of `Dataset.batches`, counted by a bar called `title`.

    If they are to be scored by a `metric` of classes, placeholder labels that came with the data are dropped.
    """
    if metric is not None and dataset.label_doubt:
        warn(dataset.label_doubt)
    batches = dataset.batches(max_samples, real=real)
    if metric is not None and metric.takes_classes and not dataset.has_separate_labels:
        batches = _without_placeholders(batches)
    return with_progress(batches, dataset.count, title)


def are_placeholders(labels: NDArray[Any]) -> bool:
    """Say whether all labels are -1, with which a file marks its samples as unlabelled."""
    return labels.dtype != object and bool(np.all(labels == -1))


def _without_placeholders(batches: Iterable[Batch]) -> Iterator[Batch]:
    unlabelled = True
    for batch in batches:
        if batch.start == 0:
            unlabelled = batch.labels is None or are_placeholders(batch.labels)
        elif unlabelled and batch.labels is not None and not are_placeholders(batch.labels):
            raise ValueError("sample 0 has label -1, but later samples are labelled; label all or none")
        yield replace(batch, labels=None, pooling=None) if unlabelled else batch

"""`compare`: runs a reference and a candidate on the same data, in one pass, and measures how they differ."""

import copy
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from requant._base.errors import ModelError
from requant._compare.pairing import Pairing, pair, pair_with_twin
from requant._compare.report import Report
from requant._compare.runners import aligned, open_for_both, run_both
from requant._compare.statistics import Tally
from requant._compare.subset import Subset
from requant._data import Dataset, is_data_path
from requant._evaluate.batches import read_batches
from requant._evaluate.evaluation import Evaluation, paired_accuracy
from requant._evaluate.metrics import Metric, MetricLike, as_metric
from requant._evaluate.runner import Runner
from requant._interpreter import Interpreter, engine_of
from requant._model import Graph, Model, ModelSource, load
from requant._model.equalization_metadata import equalized_like
from requant._model.formats import format_named_by
from requant._model.masks import masked_tensors
from requant._model.operators import traits_of
from requant._model.reader import identify
from requant._runtime.engine import Engine
from requant._targets.registry import Target

_SAMPLES_PER_THREAD = 32  # in one batch: enough that the cores finish it at nearly the same time


def compare(
    reference: ModelSource | Interpreter | None,
    candidate: Any,
    data: Any = None,
    labels: Any = None,
    *,
    metric: MetricLike = "top1",
    target: Target | None = None,
    threads: int | None = None,
    codes: bool | None = None,
    preprocess: Callable[[Any], Any] | None = None,
) -> Report:
    """Run two versions of a network on `data`, and report where and why `candidate` departs from `reference`.

    Each is a model or an `Interpreter`. With `reference` None, or as ``compare(model, data)``, the reference
    is the candidate's dequantized twin. `target` is the candidate's, and `threads` serves both.

    `data`, `codes` and `preprocess` are as for `Interpreter.predict`; the data is read once. `metric` is
    "top1", "top5" or the like, or a function of (outputs, labels) that scores each sample of a batch, higher
    being better. Raises `ValueError` if the models are unrelated.

    >>> from requant import samples
    >>> digits = samples.digits()
    >>> compare(digits.float_model, digits.int8_model, digits.x, digits.y).require(max_drop=0.01)
    """
    if reference is not None and not _is_model(candidate, data) and (data is None or labels is None):
        reference, candidate, data, labels = None, reference, candidate, labels if data is None else data
    if data is None:
        raise TypeError("compare needs data: compare(reference, candidate, data) or compare(model, data)")
    scorer = as_metric(metric)
    if target is not None and isinstance(candidate, Interpreter):
        raise ValueError("the candidate is an Interpreter, which has its own target; leave out target=")
    ours = _engine(candidate, target, threads)
    theirs = _engine(ours.model.dequantized() if reference is None else reference, None, ours.threads)
    if theirs is ours:
        theirs = copy.copy(ours)
    if (matched := equalized_like(theirs.model, ours.model)) is not theirs.model:
        theirs = theirs.with_model(matched)
    same_graph = reference is None or theirs.model == ours.model
    pairing = (pair_with_twin if same_graph else pair)(theirs.model, ours.model)
    runners = aligned(Runner(theirs), Runner(ours), pairing)
    dataset = open_for_both(*runners, data, labels=labels, codes=codes, preprocess=preprocess)
    return _measure(*runners, pairing, dataset, scorer)


def _measure(
    reference: Runner, candidate: Runner, pairing: Pairing, dataset: Dataset, metric: Metric
) -> Report:
    threads = candidate.engine.threads
    masked = masked_tensors(Graph(reference.entry.subgraph))
    metric = metric.for_model(reference.model, reference.signature)
    tallies = {
        index: Tally(
            reference.entry.subgraph.tensors[other],
            candidate.entry.subgraph.tensors[index],
            threads,
            masked.get(other, -math.inf),
        )
        for index, other in pairing.tensors.items()
    }
    pairs = tuple(tally.pair for tally in tallies.values())
    ragged = _is_ragged(reference) or _is_ragged(candidate)
    theirs, ours = (Evaluation(metric, has_classes=not ragged) for _ in range(2))
    subset, labels = Subset(), []
    batch_size = 1 if ragged else _SAMPLES_PER_THREAD * threads
    for batch in read_batches(dataset, "compare", metric, max_samples=batch_size, real=True):
        expected, actual = run_both(reference, candidate, batch, pairs, ragged=ragged)
        theirs.add(expected, batch)
        ours.add(actual, batch, expected)
        subset.offer(batch)
        if batch.labels is not None and batch.labels.ndim == 1 and batch.labels.dtype != object:
            labels.append(batch.labels.copy())
    columns = {
        "sample": np.arange(ours.count),
        "label": np.concatenate(labels) if labels else None,
        "reference": theirs.classes,
        "candidate": ours.classes,
        "reference_score": theirs.sample_scores,
        "candidate_score": ours.sample_scores,
    }
    return Report(
        runners=(reference, candidate),
        pairing=pairing,
        statistics={index: tally.statistics() for index, tally in tallies.items()},
        samples={name: column for name, column in columns.items() if column is not None},
        subset=subset,
        metric=metric,
        accuracy=paired_accuracy(theirs, ours),
    )


def _is_model(second: object, third: object) -> bool:
    """Say whether `compare`'s second argument is a model, and not the data."""
    if not isinstance(second, str | os.PathLike):
        return isinstance(second, Model | Interpreter | bytes | bytearray | memoryview)
    path = Path(second)
    if _holds_model(path):
        return True
    if is_data_path(path):
        return False
    # A pipe, or a missing, damaged or foreign file: the call's form decides which reader gets to judge it.
    return third is not None or format_named_by(path) is not None


def _holds_model(path: Path) -> bool:
    if not path.is_file():  # reading the start of a pipe would use it up
        return False
    with path.open("rb") as file:
        try:
            identify(file.read(64))
        except ModelError:
            return False
    return True


def _engine(given: ModelSource | Interpreter, target: Target | None, threads: int | None) -> Engine:
    return engine_of(given) if isinstance(given, Interpreter) else Engine(load(given), target, threads)


def _is_ragged(runner: Runner) -> bool:
    """Say whether the data can decide the size of an output, as it does a detector's list of boxes."""
    selects = any(
        traits_of(node).has_ragged_output for graph in runner.model.subgraphs for node in graph.nodes
    )
    return selects and any(-1 in (tensor.shape_signature or ()) for tensor in runner.entry.outputs)

"""`compare`: one pass over the data with both models."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from requant._base.progress import with_progress
from requant._compare.pairing import pair, pair_with_twin
from requant._compare.report import Report
from requant._compare.sides import Arrays, Side, make_sides, open_for
from requant._compare.statistics import Tally
from requant._compare.subset import Subset
from requant._data import Batch
from requant._evaluate.scores import Metric, metric_name, predicted_classes, sample_scores
from requant._interpreter import Interpreter, engine_of, join_outputs
from requant._model import Model, ModelSource, load
from requant._model.equalization_metadata import equalized_like
from requant._model.formats import format_named_by
from requant._native import _core
from requant._targets.registry import Target

_SAMPLES_PER_THREAD = 32  # in one batch: enough that the cores finish it at nearly the same time
_SELECTING = ("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "WHERE")


def compare(
    reference: ModelSource | Interpreter | None,
    candidate: Any,
    data: Any = None,
    labels: Any = None,
    *,
    metric: Metric = "top1",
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
    metric_name(metric)
    if target is not None and isinstance(candidate, Interpreter):
        raise ValueError("the candidate is an Interpreter, which has its own target; leave out target=")
    ours = _interpreter(candidate, target, threads)
    theirs = _interpreter(ours.model.dequantized() if reference is None else reference, None, ours.threads)
    if theirs is ours:
        theirs = copy.copy(ours)
    if (matched := equalized_like(theirs.model, ours.model)) is not theirs.model:
        theirs = Interpreter(
            matched, engine_of(theirs).target, theirs.threads, max_memory=engine_of(theirs).max_memory
        )
    same_graph = reference is None or theirs.model == ours.model
    pairing = (pair_with_twin if same_graph else pair)(theirs.model, ours.model)
    sides = make_sides(theirs, ours, pairing)
    dataset = open_for(*sides, data, labels=labels, codes=codes, preprocess=preprocess)

    tallies = {
        index: Tally(theirs.model.tensors[other], ours.model.tensors[index], ours.threads)
        for index, other in pairing.tensors.items()
    }
    pairs = tuple(tally.pair for tally in tallies.values())
    subset, results = Subset(), []
    ragged = _is_ragged(theirs.model) or _is_ragged(ours.model)
    batches = dataset.batches(1 if ragged else _SAMPLES_PER_THREAD * ours.threads, real=True)
    if labels is None and not callable(metric):
        batches = _without_placeholders(batches)
    for batch in with_progress(batches, dataset.count, "compare"):
        results.append(_judge(*_run(*sides, batch, pairs, ragged), batch, metric, has_classes=not ragged))
        subset.offer(batch)
    samples = {name: np.concatenate([result.pop(name) for result in results]) for name in list(results[0])}
    statistics = {index: tally.statistics() for index, tally in tallies.items()}
    return Report(sides, pairing, statistics, samples, subset, metric)


def _is_model(second: object, third: object) -> bool:
    """Say whether `compare`'s second argument is a model, and not the data."""
    if isinstance(second, str | os.PathLike):
        return third is not None or format_named_by(second) is not None
    return isinstance(second, Model | Interpreter | bytes | bytearray | memoryview)


def _interpreter(side: ModelSource | Interpreter, target: Target | None, threads: int | None) -> Interpreter:
    return side if isinstance(side, Interpreter) else Interpreter(load(side), target, threads)


def _is_ragged(model: Model) -> bool:
    """Say whether the data can decide the size of an output, as it does a detector's list of boxes."""
    selects = any(node.op in _SELECTING for graph in model.subgraphs for node in graph.nodes)
    return selects and any(-1 in (tensor.shape_signature or ()) for tensor in model.outputs)


def _without_placeholders(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Drop the labels of a file that marks its samples as unlabelled with -1."""
    unlabelled = True
    for batch in batches:
        if batch.start == 0:
            unlabelled = batch.labels is None or bool(np.all(batch.labels == -1))
        elif unlabelled and batch.labels is not None and np.any(batch.labels != -1):
            raise ValueError("sample 0 has label -1, but later samples are labelled; label all or none")
        yield replace(batch, labels=None) if unlabelled else batch


def _run(
    reference: Side, candidate: Side, batch: Batch, pairs: tuple[Any, ...], ragged: bool
) -> tuple[Arrays, Arrays]:
    theirs, ours = engine_of(reference.interpreter), engine_of(candidate.interpreter)
    first, second = sorted((theirs, ours), key=id)  # so that two calls with swapped sides cannot deadlock
    with first.lock, second.lock:
        expected, actual = _core.compare(
            theirs.core, reference.feed(batch), ours.core, candidate.feed(batch), batch.start, pairs
        )
    return _real_outputs(reference, expected, ragged), _real_outputs(candidate, actual, ragged)


def _real_outputs(side: Side, raw: Arrays, ragged: bool) -> Arrays:
    model = side.interpreter.model
    outputs = join_outputs(model, [raw])
    for position, tensor in enumerate(model.outputs):
        if ragged and (tensor.shape_signature or ())[:1] == (-1,):  # a list of one is not a batch of one
            outputs[position] = outputs[position].reshape(raw[position].shape)
    return side.shared(outputs)


def _judge(
    expected: Arrays, actual: Arrays, batch: Batch, metric: Metric, *, has_classes: bool
) -> dict[str, Any]:
    """Return the batch's rows of `Report.samples`, by column."""
    columns: dict[str, Any] = {"sample": np.arange(batch.start, batch.start + len(batch))}
    if batch.labels is not None and batch.labels.ndim == 1:
        columns["label"] = batch.labels.copy()
    for side, outputs in (("reference", expected), ("candidate", actual)):
        if has_classes and outputs and (classes := predicted_classes(outputs[0])) is not None:
            columns[side] = classes
    if batch.labels is not None:
        columns["reference_score"] = sample_scores(expected, batch.labels, metric, batch.start)
        columns["candidate_score"] = sample_scores(actual, batch.labels, metric, batch.start)
    return columns

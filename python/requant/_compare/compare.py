"""`compare`: runs a reference and a candidate on the same data, in one pass, and measures how they differ."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from requant._compare.function import FunctionRunner, stand_in, whole_sequences
from requant._compare.gallery import Gallery
from requant._compare.pairing import Pairing, pair, pair_with_twin
from requant._compare.report import TWIN, Report, name_of
from requant._compare.runners import aligned, open_for_both, run_both, with_feedback
from requant._compare.statistics import Tally
from requant._compare.subset import Subset
from requant._data import Dataset, Preprocess, Sequences, is_data_path
from requant._data.dataset import batch_size
from requant._data.sequences import SequenceDataset
from requant._evaluate.batches import read_batches
from requant._evaluate.evaluation import Evaluation, paired_accuracy
from requant._evaluate.metrics import Metric, MetricLike, as_metric
from requant._evaluate.runner import Runner
from requant._interpreter import Interpreter, instance_of
from requant._model import Graph, Model, ModelSource, load
from requant._model.entry_points import with_first
from requant._model.equalization_metadata import equalized_like
from requant._model.formats import format_of
from requant._model.load import is_named_like_a_model
from requant._model.masks import masked_tensors
from requant._model.operators import traits_of
from requant._runtime.instance import Instance
from requant._targets.registry import Target

_SAMPLES_PER_THREAD = 32  # in one batch: enough that the cores finish it at nearly the same time
_SHORT_ROW = 2048


def compare(
    reference: ModelSource | Interpreter | Callable[..., Any] | None,
    candidate: Any,
    data: Any = None,
    labels: Any = None,
    *,
    metric: MetricLike = "top1",
    target: Target | None = None,
    threads: int | None = None,
    codes: bool | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    signature: str | None = None,
    stream: bool | None = None,
) -> Report:
    """Run two versions of a network on `data`, and report where and why `candidate` departs from `reference`.

    Each is a model or an `Interpreter`. With `reference` None, or as ``compare(model, data)``, the reference
    is the candidate's dequantized twin. It may also be a PyTorch module, or any function of a batch of each
    input; only the outputs are then compared. `target` is the candidate's, and `threads` serves both.

    `data`, `codes`, `preprocess`, `signature` and `stream` are as for `Interpreter.predict`, but a stream
    starts from the initial state. The data is read once. `metric` is a name such as "top5" or "map", an
    object from `requant.metrics`, or a function of (outputs, labels) that scores each sample of a batch,
    higher being better. Raises `ValueError` if the models are unrelated.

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
    ours = _instance(candidate, target, threads)
    name = name_of(ours.model)
    subgraph, is_sequential = ours.entry(signature).index, bool(stream) or isinstance(data, Sequences)
    if callable(reference):
        tested = Runner(_for_entry(ours, signature, private=is_sequential)).taking(data)
        runner, pairing = stand_in(reference, tested)
        origin = f"the function {runner.name}"
        runners = aligned(runner, tested, pairing)
    else:
        given = reference if reference is None or isinstance(reference, Interpreter) else load(reference)
        origin = TWIN if given is None else name_of(given.model if isinstance(given, Interpreter) else given)
        theirs = _reference_instance(given, ours)
        theirs, ours = (_for_entry(instance, signature, private=is_sequential) for instance in (theirs, ours))
        same_graph = reference is None or theirs.model == ours.model
        pairing = (pair_with_twin if same_graph else pair)(theirs.model, ours.model)
        runners = aligned(*with_feedback(Runner(theirs), Runner(ours), pairing, data), pairing)
    scorer = runners[1 if callable(reference) else 0].bound(scorer)
    dataset = open_for_both(*runners, data, stream=stream, labels=labels, codes=codes, preprocess=preprocess)
    is_bgr = isinstance(preprocess, Preprocess) and preprocess.bgr
    report = _measure(*runners, pairing, dataset, scorer, subgraph, is_bgr)
    report.reference_name, report.candidate_name = origin, name
    return report


def _measure(
    reference: Runner,
    candidate: Runner,
    pairing: Pairing,
    dataset: Dataset,
    metric: Metric,
    subgraph: int,
    is_bgr: bool,
) -> Report:
    threads = candidate.instance.threads
    masked = masked_tensors(Graph(reference.entry.subgraph))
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
    subset, gallery, labels, positions = Subset(), Gallery(theirs, ours, is_bgr), [], []
    size = 1 if ragged else _batch_size(candidate, dataset)
    batches = read_batches(dataset, "compare", metric, max_samples=size, real=True)
    for batch in whole_sequences(batches) if isinstance(reference, FunctionRunner) else batches:
        expected, actual = run_both(reference, candidate, batch, pairs, ragged=ragged)
        theirs.add(expected, batch)
        ours.add(actual, batch, expected)
        subset.offer(batch)
        gallery.offer(batch, expected, actual)
        if batch.labels is not None and batch.labels.ndim == 1 and batch.labels.dtype != object:
            labels.append(batch.labels[batch.ends] if batch.pooling else batch.labels.copy())
        if batch.ends is not None and batch.positions is not None and not batch.pooling:
            positions.append(batch.positions)
    frames = np.concatenate(positions) if positions else None
    columns = {
        "sample": np.arange(ours.count),
        "sequence": None if frames is None else np.cumsum(frames == 0) - 1,
        "frame": frames,
        "label": np.concatenate(labels) if labels else None,
        "reference": theirs.classes,
        "candidate": ours.classes,
        "reference_score": theirs.sample_scores,
        "candidate_score": ours.sample_scores,
    }
    return Report(
        runners=(reference, candidate),
        pairing=pairing,
        statistics={
            index: tally.statistics(local=pairing.obstacle is None) for index, tally in tallies.items()
        },
        samples={name: column for name, column in columns.items() if column is not None},
        subset=subset,
        metric=metric,
        accuracy=paired_accuracy(theirs, ours),
        subgraph=subgraph,
        pictures=gallery.pictures,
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
    return third is not None or is_named_like_a_model(second)


def _holds_model(path: Path) -> bool:
    if not path.is_file():  # reading the start of a pipe would use it up
        return False
    with path.open("rb") as file:
        return format_of(file.read(8)) is not None


def _instance(given: ModelSource | Interpreter, target: Target | None, threads: int | None) -> Instance:
    return instance_of(given) if isinstance(given, Interpreter) else Instance(load(given), target, threads)


def _reference_instance(given: ModelSource | Interpreter | None, ours: Instance) -> Instance:
    theirs = _instance(ours.model.dequantized() if given is None else given, None, ours.threads)
    matched = equalized_like(theirs.model, ours.model)
    return theirs if matched is theirs.model and theirs is not ours else theirs.with_model(matched)


def _for_entry(instance: Instance, signature: str | None, *, private: bool) -> Instance:
    """Return an instance whose first subgraph is the entry point, since the analyses look at that one.

    An instance holds an unfinished sequence between batches, so for those it must be `private`.
    """
    index = instance.entry(signature).index
    return instance.with_model(with_first(instance.model, index)) if index or private else instance


def _batch_size(runner: Runner, dataset: Dataset) -> int:
    """Short outputs allow larger batches, which cost less in Python. A thread takes whole sequences."""
    samples = _SAMPLES_PER_THREAD * runner.instance.threads
    outputs = runner.entry.outputs
    if isinstance(dataset, SequenceDataset):
        return max(samples, batch_size([tensor.shape for tensor in outputs], None))
    sizes = [math.prod((tensor.shape_signature or tensor.shape)[1:]) for tensor in outputs]
    are_rows = all(len(tensor.shape) == 2 for tensor in outputs)
    return 4 * samples if are_rows and all(0 < size <= _SHORT_ROW for size in sizes) else samples


def _is_ragged(runner: Runner) -> bool:
    """Say whether the data can decide the size of an output, as it does a detector's list of boxes."""
    selects = any(
        traits_of(node).has_ragged_output for graph in runner.model.subgraphs for node in graph.nodes
    )
    return selects and any(-1 in (tensor.shape_signature or ()) for tensor in runner.entry.outputs)

"""Run a model on data, and show or save its outputs as real values."""

import argparse
import io
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import requant
from requant._base.files import write_atomically
from requant._cli import options
from requant._cli.terminal import Heading, Outcome, Paragraph, wrote
from requant._data import Batch, Dataset
from requant._data.names import read_class_names
from requant._evaluate.batches import are_placeholders, read_batches
from requant._evaluate.evaluation import evaluate_joined
from requant._evaluate.metrics import as_metric
from requant._evaluate.runner import Runner
from requant._model import load
from requant._model.load import file_and_member
from requant._model.tflite_metadata import usage_of
from requant._report.documents import Document
from requant._report.tables import Fact, cell, tabulate
from requant._runtime.instance import Instance
from requant._targets.registry import resolve_target, target_name
from requant.metrics import MeanAP, Metric, TopK
from requant.metrics._outputs import class_count

_SHOWN_SAMPLES, _SHOWN_VALUES = 5, 6


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data_path(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=options.output_file(".npz", ".npy", ".h"),
        metavar="FILE",
        help="save the outputs: to .npz as output_0, output_1, ..., or the only one to .npy; or to .h, "
        "as golden vectors with the inputs and each node's checksum",
    )
    parser.add_argument(
        "--samples", type=options.count, metavar="N", help="how many go into golden vectors (default: all)"
    )
    options.add_metric(parser)
    options.add_target(parser)
    options.add_threads(parser)
    options.add_data(parser)
    options.add_state(parser)


def execute(arguments: argparse.Namespace) -> Outcome:
    data, keywords = options.reading(options.data_path(arguments), arguments)
    path = arguments.output
    if path and path.suffix.lower() == ".h":
        return _save_golden(data, keywords, arguments)
    if arguments.samples:
        raise ValueError("--samples is for golden vectors, and needs -o FILE.h")
    instance = Instance(load(arguments.model), options.target(arguments), arguments.threads)
    runner = Runner(instance, keywords.pop("signature")).taking(data)
    tensors = runner.entry.outputs
    if path and path.suffix.lower() == ".npy" and len(tensors) != 1:
        raise ValueError(f"an .npy file holds one output, but the model has {len(tensors)}: use .npz")
    dataset = runner.open(data, labels=options.labels(arguments), codes=arguments.codes, **keywords)
    metric = runner.bound(as_metric(arguments.metric))
    seen: list[Batch] = []

    def remembered(batch: Batch) -> Batch:
        seen.append(batch.without_inputs())
        return batch

    outputs = runner.predict(map(remembered, read_batches(dataset, "run")))
    score = _score(outputs, seen, metric, dataset)
    lengths = _sequence_lengths(seen)
    if path:
        _save(outputs, lengths, path)
    described = [
        {"tensor": tensor.index, "name": tensor.name, **_summary(values), "values": None if path else values}
        for tensor, values in zip(tensors, outputs, strict=True)
    ]
    target, samples = target_name(instance.target), sum(map(len, seen))
    document = {
        "target": target,
        "samples": samples,
        "top1": score if metric.name == "top1" else None,
        "metric": metric.name,
        "score": score,
        "outputs": described,
        "file": path,
    }
    if lengths is not None:
        document["lengths"] = lengths
    names = None if isinstance(metric, MeanAP) else _class_names(runner, arguments)
    return Outcome(document, _text(document, metric, names))


def _save_golden(data: object, keywords: dict[str, Any], arguments: argparse.Namespace) -> Outcome:
    if unused := options.given(arguments, "labels", "classes"):
        raise ValueError(f"golden vectors are not scored, so --{next(iter(unused))} does not apply")
    model, path = load(arguments.model), arguments.output
    if path.exists() and path.samefile(file_and_member(arguments.model)[0]):
        raise ValueError(f"{path} is the model itself: choose another name for the output")
    target = resolve_target(options.target(arguments), model)
    keywords |= options.given(arguments, "samples", "codes")
    samples = requant.save_golden(model, data, path, target=target, **keywords)
    note = "" if arguments.target else "the default; a board needs its own, such as --target tflm"
    facts = [Fact("Target", target_name(target), note), Fact("Samples", f"{samples:,}")]
    return Outcome({"target": target_name(target), "samples": samples, "file": path}, [facts, wrote([path])])


def _sequence_lengths(batches: list[Batch]) -> NDArray[np.int64] | None:
    ends = [b.positions[b.ends] + 1 for b in batches if b.ends is not None and b.positions is not None]
    return np.concatenate(ends) if ends else None


def _class_names(runner: Runner, arguments: argparse.Namespace) -> Mapping[int, str]:
    if arguments.classes is not None:
        return read_class_names(Path(arguments.classes).expanduser()).names
    names = usage_of(runner.model).classes
    return dict(enumerate(names)) if len(names) == class_count(runner.entry) else {}


def _score(
    outputs: list[NDArray[Any]], batches: list[Batch], metric: Metric, dataset: Dataset
) -> float | None:
    """Labels that merely came with the data may be placeholders, and need not suit the model."""
    asked_for = dataset.has_separate_labels
    is_unlabelled = all(batch.labels is None or are_placeholders(batch.labels) for batch in batches)
    if not outputs or (is_unlabelled and not asked_for):
        return None
    if dataset.label_doubt:
        warnings.warn(dataset.label_doubt, stacklevel=1)
    try:
        records = evaluate_joined(outputs, batches, metric).records
        return None if records is None else metric.score(records)
    except ValueError as error:
        if asked_for:
            raise
        warnings.warn(f"the data's labels are not used: {error}", stacklevel=1)
        return None


def _summary(values: NDArray[Any]) -> Document:
    if not values.size:
        return {"shape": values.shape, "min": None, "mean": None, "max": None}
    with np.errstate(invalid="ignore"):
        mean = values.mean(dtype=np.float64)
    return {
        "shape": values.shape,
        "min": float(values.min()),
        "mean": float(mean),
        "max": float(values.max()),
    }


def _save(outputs: list[NDArray[Any]], lengths: NDArray[np.int64] | None, path: Path) -> None:
    file = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(file, outputs[0])
    else:
        named: dict[str, Any] = {f"output_{position}": values for position, values in enumerate(outputs)}
        if lengths is not None:
            named["lengths"] = lengths
        np.savez(file, **named)
    write_atomically(path, file.getvalue())


def _text(document: Document, metric: Metric, names: Mapping[int, str] | None) -> Iterator[Paragraph]:
    heading = "Accuracy" if isinstance(metric, TopK) else "Score"
    score = (
        []
        if document["score"] is None
        else [Fact(heading, cell(document["score"], metric.format), metric.title)]
    )
    yield [Fact("Target", document["target"]), Fact("Samples", f"{document['samples']:,}"), *score]
    yield tabulate(document["outputs"], ("tensor", "shape", "min", "mean", "max", "name"))
    if document["file"]:
        yield wrote([document["file"]])
        return
    for output in document["outputs"]:
        yield Heading(f"First values of tensor {output['tensor']}")
        yield tabulate(
            _first_values(output["values"], names),
            ("sample", "class", *(["name"] if names else []), "values"),
        )


def _first_values(output: NDArray[Any], names: Mapping[int, str] | None) -> list[Document]:
    """`names` is None for a detector, whose lists only look like class scores."""
    classes = None if names is None else TopK().predicted([output[:_SHOWN_SAMPLES]])
    return [
        {
            "sample": sample,
            "class": None if classes is None else classes[sample],
            "name": None if classes is None or not names else names.get(classes[sample]),
            "values": _leading_values(values),
        }
        for sample, values in enumerate(map(np.asarray, output[:_SHOWN_SAMPLES]))
    ]


def _leading_values(values: NDArray[Any]) -> str:
    shown = " ".join(map(cell, values.flat[:_SHOWN_VALUES].tolist()))
    return f"{shown} ..." if values.size > _SHOWN_VALUES else shown

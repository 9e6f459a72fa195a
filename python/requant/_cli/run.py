"""Run a model on data, and show or save its outputs as real values."""

import argparse
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import requant
from requant._base.files import write_atomically
from requant._base.progress import with_progress
from requant._cli import options
from requant._cli.terminal import Heading, Outcome, Paragraph, wrote
from requant._data import Batch
from requant._report.documents import Document
from requant._report.tables import Fact, cell, tabulate

_SHOWN_SAMPLES, _SHOWN_VALUES = 5, 6


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_data_path(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=options.output_file(".npz", ".npy"),
        metavar="FILE",
        help="save the outputs: to .npz as output_0, output_1, ..., or the only one to .npy",
    )
    options.add_target(parser)
    options.add_threads(parser)
    parser.add_argument("--stream", action="store_true", help="keep the model's state from sample to sample")
    options.add_data(parser)


def execute(arguments: argparse.Namespace) -> Outcome:
    data, path = options.data_path(arguments), arguments.output
    net = requant.Interpreter(arguments.model, options.target(arguments), arguments.threads)
    if path and path.suffix.lower() == ".npy" and len(net.model.outputs) != 1:
        raise ValueError(
            f"an .npy file holds one output, but the model has {len(net.model.outputs)}: use .npz"
        )
    dataset = net._open(
        data, labels=arguments.labels, codes=arguments.codes, preprocess=options.preprocess(arguments)
    )
    samples, labels = 0, []

    def note(batch: Batch) -> Batch:
        nonlocal samples
        samples += len(batch)
        if batch.labels is not None:
            labels.append(batch.labels)
        return batch

    outputs = net._predict(
        map(note, with_progress(dataset.batches(), dataset.count, "run")), arguments.stream
    )
    top1 = _top1(outputs, np.concatenate(labels), arguments.labels is not None) if labels else None
    if path:
        _save(outputs, path)
    described = [
        {"tensor": tensor.index, "name": tensor.name, **_summary(values), "values": None if path else values}
        for tensor, values in zip(net.model.outputs, outputs, strict=True)
    ]
    document = {"target": net.target, "samples": samples, "top1": top1, "outputs": described, "file": path}
    return Outcome(document, _text(document))


def _top1(outputs: list[NDArray[Any]], labels: NDArray[Any], asked_for: bool) -> float | None:
    """Labels that merely came with the data need not suit the model, and -1 marks samples as unlabelled."""
    from requant._evaluate.scores import sample_scores

    if not outputs or (not asked_for and np.all(labels == -1)):
        return None
    try:
        return float(sample_scores(outputs, labels).mean())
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


def _save(outputs: list[NDArray[Any]], path: Path) -> None:
    file = io.BytesIO()
    if path.suffix.lower() == ".npy":
        np.save(file, outputs[0])
    else:
        named: dict[str, Any] = {f"output_{position}": values for position, values in enumerate(outputs)}
        np.savez(file, **named)
    write_atomically(path, file.getvalue())


def _text(document: Document) -> Iterator[Paragraph]:
    top1 = [] if document["top1"] is None else [Fact("Accuracy", f"{document['top1']:.2%}", "top-1")]
    yield [Fact("Target", document["target"]), Fact("Samples", f"{document['samples']:,}"), *top1]
    yield tabulate(document["outputs"], ("tensor", "shape", "min", "mean", "max", "name"))
    if document["file"]:
        yield wrote([document["file"]])
        return
    for output in document["outputs"]:
        yield Heading(f"First values of tensor {output['tensor']}")
        yield tabulate(_first_values(output["values"]), ("sample", "class", "values"))


def _first_values(output: NDArray[Any]) -> list[Document]:
    from requant._evaluate.scores import predicted_classes

    classes = predicted_classes(output[:_SHOWN_SAMPLES])
    return [
        {
            "sample": sample,
            "class": None if classes is None else classes[sample],
            "values": " ".join(map(cell, values.flat[:_SHOWN_VALUES].tolist()))
            + (" ..." if values.size > _SHOWN_VALUES else ""),
        }
        for sample, values in enumerate(map(np.asarray, output[:_SHOWN_SAMPLES]))
    ]

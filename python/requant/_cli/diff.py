"""Find the first node at which tensors dumped on a device differ. Fails if there is one."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

import requant
from requant._base.findings import Findings
from requant._cli import options
from requant._cli.terminal import Outcome, Paragraph, wrote
from requant._data import open_data
from requant._model import Model
from requant._model.entry_points import with_first
from requant._model.tflite_metadata import usage_of
from requant._report.documents import Document, records
from requant._report.tables import differences
from requant._runtime.entry import Entry

if TYPE_CHECKING:
    from requant._diff.result import Diff

_RAW_SUFFIXES = (".bin", ".raw")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "input", metavar="INPUT", help="what the device was given: data, or a .bin or .raw file"
    )
    parser.add_argument(
        "dump", metavar="DUMP", help="a text log, an .npz file, or a folder of raw, .npy or text files"
    )
    parser.add_argument("--sample", type=int, metavar="N", help="which sample of INPUT, if it has several")
    options.add_signature(parser)
    options.add_target(parser)
    parser.add_argument(
        "--tolerance",
        type=options.number,
        metavar="T",
        help="for floats, as a fraction of the greatest magnitude",
    )
    parser.add_argument(
        "-o",
        "--save",
        type=options.output_file(),
        metavar="PATH",
        help="save the first node that differs as a model, with its inputs and outputs beside it",
    )
    options.add_data(parser, labels=False)


def execute(arguments: argparse.Namespace) -> Outcome:
    model = requant.load(arguments.model)
    result = requant.diff(
        model,
        _inputs(with_first(model, Entry(model, arguments.signature).index), arguments),
        arguments.dump,
        target=options.target(arguments),
        **options.given(arguments, "tolerance", "signature"),
    )
    nodes = records(result.nodes)
    has_case = any(node["status"] == "differs" for node in nodes)
    document = {
        "target": result.target,
        "first": result.first,
        "explained_by": result.explained_by,
        "ignored": result.ignored,
        "nodes": nodes,
        "files": result.save(arguments.save) if arguments.save and has_case else (),
    }
    failure = None if result.first is None else f"the dump differs from {result.target}"
    return Outcome(document, _text(result, document), failure)


def _inputs(model: Model, arguments: argparse.Namespace) -> tuple[NDArray[Any], ...]:
    if Path(arguments.input).suffix.lower() in _RAW_SUFFIXES:
        if flags := options.given(arguments, "sample", "size", "mean", "scale"):
            raise ValueError(f"a raw file is the input's own bytes, so --{next(iter(flags))} does not apply")
        return (_raw_input(model, Path(arguments.input)),)
    try:
        return _sample(model, arguments, arguments.codes)
    except ValueError:
        if arguments.codes is None:  # the input's own dtype means codes here, as it does to `diff`
            with suppress(ValueError, TypeError):
                return _sample(model, arguments, True)
        raise


def _raw_input(model: Model, path: Path) -> NDArray[Any]:
    from requant._diff.dump import read_dump

    if len(model.inputs) != 1:
        raise ValueError(
            f"a raw file holds one input, but the model has {len(model.inputs)}: use an .npz file"
        )
    index = model.inputs[0].index
    return read_dump({index: path.read_bytes()}, model, {}).values[index]


def _sample(model: Model, arguments: argparse.Namespace, codes: bool | None) -> tuple[NDArray[Any], ...]:
    dataset = open_data(
        arguments.input,
        model.inputs,
        codes=codes,
        preprocess=options.preprocess(arguments),
        input_names=Entry(model).input_names,
        usage=usage_of(model),
    )
    wanted = arguments.sample or 0
    for batch in dataset.batches():
        if arguments.sample is None and (dataset.count or len(batch)) > 1:
            raise ValueError(f"{arguments.input} has several samples: say which the device ran with --sample")
        if 0 <= wanted - batch.start < len(batch):
            return tuple(x[wanted - batch.start, ...] for x in batch.inputs)
    raise ValueError(f"{arguments.input} has no sample {wanted}")


def _text(result: "Diff", document: Document) -> Iterator[Paragraph]:
    yield "\n".join(result._summary())
    yield differences(document["nodes"])
    yield Findings(filter(None, [result.first]))
    yield wrote(document["files"])

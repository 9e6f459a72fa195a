"""List the targets; or run a model on each, and show how far they lie apart."""

import argparse
from collections.abc import Iterator

import requant
from requant._base.wording import counted
from requant._cli import options
from requant._cli.terminal import Heading, Outcome, Paragraph
from requant._report.documents import Document, records
from requant._report.tables import Fact, tabulate


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help=options.MODEL_HELP)
    options.add_data_path(parser, f"{options.DATA_HELP} (default: random inputs)")
    parser.add_argument(
        "--targets",
        action="extend",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B",
        help="only these; the others are held against the first (default: all)",
    )
    options.add_metric(parser)
    options.add_threads(parser)
    options.add_data(parser)
    options.add_state(parser)


def execute(arguments: argparse.Namespace) -> Outcome:
    from requant._evaluate.metrics import as_metric

    has_data = bool(options.given(arguments, "data", "data_option"))
    if arguments.model is None:
        if has_data or arguments.targets:
            raise ValueError("MODEL is missing")
        rows = records(requant.targets())
        return Outcome({"targets": rows}, [[Fact(row["name"], row["runtime"]) for row in rows]])

    if arguments.sequences and not has_data:
        raise ValueError("--sequences needs DATA")
    data, keywords = options.reading(options.data_path(arguments) if has_data else "", arguments)
    keywords |= options.given(arguments, "targets", "metric", "codes", "threads")
    keywords["labels"] = options.labels(arguments)
    table = requant.compare_targets(arguments.model, data if has_data else None, **keywords)
    metric = as_metric(arguments.metric)
    document = {"random_inputs": not has_data, "metric": metric.name, "rows": records(table)}
    return Outcome(document, _text(document, metric.format))


def _text(document: Document, spec: str) -> Iterator[Paragraph]:
    rows = document["rows"]
    inputs = "random inputs, which show less than real ones" if document["random_inputs"] else "the data"
    yield (
        f"Each target against {rows[0]['target']}, on {inputs}. It differs on a fraction of the samples, and "
        "by a number of steps if the output is quantized."
    )
    keys = "target", "same_as", "differing", "max_difference", "agreement", "accuracy"
    yield tabulate(rows, keys, {"differing": ".1%", "accuracy": spec})
    for title, key in (("Errors", "error"), ("Warnings", "warnings")):
        if notes := [Fact(row["target"], _first_line(row[key])) for row in rows if row[key]]:
            yield from (Heading(title), notes)


def _first_line(text: str) -> str:
    first, *others = text.splitlines()
    return f"{first} (and {counted(len(others), 'more line')})" if others else first

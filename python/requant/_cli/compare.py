"""Show where and why a quantized model departs from its float original."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import requant
from requant._base.errors import warn
from requant._base.findings import at_least
from requant._base.wording import counted
from requant._cli import options
from requant._cli.terminal import Heading, Outcome, Paragraph, wrote
from requant._compare.report import SHOWN_LAYERS, Report
from requant._report.documents import Document, records, report_document
from requant._report.export import WRITERS
from requant._report.tables import LAYER_COLUMNS, Fact, accuracy_facts, tabulate
from requant._targets.registry import TARGETS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FLOAT] QUANTIZED DATA [options]"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help=f"the models, then DATA: {options.DATA_HELP}. Without FLOAT, the dequantized twin stands in",
    )
    parser.add_argument("--data", metavar="DATA", help="another way to give DATA")
    options.add_target(parser)
    parser.add_argument(
        "--reference-target",
        choices=TARGETS,
        metavar="TARGET",
        help="the first model's target; given one model, compare it with itself on this target",
    )
    options.add_threads(parser)
    options.add_metric(parser)
    parser.add_argument(
        "--max-drop", type=options.number, metavar="D", help="fail if accuracy drops by more, as 0.01 or 1%%"
    )
    parser.add_argument(
        "--min-sqnr", type=options.number, metavar="DB", help="fail if an output's SQNR is lower"
    )
    parser.add_argument(
        "--min-agreement",
        type=options.number,
        metavar="A",
        help="fail if fewer samples get the same class from both, as 0.95 or 95%%",
    )
    options.add_fail_on(parser, None)
    add_report(parser)
    parser.add_argument(
        "--all-layers",
        action="store_true",
        help=f"print every layer, not the {SHOWN_LAYERS} that matter most",
    )
    options.add_data(parser)
    options.add_state(parser)


def add_report(parser: argparse.ArgumentParser) -> None:
    """Declare --report."""
    parser.add_argument(
        "-o",
        "--report",
        action="append",
        default=[],
        type=options.output_file(*WRITERS),
        metavar="FILE",
        help=f"save the report as {', '.join(WRITERS)}; may be repeated",
    )


def execute(arguments: argparse.Namespace) -> Outcome:
    *paths, data = arguments.files + ([arguments.data] if arguments.data else [])
    if not paths or options.is_model(data):
        raise ValueError(f"DATA is missing: after the models, give {options.DATA_HELP}")
    if len(paths) > 2:
        raise ValueError(f"compare takes one or two models and the data, not {len(paths) + 1} files")
    models = [requant.load(path) for path in paths]
    is_quantized = [any(tensor.quantization for tensor in model.tensors) for model in models]
    if arguments.max_drop is not None and is_quantized == [True, False]:
        warn("only the first model is quantized, so its loss passes --max-drop as a gain; give FLOAT first")
    reference = None
    if len(models) == 2 or arguments.reference_target:
        reference = requant.Interpreter(models[0], arguments.reference_target, arguments.threads)
    measured, keywords = options.reading(data, arguments)
    report = requant.compare(
        reference,
        models[-1],
        measured,
        options.labels(arguments),
        metric=arguments.metric,
        target=options.target(arguments),
        threads=arguments.threads,
        codes=arguments.codes,
        **keywords,
    )
    failure = _unmet(report, arguments)
    return present(report, arguments.report, failure, all_layers=arguments.all_layers)


def present(
    report: Report, files: Sequence[Path], failure: str | None = None, *, all_layers: bool = False
) -> Outcome:
    """Save `report` to `files`, and return it for printing."""
    for path in files:
        report.save(path)
    document = {**report_document(report), "failure": failure}
    return Outcome(document, _text(report, document, files, all_layers), failure)


def _unmet(report: Report, arguments: argparse.Namespace) -> str | None:
    if arguments.max_drop is not None and report.accuracy.drop is None:
        raise ValueError("--max-drop needs labels: give --labels, or use --min-sqnr")
    if arguments.min_agreement is not None and report.accuracy.agreement is None:
        raise ValueError("--min-agreement needs an output that gives classes; use --min-sqnr")
    limits = arguments.max_drop, arguments.min_sqnr, arguments.min_agreement
    failures = [] if limits == (None, None, None) else list(report._failures(*limits))
    if arguments.fail_on and (failing := at_least(arguments.fail_on, report.findings)):
        failures.append(f"{counted(len(failing), 'finding')} of severity {arguments.fail_on} or worse")
    return "\n".join(failures) or None


def _text(report: Report, document: Document, files: Sequence[Path], all_layers: bool) -> Iterator[Paragraph]:
    accuracy = report.accuracy
    yield [
        Fact("Candidate", report.candidate_name),
        Fact("Reference", report.reference_name),
        Fact("Target", report.target, f"reference on {report.reference_target}"),
        Fact("Samples", f"{accuracy.samples:,}", "no labels" if accuracy.drop is None else ""),
        *accuracy_facts(accuracy),
    ]
    inputs = [{"op": "(input)", **row} for row in document["inputs"]]
    layers = records(report.layers if all_layers else report._telling_layers(SHOWN_LAYERS))
    yield tabulate(inputs + layers, (*LAYER_COLUMNS, "name"))
    if len(layers) < len(report.layers):
        yield f"These {len(layers)} layers matter most; --all-layers prints all {len(report.layers)}."
    yield "SQNR is signal over the error so far; local counts only what the node adds."
    if unpaired := document["unpaired"]:
        yield Heading(f"{counted(len(unpaired), 'tensor')} that only one model has")
        yield tabulate(shown := unpaired if all_layers else unpaired[:SHOWN_LAYERS], unpaired[0])
        if len(shown) < len(unpaired):
            yield f"These are the first {len(shown)}; --all-layers prints them all."
    yield from (Heading("Findings"), report.findings) if report.findings else ["No findings."]
    yield wrote(files)

"""Quantize with every combination of settings, and measure each on data."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import requant
from requant._base.files import write_atomically
from requant._cli import options, settings
from requant._cli.terminal import Heading, Outcome, Paragraph, wrote
from requant._report.documents import Document, records, to_json
from requant._report.export import to_csv
from requant._report.tables import Fact, cell, tabulate
from requant._targets.registry import is_micro

if TYPE_CHECKING:
    import pandas as pd

_USUAL_GRID = {"activations": ["int8", "int16"], "ranges": ["minmax", "mse", "percentile:99.9"]}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FLOAT [FLOAT ...] CALIBRATION DATA [options]"
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help=f"float models; CALIBRATION: {settings.CALIBRATION_HELP}; DATA: {options.DATA_HELP}",
    )
    parser.add_argument("--calibration", metavar="CALIBRATION", help="another way to give CALIBRATION")
    parser.add_argument("--data", metavar="DATA", help="another way to give DATA")
    grid = parser.add_argument_group(
        "grid", "Repeat an option or separate values by commas. With none, int8 and int16 meet three ranges."
    )
    for axis in settings.SETTINGS:
        form: Any = {"nargs": "?", "const": [True], "metavar": "no,yes"}
        form = form if axis.read is settings.switch else {"metavar": "A,B"}
        grid.add_argument(axis.flag, action="extend", type=_several(axis.read), help=axis.help, **form)
    settings.add_shared(parser)
    options.add_metric(parser)
    parser.add_argument(
        "--journal", type=options.output_file(), metavar="FILE", help="keep rows here; a rerun does the rest"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")
    parser.add_argument(
        "-o",
        "--output",
        type=options.output_file(".csv", ".json"),
        metavar="FILE",
        help="save as .csv or .json",
    )
    parser.add_argument(
        "--plot",
        type=options.output_file(".png", ".svg", ".pdf"),
        metavar="FILE",
        help="draw accuracy against size, as .png, .svg or .pdf",
    )
    options.add_data(parser, codes=False)
    options.add_state(parser)


def _several(read: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    return lambda text: [read(part.strip()) for part in text.split(",")]


def execute(arguments: argparse.Namespace) -> Outcome:
    from requant._evaluate.metrics import as_metric
    from requant._sweep.workers import connect

    paths, samples, data = _files(arguments)
    grid = options.given(arguments, *(axis.name for axis in settings.SETTINGS)) or _USUAL_GRID
    models = {path: requant.load(path) for path in paths}
    calibrations = {path: settings.calibrate(model, samples, arguments)[0] for path, model in models.items()}
    measured, keywords = options.reading(data, arguments)
    with nullcontext() if arguments.scheduler is None else connect(arguments.scheduler) as executor:
        table = requant.sweep(
            models if len(models) > 1 else models[paths[0]],
            calibrations if len(models) > 1 else calibrations[paths[0]],
            measured,
            options.labels(arguments),
            grid=grid | settings.overrides(arguments),
            journal=arguments.journal,
            executor=executor,
            metric=arguments.metric,
            threads=arguments.threads,
            **keywords,
        )
    metric = as_metric(arguments.metric)
    document = {"metric": metric.name, "rows": records(table)}
    failure = "every setting failed" if table.error.notna().all() else None
    written = []
    if path := arguments.output:
        write_atomically(path, to_csv(table) if path.suffix.lower() == ".csv" else to_json(document))
        written.append(path)
    if arguments.plot and not failure:
        _plot(table, arguments.plot)
        written.append(arguments.plot)
    return Outcome(document, [*_text(document, metric.format), wrote(written)], failure)


def _files(arguments: argparse.Namespace) -> tuple[list[str], str, str]:
    paths = list(arguments.files)
    data = arguments.data or paths.pop()
    samples = arguments.calibration or (paths.pop() if paths else "")
    if not paths or any(map(options.is_model, (samples, data))):
        raise ValueError("sweep needs float models, then CALIBRATION, then DATA to measure on")
    return paths, samples, data


def _plot(table: "pd.DataFrame", path: Path) -> None:
    from requant._report.plots import Plot

    figure = Plot(4.8)
    table.plot(ax=figure.subplots())
    write_atomically(path, figure.to_bytes(path.suffix[1:].lower(), 160))


def _text(document: Document, spec: str) -> Iterator[Paragraph]:
    rows = [{"row": number, **row} for number, row in enumerate(document["rows"])]
    varied = [
        key
        for key in ("model", *(a.name for a in settings.SETTINGS))
        if len({row.get(key) for row in rows}) > 1
    ]
    scores = {row.get("model"): row["float_accuracy"] for row in rows if row["float_accuracy"] is not None}
    yield [
        Fact(f"Float {document['metric']}", cell(score, spec), name or "") for name, score in scores.items()
    ]
    for row in rows:
        if row["drop"] is not None:
            row["drop_interval"] = f"{row['drop_low']:{spec}}..{row['drop_high']:{spec}}"
    measured = ("accuracy", "drop_interval") if scores else ("agreement",)
    numbered = ["row"] if any(row["error"] or row["warnings"] for row in rows) else []
    costs = ["size_bytes", "arena_bytes"] if any(is_micro(row["target"]) for row in rows) else ["size_bytes"]
    yield tabulate(rows, (*numbered, *varied, *measured, "sqnr_db", *costs), {"accuracy": spec})
    for title, key in (("Errors", "error"), ("Warnings", "warnings")):
        if notes := [Fact(f"row {row['row']}", " ".join(row[key].split())) for row in rows if row[key]]:
            yield from (Heading(title), notes)

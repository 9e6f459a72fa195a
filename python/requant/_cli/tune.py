"""Find the smallest quantized model within a budget, and save it."""

import argparse
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

import requant
from requant._base.wording import counted, printable
from requant._cli import options, settings
from requant._cli.terminal import Outcome, Paragraph, wrote
from requant._model.formats import format_named_by
from requant._report.documents import Document, constant_counts, records
from requant._report.tables import Fact, tally

if TYPE_CHECKING:
    from requant._sweep.tuned import Tuned

# The name of the output selects the format.
_SETTINGS = [setting for setting in settings.SETTINGS if setting.name != "format"]
_BYTES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}
_FLAGS = {
    "max_drop": "--max-drop",
    "min_sqnr_db": "--min-sqnr",
    "max_size": "--max-size",
    "max_arena": "--max-arena",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="FLOAT", help=f"the float model: {options.MODEL_HELP}")
    parser.add_argument("calibration", metavar="CALIBRATION", help=settings.CALIBRATION_HELP)
    options.add_data_path(parser)
    options.add_model_output(parser)
    budget = parser.add_argument_group("budget")
    budget.add_argument(
        "--max-drop", type=_drop, default=0.01, metavar="D", help="as 0.01 or 1%% (the default), or none"
    )
    budget.add_argument("--min-sqnr", type=options.number, metavar="DB", help="the least SQNR of an output")
    budget.add_argument("--max-size", type=_size, metavar="BYTES", help="as 300000, 300kB or 1.5MiB")
    budget.add_argument("--max-arena", type=_size, metavar="BYTES", help="of TFLite Micro's arena")
    search = parser.add_argument_group("search")
    search.add_argument(
        "--time-limit", type=options.number, metavar="SECONDS", help="then take the best so far"
    )
    search.add_argument(
        "--journal",
        type=options.output_file(),
        metavar="FILE",
        help="keep trials here; a rerun does the rest",
    )
    search.add_argument(
        "--lift-to", type=_types, metavar="A,B", help="the types above 8 bits: int16,float (default) or none"
    )
    search.add_argument(
        "--holdout",
        type=options.number,
        metavar="F",
        help="the fraction of DATA that only judges (default: 0.5)",
    )
    fixed = parser.add_argument_group("options of quantize", "Those that are given stay fixed.")
    for setting in _SETTINGS:
        if setting.read is settings.switch:
            fixed.add_argument(setting.flag, action=argparse.BooleanOptionalAction, help=setting.help)
        else:
            fixed.add_argument(setting.flag, type=setting.read, metavar="VALUE", help=setting.help)
    settings.add_shared(parser)
    options.add_metric(parser)
    parser.add_argument(
        "--save-calibration",
        type=options.output_file(),
        metavar="FILE",
        help="the one that the model is from",
    )
    options.add_data(parser, codes=False)
    options.add_state(parser)


def execute(arguments: argparse.Namespace) -> Outcome:
    source, path = requant.load(arguments.model), options.model_output(arguments)
    data, keywords = options.reading(options.data_path(arguments), arguments)
    keywords |= options.given(arguments, "lift_to", "holdout", *(setting.name for setting in _SETTINGS))
    tuned = requant.tune(
        source,
        settings.calibrate(source, arguments.calibration, arguments)[0],
        data,
        options.labels(arguments),
        max_drop=arguments.max_drop,
        min_sqnr_db=arguments.min_sqnr,
        max_size=arguments.max_size,
        max_arena=arguments.max_arena,
        time_limit=arguments.time_limit,
        journal=arguments.journal,
        metric=arguments.metric,
        threads=arguments.threads,
        format=format_named_by(path) or source.format,
        **keywords | settings.overrides(arguments),
    )
    tuned.model.save(path)
    if arguments.save_calibration and tuned.calibration:
        tuned.calibration.save(arguments.save_calibration)
    accuracy = tuned.accuracy
    document = {
        "met": tuned.met,
        "missed": list(tuned.missed),
        "timed_out": tuned.timed_out,
        "budget": {name: getattr(tuned, name) for name in _FLAGS},
        "target": tuned.target,
        "settings": dict(tuned.settings),
        "dropped_samples": list(tuned.dropped_samples),
        "size_bytes": options.stored_size(path, tuned.model),
        "float_size_bytes": options.stored_size(arguments.model, source),
        "arena_bytes": tuned.arena_bytes,
        "constants": constant_counts(tuned.model),
        "metric": accuracy.metric,
        "held_out": {
            "samples": accuracy.samples,
            "accuracy": accuracy.candidate,
            "float_accuracy": accuracy.reference,
            "drop": accuracy.drop,
            "drop_interval": accuracy.interval,
            "agreement": accuracy.agreement,
            "sqnr_db": tuned.sqnr_db,
        },
        "trials": records(tuned.trials),
        "files": [*filter(None, [path, arguments.save_calibration])],
    }
    failure = (
        f"the model misses {' and '.join(_FLAGS[name] for name in tuned.missed)}" if tuned.missed else None
    )
    return Outcome(document, _text(document, tuned), failure)


def _text(document: Document, tuned: "Tuned") -> Iterator[Paragraph]:
    cut_short = "cut short by the time limit" if tuned.timed_out else ""
    relation = "LARGER than" if document["size_bytes"] > document["float_size_bytes"] else "from"
    yield [
        Fact("Budget", "met" if tuned.met else "NOT met", f"under {tuned.target}"),
        Fact("Size", counted(document["size_bytes"], "byte"), f"{relation} {document['float_size_bytes']:,}"),
        Fact("Arena", counted(document["arena_bytes"], "byte"), "under TFLite Micro"),
        Fact("Constants", tally(document["constants"])),
        Fact("Held out", str(tuned.accuracy)),
        Fact("SQNR", f"{tuned.sqnr_db:.1f} dB"),
        Fact("Settings", printable(tuned._worded_settings())),
        Fact("Calibration", f"{counted(len(tuned.dropped_samples), 'sample')} dropped"),
        Fact("Search", counted(len(tuned.trials), "trial"), cut_short),
    ]
    yield wrote(document["files"])


def _drop(text: str) -> float | None:
    return None if text.lower() == "none" else options.number(text)


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9][0-9_]*(?:\.[0-9]+)?) ?((?:[kmg]i?)?)b?", text.strip().lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 300000, 300kB or 1.5MiB")
    return round(float(match[1].replace("_", "")) * _BYTES[match[2]])


def _types(text: str) -> list[str]:
    read = settings.one_of("int16", "float")
    return [] if text.lower() == "none" else [read(part.strip()) for part in text.split(",")]

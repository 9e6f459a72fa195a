"""Calibrate a float model on samples, and save it quantized."""

import argparse
from collections.abc import Iterator

import requant
from requant._base.wording import counted
from requant._cli import options, settings
from requant._cli.terminal import Outcome, Paragraph, wrote
from requant._model.formats import format_named_by
from requant._quantize.settings import CODE_TYPES, DEFAULTS
from requant._report.documents import Document, constant_counts, tensor_record
from requant._report.tables import TENSOR_COLUMNS, Fact, tabulate, tally

# The name of the output selects the format.
_SETTINGS = [setting for setting in settings.SETTINGS if setting.name != "format"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="FLOAT", help=f"the float model: {options.MODEL_HELP}")
    options.add_data_path(parser, settings.CALIBRATION_HELP, "--calibration")
    options.add_model_output(parser)
    for setting in _SETTINGS:
        if setting.read is settings.switch:
            parser.add_argument(setting.flag, action="store_true", help=setting.help)
        else:
            parser.add_argument(setting.flag, type=setting.read, metavar="VALUE", help=setting.help)
    settings.add_shared(parser)
    parser.add_argument(
        "--save-calibration", type=options.output_file(), metavar="FILE", help="to give as DATA another time"
    )
    options.add_data(parser, labels=False, codes=False)
    options.add_state(parser, labels=False)


def execute(arguments: argparse.Namespace) -> Outcome:
    source, path = requant.load(arguments.model), options.model_output(arguments)
    chosen = options.given(arguments, *(setting.name for setting in _SETTINGS))
    chosen |= settings.overrides(arguments) | {"format": format_named_by(path) or source.format}
    calibration: requant.Calibration | None = None
    outliers: list[int] = []
    is_static = chosen.get("activations", DEFAULTS["activations"]) in CODE_TYPES
    if is_static or arguments.save_calibration or options.given(arguments, "data", "data_option"):
        calibration, outliers = settings.calibrate(source, options.data_path(arguments), arguments)
    model = requant.quantize(source, calibration, **chosen)
    model.save(path)
    if calibration and arguments.save_calibration:
        calibration.save(arguments.save_calibration)
    document = {
        "settings": chosen,
        "samples": calibration.count if calibration else 0,
        "outliers": outliers,
        "size_bytes": options.stored_size(path, model),
        "float_size_bytes": options.stored_size(arguments.model, source),
        "constants": constant_counts(model),
        "inputs": [tensor_record(tensor) for tensor in model.inputs],
        "outputs": [tensor_record(tensor) for tensor in model.outputs],
        "files": [*filter(None, [path, arguments.save_calibration])],
    }
    return Outcome(document, _text(document, arguments.drop_outliers))


def _text(document: Document, dropped_outliers: bool) -> Iterator[Paragraph]:
    dropped = f"{counted(len(document['outliers']), 'outlier')} dropped" if dropped_outliers else ""
    yield [
        Fact(
            "Calibration", counted(document["samples"], "sample") if document["samples"] else "none", dropped
        ),
        Fact("Size", counted(document["size_bytes"], "byte"), f"from {document['float_size_bytes']:,}"),
        Fact("Constants", tally(document["constants"])),
    ]
    ends = [{"role": role, **record} for role in ("input", "output") for record in document[f"{role}s"]]
    yield tabulate(ends, ("role", *TENSOR_COLUMNS))
    yield wrote(document["files"])

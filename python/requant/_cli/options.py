"""The arguments that several commands share."""

import argparse
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from requant._base.findings import SEVERITIES
from requant._data import Labels, Preprocess, Sequences
from requant._data.preprocess import FITS
from requant._data.sequences import POOLINGS
from requant._evaluate.metrics import NAMES
from requant._model import Model
from requant._model.c_writer import SOURCE_SUFFIXES
from requant._model.formats import IDENTIFIERS, format_named_by
from requant._model.load import file_and_member, is_named_like_a_model
from requant._model.sizes import file_size
from requant._targets.backend import CommandOption
from requant._targets.registry import BACKENDS, DEFAULT_TARGETS, TARGETS, Target, backend_class

MODEL_HELP = "a .tflite or .circle file, C source, .task or .litertlm; FILE::NAME picks one of several"
DATA_HELP = "an .npy, .npz or .h5 file, or a folder of images or .wav files"


def number(text: str) -> float:
    """Read a finite number, which may be written as 1/255 or 1%."""
    top, slash, bottom = (text[:-1] + "/100" if text.endswith("%") else text).partition("/")
    try:
        value = float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise argparse.ArgumentTypeError(f"{text!r} is not a finite number")
    return value


def count(text: str) -> int:
    """Read a positive integer."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def output_file(*suffixes: str) -> Callable[[str], Path]:
    """Return the type of a file to be written, which fails before the work is done rather than after."""

    def check(text: str) -> Path:
        path = Path(text)
        if suffixes and not text.lower().endswith(suffixes):
            raise argparse.ArgumentTypeError(f"{text!r} must end in {' or '.join(suffixes)}")
        if not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"there is no folder {str(path.parent)!r}")
        return path

    return check


def add_model(parser: argparse.ArgumentParser) -> None:
    """Declare MODEL."""
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)


def add_model_output(parser: argparse.ArgumentParser) -> None:
    """Declare -o, for the model that is made from FLOAT."""
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        type=output_file(*(f".{format}" for format in IDENTIFIERS), *SOURCE_SUFFIXES),
        metavar="FILE",
        help="the quantized model; .tflite or .circle selects the format, and .c, .cc or .h makes an array",
    )


def model_output(arguments: argparse.Namespace) -> Path:
    """Return the path that `add_model_output` declares. No output may replace a model."""
    path: Path = arguments.output
    for written in filter(None, (path, arguments.save_calibration)):
        if written.exists() and written.samefile(file_and_member(arguments.model)[0]):
            raise ValueError(f"{written} is the float model itself: choose another name for the output")
    if arguments.save_calibration and arguments.save_calibration.resolve() == path.resolve():
        raise ValueError(f"{path} cannot hold both the model and the calibration")
    return path


def stored_size(path: str | Path, model: Model) -> int:
    """Return the size of the model at `path`, without any source or bundle around it."""
    return Path(path).stat().st_size if format_named_by(path) and Path(path).is_file() else file_size(model)


def is_model(path: str) -> bool:
    """Say whether a path is named like a model, and so stands where data was forgotten."""
    return is_named_like_a_model(path)


def add_metric(parser: argparse.ArgumentParser) -> None:
    """Declare --metric."""
    parser.add_argument(
        "--metric",
        default="top1",
        help=f"{', '.join(NAMES)} (default: top1); NAME@OUTPUT scores another output than the first",
    )


def add_target(parser: argparse.ArgumentParser) -> None:
    """Declare --target, and the settings of each target that offloads."""
    defaults = ", ".join(f"{name} for .{format}" for format, name in DEFAULT_TARGETS.items())
    parser.add_argument(
        "--target",
        choices=TARGETS,
        metavar="TARGET",
        help=f"{', '.join(TARGETS)} (default: {defaults})",
    )
    group_for = functools.cache(lambda owners: parser.add_argument_group(f"with --target {owners}"))
    for option, owners in _backend_options():
        add = functools.partial(group_for(" or ".join(owners)).add_argument, _flag(option), help=option.help)
        if isinstance(option.values, tuple):
            add(choices=option.values)
        elif isinstance(option.values, range):
            add(type=int, metavar="N")
        elif option.values is int:
            add(type=count, metavar="N")
        else:
            add()


def target(arguments: argparse.Namespace) -> Target | None:
    """Return the target that the arguments of `add_target` describe."""
    name: str | None = arguments.target
    settings = {}
    for option, owners in _backend_options():
        if (value := getattr(arguments, option.field)) is None:
            continue
        if name not in owners:
            raise ValueError(f"{_flag(option)} needs --target {' or '.join(owners)}")
        settings[option.field] = value
    return backend_class(name)(**settings) if name and settings else name


def add_fail_on(parser: argparse.ArgumentParser, default: str | None) -> None:
    """Declare --fail-on."""
    parser.add_argument(
        "--fail-on",
        choices=SEVERITIES,
        default=default,
        metavar="SEVERITY",
        help=f"fail if a finding is this severe or more: {', '.join(SEVERITIES)}",
    )


def add_threads(parser: argparse.ArgumentParser) -> None:
    """Declare --threads."""
    parser.add_argument("--threads", type=count, metavar="N", help="default: one for each core")


def add_data(parser: argparse.ArgumentParser, *, labels: bool = True, codes: bool = True) -> None:
    """Declare how data is read."""
    group = parser.add_argument_group("data", "Samples become (resized - mean) * scale.")
    group.add_argument("--size", type=_size, metavar="HxW", help="resize images; one number for a square")
    group.add_argument("--mean", type=_numbers, metavar="M", help="a number, or one for each channel: R,G,B")
    group.add_argument(
        "--scale", type=_numbers, metavar="S", help="likewise; may be a fraction such as 1/255"
    )
    group.add_argument("--fit", choices=FITS, help="how an image gets the input's shape (default: stretch)")
    group.add_argument(
        "--crop-fraction", type=number, metavar="F", help="of the shorter side, with --fit crop; as 224/256"
    )
    group.add_argument("--pad", type=int, metavar="VALUE", help="what fills a letterbox (default: 114)")
    group.add_argument(
        "--antialias",
        action=argparse.BooleanOptionalAction,
        help="resize as Pillow does (default), or as OpenCV and TensorFlow do",
    )
    group.add_argument("--bgr", action="store_true", default=None, help="reverse the order of the colours")
    if labels:
        group.add_argument(
            "--labels",
            metavar="PATH",
            help="a text, CSV, .npy or COCO file, or a folder of YOLO files or masks (default: the data's)",
        )
        group.add_argument("--classes", metavar="FILE", help="the names of the classes, in the model's order")
    if codes:
        group.add_argument(
            "--codes",
            action=argparse.BooleanOptionalAction,
            help="whether integer data holds the input's quantized codes rather than real values",
        )


def add_signature(parser: argparse._ActionsContainer) -> None:
    """Declare --signature."""
    parser.add_argument("--signature", metavar="KEY", help="the entry point (default: the first subgraph)")


def add_state(parser: argparse.ArgumentParser, *, labels: bool = True) -> None:
    """Declare the entry point, and how long the model's state lasts."""
    group = parser.add_argument_group("state and signatures")
    add_signature(group)
    group.add_argument(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="whether the model's state lasts from sample to sample",
    )
    group.add_argument(
        "--sequences",
        action="store_true",
        help="the data is an .npz file or a folder of clips, within each of which state lasts",
    )
    group.add_argument(
        "--feedback",
        action="append",
        type=_link,
        metavar="OUTPUT=INPUT",
        help="give INPUT the last frame's OUTPUT; one name serves if they agree; may be repeated",
    )
    if labels:
        group.add_argument(
            "--pool",
            choices=POOLINGS,
            help="with a label for each sequence, its outputs to score (default: last)",
        )


def preprocess(arguments: argparse.Namespace) -> Preprocess | None:
    """Return the preprocessing that the arguments of `add_data` describe."""
    settings = given(arguments, "size", "mean", "scale", "fit", "crop_fraction", "pad", "antialias", "bgr")
    return Preprocess(**settings) if settings else None


def labels(arguments: argparse.Namespace) -> Labels | str | None:
    """Return the labels that the arguments of `add_data` describe."""
    source: str | None = arguments.labels
    return source if arguments.classes is None else Labels(source, classes=arguments.classes)


def reading(path: str, arguments: argparse.Namespace) -> tuple[str | Sequences, dict[str, Any]]:
    """Return the data at `path` and the keywords for reading it, from `add_data` and `add_state`."""
    keywords = {"preprocess": preprocess(arguments), "signature": arguments.signature}
    pool, feedback = getattr(arguments, "pool", None), dict(arguments.feedback or ())
    if arguments.sequences and arguments.stream is not None:
        raise ValueError("give --sequences for several clips or --stream for one, but not both")
    if pool and not arguments.sequences:
        raise ValueError("--pool needs --sequences")
    if arguments.sequences:
        return Sequences(path, feedback, pool=pool or POOLINGS[0]), keywords
    if feedback and not arguments.stream:
        raise ValueError("--feedback needs --sequences or --stream")
    if feedback:
        return Sequences([path], feedback), keywords
    return path, keywords | {"stream": arguments.stream}


def data_path(arguments: argparse.Namespace) -> str:
    """Return the data's path, which may come in its place or after --data."""
    paths = list(given(arguments, "data", "data_option").values())
    if len(paths) != 1:
        raise ValueError("the data is given twice" if paths else f"DATA is missing: give {DATA_HELP}")
    return str(paths[0])


def add_data_path(parser: argparse.ArgumentParser, description: str = DATA_HELP, *aliases: str) -> None:
    """Declare DATA, as the next positional argument and as --data."""
    parser.add_argument("data", nargs="?", metavar="DATA", help=description)
    parser.add_argument(
        "--data", *aliases, dest="data_option", metavar="DATA", help="another way to give DATA"
    )


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named arguments that were given, so that the rest keep the library's defaults."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _backend_options() -> list[tuple[CommandOption, list[str]]]:
    """Return each option once, with the names of the backends that take it."""
    found: dict[str, tuple[CommandOption, list[str]]] = {}
    for name in BACKENDS:
        for option in backend_class(name)._command_options:
            _, owners = found.setdefault(option.field, (option, []))
            owners.append(name)
    return list(found.values())


def _flag(option: CommandOption) -> str:
    return "--" + option.field.replace("_", "-")


def _link(text: str) -> tuple[str, str]:
    output, separator, input = text.partition("=")
    return output, input if separator else output


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(number, text.split(",")))


def _size(text: str) -> tuple[int, int]:
    height, separator, width = text.replace(",", "x").partition("x")
    return count(height), count(width if separator else height)

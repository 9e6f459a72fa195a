"""The options of quantization, which `quantize` takes one value of and `sweep` several, and calibration."""

import argparse
import warnings
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import requant
from requant._base.wording import listing
from requant._cli import options
from requant._model import Model
from requant._quantize.settings import OPTIONS, Option, Override

if TYPE_CHECKING:
    from requant._quantize.calibration import Calibration

CALIBRATION_HELP = "typical samples, in any form that data takes, or a saved calibration"
_KEPT_SAMPLES = 256  # for --rounding gptq


class Setting(NamedTuple):
    """A keyword of `requant.quantize`, and how to read one value of it."""

    name: str
    read: Callable[[str], Any]
    help: str

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def one_of(*values: object) -> Callable[[str], Any]:
    """Return a reader of these values."""
    by_text = {str(value): value for value in values}

    def read(text: str) -> Any:
        if text not in by_text:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(by_text)}")
        return by_text[text]

    return read


def switch(text: str) -> bool:
    """Read yes or no."""
    return one_of("yes", "no", "true", "false")(text.lower()) in ("yes", "true")


def _reader(name: str, option: Option) -> Callable[[str], Any]:
    """Return a reader of one value of an option of `quantize`."""
    if option.choices:
        return switch if option.choices == (False, True) else one_of(*option.choices)

    def read(text: str) -> str:
        try:
            option.expect(name, text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return text

    return read


def _override(text: str) -> tuple[int | str, Override]:
    selector, _, values = text.rpartition("=")
    if not selector:
        raise argparse.ArgumentTypeError(f"{text!r} is not SELECTOR=TYPE, such as SOFTMAX=float or 12=int16")
    changes = dict(_OVERRIDES[one_of(*_OVERRIDES)(value.strip())] for value in values.split(","))
    override = changes["activations"] if changes.keys() == {"activations"} else changes
    return int(selector) if selector.isdecimal() else selector, override


_OVERRIDES: dict[str, tuple[str, Any]] = {
    **{type: ("activations", type) for type in OPTIONS["activations"].choices},
    **{f"{bits}bit": ("weight_bits", bits) for bits in OPTIONS["weight_bits"].choices},
    **{grouping: ("weights", grouping) for grouping in ("per_channel", "per_tensor")},
}

SETTINGS = tuple(Setting(name, _reader(name, option), option.help) for name, option in OPTIONS.items())


def add_shared(parser: argparse.ArgumentParser) -> None:
    """Declare what both commands take alike."""
    parser.add_argument(
        "--override",
        action="append",
        type=_override,
        metavar="SELECTOR=TYPE",
        help="give a tensor (index, name or glob), operator or node:N a type such as float or int16, or its"
        " weights 4bit, 8bit, per_channel or per_tensor; may be repeated",
    )
    parser.add_argument(
        "--drop-outliers", action="store_true", help="calibrate without samples that stretch the ranges"
    )
    options.add_threads(parser)


def overrides(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keyword that --override stands for, if it was given."""
    return {"overrides": dict(arguments.override)} if arguments.override else {}


def calibrate(model: Model, path: str, arguments: argparse.Namespace) -> tuple["Calibration", list[int]]:
    """Return the calibration that `path` holds or gives, and its outliers, which are dropped or warned of."""
    if _is_saved_calibration(path):
        calibration = requant.Calibration.load(path)
    else:
        data, keywords = options.reading(path, arguments)
        rounding = getattr(arguments, "rounding", None)  # a sweep has a list
        keep = _KEPT_SAMPLES if "gptq" in (rounding if isinstance(rounding, list) else [rounding]) else 0
        calibration = requant.calibrate(model, data, threads=arguments.threads, keep=keep, **keywords)
    outliers = calibration.outliers()
    if arguments.drop_outliers:
        return calibration.without(outliers), outliers
    if outliers:
        samples = listing(list(map(str, outliers)), 8)
        advice = "check them, or give --drop-outliers"
        warnings.warn(f"some calibration samples stretch the ranges ({samples}): {advice}", stacklevel=1)
    return calibration, outliers


def _is_saved_calibration(path: str) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return {"format.npy", "sample_ranges.npy"} <= set(archive.namelist())
    return False

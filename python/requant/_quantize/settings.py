"""The options of `quantize`. Each is a field of `Settings`, from which sweeps and commands take theirs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

FLOAT = "float32"
CODE_TYPES = ("int8", "uint8", "int16")
_METHODS = ("minmax", "mse", "kl", "moving_average")


def parse_ranges(ranges: str) -> tuple[str, float]:
    """Return the method that `ranges` names, and its percentile."""
    if ranges in _METHODS:
        return ranges, 100
    if isinstance(ranges, str) and ranges.partition(":")[0] == "percentile":
        with suppress(ValueError):
            if 50 < (percent := float(ranges.partition(":")[2])) <= 100:
                return "percentile", percent
        raise ValueError(
            f"ranges {ranges!r} needs a percentile above 50 and up to 100, as in 'percentile:99.9'"
        )
    raise ValueError(f"unknown ranges {ranges!r}; choose from {', '.join(_METHODS)}, percentile:P")


def parse_type(option: str, name: str) -> str:
    """Return the tensor type that an option's value names."""
    if name in ("float", FLOAT):
        return FLOAT
    _expect(option, name, (*CODE_TYPES, "float"))
    return name


def _expect(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        listed = ", ".join(str(choice) for choice in choices if choice is not None)
        raise ValueError(f"unknown {option} {value!r}; choose from {listed}")


class Option(NamedTuple):
    """What one option may be: any of `choices`, or a text that `check` passes."""

    help: str
    choices: tuple[Any, ...] = ()
    check: Callable[[Any], object] | None = None

    def expect(self, name: str, value: object) -> None:
        """Raise `ValueError` unless the option, which is called `name`, may have `value`."""
        if self.check is None:
            _expect(name, value, self.choices)
        else:
            self.check(value)


def _option(default: Any, help: str, *choices: Any, check: Callable[[Any], object] | None = None) -> Any:
    return field(default=default, metadata={"option": Option(help, choices, check)})


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `quantize`. None leaves a choice to the format and the node's type."""

    activations: str = _option("int8", "int8 (default), uint8 or int16", *CODE_TYPES)
    weights: str | None = _option(None, "per_channel (default) or per_tensor", "per_channel", "per_tensor")
    weight_bits: int | None = _option(None, "8 (default) or 4; 16 for int16 in circle", 4, 8, 16)
    ranges: str = _option(
        "minmax", "minmax (default), percentile:P, mse, kl or moving_average", check=parse_ranges
    )
    equalize: bool = _option(False, "even out channels between layers", False, True)
    bias_correction: bool = _option(False, "cancel the mean error of the weights", False, True)
    overrides: Mapping[Any, str] | None = None
    format: str = _option(None, "tflite or circle (default: the model's)", "tflite", "circle")
    io: str | None = _option(
        None,
        "the type of inputs and outputs: float, int16, int8 or uint8",
        check=lambda name: parse_type("io", name),
    )
    rounding: str = _option("nearest", "how weights are rounded: nearest (default)", "nearest")

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not None or DEFAULTS[name] is not None:
                option.expect(name, value)
        if self.overrides is not None and not isinstance(self.overrides, Mapping):
            raise TypeError(
                f"overrides must be a dict such as {{'SOFTMAX': 'float'}}, not {self.overrides!r}"
            )
        if self.activations == "uint8" and self.weights == "per_channel" and self.format == "tflite":
            raise ValueError(
                "LiteRT has no per-channel weights for uint8 activations; use weights='per_tensor',"
                " activations='int8' (with io='uint8' for uint8 inputs and outputs) or format='circle'"
            )
        if self.weight_bits == 4 and self.activations == "uint8":
            raise ValueError("no runtime has 4-bit weights for uint8 activations; use activations='int8'")
        if self.weight_bits == 16 and (self.activations, self.format) != ("int16", "circle"):
            raise ValueError("16-bit weights need activations='int16' and format='circle'")


DEFAULTS: Mapping[str, Any] = {part.name: part.default for part in fields(Settings)}
# All but `overrides`, which is no single value.
OPTIONS: Mapping[str, Option] = {
    part.name: part.metadata["option"] for part in fields(Settings) if part.metadata
}

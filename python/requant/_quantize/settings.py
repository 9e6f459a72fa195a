"""The options of `quantize`, checked and with their defaults filled in."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

FLOAT = "float32"
CODE_TYPES = ("int8", "uint8", "int16")
_METHODS = ("minmax", "mse", "kl", "moving_average")


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `quantize`. None leaves a choice to the format and the node's type."""

    format: str
    activations: str = "int8"
    weights: str | None = None
    weight_bits: int | None = None
    ranges: str = "minmax"
    equalize: bool = False
    bias_correction: bool = False
    overrides: Mapping[Any, str] | None = None
    io: str | None = None

    def __post_init__(self) -> None:
        _expect("format", self.format, ("tflite", "circle"))
        _expect("activations", self.activations, CODE_TYPES)
        _expect("weights", self.weights, ("per_channel", "per_tensor", None))
        _expect("weight_bits", self.weight_bits, (4, 8, 16, None))
        _expect("equalize", self.equalize, (False, True))
        _expect("bias_correction", self.bias_correction, (False, True))
        parse_ranges(self.ranges)
        if self.io is not None:
            parse_type("io", self.io)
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

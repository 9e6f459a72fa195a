"""The options of `quantize`. Each is a field of `Settings`, from which sweeps and commands take theirs."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from requant._targets.registry import DEFAULT_TARGETS, TARGETS, Target, cpu_target, named_target

FLOAT = "float32"
DYNAMIC = "dynamic"
CODE_TYPES = ("int8", "uint8", "int16")
_GROUPINGS = ("per_channel", "per_tensor", "per_tensor_dense", "float16")
_BLOCK_MULTIPLE = 32  # XNNPACK takes no other
_METHODS = ("minmax", "mse", "kl", "moving_average")

# A type, or values for the options activations, weights and weight_bits.
Override: TypeAlias = str | Mapping[str, Any]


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


def block_size(weights: str | None) -> int:
    """Return the size of the blocks that the option `weights` asks for, or 0."""
    if weights is None or weights in _GROUPINGS:
        return 0
    if not (isinstance(weights, str) and weights.partition(":")[0] == "block"):
        raise ValueError(f"unknown weights {weights!r}; choose from {', '.join(_GROUPINGS)}, block:N")
    size = weights.partition(":")[2]
    if not (size.isdecimal() and int(size) and int(size) % _BLOCK_MULTIPLE == 0):
        raise ValueError(
            f"weights {weights!r} needs a size that is a multiple of {_BLOCK_MULTIPLE}, as in 'block:32'"
        )
    return int(size)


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

    activations: str = _option(
        "int8",
        "int8 (default), uint8 or int16; or, without a calibration, dynamic or float",
        *(*CODE_TYPES, DYNAMIC, "float"),
    )
    weights: str | None = _option(
        None, "per_channel (default), per_tensor, per_tensor_dense, block:N or float16", check=block_size
    )
    weight_bits: int | None = _option(None, "8 (default) or 4; 16 for int16 in circle", 4, 8, 16)
    ranges: str = _option(
        "minmax", "minmax (default), percentile:P, mse, kl or moving_average", check=parse_ranges
    )
    equalize: bool = _option(False, "even out channels between layers", False, True)
    bias_correction: bool = _option(False, "cancel the mean error of the weights", False, True)
    overrides: Mapping[Any, Override] | None = None
    format: str = _option(
        None, "tflite or circle (default: the target's, or the model's)", "tflite", "circle"
    )
    io: str | None = _option(
        None,
        "the type of inputs and outputs: float, int16, int8 or uint8",
        check=lambda name: parse_type("io", name),
    )
    rounding: str = _option(
        "nearest", "how weights are rounded: nearest (default) or gptq", "nearest", "gptq"
    )
    target: Target | None = _option(  # noqa: RUF009 (it returns a field)
        None, f"write only what this runs rightly: {', '.join(TARGETS)}", check=named_target
    )

    @cached_property
    def resolved_target(self) -> Target:
        """The target, which by default is that of the format."""
        return named_target(DEFAULT_TARGETS[self.format] if self.target is None else self.target)

    @property
    def runtime(self) -> str:
        """The name of the target that computes the nodes that are not offloaded."""
        return cpu_target(self.resolved_target)

    @property
    def integer_weights(self) -> str | None:
        """The `weights` of integer layers. By default, they keep int8 dense layers on a backend."""
        target = self.resolved_target
        needs_one_scale = not isinstance(target, str) and not target._takes_per_channel_dense
        is_int8 = self.activations == "int8" and self.weight_bits != 4
        return self.weights or ("per_tensor_dense" if needs_one_scale and is_int8 else None)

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
        is_static = self.activations in CODE_TYPES
        if (
            self.weight_bits == 16
            and self.activations != "float"
            and (self.activations, self.format) != ("int16", "circle")
        ):
            raise ValueError(
                "16-bit weights need activations='int16' and format='circle', or activations='float'"
            )
        if self.weights == "float16" and (self.activations != "float" or self.weight_bits not in (None, 16)):
            raise ValueError("weights='float16' needs activations='float', and no other weight_bits")
        if block_size(self.weights) and (is_static or self.weight_bits == 16):
            raise ValueError(
                "weights in blocks need activations='dynamic' or 'float', and 4 or 8 weight_bits"
            )


DEFAULTS: Mapping[str, Any] = {part.name: part.default for part in fields(Settings)}
# All but `overrides`, which is no single value.
OPTIONS: Mapping[str, Option] = {
    part.name: part.metadata["option"] for part in fields(Settings) if part.metadata
}

"""Turns a float model and its calibration into a quantized model."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from requant._base.errors import TargetWarning
from requant._base.wording import printable
from requant._model import Model, ModelSource, load
from requant._quantize.calibration import Calibration
from requant._quantize.equalize import equalize
from requant._quantize.precision import Precision
from requant._quantize.rewrite import rewrite
from requant._quantize.settings import FLOAT, Settings
from requant._quantize.values import Values

_LISTED_NODES = 8


class Conversion(NamedTuple):
    """A quantized model, and a line for each kind of operator that had to stay in float."""

    model: Model
    left_in_float: list[str]


def quantize(
    float_model: ModelSource,
    calibration: Calibration,
    *,
    activations: str = "int8",
    weights: str | None = None,
    weight_bits: int | None = None,
    ranges: str = "minmax",
    equalize: bool = False,
    bias_correction: bool = False,
    overrides: Mapping[Any, str] | None = None,
    format: str | None = None,
    io: str | None = None,
) -> Model:
    """Return `float_model` quantized with the ranges in `calibration`. Tensors keep their indices and names.

    - `activations`: "int8", "uint8" or "int16".
    - `weights`: "per_channel" or "per_tensor". The default is per channel wherever the format has that.
    - `weight_bits`: 8, the default, or 4. In a circle model, int16 activations take 16 by default.
    - `ranges`: "minmax", "percentile:P", "mse", "kl" or "moving_average".
    - `equalize` evens out channels between layers, and `bias_correction` cancels the weights' mean error.
    - `overrides` maps selectors to "float", "int16", "int8" or "uint8". A selector is a tensor, its index or
      name, a glob over names, an operator such as "SOFTMAX", a `Node` or "node:12".
    - `format`: "tflite" or "circle", by default that of `float_model`.
    - `io`: the type of the inputs and outputs, such as "float". By default, that of the nodes next to them.

    One `TargetWarning` lists the operators that had to stay in float. Raises `ValueError` for an unknown
    option, an impossible combination, a selector that matches nothing, or another model's calibration.
    """
    model, left_in_float = convert(
        float_model,
        calibration,
        activations=activations,
        weights=weights,
        weight_bits=weight_bits,
        ranges=ranges,
        equalize=equalize,
        bias_correction=bias_correction,
        overrides=overrides,
        format=format,
        io=io,
    )
    if left_in_float:
        warnings.warn("\n  ".join(["these operators stay in float:", *left_in_float]), TargetWarning, 2)
    return model


def convert(float_model: ModelSource, calibration: Calibration, **options: Any) -> Conversion:
    """Do what `quantize` does, but return its warning instead of giving it."""
    values, precision, settings = plan(float_model, calibration, options)
    return Conversion(rewrite(values, precision, settings), _left_in_float(values, precision))


def plan(
    float_model: ModelSource, calibration: Calibration, options: dict[str, Any]
) -> tuple[Values, Precision, Settings]:
    """Check the arguments of `quantize`, equalize if they ask for it, and decide each node's type."""
    if not isinstance(calibration, Calibration):
        raise TypeError(
            f"calibration must come from calibrate or Calibration.load, not be a {type(calibration).__name__}"
        )
    model = load(float_model)
    if options.get("format") is None:
        options = options | {"format": model.format}
    settings = Settings(**options)
    values = Values(calibration._source(model), calibration, settings.ranges)
    if settings.equalize:
        equalize(values, settings)
    return values, Precision(values, settings), settings


def _left_in_float(values: Values, precision: Precision) -> list[str]:
    source, kinds = values.source, defaultdict(list)
    for index, obstacle in sorted(precision.obstacles.items()):
        node = source.nodes[index]
        kinds[node.op, obstacle].append(str(source.given_number(node)))
    lines = []
    for (op, obstacle), numbers in kinds.items():
        more = f" and {len(numbers) - _LISTED_NODES} more" if len(numbers) > _LISTED_NODES else ""
        noun = "nodes" if len(numbers) > 1 else "node"
        nodes = f"{noun} {', '.join(numbers[:_LISTED_NODES])}{more}"
        lines.append(f"{printable(op)} ({nodes}): {obstacle}")
    for number, graph in enumerate(values.model.subgraphs[1:], 1):
        floats = {tensor.index for tensor in graph.tensors if tensor.type == FLOAT}
        if ops := {printable(node.op): None for node in graph.nodes if floats.intersection(node.inputs)}:
            lines.append(f"{', '.join(ops)} (subgraph {number}): only the first subgraph is calibrated")
    return lines

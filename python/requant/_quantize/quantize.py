"""Turns a float model and its calibration into a quantized model."""

import warnings
from collections.abc import Mapping
from typing import Any

from requant._base.errors import TargetWarning
from requant._model import Model, ModelSource
from requant._quantize.calibration import Calibration
from requant._quantize.quantizer import Quantizer
from requant._quantize.settings import DEFAULTS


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
    rounding: str = "nearest",
) -> Model:
    """Return `float_model` quantized with the ranges in `calibration`. Tensors keep their indices and names.

    - `activations`: "int8", "uint8" or "int16".
    - `weights`: "per_channel" or "per_tensor". The default is per channel wherever the format has that.
    - `weight_bits`: 8, the default, or 4. In a circle model, int16 activations take 16 by default.
    - `rounding`: "nearest".
    - `ranges`: "minmax", "percentile:P", "mse", "kl" or "moving_average".
    - `equalize` evens out channels between layers, and `bias_correction` cancels the weights' mean error.
    - `overrides` maps selectors to "float", "int16", "int8" or "uint8". A selector is a tensor, its index or
      name, a glob over names, an operator such as "SOFTMAX", a `Node` or "node:12".
    - `format`: "tflite" or "circle", by default that of `float_model`.
    - `io`: the type of the inputs and outputs, such as "float". By default, that of the nodes next to them.

    One `TargetWarning` lists the operators that had to stay in float. Raises `ValueError` for an unknown
    option, an impossible combination, a selector that matches nothing, or another model's calibration.
    """
    arguments = locals()
    options = {name: arguments[name] for name in DEFAULTS}
    model, left_in_float = Quantizer(float_model, calibration).convert(**options)
    if left_in_float:
        warnings.warn("\n  ".join(["these operators stay in float:", *left_in_float]), TargetWarning, 2)
    return model

"""Turns a float model and its calibration into a quantized model."""

import warnings
from collections.abc import Mapping
from typing import Any

from requant._base.errors import TargetWarning
from requant._model import Model, ModelSource
from requant._quantize.calibration import Calibration
from requant._quantize.quantizer import Quantizer
from requant._quantize.settings import DEFAULTS, Override
from requant._targets.registry import Target


def quantize(
    float_model: ModelSource,
    calibration: Calibration | None = None,
    *,
    activations: str = "int8",
    weights: str | None = None,
    weight_bits: int | None = None,
    ranges: str = "minmax",
    equalize: bool = False,
    bias_correction: bool = False,
    overrides: Mapping[Any, Override] | None = None,
    format: str | None = None,
    io: str | None = None,
    rounding: str = "nearest",
    target: Target | None = None,
) -> Model:
    """Return `float_model` quantized with the ranges in `calibration`. Tensors keep their indices and names.

    - `activations`: "int8", "uint8" or "int16". With "dynamic" layers quantize their inputs as they run, and
      with "float" only the weights are quantized; neither needs a calibration.
    - `weights`: "per_channel", "per_tensor" or "per_tensor_dense", which leaves convolutions per channel.
      With float activations, also "block:32" or "float16". The default is per channel, if possible.
    - `weight_bits`: 8, the default, or 4. In a circle model, int16 activations take 16 by default.
    - `rounding`: "nearest", or "gptq", which fits each layer to the samples that `calibrate(keep=)` kept.
    - `ranges`: "minmax", "percentile:P", "mse", "kl" or "moving_average".
    - `equalize` evens out channels between layers, and `bias_correction` cancels the weights' mean error.
    - `overrides` maps selectors to "float", "int16", "int8", "uint8" or "dynamic", or to a dict that sets
      activations, weights or weight_bits. A selector is a tensor, its index or name, a glob over names, an
      operator such as "SOFTMAX", a `Node` or "node:12".
    - `target`: use only what this runtime computes correctly. The default is "litert", or "luci" for circle.
    - `format`: "tflite" or "circle", by default the one that `target` reads, or else that of `float_model`.
    - `io`: the type of the inputs and outputs, such as "float". By default, that of the nodes next to them.

    One `TargetWarning` lists the operators that had to stay in float, and the layers whose weights are not as
    asked. Raises `ValueError` for an unknown option, an impossible combination, an override that matches or
    can change nothing, or another model's calibration.
    """
    arguments = locals()
    options = {name: arguments[name] for name in DEFAULTS}
    model, warning = Quantizer(float_model, calibration).convert(**options)
    if warning:
        warnings.warn(warning, TargetWarning, 2)
    return model

"""Run quantized neural networks exactly as their target will, and see where they depart from float."""

import importlib
from typing import Any

from requant._errors import DeviceError, ModelError, TargetWarning, UnsupportedError
from requant._info import info
from requant._interpreter import Interpreter
from requant._model import Model, Node, Quantization, Signature, Subgraph, Tensor, load
from requant._qarray import QArray
from requant._trace import Trace

__version__ = "0.1.0"

__all__ = [
    "DeviceError",
    "Interpreter",
    "Model",
    "ModelError",
    "Node",
    "QArray",
    "Quantization",
    "Signature",
    "Subgraph",
    "TargetWarning",
    "Tensor",
    "Trace",
    "UnsupportedError",
    "info",
    "load",
]

# What running a model does not need is imported on first use.
_SUBMODULES = ("litert", "ops", "quant", "samples")
_HOMES = {
    "_analysis": ("Report", "compare"),
    "_diff": ("Diff", "diff"),
    "_findings": ("Finding",),
    "_hexagon": ("Hexagon",),
    "_lint": ("lint",),
    "_ptq": ("Calibration", "calibrate", "quantize"),
    "_search": ("sensitivity", "sweep", "tune"),
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"requant.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"requant.{home}"), name)
    raise AttributeError(f"module 'requant' has no attribute {name!r}")

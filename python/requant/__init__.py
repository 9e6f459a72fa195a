"""Run quantized neural networks exactly as their target will, and see where they depart from float."""

import importlib
from typing import TYPE_CHECKING, Any

from requant._errors import DeviceError, ModelError, TargetWarning, UnsupportedError
from requant._info import info
from requant._interpreter import Interpreter
from requant._model import Model, Node, Quantization, Signature, Subgraph, Tensor, load
from requant._qarray import QArray
from requant._trace import Trace

__version__ = "0.1.0"

__all__ = [  # noqa: RUF022 (in the order of the API reference)
    "load",
    "Model",
    "Subgraph",
    "Signature",
    "Node",
    "Tensor",
    "Quantization",
    "QArray",
    "Interpreter",
    "Trace",
    "Hexagon",
    "info",
    "compare",
    "Report",
    "Finding",
    "lint",
    "diff",
    "Diff",
    "calibrate",
    "Calibration",
    "quantize",
    "sweep",
    "sensitivity",
    "tune",
    "Tuned",
    "ModelError",
    "UnsupportedError",
    "DeviceError",
    "TargetWarning",
    "quant",
    "ops",
    "litert",
    "samples",
]

# What running a model does not need is imported on first use.
if TYPE_CHECKING:
    from requant import litert, ops, quant, samples
    from requant._analysis import Report, compare
    from requant._diff import Diff, diff
    from requant._findings import Finding
    from requant._hexagon import Hexagon
    from requant._lint import lint
    from requant._ptq import Calibration, calibrate, quantize
    from requant._search import Tuned, sensitivity, sweep, tune
else:
    _HOMES = {
        "_analysis": ("Report", "compare"),
        "_diff": ("Diff", "diff"),
        "_findings": ("Finding",),
        "_hexagon": ("Hexagon",),
        "_lint": ("lint",),
        "_ptq": ("Calibration", "calibrate", "quantize"),
        "_search": ("Tuned", "sensitivity", "sweep", "tune"),
    }

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'requant' has no attribute {name!r}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"requant.{home}"), name)
        return importlib.import_module(f"requant.{name}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

"""Run quantized neural networks exactly as their target will, and see where they depart from float."""

import importlib
from typing import TYPE_CHECKING, Any

from requant._base import presentation as _presentation
from requant._base import released_paths as _released_paths
from requant._base.errors import DeviceError, ModelError, TargetWarning, UnsupportedError
from requant._base.version import __version__ as __version__
from requant._interpreter import Interpreter
from requant._model import Model, Node, Quantization, Signature, Subgraph, Tensor, load
from requant._model.qarray import QArray
from requant._runtime.info import info
from requant._runtime.trace import Trace
from requant._targets.targets import targets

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
    "Sequences",
    "Preprocess",
    "Labels",
    "Hexagon",
    "HexagonGraph",
    "targets",
    "compare_targets",
    "info",
    "compare",
    "Report",
    "Accuracy",
    "Finding",
    "Findings",
    "lint",
    "diff",
    "Diff",
    "save_golden",
    "footprint",
    "Footprint",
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
    "metrics",
    "quant",
    "ops",
    "litert",
    "samples",
]

# What running a model does not need is imported on first use.
if TYPE_CHECKING:
    from requant import litert, metrics, ops, quant, samples
    from requant._base.findings import Finding, Findings
    from requant._compare.compare import compare
    from requant._compare.report import Report
    from requant._data.label_sources import Labels
    from requant._data.preprocess import Preprocess
    from requant._data.sequences import Sequences
    from requant._diff.diff import diff
    from requant._diff.golden import save_golden
    from requant._diff.result import Diff
    from requant._evaluate.accuracy import Accuracy
    from requant._footprint.footprint import Footprint, footprint
    from requant._lint.lint import lint
    from requant._quantize.calibrate import calibrate
    from requant._quantize.calibration import Calibration
    from requant._quantize.quantize import quantize
    from requant._sweep.compare_targets import compare_targets
    from requant._sweep.sensitivity import sensitivity
    from requant._sweep.sweep import sweep
    from requant._sweep.tune import tune
    from requant._sweep.tuned import Tuned
    from requant._targets.hexagon import Hexagon, HexagonGraph
else:
    _HOMES = {
        "Accuracy": "_evaluate.accuracy",
        "Finding": "_base.findings",
        "Findings": "_base.findings",
        "compare": "_compare.compare",
        "Report": "_compare.report",
        "Sequences": "_data.sequences",
        "Preprocess": "_data.preprocess",
        "Labels": "_data.label_sources",
        "diff": "_diff.diff",
        "Diff": "_diff.result",
        "save_golden": "_diff.golden",
        "footprint": "_footprint.footprint",
        "Footprint": "_footprint.footprint",
        "lint": "_lint.lint",
        "calibrate": "_quantize.calibrate",
        "Calibration": "_quantize.calibration",
        "quantize": "_quantize.quantize",
        "compare_targets": "_sweep.compare_targets",
        "sensitivity": "_sweep.sensitivity",
        "sweep": "_sweep.sweep",
        "tune": "_sweep.tune",
        "Tuned": "_sweep.tuned",
        "Hexagon": "_targets.hexagon",
        "HexagonGraph": "_targets.hexagon",
    }

    def __getattr__(name: str) -> Any:
        if name in _HOMES:
            return getattr(importlib.import_module(f"requant.{_HOMES[name]}"), name)
        if name in __all__:
            return importlib.import_module(f"requant.{name}")
        raise AttributeError(f"module 'requant' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


_released_paths.install()
_presentation.install(lambda: importlib.import_module("requant._report"))

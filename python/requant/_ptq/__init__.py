"""Post-training quantization.

`gather` runs a float model into a `Calibration`. `convert` then takes it through `equalize`, `precision`
(which type each node computes in), `scales` and `rewrite`. All of them read the operators' `rules`.
"""

from requant._ptq.calibration import Calibration
from requant._ptq.convert import quantize
from requant._ptq.gather import calibrate

__all__ = ["Calibration", "calibrate", "quantize"]

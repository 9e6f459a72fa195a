from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._core import Interpreter

__all__ = ["calibrate"]

def calibrate(
    interpreter: Interpreter,
    inputs: tuple[NDArray[Any], ...],
    first: int,
    tensors: NDArray[np.int32],
    channels: NDArray[np.float32],
    histograms: NDArray[np.uint64],
    /,
) -> None: ...

"""A small float and int8 model pair with labelled data, to try requant on.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the UCI Machine
Learning Repository under CC BY 4.0. NOTICE, beside this file, gives the details.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from requant._model import Model, load

__all__ = ["Sample", "digits"]


@dataclass(frozen=True, eq=False)
class Sample:
    """A float model, its int8 twin, held-out samples `x` with labels `y`, and the twin's calibration data.

    The paths name the same things as files, for the command line. `test_path` holds both `x` and `y`.
    """

    float_model: Model
    int8_model: Model
    x: NDArray[np.float32] = field(repr=False)
    y: NDArray[np.int64] = field(repr=False)
    calibration: NDArray[np.float32] = field(repr=False)
    float_path: Path
    int8_path: Path
    test_path: Path
    calibration_path: Path


def digits() -> Sample:
    """Return a small CNN that classifies 8x8 handwritten digits, with pixels in 0..1.

    >>> sample = digits()
    >>> sample.x.shape, sample.y.shape, sample.calibration.shape
    ((500, 8, 8, 1), (500,), (200, 8, 8, 1))
    """
    folder = Path(__file__).parent
    float_path, int8_path = folder / "digits_f32.tflite", folder / "digits_int8.tflite"
    test_path, calibration_path = folder / "digits_test.npz", folder / "digits_calibration.npz"
    with np.load(test_path) as test, np.load(calibration_path) as calibration:
        return Sample(
            float_model=load(float_path),
            int8_model=load(int8_path),
            x=test["x"],
            y=test["y"].astype(np.int64),
            calibration=calibration["x"],
            float_path=float_path,
            int8_path=int8_path,
            test_path=test_path,
            calibration_path=calibration_path,
        )

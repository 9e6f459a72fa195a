"""Random inputs, for running a model when there is no data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Tensor
from requant._model.dtypes import code_range


def random_input(tensor: Tensor, generator: np.random.Generator) -> NDArray[Any]:
    """Plain integers may be indices, and floats may go into a logarithm, so both stay where that is safe."""
    shape = [1 if size < 0 else size for size in tensor.shape]
    if tensor.dtype.kind == "f":
        return np.asarray(generator.random(shape, np.float32), tensor.dtype)
    if tensor.dtype.kind in "iu" and (tensor.quantization is not None or tensor.dtype.itemsize <= 2):
        return np.asarray(generator.integers(*code_range(tensor.type), shape, endpoint=True), tensor.dtype)
    return np.zeros(shape, tensor.dtype)

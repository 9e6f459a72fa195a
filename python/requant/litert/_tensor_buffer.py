"""The buffers that `CompiledModel` reads its inputs from and writes its outputs to."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from requant.litert._errors import RuntimeValueError

_TYPES = ("bool", "float16", "float32", "int8", "int16", "int32", "int64", "uint8")


def _checked_type(dtype: DTypeLike) -> np.dtype[Any]:
    if np.dtype(dtype).name not in _TYPES or not np.dtype(dtype).isnative:
        raise ValueError(f"Unsupported dtype: {np.dtype(dtype)}; a buffer takes {', '.join(_TYPES)}")
    return np.dtype(dtype)


def _checked_array(array: object) -> NDArray[Any]:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"data_array must be a NumPy array, not {type(array).__name__}")
    _checked_type(array.dtype)
    return array


class TensorBuffer:
    """The memory of one tensor. As in LiteRT, `write` and `read` copy bytes and convert nothing."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._memory: NDArray[Any] | None = array

    @classmethod
    def create_from_host_memory(cls, data_array: NDArray[Any]) -> Self:
        """Return a flat buffer that shares the memory of a C-contiguous array."""
        if not _checked_array(data_array).flags.c_contiguous:
            raise ValueError("data_array must be C-contiguous for a buffer to share its memory")
        return cls(data_array.reshape(-1))

    def write(self, data_array: NDArray[Any]) -> None:
        """Copy an array to the start of the buffer."""
        given = np.ascontiguousarray(_checked_array(data_array)).reshape(-1).view(np.uint8)
        self._first_bytes(given.size)[:] = given

    def read(self, num_elements: int, output_dtype: DTypeLike) -> NDArray[Any]:
        """Return a flat copy of the start of the buffer."""
        dtype = _checked_type(output_dtype)
        return self._first_bytes(num_elements * dtype.itemsize).copy().view(dtype)

    def get_tensor_details(self) -> dict[str, Any]:
        """Return the buffer's `dtype` and `shape`."""
        return {"dtype": self._array.dtype.name, "shape": list(self._array.shape)}

    def destroy(self) -> None:
        """Let go of the memory."""
        self._memory = None

    @property
    def _array(self) -> NDArray[Any]:
        if self._memory is None:
            raise ValueError("the TensorBuffer has been destroyed")
        return self._memory

    def _first_bytes(self, count: int) -> NDArray[np.uint8]:
        if not 0 <= count <= self._array.nbytes:
            raise RuntimeValueError(f"{count} bytes do not fit a buffer of {self._array.nbytes}")
        return self._array.reshape(-1).view(np.uint8)[:count]

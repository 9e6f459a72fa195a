"""`Trace`, which holds every tensor of one call, and the dequantizing of what the core returns."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from requant._model import Model, Tensor
from requant._model.qarray import QArray


def with_meaning(values: NDArray[Any], tensor: Tensor) -> NDArray[Any] | QArray:
    """Return the values of `tensor`, as a QArray if it is quantized.

    Files leave stale or zero scales on floats and plain integers; those mean nothing.
    """
    quantization = tensor.quantization
    if quantization is None or values.dtype.kind not in "iu" or not np.any(quantization.scales):
        return values
    if values.ndim == 1 and quantization.axis:  # old converters gave a bias the axis of its filter
        quantization = quantization.unchecked(quantization.scale, quantization.zero_point, 0)
    return QArray(values, quantization)


def real_values(values: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """Return what the values of `tensor` stand for. They may have extra axes in front."""
    quantization = tensor.quantization
    if quantization is None or values.dtype.kind not in "iu" or not np.any(quantization.scales):
        return values
    if quantization.axis is not None:
        axis = quantization.axis + values.ndim - len(tensor.shape)
        quantization = quantization.unchecked(quantization.scale, quantization.zero_point, axis)
    return quantization.dequantize(values)


class Trace(Mapping[Any, NDArray[Any] | QArray]):
    """The tensors of one call, by index or name: a `QArray` if quantized, else an array.

    Iterating gives the indices of those that have a value. `target` names the arithmetic that was used.
    """

    def __init__(self, model: Model, computed: Sequence[NDArray[Any] | None], target: str) -> None:
        self._model = model
        self._values = [
            tensor.data if own is None else own for own, tensor in zip(computed, model.tensors, strict=True)
        ]
        self.target = target

    @property
    def outputs(self) -> list[NDArray[Any] | QArray]:
        """The model's outputs, in order."""
        return [self[tensor] for tensor in self._model.outputs]

    def __getitem__(self, key: str | SupportsIndex) -> NDArray[Any] | QArray:
        if not isinstance(key, str) and not 0 <= operator.index(key) < len(self._values):
            raise KeyError(f"there is no tensor {key}; indices run from 0 to {len(self._values) - 1}")
        tensor = self._model.tensor(key)
        values = self._values[tensor.index]
        if values is None:
            raise KeyError(f"tensor {tensor.index} {tensor.name!r} has no value: no node computes it")
        # The values share one allocation, which a tensor that the caller keeps must not hold on to.
        return with_meaning(values if values is tensor.data else values.copy(), tensor)

    def __contains__(self, key: Any) -> bool:
        try:
            return self._values[self._model.tensor(key).index] is not None
        except LookupError:
            return False

    def __iter__(self) -> Iterator[int]:
        return (index for index, values in enumerate(self._values) if values is not None)

    def __len__(self) -> int:
        return sum(values is not None for values in self._values)

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} tensors, target {self.target!r}>"

"""The rules for feeding one input tensor: which shapes hold how many samples, and how values are read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._model import Tensor

Array = NDArray[Any]
Shape = tuple[int, ...]


class Feed:
    """Checks and converts the data for one input. One that `is_mask` may hold -inf."""

    def __init__(self, tensor: Tensor, *, is_mask: bool = False) -> None:
        self._is_mask = is_mask
        self.name = tensor.name
        self.title = f"input {tensor.name!r}"
        self.dtype = np.dtype(tensor.dtype)
        self.shape: Shape = tuple(tensor.shape)
        signature = tuple(tensor.shape_signature or ())
        self.pattern: Shape = signature if len(signature) == len(self.shape) else self.shape
        self.quantization = tensor.quantization if self.dtype.kind in "iu" else None

    def split(self, shape: Shape) -> tuple[int, Shape]:
        """Return how many samples data of `shape` holds, and the shape in which the model takes each."""
        found = self._split(shape)
        if found is None:
            raise ValueError(
                f"{self.title} has shape {list(self.pattern)}, but the data has shape {list(shape)}: "
                + self._advice(shape)
            )
        return found

    def _split(self, shape: Shape) -> tuple[int, Shape] | None:
        for given in (shape, (*shape, 1)) if self.pattern[-1:] == (1,) else (shape,):
            if shape and (sample := self.fit(given[1:])) is not None:
                return given[0], sample
            if (sample := self.fit(given)) is not None:
                return 1, sample
        # A streaming model's frame has a time axis of 1 after its batch axis.
        is_frame = len(shape) > 1 and self.pattern[1:2] == (1,)
        return (shape[0], sample) if is_frame and (sample := self.fit((1, 1, *shape[1:]))) else None

    def fit(self, sample: Shape) -> Shape | None:
        """Return one sample's shape with any batch axis of 1 put back, or None if the input refuses it."""
        for shape in (sample, (1, *sample)):
            if len(shape) == len(self.pattern) and all(
                wanted in (-1, size) for wanted, size in zip(self.pattern, shape, strict=True)
            ):
                return shape
        return None

    def _advice(self, shape: Shape) -> str:
        if len(self.pattern) == 4 and len(shape) >= 3:
            *outer, a, b, c = shape
            if self._split((*outer, b, c, a)):
                return "it looks like NCHW (channels first); convert to NHWC with np.moveaxis(x, -3, -1)"
            if self._split((*outer, c, a, b)):
                return "it looks like NHWC (channels last); convert to NCHW with np.moveaxis(x, -1, -3)"
        batch = self.pattern[0] if self.pattern else 0
        if batch > 1 and shape and self.fit((batch, *shape[1:])):
            return (
                f"the model takes {batch} rows in each call, so one sample is {batch} rows; "
                f"group them with x.reshape{(-1, *self.shape)}"
            )
        sample = self.pattern[1:] if abs(batch) == 1 else self.pattern
        sizes = ", ".join(["N", *("any" if size < 0 else str(size) for size in sample)])
        return f"expected N samples along axis 0, as [{sizes}]"

    def holds_codes(self, dtype: np.dtype[Any], codes: bool | None) -> bool:
        """Say whether an array of `dtype` holds codes, given the user's `codes=`. Raises if it is unclear."""
        if dtype.kind not in "biuf":
            raise TypeError(f"{self.title} needs numbers, but the data's dtype is {dtype}")
        if self.quantization is None:
            return False
        if codes and dtype.kind not in "iu":
            raise TypeError(f"{self.title}: codes=True needs integers, but the data's dtype is {dtype}")
        if codes is None and dtype.newbyteorder("=") == self.dtype:
            scale, zero_point = self.quantization.scale, self.quantization.zero_point
            if np.any(np.not_equal(scale, 1)) or np.any(zero_point):
                raise ValueError(
                    f"{self.title} is quantized to {self.dtype}, so {self.dtype} data is ambiguous: "
                    "pass codes=True (or a QArray) if it holds quantized codes, "
                    "or codes=False (or floats) if it holds real values"
                )
        return bool(codes)

    def convert(self, values: Array, codes: bool, start: int) -> Array:
        """Return samples as float32, or in the input's own dtype if they are codes or it is not quantized."""
        real = self.dtype.kind == "f" or (self.quantization is not None and not codes)
        with np.errstate(all="ignore"):  # whatever a cast spoils is reported below
            result = np.require(values, np.float32 if real else self.dtype, ["C", "A", "E"])
        if real and values.dtype.kind == "f":
            is_legal = result < np.inf if self._is_mask else np.isfinite(result)
            self._require(is_legal, values, start, "is not a finite float32")
        elif not real and values.dtype != self.dtype:
            self._require(result == values, values, start, f"does not fit {self.dtype}")
        return result

    def _require(self, good: Array, values: Array, start: int, problem: str) -> None:
        if not good.all():
            place = np.unravel_index(np.argmin(good), good.shape)
            value = str(values[place]).replace("nan", "NaN").replace("inf", "infinity")
            raise ValueError(f"sample {start + place[0]} of {self.title} holds {value}, which {problem}")

    def to_real(self, values: Array) -> Array:
        """Return converted samples with any codes dequantized."""
        if self.quantization is None or values.dtype != self.dtype:
            return values
        if self.quantization.axis is None:
            return self.quantization.dequantize(values)
        return np.stack([self.quantization.dequantize(sample) for sample in values])

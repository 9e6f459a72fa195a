"""The grid of a FAKE_QUANT node, by which quantization-aware training records a range."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._model import Node, Quantization
from requant._model.dtypes import code_range
from requant.quant import choose_parameters


class TrainedGrid(NamedTuple):
    """Codes from `first` to `last`, of which `zero` stands for 0."""

    step: float
    first: int
    zero: int
    last: int

    @classmethod
    def of(cls, node: Node) -> "TrainedGrid | None":
        """Return the grid of a FAKE_QUANT node, moved so that it holds 0. None if it is not valid."""
        low, high, bits = node.options["min"], node.options["max"], node.options["num_bits"]
        if not (2 <= bits <= 16 and 0 < high - low < np.inf):
            return None
        first, last = int(node.options["narrow_range"]), 2**bits - 1
        step = float((np.float32(high) - np.float32(low)) / np.float32(last - first))
        return cls(step, first, int(np.clip(first - low / step, first, last) + 0.5), last)

    def rounded(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return what the node computes."""
        codes = np.floor(values / np.float32(self.step) + np.float32(0.5))
        return np.asarray(codes.clip(self.first - self.zero, self.last - self.zero) * self.step, np.float32)

    def quantization(self, type: str) -> Quantization:
        """Return this grid in an 8-bit type or, if it has another number of bits, its range."""
        if self.last == 255:
            return Quantization(self.step, self.zero + code_range(type)[0])
        return choose_parameters(
            self.step * (self.first - self.zero), self.step * (self.last - self.zero), type
        )

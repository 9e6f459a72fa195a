"""The first and second moments of a layer's inputs, from which its output error follows for any weights."""

from collections.abc import Iterable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._quantize.layer import Floats, Layer
from requant._quantize.unfold import Unfolding

# More rows than the greater of these tell little more about a layer, and only cost time.
_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN = 16384, 32
_PIECE_VALUES = 2**21


class LayerInput(NamedTuple):
    """The real values that a layer reads in one call of each model."""

    quantized: Floats
    exact: Floats
    output_shape: tuple[int, ...]


class Moments:
    """Sums over the rows of a layer's unfolded inputs, for each group of its channels.

    A row is one that the quantized layers before really produce. Its drift is how far the layer's float
    weights, given that row, fall short of the float model's output. `count` is the number of rows; until
    there is one, the arrays are missing.
    """

    weights: Floats  # [group, channel, column]
    inputs: NDArray[np.float64]  # [group, column, 1]
    drifts: NDArray[np.float64]  # [group, 1, channel]
    input_products: NDArray[np.float64]  # [group, column, column]
    drift_products: NDArray[np.float64]  # [group, column, channel]

    def __init__(self) -> None:
        self.count = 0

    def observe(self, layer: Layer, inputs: Iterable[LayerInput], calls: int) -> None:
        """Add rows from each of `inputs`, of which there are `calls`."""
        weights, unfolding = layer.rows, cache(partial(Unfolding, layer))
        wanted = -(-max(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN * weights.shape[1]) // calls)
        random = np.random.RandomState(0)  # whose numbers NumPy promises never to change
        pending, rows = [], 0  # one large matrix product is much faster than one for each call
        for quantized, exact, output_shape in inputs:
            if quantized.shape != exact.shape:  # the data decides it, so the rows do not correspond
                continue
            unfold = unfolding(exact.shape, output_shape)
            piece = max(_PIECE_VALUES // max(unfold.groups * weights.shape[1], len(weights)), 256)
            positions = np.sort(random.permutation(unfold.positions)[:wanted])
            for some in (positions[start : start + piece] for start in range(0, len(positions), piece)):
                pending.append((unfold(quantized, some), unfold(exact, some)))
                if (rows := rows + len(some)) >= piece:
                    self._add(weights, pending)
                    pending, rows = [], 0
        if pending:
            self._add(weights, pending)

    def are_usable(self) -> bool:
        """Whether there are rows, and all are finite."""
        return self.count > 0 and all(
            np.isfinite(m).all() for m in (self.input_products, self.drift_products)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _add(self, weights: Floats, pieces: list[tuple[Floats, Floats]]) -> None:
        x, exact = (np.concatenate(rows, axis=1) for rows in zip(*pieces, strict=True))
        groups, count, columns = x.shape
        if not self.count:
            self.weights, channels = weights.reshape(groups, -1, columns), len(weights) // groups
            self.inputs, self.drifts = np.zeros((groups, columns, 1)), np.zeros((groups, 1, channels))
            self.input_products = np.zeros((groups, columns, columns))
            self.drift_products = np.zeros((groups, columns, channels))
        # Dividing by a power of two is exact, and keeps the products within the range of float32.
        unit = np.ldexp(np.float32(1), np.frexp(max(x.max(), -x.min()))[1] - 1)
        exact -= x
        drift = exact @ self.weights.swapaxes(1, 2)
        drifts = drift.sum(axis=1, keepdims=True, dtype=np.float64)
        # Products about the mean lose nothing in float32, even if the mean is much greater than the spread.
        mean = x.mean(axis=1, keepdims=True, dtype=np.float64)
        x -= mean.astype(np.float32)
        x /= unit
        total = count * mean.swapaxes(1, 2)
        self.count += count
        self.inputs += total
        self.drifts += drifts
        self.input_products += np.multiply(x.swapaxes(1, 2) @ x, float(unit) ** 2, dtype=np.float64)
        self.input_products += total * mean
        self.drift_products += np.multiply(x.swapaxes(1, 2) @ drift, unit, dtype=np.float64)
        self.drift_products += mean.swapaxes(1, 2) * drifts

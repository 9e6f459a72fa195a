"""The first and second moments of a layer's inputs, from which its output error follows for any weights."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._quantize.layer import Floats, Layer
from requant._quantize.unfold import Unfolding

# More rows than the greater of these tell little more about a layer, and only cost time.
_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN = 16384, 32
_PIECE_VALUES, _LEAST_PIECE_ROWS = 2**21, 1024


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
    drifts: NDArray[np.float64]  # [half of the calls, group, 1, channel]
    input_products: NDArray[np.float64]  # [group, column, column]
    drift_products: NDArray[np.float64]  # [half of the calls, group, column, channel]

    def __init__(self) -> None:
        self.count = 0

    def observe(self, layer: Layer, inputs: Callable[[int], LayerInput], calls: int) -> None:
        """Add rows from the `inputs` of each of so many `calls`."""
        wanted = -(-max(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COLUMN * layer.rows.shape[1]) // calls)
        for half, numbers in enumerate(np.array_split(range(calls), 2)):
            for quantized, exact in _pieces(layer, map(inputs, numbers), wanted):
                self._add(half, layer.rows, quantized, exact)

    def are_usable(self) -> bool:
        """Whether there are rows, and all are finite."""
        return self.count > 0 and all(
            np.isfinite(m).all() for m in (self.input_products, self.drift_products)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _add(self, half: int, weights: Floats, x: Floats, exact: Floats) -> None:
        groups, count, columns = x.shape
        if not self.count:
            self.weights, channels = weights.reshape(groups, -1, columns), len(weights) // groups
            self.inputs, self.drifts = np.zeros((groups, columns, 1)), np.zeros((2, groups, 1, channels))
            self.input_products = np.zeros((groups, columns, columns))
            self.drift_products = np.zeros((2, groups, columns, channels))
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
        self.drifts[half] += drifts
        self.input_products += np.multiply(x.swapaxes(1, 2) @ x, float(unit) ** 2, dtype=np.float64)
        self.input_products += total * mean
        self.drift_products[half] += np.multiply(x.swapaxes(1, 2) @ drift, unit, dtype=np.float64)
        self.drift_products[half] += mean.swapaxes(1, 2) * drifts


def _pieces(layer: Layer, inputs: Iterable[LayerInput], wanted: int) -> Iterator[tuple[Floats, Floats]]:
    """Yield up to `wanted` rows of each input, from both models, in pieces that suit a matrix product."""
    (channels, columns), unfolding = layer.rows.shape, cache(partial(Unfolding, layer))
    random = np.random.RandomState(0)  # whose numbers NumPy promises never to change
    ours, theirs, rows = [], [], 0
    for quantized, exact, output_shape in inputs:
        if quantized.shape != exact.shape:  # the data decides it, so the rows do not correspond
            continue
        unfold = unfolding(exact.shape, output_shape)
        size = max(_PIECE_VALUES // max(unfold.groups * columns, channels), _LEAST_PIECE_ROWS)
        positions = np.sort(random.permutation(unfold.positions)[:wanted])
        for some in (positions[start : start + size] for start in range(0, len(positions), size)):
            ours.append(unfold(quantized, some))
            theirs.append(unfold(exact, some))
            if (rows := rows + len(some)) >= size:
                yield _joined(ours), _joined(theirs)
                ours, theirs, rows = [], [], 0
    if rows:
        yield _joined(ours), _joined(theirs)


def _joined(parts: list[Floats]) -> Floats:
    """Join rows. Groups come interleaved and narrow, so they are laid out by column, which suits BLAS."""
    (groups, _, columns), rows = parts[0].shape, sum(part.shape[1] for part in parts)
    by_column = np.empty((groups, columns, rows), np.float32).swapaxes(1, 2)
    return np.concatenate(parts, axis=1, out=by_column if groups > 1 else None)

"""A layer's squared output error as a quadratic form in its weights, and ways to lower it on a grid.

With rows X, drifts D and the float weights W, the weights Q cost

    |X (Q - W)' + shift - D|^2 / rows  +  damping |Q - W|^2  +  2 |shift|^2 / rows,

where `shift` is added to the bias. The last two terms make it a ridge regression, which keeps to W and to the
float bias wherever the rows say little. With the best shift, that is (Q - T) H (Q - T)' and a constant, for a
positive definite H and the refitted weights T.

Much of a drift is the rounding noise of activations, which other samples will not repeat. So it counts only
as far as the two halves of the calls agree on it: a Wiener filter by split-half reliability.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from requant._quantize.layer import Floats, Grid
from requant._quantize.moments import Moments

# Returns the codes of a grid that are nearest to some values, as `Layer.nearest` does.
Nearest: TypeAlias = Callable[[Floats, Grid], Floats]

# As a fraction of the inputs' mean variance. The ratio of columns to rows is added to it: chance gives sample
# moments that much false structure.
_DAMPING = 0.01
_BIAS_PRIOR_ROWS = 2
# A group whose inputs were nearly dead on these samples is damped as if it had this much of the mean group's.
_LEAST_RELATIVE_VARIANCE = 1e-3
# The columns that are brought up to date by one matrix product.
_PANEL = 64


class Objective:
    """The error for a layer with these `moments`, whose bias may change if it `has_bias`.

    `refitted` is T and `energies` the diagonal of H, both shaped like `Layer.rows`. The methods take matrices
    as `arranged` gives them.
    """

    def __init__(self, moments: Moments, has_bias: bool) -> None:
        count, (groups, channels, columns) = moments.count, moments.weights.shape
        self._weights, self._mean = moments.weights, moments.inputs / count
        # The fraction of the mean error that the bias takes away.
        self._absorbed = count / (count + _BIAS_PRIOR_ROWS) if has_bias else 0
        hessian = moments.input_products / count - self._absorbed * self._mean * self._mean.swapaxes(1, 2)
        diagonal = np.einsum("gii->gi", hessian)  # a view
        variances = diagonal.mean(axis=1, keepdims=True)
        unit = variances.mean() or 1
        diagonal += (_DAMPING + columns / count) * (variances + _LEAST_RELATIVE_VARIANCE * unit)

        drifts = moments.drifts / count
        gradients = moments.drift_products / count - self._absorbed * self._mean * drifts
        changes = np.stack(np.split(np.linalg.solve(hessian, np.concatenate(gradients, axis=2)), 2, axis=2))
        self._drift = _reliability(drifts, drifts) * drifts.sum(axis=0)
        refitted = moments.weights + _reliability(changes, gradients) * changes.sum(axis=0).swapaxes(1, 2)
        hessian /= unit  # so that it fits float32
        self.refitted = refitted.reshape(-1, columns).astype(np.float32)
        self.energies = np.repeat(diagonal.astype(np.float32), channels, axis=0)

        self._groups, self._order = np.arange(groups)[:, None], np.argsort(-diagonal, axis=1, kind="stable")
        self._target = self.arranged(self.refitted)
        hessian = hessian[self._groups[:, None], self._order[:, :, None], self._order[:, None, :]]
        self._hessian = hessian.astype(np.float32)
        # H = L' L with L lower triangular, so the error is a sum of squares of which the j-th has only the
        # columns up to j.
        factor = np.linalg.cholesky(hessian[:, ::-1, ::-1])[:, ::-1, ::-1].swapaxes(1, 2)
        self._feedback = np.asarray(factor / np.einsum("gii->gi", factor)[:, :, None], np.float32, order="C")

    def arranged(self, rows: Floats) -> Floats:
        """Return [group, column, channel], with the columns by falling energy. One column stands for all."""
        groups, channels, columns = self._weights.shape
        by_column = rows.reshape(groups, channels, -1).swapaxes(1, 2)
        if by_column.shape[1] == 1:
            return np.broadcast_to(by_column, (groups, columns, channels))
        return np.ascontiguousarray(by_column[self._groups, self._order])

    def rows(self, matrix: Floats) -> Floats:
        """Undo `arranged`."""
        by_column = matrix[self._groups, np.argsort(self._order, axis=1)]
        return by_column.swapaxes(1, 2).reshape(self.refitted.shape)

    def errors(self, weights: Floats) -> Floats:
        """Return each channel's error, less the part that no weights can remove."""
        distance = weights - self._target
        return _dot(distance, self._hessian @ distance)

    def best_scales(self, codes: Floats) -> Floats:
        """Return the scale that gives each channel's codes the least error, or 0 if none is positive."""
        pulled = self._hessian @ codes
        return np.maximum(_dot(pulled, self._target), 0) / np.maximum(_dot(pulled, codes), 1e-30)

    def bias_shift(self, rows: Floats) -> Floats:
        """Return what is best added to the bias if the weights are `rows`."""
        change = rows.reshape(self._weights.shape) - self._weights
        return np.asarray(self._absorbed * (self._drift.ravel() - (change @ self._mean).ravel()))

    def round_in_order(self, nearest: Nearest, grid: Grid) -> Floats:
        """Return codes chosen column by column, each making up for the errors of those before it.

        This is GPTQ (Frantar et al., 2022) in the equivalent form LDLQ (Chee et al., 2023), which needs a
        Cholesky factor but no inverse.
        """
        target, feedback = self._target, self._feedback
        codes, errors = np.empty_like(target), np.empty_like(target)
        for first, stop in self._panels():
            wanted = target[:, first:stop] + feedback[:, first:stop, :first] @ errors[:, :first]
            for j in range(first, stop):
                column = Grid(grid.scales[:, j], grid.zero_points[:, j])
                recent = feedback[:, j, None, first:j] @ errors[:, first:j]
                codes[:, j] = nearest(wanted[:, j - first] + recent[:, 0], column)
                errors[:, j] = target[:, j] - codes[:, j] * column.scales
        return codes

    def descend(self, nearest: Nearest, grid: Grid, codes: Floats) -> None:
        """Give each column of `codes` in turn its best value, with all others as they are."""
        hessian, weights = self._hessian, codes * grid.scales
        errors = self._target - weights
        for first, stop in self._panels():
            pull = hessian[:, first:stop] @ errors
            moves = np.empty_like(pull)
            for k, j in enumerate(range(first, stop)):
                column = Grid(grid.scales[:, j], grid.zero_points[:, j])
                recent = hessian[:, j, None, first:j] @ moves[:, :k]
                best = weights[:, j] + (pull[:, k] - recent[:, 0]) / hessian[:, j, j, None]
                codes[:, j] = nearest(best, column)
                moves[:, k] = codes[:, j] * column.scales - weights[:, j]
            errors[:, first:stop] -= moves

    def _panels(self) -> Iterator[tuple[int, int]]:
        columns = self._target.shape[1]
        return ((first, min(first + _PANEL, columns)) for first in range(0, columns, _PANEL))


def _reliability(halves: Floats, weighted: Floats) -> float:
    """Return the fraction of an estimate's energy that is signal, given each half of the calls' part in it.

    They have the signal in common, but not their noise. `weighted` is `halves` times the energy's matrix.
    """
    energy = np.vdot(halves.sum(axis=0), weighted.sum(axis=0))
    return max(float(4 * np.vdot(halves[0], weighted[1]) / energy), 0) if energy > 0 else 0


def _dot(a: Floats, b: Floats) -> Floats:
    """Return the inner product of each channel of two arranged matrices."""
    return np.asarray(np.einsum("gkn,gkn->gn", a, b, dtype=np.float64)).ravel()

"""Rounds one layer on several grids, and gives each channel the one with the least output error."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._quantize.layer import Floats, Grid, Layer, RoundedLayer
from requant._quantize.moments import Moments
from requant._quantize.objective import Objective

# The fractions of their range that 4-bit weights are tried with, each weight rounded alone.
_CLIPPINGS = np.geomspace(1, 0.2, 17)
# Compensation pushes weights outwards, so the best of those is then stretched by each of these.
_STRETCHES = (0.93, 1.0, 1.07, 1.15, 1.25, 1.4)


class _Trial(NamedTuple):
    """Each field has a row for each scale. The blocks of a channel all have that channel's error."""

    errors: Floats
    centred: Floats
    scales: Floats
    zero_points: Floats

    def or_better(self, other: "_Trial") -> "_Trial":
        is_better = other.errors < self.errors
        return _Trial(*(np.where(is_better, new, old) for new, old in zip(other, self, strict=True)))


def round_for_output(users: Sequence[Layer], moments: Moments, has_bias: bool) -> list[RoundedLayer]:
    """Return the constants of `users`, which share their weights, given the moments of all their inputs."""
    search = _Search(users, moments, has_bias)
    best = reduce(_Trial.or_better, search.trials())
    grid = Grid(np.asarray(best.scales, np.float32), np.asarray(best.zero_points, np.float32))
    biases = search.biases(best.centred * grid.scales)
    return [user.encode(best.centred, grid, bias) for user, bias in zip(users, biases, strict=True)]


class _Search:
    def __init__(self, users: Sequence[Layer], moments: Moments, has_bias: bool) -> None:
        self._users, self._layer, self._has_bias = users, users[0], has_bias
        self._objective = Objective(moments, has_bias)
        self._rows = self._objective.refitted
        self._groups = self._layer.grouped(self._rows)
        self._refitted_biases = list(zip(users, self.biases(self._rows), strict=True))
        self._clipped = self._layer.grids(self._rows, self._refitted_biases[0][1])

    def biases(self, weights: Floats) -> list[Floats | None]:
        """Return each user's best bias for these weights."""
        if not self._has_bias:
            return [user.bias for user in self._users]
        shift = self._objective.bias_shift(weights)
        return [shift if user.bias is None else user.bias.ravel() + shift for user in self._users]

    def trials(self) -> Iterator[_Trial]:
        layer, objective = self._layer, self._objective
        # Plain rounding competes too. It wins where the weights were on its grid already.
        grid = self._for_all_users(layer.grid(layer.rows, self._refitted_biases[0][1]))
        centred = layer.nearest(layer.grouped(layer.rows), grid)
        yield self._trial(objective.arranged(centred), grid)
        for clipping in self._clippings():
            grid = self._grid(clipping)
            arranged = self._arranged(grid)
            codes = objective.round_in_order(layer.nearest, arranged)
            objective.descend(layer.nearest, arranged, codes)
            if len(self._groups) == len(self._rows):
                best = objective.best_scales(codes)
                grid = grid._replace(scales=self._legal(np.where(best > 0, best, grid.scales.ravel())))
            yield self._trial(codes, grid)

    def _clippings(self) -> Sequence[Floats | float]:
        layer, groups = self._layer, self._groups
        if layer.form.type != "int4":
            return [1]
        energies = layer.grouped(self._objective.energies)
        errors = [layer.squared_errors(groups, self._grid(clipping), energies) for clipping in _CLIPPINGS]
        return [_CLIPPINGS[np.argmin(errors, axis=0)] * stretch for stretch in _STRETCHES]

    def _grid(self, clipping: Floats | float) -> Grid:
        return self._for_all_users(self._clipped(clipping))

    def _for_all_users(self, grid: Grid) -> Grid:
        return grid._replace(scales=self._legal(grid.scales.ravel()))

    def _legal(self, scales: Floats) -> NDArray[np.float32]:
        for user, bias in self._refitted_biases:
            scales = user.legal_scales(scales, bias)
        return np.asarray(scales, np.float32)[:, None]

    def _arranged(self, grid: Grid) -> Grid:
        """Return a scale and a zero point for each weight, as the objective takes them."""
        shape = (len(self._rows), 1) if len(self._groups) <= len(self._rows) else self._groups.shape
        scales, zero_points = (self._objective.arranged(np.broadcast_to(part, shape)) for part in grid)
        return Grid(np.asarray(scales, np.float32), np.asarray(zero_points, np.float32))

    def _trial(self, codes: Floats, grid: Grid) -> _Trial:
        errors = self._objective.errors(codes * self._arranged(grid).scales)
        if len(self._groups) == 1:
            errors = errors.sum(keepdims=True)
        errors = np.repeat(errors, len(self._groups) // len(errors))
        return _Trial(errors[:, None], self._layer.grouped(self._objective.rows(codes)), *grid)

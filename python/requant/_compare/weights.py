"""The quantization error of weights: how far the candidate's are from the reference's, by filter."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._compare.pairing import Pairing
from requant._compare.statistics import Floats, decibels
from requant._model import Node
from requant._model.operators import traits_of


def weight_positions(pairing: Pairing, node: Node) -> list[int]:
    """Return which inputs of a candidate node are weights: constants of real values, but not biases."""
    outline = pairing.candidate
    layout, positions = traits_of(node).layout, []
    for position in [layout.weights] if layout else range(len(node.inputs)):
        if (index := outline.constant(node, position)) is not None:
            tensor = outline.model.tensors[index]
            if tensor.dtype.kind == "f" or (tensor.quantization and tensor.dtype.itemsize <= 2):
                positions.append(position)
    return positions


def by_filter(node: Node, weights: NDArray[Any]) -> NDArray[Any]:
    """Return weights with a row for each output channel, or else as one row."""
    layout = traits_of(node).layout
    if layout is None or not weights.ndim or not weights.size:
        return weights.reshape(1, -1)
    moved = np.moveaxis(weights, layout.axis, 0)
    return moved.reshape(len(moved), -1)


def filter_energies(node: Node, expected: NDArray[Any], actual: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return the energy of each filter's weights, and of their error."""
    with np.errstate(all="ignore"):
        signal, noise = (
            np.square(by_filter(node, x), dtype=np.float64) for x in (expected, actual - expected)
        )
        return signal.sum(axis=1), noise.sum(axis=1)


def weight_errors(pairing: Pairing, node: Node) -> list[tuple[Floats, Floats]]:
    """Return `filter_energies` for each of a node's weights that the reference has too."""
    found = (pairing.constants(node.index, position) for position in weight_positions(pairing, node))
    return [filter_energies(node, *weights) for weights in found if weights is not None]


def weight_sqnr(pairing: Pairing, node: Node) -> float:
    """Return the SQNR of all a node's weights in dB, or NaN if it has none."""
    errors = weight_errors(pairing, node)
    if not errors:
        return math.nan
    return float(decibels(sum(signal.sum() for signal, _ in errors), sum(noise.sum() for _, noise in errors)))

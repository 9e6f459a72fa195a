"""Turns a grid of options into a list of settings."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from requant._quantize.settings import DEFAULTS

Setting: TypeAlias = dict[str, Any]
Grid: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]

# The options that 0.1.0's journals have in every key.
_FIRST_OPTIONS = frozenset(
    [
        "activations",
        "weights",
        "weight_bits",
        "ranges",
        "equalize",
        "bias_correction",
        "overrides",
        "format",
        "io",
        "target",
    ]
)


def journaled(setting: Setting) -> Setting:
    """Return the options that identify a row. A newer one counts only if it is set, so old journals serve."""
    whole = {**DEFAULTS, **setting}
    return {name: value for name, value in whole.items() if name in _FIRST_OPTIONS or value != DEFAULTS[name]}


def require_known(names: Iterable[str], error: type[Exception]) -> None:
    """Raise `error` if one of `names` is not an option."""
    if unknown := [name for name in names if name not in DEFAULTS]:
        raise error(f"unknown option {unknown[0]!r}; the options are {', '.join(DEFAULTS)}")


def expand(grid: Grid) -> list[Setting]:
    """Return every combination, the last option changing fastest. Each has all the options that are named."""
    grids = [grid] if isinstance(grid, Mapping) else grid
    if not isinstance(grids, Sequence) or not all(isinstance(part, Mapping) for part in grids):
        raise TypeError(
            f"grid must be a dict from options to lists of values, or a list of such, not {grid!r}"
        )
    if not grids:
        raise ValueError("the grid is an empty list")
    names = [name for part in grids for name in part]
    require_known(names, ValueError)
    return [
        {name: DEFAULTS[name] for name in names} | dict(zip(part, values, strict=True))
        for part in grids
        for values in itertools.product(*(_values(name, given) for name, given in part.items()))
    ]


def _values(name: str, given: Any) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [given]
    values = sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)
    if not values:
        raise ValueError(f"the grid has no values for {name!r}")
    return values

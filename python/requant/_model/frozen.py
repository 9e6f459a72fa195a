"""What the immutable values of a model share: read-only parts, equality by content, and pickling."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

V = TypeVar("V")


class FrozenMap(Mapping[str, V]):
    """A read-only dict that, unlike `types.MappingProxyType`, can be pickled."""

    def __init__(self, items: Mapping[str, V]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> V:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    # The dict's own views are read-only too, and much faster than the inherited ones.
    def keys(self) -> KeysView[str]:
        return self._items.keys()

    def items(self) -> ItemsView[str, V]:
        return self._items.items()


EMPTY: Mapping[str, Any] = FrozenMap({})


def frozen_map(items: Mapping[str, V]) -> Mapping[str, V]:
    """Return `items` as a read-only mapping that nobody else can change."""
    return items if type(items) is FrozenMap else FrozenMap(items)


def frozen_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` aligned, in C order and read-only; a copy unless it is all of these already."""
    flags = array.flags
    if flags.writeable or not (flags.aligned and flags.c_contiguous):
        array = array.copy()
        array.setflags(write=False)
    return array


def same(a: Any, b: Any) -> bool:
    """Compare nested values. Arrays are compared by their bytes, so NaN equals itself."""
    if a is b:
        return True
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return False
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    return bool(a == b or (a != a and b != b))


class Value:
    """The base of frozen dataclasses that hold arrays and mappings."""

    def _contents(self: Any) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in fields(self) if field.compare)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return same(self._contents(), other._contents())

    def __hash__(self) -> int:
        return hash(tuple(part for part in self._contents() if isinstance(part, int | str | tuple)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        for part in state.values():
            if isinstance(part, np.ndarray):
                part.setflags(write=False)  # pickle does not keep the flag
        vars(self).update(state)

"""A `Quantizer`'s memory of work done, which lets a search redo only what its next setting changes."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from requant._quantize.layer import QuantizedConstant

T = TypeVar("T")


class Store:
    """Results by key, and arrays by content. Results last as long as the store does."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._arrays: WeakValueDictionary[Hashable, NDArray[Any]] = WeakValueDictionary()

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` returned when `key` was first given. The key must name all that it reads."""
        if key not in self._results:
            self._results.setdefault(key, make())  # of two threads' results, both get the first
        result: T = self._results[key]
        return result

    def shared(self, constant: QuantizedConstant) -> QuantizedConstant:
        """Return `constant` with the array of any equal one that is in use. A file stores that array once."""
        data = constant.data
        key = constant.type, data.shape, hashlib.sha256(data.data).digest()
        return constant._replace(data=self._arrays.setdefault(key, data))

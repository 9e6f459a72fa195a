"""Tells which tensor a dump's key or file name stands for."""

import copy
import operator
import re
from collections.abc import Collection, Iterable
from typing import Any

from requant._model import Model

_NUMBERED = re.compile(r"(?:tensor|t)?_?([0-9]{1,18})(?:_(.+))?")


def _sanitised(name: str) -> str:
    """Return what is left of a name however its punctuation was made fit for a file system."""
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()


class Names:
    """Resolves the keys of one dump. `keys` are all of them: together they show what digits mean."""

    def __init__(self, model: Model, keys: Iterable[Any]) -> None:
        self._tensors = model.tensors
        named = [(tensor.name, tensor.index) for tensor in model.tensors if tensor.name]
        taken = {name for name, _ in named}
        for signature in model.signatures:
            if signature.subgraph == 0:
                aliases = (*signature.inputs.items(), *signature.outputs.items())
                named += [(name, index) for name, index in aliases if name not in taken]
        self._exact: dict[str, set[int]] = {}
        self._loose: dict[str, set[int]] = {}
        for name, index in named:
            self._exact.setdefault(name, set()).add(index)
            self._loose.setdefault(_sanitised(name), set()).add(index)
        self._weigh(keys)

    def among(self, keys: Iterable[Any]) -> "Names":
        """Return the same for other keys, without going through the model again."""
        other = copy.copy(self)
        other._weigh(keys)
        return other

    def _weigh(self, keys: Iterable[Any]) -> None:
        texts = [key for key in keys if isinstance(key, str)]
        self._digits_are_names = any(self._by_name(key) and self._by_number(key) is None for key in texts)
        self._digits_are_indices = any(
            self._by_number(key) is not None and not self._by_name(key) for key in texts
        )

    def find(self, key: Any) -> int | None:
        """Return the index that `key` stands for, which may be out of range, or None for an unknown name."""
        if not isinstance(key, str):
            if isinstance(key, bool) or not hasattr(key, "__index__"):
                raise TypeError(f"a dump's keys are tensor indices or names, not {type(key).__name__}")
            return operator.index(key)
        named, number = self._by_name(key), self._by_number(key)
        if not named:
            return number
        candidates = set(named)
        if number is not None and number < len(self._tensors):
            if self._digits_are_names == self._digits_are_indices:
                candidates.add(number)
            elif self._digits_are_indices:
                return number
        if len(candidates) > 1:
            raise ValueError(
                f"the dump's {key!r} is ambiguous: it could be any of the tensors "
                f"{sorted(candidates)}; name it by its index, as in 'tensor_12'"
            )
        return candidates.pop()

    def is_name(self, key: str) -> bool:
        """Return whether `key` has some tensor's name, alone or after its index."""
        match = _NUMBERED.fullmatch(_sanitised(key))
        is_numbered = bool(match and match[2] and not match[2][0].isdecimal()) and " " not in key
        return bool(_sanitised(key) and self._by_name(key)) or (
            is_numbered and self._by_number(key) is not None
        )

    def _by_name(self, key: str) -> Collection[int]:
        return self._exact.get(key) or self._loose.get(_sanitised(key), ())

    def _by_number(self, key: str) -> int | None:
        """Read "12", "tensor_12" or "012_conv1", whose name must be the start of that tensor's."""
        match = _NUMBERED.fullmatch(_sanitised(key))
        if match is None or key.startswith("-"):
            return None
        index, name = int(match[1]), match[2]
        is_own = index < len(self._tensors) and _sanitised(self._tensors[index].name).startswith(name or "")
        return index if name is None or is_own else None

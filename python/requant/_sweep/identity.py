"""Describes settings and metrics for the journal, so that equal descriptions mean equal results."""

import dataclasses
import hashlib
import io
import math
import pickle
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from requant._targets.backend import Backend

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_INCIDENTAL = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}


class IndescribableError(Exception):
    """A value holds something, such as an open file, whose effect on a result cannot be known."""


def describe(value: object) -> Any:
    """Return `value` as JSON. A mapping becomes its pairs, since their order and the keys' types matter."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return list(map(describe, value))
    if isinstance(value, Mapping):
        return {"pairs": describe(list(value.items()))}
    if isinstance(value, Backend) and dataclasses.is_dataclass(value):
        return {value.name: {name: describe(x) for name, x in dataclasses.asdict(value).items()}}
    try:
        return {"sha256": fingerprint(value)}
    except Exception as error:  # pickling runs the object's own code, which may raise anything
        raise IndescribableError(f"{value!r} cannot be identified ({error})") from error


def fingerprint(value: object) -> str:
    """Return a hash of any value that can be pickled."""
    written = io.BytesIO()
    _Fingerprinter(written).dump(value)
    return hashlib.sha256(written.getbuffer()).hexdigest()


class _Fingerprinter(pickle.Pickler):
    """Pickles the user's functions and classes by what they do and read, and a library's by name and version.

    Names alone would not do: a notebook redefines a function, and every lambda has the same one.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # no back references, which depend on what objects happen to be shared
        self._seen: list[object] = []

    def persistent_id(self, value: Any) -> object:
        if isinstance(value, set | frozenset):
            return "set", sorted(map(fingerprint, value))
        if isinstance(value, CodeType):
            arguments = value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments
        if isinstance(value, staticmethod | classmethod):
            return type(value).__name__, value.__func__
        if isinstance(value, property):
            return "property", value.fget
        if isinstance(value, MappingProxyType):
            return "mapping", dict(value)
        if isinstance(value, ModuleType):
            return value.__name__, _library_version(value.__name__)
        if not isinstance(value, FunctionType | type):
            # A cache or another wrapper in C is pickled by name alone.
            wrapped = getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None
            return None if wrapped is None else (type(value), wrapped)
        if value in self._seen:
            return self._seen.index(value)
        self._seen.append(value)
        return _describe_class(value) if isinstance(value, type) else _describe_function(value)


def _describe_class(kind: type) -> object:
    if (version := _library_version(kind.__module__)) is not None:
        return kind.__module__, kind.__qualname__, version
    return kind.__bases__, {name: x for name, x in vars(kind).items() if name not in _INCIDENTAL}


def _describe_function(function: FunctionType) -> object:
    module = function.__globals__.get("__name__", "")
    version = _library_version(module)
    if version is not None and "<locals>" not in function.__code__.co_qualname:
        return module, function.__code__, version
    names = sorted(set(_names(function.__code__)))
    reads = [cell.cell_contents for cell in function.__closure__ or ()]
    if version is None:
        reads += _read_from(function.__globals__, names)
        reads += [sys.modules[name] for name in names if _is_own_module(sys.modules.get(name))]
    visited = []
    for value in reads:  # grows as it goes, to follow `package.module.name`
        if _is_own_module(value) and value not in visited:
            visited.append(value)
            reads += _read_from(vars(value), names)
    return function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), reads, version


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _read_from(namespace: Mapping[str, Any], names: list[str]) -> list[Any]:
    return [namespace[name] for name in names if name in namespace]


def _is_own_module(value: object) -> bool:
    return isinstance(value, ModuleType) and _library_version(value.__name__) is None


def _library_version(module: str) -> str | None:
    """Return the version of the library that holds `module`, or None if it is the user's own code."""
    name = module.partition(".")[0]
    if name in sys.builtin_module_names:
        return ""
    package = sys.modules.get(name)
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    installed = _LIBRARY_FOLDERS & set(path.parts) or path.is_relative_to(sysconfig.get_path("stdlib"))
    if name != "__main__" and (installed or name == "requant"):
        return str(getattr(package, "__version__", ""))
    return None

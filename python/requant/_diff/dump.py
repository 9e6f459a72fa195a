"""Reads tensors as people dump them from a device. Nothing is ever unpickled."""

import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._base.wording import mention
from requant._diff.names import Names
from requant._model import Model, Tensor
from requant._model.dtypes import PACKED_BITS
from requant._model.qarray import QArray

Values: TypeAlias = dict[int, NDArray[Any]]
DumpSource: TypeAlias = Mapping[Any, Any] | str | os.PathLike[str]

_SUFFIXES = (".npy", ".bin", ".raw", ".dat", ".data", ".out", ".dump", ".tensor")
_MOST_SCRATCH_PER_NODE = 32


class Dump(NamedTuple):
    """The device's tensors by index, and the keys or file names that were passed over."""

    values: Values
    ignored: tuple[str, ...]


class _DumpItem(NamedTuple):
    label: str
    tensor: int | None
    value: Any


def read_dump(source: DumpSource, model: Model, shapes: Mapping[int, tuple[int, ...]]) -> Dump:
    """Return the tensors in `source`, in their own dtypes and in `shapes`, or else the shapes in the file."""
    entries = _entries(source, model)
    count = len(model.tensors)
    # A loop over all of LiteRT's tensors takes the constants, and its scratch tensors after the model's.
    has_constants = any(
        0 <= entry.tensor < count and model.tensors[entry.tensor].data is not None
        for entry in entries
        if entry.tensor is not None
    )
    scratch = range(count, count + _MOST_SCRATCH_PER_NODE * len(model.nodes) * has_constants)
    values: Values = {}
    labels: dict[int, str] = {}
    ignored = []
    for label, index, value in entries:
        if index is None or index in scratch:
            ignored.append(label)
            continue
        if not 0 <= index < count:
            raise ValueError(f"the dump has {label!r}, but the model's tensors run from 0 to {count - 1}")
        tensor = model.tensors[index]
        if not _has_plain_values(tensor):
            ignored.append(label)
            continue
        where = f"the dump's {label!r}, for {mention(tensor)},"
        array = _in_own_dtype(_load(value) if isinstance(value, Path) else value, tensor, where)
        array = _in_shape(array, shapes.get(index, tensor.shape), where)
        if index in values and values[index].tobytes() != array.tobytes():
            raise ValueError(f"{where} disagrees with {labels[index]!r}, which names the same tensor")
        values[index], labels[index] = array, label
    return Dump(values, tuple(ignored))


def _entries(source: DumpSource, model: Model) -> list[_DumpItem]:
    if isinstance(source, str | os.PathLike):
        if Path(source).is_dir():
            return _files(Path(source), model)
        source = _archive(Path(source))
    if not isinstance(source, Mapping):
        raise TypeError(f"a dump is a mapping, an .npz file or a folder, not {type(source).__name__}")
    names = Names(model, source)
    entries = []
    for key, value in source.items():
        if (index := names.find(key)) is None:
            try:
                index = model.tensor(key).index
            except KeyError as error:  # which suggests similar names
                raise ValueError(f"the dump does not fit the model: {error.args[0]}") from None
        entries.append(_DumpItem(key if isinstance(key, str) else str(index), index, value))
    return entries


def _files(folder: Path, model: Model) -> list[_DumpItem]:
    """Names with slashes in them may have made folders."""
    keys = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            keys[path] = (
                relative.with_suffix("") if path.suffix.lower() in _SUFFIXES else relative
            ).as_posix()
    names = Names(model, keys.values())
    return [
        _DumpItem(path.relative_to(folder).as_posix(), names.find(key), path) for path, key in keys.items()
    ]


def _archive(path: Path) -> Mapping[str, Any]:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path} is neither an .npz file nor a folder")
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _load(path: Path) -> NDArray[Any] | bytes:
    if path.suffix.lower() != ".npy":
        return path.read_bytes()
    try:
        return np.array(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def _has_plain_values(tensor: Tensor) -> bool:
    """State is dumped as the call left it, and how packed or sparse data is dumped depends on the runtime."""
    is_encoded = tensor.type in (*PACKED_BITS, "bfloat16", "resource") or tensor.storage is not None
    return not (is_encoded or tensor.is_variable or tensor.dtype.kind == "O")


def _in_own_dtype(value: Any, tensor: Tensor, where: str) -> NDArray[Any]:
    if isinstance(value, QArray):
        own = tensor.quantization
        if own is None or not (
            np.array_equal(own.scales, value.quantization.scales)
            and np.array_equal(own.zero_points, value.quantization.zero_points)
        ):
            raise ValueError(f"{where} has {value.quantization}, but the tensor has {own or 'none'}")
        value = value.codes
    is_raw = isinstance(value, bytes | bytearray | memoryview)
    array, dtype = np.frombuffer(bytes(value), np.uint8) if is_raw else np.asarray(value), tensor.dtype
    if array.dtype.kind in "iu" and array.itemsize == 1 and (array.ndim == 1 or dtype.itemsize == 1):
        if array.size % dtype.itemsize:
            raise ValueError(f"{where} has {array.size} bytes, which is no whole number of {dtype} values")
        return array.astype(dtype) if dtype.kind == "b" else array.copy().view(dtype)
    if array.dtype.kind not in {"f": "f", "c": "c"}.get(dtype.kind, "biu"):
        advice = (
            "; dump its codes, not real values" if tensor.quantization and array.dtype.kind == "f" else ""
        )
        raise TypeError(f"{where} is {array.dtype}, but the tensor is {tensor.type}{advice}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype)
    if dtype.kind in "biu" and not np.array_equal(converted, array):
        raise ValueError(f"{where} holds values from {array.min()} to {array.max()}, which are not {dtype}")
    return converted


def _in_shape(array: NDArray[Any], shape: tuple[int, ...], where: str) -> NDArray[Any]:
    given, wanted = ([size for size in sizes if size != 1] for sizes in (array.shape, shape))
    if array.size != math.prod(shape):
        raise ValueError(
            f"{where} has {array.size} values in {array.nbytes} bytes, but shape {list(shape)} has "
            f"{math.prod(shape)} in {math.prod(shape) * array.itemsize}"
        )
    if len(given) > 1 and given != wanted and array.size:
        advice = "; it looks like NCHW, so move its channels last" if given[1:] + given[:1] == wanted else ""
        raise ValueError(f"{where} has shape {list(array.shape)}, not {list(shape)}{advice}")
    return array.reshape(shape)

"""Reads tensors as people dump them from a device. Nothing is ever unpickled."""

import math
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._base.wording import mention
from requant._diff.checksum import Checksums, checksum
from requant._diff.log import Heads, Record, read_lines, records_in
from requant._diff.names import Names
from requant._diff.printed import Printed, read_printed
from requant._model import Model, Tensor
from requant._model.dtypes import PACKED_BITS
from requant._model.qarray import QArray

Values: TypeAlias = dict[int, NDArray[Any]]
DumpSource: TypeAlias = Mapping[Any, Any] | str | os.PathLike[str]

_SUFFIXES = (".npy", ".bin", ".raw", ".dat", ".data", ".out", ".dump", ".tensor")
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".log")
_MOST_SCRATCH_PER_NODE = 32


class Dump(NamedTuple):
    """The device's tensors by index, what was passed over, and the checksums of tensors without values.

    `decimals` has the floats that a log rounded, with how many it kept.
    """

    values: Values
    ignored: tuple[str, ...]
    checksums: Checksums
    decimals: dict[int, int]

    def has(self, index: int) -> bool:
        """Return whether a tensor's values or its checksum are known."""
        return index in self.values or index in self.checksums


class _DumpItem(NamedTuple):
    label: str
    tensor: int | None
    value: Any = None
    records: Sequence[Record] = ()  # in place of a value, from a log


def read_dump(source: DumpSource, model: Model, expected: Mapping[int, NDArray[Any]]) -> Dump:
    """Return the tensors in `source` in their own dtypes, shaped as in `expected`, or else as in the file."""
    entries = _entries(source, model)
    count = len(model.tensors)
    # A loop over all of LiteRT's tensors takes the constants, and its scratch tensors after the model's.
    has_constants = any(
        0 <= entry.tensor < count and model.tensors[entry.tensor].data is not None
        for entry in entries
        if entry.tensor is not None
    )
    scratch = range(count, count + _MOST_SCRATCH_PER_NODE * len(model.nodes) * has_constants)
    dump, labels, ignored = Dump({}, (), {}, {}), dict[int, str](), []
    for entry in entries:
        label, index = entry.label, entry.tensor
        is_doubtful = entry.records and not any(record.is_certain for record in entry.records)
        if index is None or index in scratch or (is_doubtful and index >= count):
            ignored.append(label)
            continue
        if not 0 <= index < count:
            what = f"tensor {index} in {label!r}" if entry.records else repr(label)
            raise ValueError(f"the dump has {what}, but the model's tensors run from 0 to {count - 1}")
        tensor = model.tensors[index]
        where = f"the dump's {label!r}, for {mention(tensor)},"
        is_plain = has_plain_values(tensor)
        array, stated, decimals = _read(entry, tensor, expected.get(index), where) if is_plain else Printed()
        if array is None and stated is None:
            ignored.append(label)
            continue
        if not _agrees(dump, index, array, stated):
            raise ValueError(f"{where} disagrees with {labels[index]!r}, which names the same tensor")
        labels[index] = label
        if array is not None:
            dump.values[index] = array
        if stated is not None:
            dump.checksums[index] = stated
        if decimals is not None:
            dump.decimals[index] = decimals
    for index in dump.checksums.keys() & dump.values.keys():
        array, stated = dump.values[index], dump.checksums.pop(index)
        if array.dtype.kind != "f" and checksum(array) not in stated:
            raise ValueError(
                f"the dump's values of {mention(model.tensors[index])} do not have the checksum that it "
                "gives for them: one of the two was garbled, or they are of different calls"
            )
    return dump._replace(ignored=tuple(ignored))


def _read(entry: _DumpItem, tensor: Tensor, expected: NDArray[Any] | None, where: str) -> Printed:
    shape = tensor.shape if expected is None else expected.shape
    if not entry.records:
        value = _load(entry.value) if isinstance(entry.value, Path) else entry.value
        return Printed(_in_shape(_in_own_dtype(value, tensor, where), shape, where))
    try:
        printed = read_printed(entry.records, tensor, expected)
    except ValueError as error:
        raise ValueError(f"{where} {error}") from None
    return printed if printed.values is None else printed._replace(values=printed.values.reshape(shape))


def _agrees(dump: Dump, index: int, array: NDArray[Any] | None, stated: frozenset[int] | None) -> bool:
    if array is not None and dump.values.get(index, array).tobytes() != array.tobytes():
        return False
    return stated is None or dump.checksums.get(index, stated) == stated


def _entries(source: DumpSource, model: Model) -> list[_DumpItem]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            return _files(path, model)
        if path.suffix.lower() != ".npz" and not (path.is_file() and zipfile.is_zipfile(path)):
            if logged := _logged(path, path.name, Heads(model)):
                return logged
            raise ValueError(
                f"{path} is neither an .npz file nor a folder, nor a log in which a line has a tensor's "
                "index or name and then its values or checksum, as in 'tensor 12: -89, -128' or "
                "'tensor 12: crc32 0x1c291ca3'"
            )
        source = _archive(path)
    if not isinstance(source, Mapping):
        raise TypeError(f"a dump is a mapping, an .npz file, a log or a folder, not {type(source).__name__}")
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
            has_suffix = path.suffix.lower() in _SUFFIXES + _TEXT_SUFFIXES
            keys[path] = (relative.with_suffix("") if has_suffix else relative).as_posix()
    heads, entries = Heads(model), []
    names = heads.names.among(keys.values())
    for path, key in keys.items():
        label, index = path.relative_to(folder).as_posix(), names.find(key)
        if path.suffix.lower() not in _TEXT_SUFFIXES:
            entries.append(_DumpItem(label, index, path))
        elif logged := _logged(path, label, heads, index):
            entries += logged
        elif index is not None and 0 <= index < len(model.tensors):
            raise ValueError(f"the dump's {label!r}, for {mention(model.tensors[index])}, has no numbers")
        else:
            entries.append(_DumpItem(label, None))
    return entries


def _logged(path: Path, label: str, heads: Heads, own: int | None = None) -> list[_DumpItem]:
    """Return an item for each tensor in a text file, or none. `own` is the tensor that it is named after."""
    records, strays = records_in(read_lines(path), heads, None if own is None else f"tensor {own}")
    keys = dict.fromkeys(record.key for record in records)
    names = heads.names.among(keys)
    indices = {key: names.find(key) for key in keys}
    by_tensor: dict[int | None, list[Record]] = {}
    for record in records:
        by_tensor.setdefault(indices[record.key], []).append(record)
    items = [_DumpItem(f"{label}:{r[0].pieces[0].line}", index, records=r) for index, r in by_tensor.items()]
    return items and items + [_DumpItem(f"{label}:{line}", None) for line in strays]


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


def has_plain_values(tensor: Tensor) -> bool:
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

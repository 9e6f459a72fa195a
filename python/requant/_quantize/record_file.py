"""Writes and reads calibration files. docs/internals/stored-formats.md has the format."""

import io
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from requant._quantize.histogram import BINS
from requant._quantize.kept import KeptSamples
from requant._quantize.record import EMPTY_RANGE, FOLDS, Record, sparse_histograms

FORMAT, VERSION = "requant calibration", 2

_ARRAYS = tuple(field.name for field in fields(Record) if field.name not in ("kept", "states"))
_NEW_IN_VERSION_2 = ("subgraphs", "occupied", "bins", "counts")

Entries = dict[str, NDArray[Any]]


def to_bytes(record: Record) -> bytes:
    """Return the content of a calibration file."""
    entries: dict[str, Any] = {name: getattr(record, name) for name in _ARRAYS}
    entries["kept"] = np.array([(k.subgraph, len(k.inputs)) for k in record.kept], np.int32).reshape(-1, 2)
    for group, kept in enumerate(record.kept):
        parts = {"feedback": kept.feedback, "samples": kept.samples, "positions": kept.positions}
        parts |= {f"input_{position}": x for position, x in enumerate(kept.inputs)}
        entries |= {f"kept_{group}_{name}": part for name, part in parts.items()}
    if record.states:
        entries["states"] = np.array(record.states, np.int32)
    file = io.BytesIO()
    np.savez_compressed(file, format=FORMAT, version=VERSION, **entries)
    return file.getvalue()


def from_bytes(content: bytes) -> Record:
    """Read a file of any version so far. Raises `ValueError` for anything else."""
    if not content.startswith(b"PK"):
        raise ValueError("not a calibration file")
    with _Archive(content) as archive:
        if "format" not in archive or str(archive["format"]) != FORMAT:
            raise ValueError("not a calibration file")
        version = archive["version"].tolist()
        if version not in (1, VERSION):
            raise ValueError(
                f"the calibration has format version {version!r}, but this requant reads up to {VERSION};"
                " upgrade requant, or calibrate again"
            )
        if version == 1:
            return Record(**_checked(_upgraded(archive)), kept=(), states=())
        arrays = _checked({name: archive[name] for name in _ARRAYS})
        return Record(**arrays, kept=_read_kept(archive), states=_read_states(archive))


def _upgraded(archive: "_Archive") -> Entries:
    """Version 1 covered the first subgraph, had every bin, and one size for all the channels of a fold."""
    entries = {name: archive[name] for name in _ARRAYS if name not in _NEW_IN_VERSION_2}
    histograms, sizes, tensors = archive["histograms"], entries["fold_sizes"], entries["tensors"].size
    _expect("histograms", _has_layout(histograms, "uint64", (max(tensors, 1), BINS)))
    _expect("fold_sizes", _has_layout(sizes, "int64", (FOLDS,)))
    return entries | {
        "subgraphs": np.zeros(tensors, np.int32),
        "fold_sizes": np.repeat(sizes[:, None], entries["channel_means"].size // FOLDS, axis=1),
        **sparse_histograms(histograms),
    }


def _checked(entries: Entries) -> Entries:
    def total(name: str) -> int:
        return int(entries[name].sum()) if entries[name].dtype == np.int32 else 0

    tensors, samples = max(entries["tensors"].size, 1), max(entries["samples"].size, 1)
    channels, bins, count_type = total("channels"), total("occupied"), entries["counts"].dtype
    layouts = {
        "model": ("uint8", (32,)),
        "tensors": ("int32", (tensors,)),
        "subgraphs": ("int32", (tensors,)),
        "channels": ("int32", (tensors,)),
        "watched": ("bool", (tensors,)),
        "samples": ("int64", (samples,)),
        "sample_ranges": ("float32", (samples, tensors, 2)),
        "channel_ranges": ("float32", (FOLDS, channels, 2)),
        "channel_means": ("float32", (FOLDS, channels)),
        "fold_sizes": ("int64", (FOLDS, channels)),
        "occupied": ("int32", (tensors,)),
        "bins": ("uint16", (bins,)),
        "counts": (str(count_type) if count_type.kind == "u" else "uint64", (bins,)),
    }
    for name, layout in layouts.items():
        _expect(name, _has_layout(entries[name], *layout) and _has_legal_values(name, entries[name]))
    places = set(zip(entries["subgraphs"].tolist(), entries["tensors"].tolist(), strict=True))
    _expect("tensors", len(places) == tensors)
    return entries


def _has_layout(array: NDArray[Any], type: str, shape: tuple[int, ...]) -> bool:
    return (str(array.dtype), array.shape) == (type, shape)


def _has_legal_values(name: str, array: NDArray[Any]) -> bool:
    if name.endswith("_ranges"):
        is_range = np.isfinite(array).all(axis=-1) & (array[..., 0] <= array[..., 1])
        return bool((is_range | (array == EMPTY_RANGE).all(axis=-1)).all())
    if name == "bins":
        return bool((array < BINS).all())
    if array.dtype.kind == "i":
        return bool((array >= (1 if name == "channels" else 0)).all())
    return bool(np.isfinite(array).all())


def _read_kept(archive: "_Archive") -> tuple[KeptSamples, ...]:
    index, groups = archive["kept"], []
    _expect("kept", _has_layout(index, "int32", (index.size // 2, 2)) and bool((index >= (0, 1)).all()))
    for group, (subgraph, input_count) in enumerate(index.tolist()):
        prefix = f"kept_{group}_"
        feedback, samples, positions = (archive[prefix + n] for n in ("feedback", "samples", "positions"))
        inputs = tuple(archive[f"{prefix}input_{position}"] for position in range(input_count))
        calls = (max(samples.size, 1),)
        _expect(prefix + "feedback", _has_layout(feedback, "int64", (feedback.size // 2, 2)))
        _expect(prefix + "samples", _has_layout(samples, "int64", calls))
        _expect(prefix + "positions", _has_layout(positions, "int64", calls))
        for position, values in enumerate(inputs):
            _expect(f"{prefix}input_{position}", values.shape[:1] == calls and values.dtype.kind in "biuf")
        groups.append(KeptSamples(subgraph, feedback, samples, positions, inputs))
    return tuple(groups)


def _read_states(archive: "_Archive") -> tuple[tuple[int, ...], ...]:
    if "states" not in archive:
        return ()
    states = archive["states"]
    _expect("states", _has_layout(states, "int32", (states.size // 3, 3)))
    return tuple(map(tuple, states.tolist()))


def _expect(name: str, is_valid: bool) -> None:
    if not is_valid:
        raise ValueError(f"the calibration is damaged: its entry {name!r} is not valid")


class _Archive:
    """An .npz file whose every failure is a `ValueError`. zipfile, zlib and NumPy fail in many ways."""

    def __init__(self, content: bytes) -> None:
        try:
            self._entries = np.load(io.BytesIO(content), allow_pickle=False)
        except Exception as error:
            raise ValueError("the calibration is truncated or damaged") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._entries.close()

    def __contains__(self, name: str) -> bool:
        return name in self._entries.files

    def __getitem__(self, name: str) -> NDArray[Any]:
        try:
            return np.asarray(self._entries[name])
        except Exception as error:
            raise ValueError(f"the calibration is damaged: its entry {name!r} cannot be read") from error

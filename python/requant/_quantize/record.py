"""The arrays that a calibration consists of, and their file. docs/quantize.md has the format."""

import io
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from requant._quantize.histogram import BINS

FORMAT, VERSION = "requant calibration", 1

# Channel statistics are kept apart for samples whose indices differ modulo this, so that some can be dropped.
FOLDS = 16


@dataclass(frozen=True, eq=False)
class Record:
    """Statistics of T tensors, which have C channels in all, over N samples."""

    model: NDArray[np.uint8]  # [32], its digest
    tensors: NDArray[np.int32]  # [T], their indices
    channels: NDArray[np.int32]  # [T], how many each has
    watched: NDArray[np.bool_]  # [T], whether a sample that stretches it is an outlier
    samples: NDArray[np.int64]  # [N], their indices in the data
    sample_ranges: NDArray[np.float32]  # [N, T, 2]
    fold_sizes: NDArray[np.int64]  # [FOLDS], 0 if the fold is empty or dropped
    channel_ranges: NDArray[np.float32]  # [FOLDS, C, 2]
    channel_means: NDArray[np.float32]  # [FOLDS, C]
    histograms: NDArray[np.uint64]  # [T, BINS]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return the fields by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_bytes(self) -> bytes:
        """Return the content of a calibration file."""
        file = io.BytesIO()
        entries: dict[str, Any] = {"format": FORMAT, "version": VERSION, **self.arrays()}
        np.savez_compressed(file, **entries)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what `to_bytes` wrote. Raises `ValueError` for anything else."""
        if not content.startswith(b"PK"):
            raise ValueError("not a calibration file")
        with _Archive(content) as archive:
            if "format" not in archive or str(archive["format"]) != FORMAT:
                raise ValueError("not a calibration file")
            if (version := archive["version"].tolist()) != VERSION:
                raise ValueError(
                    f"the calibration has format version {version!r}, but this requant reads {VERSION};"
                    " upgrade requant, or calibrate again"
                )
            record = cls(**{field.name: archive[field.name] for field in fields(cls)})
        record._check()
        return record

    def _check(self) -> None:
        tensors, samples = self.tensors.size, self.samples.size
        channels = int(self.channels.sum()) if self.channels.dtype == np.int32 else 0
        layouts = {
            "model": ("uint8", (32,)),
            "tensors": ("int32", (tensors,)),
            "channels": ("int32", (tensors,)),
            "watched": ("bool", (tensors,)),
            "samples": ("int64", (max(samples, 1),)),
            "sample_ranges": ("float32", (samples, tensors, 2)),
            "fold_sizes": ("int64", (FOLDS,)),
            "channel_ranges": ("float32", (FOLDS, channels, 2)),
            "channel_means": ("float32", (FOLDS, channels)),
            "histograms": ("uint64", (tensors, BINS)),
        }
        for name, array in self.arrays().items():
            valid = (str(array.dtype), array.shape) == layouts[name] and np.isfinite(array).all()
            if valid and name.endswith("_ranges"):
                valid = (array[..., 0] <= array[..., 1]).all()
            elif valid and array.dtype.kind == "i":
                valid = (array >= (1 if name == "channels" else 0)).all()
            if not valid:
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

"""Folders of PCM .wav files."""

import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from requant._data.feed import Array
from requant._data.folders import Listing
from requant._data.source import Chunk, DataSource

_UNKNOWN_LENGTH = 2**30  # a recorder that writes to a pipe leaves at least this in the header


def open_recordings(listing: Listing) -> DataSource:
    """Return each file as one sample, of float32 from -1 to 1: [frames], or [frames, channels]."""

    def chunks() -> Iterator[Chunk]:
        first_rate = None
        for index, path in enumerate(listing.files):
            values, rate = _decode(path)
            if rate != (first_rate := first_rate or rate):  # `preprocess` could not tell
                raise ValueError(
                    f"{path} is at {rate} Hz, but {listing.files[0]} at {first_rate}: resample it"
                )
            yield Chunk([values[None]], None if listing.labels is None else listing.labels[index : index + 1])

    return DataSource(chunks, count=len(listing.files))


def _decode(path: Path) -> tuple[Array, int]:
    try:
        with path.open("rb") as stream, wave.open(stream) as file:
            width, channels, rate = file.getsampwidth(), file.getnchannels(), file.getframerate()
            stated = file.getnframes() * width * channels
            data = file.readframes(min(file.getnframes(), path.stat().st_size))
        if len(data) < stated < _UNKNOWN_LENGTH:
            raise ValueError(f"it is cut short, at {len(data):,} of its {stated:,} bytes of sound")
        words = np.zeros((len(data) // width, 4), np.uint8)
        words[:, 4 - width :] = np.frombuffer(data, np.uint8).reshape(-1, width)
        if width == 1:  # only bytes are unsigned
            words[:, 3] ^= 0x80
        values = (words.view("<i4").reshape(-1, channels) / 2**31).astype(np.float32)
    except (wave.Error, EOFError, ValueError, RuntimeError) as error:
        cause = str(error) or "it is cut short"
        raise ValueError(f"cannot read the recording {path}: {cause}; save it as 16-bit PCM") from error
    return values[:, 0] if channels == 1 else values, rate

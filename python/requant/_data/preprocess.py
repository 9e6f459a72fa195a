"""The usual image preprocessing: resize, subtract a mean, multiply by a scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from requant._data.feed import Array


@dataclass(frozen=True)
class Preprocess:
    """Maps a sample to ``(resized - mean) * scale`` in float32.

    `size` is (height, width), one number for a square, or None to leave the size alone. `mean` and `scale`
    are numbers, or have one entry for each channel on the last axis.

    >>> Preprocess(mean=128, scale=1 / 128)(np.uint8([0, 192]))
    array([-1. ,  0.5], dtype=float32)
    """

    size: int | tuple[int, int] | None = None
    mean: float | Sequence[float] = 0.0
    scale: float | Sequence[float] = 1.0

    def __post_init__(self) -> None:
        if self.size is not None:
            size = np.asarray(self.size)
            if size.shape not in ((), (2,)) or size.dtype.kind not in "iu" or size.min() < 1:
                raise ValueError(f"size must be a positive integer or (height, width), not {self.size!r}")
        for name, value in (("mean", self.mean), ("scale", self.scale)):
            if np.ndim(value) > 1 or not np.isfinite(value).all():
                raise ValueError(f"{name} must be a finite number or one for each channel, not {value!r}")

    def __call__(self, sample: Array) -> Array:
        if self.size is not None:
            sample = resize(sample, *np.broadcast_to(self.size, 2).tolist())
        mean, scale = np.asarray(self.mean, np.float32), np.asarray(self.scale, np.float32)
        for name, value in (("mean", mean), ("scale", scale)):
            if value.size != 1 and value.shape != sample.shape[-1:]:
                raise ValueError(f"{name} has {value.size} channels, but a sample is {list(sample.shape)}")
        return (sample.astype(np.float32) - mean) * scale


def resize(image: Array, height: int, width: int) -> Array:
    """Resize an HW or HWC image with Pillow's bilinear filter. uint8 stays so; the rest becomes float32."""
    from PIL import Image

    if image.ndim not in (2, 3) or not image.size:
        raise ValueError(f"only an image, [height, width, channels], can be resized, not {list(image.shape)}")
    if image.shape[:2] == (height, width):
        return image
    planes = np.moveaxis(np.atleast_3d(image if image.dtype == np.uint8 else image.astype(np.float32)), -1, 0)
    resized = [Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in planes]
    return np.stack([np.asarray(plane) for plane in resized], -1).reshape(height, width, *image.shape[2:])

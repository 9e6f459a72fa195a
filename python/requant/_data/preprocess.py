"""The usual image preprocessing: resize, crop or pad, reorder the channels, and normalize."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from requant._data.feed import Array

FITS = ("stretch", "crop", "letterbox")


class Placement(NamedTuple):
    """The size to which an image is scaled, and where its corner lands on the canvas: outside, if cropped."""

    height: int
    width: int
    top: int
    left: int
    canvas: tuple[int, int]

    def on_canvas(self, scaled: Array, fill: float) -> Array:
        """Crop and pad an image that has already been scaled."""
        top, left = max(self.top, 0), max(self.left, 0)
        inside = scaled[top - self.top :, left - self.left :][: self.canvas[0] - top, : self.canvas[1] - left]
        result = np.full((*self.canvas, *scaled.shape[2:]), fill, scaled.dtype)
        result[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
        return result


@dataclass(frozen=True)
class Preprocess:
    """A `preprocess` function for images, which gives ``(resized - mean) * scale`` in float32.

    `size` is (height, width) or one number for a square; a folder's images take the input's by default.
    `mean` and `scale` are numbers, or have one entry for each channel. With neither, a folder's images are
    normalized as the model's TFLite metadata says, if it does.

    `fit` is "stretch", "crop" or "letterbox". A crop takes the centre: `crop_fraction` of the shorter side,
    as 0.875 for 224 of 256. A letterbox keeps the whole image in the centre, and fills the rest with `pad`.
    Labelled boxes and masks from files are moved to match.

    Resizing is bilinear. With `antialias` it matches Pillow and torchvision, and without it OpenCV and
    TensorFlow. `bgr` reverses the colours before `mean` applies.

    >>> Preprocess(mean=128, scale=1 / 128)(np.uint8([0, 192]))
    array([-1. ,  0.5], dtype=float32)
    """

    size: int | tuple[int, int] | None = None
    mean: float | Sequence[float] | None = None
    scale: float | Sequence[float] | None = None
    _: KW_ONLY
    fit: str = "stretch"
    crop_fraction: float = 1.0
    pad: int = 114
    antialias: bool = True
    bgr: bool = False

    def __post_init__(self) -> None:
        if self.size is not None:
            size = np.asarray(self.size)
            if size.shape not in ((), (2,)) or size.dtype.kind not in "iu" or size.min() < 1:
                raise ValueError(f"size must be a positive integer or (height, width), not {self.size!r}")
        for name, value in (("mean", self.mean), ("scale", self.scale)):
            if value is not None and (np.ndim(value) > 1 or not np.isfinite(value).all()):
                raise ValueError(f"{name} must be a finite number or one for each channel, not {value!r}")
        if self.fit not in FITS:
            raise ValueError(f"fit must be one of {', '.join(FITS)}, not {self.fit!r}")
        if not 0.1 <= self.crop_fraction <= 1:
            raise ValueError(f"crop_fraction must be from 0.1 to 1, not {self.crop_fraction!r}")
        if self.crop_fraction != 1 and self.fit != "crop":
            raise ValueError(f"crop_fraction needs the fit 'crop', not {self.fit!r}")
        if self.pad not in range(256):
            raise ValueError(f"pad must be a pixel's value, from 0 to 255, not {self.pad!r}")

    def __call__(self, sample: Array) -> Array:
        if self.size is not None:
            _require_image(sample)
            place = placement(self, *sample.shape[:2])
            sample = place.on_canvas(resize(sample, place.height, place.width, self.antialias), self.pad)
        elif needs_size(self):
            raise ValueError("cropping, a letterbox and resizing without antialiasing need a size")
        if self.bgr:
            if sample.shape[-1:] != (3,):
                raise ValueError(f"bgr needs three channels, but a sample is {list(sample.shape)}")
            sample = sample[..., ::-1]
        mean = np.asarray(0 if self.mean is None else self.mean, np.float32)
        scale = np.asarray(1 if self.scale is None else self.scale, np.float32)
        for name, value in (("mean", mean), ("scale", scale)):
            if value.size != 1 and value.shape != sample.shape[-1:]:
                raise ValueError(f"{name} has {value.size} channels, but a sample is {list(sample.shape)}")
        return (sample.astype(np.float32) - mean) * scale


def needs_size(preprocess: Preprocess) -> bool:
    """Say whether it resizes in another way than a folder's images are by default."""
    return preprocess.fit != "stretch" or not preprocess.antialias


def placement(preprocess: Preprocess, height: int, width: int) -> Placement:
    """Return where an image goes. Crops round as torchvision's do, and letterboxes as Ultralytics' do."""
    rows, columns = np.broadcast_to(np.asarray(preprocess.size), 2).tolist()
    if preprocess.fit == "crop":
        least_rows, least_columns = (round(size / preprocess.crop_fraction) for size in (rows, columns))
        height, width = (
            max(least_rows, least_columns * height // width),
            max(least_columns, least_rows * width // height),
        )
        top, left = -round((height - rows) / 2), -round((width - columns) / 2)
    elif preprocess.fit == "letterbox":
        factor = min(rows / height, columns / width)
        height, width = max(round(height * factor), 1), max(round(width * factor), 1)
        top, left = (rows - height) // 2, (columns - width) // 2
    else:
        height, width, top, left = rows, columns, 0, 0
    return Placement(height, width, top, left, (rows, columns))


def resize(image: Array, height: int, width: int, antialias: bool = True) -> Array:
    """Resize an HW or HWC image bilinearly. uint8 stays so; the rest becomes float32."""
    from PIL import Image

    _require_image(image)
    if image.shape[:2] == (height, width):
        return image

    def resized(plane: Array) -> Array:
        if antialias:
            return np.asarray(Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR))
        # A transform samples at points, where a resize averages. On bytes it would truncate.
        whole, floats = (0, 0, *plane.shape[::-1]), Image.fromarray(plane.astype(np.float32))
        points = floats.transform((width, height), Image.Transform.EXTENT, whole, Image.Resampling.BILINEAR)
        return (np.asarray(points) + 0.5).astype(np.uint8) if plane.dtype == np.uint8 else np.asarray(points)

    planes = np.moveaxis(np.atleast_3d(image if image.dtype == np.uint8 else image.astype(np.float32)), -1, 0)
    return np.stack(list(map(resized, planes)), -1).reshape(height, width, *image.shape[2:])


def _require_image(image: Array) -> None:
    if image.ndim not in (2, 3) or not image.size:
        raise ValueError(f"only an image, [height, width, channels], can be resized, not {list(image.shape)}")

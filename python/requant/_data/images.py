"""Decodes a folder's images, and brings each to the size and layout of the input."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from requant._data.feed import Array, Feed
from requant._data.folders import Listing
from requant._data.preprocess import Preprocess, needs_size, resize
from requant._data.source import Chunk, DataSource
from requant._model.tflite_metadata import Usage

if TYPE_CHECKING:
    from PIL.Image import Image

MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def open_images(listing: Listing, feed: Feed, preprocess: Callable[[Any], Any] | None) -> DataSource:
    """Return the folder's images as samples, which have already been through `preprocess`."""
    layout = ImageLayout.of(feed)
    if layout is None and preprocess is None:
        raise ValueError(
            f"{feed.title} has shape {list(feed.pattern)}, which is not one image: "
            "pass preprocess= to turn each image into a sample"
        )

    def chunks() -> Iterator[Chunk]:
        for index, path in enumerate(listing.files):
            image = _decode(path, layout.channels if layout else None)
            if preprocess is not None:
                image = np.asarray(preprocess(image))
            if layout is not None:
                # A size that the user asked for is not overridden: if it is wrong, the shape check says so.
                sized = isinstance(preprocess, Preprocess) and preprocess.size is not None
                image = layout.arrange(image, keep_size=sized)
            yield Chunk([image[None]], None if listing.labels is None else listing.labels[index : index + 1])

    return DataSource(chunks, count=len(listing.files))


def with_input_size(preprocess: Callable[[Any], Any] | None, feeds: Sequence[Feed]) -> Any:
    """Give a `Preprocess` that needs a size, and has none, that of the input."""
    if isinstance(preprocess, Preprocess) and preprocess.size is None and needs_size(preprocess):
        return replace(preprocess, size=input_size(feeds[0]))
    return preprocess


def with_normalization(preprocess: Callable[[Any], Any] | None, feed: Feed, usage: Usage) -> Any:
    """Add the normalization in the model's metadata, unless the user has chosen one."""
    if not usage.mean or (feed.dtype.kind != "f" and feed.quantization is None):
        return preprocess
    chosen = Preprocess() if preprocess is None else preprocess
    if isinstance(chosen, Preprocess) and chosen.mean is None and chosen.scale is None:
        return replace(chosen, mean=usage.mean, scale=tuple(1 / deviation for deviation in usage.std))
    return preprocess


def image_fit(preprocess: Callable[[Any], Any] | None, feed: Feed) -> Preprocess | None:
    """Return what brings an image to the input's size. The user's own function is taken to stretch it."""
    if isinstance(preprocess, Preprocess) and preprocess.size is not None:
        return preprocess
    return None if (size := input_size(feed)) is None else Preprocess(size)


def input_size(feed: Feed) -> tuple[int, int] | None:
    """Return the height and width of the image that an input takes, or None if it fixes none."""
    layout = ImageLayout.of(feed)
    return (layout.height, layout.width) if layout and min(layout.height, layout.width) > 0 else None


@contextlib.contextmanager
def opened_image(path: Path) -> Iterator["Image"]:
    """Open an image, and name the file in whatever goes wrong with it."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from error


def upright_size(path: Path) -> tuple[int, int]:
    """Return an image's height and width, once it is turned as its EXIF says."""
    from PIL import ExifTags

    with opened_image(path) as image:
        is_on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if is_on_its_side else image.size[::-1]


@dataclass(frozen=True)
class ImageLayout:
    """How an input holds an image. A height or width of -1 takes any."""

    height: int
    width: int
    channels: int
    axes: str

    @classmethod
    def of(cls, feed: Feed) -> "ImageLayout | None":
        shape = feed.pattern[1:] if feed.pattern[:1] in ((1,), (-1,)) else feed.pattern
        match shape:
            case (height, width, channels) if channels in MODES:
                return cls(height, width, channels, "HWC")
            case (channels, height, width) if channels in MODES:
                return cls(height, width, channels, "CHW")
            case (height, width):
                return cls(height, width, 1, "HW")
        return None

    def arrange(self, image: Array, keep_size: bool) -> Array:
        if image.ndim == 2 and self.channels == 1:
            image = image[..., None]
        if image.shape[2:] != (self.channels,):  # preprocessing has chosen a layout of its own
            return image
        if not keep_size:
            height, width = image.shape[:2]
            image = resize(
                image, self.height if self.height > 0 else height, self.width if self.width > 0 else width
            )
        if self.axes == "CHW":
            return np.moveaxis(image, -1, 0)
        return image[..., 0] if self.axes == "HW" else image


def _decode(path: Path, channels: int | None) -> Array:
    """Return the upright image as uint8 HWC. Without `channels`, grey stays grey and the rest is RGB."""
    from PIL import Image, ImageOps

    with opened_image(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if image.mode == "F" or (image.mode == "I" and opened.format == "TIFF"):
            image = Image.fromarray(_as_bytes(np.asarray(image)))
        elif image.mode.startswith("I"):  # 16-bit grey, which convert() would clip at 255
            image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
        elif image.mode == "P":  # a palette with transparency converts only to RGBA
            image = image.convert("RGBA")
        mode = MODES[channels or (1 if Image.getmodebase(image.mode) == "L" else 3)]
        return np.atleast_3d(np.array(image.convert(mode)))


def _as_bytes(pixels: Array) -> Array:
    """Floats and 32-bit integers have no customary range, so only integers that fit a byte will do."""
    if pixels.dtype.kind == "f" or pixels.min() < 0 or pixels.max() > 255:
        kind = "floats" if pixels.dtype.kind == "f" else "integers"
        raise ValueError(f"its pixels are {kind} of unknown range; save the data as .npy")
    return pixels.astype(np.uint8)

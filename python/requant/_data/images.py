"""Folders of images, either flat or with a folder for each class."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from requant._base.errors import warn
from requant._data.feed import Array, Feed
from requant._data.preprocess import Preprocess, resize
from requant._data.source import Chunk, DataSource

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def open_images(folder: Path, feeds: Sequence[Feed], preprocess: Callable[[Any], Any] | None) -> DataSource:
    """Return the folder's images as samples, which have already been through `preprocess`."""
    if len(feeds) != 1:
        raise ValueError(f"a folder of images feeds one input, but the model has {len(feeds)}")
    layout = _Layout.of(feeds[0])
    if layout is None and preprocess is None:
        raise ValueError(
            f"{feeds[0].title} has shape {list(feeds[0].pattern)}, which is not one image: "
            "pass preprocess= to turn each image into a sample"
        )
    files, labels, classes = _list_samples(folder)

    def chunks() -> Iterator[Chunk]:
        for index, path in enumerate(files):
            image = _decode(path, layout.channels if layout else None)
            if preprocess is not None:
                image = np.asarray(preprocess(image))
            if layout is not None:
                # A size that the user asked for is not overridden: if it is wrong, the shape check says so.
                sized = isinstance(preprocess, Preprocess) and preprocess.size is not None
                image = layout.arrange(image, keep_size=sized)
            yield Chunk([image[None]], None if labels is None else labels[index : index + 1])

    names = [path.relative_to(folder).as_posix() for path in files]
    return DataSource(chunks, count=len(files), files=names, classes=classes)


@dataclass(frozen=True)
class _Layout:
    """How an input holds an image. A height or width of -1 takes any."""

    height: int
    width: int
    channels: int
    axes: str

    @classmethod
    def of(cls, feed: Feed) -> "_Layout | None":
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
                image, *(s if s > 0 else own for s, own in ((self.height, height), (self.width, width)))
            )
        if self.axes == "CHW":
            return np.moveaxis(image, -1, 0)
        return image[..., 0] if self.axes == "HW" else image


def _list_samples(folder: Path) -> tuple[list[Path], Array | None, list[str]]:
    """Return the image files, their labels if there are class folders, and the names of the classes."""
    loose = in_natural_order([path for path in _visible(folder) if _is_image(path)])
    members = {path.name: in_natural_order(_images_under(path)) for path in _visible(folder) if path.is_dir()}
    filled = [name for name, files in members.items() if files]
    if not filled:
        if not loose:
            raise ValueError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)})")
        return loose, None, []
    if loose:
        warn(
            f"{len(loose)} image(s) in {folder}, such as {loose[0].name!r}, are in no class folder: left out"
        )
    if all(name.isdecimal() for name in filled):
        classes, numbers = [], {name: int(name) for name in sorted(filled, key=int)}
    else:
        classes = sorted(members)
        numbers = {name: number for number, name in enumerate(classes)}
        if empty := [name for name in classes if not members[name]]:
            warn(f"{empty} in {folder} hold no images, but count as classes: remove those that are not")
    labels = np.array([number for name, number in numbers.items() for _ in members[name]], np.int64)
    return [path for name in numbers for path in members[name]], labels, classes


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith((".", "__", "@"))]


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def _images_under(folder: Path) -> list[Path]:
    images = []
    for path in _visible(folder):
        if _is_image(path):
            images.append(path)
        elif path.is_dir() and not path.is_symlink():
            images += _images_under(path)
    return images


def in_natural_order(paths: list[Path]) -> list[Path]:
    """Sort as a file manager does, with 2.png before 10.png."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)), path))


def _decode(path: Path, channels: int | None) -> Array:
    """Return the upright image as uint8 HWC. Without `channels`, grey stays grey and the rest is RGB."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip at 255
            image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
        elif image.mode == "F":
            raise ValueError("its pixels are floats of unknown range; save the data as .npy")
        elif image.mode == "P":  # a palette with transparency converts only to RGBA
            image = image.convert("RGBA")
        mode = MODES[channels or (1 if Image.getmodebase(image.mode) == "L" else 3)]
        return np.atleast_3d(np.array(image.convert(mode)))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from error

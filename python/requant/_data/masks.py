"""A folder of segmentation masks, one image of class numbers for each sample, read a batch at a time."""

from pathlib import Path

import numpy as np

from requant._data.feed import Array
from requant._data.folders import Listing
from requant._data.images import opened_image
from requant._data.labels import VOID, ragged
from requant._data.names import matched
from requant._data.preprocess import Preprocess, placement


class MaskFolder:
    """Masks go where `preprocess` puts their images, by the nearest pixel. Without one, they keep their size.

    If no mask has any value but 0 and 255, then 255 is class 1 and not void.
    """

    def __init__(
        self, folder: Path, files: list[Path], listing: Listing, preprocess: Preprocess | None
    ) -> None:
        try:
            positions = matched([path.relative_to(folder).as_posix() for path in files], listing)
        except ValueError as error:
            raise ValueError(f"{folder}: {error}") from None
        self._files = [files[position] for position in positions if position is not None]
        self._preprocess = preprocess
        self._is_black_and_white = all(np.isin(_decode(path), (0, VOID)).all() for path in self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, rows: slice) -> Array:
        masks = list(map(self._read, self._files[rows]))
        return ragged(masks) if self._preprocess is None else np.stack(masks)

    def _read(self, path: Path) -> Array:
        from PIL import Image

        mask = _decode(path)
        if self._is_black_and_white:
            mask = (mask == VOID).astype(np.uint8)
        if self._preprocess is None:
            return mask
        place = placement(self._preprocess, *mask.shape)
        scaled = Image.fromarray(mask).resize((place.width, place.height), Image.Resampling.NEAREST)
        return place.on_canvas(np.asarray(scaled), VOID)


def _decode(path: Path) -> Array:
    """Return the grey levels, or the indices into a palette."""
    from PIL import ImageOps

    with opened_image(path) as image:
        if image.format == "JPEG":
            raise ValueError("JPEG blurs class numbers, so a mask must be PNG or another lossless format")
        mask = np.asarray(ImageOps.exif_transpose(image))
        if mask.ndim == 3:
            if mask.shape[2] > 2 and np.any(mask[..., 1:3] != mask[..., :1]):
                raise ValueError("it is in colours, but a mask holds class numbers, as greys or in a palette")
            mask = mask[..., 0]
        if mask.dtype.kind == "f":
            raise ValueError("its pixels are floats, but a mask holds class numbers")
        return np.where(mask, 1, 0).astype(np.uint8) if mask.dtype == bool else mask

"""Bounding boxes, and the files that hold them: COCO's JSON and YOLO's folder of text files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from requant._base.errors import warn
from requant._data.feed import Array
from requant._data.folders import Listing
from requant._data.images import upright_size
from requant._data.names import ClassNames, matched, read_json, read_text
from requant._data.preprocess import Placement

_LEEWAY = 0.5  # by which a box may leave the image; beyond that it is surely in pixels


@dataclass(frozen=True, eq=False)
class Boxes:
    """The objects in one image. `corners` is [K, 4], as x0, y0, x1, y1 in fractions of the model's input.

    Each box has one of `classes`. A detector's also have `scores`. Among labels, `crowd` marks the regions in
    which detections do not count, and `class_count` is how many classes their file has.
    """

    corners: Array
    classes: Array
    scores: Array | None = None
    crowd: Array | None = None
    class_count: int | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: Any) -> "Boxes":
        scores, crowd = (None if x is None else x[rows] for x in (self.scores, self.crowd))
        return Boxes(self.corners[rows], self.classes[rows], scores, crowd, self.class_count)


def as_boxes(label: object) -> Boxes:
    """Return one image's label, given as a dict of boxes and labels, (corners, classes) or YOLO's rows."""
    match label:
        case Boxes():
            return label
        case {"boxes": corners, "labels": classes} | {"boxes": corners, "classes": classes}:
            crowd = label.get("iscrowd") if isinstance(label, Mapping) else None
            boxes = checked_boxes(corners, classes)
            boxes = (
                boxes if crowd is None else replace(boxes, crowd=np.asarray(crowd, bool).reshape(len(boxes)))
            )
        case tuple((corners, classes)) if np.ndim(corners) == 2 or not np.size(corners):
            boxes = checked_boxes(corners, classes)
        case list() | tuple() | np.ndarray() if np.shape(label)[1:] == (5,) or not np.size(label):
            rows = np.asarray(label, np.float64).reshape(-1, 5)
            boxes = checked_boxes(from_centres(rows[:, 1:]), rows[:, 0])
        case _:
            raise ValueError(
                "its label is not boxes: give a COCO file, a YOLO folder, or for each image "
                "(corners, classes) or rows of class, centre x, centre y, width and height"
            )
    _require_fractions(boxes.corners)
    return boxes


def checked_boxes(corners: Any, classes: Any, scores: Any = None) -> Boxes:
    """Return `Boxes` of arrays, or raise if the parts do not belong together."""
    corners, classes = np.asarray(corners, np.float64), np.asarray(classes, np.float64).ravel()
    scores = None if scores is None else np.asarray(scores, np.float64).ravel()
    counts = {len(x) for x in (classes, scores) if x is not None}
    if counts != {corners.size / 4} or (corners.size and corners.shape[-1] != 4):
        raise ValueError(f"the boxes have shape {list(corners.shape)}, but K classes and scores need [K, 4]")
    if not (whole := (classes == np.floor(classes)) & (abs(classes) < 2**31)).all():
        raise ValueError(f"a box has the class {classes[whole.argmin()]:g}, which is not a class number")
    return Boxes(corners.reshape(-1, 4), classes.astype(np.int64), scores)


def from_centres(boxes: Array) -> Array:
    """Return the corners of boxes that are given as centre x, centre y, width and height."""
    return np.concatenate([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], axis=1)


def placed(boxes: Boxes, place: Placement) -> Boxes:
    """Move boxes as their image was moved, and leave out what was cropped."""
    size, corner = np.tile([place.width, place.height], 2), np.tile([place.left, place.top], 2)
    corners = np.clip((boxes.corners * size + corner) / np.tile(place.canvas[::-1], 2), 0, 1)
    return replace(boxes, corners=corners)[np.all(corners[:, 2:] > corners[:, :2], axis=1)]


def read_yolo(folder: Path, files: list[Path], listing: Listing) -> list[Boxes]:
    """Return each image's boxes from the text file of its name. An image without one has no objects."""
    names = [path.relative_to(folder).with_suffix("").as_posix() for path in files]
    try:
        positions = matched(names, listing, optional=True)
    except ValueError as error:
        raise ValueError(f"{folder}: {error}") from None
    found = [as_boxes([]) if position is None else _read_yolo_file(files[position]) for position in positions]
    count = 1 + max(int(boxes.classes.max(initial=-1)) for boxes in found)
    return [replace(boxes, class_count=count) for boxes in found]


def _read_yolo_file(path: Path) -> Boxes:
    corners, classes = [], []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if cells := line.partition("#")[0].split():
            try:
                corners.append(_yolo_corners(cells))
            except ValueError as error:
                raise ValueError(f"{path}: line {number}: {error}") from None
            classes.append(float(cells[0]))
    return checked_boxes(corners, classes)


def _yolo_corners(cells: list[str]) -> Array:
    """A line has a class, and then a box or the points of an outline."""
    kind, *values = map(float, cells)
    if len(values) < 4 or len(values) % 2 or not 0 <= kind < 2**31 or kind % 1:
        raise ValueError("expected a class number, and then centre x, centre y, width and height")
    points = np.reshape(values, (-1, 2))
    corners = from_centres(np.array([values]))[0] if len(values) == 4 else np.r_[points.min(0), points.max(0)]
    _require_fractions(corners[None])
    return np.asarray(corners)


def read_coco(path: Path, listing: Listing, names: ClassNames, *, must_be_named: bool) -> list[Boxes]:
    """Return each image's boxes. Categories get the numbers of their `names`, or else count up by id."""
    document: Any = read_json(path)
    try:
        return _from_coco(document, listing, names, must_be_named)
    except (KeyError, TypeError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(
            f"{path} is not a COCO file of images, annotations and categories: {cause}"
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _from_coco(document: Any, listing: Listing, names: ClassNames, must_be_named: bool) -> list[Boxes]:
    images = document["images"]
    chosen = [images[at] for at in matched([image["file_name"] for image in images], listing)]
    annotations: dict[object, list[Any]] = {image["id"]: [] for image in chosen}
    for annotation in document["annotations"]:
        annotations.get(annotation["image_id"], []).append(annotation)
    categories = {category["id"]: str(category.get("name")) for category in document["categories"]}
    used = {annotation["category_id"] for own in annotations.values() for annotation in own}
    if unknown := used - categories.keys():
        raise ValueError(f"an annotation has the category {unknown.pop()!r}, which is not listed")
    unnamed = sorted(categories[key] for key in used if names.find(categories[key]) is None)
    if not must_be_named and 0 < len(unnamed) < len(used):
        warn(
            f"the categories are numbered in the order of their ids, since {unnamed[0]!r} is not one class "
            "of those in the model's metadata: give the list of classes, as Labels(classes=...) or --classes"
        )
    if must_be_named or (names and not unnamed):
        numbers, count = {key: names.number(categories[key]) for key in used}, names.count
    else:
        numbers, count = {key: rank for rank, key in enumerate(sorted(categories))}, len(categories)

    def boxes_of(image: Any, file: Path) -> Boxes:
        own = annotations[image["id"]]
        size = (image["width"], image["height"]) if image.get("width") else upright_size(file)[::-1]
        boxes = checked_boxes([x["bbox"] for x in own], [numbers[x["category_id"]] for x in own])
        x, y, width, height = boxes.corners.T
        corners = np.stack([x, y, x + width, y + height], axis=1) * np.tile([1 / side for side in size], 2)
        crowd = np.array([int(x.get("iscrowd") or 0) for x in own], bool)
        return Boxes(corners, boxes.classes, None, crowd, count)

    return list(map(boxes_of, chosen, listing.files))


def _require_fractions(corners: Array) -> None:
    is_inside = abs(corners - 0.5) <= 0.5 + _LEEWAY
    if not is_inside.all() or np.any(corners[:, 2:] < corners[:, :2]):
        raise ValueError("a box must be in fractions of the image, from 0 to 1, and have no negative size")

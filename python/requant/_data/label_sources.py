"""Chooses a reader for the user's labels, and gives named classes the numbers that the model has for them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from requant._base.errors import warn
from requant._data import files
from requant._data.boxes import Boxes, placed, read_coco, read_yolo
from requant._data.feed import Array
from requant._data.folders import IMAGE_SUFFIXES, Listing, files_under
from requant._data.images import upright_size
from requant._data.label_text import read_label_text
from requant._data.labels import LazyLabels, as_labels, ragged
from requant._data.masks import MaskFolder
from requant._data.names import SYNSET, ClassNames, read_class_names, read_text
from requant._data.preprocess import Preprocess, placement


@dataclass(frozen=True)
class Labels:
    """Labels that are class names instead of numbers. Pass it as `labels`.

    `classes` lists the names in the order of the model's output, or is a file that does. `source` gives each
    sample's name: it is a list, or anything else that `labels` takes. Without it, the name is that of the
    sample's subfolder, or else the start of its file name, as in n01440764_7.jpg.
    """

    source: Any = None
    _: KW_ONLY
    classes: str | os.PathLike[str] | Sequence[str] | Mapping[int, str]


@dataclass(frozen=True)
class LabelContext:
    """What labels may refer to.

    `names` are the model's classes and `class_count` how many it scores, if known. `image_fit` says where an
    image lands in the input, and has a size.
    """

    names: ClassNames
    class_count: int | None
    listing: Listing | None = None
    image_fit: Preprocess | None = None


def open_labels(labels: object, context: LabelContext) -> LazyLabels:
    """Return the labels that the caller gave."""
    names = context.names
    if isinstance(labels, Labels):
        classes = labels.classes
        names = (
            read_class_names(_path(classes))
            if isinstance(classes, str | os.PathLike)
            else ClassNames(classes)
        )
        _check_class_count(names, context)
        if labels.source is None:
            return _numbered(_own_class_names(context.listing, names), names)
        return _open(labels.source, replace(context, names=names), is_named=True)
    return _open(labels, context, is_named=False)


def with_model_classes(listing: Listing, context: LabelContext) -> tuple[Listing, str | None]:
    """Number class folders as the model's metadata names them. Also return any doubt about their numbers."""
    if not listing.classes or listing.labels is None:
        return listing, None
    numbers = list(map(context.names.find, listing.classes))
    used = np.unique(listing.labels)
    unknown = [listing.classes[index] for index in used if numbers[index] is None]
    if not unknown:
        return replace(listing, labels=np.array([number or 0 for number in numbers])[listing.labels]), None
    count = len(listing.classes)
    if len(unknown) < len(used):
        cause = f"{unknown[0]!r} is not one class of those in the model's metadata"
    elif context.class_count not in (None, count):
        cause = f"the model scores {context.class_count} classes"
    else:
        return listing, None
    return listing, (
        f"the {count} class folders are numbered 0 to {count - 1} in sorted order, but {cause}: "
        "give the model's list of classes, as labels=Labels(classes=...) or --classes"
    )


def _open(labels: object, context: LabelContext, *, is_named: bool) -> LazyLabels:
    listing, names = context.listing, context.names
    if not isinstance(labels, str | os.PathLike):
        if (
            names
            and isinstance(labels, list | tuple | np.ndarray)
            and all(isinstance(x, str) for x in labels)
        ):
            return _numbered(list(labels), names)
        return as_labels(labels)
    path = _path(labels)
    path.stat()  # a missing file is reported as missing, whatever its suffix
    if path.suffix.lower() in (".npy", ".npz"):
        return files.open_label_array(path)
    if path.is_dir() or path.suffix.lower() == ".json":
        if listing is None:
            raise ValueError(f"{path} has labels by the names of images, so the data must be their folder")
        if path.is_dir():
            return _open_folder(path, listing, context.image_fit)
        return _placed(read_coco(path, listing, names, must_be_named=is_named), listing, context.image_fit)
    if not is_named and listing and _is_class_list(path, listing):
        return open_labels(Labels(classes=path), context)
    if listing and listing.classes and not is_named and any(names.find(x) is None for x in listing.classes):
        names = ClassNames(listing.classes)
    numbers = read_label_text(path, listing, names)
    return _as_numeric_names(numbers, names) if is_named else numbers


def _as_numeric_names(numbers: Array, names: ClassNames) -> Array:
    """Read labels as names if every class is named by a number, and every label is one of those."""
    classes = set(names.names.values())
    if not all(map(str.isdecimal, classes)):
        return numbers
    spelt = list(map(str, numbers))
    return _numbered(spelt, names) if classes.issuperset(spelt) else numbers


def _open_folder(folder: Path, listing: Listing, image_fit: Preprocess | None) -> LazyLabels:
    texts = files_under(folder, (".txt",))
    masks = sorted(set(files_under(folder, IMAGE_SUFFIXES)) - set(listing.files))
    if len(masks) > len(texts) or (
        masks and len(texts) == 1
    ):  # the text is then a README or a list of classes
        return MaskFolder(folder, masks, listing, image_fit)
    if not texts:
        raise ValueError(f"{folder} holds no labels: neither YOLO's .txt files nor masks")
    return _placed(read_yolo(folder, texts, listing), listing, image_fit)


def _placed(labels: list[Boxes], listing: Listing, image_fit: Preprocess | None) -> Array:
    if image_fit is None or image_fit.fit == "stretch":
        return ragged(labels)
    places = (placement(image_fit, *upright_size(file)) for file in listing.files)
    return ragged(list(map(placed, labels, places)))


def _is_class_list(path: Path, listing: Listing) -> bool:
    """Say whether a text file names each class once, rather than giving each sample's class."""
    lines = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    heads = [re.split(r"[\s,;]", line)[0] for line in lines]
    names = heads if all(map(SYNSET.fullmatch, heads)) else lines
    own = set(listing.classes) or {file.name.partition("_")[0] for file in listing.files}
    if not listing.classes and not all(map(SYNSET.fullmatch, own)):
        return False
    is_one_each = bool(listing.classes) and own == set(names) and len(names) >= len(listing.files)
    has_header = bool(names) and own == set(names[1:]) and bool(re.search("label|class", names[0].lower()))
    return own <= set(names) and len(set(names)) == len(names) and not (is_one_each or has_header)


def _own_class_names(listing: Listing | None, names: ClassNames) -> list[str]:
    """Return each sample's class folder or, without those, the longest start of its name that is a class."""
    if listing is None:
        raise ValueError("Labels needs a source, since the data is not a folder whose names could tell")
    if listing.labels is not None:
        return [listing.name(index).partition("/")[0] for index in range(len(listing.files))]

    def start_of(stem: str) -> str:
        starts = (stem[: end.start()] for end in reversed(list(re.finditer(r"[-_. ]|$", stem))))
        return next((start for start in starts if names.find(start) is not None), stem)

    return [start_of(file.stem) for file in listing.files]


def _numbered(labels: list[str], names: ClassNames) -> Array:
    numbers = {label: names.number(label) for label in dict.fromkeys(labels)}
    return np.array([numbers[label] for label in labels], np.int64)


def _check_class_count(names: ClassNames, context: LabelContext) -> None:
    if context.class_count not in (None, names.count):
        warn(
            f"the list has {names.count} classes, but the model scores {context.class_count}: if its first "
            "is a background class, the list needs a line for that too"
        )


def _path(given: str | os.PathLike[str]) -> Path:
    return Path(given).expanduser()

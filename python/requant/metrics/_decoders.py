"""Turns a detector's outputs into boxes: the YOLO heads, TFLite's own post-processing, and suppression."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._data.boxes import checked_boxes, from_centres
from requant.metrics._metric import Array, ratio

Detections = tuple[Array, Array, Array]  # corners, scores and classes

_HEADS = {
    **dict.fromkeys(("v5", "v6", "v7"), "objectness"),
    **dict.fromkeys(("v5u", "v8", "v9", "v11", "v12"), "classes"),
    **dict.fromkeys(("v10", "v26"), "final"),
    "x": "grid",
}
_YOLOX_STRIDES = (8, 16, 32, 64)
_MOST_CANDIDATES = 3000


@dataclass(frozen=True)
class YOLO:
    """A `decode` for `MeanAP`, for the first output of a YOLO model with C classes and K candidates.

    "v5", "v6" and "v7" have [K, 5 + C]: centre x, y, width, height, objectness and class scores. "v5u", "v8",
    "v9", "v11" and "v12" have [4 + C, K], without objectness. Either may be transposed. "v10" and "v26" have
    [K, 6]: corners, score and class, and need no suppression. "x" is YOLOX, as offsets from its grid; if it
    was exported with its decoding, it is "v5".

    Boxes may be in fractions of the input, or in its pixels. `MeanAP` takes `size`, (height, width), from the
    model. Each candidate gives its best class, and the other arguments are those of `suppress`.
    """

    version: str
    size: tuple[int, int] | None = field(default=None, kw_only=True)
    min_score: float = field(default=0.001, kw_only=True)
    iou: float = field(default=0.65, kw_only=True)

    def __post_init__(self) -> None:
        version = re.sub(r"^(yolo)?v?(?=\d)", "v", str(self.version).lower()).removeprefix("yolo")
        if version not in _HEADS:
            raise ValueError(f"unknown YOLO version {self.version!r}; choose from {', '.join(_HEADS)}")
        if self.size is not None and np.shape(self.size) != (2,):
            raise ValueError(f"size must be (height, width), not {self.size!r}")
        vars(self)["version"] = version

    def __call__(self, outputs: Array | Sequence[Array]) -> Detections:
        head = _HEADS[self.version]
        rows = np.asarray(outputs if isinstance(outputs, np.ndarray) else outputs[0], np.float64)
        if rows.ndim == 2 and head != "final" and rows.shape[0] < rows.shape[1]:
            rows = rows.T
        first_class = 4 if head == "classes" else 5
        if rows.ndim != 2 or rows.shape[1] <= first_class or (head == "final" and rows.shape[1] != 6):
            raise ValueError(f"an output of shape {list(rows.shape)} is not a head of YOLO {self.version}")
        if head == "final":
            rows = rows[rows[:, 4] > self.min_score]
            return self._in_fractions(rows[:, :4]), rows[:, 4], np.rint(rows[:, 5])
        scores = rows[:, first_class:].max(axis=1) * (1 if head == "classes" else rows[:, 4])
        corners = self._in_fractions(from_centres(self._off_grid(rows) if head == "grid" else rows[:, :4]))
        classes = rows[:, first_class:].argmax(axis=1)
        return suppress(corners, scores, classes, iou=self.iou, min_score=self.min_score)

    def _in_fractions(self, corners: Array) -> Array:
        are_pixels = corners.size and np.median(corners[:, 2:]) > 2
        return np.clip(corners / np.tile(self._size()[::-1], 2) if are_pixels else corners, 0, 1)

    def _off_grid(self, rows: Array) -> Array:
        (height, width), cells = self._size(), np.empty((0, 3))
        for stride in _YOLOX_STRIDES:
            y, x = np.indices((height // stride, width // stride)).reshape(2, -1)
            cells = np.concatenate([cells, np.stack([x, y, np.full(len(x), stride)], axis=1)])
            if len(cells) == len(rows):
                sizes = np.exp(np.minimum(rows[:, 2:4], 20))
                return np.asarray(np.hstack([rows[:, :2] + cells[:, :2], sizes]) * cells[:, 2:])
        raise ValueError(f"{len(rows)} candidates are not YOLOX's grids for an input of {height} by {width}")

    def _size(self) -> tuple[int, int]:
        if self.size is None:
            raise ValueError("the boxes are in pixels, and the input has no fixed size: give YOLO its size=")
        return self.size


@dataclass(frozen=True)
class PostProcess:
    """Decodes TFLite_Detection_PostProcess, given the positions of its four results among the outputs."""

    positions: tuple[int, ...]

    def __call__(self, outputs: Sequence[Array]) -> Detections:
        boxes, classes, scores, count = (np.ravel(outputs[position]) for position in self.positions)
        rows = slice(max(int(count[0]), 0))
        return boxes.reshape(-1, 4)[rows, [1, 0, 3, 2]], scores[rows], np.rint(classes[rows])


def suppress(
    corners: ArrayLike,
    scores: ArrayLike,
    classes: ArrayLike,
    *,
    iou: float = 0.65,
    min_score: float = 0.001,
    most: int = 300,
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Greedy non-maximum suppression within each class. Returns what a `decode` for `MeanAP` should.

    Of the best 3,000 boxes that score over `min_score`, it keeps the `most` best that overlap no better one
    by more than `iou`.
    """
    boxes = checked_boxes(corners, classes, scores)
    assert boxes.scores is not None
    order = np.argsort(-boxes.scores, kind="stable")[:_MOST_CANDIDATES]
    order, kept = order[boxes.scores[order] > min_score], list[int]()
    while len(order) and len(kept) < most:
        kept.append(best := order[0])
        order = order[1:]
        if len(rivals := np.flatnonzero(boxes.classes[order] == boxes.classes[best])):
            overlap = box_ious(boxes.corners[[best]], boxes.corners[order[rivals]])[0]
            order = np.delete(order, rivals[overlap > iou])
    return boxes.corners[kept], boxes.scores[kept], boxes.classes[kept]


def box_ious(first: Array, second: Array, crowd: Array | bool = False) -> NDArray[np.float64]:
    """Return the IoU of each pair of boxes. Against a `crowd`, it is the fraction of the first inside it."""
    low, high = np.maximum(first[:, None, :2], second[:, :2]), np.minimum(first[:, None, 2:], second[:, 2:])
    common = np.maximum(high - low, 0).prod(axis=2)
    own, other = ((x[:, 2:] - x[:, :2]).prod(axis=1) for x in (first, second))
    return np.where(common > 0, ratio(common, own[:, None] + np.where(crowd, 0, other - common)), 0.0)

"""The mean average precision of a detector, as the COCO challenge defines it for boxes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import warn
from requant._data.boxes import Boxes, as_boxes, checked_boxes
from requant._data.feed import Feed
from requant._data.images import input_size
from requant._data.labels import ragged
from requant._model import Model
from requant._runtime.entry import Entry
from requant.metrics._decoders import YOLO, PostProcess, box_ious
from requant.metrics._metric import (
    Array,
    Metric,
    Records,
    Resampler,
    UndefinedScoreError,
    joined,
    mean_of_defined,
)
from requant.metrics._outputs import POSTPROCESS, Output, find_postprocess

_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_DETECTIONS = 100  # of one class in one image
# A detection, and at each threshold whether it found an object or else fell in a crowd.
_DETECTION = np.dtype([("class", "i4"), ("score", "f8"), ("hit", "?", 10), ("ignored", "?", 10)])
_UNUSED_COCO_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
COCO_91 = {id - 1: rank for rank, id in enumerate(id for id in range(1, 91) if id not in _UNUSED_COCO_IDS)}


class _Image(NamedTuple):
    detections: Array
    objects: Array  # the class of each


class MeanAP(Metric):
    """COCO's average precision: the mean over the labelled classes, and over IoU thresholds of 0.50 to 0.95.

    `decode` takes one image's outputs, as `predict` gives them, and returns boxes [K, 4] as x0, y0, x1, y1 in
    0..1, their scores and their classes. A model that ends in TFLite_Detection_PostProcess needs none.

    `classes` gives the label for each of the model's classes, as a list or dict; the others are dropped.
    "coco91" is for a model that counts COCO's 91 ids from 0, with labels that count its 80 classes. That is
    the default if TFLite_Detection_PostProcess has 90 classes and the labels' file has 80.
    """

    name, title, format = "map", "mAP", ".4f"

    def __init__(
        self,
        decode: Callable[[Any], Any] | None = None,
        *,
        classes: str | Sequence[int] | Mapping[int, int] | None = None,
        output: Output = None,
    ) -> None:
        if decode is not None and not callable(decode):
            raise TypeError(f"decode must be a function or a YOLO, not {type(decode).__name__}")
        if isinstance(classes, str) and classes != "coco91":
            raise ValueError(f'classes must be "coco91", a list or a dict, not {classes!r}')
        super().__init__(output=output)
        self.decode = decode
        table = COCO_91 if isinstance(classes, str) else classes
        self.classes = (
            None if table is None else dict(table if isinstance(table, Mapping) else enumerate(table))
        )
        self._has_coco_ids = False

    def for_model(self, model: Model, signature: str | None = None) -> Self:
        bound, entry = super().for_model(model, signature), Entry(model, signature)
        if isinstance(self.decode, YOLO) and self.decode.size is None and entry.inputs:
            bound.decode = replace(self.decode, size=input_size(Feed(entry.inputs[0])))
        if self.decode is None and (found := find_postprocess(entry)):
            positions, class_count = found
            bound.decode, bound._has_coco_ids = PostProcess(positions), class_count == 90
        return bound

    def boxes(self, outputs: Sequence[Array], labels: Array | None = None, start: int = 0) -> list[Boxes]:
        """Return what the model found in each image of a batch, with classes numbered as `labels` are."""
        if self.decode is None:
            raise ValueError(
                f"map needs to decode the outputs, since they are not those of {POSTPROCESS}: name the head, "
                'as in "map:yolov8", or pass requant.metrics.MeanAP(decode)'
            )
        scored = outputs if self.output is None else [self._scored_head.values(outputs)]
        classes, found = self._class_table(labels), []
        for row in range(len(scored[0])):
            given = [np.array(output[row]) for output in scored]  # the function may write to them
            boxes = _checked(self.decode(given[0] if len(given) == 1 else given), start + row)
            if classes is not None:
                renumbered = np.array(
                    [classes.get(number, -1) for number in boxes.classes.tolist()], np.int64
                )
                boxes = replace(boxes, classes=renumbered)[renumbered >= 0]
            found.append(boxes)
        return found

    def collect(self, outputs: Sequence[Array], labels: Array, start: int = 0) -> Records:
        truths = []
        for index, label in enumerate(labels, start):
            try:
                truths.append(as_boxes(label))
            except ValueError as error:
                raise ValueError(f"sample {index}: {error}") from None
        return ragged(list(map(_match, self.boxes(outputs, labels, start), truths)))

    def score(self, records: Records) -> float:
        score = float(self._resampler(records)(np.ones((1, len(records)), np.int64))[0])
        if np.isnan(score):
            raise UndefinedScoreError("map needs a labelled object, but these images have none")
        return score

    def chance(self, records: Records) -> float:
        return 0.0

    def sample_scores(self, records: Records) -> NDArray[np.float64]:
        """Return each image's own average precision, or 1 if it has no objects."""
        return np.array(
            [self.score(records[i : i + 1]) if len(x.objects) else 1 for i, x in enumerate(records)],
            np.float64,
        )

    def predicted(self, outputs: Sequence[Array]) -> None:
        return None

    def _class_table(self, labels: Array | None) -> Mapping[int, int] | None:
        if self.classes is not None or not self._has_coco_ids or labels is None:
            return self.classes
        count = getattr(labels[0], "class_count", None)
        if count is not None and count < 80:
            warn(
                "the model has COCO's 90 ids as its classes, and the labels are taken to count them too. If "
                'they count its 80 classes, give the metric "map:coco91"; if not, MeanAP(classes=range(90))'
            )
        return COCO_91 if count == 80 else None

    def _resampler(self, records: Records) -> Resampler:
        detections, found_in = joined([image.detections for image in records])
        objects, lie_in = joined([image.objects for image in records])
        order = np.lexsort((-detections["score"], detections["class"]))
        detections, found_in = detections[order], found_in[order]
        classes = np.unique(objects)
        ends = (np.searchsorted(detections["class"], classes, side) for side in ("left", "right"))
        curves = [
            _average_precision(detections[first:stop], found_in[first:stop], lie_in[objects == number])
            for number, first, stop in zip(classes, *ends, strict=True)
        ]
        return lambda counts: mean_of_defined(
            np.reshape([curve(counts) for curve in curves], (-1, len(counts))).T
        )


def _checked(decoded: Any, sample: int) -> Boxes:
    try:
        corners, scores, classes = decoded
        boxes = checked_boxes(corners, classes, scores)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"decode must return boxes, scores and classes; for sample {sample}: {error}"
        ) from None
    if len(boxes) > 2 and np.all(boxes.corners[:, 2:].max(axis=1) > 4):
        warn(
            "decode gives boxes that seem to be in pixels, but they must be in fractions of the input, 0 to 1"
        )
    return boxes


def _match(found: Boxes, truth: Boxes) -> _Image:
    """At each threshold, let the detections in order of score each take the free object that it fits best."""
    assert found.scores is not None
    order = np.lexsort((-found.scores, found.classes))
    rank = np.arange(len(order)) - np.searchsorted(found.classes[order], found.classes[order])
    order = order[rank < _MOST_DETECTIONS]
    detections = np.zeros(len(order), _DETECTION)
    detections["class"], detections["score"] = found.classes[order], found.scores[order]

    truth = truth[::-1]  # of two that fit equally, COCO's own tool takes the later
    crowd = np.zeros(len(truth), bool) if truth.crowd is None else truth.crowd
    ious = box_ious(found.corners[order], truth.corners, crowd)
    ious[detections["class"][:, None] != truth.classes] = 0
    free = np.tile(~crowd, (len(_THRESHOLDS), 1))
    for row in np.flatnonzero(ious.max(axis=1, initial=0) >= _THRESHOLDS[0]):
        fits = ious[row] >= _THRESHOLDS[:, None]
        hit = (fits & free).any(axis=1)
        free[hit, np.where(fits & free, ious[row], 0).argmax(axis=1)[hit]] = False
        detections["hit"][row], detections["ignored"][row] = hit, ~hit & (fits & crowd).any(axis=1)
    return _Image(detections, truth.classes[~crowd])


def _average_precision(detections: Array, found_in: Array, objects_in: Array) -> Resampler:
    """One class's, given its detections from best to worst, and the image of each detection and object."""
    # Precision peaks only at a hit, so the misses between need only be counted.
    marked = np.flatnonzero((detections["hit"] | detections["ignored"]).any(axis=1))
    hit, ignored = (detections[name][marked].T for name in ("hit", "ignored"))
    found_in = found_in[: marked.max(initial=-1) + 1]

    def average(counts: Array) -> NDArray[np.float64]:
        objects = counts[:, objects_in].sum(axis=1)
        weights = counts[:, None, found_in[marked]]  # by resample, threshold and detection
        hits = np.cumsum(weights * hit, axis=2)
        tries = np.cumsum(counts[:, found_in], axis=1)[:, None, marked] - np.cumsum(weights * ignored, axis=2)
        best_later = np.maximum.accumulate((hits / np.maximum(tries, 1))[..., ::-1], axis=2)[..., ::-1]
        reached = np.searchsorted(_RECALLS, hits / np.maximum(objects, 1)[:, None, None], "right")
        total = (np.diff(reached, prepend=0) * best_later).sum(axis=(1, 2))
        return np.where(objects > 0, total / (len(_RECALLS) * len(_THRESHOLDS)), np.nan)

    return average

"""Keeps pictures of the images on which the candidate does worst, with what each model made of them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from requant._compare.statistics import Floats, decibels
from requant._data import Batch
from requant._data.boxes import Boxes, as_boxes
from requant._data.images import MODES
from requant._evaluate.evaluation import Evaluation
from requant._evaluate.runner import Arrays
from requant.metrics import MeanAP, Metric

# A class, boxes, a map of classes [height, width], or an image [height, width, channels] of bytes.
Answer: TypeAlias = int | Boxes | NDArray[Any] | None

_KEPT = 6
_EXACT = 0, math.inf  # the rank of a sample that loses nothing and has no error
_LEAST_SIDE, _GREATEST_SIDE = 8, 512  # of an image, and of its picture


class Picture(NamedTuple):
    """One sample. `scores` are the reference's and the candidate's, and `sqnr_db` is of all its outputs."""

    sample: int
    image: NDArray[np.uint8]
    label: Answer
    reference: Answer
    candidate: Answer
    scores: tuple[float, float] | None
    sqnr_db: float


class Gallery:
    """Ranks samples by the score that they lose, and then by their outputs' error. It ignores other data."""

    def __init__(self, reference: Evaluation, candidate: Evaluation, is_bgr: bool) -> None:
        self._evaluations, self._metric = (reference, candidate), reference.metric
        self._is_bgr = is_bgr
        self._kept: list[tuple[tuple[float, float], Picture]] = []

    @property
    def pictures(self) -> list[Picture]:
        """The worst first."""
        return [picture for _, picture in self._kept]

    def offer(self, batch: Batch, expected: Arrays, actual: Arrays) -> None:
        """Look at the batch that the evaluations have just been given."""
        # A grey input after the first is more likely an attention mask.
        found = (
            x
            for at, x in enumerate(map(_as_images, batch.inputs))
            if x is not None and (at == 0 or x.shape[3] == 3)
        )
        if (images := next(found, None)) is None or batch.pooling:
            return
        theirs, ours = (None if batch.labels is None else one.latest_scores for one in self._evaluations)
        scores = None if theirs is None or ours is None else np.stack([theirs, ours], axis=1)
        gains = np.zeros(len(batch)) if scores is None else np.nan_to_num(scores[:, 1] - scores[:, 0])
        gains *= 1 if self._metric.higher_is_better else -1
        sqnr = _sqnr(expected, actual)
        for row in np.lexsort((sqnr, gains))[:_KEPT].tolist():
            if (rank := (gains[row], sqnr[row])) >= (
                self._kept[-1][0] if len(self._kept) == _KEPT else _EXACT
            ):
                break
            label = None if batch.labels is None else batch.labels[row : row + 1]
            image = images[row][..., ::-1] if self._is_bgr else images[row]
            picture = Picture(
                batch.start + row,
                _as_bytes(image, image),
                *_answers(
                    self._metric, label, *([x[row : row + 1] for x in xs] for xs in (expected, actual))
                ),
                None if scores is None else (float(scores[row, 0]), float(scores[row, 1])),
                float(sqnr[row]),
            )
            self._kept = sorted([*self._kept, (rank, picture)], key=lambda kept: kept[0])[:_KEPT]


def _sqnr(expected: Arrays, actual: Arrays) -> Floats:
    """Outputs that cannot be compared, as with NaN or lists of other lengths, are the worst of all."""
    signal, noise = np.zeros((2, len(expected[0])))
    with np.errstate(all="ignore"):
        for pair in zip(expected, actual, strict=True):
            theirs, ours = (np.asarray(x.real, np.float32).reshape(len(x), -1) for x in pair)
            error = ours - theirs if ours.shape == theirs.shape else np.full((len(ours), 1), np.nan)
            signal += np.einsum("ij,ij->i", theirs, theirs)
            noise += np.einsum("ij,ij->i", error, error)
    return np.fmax(decibels(signal, noise), -np.inf)


def _answers(
    metric: Metric, label: NDArray[Any] | None, expected: Arrays, actual: Arrays
) -> tuple[Answer, Answer, Answer]:
    """Return one sample's label and both models' answers, in the form that the metric reads in them."""
    if isinstance(metric, MeanAP) and metric.decode is not None:
        (theirs,), (ours,) = (metric.boxes(outputs, label) for outputs in (expected, actual))
        return None if label is None else as_boxes(label[0]), theirs, ours
    truth = _classes(label) if metric.takes_classes else None
    if (predicted := _classes(metric.predicted(expected))) is not None:
        return truth, predicted, _classes(metric.predicted(actual))
    before, after = (_as_images(metric._scored_head.values(outputs)) for outputs in (expected, actual))
    if before is None or after is None:
        return truth, None, None
    return truth, _as_bytes(before[0], before[0]), _as_bytes(after[0], before[0])


def _classes(values: Sequence[Any] | NDArray[Any] | None) -> Answer:
    """Return the class, or the map of classes, of a batch of one sample."""
    if values is None or (own := np.squeeze(values[0])).dtype.kind not in "iub":
        return None
    return int(own) if own.ndim == 0 else _thinned(own).astype(np.int32) if own.ndim == 2 else None


def _as_images(values: NDArray[Any]) -> NDArray[Any] | None:
    """Return samples as [samples, height, width, channels], or None if they do not look like images."""
    if values.ndim > 3 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim == 3 and values.shape[1] == values.shape[2] and values.dtype.kind == "f":
        values = values[..., None]
    if values.ndim == 4 and values.shape[3] not in MODES:
        values = np.moveaxis(values, 1, 3)
    is_image = values.ndim == 4 and values.shape[3] in MODES and min(values.shape[1:3]) >= _LEAST_SIDE
    return values if is_image else None


def _as_bytes(image: NDArray[Any], like: NDArray[Any]) -> NDArray[np.uint8]:
    """The normalization is unknown, so the extremes of `like` become black and white."""
    image, like = (
        np.nan_to_num(_thinned(x)[..., :3].astype(np.float64), posinf=0, neginf=0) for x in (image, like)
    )
    return np.asarray(np.rint((image - like.min()) * (255 / (np.ptp(like) or 1))).clip(0, 255), np.uint8)


def _thinned(image: NDArray[Any]) -> NDArray[Any]:
    step = max(math.ceil(max(image.shape[:2]) / _GREATEST_SIDE), 1)
    return image[::step, ::step]

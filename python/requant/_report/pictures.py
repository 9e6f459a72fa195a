"""The figure of a report's worst images: a column for each, with its label and both models' answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from requant._compare.gallery import Answer, Picture
from requant._data.boxes import Boxes
from requant._data.labels import VOID
from requant._evaluate.accuracy import Accuracy
from requant._report.plots import Plot, _literal

_SIDES = ("label", "reference", "candidate")
_COLUMNS_WITH_BOXES = 4
_MOST_BOXES = 12
_CONFIDENT = 0.5  # of the reference's best score
# Hues a golden angle apart, so that neighbouring classes differ. All are light enough for black text.
_COLOURS = hsv_to_rgb([(0.382 * number % 1, 0.7, 1) for number in range(34)])


def worst_samples(pictures: Sequence[Picture], accuracy: Accuracy) -> Plot:
    """Classes go in the captions. Boxes, masks and images get a row for each side."""
    if not pictures:
        raise ValueError("there is no sample to show: the data is not images, or the models agree on it all")
    first = pictures[0]
    rows = [side for side in _SIDES if not isinstance(getattr(first, side), int | None)]
    if not rows or (_is_image(first.reference) and "label" not in rows):
        rows.insert(0, "input")
    columns = _COLUMNS_WITH_BOXES if isinstance(first.reference, Boxes) else max(len(pictures), 4)
    height, width, _ = first.image.shape
    figure = Plot(len(rows) * 8.7 / columns * float(np.clip(height / width, 0.4, 1.5)) + 0.7)
    grid = figure.subplots(len(rows), columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    for column, picture in zip(grid.T, pictures, strict=False):
        column[0].set_title(_caption(picture, accuracy), size=8, loc="left")
        for axes, side in zip(column, rows, strict=True):
            _draw(axes, picture, getattr(picture, side, None))
    for axes, side in zip(grid[:, 0], rows, strict=True):
        axes.set_ylabel(side, size=9)
    return figure


def _caption(picture: Picture, accuracy: Accuracy) -> str:
    lines = [f"sample {picture.sample}"]
    if isinstance(picture.label, int):
        lines[0] += f", label {picture.label}"
    if isinstance(picture.reference, int):
        lines.append(f"class {picture.reference} → {picture.candidate}")
    elif picture.scores:
        before, after = (format(score, accuracy.format) for score in picture.scores)
        lines.append(f"{_literal(accuracy.title, 12)} {before} → {after}")
    else:
        lines.append(f"{picture.sqnr_db:.1f} dB")
    return "\n".join(lines)


def _is_image(answer: Answer) -> bool:
    return isinstance(answer, np.ndarray) and answer.ndim == 3


def _draw(axes: Axes, picture: Picture, answer: Answer) -> None:
    height, width, _ = picture.image.shape
    placing: dict[str, Any] = {"extent": (0, 1, 1, 0), "aspect": height / width}
    shown = np.asarray(answer if _is_image(answer) else picture.image)
    axes.imshow(np.broadcast_to(shown, (*shown.shape[:2], 3)), **placing)
    if isinstance(answer, Boxes):
        _draw_boxes(axes, answer if answer.scores is None else _best(answer, _box_count(picture)))
    elif isinstance(answer, np.ndarray) and not _is_image(answer):
        axes.imshow(_tinted(answer), interpolation="nearest", **placing)


def _tinted(classes: NDArray[Any]) -> NDArray[Any]:
    """The background and the void stay clear."""
    opacity = np.where(np.isin(classes, (0, VOID)), 0, 0.65)
    return np.dstack([_COLOURS[classes % len(_COLOURS)], opacity])


def _box_count(picture: Picture) -> int:
    """A detector lists far more boxes than it believes in, so both show as many as there should be."""
    if isinstance(picture.label, Boxes) and len(picture.label):
        return min(len(picture.label), _MOST_BOXES)
    assert isinstance(picture.reference, Boxes)
    scores = np.asarray(picture.reference.scores)
    return int(np.clip(np.count_nonzero(scores >= _CONFIDENT * scores.max(initial=0)), 1, _MOST_BOXES))


def _best(boxes: Boxes, count: int) -> Boxes:
    return boxes[np.argsort(-np.asarray(boxes.scores), kind="stable")[:count]]


def _draw_boxes(axes: Axes, boxes: Boxes) -> None:
    for row, (left, top, right, bottom) in enumerate(np.nan_to_num(boxes.corners).clip(0, 1)):
        colour = _COLOURS[(number := boxes.classes[row]) % len(_COLOURS)]
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=colour, lw=1.5))
        text = f"{number}" if boxes.scores is None else f"{number}: {boxes.scores[row]:.2f}"
        tag = {"facecolor": colour, "linewidth": 0, "pad": 1}
        axes.text(left, top, text, size=6, va="top", bbox=tag, clip_on=True, in_layout=False)

"""Mean average precision against pycocotools, and the decoders on heads that encode known boxes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from requant._data.labels import ragged
from requant.metrics import YOLO, MeanAP, suppress
from support.coco import coco_map


def scenes(seed, count=25):
    """Return labels and detections with crowds, duplicates, tied scores, empty images and over 100 boxes."""
    random, labels, found = np.random.default_rng(seed), [], []
    for index in range(count):
        objects = random.integers(0, 7)
        corner = random.random((objects, 2)) * 0.5
        corners = np.hstack([corner, corner + random.uniform(0.1, 0.5, (objects, 2))])
        classes = random.integers(0, 4, objects)
        labels.append({"boxes": corners, "labels": classes, "iscrowd": random.random(objects) < 0.15})
        picks = random.integers(0, max(objects, 1), objects and (400 if index == 3 else random.integers(12)))
        guesses = np.where(random.random(len(picks)) < 0.8, classes[picks], random.integers(0, 5, len(picks)))
        boxes = corners[picks] + random.uniform(-0.04, 0.04, (len(picks), 4))
        found.append((boxes, np.round(random.random(len(picks)), 1), guesses))
    return labels, found


def oracle(labels, found):
    annotations = [
        {
            "image_id": image,
            "category_id": int(kind),
            "bbox": [*box[:2], *box[2:] - box[:2]],
            "iscrowd": crowd,
        }
        for image, label in enumerate(labels)
        for box, kind, crowd in zip(*label.values(), strict=True)
    ]
    document = {
        "images": [{"id": image, "width": 1, "height": 1} for image in range(len(labels))],
        "annotations": [x | {"id": number, "area": 1} for number, x in enumerate(annotations, 1)],
        "categories": [{"id": kind} for kind in range(5)],
    }
    return coco_map(document, found)


def collected(labels, found, **options):
    metric = MeanAP(lambda index: found[index], **options)
    return metric, metric.collect([np.arange(len(found))], ragged(labels))


@pytest.mark.parametrize("seed", range(6))
def test_the_score_is_that_of_pycocotools(seed):
    metric, records = collected(*scenes(seed))
    assert metric.score(records) == pytest.approx(oracle(*scenes(seed)), abs=1e-9)


def test_a_resample_scores_as_its_images_repeated():
    labels, found = scenes(0)
    found = [
        (boxes, scores + np.random.default_rng(i).random(len(scores)), kinds)
        for i, (boxes, scores, kinds) in enumerate(found)
    ]
    metric, records = collected(labels, found)
    counts = np.random.default_rng(1).integers(0, 3, (3, len(labels)))
    repeats = (np.repeat(np.arange(len(labels)), row) for row in counts)
    expected = [oracle([labels[i] for i in rows], [found[i] for i in rows]) for rows in repeats]
    assert_allclose(metric._resampler(records)(counts), expected, atol=1e-9)


@pytest.mark.parametrize(
    "label",
    [
        {"boxes": [[0.1, 0.2, 0.5, 0.8]], "labels": [7]},
        ([[0.1, 0.2, 0.5, 0.8]], [7]),
        [[7, 0.3, 0.5, 0.4, 0.6]],
    ],
)
def test_forms_of_labels_and_a_table_of_classes(label):
    found = [([[0.1, 0.2, 0.5, 0.8]], [0.9], [1]), ([], [], [])]
    for classes, expected in ((None, 0), ([3, 7], 1), ({1: 7}, 1), ({0: 7}, 0)):
        metric, records = collected([label, []], found, classes=classes)
        assert metric.sample_scores(records).tolist() == [expected, 1]


def test_boxes_in_pixels_are_not_scored_in_silence():
    pixels = [[10, 20, 50, 80]] * 3
    with pytest.raises(ValueError, match="sample 0: a box must be in fractions"):
        collected([(pixels, [0, 0, 0])], [([], [], [])])
    with pytest.warns(UserWarning, match="seem to be in pixels"):
        collected([[]], [(pixels, [1, 1, 1], [0, 0, 0])])
    with pytest.raises(ValueError, match="decode must return boxes, scores and classes"):
        collected([[]], [(pixels, [1], [0])])


def test_suppression_is_greedy_and_within_a_class():
    boxes = [[0, 0, 4, 1], [1, 0, 5, 1], [2, 0, 6, 1], [0, 0, 4, 1], [8, 8, 9, 9]]  # neighbours have IoU 0.6
    _, scores, _ = suppress(boxes, [0.9, 0.8, 0.7, 0.6, 0], [0, 0, 0, 1, 0], iou=0.5)
    assert scores.tolist() == [0.9, 0.7, 0.6]


@pytest.mark.parametrize("unit", [1, [96, 64, 96, 64]])
@pytest.mark.parametrize("version", ["v5", "yolov8", "11", "v10", "yolox"])
def test_yolo_heads(version, unit):
    """In an input 96 wide and 64 high, class 2 has its centre at (40, 24), and is 32 wide and 16 high."""
    rows = np.tile([48.0, 32, 8, 8, 0, 0, 0, 0], (126, 1))
    rows[[5, 6]] = [40, 24, 32, 16, 0.9, 0, 0, 0.8], [41, 24, 32, 16, 0.5, 0, 0, 0.8]
    rows[:, :4] /= unit
    if version == "v10":
        output = np.array([[*np.divide([24, 16, 56, 32], unit), 0.72, 2], [0, 0, 0, 0, 0, 0]])
    elif version == "yolox":
        output = np.zeros((126, 8))
        output[96 + 6 + 2] = 0.5, 0.5, np.log(2), 0, 0.9, 0, 0, 0.8  # row 1, column 2 of the grid of 16
    else:
        output = rows if version == "v5" else np.hstack([rows[:, :4], rows[:, 5:] * rows[:, 4:5]]).T
    boxes, scores, classes = YOLO(version, size=(64, 96))(output)
    assert_allclose(np.c_[boxes, scores, classes], [[24 / 96, 16 / 64, 56 / 96, 32 / 64, 0.72, 2]])

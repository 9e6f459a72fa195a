"""Public detectors and a segmenter, scored by one call on their folders, against the field's own tools."""

import json

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import jaccard_score

import requant as rq
from support.coco import coco_map
from support.shared import shared

BGR = rq.Preprocess(scale=1 / 255, bgr=True)


def images(size):
    files = sorted(shared("tasks/coco/images").iterdir())
    return (np.float32(Image.open(x).convert("RGB").resize((size, size), Image.BILINEAR)) for x in files)


def instances():
    document = json.loads(shared("tasks/coco/instances.json").read_text())
    return document | {"images": sorted(document["images"], key=lambda image: image["file_name"])}


def decode_fastestdet(output):
    rows = output.reshape(-1, 85).astype(np.float64)
    if output.ndim == 3:
        centres = (np.tanh(rows[:, 1:3]) + np.indices((22, 22))[::-1].reshape(2, -1).T) / 22
        sizes, objectness = 1 / (1 + np.exp(-rows[:, 3:5])), rows[:, 0]
    else:
        centres, sizes, objectness = rows[:, :2] / 352, rows[:, 2:4] / 352, rows[:, 4]
    scores = objectness.clip(0) ** 0.6 * rows[:, 5:].max(axis=1).clip(0) ** 0.4
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return rq.metrics.suppress(corners, scores, rows[:, 5:].argmax(axis=1), iou=0.45, min_score=0.05)


def test_a_sweep_has_the_map_of_pycocotools_and_ranks_the_collapsed_detector_last():
    models = {name: shared(f"tasks/{name}_f32.tflite") for name in ("fastestdet", "fastestdet_pixels")}
    calibration = shared("tasks/coco/calibration")
    table = rq.sweep(
        models,
        {name: rq.calibrate(model, calibration, preprocess=BGR) for name, model in models.items()},
        shared("tasks/coco/images"),
        shared("tasks/coco/yolo"),
        grid={},
        metric=rq.metrics.MeanAP(decode_fastestdet),
        preprocess=BGR,
    )
    outputs = rq.Interpreter(models["fastestdet"]).predict(x[..., ::-1] / 255 for x in images(352))
    expected = coco_map(instances(), map(decode_fastestdet, outputs))
    assert table.float_accuracy.tolist() == pytest.approx([expected, expected], abs=0.002)
    sound, collapsed = table.itertuples()
    assert collapsed.accuracy < sound.accuracy / 2
    assert collapsed.drop_low > sound.drop_high


@pytest.mark.parametrize(("labels", "metric"), [("instances.json", "map"), ("yolo", "map:coco91")])
def test_an_ssd_needs_no_decode_and_counts_91_ids(labels, metric):
    model = shared("corpus/models/ssd_mobilenet_v1_uint8.tflite")
    ids = [id for id in range(1, 91) if id not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
    boxes, classes, scores, _ = rq.Interpreter(model).predict((x - 128) / 128 for x in images(300))
    categories = [[ids.index(kind + 1) if kind + 1 in ids else -1 for kind in row] for row in classes]
    expected = coco_map(instances(), zip(boxes[..., [1, 0, 3, 2]], scores, categories, strict=True))
    report = rq.compare(
        model,
        model,
        shared("tasks/coco/images"),
        shared(f"tasks/coco/{labels}"),
        metric=metric,
        preprocess=rq.Preprocess(300, mean=128, scale=1 / 128),
    )
    assert expected > 0.15
    assert report.accuracy.candidate == pytest.approx(expected, abs=0.002)


def test_miou_from_folders_with_the_normalization_in_the_metadata():
    model = shared("tasks/deeplabv3_f32.tflite")
    report = rq.compare(model, model, shared("tasks/coco/images"), shared("tasks/coco/masks"), metric="miou")
    net, folder = rq.Interpreter(model), shared("tasks/coco/images")
    scaled = (
        rq.Preprocess(mean=127.5, scale=1 / 127.5)(np.asarray(Image.open(x).convert("RGB")))
        for x in sorted(folder.iterdir())
    )
    guesses = [net.predict([x], preprocess=rq.Preprocess(257)).argmax(-1) for x in scaled]
    files = sorted(shared("tasks/coco/masks").iterdir())
    masks = [np.asarray(Image.open(x).resize((257, 257), Image.NEAREST)) for x in files]
    expected = jaccard_score(np.ravel(masks), np.ravel(guesses), average="macro")
    assert expected > 5 * report.accuracy.chance
    assert report.accuracy.candidate == pytest.approx(expected, rel=1e-12)
    assert report.accuracy.agreement == 1


def test_anchors_are_not_taken_for_signed_weights():
    model = shared("corpus/models/ssd_mobilenet_v1_uint8.tflite")
    assert rq.compare(model, np.zeros((1, 300, 300, 3))).layers.weight_sqnr_db.iloc[-1] == np.inf

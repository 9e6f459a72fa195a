"""pycocotools as the oracle of mean average precision."""

import contextlib
import io

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def coco_map(document, detections):
    """`detections` has (corners in 0..1, scores, category ids) for each of the document's images."""
    results = []
    for image, found in zip(document["images"], detections, strict=True):
        for corners, score, category in zip(*found, strict=True):
            x0, y0, x1, y1 = map(float, corners * ([image["width"], image["height"]] * 2))
            box = [x0, y0, x1 - x0, y1 - y0]
            results.append(
                {"image_id": image["id"], "category_id": int(category), "bbox": box, "score": score}
            )
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **document}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[0]

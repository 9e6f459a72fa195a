"""Draws the README's picture: two of a report's plots, for a network that has an outlier channel.

python docs/draw_diagnosis.py FOLDER_OF_THE_OUTSIDE_DATA
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

import requant as rq


def main(shared: Path) -> None:
    models = (shared / f"faults/outlier_{kind}.tflite" for kind in ("f32", "int8"))
    report = rq.compare(*models, shared / "corpus/data/mnist_test.npz", preprocess=lambda x: x / 255)
    panels = []
    for figure in (report.plot(), report.plot("channels", report.findings[0].tensor)):
        figure.set_size_inches(7, 4.2)
        figure.savefig(picture := io.BytesIO(), dpi=110)
        panels.append(np.asarray(Image.open(picture).convert("RGB")))
    Image.fromarray(np.hstack(panels)).save(Path(__file__).with_name("diagnosis.png"), optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

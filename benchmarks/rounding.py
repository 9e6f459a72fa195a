"""What `rounding="gptq"` gains over rounding to nearest, on samples that the calibration has not seen."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import requant as rq
from benchmarks import subjects
from benchmarks.tables import print_table

KEPT = 200
FORMS: dict[str, dict[str, Any]] = {
    "4-bit": {"weight_bits": 4},
    "8-bit": {},
    "8-bit per tensor": {"weights": "per_tensor"},
    "8-bit, int16 activations": {"activations": "int16"},
}


class Job(NamedTuple):
    name: str
    samples: NDArray[np.float32]
    x: NDArray[np.float32]
    y: NDArray[Any] | None = None


def photos(size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return the COCO images for calibration and the others, from 0 to 1."""
    parts: tuple[list[Any], list[Any]] = [], []
    for path in sorted(subjects.SHARED.glob("tasks/coco/*/*.jpg")):
        with Image.open(path) as image:
            parts[path.parent.name != "calibration"].append(image.convert("RGB").resize((size, size)))
    return np.array(parts[0], np.float32) / 255, np.array(parts[1], np.float32) / 255


def jobs() -> Iterator[Job]:
    for name in ("resnet8_f32", "resnet_large_f32"):
        yield Job(name, subjects.cifar("calibration")[0][:KEPT], *subjects.cifar("test"))
    words = np.load(subjects.SHARED / "corpus/data/kws_test.npz")
    yield Job("kws_dscnn_hybrid", words["x"][:KEPT], words["x"][KEPT:], words["y"][KEPT:])
    windows = np.load(subjects.SHARED / "corpus/data/anomaly_normal_clip.npz")["x"]
    yield Job("anomaly_autoencoder_f32", windows[:128], windows[132:])  # each overlaps the next four
    yield Job("vww_mobilenet_f32", *photos(96))
    samples, x = photos(224)
    yield Job("mobilenet_v2_224_int8", 2 * samples - 1, 2 * x - 1)


def measure(job: Job) -> list[object]:
    model = rq.load(subjects.model_path(job.name)).dequantized()
    calibration = rq.calibrate(model, job.samples, keep=KEPT)
    exact = rq.Interpreter(model).predict(job.x)

    def top1(scores: Any) -> str:
        return "" if job.y is None else f" ({(scores.argmax(axis=1) == job.y).mean():.1%})"

    cells, slowest = [], 0.0
    for options in FORMS.values():
        figures = []
        for rounding in ("nearest", "gptq"):
            started = time.process_time()
            quantized = rq.quantize(model, calibration, rounding=rounding, **options)
            slowest = max(slowest, time.process_time() - started)
            scores = rq.Interpreter(quantized).predict(job.x)
            sqnr = 10 * np.log10(np.square(exact).sum() / np.square(np.subtract(scores, exact)).sum())
            figures.append(f"{sqnr:.1f}{top1(scores) if 'weight_bits' in options else ''}")
        cells.append(" → ".join(figures))
    return [job.name.rpartition("_")[0] + top1(exact), len(job.samples), *cells, f"{slowest:.1f} s"]


def run() -> None:
    print_table(
        "The output's SQNR in dB (and top-1), from nearest rounding to gptq",
        ["Model", "Kept", *FORMS, "CPU time"],
        map(measure, jobs()),
    )

"""Quality, size and time of `quantize` beside ai-edge-quantizer and TensorFlow's converter.

All start from the same float file and samples, and LiteRT's default kernels run what each wrote. Three
environment variables name the peers' Pythons and the exported DistilBERT; rows that lack theirs say so.
"""

import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import requant as rq
from benchmarks import subjects
from benchmarks.tables import print_table

EDGE, TENSORFLOW = "ai-edge-quantizer", "TensorFlow"
PYTHONS = {EDGE: "REQUANT_EDGE_QUANTIZER_PYTHON", TENSORFLOW: "REQUANT_SLOW_ORACLE_PYTHON"}
DISTILBERT = "REQUANT_DISTILBERT"
KEPT, CALIBRATION_SENTENCES, TEST_SENTENCES = 200, 64, 400

Arrays = tuple[NDArray[Any], ...]


class Entry(NamedTuple):
    """One tool's try at a form: keywords of `quantize`, or a recipe of peer_quantizer.py."""

    form: str
    tool: str
    settings: dict[str, Any] | str
    remark: str = ""


BLOCKS = {"activations": "dynamic", "weight_bits": 4, "weights": "block:32"}
INT8 = [
    Entry("int8", "requant", {}),
    Entry("int8", EDGE, "static_wi8_ai8"),
    Entry("int8", TENSORFLOW, "tensorflow"),
]
INT4 = [
    Entry("4-bit weights", "requant", {"weight_bits": 4, "rounding": "gptq"}, "gptq"),
    Entry("4-bit weights", EDGE, "static_wi4_ai8_octav", "OCTAV"),
]
DYNAMIC = [
    Entry("dynamic int8", "requant", {"activations": "dynamic"}),
    Entry("dynamic int8", EDGE, "dynamic_wi8"),
    Entry("4-bit blocks", "requant", BLOCKS),
    Entry("4-bit blocks", "requant", BLOCKS | {"rounding": "gptq"}, "gptq"),
    Entry("4-bit blocks", EDGE, "dynamic_wi4b32"),
    Entry("4-bit blocks", EDGE, "dynamic_wi4b32_octav", "OCTAV"),
]


class Job(NamedTuple):
    title: str
    path: Path
    samples: Arrays
    x: Arrays
    score: Callable[[NDArray[np.float32]], str]
    entries: Sequence[Entry]


def top1(labels: NDArray[Any]) -> Callable[[NDArray[np.float32]], str]:
    return lambda scores: f"{(scores.argmax(axis=1) == labels).mean():.1%}"


def classifier() -> Job:
    samples, (x, y) = subjects.cifar("calibration")[0][:KEPT], subjects.cifar("test")
    path = subjects.model_path("resnet8_f32")
    return Job("ResNet-8, top-1 on CIFAR-10", path, (samples,), (x,), top1(y), INT8 + INT4)


def decode_fastestdet(output: NDArray[np.float32]) -> Any:
    """Each of 22 x 22 cells has objectness, its box's offset and size, and the class scores."""
    rows = output.reshape(-1, 85).astype(np.float64)
    centres = (np.tanh(rows[:, 1:3]) + np.indices((22, 22))[::-1].reshape(2, -1).T) / 22
    sizes = 1 / (1 + np.exp(-rows[:, 3:5]))
    scores = rows[:, 0].clip(0) ** 0.6 * rows[:, 5:].max(axis=1).clip(0) ** 0.4
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return rq.metrics.suppress(corners, scores, rows[:, 5:].argmax(axis=1), iou=0.45, min_score=0.05)


def detector() -> Job:
    coco, metric = subjects.SHARED / "tasks/coco", rq.metrics.MeanAP(decode_fastestdet)

    def photos(folder: str) -> Arrays:
        images = (Image.open(path).convert("RGB") for path in sorted((coco / folder).iterdir()))
        rgb = np.array([image.resize((352, 352), Image.Resampling.BILINEAR) for image in images], np.float32)
        return (rgb[..., ::-1] / 255,)

    def boxes(image: Path) -> NDArray[np.float64]:
        file = coco / "yolo" / f"{image.stem}.txt"
        return np.array(file.read_text().split() if file.exists() else [], float).reshape(-1, 5)

    labels = np.array([boxes(image) for image in sorted((coco / "images").iterdir())], object)

    def score(outputs: NDArray[np.float32]) -> str:
        return f"{metric.score(metric.collect([outputs], labels)):.3f}"

    path = subjects.SHARED / "tasks/fastestdet_f32.tflite"
    return Job("FastestDet, mAP on COCO", path, photos("calibration"), photos("images"), score, INT8 + INT4)


def transformer(path: Path) -> Job:
    def sentences(part: str, count: int) -> list[NDArray[np.int32]]:
        data = np.load(subjects.SHARED / f"tasks/sst2_{part}.npz")
        return [values[:count].astype(np.int32) for values in data.values()]

    *samples, _ = sentences("calibration", CALIBRATION_SENTENCES)
    *x, y = sentences("test", TEST_SENTENCES)
    return Job("DistilBERT, top-1 on SST-2", path, tuple(samples), tuple(x), top1(y), INT8 + DYNAMIC)


def by_requant(job: Job, settings: dict[str, Any]) -> tuple[bytes, float]:
    started, is_gptq = time.process_time(), "rounding" in settings
    model, calibration = rq.load(job.path), None
    if is_gptq or "activations" not in settings:
        calibration = rq.calibrate(model, job.samples, keep=KEPT if is_gptq else 0, threads=1)
    with warnings.catch_warnings(action="ignore", category=rq.TargetWarning):
        content = rq.quantize(model, calibration, target="xnnpack", **settings).to_bytes()
    return content, time.process_time() - started


def by_peer(job: Job, python: str, recipe: str) -> tuple[bytes, float]:
    model = rq.load(job.path)
    if not model.signatures:  # the peers feed a model by its signature
        ends = ({f"x{t.index}": t.index for t in tensors} for tensors in (model.inputs, model.outputs))
        model = replace(model, signatures=(rq.Signature("serving_default", 0, *ends),))
    names = {index: name for name, index in model.signatures[0].inputs.items()}
    samples = {
        names[t.index]: x.reshape(-1, *t.shape) for t, x in zip(model.inputs, job.samples, strict=True)
    }
    with tempfile.TemporaryDirectory() as folder:
        given, data, result = (Path(folder, name) for name in ("float.tflite", "x.npz", "result.tflite"))
        model.save(given)
        np.savez(data, allow_pickle=False, **samples)
        command = [python, Path(__file__).with_name("peer_quantizer.py"), recipe, given, data, result]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return result.read_bytes(), float(printed.split()[-1])


def predict(model: Path | bytes, x: Arrays) -> NDArray[np.float32]:
    """Return the real values of LiteRT's first output. Only a first input may need encoding."""
    peer = subjects.Peer(model)
    samples = zip(peer.encode(x[0]), *x[1:], strict=True)
    outputs = np.concatenate([peer.invoke(*(one[None] for one in sample))[0] for sample in samples])
    scale, zero_point = peer.outputs[0]["quantization"]
    return np.asarray((outputs.astype(np.float32) - zero_point) * (scale or 1), np.float32)


def rows(job: Job) -> Iterator[list[str]]:
    exact = predict(job.path, job.x)
    yield ["float", "", job.score(exact), "", f"{job.path.stat().st_size / 1e6:.3g}", ""]
    for form, tool, settings, remark in job.entries:
        heading = [form, f"{tool}, {remark}" if remark else tool]
        if tool in PYTHONS and PYTHONS[tool] not in os.environ:
            yield [*heading, f"needs {PYTHONS[tool]}", "", "", ""]
            continue
        try:
            if isinstance(settings, str):
                content, seconds = by_peer(job, os.environ[PYTHONS[tool]], settings)
            else:
                content, seconds = by_requant(job, settings)
            outputs = predict(content, job.x)
        except subprocess.CalledProcessError as error:
            yield [*heading, f"fails: {error.stderr.strip().splitlines()[-1]}", "", "", ""]
            continue
        sqnr = 10 * np.log10(np.square(exact).sum() / np.square(outputs - exact).sum())
        yield [*heading, job.score(outputs), f"{sqnr:.1f}", f"{len(content) / 1e6:.3g}", f"{seconds:.1f}"]


def report(job: Job) -> None:
    print_table(job.title, ["Form", "Tool", "Score", "SQNR, dB", "MB", "CPU seconds"], rows(job))


def run() -> None:
    report(classifier())
    report(detector())
    if DISTILBERT in os.environ:
        report(transformer(Path(os.environ[DISTILBERT])))
    else:
        print(f"\nDistilBERT needs {DISTILBERT}, the path of its float .tflite.")

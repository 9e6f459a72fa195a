"""`compare`, against the same table made with LiteRT's reference kernels and NumPy."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import requant as rq
from benchmarks import subjects
from benchmarks.subjects import Peer
from benchmarks.tables import print_table
from benchmarks.timing import interleaved
from benchmarks.workflows import HEADER, faster

GROWTH_SCRIPT = """
import re, sys, requant as rq
rq.compare(*sys.argv[1:]).layers
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def peer_table(
    paths: list[Path], pairs: list[tuple[int, int]], x: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Return each pair's cumulative SQNR and share clipped. Local errors would take the peer a third run."""
    reference, candidate = (Peer(path, reference=True, keep=True) for path in paths)
    quantizations = {detail["index"]: detail["quantization"] for detail in candidate.net.get_tensor_details()}
    sums = np.zeros((len(pairs), 4))
    for sample, codes in zip(x, candidate.encode(x), strict=True):
        reference.invoke(sample[None])
        candidate.invoke(codes[None])
        for row, (theirs, ours) in zip(sums, pairs, strict=True):
            scale, zero_point = quantizations[ours]
            real = reference.net.get_tensor(theirs).astype(np.float64).ravel()
            error = (candidate.net.get_tensor(ours).ravel() - np.float64(zero_point)) * scale - real
            clipped = (real < (-129 - zero_point) * scale) | (real > (128 - zero_point) * scale)
            row += real @ real, error @ error, np.count_nonzero(clipped), real.size
    return np.stack([10 * np.log10(sums[:, 0] / sums[:, 1]), sums[:, 2] / sums[:, 3]], axis=1)


def peak_mebibytes(paths: list[Path], x: NDArray[np.float32]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "x.npy"), x)
        done = subprocess.run(
            [sys.executable, "-c", GROWTH_SCRIPT, *paths, file], check=True, capture_output=True
        )
    return int(done.stdout) / 1024


def run(rounds: int) -> None:
    paths, (x, y) = (
        [subjects.model_path(f"resnet8_{kind}") for kind in ("f32", "int8")],
        subjects.cifar("test"),
    )
    layers = rq.compare(*paths, x, labels=y).layers
    pairs = list(zip(layers.reference_tensor, layers.tensor, strict=True))

    def peer() -> None:
        np.testing.assert_allclose(peer_table(paths, pairs, x)[:, 0], layers.sqnr_db, atol=0.01)

    seconds = interleaved(
        {"requant": lambda: rq.compare(*paths, x, labels=y, threads=2).layers, "peer": peer}, min(rounds, 3)
    )
    work = "`compare`, 1000 images through resnet8; the reference kernels and NumPy, on one thread"
    print_table("Comparing", HEADER, [faster(work, 2, seconds)])
    if sys.platform == "linux":
        few, many = (peak_mebibytes(paths, np.tile(x, (copies, 1, 1, 1))) for copies in (1, 10))
        print(f"\nPeak memory of `compare`: {few:.1f} MiB for 1000 images, {many:.1f} for 10,000.")

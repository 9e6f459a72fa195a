"""A sweep and `sensitivity`, against running their models, and the sweep against doing so on LiteRT."""

import itertools
import statistics
import time
from collections.abc import Callable

import numpy as np

import requant as rq
from benchmarks import subjects
from benchmarks.subjects import Peer
from benchmarks.tables import print_table

GRID = {
    "activations": ["int8", "int16"],
    "weights": ["per_channel", "per_tensor"],
    "ranges": ["minmax", "mse", "percentile:99.9"],
    "bias_correction": [False, True],
}
PEER_IMAGES = 20  # the reference kernels take as long for every image, and minutes for them all


def seconds(function: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def measure(threads: int, rounds: int) -> list[object]:
    model = rq.load(subjects.model_path("resnet8_f32"))
    (x, y), (samples, _) = subjects.cifar("test"), subjects.cifar("calibration")
    calibration = rq.calibrate(model, samples)
    settings = [dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())]
    models = [rq.quantize(model, calibration, **setting) for setting in settings]
    nets = [rq.Interpreter(each, threads=threads) for each in (model, *models)]
    peers = [Peer(each.to_bytes(), threads, reference=True) for each in models]

    def sweep() -> None:  # with a new calibration, which has chosen no ranges yet
        fresh = rq.calibrate(model, samples, threads=threads)
        assert rq.sweep(model, fresh, x, y, grid=GRID, threads=threads)["error"].isna().all()

    def one_round() -> tuple[float, float, float]:
        least = seconds(rq.calibrate, model, samples, threads=threads)
        least += sum(seconds(net.predict, x) for net in nets)
        theirs = sum(seconds(peer.predict, x[:PEER_IMAGES]) for peer in peers) * len(x) / PEER_IMAGES
        return seconds(sweep), least, theirs

    rq.sweep(model, calibration, x[:1], grid={})  # imports pandas
    ours, least, theirs = map(statistics.median, zip(*(one_round() for _ in range(rounds)), strict=True))
    times = [f"{figure:.3g} s" for figure in (ours, least, theirs)]
    return [threads, times[0], times[1], f"{ours / least:.2f}", times[2], f"{theirs / ours:.1f}"]


def measure_sensitivity(count: int, rounds: int) -> list[object]:
    model = rq.load(subjects.model_path("vww_mobilenet_f32"))
    x = np.random.default_rng(0).random((count, *model.inputs[0].shape[1:]), np.float32)
    calibration = rq.calibrate(model, x, threads=1)
    nets = [rq.Interpreter(each, threads=1) for each in (model, rq.quantize(model, calibration))]
    rows = len(rq.sensitivity(model, calibration, x[:1], threads=1))

    def one_round() -> tuple[float, float]:
        runs = sum(min(seconds(net.predict, x) for _ in range(3)) for net in nets)
        return seconds(rq.sensitivity, model, calibration, x, threads=1) / rows, runs

    each, two_runs = map(min, zip(*(one_round() for _ in range(rounds)), strict=True))
    return [count, f"{1000 * each:.0f} ms", f"{1000 * two_runs:.0f} ms", f"{each / two_runs:.2f}"]


def run(rounds: int) -> None:
    print_table(
        "Calibrating resnet8, and a sweep of 24 settings over 1000 images",
        [
            "Threads",
            "Calibration and sweep",
            "Calibration and 25 `predict` calls",
            "Times as long (at most 1.5)",
            f"LiteRT's reference kernels, scaled from {PEER_IMAGES} images",
            "Times as fast (at least 20)",
        ],
        (measure(threads, min(rounds, 3)) for threads in (1, 2)),
    )
    print_table(
        "`sensitivity` on vww_mobilenet_f32, on one thread",
        ["Images", "One row", "A float and an int8 run", "Times as long"],
        (measure_sensitivity(count, min(rounds, 5)) for count in (16, 64, 128, 256)),
    )

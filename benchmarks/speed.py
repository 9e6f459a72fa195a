"""Single calls, against the faster of XNNPACK and OpenVINO, and against LiteRT's reference kernels."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import numpy as np

import requant as rq
from benchmarks import subjects
from benchmarks.machine import cpu_name, measure_peak
from benchmarks.subjects import FLOAT32, INT8, INT16, MLPERF_TINY, Peer, calling
from benchmarks.tables import milliseconds, print_table
from benchmarks.timing import interleaved

GROUPS = {"int8": INT8, "MLPerf Tiny": MLPERF_TINY, "int16x8": INT16, "float32": FLOAT32}
PEERS = ("XNNPACK", "OpenVINO")
TIMED_ON_TWO_THREADS = ("int8", "float32")
SLOW_ROUNDS = 3  # for contenders that take seconds


@dataclass(frozen=True)
class Result:
    group: str
    model: str
    threads: int
    multiply_adds: int
    seconds: dict[str, float]

    @property
    def speedup(self) -> float:
        return min(self.seconds[peer] for peer in PEERS if peer in self.seconds) / self.seconds["requant"]


def check_exact(name: str, ours: list[np.ndarray], reference: list[np.ndarray]) -> None:
    for actual, expected in zip(ours, reference, strict=True):
        noise = np.sum((actual.astype(np.float64) - expected) ** 2)
        allowed = 1e-8 * np.sum(expected.astype(np.float64) ** 2) if name in FLOAT32 else 0  # 80 dB
        if noise > allowed:
            raise SystemExit(f"{name}: requant's result is not that of the reference kernels")


def time_model(group: str, name: str, threads: int, rounds: int) -> Result:
    path = subjects.model_path(name)
    net = rq.Interpreter(path, threads=threads)
    inputs = subjects.random_inputs(net.model)
    reference = Peer(path, reference=True)
    check_exact(name, net.invoke(*inputs), reference.invoke(*inputs))
    runtimes: dict[str, Callable[..., object]] = {
        "requant": net.invoke,
        "XNNPACK": Peer(path, threads).invoke,
    }
    if subjects.HAS_OPENVINO:
        with contextlib.suppress(RuntimeError):  # where it cannot read a model, its cell stays empty
            runtimes["OpenVINO"] = subjects.openvino_call(path, threads)
    if group == "int8" and threads == 1 and rq.info()["isa"] == "avx512":
        with mock.patch.dict(os.environ, REQUANT_ISA="avx2"):
            runtimes["avx2"] = rq.Interpreter(path, threads=1).invoke
    seconds = interleaved({key: calling(runtime, inputs) for key, runtime in runtimes.items()}, rounds)
    if threads == 1:
        pair = {"requant": calling(net.invoke, inputs), "reference": calling(reference.invoke, inputs)}
        slow = interleaved(pair, SLOW_ROUNDS)
        seconds["reference"] = seconds["requant"] * slow["reference"] / slow["requant"]
    return Result(group, name, threads, subjects.multiply_adds(net.model), seconds)


def time_all(rounds: int) -> Iterator[Result]:
    for group, names in GROUPS.items():
        for name in names:
            yield time_model(group, name, 1, rounds)
            if group in TIMED_ON_TWO_THREADS:
                yield time_model(group, name, 2, rounds)


def summarize(results: list[Result]) -> Iterator[list[object]]:
    for group in GROUPS:
        for threads in (1, 2):
            ratios = [r.speedup for r in results if (r.group, r.threads) == (group, threads)]
            if ratios:
                yield [group, threads, len(ratios), f"{geometric_mean(ratios):.2f}", f"{min(ratios):.2f}"]


def draw(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [r for r in reversed(results) if r.threads == 1 and r.group in ("int8", "MLPerf Tiny")]
    figure = Figure(figsize=(7, 3.4), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([r.model for r in shown], [r.speedup for r in shown], color="#2a6f97", height=0.65)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.axvline(1, color="#c1440e", linewidth=1.2)
    peer = "the faster of XNNPACK and OpenVINO" if subjects.HAS_OPENVINO else "XNNPACK"
    axes.set_xlabel(f"times as fast as {peer} (red line)")
    axes.set_title(f"One thread of {cpu_name()}, {rq.info()['isa']} kernels", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def run(rounds: int, chart: Path | None) -> None:
    integer_peak, float_peak = measure_peak()
    print(f"\nPeak of one core: {integer_peak:.0f} GMAC/s in int8, {float_peak:.0f} in float32.")
    results: list[Result] = []

    def rows() -> Iterator[list[object]]:
        for result in time_all(rounds):
            results.append(result)
            seconds = result.seconds
            rate = result.multiply_adds / seconds["requant"] / 1e9
            peak = result.threads * (float_peak if result.group == "float32" else integer_peak)
            times = [
                milliseconds(seconds[k]) if k in seconds else "" for k in ("requant", *PEERS, "reference")
            ]
            yield [
                result.model,
                result.threads,
                *times,
                f"{result.speedup:.2f}",
                f"{rate:.0f}",
                f"{rate / peak:.0%}",
            ]

    header = [
        "Model",
        "Threads",
        "requant, ms",
        *(f"{peer}, ms" for peer in PEERS),
        "Reference, ms",
        "Times as fast",
        "GMAC/s",
        "Of peak",
    ]
    print_table("Single calls", header, rows())
    header = ["Models", "Threads", "Count", "Geometric mean", "Least"]
    print_table("Times as fast as the faster peer", header, summarize(results))
    if slowdowns := [r.seconds["avx2"] / r.seconds["requant"] for r in results if "avx2" in r.seconds]:
        print(f"\nWith REQUANT_ISA=avx2, int8 takes {geometric_mean(slowdowns):.2f} times as long.")
    if chart:
        draw(results, chart)

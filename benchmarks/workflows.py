"""Whole data sets, traces and start-up, against the way that each is done with LiteRT."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import requant as rq
from benchmarks import subjects
from benchmarks.subjects import Peer
from benchmarks.tables import milliseconds, print_table
from benchmarks.timing import interleaved

HEADER = ["Work", "Threads", "requant", "LiteRT", "Ratio"]


def faster(work: str, threads: int, seconds: dict[str, float]) -> list[object]:
    ours, theirs = seconds["requant"], seconds["peer"]
    return [
        work,
        threads,
        f"{milliseconds(ours)} ms",
        f"{milliseconds(theirs)} ms",
        f"{theirs / ours:.1f} times as fast",
    ]


def predict(rounds: int) -> list[object]:
    path, (x, _) = subjects.model_path("resnet8_int8"), subjects.cifar("test")
    net, one, two = rq.Interpreter(path, threads=2), Peer(path, 1), Peer(path, 2)
    contenders = {
        "requant": lambda: net.predict(x),
        "one": lambda: one.predict(x),
        "two": lambda: two.predict(x),
    }
    seconds = interleaved(contenders, rounds)
    seconds["peer"] = min(seconds["one"], seconds["two"])
    return faster("`predict`, 1000 images through resnet8_int8; a loop over XNNPACK", 2, seconds)


def predict_codes(name: str, rounds: int) -> list[object]:
    path = subjects.model_path(name)
    net, peer = rq.Interpreter(path, threads=1), Peer(path)
    codes = np.random.default_rng(0).integers(-128, 128, (512, *net.model.inputs[0].shape), np.int8)
    contenders = {
        "requant": lambda: net.predict(codes, codes=True),
        "peer": lambda: [peer.invoke(sample) for sample in codes],
    }
    return faster(
        f"`predict`, {len(codes)} samples through {name}; a loop over XNNPACK",
        1,
        interleaved(contenders, rounds),
    )


def trace(rounds: int) -> list[object]:
    path = subjects.model_path("mobilenet_v2_int8")
    net, peer = rq.Interpreter(path, threads=1), Peer(path, reference=True, keep=True)
    inputs = subjects.random_inputs(net.model)

    computed = [index for node in net.model.nodes for index in node.outputs]

    def our_trace() -> object:
        tensors = net.trace(*inputs)
        return [tensors[index] for index in computed]

    def peer_trace() -> object:
        peer.invoke(*inputs)
        return [peer.net.get_tensor(index) for index in computed]

    seconds = interleaved({"requant": our_trace, "peer": peer_trace}, rounds)
    return faster("`trace` of mobilenet_v2_int8; the reference kernels, keeping all tensors", 1, seconds)


def first_result(rounds: int) -> Iterator[list[object]]:
    script, path = Path(__file__).with_name("first_result.py"), subjects.model_path("mobilenet_v2_int8")

    def measure(runtime: str) -> list[float]:
        done = subprocess.run(
            [sys.executable, script, runtime, path], check=True, capture_output=True, text=True
        )
        return [float(figure) for figure in done.stdout.split()]

    (our_time, our_peak), (peer_time, peer_peak) = np.median(
        [[measure("requant"), measure("peer")] for _ in range(rounds)], axis=0
    )
    times = [f"{milliseconds(seconds)} ms" for seconds in (our_time, peer_time)]
    yield [
        "From a path to the first result, mobilenet_v2_int8",
        1,
        *times,
        f"{our_time / peer_time:.2f} times as long",
    ]
    peaks = [f"{peak / 2**20:.0f} MiB" for peak in (our_peak, peer_peak)]
    yield ["Peak memory of that process", 1, *peaks, f"{our_peak / peer_peak:.2f} times as much"]


def run(rounds: int) -> None:
    tiny = [predict_codes(name, rounds) for name in subjects.MLPERF_TINY]
    print_table(
        "Data sets, traces and start-up",
        HEADER,
        [*tiny, predict(rounds), trace(rounds), *first_result(rounds)],
    )

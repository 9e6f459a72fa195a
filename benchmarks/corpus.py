"""Every public model at hand, against XNNPACK on one thread: the spread matters more than any one figure."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import requant as rq
from benchmarks import subjects
from benchmarks.subjects import Peer, calling
from benchmarks.tables import milliseconds, print_table
from benchmarks.timing import interleaved

SHOWN = 10


class Result(NamedTuple):
    speedup: float
    row: list[object]


def time_model(path: Path, rounds: int) -> Result | None:
    """Return None for a model that either side cannot run."""
    try:
        net, peer = rq.Interpreter(path, threads=1), Peer(path)
    except (rq.UnsupportedError, RuntimeError, ValueError):
        return None
    inputs = subjects.random_inputs(net.model)
    seconds = interleaved({"ours": calling(net.invoke, inputs), "peer": calling(peer.invoke, inputs)}, rounds)
    profile, by_operator = net.profile(*inputs, runs=3), Counter[str]()
    for op, time in zip(profile.op, profile.time, strict=True):
        by_operator[op] += time
    shares = ", ".join(f"{op} {time / by_operator.total():.0%}" for op, time in by_operator.most_common(2))
    speedup = seconds["peer"] / seconds["ours"]
    return Result(speedup, [path.stem, *map(milliseconds, seconds.values()), f"{speedup:.2f}", shares])


def run(rounds: int, others: Sequence[Path]) -> None:
    paths = sorted([*subjects.SHARED.glob("corpus/models/*.tflite"), *subjects.SHARED.glob("tasks/*.tflite")])
    if not paths:
        raise SystemExit(
            f"no models under {subjects.SHARED}; set REQUANT_TEST_DATA to the folder of test data"
        )
    header = ["Model", "requant, ms", "XNNPACK, ms", "Times as fast", "Where the time goes"]
    with warnings.catch_warnings(action="ignore", category=rq.TargetWarning):
        results = sorted(filter(None, (time_model(path, rounds) for path in paths)))
        print_table(f"The {SHOWN} least favourable public models", header, (r.row for r in results[:SHOWN]))
        speedups = [result.speedup for result in results]
        print(
            f"\nOver the {len(results)} of {len(paths)} models that both run, the median is "
            f"{median(speedups):.2f} and the geometric mean {geometric_mean(speedups):.2f}."
        )
        if others:
            timed = ((path, time_model(path, rounds)) for path in others)
            print_table(
                "Other models",
                header,
                (r.row if r else [path.stem, "", "", "", "not run"] for path, r in timed),
            )

"""How loading and planning grow with the size of a graph, and what importing costs."""

import subprocess
import sys
from collections.abc import Iterator

import numpy as np

import requant as rq
from benchmarks.subjects import calling
from benchmarks.tables import milliseconds, print_table
from benchmarks.timing import interleaved
from requant._model import Builder


def residual_chain(nodes: int) -> bytes:
    """FULLY_CONNECTED and ADD in turn, each ADD reaching back halfway, so that many tensors are live."""
    builder, quantization = Builder(), rq.Quantization(0.1)
    weights = np.eye(16, dtype=np.int8)
    values = [builder.input("int8", (1, 16), quantization)]
    for position in range(nodes):
        values.append(builder.tensor("int8", (1, 16), quantization))
        if position % 2:
            builder.node("ADD", [values[-2], values[position // 2]], values[-1:])
        else:
            builder.node(
                "FULLY_CONNECTED", [values[-2], builder.constant(weights, quantization), None], values[-1:]
            )
    return builder.model(values[-1:]).to_bytes()


def growth(rounds: int) -> Iterator[list[object]]:
    for nodes in (1000, 10000):
        file = residual_chain(nodes)
        steps = {"load": calling(rq.load, [file]), "plan": calling(rq.Interpreter, [rq.load(file)])}
        seconds = interleaved(steps, rounds)
        yield [nodes, milliseconds(seconds["load"]), milliseconds(seconds["plan"])]


def import_seconds() -> float:
    script = "import numpy, time; t = time.perf_counter(); import requant; print(time.perf_counter() - t)"
    return float(subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout)


def run(rounds: int) -> None:
    print_table("Large graphs", ["Nodes", "Load, ms", "Check and plan, ms"], growth(min(rounds, 5)))
    seconds = float(np.median([import_seconds() for _ in range(rounds)]))
    print(f"\n`import requant` takes {milliseconds(seconds)} ms after NumPy.")

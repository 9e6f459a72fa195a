"""Time one call of a model on seeded random input, in all and by operator."""

import argparse
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import requant
from requant._base.wording import counted
from requant._cli import options
from requant._cli.terminal import Outcome, Paragraph
from requant._data.random import random_input
from requant._report.documents import Document, records
from requant._report.tables import Fact, tabulate

_SECONDS = 1.0
_MIN_RUNS, _MAX_RUNS, _MAX_PROFILED_RUNS = 3, 10_000, 100


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    options.add_threads(parser)
    parser.add_argument("--runs", type=options.count, metavar="N", help="default: as many as fit in a second")
    parser.add_argument("--nodes", action="store_true", help="also list each node's kernel and time")


def execute(arguments: argparse.Namespace) -> Outcome:
    net = requant.Interpreter(arguments.model, options.target(arguments), arguments.threads)
    generator = np.random.default_rng(0)
    inputs = tuple(random_input(tensor, generator) for tensor in net.model.inputs)
    _time(net, inputs)  # the first call also touches the memory and starts the threads
    runs = arguments.runs or int(np.clip(_SECONDS / max(_time(net, inputs), 1e-9), _MIN_RUNS, _MAX_RUNS))
    milliseconds = 1e3 * np.array([_time(net, inputs) for _ in range(runs)])

    nodes = net.profile(inputs, runs=min(runs, _MAX_PROFILED_RUNS))
    nodes["milliseconds"] = 1e3 * nodes.pop("time")
    nodes["share"] = nodes.milliseconds / nodes.milliseconds.sum()
    operators = nodes.groupby("op", as_index=False).agg(
        nodes=("node", "size"), milliseconds=("milliseconds", "sum"), share=("share", "sum")
    )
    document = {
        "target": net.target,
        "isa": requant.info()["isa"],
        "threads": net.threads,
        "runs": runs,
        "median_ms": np.median(milliseconds),
        "min_ms": milliseconds.min(),
        "p90_ms": np.percentile(milliseconds, 90),
        "operators": records(operators.sort_values("milliseconds", ascending=False)),
        "nodes": records(nodes),
    }
    return Outcome(document, _text(document, arguments.nodes))


def _time(net: requant.Interpreter, inputs: Sequence[NDArray[Any]]) -> float:
    start = time.perf_counter()
    net.invoke(*inputs)
    return time.perf_counter() - start


def _text(document: Document, with_nodes: bool) -> Iterator[Paragraph]:
    spread = f"fastest {document['min_ms']:.3f}, 90th percentile {document['p90_ms']:.3f}"
    yield [
        Fact("Target", document["target"], f"{document['isa']}, {counted(document['threads'], 'thread')}"),
        Fact(
            "Latency",
            f"{document['median_ms']:.3f} ms",
            f"median of {counted(document['runs'], 'run')}; {spread}",
        ),
    ]
    yield tabulate(document["operators"], ("op", "nodes", "milliseconds", "share"))
    if with_nodes:
        yield tabulate(document["nodes"], ("node", "op", "kernel", "milliseconds", "share"))

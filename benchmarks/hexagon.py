"""The Hexagon drivers: the host's against the CPU backend, and HVX against scalar kernels under qemu."""

import os
from collections.abc import Iterator
from unittest import mock

import requant as rq
from benchmarks import subjects
from benchmarks.subjects import calling
from benchmarks.tables import milliseconds, print_table
from benchmarks.timing import interleaved

MODELS = ["resnet8_int8", "vww_mobilenet_int8", "kws_dscnn_int8", "mobilenet_v2_224_uint8", "unet_int8"]


def time_pair(first: rq.Interpreter, second: rq.Interpreter, rounds: int) -> list[str]:
    inputs = subjects.random_inputs(first.model)
    seconds = interleaved(
        {"first": calling(first.invoke, inputs), "second": calling(second.invoke, inputs)}, rounds
    )
    return [*map(milliseconds, seconds.values()), f"{seconds['first'] / seconds['second']:.2f}"]


def host(rounds: int) -> Iterator[list[str]]:
    for name in MODELS:
        dsp, cpu = (rq.Interpreter(subjects.model_path(name), target, 1) for target in ("hexagon", "litert"))
        yield [name, *time_pair(dsp, cpu, rounds)]


def emulator(name: str) -> list[str]:
    path, target = subjects.model_path(name), rq.Hexagon(device="emulator")
    with mock.patch.dict(os.environ, REQUANT_ISA="scalar"):
        scalar = rq.Interpreter(path, target, 1)
    return [name, *time_pair(scalar, rq.Interpreter(path, target, 1), 3)]


def run(rounds: int) -> None:
    print_table(
        "Hexagon on the host", ["Model", "Host driver, ms", "CPU backend, ms", "Times as long"], host(rounds)
    )
    print_table(
        "Hexagon under qemu", ["Model", "Scalar, ms", "HVX, ms", "Times as fast"], [emulator(MODELS[3])]
    )

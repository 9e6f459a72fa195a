"""The three Hexagon drivers, built from source behind a shim that ctypes can call."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from requant._targets.hexagon import emulator
from support.hexagon_nn import Refused, Session
from support.shared import REPOSITORY

CSRC = REPOSITORY / "csrc"
PROGRAMS = REPOSITORY / "tests/c/hexagon"
SCALAR_CPU, BEST_CPU = 1, 15
CANCELLED = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)

_SHIM_SOURCES = (
    "base/*.c",
    "base/os/posix.c",
    "hexagon/nn.c",
    *(f"hexagon/drivers/{name}.c" for name in ("emulator/emulator", "emulator/process", "host", "vendor")),
    "hexagon/executor/*.c",
    "kernels/hvx/conv.c",
    "kernels/hvx/scalar.c",
)


def compile_library(path, sources, *flags):
    """CFLAGS is honoured, so that a sanitizer can be switched on."""
    common = ["-std=c11", "-D_POSIX_C_SOURCE=200809L", "-ffp-contract=off", "-shared", "-fPIC", "-pthread"]
    includes = [f"-I{CSRC}", f"-I{CSRC / 'include'}"]
    extra = shlex.split(os.environ.get("CFLAGS", ""))
    subprocess.run(
        ["cc", *common, *includes, *extra, *flags, *sources, "-o", path, "-lm", "-ldl"], check=True
    )
    return path


@cache
def shim():
    sources = [path for pattern in _SHIM_SOURCES for path in CSRC.glob(pattern)]
    with tempfile.TemporaryDirectory() as folder:
        library = ctypes.CDLL(
            compile_library(Path(folder) / "shim.so", [PROGRAMS / "driver_shim.c", *sources])
        )
    library.rq_error_message.restype = ctypes.c_char_p
    library.rq_nn_open_host.restype = ctypes.c_void_p
    for counter in (library.shim_memory_used, library.rq_fail_allocation, library.rq_live_allocations):
        counter.restype = ctypes.c_size_t
    return library


def _check(status):
    if status:
        raise Refused(shim().rq_error_message().decode(errors="replace"))


@contextmanager
def _opened(function, *arguments):
    driver = ctypes.c_void_p()
    _check(function(*arguments, ctypes.byref(driver)))
    try:
        yield driver
    finally:
        shim().shim_close(driver)


def host_driver():
    return ctypes.c_void_p(shim().rq_nn_open_host())


@cache
def emulator_paths():
    return emulator.locate()


def emulator_driver(qemu=None, timeout=60.0):
    real, program = emulator_paths()
    return _opened(shim().rq_nn_open_emulator, bytes(qemu or real), bytes(program), ctypes.c_double(timeout))


def vendor_driver(path):
    return _opened(shim().rq_nn_open_vendor, os.fsencode(path))


@contextmanager
def prepared(driver, graph, cpu=BEST_CPU, threads=1, memory=2**31, cancelled=None):
    handle = ctypes.c_void_p()
    callback = CANCELLED(lambda _: cancelled()) if cancelled else None
    sizes = ctypes.c_size_t(threads), ctypes.c_size_t(memory)
    try:
        _check(shim().shim_start(driver, cpu, *sizes, callback, ctypes.byref(handle)))
        yield Session(shim(), handle, graph).prepare()
    finally:
        shim().shim_end(handle)


def run_on(driver, graph, **settings):
    with prepared(driver, graph, **settings) as session:
        return session.execute()

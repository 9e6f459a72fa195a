"""What this installation runs on."""

import os
from typing import Any

from requant import _core

TARGETS = (*_core.targets(), "hexagon")
MAX_THREADS = 256
_ISAS = ("ref", "scalar", "avx2", "avx512", "neon")


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def isa_in_use() -> str:
    """Return the instruction set that a new interpreter would use."""
    return _core.best_isa(os.environ.get("REQUANT_ISA", ""))


def info() -> dict[str, Any]:
    """Return requant's version, the instruction set in use and those available, threads, and targets.

    The environment variable ``REQUANT_ISA`` caps the instruction set of interpreters made from then on.
    """
    from requant import __version__

    return {
        "version": __version__,
        "isa": isa_in_use(),
        "available_isas": [isa for isa in _ISAS if _core.best_isa(isa) == isa],
        "threads": usable_cores(),
        "targets": list(TARGETS),
    }

"""What this installation runs on."""

import os
from typing import Any

from requant._base.resources import usable_cores
from requant._base.version import __version__
from requant._native import _core
from requant._targets.registry import TARGETS

_ISAS = ("ref", "scalar", "avx2", "avx512bw", "avxvnni", "avx512", "armv8", "neon", "i8mm")


def isa_in_use() -> str:
    """Return the instruction set that a new interpreter would use."""
    return _core.best_isa(os.environ.get("REQUANT_ISA", ""))


def info() -> dict[str, Any]:
    """Return requant's version, the instruction set in use and those available, threads, and targets.

    The environment variable ``REQUANT_ISA`` caps the instruction set of interpreters made from then on.
    """
    return {
        "version": __version__,
        "isa": isa_in_use(),
        "available_isas": [isa for isa in _ISAS if _core.best_isa(isa) == isa],
        "threads": usable_cores(),
        "targets": list(TARGETS),
    }

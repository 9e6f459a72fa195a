"""How many threads and how much memory an interpreter may use."""

import os

MAX_THREADS = 256
DEFAULT_MAX_MEMORY = 4 << 30


def usable_cores() -> int:
    """Return how many cores this process may run on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)

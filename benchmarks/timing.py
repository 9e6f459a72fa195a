"""Times contenders in turn, so that a noisy machine slows them all alike."""

import statistics
import time
from collections.abc import Callable, Mapping

# Both thread pools spin for a while after a call. The next contender must not share a core with that.
SETTLE_SECONDS = 0.01


def interleaved(
    contenders: Mapping[str, Callable[[], object]], rounds: int, turn_seconds: float = 0.03
) -> dict[str, float]:
    """Return the median seconds that a call of each contender takes.

    In each round every contender has a turn of at least `turn_seconds`. If a turn has room for several
    calls, the first only warms the caches.
    """
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            times: list[float] = []
            deadline = time.perf_counter() + turn_seconds
            while (started := time.perf_counter()) < deadline or not times:
                call()
                times.append(time.perf_counter() - started)
            turns[name].append(statistics.median(times[1:] or times))
            time.sleep(SETTLE_SECONDS)
    return {name: statistics.median(times) for name, times in turns.items()}

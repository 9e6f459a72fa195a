"""Progress bars, which appear only once work has lasted a while, and only in a terminal or a notebook."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

Item = TypeVar("Item")

_PATIENCE_SECONDS = 2.0


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def with_progress(
    items: Iterable[Item],
    total: int | None,
    title: str,
    unit: str = "sample",
    size: Callable[[Any], int] = len,
) -> Iterator[Item]:
    """Yield `items`, counting `size(item)` units of `total` for each that the caller has finished."""
    started, done, bar = time.monotonic(), 0, None
    with ExitStack() as stack:
        for item in items:
            yield item
            done += size(item)
            if bar is not None:
                bar.update(size(item))
            elif time.monotonic() - started > _PATIENCE_SECONDS and done != total and _is_watched():
                from tqdm.auto import tqdm

                bar = tqdm(desc=title, total=total, initial=done, unit=unit, leave=False)
                stack.enter_context(bar)

"""Collects the warnings of one thread, which `warnings.catch_warnings` alone cannot do."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_lock = threading.Lock()
_by_thread: dict[int, list[str]] = {}
_interception = ExitStack()


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that gets each distinct warning of this thread, in place of its being shown."""
    thread = threading.get_ident()
    messages: list[str] = []
    with _lock:
        if not _by_thread:
            _intercept()
        _by_thread[thread] = messages
    try:
        yield messages
    finally:
        with _lock:
            _by_thread.pop(thread, None)
            if not _by_thread:
                _interception.close()


def _intercept() -> None:
    _interception.enter_context(warnings.catch_warnings())
    warnings.simplefilter("always", UserWarning)
    show = warnings.showwarning

    def route(message: Warning | str, *details: Any, **more: Any) -> None:
        messages = _by_thread.get(threading.get_ident())
        if messages is None:
            show(message, *details, **more)
        elif str(message) not in messages:
            messages.append(str(message))

    warnings.showwarning = route

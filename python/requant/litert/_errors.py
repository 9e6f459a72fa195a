"""Where LiteRT raises RuntimeError, these are that as well as the type that requant has for the cause."""

from collections.abc import Iterator
from contextlib import contextmanager

from requant._base.errors import ModelError, UnsupportedError


class RuntimeValueError(ValueError, RuntimeError):
    """An argument or the data is wrong."""


class RuntimeModelError(ModelError, RuntimeError):
    """The graph is malformed, or does not take these shapes."""


class RuntimeUnsupportedError(UnsupportedError, RuntimeError):
    """The model needs what requant cannot run."""


class RuntimeMemoryError(MemoryError, RuntimeError):
    """The model needs too much memory."""


# Each before its bases.
_TWINS: dict[type[Exception], type[Exception]] = {
    UnsupportedError: RuntimeUnsupportedError,
    ModelError: RuntimeModelError,
    ValueError: RuntimeValueError,
    MemoryError: RuntimeMemoryError,
}


@contextmanager
def also_runtime_errors() -> Iterator[None]:
    """Make what the block raises a RuntimeError too."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        twin = next(twin for plain, twin in _TWINS.items() if isinstance(error, plain))
        raise twin(str(error)).with_traceback(error.__traceback__) from None

"""The exceptions and warnings that requant adds to Python's own."""

import inspect
import traceback
import warnings
from pathlib import Path


class ModelError(ValueError):
    """A file or graph is malformed. The message names the node, the tensor and the cause."""

    __module__ = "requant"


class UnsupportedError(ModelError):
    """A valid model uses something that requant cannot run. The message lists all of it."""

    __module__ = "requant"


class DeviceError(RuntimeError):
    """An offload device or its driver failed. The message includes the driver's log."""

    __module__ = "requant"


class TargetWarning(UserWarning):
    """The target lacks something that the model uses, or is known to compute it wrongly."""

    __module__ = "requant"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that points at the user's own line, however deep in requant it arises."""
    package = Path(__file__).parents[1]
    level = 1
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if not Path(frame.f_code.co_filename).is_relative_to(package):
            break
        level += 1
    warnings.warn(message, category, stacklevel=level)

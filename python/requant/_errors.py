"""The exceptions and warnings that requant adds to Python's own."""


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

"""Run quantized neural networks exactly as their target will, and see where they depart from float."""

from requant._errors import DeviceError, ModelError, TargetWarning, UnsupportedError

__all__ = ["DeviceError", "ModelError", "TargetWarning", "UnsupportedError"]

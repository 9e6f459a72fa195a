"""Searches among quantization settings: a whole grid, tensor by tensor, or towards an accuracy budget."""

from requant._search.sweeping import sweep
from requant._search.tensors import sensitivity
from requant._search.tuning import Tuned, tune
from requant._search.workers import connect

__all__ = ["Tuned", "connect", "sensitivity", "sweep", "tune"]

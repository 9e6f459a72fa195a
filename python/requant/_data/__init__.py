"""Turns what users pass as `data` and `labels` into a stream of checked batches."""

from requant._data.dataset import Batch, Dataset, open_data
from requant._data.preprocess import Preprocess

__all__ = ["Batch", "Dataset", "Preprocess", "open_data"]

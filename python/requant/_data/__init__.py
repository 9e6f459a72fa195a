"""Turns what users pass as `data` and `labels` into a stream of checked batches."""

from requant._data.dataset import Batch, Dataset, is_data_path, open_data
from requant._data.label_sources import Labels
from requant._data.preprocess import Preprocess
from requant._data.sequences import Sequences

__all__ = ["Batch", "Dataset", "Labels", "Preprocess", "Sequences", "is_data_path", "open_data"]

"""What is measured: metrics for `compare`, `sweep`, `sensitivity` and `tune`. See docs/reference/metrics.md.

Each has a `name`, a `version` and a direction, `higher_is_better`. `output` is the position or name of the
output to score, by default the first.
"""

from requant._data.boxes import Boxes
from requant.metrics._classification import AUC, F1, TopK
from requant.metrics._decoders import YOLO, suppress
from requant.metrics._detection import MeanAP
from requant.metrics._functions import PerSample, WholeSet
from requant.metrics._metric import Metric
from requant.metrics._perplexity import Perplexity
from requant.metrics._regression import MAE, MSE
from requant.metrics._segmentation import MeanIoU

__all__ = [  # noqa: RUF022 (in the order of the API reference)
    "TopK",
    "F1",
    "AUC",
    "MSE",
    "MAE",
    "MeanIoU",
    "MeanAP",
    "YOLO",
    "suppress",
    "Boxes",
    "Perplexity",
    "PerSample",
    "WholeSet",
    "Metric",
]

"""Warns of data far outside, or far inside, a quantized input's range: a common preprocessing mistake."""

import numpy as np

from requant._base.errors import warn
from requant._data.feed import Array, Feed

SAMPLES_JUDGED = 64
FAR = 0.25  # of the input's range, beyond either end; calibration leaves ordinary outliers nearer
FAR_FRACTION = 0.05
SLIVER = 1 / 50  # of the input's range; data in 0..1 or -1..1 uses under 1/100 of 0..255


class RangeWatch:
    """Judges the first samples fed to a quantized input, and warns at most once."""

    def __init__(self, feed: Feed) -> None:
        assert feed.quantization is not None
        scale, zero_point = np.asarray(feed.quantization.scale), np.asarray(feed.quantization.zero_point)
        limits = np.iinfo(feed.dtype)
        self._title = feed.title
        self._low = float(np.min((float(limits.min) - zero_point) * scale))
        self._high = float(np.max((float(limits.max) - zero_point) * scale))
        self._least, self._most = np.inf, -np.inf
        self._samples = self._values = self._far = 0
        self._judged = False

    def observe(self, values: Array) -> None:
        if self._judged or values.dtype != np.float32 or not values.size:
            return
        margin = FAR * (self._high - self._low)
        least, most = float(values.min()), float(values.max())
        if least < self._low - margin or most > self._high + margin:
            self._far += int(np.count_nonzero((values < self._low - margin) | (values > self._high + margin)))
        self._least, self._most = min(self._least, least), max(self._most, most)
        self._values += values.size
        self._samples += len(values)
        if self._samples >= SAMPLES_JUDGED:
            self.judge()

    def judge(self) -> None:
        if self._judged or not self._values:
            return
        self._judged = True
        if self._far > FAR_FRACTION * self._values:
            problem = (
                f"{self._far / self._values:.0%} of the values lie far outside that range and are clipped"
            )
        elif 0 < self._most - self._least < SLIVER * (self._high - self._low):
            problem = "it uses only a sliver of that range"
        else:
            return
        warn(
            f"{self._title} represents {self._low:.4g} to {self._high:.4g}, but the data spans "
            f"{self._least:.4g} to {self._most:.4g}: {problem}. Is it scaled as it was in training?"
        )

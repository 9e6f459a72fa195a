"""The keys of a journal's rows: all that a result depends on, apart from the worker that makes it."""

import functools
import hashlib
from collections.abc import Mapping
from typing import Any

from requant._base import version
from requant._base.errors import warn
from requant._evaluate.metrics import Metric
from requant._model import Model
from requant._quantize.calibration import Calibration
from requant._runtime.info import isa_in_use
from requant._sweep.grid import Setting, journaled
from requant._sweep.identity import IndescribableError, describe
from requant._sweep.journal import Key
from requant._sweep.samples import Samples
from requant._targets.registry import resolve_target


class Keys:
    """Makes the keys of rows that are scored by `metric`. It hashes each model and data set once."""

    def __init__(self, metric: Metric) -> None:
        self._metric = functools.cache(lambda: describe(metric.identity))
        self._data_digests = functools.cache(Samples.digests)
        self._model_digests: dict[int, tuple[Model, str]] = {}  # by identity, which holding the model keeps
        self._has_warned = False

    def of(
        self, model: Model, calibration: Calibration | None, samples: Samples, setting: Setting, **more: Any
    ) -> Key | None:
        """Return a row's key, with the fields `more`. Warns once, and gives None, if it cannot be known."""
        if id(model) not in self._model_digests:
            self._model_digests[id(model)] = model, hashlib.sha256(model.to_bytes()).hexdigest()
        data, labels = self._data_digests(samples)
        whole = journaled(setting | {"target": target_of(model, setting)})
        try:
            return {
                "model": self._model_digests[id(model)][1],
                "calibration": calibration and calibration.digest,
                "data": data,
                "labels": labels,
                "requant": version.__version__,
                "float_isa": isa_in_use(),
                "metric": self._metric(),
                "settings": {name: describe(value) for name, value in whole.items()},
                **more,
            }
        except IndescribableError as error:
            if not self._has_warned:
                warn(f"{error}, so the rows that depend on it are not journaled")
            self._has_warned = True
            return None


def target_of(model: Model, setting: Mapping[str, Any]) -> Any:
    """Return the setting's target, or else the default of the format that it quantizes to."""
    if (target := setting.get("target")) is not None:
        return target
    try:
        return resolve_target(None, Model(model.subgraphs, format=setting.get("format") or model.format))
    except (TypeError, ValueError):  # an unknown format, as the row's error says
        return None

"""Checks the arguments of `sweep`, `sensitivity` and `tune`, and gives each model its data."""

import os
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from requant._model import Model, load
from requant._model.tflite_metadata import usage_of
from requant._quantize.calibration import Calibration
from requant._runtime.entry import Entry
from requant._sweep.samples import Reading, Samples, read_samples


@dataclass(frozen=True, eq=False)
class Workload:
    """A float model, and all that is needed to quantize and judge it."""

    model: Model
    calibration: Calibration | None
    samples: Samples


def open_workload(
    source: Any, calibration: Any, data: Any, labels: Any, preprocess: Any, reading: Reading
) -> Workload:
    """Check the arguments and read the data."""
    model = load(source)
    calibration = _calibration_of(model, calibration)
    return Workload(model, calibration, read_samples(model, data, labels, preprocess, reading))


def open_workloads(
    sources: Any, calibrations: Any, data: Any, labels: Any, preprocess: Any, reading: Reading
) -> dict[Hashable, Workload]:
    """Return a workload for each model of a mapping or sequence. Models that read data alike share it."""
    named = dict(sources if isinstance(sources, Mapping) else zip(_names(sources), sources, strict=True))
    if not named:
        raise ValueError("there are no models to sweep")
    if isinstance(calibrations, list | tuple) and len(calibrations) == len(named):
        calibrations = dict(zip(named, calibrations, strict=True))
    if not _is_by_model(calibrations, named):
        raise ValueError(f"each of the models {list(named)} needs its calibration, in a list or by name")
    models = {name: load(source) for name, source in named.items()}
    checked = {name: _calibration_of(model, calibrations[name]) for name, model in models.items()}

    workloads, read = {}, dict[Hashable, Samples]()
    for name, model in models.items():
        own = [given[name] if _is_by_model(given, named) else given for given in (data, labels, preprocess)]
        way = _way_of_reading(Entry(model, reading.signature)), usage_of(model), *map(id, own)
        if way not in read:
            if read and isinstance(data, Iterator):
                raise ValueError("the models read the data differently, but an iterator runs only once")
            read[way] = read_samples(model, own[0], own[1], own[2], reading)
        workloads[name] = Workload(model, checked[name], read[way])
    return workloads


def _names(sources: Any) -> list[Hashable]:
    """Name files by their stems where those tell them apart, and otherwise by position."""
    stems: list[Hashable] = [Path(source).stem for source in sources if isinstance(source, str | os.PathLike)]
    return stems if len(set(stems)) == len(sources) else list(range(len(sources)))


def _is_by_model(given: object, models: Mapping[Hashable, object]) -> bool:
    return isinstance(given, Mapping) and given.keys() == models.keys()


def _way_of_reading(entry: Entry) -> Hashable:
    forms = tuple((x.type, x.shape, x.shape_signature, x.quantization) for x in entry.inputs)
    return forms, frozenset(
        [*entry.input_names.items(), *entry.output_names.items()] if len(forms) > 1 else ()
    )


def _calibration_of(model: Model, given: Any) -> Calibration | None:
    if given is None:  # which serves where only weights are quantized
        return None
    calibration = Calibration.load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(calibration, Calibration):
        raise TypeError(f"calibration must come from rq.calibrate, not be a {type(given).__name__}")
    calibration._source(model)  # refuses another model
    return calibration

"""Migrates the reports and accuracies that release 0.1.0 pickled. Only this file knows their layout.

`_base/released_paths.py` leads the old class names here. Once unpickling has given one of these stand-ins its
state, it turns into today's class, through that class's constructor.
"""

import re
from typing import Any

from requant._compare.report import Report
from requant._compare.statistics import Statistics
from requant._compare.subset import Subset
from requant._data import Batch
from requant._evaluate.accuracy import Accuracy
from requant._evaluate.metrics import as_metric
from requant._evaluate.runner import InputRoute, Runner
from requant._interpreter import instance_of


class ReleasedPart:
    """The bare attributes of a `Side`, `Statistics` or `Subset`, which only a report held."""


class ReleasedAccuracy:
    """It had no title or format: both followed from the metric's name."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        name = state["metric"]
        if re.fullmatch(r"top[1-9][0-9]{0,8}", name):
            metric = as_metric(name)
            _become(self, Accuracy(**state, title=metric.title, format=metric.format))
        else:
            _become(self, Accuracy(**state, title=name))


class ReleasedReport(Report):
    """It had its findings worked out, and no metric."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        reference, candidate = map(_runner, state["_sides"])
        report = Report(
            runners=(reference, candidate),
            pairing=state["_pairing"],
            statistics={index: Statistics(**vars(part)) for index, part in state["_statistics"].items()},
            samples=state["_samples"],
            subset=_subset(state["_subset"]),
            metric=None,
            accuracy=state["accuracy"],
        )
        vars(report).update({name: value for name, value in state.items() if not name.startswith("_")})
        _become(self, report)


def _runner(side: Any) -> Runner:
    routes = tuple(InputRoute(*route) for route in side.inputs)
    return Runner(instance_of(side.interpreter), input_routes=routes, output_order=side.outputs)


def _subset(released: Any) -> Subset:
    subset = Subset()
    for _, index, inputs, label in sorted(released._heap, key=lambda sample: sample[1]):
        subset.offer(Batch(index, tuple(x[None] for x in inputs), None if label is None else label[None]))
    return subset


def _become(stand_in: object, value: object) -> None:
    """Unpickling has already handed out `stand_in`, so it is changed in place."""
    vars(stand_in).update(vars(value))
    stand_in.__class__ = type(value)

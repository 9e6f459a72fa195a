"""`sensitivity`: what the rounding of each tensor costs, alone and among the others."""

import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from requant._base.progress import with_progress
from requant._evaluate.metrics import MetricLike, as_metric
from requant._model import Graph, Model, ModelSource
from requant._quantize.calibration import Calibration
from requant._quantize.probe import round_only
from requant._quantize.quantize import quantize
from requant._quantize.quantizer import Quantizer
from requant._quantize.selectors import select
from requant._sweep.baseline import Baseline
from requant._sweep.grid import QUANTIZE_DEFAULTS, require_known
from requant._sweep.result import Result, failure
from requant._sweep.samples import Reading
from requant._sweep.workers import workers_of
from requant._sweep.workloads import open_workload
from requant._targets.registry import Target, resolve_target, target_name

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("sqnr_db", "accuracy", "drop", "agreement")
_BIAS_TYPES = ("int32", "int64")


def sensitivity(
    float_model: ModelSource,
    calibration: Any,
    data: Any,
    labels: Any = None,
    *,
    tensors: Iterable[Any] | None = None,
    metric: MetricLike = "top1",
    target: Target | None = None,
    executor: Any = None,
    threads: int | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    signature: str | None = None,
    stream: bool | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Return a row for each activation and weight tensor that `quantize` rounds, the most harmful first.

    After tensor, name, kind, node and op, the columns give sqnr_db, accuracy, drop and agreement twice:

    - ``only_...`` for the float model with this tensor alone rounded, which shows where harm is done;
    - ``except_...`` for the model that ``overrides={tensor: "float"}`` gives, which shows what cures it.
      That lifts the tensor's producer and readers together; except_size_bytes is the price.

    ``attrs["quantized"]`` has the figures with nothing lifted. The data is run twice for each tensor, so for
    a large model pass few samples, or choose `tensors` by index, name or glob. `options` go to `quantize`,
    and the other arguments are as for `sweep`.
    """
    import pandas as pd

    require_known(options, QUANTIZE_DEFAULTS, TypeError)
    workers = workers_of(executor)
    scorer = as_metric(metric)
    workload = open_workload(
        float_model, calibration, data, labels, preprocess, Reading(scorer, signature, stream)
    )
    quantized = quantize(workload.model, workload.calibration, **options)
    chosen = rounded_tensors(workload.model, quantized)
    if tensors is not None:
        chosen = _selected(workload.model, chosen, tensors)
    baseline = Baseline(workload.model, workload.samples, scorer, threads)
    whole = baseline.measure(quantized, target, threads).result()

    probe = TensorProbe(baseline, workload.calibration, options, target, workers.threads(threads))
    items = [(direction, index) for index in chosen for direction in ("only", "except")]
    results = {}
    with closing(workers.run(TensorProbe.run, probe, items)) as finished:
        for position, outcome in with_progress(finished, len(items), "sensitivity", "model", lambda _: 1):
            results[items[position]] = failure(outcome) if isinstance(outcome, BaseException) else outcome

    figures = [f"{direction}_{figure}" for direction in ("only", "except") for figure in _FIGURES]
    table = pd.DataFrame(
        [
            (*place, *_figures(results["only", place[0]], results["except", place[0]]))
            for place in _places(workload.model, quantized, chosen)
        ],
        columns=["tensor", "name", "kind", "node", "op", *figures, "except_size_bytes", "error"],
    ).astype({"node": "Int64", "except_size_bytes": "Int64"})
    table = table.sort_values("only_sqnr_db", kind="stable", ignore_index=True)
    table.attrs["target"] = target_name(resolve_target(target, quantized))
    table.attrs["quantized"] = {figure: getattr(whole, figure) for figure in (*_FIGURES, "size_bytes")}
    return table


@dataclass(frozen=True, eq=False)
class TensorProbe:
    """Measures variants of one quantized model that differ in a single tensor."""

    baseline: Baseline
    calibration: Calibration
    options: Mapping[str, Any]
    target: Target | None
    threads: int | None

    def run(self, item: tuple[str, int]) -> Result:
        """Measure the model with "only" this tensor rounded, or with all "except" it."""
        direction, index = item
        given = self.baseline.model, self.calibration
        if direction == "only":
            quantizer = Quantizer(*given)
            plan = quantizer.plan(**self.options)
            make = functools.partial(round_only, plan, quantizer.round_weights(plan), [index])
            return self.baseline.attempt(make, None, self.threads)
        options = {**self.options, "overrides": overriding(self.options.get("overrides"), {index: "float"})}
        return self.baseline.attempt(
            functools.partial(quantize, *given, **options), self.target, self.threads
        )


def overriding(*layers: Mapping[Any, str] | None) -> dict[Any, str]:
    """Join overrides so that later ones win, which takes moving a repeated key to the end."""
    joined: dict[Any, str] = {}
    for layer in filter(None, layers):
        joined = {key: value for key, value in joined.items() if key not in layer} | dict(layer)
    return joined


def rounded_tensors(float_model: Model, quantized: Model) -> list[int]:
    """Return the float tensors that `quantized` holds as codes. A bias follows its layer, and is left out."""
    return [
        before.index
        for before, after in zip(float_model.dequantized().tensors, quantized.tensors, strict=False)
        if before.dtype.kind == "f" and after.dtype.kind in "iu" and after.type not in _BIAS_TYPES
    ]


def _selected(model: Model, rounded: list[int], selectors: Any) -> list[int]:
    chosen = set()
    for selector in (
        selectors if isinstance(selectors, Iterable) and not isinstance(selectors, str) else [selectors]
    ):
        indices, nodes = select(model, selector)
        found = {*indices, *(index for node in nodes for index in model.nodes[node].outputs)}
        if found.isdisjoint(rounded):
            raise ValueError(f"{selector!r} matches no activation or weights that would be quantized")
        chosen |= found
    return [index for index in rounded if index in chosen]


def _places(model: Model, quantized: Model, indices: list[int]) -> Iterable[tuple[Any, ...]]:
    """Yield each tensor's index, name and kind, and the node that computes it or first reads the weights."""
    graph = Graph(model.subgraphs[0])
    for index in indices:
        is_constant = quantized.tensors[index].data is not None
        node = next(iter(graph.readers(index)), None) if is_constant else graph.producers.get(index)
        kind = "weights" if is_constant else "activation"
        yield index, model.tensors[index].name, kind, node and node.index, node and node.op


def _figures(only: Result, lifted: Result) -> tuple[Any, ...]:
    figures = [getattr(result, figure) for result in (only, lifted) for figure in _FIGURES]
    return *figures, lifted.size_bytes, only.error or lifted.error

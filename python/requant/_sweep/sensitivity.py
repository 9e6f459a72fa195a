"""`sensitivity`: what the rounding of each tensor costs, alone and among the others."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from requant._base.errors import TargetWarning
from requant._base.progress import with_progress
from requant._evaluate.metrics import MetricLike, as_metric
from requant._model import Graph, ModelSource, Subgraph
from requant._model.sizes import Sizes
from requant._quantize.probe import Probes
from requant._quantize.quantizer import Quantizer
from requant._quantize.selectors import select
from requant._quantize.source import SourceGraph
from requant._runtime.entry import Entry
from requant._sweep.baseline import Baseline, attempt
from requant._sweep.checkpoints import Checkpoints
from requant._sweep.grid import require_known
from requant._sweep.lifts import Lifts
from requant._sweep.result import Measurement, Result, failure
from requant._sweep.samples import Reading
from requant._sweep.tensors import first_use, rounded_tensors
from requant._sweep.workers import workers_of
from requant._sweep.workloads import open_workload
from requant._targets.registry import Target, resolve_target, target_name

if TYPE_CHECKING:
    import pandas as pd

_FIGURES = ("sqnr_db", "accuracy", "drop", "agreement")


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
      That model runs the tensor's producer and readers in float, and except_size_bytes is its size.

    ``attrs["quantized"]`` has the figures of the fully quantized model. Each tensor costs two runs from its
    node on, so for a large model pass few samples, or choose `tensors` by index, name or glob. `target` and
    `options` go to `quantize`, and the other arguments are as for `sweep`.
    """
    import pandas as pd

    require_known(options, TypeError)
    workers = workers_of(executor)
    scorer = as_metric(metric)
    workload = open_workload(
        float_model, calibration, data, labels, preprocess, Reading(scorer, signature, stream)
    )
    quantizer, options = Quantizer(workload.model, workload.calibration), options | {"target": target}
    quantized, warning = quantizer.convert(**options)
    if warning:
        warnings.warn(warning, TargetWarning, stacklevel=2)
    source = quantizer.source.graphs[Entry(workload.model, signature).index]
    chosen = rounded_tensors(source, quantized)
    if tensors is not None:
        chosen = _selected(source.given, chosen, tensors)
    baseline = Baseline(workload.model, workload.samples, scorer, threads)
    baseline.warn_if_guessing()
    whole = baseline.measure(quantized, target, threads).result()

    in_running_order = sorted(chosen, key=lambda index: first_use(source, index))
    lifted_as = _first_alike(source, in_running_order)
    lifted = list(dict.fromkeys(lifted_as.values()))
    job = _Variants(baseline, quantizer, options, source.number, lifted, workers.threads(threads))
    items = [("only", index) for index in in_running_order] + [("except", index) for index in lifted]
    results = {}
    with closing(workers.run(_Variants.run, job, items)) as finished:
        for position, outcome in with_progress(finished, len(items), "sensitivity", "model", lambda _: 1):
            results[items[position]] = failure(outcome) if isinstance(outcome, BaseException) else outcome

    figures = [f"{direction}_{figure}" for direction in ("only", "except") for figure in _FIGURES]
    table = pd.DataFrame(
        [
            (*place, *_figures(results["only", place[0]], results["except", lifted_as[place[0]]]))
            for place in _places(source, chosen)
        ],
        columns=["tensor", "name", "kind", "node", "op", *figures, "except_size_bytes", "error"],
    ).astype({"node": "Int64", "except_size_bytes": "Int64"})
    table = table.sort_values("only_sqnr_db", kind="stable", ignore_index=True)
    table.attrs.update(metric=scorer.name, higher_is_better=scorer.higher_is_better)
    table.attrs["target"] = target_name(resolve_target(target, quantized))
    table.attrs["quantized"] = {figure: getattr(whole, figure) for figure in (*_FIGURES, "size_bytes")}
    return table


@dataclass(eq=False)
class _Variants:
    """Measures the models that differ from the float or the quantized one in one tensor of a subgraph."""

    baseline: Baseline
    quantizer: Quantizer
    options: Mapping[str, Any]
    number: int
    lifted: list[int]
    threads: int | None

    def run(self, item: tuple[str, int]) -> Result:
        """Measure the model with "only" this tensor rounded, or with all "except" it."""
        direction, index = item
        return attempt(lambda: self._only(index) if direction == "only" else self._except(index))

    def _only(self, index: int) -> Measurement:
        probes, checkpoints = self._float
        return self.baseline.judge(checkpoints.outputs(probes.rounding([index])))

    def _except(self, index: int) -> Measurement:
        sizes, checkpoints = self._quantized
        model = self._lifts.lifting(index)
        return self.baseline.judge(checkpoints.outputs(model))._replace(size_bytes=sizes.of(model))

    @cached_property
    def _lifts(self) -> Lifts:
        return Lifts(self.quantizer, self.options, self.number, self.lifted)

    @cached_property
    def _float(self) -> tuple[Probes, Checkpoints]:
        probes = Probes(self._lifts.plan, self._lifts.layers, self.number)
        return probes, Checkpoints(probes.exact, self.baseline.samples, None, self.threads)

    @cached_property
    def _quantized(self) -> tuple[Sizes, Checkpoints]:
        base = self._lifts.base
        return Sizes(base), Checkpoints(base, self.baseline.samples, self.options["target"], self.threads)


def _first_alike(source: SourceGraph, indices: list[int]) -> dict[int, int]:
    """Return, for each tensor, the first whose override lifts the same nodes, as across a RESHAPE."""
    if source.number:  # there an override is by name, which may select more in other subgraphs
        return {index: index for index in indices}
    firsts: dict[frozenset[int], int] = {}
    return {i: firsts.setdefault(frozenset(node.index for node in source.holders([i])), i) for i in indices}


def _selected(graph: Subgraph, rounded: list[int], selectors: Any) -> list[int]:
    chosen = set()
    for selector in (
        selectors if isinstance(selectors, Iterable) and not isinstance(selectors, str) else [selectors]
    ):
        indices, nodes = select(graph, selector)
        found = {*indices, *(index for node in nodes for index in graph.nodes[node].outputs)}
        if found.isdisjoint(rounded):
            raise ValueError(f"{selector!r} matches no activation or weights that would be quantized")
        chosen |= found
    return [index for index in rounded if index in chosen]


def _places(source: SourceGraph, indices: list[int]) -> Iterable[tuple[Any, ...]]:
    """Yield each tensor's index, name and kind, and the node that computes it or first reads the weights."""
    graph = Graph(source.given)
    for index in indices:
        is_constant = source.is_constant(index)
        node = next(iter(graph.readers(index)), None) if is_constant else graph.producers.get(index)
        kind = "weights" if is_constant else "activation"
        yield index, graph.tensors[index].name, kind, node and node.index, node and node.op


def _figures(only: Result, lifted: Result) -> tuple[Any, ...]:
    figures = [getattr(result, figure) for result in (only, lifted) for figure in _FIGURES]
    return *figures, lifted.size_bytes, only.error or lifted.error

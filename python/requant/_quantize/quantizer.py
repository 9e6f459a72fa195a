"""`Quantizer`: takes one float model through the passes of quantization, for any number of settings."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from requant._base.wording import printable
from requant._model import Model, ModelSource, load
from requant._quantize.calibration import Calibration
from requant._quantize.emit import Emitted, emit
from requant._quantize.equalize import equalize
from requant._quantize.layer import Place, RoundedLayer
from requant._quantize.plan import GraphPlan, Plan
from requant._quantize.precision import Precision
from requant._quantize.rounding import ROUNDINGS
from requant._quantize.scales import Scales
from requant._quantize.settings import FLOAT, Settings
from requant._quantize.store import Store
from requant._quantize.values import Values

_LISTED_NODES = 8


class Conversion(NamedTuple):
    """A quantized model, and a line for each kind of operator that had to stay in float."""

    model: Model
    left_in_float: list[str]


class Quantizer:
    """Each pass is a method, which a subclass may replace alone.

    It keeps the constants that it has rounded. So a setting that differs from an earlier one in one layer
    costs only that layer, and the two models hold the same arrays for the others.
    """

    def __init__(self, float_model: ModelSource, calibration: Calibration) -> None:
        if not isinstance(calibration, Calibration):
            given = type(calibration).__name__
            raise TypeError(f"calibration must come from calibrate or Calibration.load, not be a {given}")
        self.source, self.calibration = calibration._source(load(float_model)), calibration
        self._store = Store()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source.given, self.calibration)

    def convert(self, **options: Any) -> Conversion:
        """Do what `quantize` does with these keywords, but return its warning instead of giving it."""
        plan = self.plan(**options)
        return Conversion(self.emit(plan, self.round_weights(plan)).model, _left_in_float(plan))

    def plan(self, **options: Any) -> Plan:
        """Check the keywords of `quantize`, and run the passes that come before rounding."""
        if options.get("format") is None:
            options["format"] = self.source.given.format
        settings = Settings(**options)
        values = self.prepare(settings)
        types = self.choose_types(values, settings)
        graphs = {
            number: GraphPlan(
                values[number], precision, self.choose_scales(values[number], precision), self._store
            )
            for number, precision in types.items()
        }
        return Plan(self.source, self.calibration, settings, graphs, self._store)

    def prepare(self, settings: Settings) -> Mapping[int, Values]:
        """Return the float values of each subgraph that is to be quantized, equalized if that is asked."""

        def prepared() -> dict[int, Values]:
            values = Values(self.source.graphs[0], self.calibration, settings.ranges)
            if settings.equalize:
                equalize(values, settings)
            return {0: values}

        return self._store.cached(("values", replace(settings, overrides=None, weight_bits=None)), prepared)

    def choose_types(self, values: Mapping[int, Values], settings: Settings) -> Mapping[int, Precision]:
        """Return, for each subgraph, the type of each node and the form of each layer's weights."""
        return {number: Precision(part, settings) for number, part in values.items()}

    def choose_scales(self, values: Values, precision: Precision) -> Scales:
        """Return the scales of a subgraph's activations."""
        return Scales(values, precision)

    def round_weights(self, plan: Plan) -> Mapping[Place, RoundedLayer]:
        """Return the weights and bias of each of `plan.layers`."""
        return ROUNDINGS[plan.settings.rounding](plan)

    def emit(self, plan: Plan, layers: Mapping[Place, RoundedLayer]) -> Emitted:
        """Return the model."""
        return emit(plan, layers)


def _left_in_float(plan: Plan) -> list[str]:
    source, kinds = plan.source.graphs[0], defaultdict(list)
    for index, obstacle in sorted(plan.graphs[0].precision.obstacles.items()):
        node = source.nodes[index]
        kinds[node.op, obstacle].append(str(source.given_number(node)))
    lines = []
    for (op, obstacle), numbers in kinds.items():
        more = f" and {len(numbers) - _LISTED_NODES} more" if len(numbers) > _LISTED_NODES else ""
        noun = "nodes" if len(numbers) > 1 else "node"
        nodes = f"{noun} {', '.join(numbers[:_LISTED_NODES])}{more}"
        lines.append(f"{printable(op)} ({nodes}): {obstacle}")
    for graph in plan.source.graphs[1:]:
        floats = {tensor.index for tensor in graph.tensors if tensor.type == FLOAT}
        if ops := {
            printable(node.op): None for node in graph.given.nodes if floats.intersection(node.inputs)
        }:
            lines.append(f"{', '.join(ops)} (subgraph {graph.number}): only the first subgraph is calibrated")
    return lines

"""`Quantizer`: takes one float model through the passes of quantization, for any number of settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from requant._model import Model, ModelSource, load
from requant._quantize.calibration import Calibration
from requant._quantize.choices import Choice
from requant._quantize.emit import Emitted, emit
from requant._quantize.equalize import equalize
from requant._quantize.layer import Place, RoundedLayer
from requant._quantize.lowering import lowered
from requant._quantize.overrides import Requests, requests_of
from requant._quantize.plan import GraphPlan, Plan
from requant._quantize.precision import Precision, Vetoes
from requant._quantize.report import warning_of
from requant._quantize.rounding import ROUNDINGS, round_all_to_nearest
from requant._quantize.scales import Scales
from requant._quantize.settings import CODE_TYPES, Settings
from requant._quantize.source import Source
from requant._quantize.store import Store
from requant._quantize.support import default_format
from requant._quantize.values import Values
from requant._quantize.vetting import vet
from requant._targets.registry import named_target


class Conversion(NamedTuple):
    """A quantized model, and the text of the warning that `quantize` gives of it, if any."""

    model: Model
    warning: str


class Quantizer:
    """Each pass is a method, which a subclass may replace alone.

    It keeps the constants that it has rounded. So a setting that differs from an earlier one in one layer
    costs only that layer, and the two models hold the same arrays for the others.
    """

    def __init__(self, float_model: ModelSource, calibration: Calibration | None = None) -> None:
        if calibration is not None and not isinstance(calibration, Calibration):
            given = type(calibration).__name__
            raise TypeError(f"calibration must come from calibrate or Calibration.load, not be a {given}")
        model, self.calibration = load(float_model), calibration
        self.source = Source(model) if calibration is None else calibration._source(model)
        self._store = Store()
        self._drafts: WeakKeyDictionary[Plan, Emitted] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source.given, self.calibration)

    def convert(self, **options: Any) -> Conversion:
        """Do what `quantize` does with these keywords, but return its warning instead of giving it."""
        plan = self.plan(**options)
        return Conversion(self.emit(plan, self.round_weights(plan)).model, warning_of(plan))

    def plan(self, **options: Any) -> Plan:
        """Check the keywords of `quantize`, and run the passes that come before rounding.

        Whether a target gets a node right can depend on its scales. So each plan is drafted as a model and
        vetted, and the choices that fail make way for the next best, until none does.
        """
        settings = self._settings(options)
        values = self.prepare(settings)
        requests = requests_of(self.source, settings, self.calibration is not None)
        vetoes: dict[tuple[Place, Choice], str] = {}
        while True:
            graphs = {}
            for number, part in values.items():
                precision = self.choose_types(part, settings, requests, vetoes)
                scales = self.choose_scales(part, precision)
                graphs[number] = GraphPlan(part, precision, scales, settings.format, self._store)
            plan = Plan(self.source, self.calibration, settings, graphs, self._store)
            draft = lowered(emit(plan, round_all_to_nearest(plan)), settings.runtime)
            verdict = vet(plan, draft)
            if verdict.vetoes.keys() <= vetoes.keys():
                plan.troubles.update(verdict.troubles)
                plan.rewritten.update(draft.rewritten)
                self._drafts[plan] = draft
                return plan
            vetoes |= verdict.vetoes

    def prepare(self, settings: Settings) -> Mapping[int, Values]:
        """Return the float values of each subgraph. Those of the first are equalized if that is asked."""

        def prepared() -> dict[int, Values]:
            whole = self.calibration
            parts = {number: whole.subgraph(number) for number in whole.subgraphs} if whole else {}
            values = {g.number: Values(g, parts.get(g.number), settings.ranges) for g in self.source.graphs}
            if settings.equalize:
                equalize(values[0], settings)
            return values

        scaling = (settings.activations, settings.integer_weights) if settings.equalize else None
        return self._store.cached(("values", settings.ranges, settings.format, scaling), prepared)

    def choose_types(
        self, values: Values, settings: Settings, requests: Requests, vetoes: Vetoes
    ) -> Precision:
        """Return the type of each node of a subgraph, and the form of each layer's weights."""
        return Precision(values, settings, requests, vetoes)

    def choose_scales(self, values: Values, precision: Precision) -> Scales:
        """Return the scales of a subgraph's activations."""
        return Scales(values, precision)

    def round_weights(self, plan: Plan) -> Mapping[Place, RoundedLayer]:
        """Return the weights and bias of each of `plan.layers`."""
        return ROUNDINGS[plan.settings.rounding](plan)

    def emit(self, plan: Plan, layers: Mapping[Place, RoundedLayer]) -> Emitted:
        """Return the model. With weights rounded to nearest, that is the draft which `plan` vetted."""
        nearest = round_all_to_nearest(plan)
        if plan in self._drafts and all(layers.get(place) is nearest[place] for place in nearest):
            return self._drafts[plan]
        return lowered(emit(plan, layers), plan.settings.runtime)

    def _settings(self, options: dict[str, Any]) -> Settings:
        if options.get("format") is None:
            target = options.get("target")
            options["format"] = default_format(target and named_target(target), self.source.given)
        settings = Settings(**options)
        needs = {
            f"activations={settings.activations!r}": settings.activations in CODE_TYPES,
            f"io={settings.io!r}": settings.io in CODE_TYPES,
            "equalize": settings.equalize,
            "bias_correction": settings.bias_correction,
        }
        if self.calibration is None and (needing := [option for option, need in needs.items() if need]):
            raise ValueError(
                f"{needing[0]} needs a calibration, which calibrate makes;"
                " only the weights can be quantized without one, with activations='dynamic' or 'float'"
            )
        if settings.equalize and self.calibration and 0 not in self.calibration.subgraphs:
            raise ValueError("equalize needs a calibration of the first subgraph")
        return settings

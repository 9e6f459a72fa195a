"""The models that `tune` may try: what sets one apart, and how it is quantized."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from requant._evaluate.spread import Spread
from requant._footprint.arena import Arena
from requant._model import Model
from requant._model.sizes import file_size
from requant._quantize.calibration import Calibration
from requant._quantize.kept import group_kept
from requant._quantize.layer import WeightForm
from requant._quantize.plan import Plan
from requant._quantize.quantizer import Conversion, Quantizer
from requant._quantize.settings import CODE_TYPES, DEFAULTS, Override
from requant._runtime.entry import Entry
from requant._runtime.instance import Instance
from requant._sweep.tensors import Group, is_selectable, overriding, selector_of
from requant._sweep.workloads import Workload

VARIED_OPTIONS = ("equalize", "ranges", "bias_correction", "rounding", "activations", "weights")
_GPTQ_SAMPLES = 128
_GPTQ_WEIGHTS = 6_000_000  # beyond these, each trial of it would take minutes


@dataclass(frozen=True)
class Candidate:
    """Calibration samples to drop, the varied options, weights to narrow to 4 bits, and tensors to lift.

    It `is_narrowest` if `int4s` has all the weights that the target and the budget let have 4 bits.
    """

    dropped: tuple[int, ...] = ()
    equalize: bool = DEFAULTS["equalize"]
    ranges: str = DEFAULTS["ranges"]
    bias_correction: bool = DEFAULTS["bias_correction"]
    rounding: str = DEFAULTS["rounding"]
    activations: str = DEFAULTS["activations"]
    weights: str | None = DEFAULTS["weights"]
    int4s: Group = ()
    int16s: Group = ()
    floats: Group = ()
    is_narrowest: bool = False

    @property
    def is_shrunk(self) -> bool:
        """Whether it gives up quality only to be smaller."""
        return bool(self.int4s) or self.weights == "per_tensor"


class Candidates:
    """Quantizes the model of `workload`, whose samples GPTQ may use. No candidate changes `fixed` options."""

    def __init__(self, workload: Workload, fixed: Mapping[str, Any]) -> None:
        self._workload, self.fixed = workload, fixed
        self._quantizers: dict[tuple[tuple[int, ...], bool], Quantizer] = {}
        self._conversions: dict[Candidate, Conversion] = {}
        number = Entry(workload.model, workload.samples.signature).index
        self.source = self.quantizer(Candidate()).source.graphs[number]

    def quantizer(self, candidate: Candidate) -> Quantizer:
        """Return the quantizer with a candidate's calibration. It keeps the layers that it has rounded."""
        calibration = self._workload.calibration
        is_gptq = self.fixed.get("rounding", candidate.rounding) == "gptq"
        needs_samples = is_gptq and calibration is not None and not calibration._kept
        key = candidate.dropped, needs_samples
        if key not in self._quantizers:
            calibration = calibration and calibration.without(candidate.dropped)
            calibration = self._with_samples(calibration) if calibration and needs_samples else calibration
            self._quantizers[key] = Quantizer(self._workload.model, calibration)
        return self._quantizers[key]

    def settings(self, candidate: Candidate) -> dict[str, Any]:
        """Return the arguments of `quantize` that were given, or differ from its defaults."""
        own = {name: getattr(candidate, name) for name in VARIED_OPTIONS}
        settings = {name: value for name, value in own.items() if value != DEFAULTS[name]} | dict(self.fixed)
        lifts: dict[int, Override] = dict.fromkeys(candidate.int16s, "int16")
        lifts |= dict.fromkeys(candidate.floats, "float")
        if candidate.int4s and set(candidate.int4s) == self._all_weights:
            settings["weight_bits"] = 4
        else:
            lifts |= {index: {"weight_bits": 4} for index in sorted(candidate.int4s)}
        if lifts:
            ordered = sorted(lifts, key=lambda index: lifts[index] != "int16")  # so that float wins
            named = {selector_of(self.source, index): lifts[index] for index in ordered}
            settings["overrides"] = overriding(named, self.fixed.get("overrides"))
        return settings

    def convert(self, candidate: Candidate) -> Conversion:
        """Return a candidate's model. Those of one calibration share the layers that they have in common."""
        if candidate not in self._conversions:
            self._conversions[candidate] = self.quantizer(candidate).convert(**self.settings(candidate))
        return self._conversions[candidate]

    def plan(self, candidate: Candidate, **options: Any) -> Plan:
        """Return a candidate's plan, with `options` changed."""
        return self.quantizer(candidate).plan(**self.settings(candidate) | options)

    def arena_bytes(self, candidate: Candidate) -> int:
        """Return the arena of a candidate's model."""
        return Arena(self._sketch(candidate)).size

    def size_bytes(self, candidate: Candidate) -> float:
        """Return about the size of a candidate's file, or infinity if the fixed options rule it out."""
        try:
            return file_size(self._sketch(candidate))
        except ValueError:
            return math.inf

    def weights_near(self, group: Group) -> int:
        """Count the constant values that are read by the nodes which lifting these tensors lifts."""
        source = self.source
        read = {index for node in source.holders(list(group)) for index in source.float_operands(node)}
        return sum(source.constant(index).size for index in filter(source.is_constant, read))

    def narrowable(self, candidate: Candidate) -> dict[int, int]:
        """Return the weights that the target also takes in 4 bits, each with the bytes that this saves."""
        fixed = self.fixed
        if "weight_bits" in fixed or fixed.get("activations") == "uint8" or fixed.get("weights") == "float16":
            return {}
        before = self._weights(self.plan(candidate))
        after = self._weights(self.plan(candidate, weight_bits=4))
        return {
            index: math.prod(self.source.tensors[index].shape) * (3 if wide.type == "int16" else 1) // 2
            for index, wide in before.items()
            if (narrow := after.get(index, wide)).type == "int4" != wide.type
            and narrow.is_dequantized <= wide.is_dequantized  # or the target would run it as a float layer
            and is_selectable(self.source, index)
        }

    def widenable(self, candidate: Candidate, activations: Group) -> set[int]:
        """Return those of `activations` that can be int16. Asking it of the others puts nodes in float."""
        before, after = (
            self.plan(one).graphs[self.source.number].precision.types
            for one in (candidate, replace(candidate, int16s=activations))
        )
        fallen = {node for node, type in before.items() if type != after[node] == "float32"}
        return {i for i in activations if fallen.isdisjoint(node.index for node in self.source.holders([i]))}

    def is_all_float(self, candidate: Candidate) -> bool:
        """Whether no layer is left that holds codes. That would meet any budget, and help nobody."""
        if not candidate.floats:
            return False
        precision = self.plan(candidate).graphs[self.source.number].precision
        has_codes = precision.forms if self._all_weights else set(precision.types.values()) - {"float32"}
        return not has_codes

    def permitted(self, changes: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return those changes of a candidate that leave the fixed options alone, and can be made."""
        barred = set(self.fixed)
        if self._workload.calibration is None:
            barred |= {"dropped", "equalize", "bias_correction", "rounding"}
        if sum(self.source.constant(index).size for index in self._all_weights) > _GPTQ_WEIGHTS:
            barred.add("rounding")
        if self.source.number:
            barred.add("equalize")
        return [change for change in changes if barred.isdisjoint(change)]

    @property
    def has_static_activations(self) -> bool:
        return self.fixed.get("activations", DEFAULTS["activations"]) in CODE_TYPES

    @cached_property
    def _all_weights(self) -> set[int]:
        return set(self._weights(self.plan(Candidate())))

    def _sketch(self, candidate: Candidate) -> Model:
        """Return a candidate's model with its weights rounded the quick way, which takes the same room."""
        return self.quantizer(candidate).convert(**self.settings(candidate) | {"rounding": "nearest"}).model

    def _weights(self, plan: Plan) -> dict[int, WeightForm]:
        """Return the form of each tensor of weights that `plan` rounds."""
        return {
            layer.node.inputs[layer.layout.weights]: layer.form
            for (number, _), layer in plan.layers.items()
            if number == self.source.number
        }

    def _with_samples(self, calibration: Calibration) -> Calibration:
        """GPTQ fits the samples that it sees, so most are left to measure it on."""
        samples, spread = self._workload.samples, Spread()
        for batch in samples.batches:
            spread.offer(batch, min(_GPTQ_SAMPLES, max(len(samples) // 3, 1)))
        runner = samples.runner(Instance(self._workload.model, threads=1))
        return calibration._keeping(group_kept(runner, spread.pieces()))

"""The rounding pass: the methods that `rounding=` names, each of which rounds all the layers of a plan."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from requant._model.operators import traits_of
from requant._quantize.gptq import round_by_gptq
from requant._quantize.layer import Layer, Place, RoundedLayer
from requant._quantize.nearest import round_to_nearest
from requant._quantize.plan import Plan

Rounding: TypeAlias = Callable[[Plan], dict[Place, RoundedLayer]]


def round_all_to_nearest(plan: Plan) -> dict[Place, RoundedLayer]:
    """Round each layer alone. One that an earlier plan had is not rounded again."""
    may_clip, corrects_bias = plan.settings.ranges == "mse", plan.settings.bias_correction

    def rounded(number: int, layer: Layer) -> RoundedLayer:
        values, x = plan.graphs[number].values, layer.node.inputs[layer.layout.input]
        has_means = values.calibration is not None and not values.source.is_constant(x)
        means = (
            values.channels(x).mean if corrects_bias and has_means and traits_of(layer.node).layout else None
        )
        weights, bias = round_to_nearest(layer, may_clip or bool(layer.form.block_size), means)
        return RoundedLayer(plan.store.shared(weights), bias)

    return {
        place: plan.store.cached(
            ("nearest", layer, may_clip, corrects_bias), partial(rounded, place[0], layer)
        )
        for place, layer in plan.layers.items()
    }


ROUNDINGS: Mapping[str, Rounding] = {
    "nearest": round_all_to_nearest,
    "gptq": lambda plan: round_by_gptq(plan, round_all_to_nearest(plan)),
}

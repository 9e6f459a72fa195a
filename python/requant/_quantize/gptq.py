"""`rounding="gptq"`: rounds the layers in running order, each for what the rounded ones before it produce.

The float model and the quantized one run in `lockstep` on a calibration's kept samples. The `moments` of a
layer's inputs give its output error as an `objective`, which `scale_search` lowers.
"""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeAlias

from requant._base.errors import TargetWarning, warn
from requant._base.progress import with_progress
from requant._base.wording import counted, listing
from requant._quantize.calls import independent_calls
from requant._quantize.emit import emit
from requant._quantize.kept import KeptSamples
from requant._quantize.layer import Place, RoundedLayer
from requant._quantize.lockstep import Lockstep, float_model
from requant._quantize.moments import Moments
from requant._quantize.plan import Plan
from requant._quantize.scale_search import round_for_output
from requant._quantize.unfold import can_unfold

# The weights of one output channel. Memory grows with their square, and time with their cube. With no more
# than this, no codes can overflow the part of an accumulator that `Layer.legal_scales` leaves to rounding.
MAX_COLUMNS = 8192
_FEWEST_CALLS = 8
_LISTED_NODES = 8

# The layers that have the same weights. They must get the same codes, for those to be stored once.
Users: TypeAlias = tuple[Place, ...]


def round_by_gptq(plan: Plan, nearest: Mapping[Place, RoundedLayer]) -> dict[Place, RoundedLayer]:
    """Return the layers of `plan`. Those that the method cannot improve stay as they are in `nearest`."""
    if plan.calibration is None or not plan.calibration._kept:
        raise ValueError(
            "rounding='gptq' runs the model on samples, and needs a calibration that has kept some,"
            " as from calibrate(model, data, keep=128)"
        )
    with warnings.catch_warnings(action="ignore", category=TargetWarning):  # they are for whoever runs it
        rounding = _Rounding(plan, nearest, plan.calibration._kept)
        has_helped = rounding.run()
    if not has_helped:
        warn("rounding='gptq' rounds all weights to nearest, which does better on the kept samples")
        return dict(nearest)
    if (count := sum(group.samples.size for group in plan.calibration._kept)) < _FEWEST_CALLS:
        samples = counted(count, "kept sample")
        warn(f"rounding='gptq' has only {samples}, and may do worse than nearest on others")
    for reason, places in rounding.skipped.items():
        nodes = listing([_node_name(plan, place) for place in places], _LISTED_NODES)
        warn(f"rounding='gptq' rounds the weights of {nodes} to nearest: {reason}")
    return rounding.layers


class _Rounding:
    """One pass over a plan. `layers` starts as `nearest`, and `skipped` says why any stayed so."""

    def __init__(
        self, plan: Plan, nearest: Mapping[Place, RoundedLayer], samples: Sequence[KeptSamples]
    ) -> None:
        self._plan, self._nearest, self._float = plan, nearest, float_model(plan)
        self._calls = {
            number: independent_calls(self._float.model, kept)
            for number in plan.graphs
            if (kept := [group for group in samples if group.subgraph == number])
        }
        self.layers = dict(nearest)
        self.skipped: dict[str, list[Place]] = defaultdict(list)

    def run(self) -> bool:
        """Round the layers. Return whether the outputs on the kept samples are as good as with `nearest`."""
        in_turn, recurring = _by_turn([users for users in self._all_users() if self._can_round(users)])
        self._round_recurring(recurring)
        lockstep = Lockstep(self._plan, emit(self._plan, self.layers), self._calls)
        for users in with_progress(in_turn, len(in_turn), "gptq", "layer", lambda _: 1):
            moments = Moments()
            for place in users:
                lockstep.observe(place, moments)
            self._round(users, moments)
            for place in users:
                lockstep.install(place, self.layers[place])
        return lockstep.is_as_close_as(emit(self._plan, self._nearest))

    def _all_users(self) -> list[Users]:
        users: dict[Hashable, list[Place]] = defaultdict(list)
        for place in self._plan.layers:
            weights = self._nearest[place].weights  # equal codes are one array
            users[id(weights.data), weights.quantization].append(place)
        return [tuple(places) for places in users.values()]

    def _can_round(self, users: Users) -> bool:
        layers = [self._plan.layers[place] for place in users]
        # In a table that is looked up, no weight can make up for another's error.
        if not any(can_unfold(layer) and layer.form.type != "float16" for layer in layers):
            return False
        if len(set(map(self._kind, users))) > 1:
            reason = "layers of different kinds share them"
        elif any(number not in self._calls for number, _ in users):
            reason = "the calibration has kept no samples for a subgraph that reads them"
        elif layers[0].rows.shape[1] > MAX_COLUMNS:
            reason = f"an output channel has more than the limit of {MAX_COLUMNS}"
        else:
            return True
        self.skipped[reason] += users
        return False

    def _kind(self, place: Place) -> Hashable:
        """Return what layers must agree in to pool their moments. An input's depth decides the groups."""
        layer = self._plan.layers[place]
        x = self._plan.source.graphs[place[0]].tensors[layer.node.inputs[layer.layout.input]]
        depth = x.shape[-1:] if layer.weights.ndim == 4 else ()
        return layer.node.op, layer.layout, can_unfold(layer), layer.code_limits, depth

    def _round_recurring(self, recurring: Sequence[Users]) -> None:
        """Round weights on which their own later inputs depend, as in an unrolled loop, for float inputs."""
        lockstep = Lockstep(self._plan, self._float, self._calls)
        moments: dict[Users, Moments] = defaultdict(Moments)
        users_of = {place: users for users in recurring for place in users}
        for place, users in sorted(users_of.items()):
            lockstep.observe(place, moments[users])
            if place == max(users):
                self._round(users, moments.pop(users))

    def _round(self, users: Users, moments: Moments) -> None:
        if not moments.are_usable():
            self.skipped["the input is constant, empty or infinite"] += users
            return
        layers = [self._plan.layers[place] for place in users]
        # No layer gains a bias, which would enlarge the model.
        has_bias = all(self._nearest[p].bias or self._plan.layers[p].bias is not None for p in users)
        rounded = round_for_output(layers, moments, has_bias)
        for place, layer in zip(users, rounded, strict=True):
            self.layers[place] = layer._replace(weights=self._plan.store.shared(layer.weights))


def _by_turn(all_users: Sequence[Users]) -> tuple[list[Users], list[Users]]:
    """Split off the weights whose users cannot all be reached by running each subgraph forwards only."""
    in_turn: list[Users] = []
    recurring: list[Users] = []
    reached: dict[int, int] = {}
    for users in all_users:
        if len(dict(users)) == len(users) and all(index > reached.get(n, -1) for n, index in users):
            in_turn.append(users)
            reached.update(users)
        else:
            recurring.append(users)
    return in_turn, recurring


def _node_name(plan: Plan, place: Place) -> str:
    name = f"node {plan.source.graphs[place[0]].given_number(plan.layers[place].node)}"
    return f"{name} of subgraph {place[0]}" if place[0] else name

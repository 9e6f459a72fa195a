"""Graph matching: finds which tensors and nodes of two versions of a network correspond.

A pair of values spreads: forwards to nodes of one kind that read the same pairs, and backwards to the nodes
that made it. Whenever that stalls, the next kind of evidence starts it again: signatures, weights, the sizes
and uses of inputs and outputs, and names. Names come late because converters number them by position, so that
equal names can mean different tensors.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from requant._compare.outline import Outline, Unit, constant_operators
from requant._model import Graph, Model, Tensor

Item = TypeVar("Item")

_SKETCH_SIZE = 256
_FEWEST_WEIGHTS = 32  # that say whether two layers are related
_SAME_WEIGHTS = 0.1  # the distance of two sketches: about 1 if they are independent
_LIKE_WEIGHTS = 0.9  # the fraction of weights that two graphs must agree on, if their nodes do not
_RELATED_SIGNS = 0.625  # the fraction of weights with the same sign: 1/2 if they are independent


@dataclass(frozen=True)
class Pairing:
    """Maps the candidate's `tensors` and `nodes` to the reference's, by index.

    `inputs` has, for each input of the reference, the position of the candidate's. `outputs` has the
    positions in the reference and the candidate of each output that they share, in the reference's order.
    If only the inputs and outputs pair, `obstacle` says why.
    """

    reference: Outline
    candidate: Outline
    tensors: Mapping[int, int]
    nodes: Mapping[int, int]
    inputs: tuple[int, ...]
    outputs: tuple[tuple[int, int], ...]
    obstacle: str | None = None

    @property
    def missing_outputs(self) -> dict[int, str]:
        """The names of the reference's outputs that the candidate lacks, by position."""
        paired = dict(self.outputs)
        return {at: tensor.name for at, tensor in enumerate(self.reference.model.outputs) if at not in paired}

    def constants(self, node: int, position: int) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Return the real values of a constant input of a candidate node: the reference's, then its own."""
        if node not in self.nodes:
            return None
        theirs = self.reference.constant(self.reference.model.nodes[self.nodes[node]], position)
        ours = self.candidate.constant(self.candidate.model.nodes[node], position)
        if theirs is None or ours is None:
            return None
        expected, actual = self.reference.real_constant(theirs), self.candidate.real_constant(ours)
        return (expected, actual) if expected.shape == actual.shape else None


def pair(reference: Model, candidate: Model) -> Pairing:
    """Pair two versions of one network, if only at their ends. Raises `ValueError` if they are not that."""
    # Where only one model has computed its constants ahead, as a converter does, look at both that way.
    fold = constant_operators(reference) != constant_operators(candidate)
    return _Matcher(Outline(reference, fold=fold), Outline(candidate, fold=fold)).pairing()


def pair_ends(
    theirs: Outline,
    ours: Outline,
    inputs: Iterable[int],
    outputs: Iterable[tuple[int, int]],
    obstacle: str = "the reference has no graph",
) -> Pairing:
    """Return the pairing of nothing but these `Pairing.inputs` and `Pairing.outputs`."""
    inputs, outputs, a, b = tuple(inputs), tuple(outputs), theirs.model, ours.model
    tensors = {b.inputs[position].index: a.inputs[at].index for at, position in enumerate(inputs)}
    tensors |= {b.outputs[position].index: a.outputs[at].index for at, position in outputs}
    return Pairing(theirs, ours, tensors, {}, inputs, outputs, obstacle)


def pair_with_twin(twin: Model, candidate: Model) -> Pairing:
    """Pair a model with itself or with its dequantized twin, whose tensors have the same indices."""
    theirs, ours = Outline(twin), Outline(candidate)
    producers = {node.outputs: node.index for node in twin.nodes}
    return Pairing(
        theirs,
        ours,
        {index: index for value in ours.computed for index in ours.tensors_of[value]},
        {
            unit.node.index: producers[unit.node.outputs]
            for unit in ours.units
            if unit.node.outputs in producers
        },
        tuple(range(len(ours.inputs))),
        tuple((position, position) for position in range(len(ours.outputs))),
    )


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> dict[Hashable, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _kind(outline: Outline, unit: Unit) -> Hashable:
    return unit.node.op, tuple(map(outline.size, unit.outputs))


def _size(outline: Outline, value: int) -> list[int]:
    return [outline.size(value)]


def _real_constant(outline: Outline, unit: Unit) -> Tensor | None:
    """Return a unit's weights or other operand, but not a shape or an index."""
    index = outline.largest_constant(unit.node)
    tensor = None if index is None else outline.model.tensors[index]
    return tensor if tensor is not None and (tensor.dtype.kind == "f" or tensor.dtype.itemsize < 4) else None


def _layers(outline: Outline) -> list[Unit]:
    """Return the units that have enough weights to be recognized by."""
    constants = ((unit, _real_constant(outline, unit)) for unit in outline.units)
    return [u for u, t in constants if t is not None and _are_weights(t)]


def _are_weights(tensor: Tensor) -> bool:
    return len(tensor.shape) > 1 and math.prod(tensor.shape) >= _FEWEST_WEIGHTS


def _have_like_weights(a: Model, b: Model) -> bool:
    """Converters transpose, split and join weights, but leave most of their sizes, or else their total."""
    theirs, ours = (
        Counter(
            t.data.size for g in model.subgraphs for t in g.tensors if t.data is not None and _are_weights(t)
        )
        for model in (a, b)
    )
    fewer, more = sorted(sum(sizes.elements()) for sizes in (theirs, ours))
    return sum((theirs & ours).elements()) >= _LIKE_WEIGHTS * fewer or fewer >= _LIKE_WEIGHTS * more


def _sketch(outline: Outline, unit: Unit) -> NDArray[np.float64]:
    """Return a sample of a unit's constants: its weights if it has any, else all of them."""
    sketch = np.zeros(_SKETCH_SIZE)
    largest = outline.largest_constant(unit.node)
    if largest is None:
        return sketch
    if outline.size(largest) >= _SKETCH_SIZE:
        return np.nan_to_num(_subsample(outline.real_constant(largest).ravel()))
    found = (outline.constant(unit.node, position) for position in range(len(unit.node.inputs)))
    values = np.concatenate([outline.real_constant(index).ravel() for index in found if index is not None])
    sketch[: values.size] = values[:_SKETCH_SIZE]
    return np.nan_to_num(sketch)


def _subsample(values: NDArray[Any]) -> NDArray[np.float64]:
    return values[np.linspace(0, values.size - 1, _SKETCH_SIZE, dtype=np.intp)].astype(np.float64)


class _Matcher:
    """`_links` and `_matches` lead from the candidate's values and units to the reference's."""

    def __init__(self, theirs: Outline, ours: Outline) -> None:
        self._theirs, self._ours = theirs, ours
        self._links: dict[int, int] = {}
        self._matches: dict[Unit, Unit] = {}
        self._taken: set[int | Unit] = set()
        self._forwards: deque[int] = deque()
        self._backwards: deque[int] = deque()
        self._sketch = cache(_sketch)
        self._by_operands = _grouped(theirs.units, lambda unit: self._key(theirs, unit, unit.inputs))

    def pairing(self) -> Pairing:
        theirs, ours = self._theirs, self._ours
        self._match_siblings(unit for unit in ours.units if not unit.inputs)
        for values in self._by_signature():
            self._link(*values)
        self._spread()
        for evidence in (self._by_size, self._by_weights, self._by_role, self._by_name, self._by_symmetry):
            for values in evidence():
                self._link(*values)
                self._spread()

        our_inputs = {self._links.get(value): position for position, value in enumerate(ours.inputs)}
        our_outputs = {self._links.get(value): position for position, value in enumerate(ours.outputs)}
        outputs = [
            (at, our_outputs[value]) for at, value in enumerate(theirs.outputs) if value in our_outputs
        ]
        self._check_weights()
        if set(our_inputs) != set(theirs.inputs) or len(ours.inputs) != len(theirs.inputs):
            return self._by_ends("their inputs lead to different nodes")
        if not outputs:
            return self._by_ends("their outputs come from different nodes")
        if obstacle := self._shortfall():
            return self._by_ends(obstacle)
        nodes = {unit.node.index: match.node.index for unit, match in self._matches.items()}
        inputs = tuple(our_inputs[value] for value in theirs.inputs)
        return Pairing(theirs, ours, self._tensors(), nodes, inputs, tuple(outputs))

    def _tensors(self) -> dict[int, int]:
        before_activation = {
            unit.before_activation: match.before_activation
            for unit, match in self._matches.items()
            if unit.before_activation is not None and match.before_activation is not None
        }
        # Training saw what FAKE_QUANT leaves of a value, so that is what the candidate should hold.
        trained, known = (Graph(outline.model.subgraphs[0]) for outline in (self._theirs, self._ours))
        fakes = () if any(known.nodes_of({"FAKE_QUANT"})) else trained.nodes_of({"FAKE_QUANT"})
        rounded = {self._theirs.value_of[index]: index for node in fakes for index in node.outputs}
        tensors = {}
        for ours, theirs in (self._links | before_activation).items():
            named = {self._theirs.model.tensors[i].name: i for i in reversed(self._theirs.tensors_of[theirs])}
            for index in self._ours.tensors_of[ours]:
                tensors[index] = rounded.get(theirs, named.get(self._ours.model.tensors[index].name, theirs))
        return tensors

    def _unrelated(self, reason: str) -> ValueError:
        return ValueError(
            f"the models are unrelated, not two versions of one network: {reason}. "
            f"The reference is {self._theirs.model!r} and the candidate {self._ours.model!r}"
        )

    def _shortfall(self) -> str | None:
        """Say what is missing, if too little has paired up for a comparison by layer."""
        fewest = min(len(self._ours.units), len(self._theirs.units))
        if 2 * len(self._matches) < fewest:
            return f"only {len(self._matches)} of {fewest} nodes pair up"
        layers = _layers(self._ours)
        paired = sum(unit in self._matches for unit in layers)
        return f"only {paired} of {len(layers)} layers pair up" if 2 * paired < len(layers) else None

    def _check_weights(self) -> None:
        related = judged = 0
        for unit in filter(self._matches.__contains__, _layers(self._ours)):
            # Rounding, pruning and rescaling channels all keep the signs.
            signs = np.sign(self._sketch(self._ours, unit) * self._sketch(self._theirs, self._matches[unit]))
            if np.count_nonzero(signs) >= _FEWEST_WEIGHTS:
                judged += 1
                related += bool(np.count_nonzero(signs > 0) > _RELATED_SIGNS * np.count_nonzero(signs))
        if 2 * related < judged and not self._shortfall():
            raise self._unrelated(f"{judged - related} of {judged} layers have other weights altogether")

    def _by_ends(self, obstacle: str) -> Pairing:
        """Pair the inputs and outputs alone, if the sizes of the weights show that the models are kin."""
        theirs, ours = self._theirs, self._ours
        inputs = self._paired_ends(theirs.inputs, ours.inputs)
        outputs = self._paired_ends(theirs.outputs, ours.outputs)
        if not len(inputs) == len(theirs.inputs) == len(ours.inputs):
            raise self._unrelated("their inputs do not correspond")
        if not outputs:
            raise self._unrelated("their outputs do not correspond")
        if not _have_like_weights(theirs.model, ours.model):
            raise self._unrelated(f"{obstacle}, and their weights differ in size")
        return pair_ends(theirs, ours, (position for _, position in inputs), outputs, obstacle)

    def _paired_ends(self, theirs: Sequence[int], ours: Sequence[int]) -> list[tuple[int, int]]:
        """Return the positions of those that are linked, and then of those of one size, in their order."""
        found = {
            theirs.index(self._links[v]): at for at, v in enumerate(ours) if self._links.get(v) in theirs
        }
        for position, value in enumerate(theirs):
            size = self._theirs.size(value)
            free = [
                at for at, v in enumerate(ours) if at not in found.values() and self._ours.size(v) == size
            ]
            if free:
                found.setdefault(position, free[0])
        return sorted(found.items())

    # Spreading.

    def _link(self, ours: int, theirs: int) -> None:
        is_free = ours not in self._links and theirs not in self._taken
        if is_free and self._ours.size(ours) == self._theirs.size(theirs):
            self._links[ours] = theirs
            self._taken.add(theirs)
            self._forwards.append(ours)
            self._backwards.append(ours)

    def _match(self, ours: Unit, theirs: Unit) -> None:
        self._matches[ours] = theirs
        self._taken.add(theirs)
        for values in zip(ours.outputs, theirs.outputs, strict=True):
            self._link(*values)

    def _spread(self) -> None:
        while self._forwards or self._backwards:
            if self._forwards:
                self._match_siblings(self._ours.readers[self._forwards.popleft()])
            else:
                self._match_producers(self._backwards.popleft())

    @staticmethod
    def _key(outline: Outline, unit: Unit, operands: Sequence[int]) -> Hashable:
        return _kind(outline, unit), tuple(sorted(operands) if unit.commutes else operands)

    def _match_siblings(self, units: Iterable[Unit]) -> None:
        ready = (u for u in units if u not in self._matches and all(v in self._links for v in u.inputs))
        groups = _grouped(ready, lambda u: self._key(self._ours, u, [self._links[v] for v in u.inputs]))
        for key, ours in groups.items():
            theirs = [unit for unit in self._by_operands.get(key, ()) if unit not in self._taken]
            if len(ours) == len(theirs) == 1:
                self._match(ours[0], theirs[0])
            else:
                for unit, match in self._best_matches(ours, theirs, np.inf):
                    self._match(unit, match)

    def _match_producers(self, value: int) -> None:
        ours, theirs = self._ours.producer.get(value), self._theirs.producer.get(self._links[value])
        if ours is None or theirs is None:
            return
        is_free = ours not in self._matches and theirs not in self._taken
        if is_free and _kind(self._ours, ours) == _kind(self._theirs, theirs):
            self._match(ours, theirs)
        if self._matches.get(ours) is not theirs or len(ours.inputs) != len(theirs.inputs):
            return
        our_open = [value for value in ours.inputs if value not in self._links]
        their_open = [value for value in theirs.inputs if value not in self._taken]
        if not ours.commutes:
            for values in zip(ours.inputs, theirs.inputs, strict=True):
                self._link(*values)
        elif len(our_open) == len(their_open) == 1:
            self._link(our_open[0], their_open[0])

    def _best_matches(
        self, ours: list[Unit], theirs: list[Unit], limit: float
    ) -> Iterator[tuple[Unit, Unit]]:
        """Yield pairs of units: by the distance of their constants, and then by `_tiebreakers`."""
        if not ours or not theirs:
            return
        a = np.array([self._sketch(self._ours, unit) for unit in ours])
        b = np.array([self._sketch(self._theirs, unit) for unit in theirs])
        powers = np.add.outer((a * a).sum(axis=1), (b * b).sum(axis=1))
        costs = (powers - 2 * a @ b.T) / np.maximum(powers, np.finfo(float).tiny)
        codes: dict[Hashable, int] = {}
        our_marks = np.array(
            [[codes.setdefault(t, len(codes)) for t in _tiebreakers(self._ours, u)] for u in ours]
        )
        their_marks = np.array(
            [[codes.setdefault(t, len(codes)) for t in _tiebreakers(self._theirs, u)] for u in theirs]
        )
        for column, penalty in enumerate((1e-2, 1e-9, 1e-10)):
            costs += penalty * np.not_equal.outer(our_marks[:, column], their_marks[:, column])
        for row in np.argsort(costs.min(axis=1), kind="stable"):
            best = costs[row].argmin()
            if costs[row, best] < limit:
                costs[:, best] = np.inf
                yield ours[row], theirs[best]

    # Evidence. Each yields pairs of values, the candidate's first.

    def _by_signature(self) -> Iterator[tuple[int, int]]:
        ours, theirs = (
            {
                (role, name): outline.value_of[index]
                for signature in outline.model.signatures
                if signature.subgraph == 0
                for role, ends in enumerate((signature.inputs, signature.outputs))
                for name, index in ends.items()
            }
            for outline in (self._ours, self._theirs)
        )
        yield from ((value, theirs[key]) for key, value in ours.items() if key in theirs)

    def _by_size(self) -> Iterator[tuple[int, int]]:
        return self._unique_matches(self._ours.inputs, self._theirs.inputs, _size)

    def _by_role(self) -> Iterator[tuple[int, int]]:
        ours, theirs = self._ours, self._theirs
        yield from self._unique_matches(
            ours.inputs, theirs.inputs, lambda outline, value: [outline.fates[value]]
        )
        yield from self._unique_matches(ours.outputs, theirs.outputs, _size)
        yield from self._by_size()

    def _by_weights(self) -> Iterator[tuple[int, int]]:
        def waiting(outline: Outline, done: Container[object]) -> dict[Hashable, list[Unit]]:
            units = (u for u in outline.units if u not in done and _real_constant(outline, u) is not None)
            return _grouped(units, lambda unit: _kind(outline, unit))

        theirs = waiting(self._theirs, self._taken)
        for kind, units in waiting(self._ours, self._matches).items():
            for unit, match in self._best_matches(units, theirs.get(kind, []), _SAME_WEIGHTS):
                yield from zip(unit.outputs, match.outputs, strict=True)

    def _by_name(self) -> Iterator[tuple[int, int]]:
        yield from self._unique_matches(
            sorted(self._ours.computed), sorted(self._theirs.computed), Outline.names
        )

    def _by_symmetry(self) -> Iterator[tuple[int, int]]:
        """Inputs that nothing else tells apart, such as the two of an ADD, keep their order."""
        for value in self._ours.inputs:
            yield from ((value, other) for other in self._theirs.inputs)

    def _unique_matches(
        self, ours: Iterable[int], theirs: Iterable[int], marks: Callable[[Outline, int], Iterable[Hashable]]
    ) -> Iterator[tuple[int, int]]:
        """Yield the unlinked values that share a mark which no other has."""
        bearers: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (outline, values, done) in enumerate(
            ((self._ours, ours, self._links), (self._theirs, theirs, self._taken))
        ):
            for value in values:
                for mark in () if value in done else marks(outline, value):
                    bearers[mark][side].append(value)
        yield from ((a[0], b[0]) for a, b in bearers.values() if len(a) == len(b) == 1)


def _tiebreakers(outline: Outline, unit: Unit) -> tuple[Hashable, Hashable, Hashable]:
    """Return what else tells siblings apart, weightiest first: options, uses and name."""
    options = {**unit.node.options, "fused_activation_function": None}
    fates = tuple(outline.fates[value] for value in unit.outputs)
    return repr(options), fates, tuple(outline.model.tensors[value].name for value in unit.outputs)

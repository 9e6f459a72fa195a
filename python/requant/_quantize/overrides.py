"""Turns the settings and their `overrides` into a request for each node."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

from requant._model import Node
from requant._quantize.choices import Request, candidates, departure, weight_layout
from requant._quantize.layer import Place
from requant._quantize.selectors import names_a_place, select
from requant._quantize.settings import CODE_TYPES, DYNAMIC, FLOAT, OPTIONS, Override, Settings, parse_type
from requant._quantize.source import Source, SourceGraph

Requests: TypeAlias = Mapping[Place, Request]
_Selection: TypeAlias = list[tuple[SourceGraph, Node]]


def requests_of(source: Source, settings: Settings, is_calibrated: bool) -> Requests:
    """Return what is asked of every node. Where two overrides set the same thing, the later one counts."""
    base = Request(settings.activations, settings.weights, settings.weight_bits)
    requests: defaultdict[Place, Request] = defaultdict(lambda: base)
    for selector, override in (settings.overrides or {}).items():
        changes = _parse(override)
        computing, layers = _selected(source, selector)
        if type := changes.pop("activations", None):
            if not computing:
                raise ValueError(f"override {selector!r} matches nothing that would be quantized")
            if type in CODE_TYPES and not is_calibrated:
                raise ValueError(
                    f"override {selector!r} asks for {type} activations, which need a calibration"
                )
            if not changes:
                _expect_no_mistaken_bits(selector, type, computing, requests)
            for graph, node in computing:
                place = graph.number, node.index
                requests[place] = requests[place]._replace(activations=type, is_insisted=True)
        if changes:
            for graph, node in layers:
                requests[graph.number, node.index] = requests[graph.number, node.index]._replace(**changes)
            _expect_effect(selector, changes, layers, requests, settings)
    return requests


def _parse(override: Override) -> dict[str, Any]:
    """Return the fields of `Request` that an override sets."""
    if not isinstance(override, Mapping):
        return {"activations": override if override == DYNAMIC else parse_type("override", override)}
    settable = ("activations", "weights", "weight_bits")
    if not override or not set(override) <= set(settable):
        raise ValueError(f"an override may set {', '.join(settable)}; it cannot be {dict(override)!r}")
    for name, value in override.items():
        OPTIONS[name].expect(name, value)
    return dict(override)


def _selected(source: Source, selector: Any) -> tuple[_Selection, _Selection]:
    """Return the nodes whose type a selector stands for, and the layers whose weights it stands for."""
    computing: _Selection = []
    layers: _Selection = []
    is_matched = False
    for graph in source.graphs[:1] if names_a_place(selector) else source.graphs:
        tensors, numbers = select(graph.given, selector)
        is_matched |= bool(tensors or numbers)
        named = [node for node in graph.nodes if graph.given_number(node) in numbers] if numbers else []
        computing += [(graph, node) for node in named if graph.float_operands(node)]
        computing += [(graph, node) for node in graph.holders(tensors)]
        for index in tensors:  # weights stand for the layers that read them, and a result for its layer
            named += (
                graph.readers(index)
                if graph.is_constant(index)
                else filter(None, [graph.producers.get(index)])
            )
        layers += [(graph, node) for node in named if weight_layout(graph, node)]
    if not is_matched:
        raise ValueError(
            f"override {selector!r} matches nothing; give a tensor's index or name, a glob over names,"
            " an operator such as 'SOFTMAX', or 'node:12'"
        )
    return computing, layers


def _expect_no_mistaken_bits(selector: Any, type: str, nodes: _Selection, requests: Requests) -> None:
    """Raise if an override gives 4-bit layers the type that they have. It was meant for their weights."""
    before = [(weight_layout(graph, node), requests[graph.number, node.index]) for graph, node in nodes]
    if any(one.is_insisted for _, one in before):  # by an earlier override, which this one only overlaps
        return
    if all(layout and (one.activations, one.weight_bits) == (type, 4) for layout, one in before):
        raise ValueError(
            f"override {selector!r} can change nothing: its layers compute in {type} already;"
            " for 8-bit weights give {'weight_bits': 8}"
        )


def _expect_effect(
    selector: Any, changes: Mapping[str, Any], layers: _Selection, requests: Requests, settings: Settings
) -> None:
    """Raise unless one of `layers` can have the weights that `changes` ask for."""
    if not layers:
        raise ValueError(
            f"override {selector!r} can change nothing: it matches no layer with constant weights"
        )
    for graph, node in layers:
        request = requests[graph.number, node.index]
        asked = Request(FLOAT, changes.get("weights"), changes.get("weight_bits"))
        if any(
            form and not departure(node, asked, form)
            for _, form in candidates(graph, node, request, settings)
        ):
            return
    raise ValueError(
        f"override {selector!r} can change nothing: with the activations that they have, none of its layers"
        f" takes {dict(changes)!r} on {settings.runtime}"
    )

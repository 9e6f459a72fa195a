"""Words what a plan does otherwise than was asked, for the warning of `quantize`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from requant._base.wording import listing, printable
from requant._quantize.layer import Place
from requant._quantize.plan import Plan
from requant._quantize.settings import CODE_TYPES

_LISTED_NODES = 8
_OUTLIERS = "has outliers"
_SLOW_INT16 = (
    "LiteRT is slow in int16 on a CPU, for which target='xnnpack' makes these layers dynamic instead"
)


def warning_of(plan: Plan) -> str:
    """Return the text of the warning, which is empty if all is as asked."""
    precisions = {number: graph.precision for number, graph in plan.graphs.items()}
    obstacles = {(n, index): text for n, one in precisions.items() for index, text in one.obstacles.items()}
    departures = {(n, index): text for n, one in precisions.items() for index, text in one.departures.items()}
    runtime = plan.settings.runtime
    widened, dynamic = {}, {}
    for number, one in precisions.items():
        for index in one.widened:
            if one.types[index] == "int16":
                widened[number, index] = _OUTLIERS
            elif index in one.forms:
                dynamic[number, index] = _OUTLIERS
            else:
                obstacles.setdefault((number, index), _OUTLIERS)
    # Those who name no target mostly run LiteRT's default kernels.
    advice = [_SLOW_INT16] if widened and runtime == "litert" else []
    sections = {
        "these operators stay in float:": _by_kind(plan, obstacles),
        "these operators compute in int16:": [*_by_kind(plan, widened), *advice],
        "these layers quantize their inputs as they run:": _by_kind(plan, dynamic),
        f"these layers get the nearest weights that they take on {runtime}:": _by_kind(plan, departures),
        "no sample ran these subgraphs, so their activations stay in float:": _uncalibrated(plan),
        f"{runtime} lacks these operators, so they are written as others:": _by_kind(plan, plan.rewritten),
        f"{runtime} refuses these or gets them wrong, even in float:": _by_kind(plan, plan.troubles),
    }
    listed = ((heading, list(lines)) for heading, lines in sections.items())
    return "\n".join("\n  ".join([heading, *lines]) for heading, lines in listed if lines)


def _by_kind(plan: Plan, remarks: Mapping[Place, str]) -> Iterator[str]:
    kinds = defaultdict(list)
    for (number, index), remark in sorted(remarks.items()):
        graph = plan.source.graphs[number]
        kinds[number, graph.nodes[index].op, remark].append(str(graph.given_number(graph.nodes[index])))
    for (number, op, remark), nodes in kinds.items():
        noun, where = "nodes" if len(nodes) > 1 else "node", f" of subgraph {number}" if number else ""
        yield printable(f"{op} ({noun} {listing(nodes, _LISTED_NODES)}{where}): {remark}")


def _uncalibrated(plan: Plan) -> Iterator[str]:
    if plan.settings.activations not in CODE_TYPES:
        return
    keys = {signature.subgraph: signature.key for signature in plan.source.given.signatures}
    for number, graph in plan.graphs.items():
        if graph.values.calibration is None and graph.precision.forms:
            advice = f"; calibrate with signature={keys[number]!r} too" if number in keys else ""
            yield printable(f"subgraph {number}: only its weights are quantized{advice}")

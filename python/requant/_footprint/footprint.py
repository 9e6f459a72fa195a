"""`footprint` and its result."""

from collections.abc import Iterator
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

from requant._base import presentation
from requant._base.wording import listing, printable
from requant._footprint.arena import OFFLINE_PLAN, Arena, offline_offsets, tensor_bytes
from requant._footprint.macs import count_macs
from requant._footprint.resolver import method_of, resolver_code
from requant._footprint.scratch import scratch_sizes
from requant._model import Graph, Model, ModelSource, Node, load
from requant._model.bounds import check_bounds
from requant._model.dtypes import PACKED_BITS
from requant._model.sizes import file_size
from requant._targets.diagnostics import survey
from requant._targets.registry import Target, is_micro, named_target, target_name

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PLANNER = "tflm"


class NodeCost(NamedTuple):
    """One node in `Footprint.nodes`."""

    node: int
    op: str
    flash_bytes: int
    macs: int
    live_bytes: int
    scratch_bytes: int
    name: str | None


class Footprint(presentation.ShownAsHtml):
    """The result of `footprint`.

    `flash_bytes` is the length of the model as `Model.save` writes it, without the runtime's code.
    `arena_bytes` is the part of TFLite Micro's arena that holds activations and scratch, which that runtime
    calls the head. `macs` counts the multiply-adds of one call. `peak_node` is the index of the node with the
    most live memory, or None without nodes. `operators` names those that the resolver needs.
    """

    def __init__(self, model: Model, target: str) -> None:
        self._model, self.target = model, target
        check_bounds(model.subgraphs, model.signatures)
        self.flash_bytes = file_size(model)
        arena, graphs = Arena(model), [Graph(subgraph) for subgraph in model.subgraphs]
        graph = graphs[0]
        figures = zip(
            graph.nodes, _constant_bytes(graph), count_macs(graphs), arena.live_bytes(), strict=True
        )
        self._rows = [
            NodeCost(
                node.index,
                node.op,
                flash,
                macs,
                live,
                sum(scratch_sizes(graph, node)),
                _output_name(graph, node),
            )
            for node, flash, macs, live in figures
        ]
        self.arena_bytes = arena.size
        self.macs = sum(row.macs for row in self._rows)
        self.peak_node = max(self._rows, key=lambda row: row.live_bytes).node if self._rows else None
        self.operators = tuple(sorted({node.op for graph in graphs for node in graph.nodes}))

    @property
    def nodes(self) -> "pd.DataFrame":
        """A table of node, op, flash_bytes, macs, live_bytes, scratch_bytes and the output's name.

        `flash_bytes` counts the constants that the node is the first to read. `live_bytes` is all that the
        arena holds while the node runs, scratch included. Gaps between buffers can make the arena larger.
        """
        import pandas as pd

        table = pd.DataFrame(self._rows, columns=list(NodeCost._fields))
        table.attrs["target"] = self.target
        return table

    @property
    def resolver(self) -> str:
        """C++ that declares a `MicroMutableOpResolver` and adds `operators` to it."""
        return resolver_code(self.operators)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say what the figures leave out, and whether the runtime would refuse the model."""
        return tuple(map(printable, _notes(self._model, self.target, self.operators)))

    def plot(self) -> "Figure":
        """Return a matplotlib figure of the live memory at each node."""
        return presentation.presenter().plot_memory(self)

    def _peak(self) -> str:
        if self.peak_node is None:
            return ""
        row = self._rows[self.peak_node]
        return f"{row.live_bytes:,} live at node {row.node} ({printable(row.op)})"

    def __repr__(self) -> str:
        peak = f", with a peak of {self._peak()}" if self._rows else ""
        figures = (
            f"Flash: {self.flash_bytes:,} bytes. Multiply-adds: {self.macs:,}.",
            f"Arena: {self.arena_bytes:,} bytes{peak}.",
        )
        return "\n".join([*(fill(line, width=100) for line in (*figures, *self.notes)), "", self.resolver])


def footprint(model: ModelSource, target: Target = _PLANNER) -> Footprint:
    """Return what `model` costs on a microcontroller: flash, arena and multiply-adds, in all and by node.

    The arena is planned as TFLite Micro plans it with its reference kernels, from the shapes in the file.
    Nothing is run. `target` decides only what the result's `notes` say. Raises `ModelError` for a model that
    cannot be saved, or whose subgraphs call each other in a circle.

    >>> cost = footprint(rq.samples.digits().int8_model)
    >>> cost.arena_bytes >= cost.nodes.live_bytes[cost.peak_node].item()
    True
    """
    return Footprint(load(model), target_name(named_target(target)))


def _output_name(graph: Graph, node: Node) -> str | None:
    output = graph.output(node)
    return output.name if output else None


def _constant_bytes(graph: Graph) -> Iterator[int]:
    counted = set()  # tensors that share a buffer in the file share their array
    for node in graph.nodes:
        total = 0
        for tensor in graph.at(node.inputs):
            stored = tensor.storage.raw if tensor.storage else tensor.data
            if stored is not None and id(stored) not in counted:
                counted.add(id(stored))
                packed = -(-tensor_bytes(tensor) * PACKED_BITS.get(tensor.type, 8) // 8)
                total += stored.nbytes if tensor.storage else packed
        yield total


def _notes(model: Model, target: str, operators: tuple[str, ...]) -> Iterator[str]:
    state = sum(tensor_bytes(t) for subgraph in model.subgraphs for t in subgraph.tensors if t.is_variable)
    kept = f"{state:,} bytes of state" if state else "any state"
    yield (
        "The arena figure leaves out the persistent buffers, which hold the runtime's records of tensors and "
        f"nodes, per-channel multipliers and {kept}, and the scratch of vendor kernels such as CMSIS-NN's "
        "and ESP-NN's. Leave room, and read the total from arena_used_bytes() on the board."
    )
    if not is_micro(target):
        yield f"The arena is TFLite Micro's. The runtime of {target} plans its memory in another way."
    if OFFLINE_PLAN in model.metadata and offline_offsets(model) is None:
        yield "The file's offline memory plan does not fit its tensors, so TFLite Micro refuses the model."
    runtime = target if is_micro(target) else _PLANNER
    if lacking := [op for op in operators if method_of(op) is None]:
        yield f"TFLite Micro has no kernel for {listing(lacking, 5)}."
    elif stops := [one.text for one in survey(model, runtime) if one.stops_the_target]:
        yield f"TFLite Micro cannot run this model as it is: {stops[0].removesuffix('.')}."
    handles = (node for subgraph in model.subgraphs for node in subgraph.nodes if node.op == "VAR_HANDLE")
    if variables := {(node.options.get("container"), node.options.get("shared_name")) for node in handles}:
        yield (
            "The model keeps state in resource variables, so the interpreter's constructor needs "
            f"MicroResourceVariables::Create(allocator, {len(variables)})."
        )
    if "WHILE" in operators:
        yield "The multiply-adds count one round of each loop."
    if (entries := {signature.subgraph for signature in model.signatures}) - {0}:
        yield f"The multiply-adds and the nodes are those of the first of {len(entries | {0})} entry points."

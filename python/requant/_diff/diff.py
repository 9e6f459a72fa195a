"""`diff`: finds the first node at which a device's tensor dump departs from a target, and why."""

import math
import numbers
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._base.errors import DeviceError, ModelError, TargetWarning
from requant._base.wording import listing, mention
from requant._diff.dump import Dump, DumpSource, Values, read_dump
from requant._diff.explanations import first_scale_only
from requant._diff.gap import ROUNDING, Gap, gap_in
from requant._diff.replayer import ReplayedNode, Replayer, keeps_state
from requant._diff.result import Diff, Difference, NodeRow
from requant._diff.reuse import reused_memory
from requant._model import Model, ModelSource, Node, Tensor, load
from requant._model.codes import per_tensor, to_codes
from requant._model.entry_points import with_first
from requant._runtime.entry import Entry
from requant._targets.backend import Backend
from requant._targets.registry import TARGETS, Target, resolve_target, target_name

_DEQUANTIZE_TOLERANCE = 1e-6  # it is one multiplication, and one int16 code must show
_FIRST_CALL = "Dump the first call after the device starts, when the state is the initial one."


def diff(
    model: ModelSource,
    x: Any,
    dump: DumpSource,
    *,
    target: Target | None = None,
    tolerance: float = 1e-4,
    signature: str | None = None,
) -> Diff:
    """Replay each node on the inputs that it had on a device, and report the first whose output differs.

    `x` is the model's input, as `Interpreter.invoke` takes it; floats for a quantized input are real values.
    `dump` holds any of the device's tensors from that call, which started from the model's initial state. It
    is a mapping from index or name to an array, a `QArray` or bytes; an .npz file; a text log with lines
    such as "tensor 22: -89, -128" or "tensor 22: crc32 0x1c291ca3"; or a folder of raw, .npy or text files
    named by index or name. Where it lacks a tensor, the target's own value stands in.

    Integers must be equal. Floats may differ by `tolerance` times the tensor's greatest magnitude. With a
    `signature`, the call was to that entry point, and nodes and tensors are those of its subgraph.

    Raises `ValueError` or `TypeError` for an entry that is ambiguous or does not fit its tensor, and for a
    dump that lets no node be compared.
    """
    model = load(model)
    subgraph = Entry(model, signature).index
    model = with_first(model, subgraph)
    target = resolve_target(target, model)
    name = target_name(target)
    if not isinstance(tolerance, numbers.Real):
        raise TypeError(f"tolerance must be a number, not {type(tolerance).__name__}")
    if not 0 <= tolerance < math.inf:
        raise ValueError(f"tolerance must be finite and not negative, not {tolerance}")
    inputs = bind_inputs(model, x)
    replayer = Replayer(model, inputs, target)
    given = dict(zip(model.subgraphs[0].inputs, inputs, strict=True))
    device = read_dump(dump, model, replayer.whole | given)
    for index in replayer.unwritten(device.values):
        del device.values[index]
        device = device._replace(ignored=(*device.ignored, str(index)))

    with warnings.catch_warnings(action="ignore", category=TargetWarning):  # the whole run has given them
        replay = list(replayer.replay(device))
        gaps = [_node_gap(replayed, device, tolerance) for replayed in replay]
        first = _different_operand(model, given, device, tolerance)
        state = _different_state(model, replay, device)
        if not any(gaps) and not state and not (first and first.differing is None):
            raise ValueError(_nothing_to_compare(replay, device))
        differing = [node for node, gap in enumerate(gaps) if gap and gap.differing]
        matches = list(_other_targets(model, inputs, device, name, tolerance)) if differing else []

    compared = {node for node, gap in enumerate(gaps) if gap}
    # A target gives the whole dump only if it also gives the checksums that a differing one left unjudged.
    exact = {index for index in device.checksums if model.tensors[index].dtype.kind not in "fc"}
    compared |= {node.index for node in model.nodes if not exact.isdisjoint(node.outputs)}
    whole = tuple(dict.fromkeys(other for other, same in matches if same >= compared))
    matches.sort(key=lambda match: -len(match[1]))
    explainers = {node: tuple(dict.fromkeys(t for t, same in matches if node in same)) for node in differing}
    rows = [
        _row(model, replayed, gap, device, explainers.get(replayed.node.index, ()))
        for replayed, gap in zip(replay, gaps, strict=True)
    ]
    if first is None and differing and (gap := gaps[differing[0]]):
        node = model.nodes[differing[0]]
        first = _different_result(model, node, gap, device, name, explainers[node.index], whole)
        first = first_scale_only(model, replay[node.index], device.values, target, first) or first
    if first := first or state:
        first = reused_memory(model, gaps, replayer.whole, device, tolerance, first) or first
        first = replace(first, subgraph=subgraph)
    return Diff(model, name, device, replay, rows, first, whole)


def bind_inputs(model: Model, x: Any) -> tuple[NDArray[Any], ...]:
    """Return one call's inputs in the model's own dtypes. Floats for a quantized input are real values."""
    entry = Entry(model)
    values = list(entry.spread(x))
    for position, (value, tensor) in enumerate(zip(values, entry.inputs, strict=False)):
        quantization = per_tensor(tensor)
        is_real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
        if is_real and quantization and quantization.scale > 0:
            if not np.isfinite(value).all():
                raise ValueError(f"input {tensor.name!r} holds NaN or infinity")
            values[position] = to_codes(value, tensor)
    return tuple(np.array(value, value.dtype.newbyteorder("=")) for value in entry.bind(tuple(values)))


def _node_gap(replayed: ReplayedNode, device: Dump, tolerance: float) -> Gap | None:
    """Return the gap of the first dumped output that differs, or else of the first; None if there is none."""
    if replayed.obstacle:
        return None
    if replayed.node.op == "DEQUANTIZE":
        tolerance = min(tolerance, _DEQUANTIZE_TOLERANCE)
    gaps = (gap_in(device, index, own, tolerance) for index, own in replayed.outputs.items())
    return max(filter(None, gaps), key=lambda gap: gap.differing > 0, default=None)


def _other_targets(
    model: Model, inputs: Sequence[NDArray[Any]], device: Dump, name: str, tolerance: float
) -> Iterator[tuple[str, set[int]]]:
    """Yield other targets, each with the nodes at which it gives the device's values.

    LiteRT's default kernels come first, since of several that fit they are the likeliest.
    """
    for other in sorted(TARGETS, key=lambda other: not other.startswith("xnnpack")):
        if other == name:
            continue
        # A target that cannot run the model did not make the dump.
        with suppress(ModelError, DeviceError):
            for replayer in _replayers(model, inputs, resolve_target(other, model)):
                gaps = [_node_gap(replayed, device, tolerance) for replayed in replayer.replay(device)]
                yield other, {node for node, gap in enumerate(gaps) if gap and not gap.differing}


def _replayers(model: Model, inputs: Sequence[NDArray[Any]], target: Target) -> Iterator[Replayer]:
    """Yield a replayer for each way in which a device may have run `target`.

    A backend is tried with its defaults, and with lone nodes offloaded too. Where it offloads nothing, it
    would only repeat its CPU target.
    """
    if not isinstance(target, Backend):
        yield Replayer(model, inputs, target)
        return
    placements = []
    for settings in (target, target._for_single_node()):
        replayer = Replayer(model, inputs, settings)
        offloads_nothing = replayer.offloaded is not None and not any(replayer.offloaded)
        if not offloads_nothing and replayer.offloaded not in placements:
            placements.append(replayer.offloaded)
            yield replayer


def _row(
    model: Model, replayed: ReplayedNode, gap: Gap | None, device: Dump, explained_by: tuple[str, ...]
) -> NodeRow:
    node = replayed.node
    tensor = gap.tensor if gap else next(iter(node.outputs), None)
    name = None if tensor is None else model.tensors[tensor].name
    notes = [replayed.obstacle] if replayed.obstacle else list(_assumptions(model, node, device))
    if gap is None:
        status = "skipped" if replayed.obstacle else "not dumped"
        return NodeRow(node.index, node.op, tensor, name, status, None, None, None, (), "; ".join(notes))
    figures = gap.known_count, gap.size, gap.largest
    status = "differs" if gap.differing else "same"
    return NodeRow(node.index, node.op, tensor, name, status, *figures, explained_by, "; ".join(notes))


def _assumptions(model: Model, node: Node, device: Dump) -> Iterator[str]:
    operands = [model.tensors[index] for index in dict.fromkeys(node.inputs) if index >= 0]
    if any(tensor.is_variable for tensor in operands):
        yield "its state is taken to be the initial one"
    for tensor in operands:
        is_computed = tensor.data is None and not tensor.is_variable
        if is_computed and not device.has(tensor.index) and tensor.index not in model.subgraphs[0].inputs:
            yield f"input {tensor.index} is not in the dump, so the target's own stood in"


def _different_operand(model: Model, given: Values, device: Dump, tolerance: float) -> Difference | None:
    """An input or a constant that differs comes before any node."""
    constants = {tensor.index: tensor.data for tensor in model.tensors if tensor.data is not None}
    for cause, source, remedy, expected in (
        ("different-input", "x", "Check the device's preprocessing, and that x is the same sample.", given),
        ("different-constant", "the model", "Check that the device runs this very file.", constants),
    ):
        for index in sorted(expected):
            if (gap := gap_in(device, index, expected[index], tolerance)) and gap.differing:
                message = f"In {_describe(model.tensors[index], gap, source)}"
                return _difference(cause, message, remedy, gap)
    return None


def _different_state(model: Model, replay: Iterable[ReplayedNode], device: Dump) -> Difference | None:
    """Later nodes can be replayed on a state's values, but its checksum leaves them all unjudged."""
    for replayed in filter(lambda replayed: keeps_state(model, replayed.node), replay):
        for index in sorted(replayed.outputs.keys() & device.checksums.keys()):
            if (gap := gap_in(device, index, replayed.outputs[index], 0)) and gap.differing:
                node, what = replayed.node, _describe(model.tensors[index], gap, "the first call")
                message = f"Node {node.index} ({node.op}), {what} Nodes that read it cannot be judged."
                found = _difference("different-state", message, _FIRST_CALL, gap, node.index)
                return replace(found, severity="warning")
    return None


def _different_result(
    model: Model,
    node: Node,
    gap: Gap,
    device: Dump,
    target: str,
    explained_by: tuple[str, ...],
    whole: tuple[str, ...],
) -> Difference:
    message = f"Node {node.index} ({node.op}), {_describe(model.tensors[gap.tensor], gap, target)}"
    if whole:
        message += f" The arithmetic of {_either(whole)} gives the whole dump."
        choice = ", or whichever of the others it runs" if len(whole) > 1 else ""
        remedy = f"Use target={whole[0]!r} for this device{choice}."
    elif explained_by:
        message += f" The arithmetic of {_either(explained_by)} gives this node, but not the whole dump."
        remedy = f"Diff again with target={explained_by[0]!r}, to see what still differs."
    elif gap.known_count is None:
        message += " No other target gives that checksum."
        remedy = f"Print the values of tensor {gap.tensor} and diff again, to see how far they are off."
    else:
        message += " No other target gives these values."
        remedy = "Save the node, and debug the device's kernel on it."
    may_be_rounding = gap.known_count is None and model.tensors[gap.tensor].dtype.kind in "fc"
    if may_be_rounding:
        message += " It holds floats, so that may be rounding alone, which a checksum cannot tell."
    unseen = [] if whole else _unseen_ancestors(model, node, device)
    if unseen:
        span = (
            f"node {min(unseen)}" if len(unseen) == 1 else f"{len(unseen)} nodes, from node {min(unseen)} on"
        )
        message += f" The cause may lie earlier: the dump lacks the outputs of {span}."
        remedy = "Dump the tensors before this node too, and diff again."
    if not explained_by:
        suspects = [node, *(model.nodes[index] for index in unseen)]
        is_gross = gap.known_count is None or (gap.largest > ROUNDING and 2 * gap.differing > gap.size)
        inputs = {index for index in model.subgraphs[0].inputs if not device.has(index)}
        if any(keeps_state(model, suspect) for suspect in suspects):
            message += " It depends on state, which is taken to be the initial one."
            remedy = f"{_FIRST_CALL} If this was that call: {remedy}"
        elif is_gross and any(inputs.intersection(suspect.inputs) for suspect in suspects):
            other = "" if gap.known_count else ", or use another checksum than zlib's CRC-32"
            message += f" The dump lacks the model's input, so the device may have run another sample{other}."
    cause = "target-rounding" if explained_by else "different-result"
    found = _difference(cause, message, remedy, gap, node=node.index, explained_by=explained_by)
    return replace(found, severity="warning") if may_be_rounding else found


def _unseen_ancestors(model: Model, node: Node, device: Dump) -> list[int]:
    """Return the nodes whose results reach `node` without passing through a dumped tensor."""
    wanted, unseen = {index for index in node.inputs if not device.has(index)}, []
    for earlier in reversed(model.nodes[: node.index]):
        if not wanted.isdisjoint(earlier.outputs):
            unseen.append(earlier.index)
            wanted.update(index for index in earlier.inputs if not device.has(index))
    return unseen


def _difference(
    cause: str,
    message: str,
    remedy: str,
    gap: Gap,
    node: int | None = None,
    explained_by: tuple[str, ...] = (),
) -> Difference:
    return Difference(
        cause,
        message,
        remedy,
        gap.tensor,
        gap.channel,
        node,
        (gap.tensor,),
        differing=gap.known_count,
        size=gap.size,
        max_difference=gap.largest,
        explained_by=explained_by,
        severity="warning" if explained_by else "error",
    )


def _describe(tensor: Tensor, gap: Gap, source: str) -> str:
    if gap.known_count is None:
        return f"{mention(tensor)}: its checksum differs from {source}'s."
    is_quantized = tensor.quantization is not None and tensor.dtype.kind in "iu"
    unit = (" code" if gap.largest == 1 else " codes") if is_quantized else ""
    channel = "" if gap.channel is None else f", in channel {gap.channel}"
    return (
        f"{mention(tensor)}: {gap.differing} of {gap.size} values differ from {source}'s, by at "
        f"most {gap.largest:g}{unit}{channel}."
    )


def _either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _nothing_to_compare(replay: Iterable[ReplayedNode], device: Dump) -> str:
    for replayed in replay:
        node = replayed.node
        if any(map(device.has, node.outputs)):
            return f"no node can be compared; node {node.index} cannot be replayed: {replayed.obstacle}"
    ignored = device.ignored
    passed_over = f"; these name no tensor that can be compared: {listing(ignored, 5)}" if ignored else ""
    return f"the dump holds the output of no node{passed_over}"

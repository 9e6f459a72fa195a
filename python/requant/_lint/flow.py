"""Rules for how quantization passes from one tensor to the next."""

import math
from collections.abc import Iterator

from requant._lint.scope import CODES, Codes, Fault, Scope, codes_of
from requant._model import Node, Tensor

_MOVE_FIRST_INPUT = """RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE STRIDED_SLICE SPLIT_V UNPACK GATHER
    GATHER_ND TILE BROADCAST_TO REVERSE_V2 REVERSE_SEQUENCE MIRROR_PAD SPACE_TO_DEPTH DEPTH_TO_SPACE
    SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
    REDUCE_MAX REDUCE_MIN TOPK_V2"""

# The operators that copy, choose or average codes without rescaling, and the inputs that they take them from.
MOVES = {
    **dict.fromkeys(_MOVE_FIRST_INPUT.split(), slice(1)),
    **dict.fromkeys(("CONCATENATION", "PACK", "MAXIMUM", "MINIMUM"), slice(None)),
    **dict.fromkeys(("SPLIT", "FILL", "EMBEDDING_LOOKUP", "SCATTER_ND"), slice(1, 2)),
    **dict.fromkeys(("SELECT", "SELECT_V2"), slice(1, 3)),
    **dict.fromkeys(("PAD", "PADV2"), slice(0, 3, 2)),
    "DYNAMIC_UPDATE_SLICE": slice(2),
}

# The codes in one unit, and the zero point, by the output's type.
_PROBABILITY = {"int8": (256, -128), "uint8": (256, 0), "int16": (32768, 0)}
_SIGNED_UNIT = {"int8": (128, 0), "uint8": (128, 128), "int16": (32768, 0)}
_FIXED_OUTPUTS = {
    "SOFTMAX": _PROBABILITY,
    "LOGISTIC": _PROBABILITY,
    "TANH": _SIGNED_UNIT,
    "L2_NORMALIZATION": _SIGNED_UNIT,
    "LOG_SOFTMAX": {"int8": (16, 127), "uint8": (16, 255)},
}
_WIDENED_SOFTMAX = 65536, -32768


def misread_by(written: Codes, read: Codes) -> float:
    """Return the greatest error, in codes, of copying the codes of one tensor into another."""
    gain, shift = written.scale / read.scale, written.zero_point - read.zero_point
    return max(abs(code * gain - (code + shift)) for code in (written.low, written.high))


def changed_by_movement(scope: Scope) -> Iterator[Fault]:
    for node in scope.nodes(MOVES):
        sources = [x for x in map(codes_of, scope.at(node.inputs[MOVES[node.op]])) if x]
        results = [y for y in map(codes_of, scope.at(node.outputs)) if y]
        for x, y in [(x, y) for x in sources for y in results[:1]] + [
            (x, y) for x in sources[:1] for y in results[1:]
        ]:
            rescales = node.op == "CONCATENATION" and y.tensor.type == "uint8"
            if not rescales and 0 not in x.tensor.shape and misread_by(x, y) >= 0.5:
                yield Fault(
                    f"it has {_parameters(y)}, but the node does not rescale the codes of tensor "
                    f"{x.tensor.index}, which has {_parameters(x)}",
                    "Give both tensors the same quantization, or put a QUANTIZE between them.",
                    node,
                    y.tensor,
                )
                break


def fixed_output_ranges(scope: Scope) -> Iterator[Fault]:
    for node in scope.nodes(_FIXED_OUTPUTS):
        x, y = scope.input(node), codes_of(scope.output(node))
        if x is None or y is None or y.tensor.type not in _FIXED_OUTPUTS[node.op]:
            continue
        steps, zero_point = _FIXED_OUTPUTS[node.op][y.tensor.type]
        if node.op == "SOFTMAX" and x.type != y.tensor.type == "int16":
            steps, zero_point = _WIDENED_SOFTMAX
        # luci's SOFTMAX reads its output's scale, so it may as well reach 1 exactly.
        tolerance = 1 / 250 if (node.op, scope.runtime) == ("SOFTMAX", "luci") else 1e-3
        if y.zero_point != zero_point or not math.isclose(y.scale * steps, 1, rel_tol=tolerance):
            yield Fault(
                f"it has {_parameters(y)}, but runtimes demand or assume scale 1/{steps} and zero point "
                f"{zero_point}",
                "Give the output the operator's fixed range, and put a QUANTIZE after it to get another.",
                node,
                y.tensor,
            )


def float_islands(scope: Scope) -> Iterator[Fault]:
    """An island is the float nodes between a DEQUANTIZE of activations and a QUANTIZE."""
    nodes = list(scope.nodes())
    to_be_quantized: set[int] = set()
    for node in reversed(nodes):
        if node.op == "QUANTIZE" or not to_be_quantized.isdisjoint(node.outputs):
            to_be_quantized.update(x.index for x in scope.at(node.inputs) if _is_float(x))
    islands: list[list[Node]] = []
    island_of: dict[int, list[Node]] = {}
    for node in nodes:
        results = to_be_quantized.intersection(node.outputs)
        source = scope.input(node)
        if node.op == "DEQUANTIZE" and source and source.type in CODES and source.data is None:
            islands.append(island := [])
        elif results and (joined := [island_of[index] for index in node.inputs if index in island_of]):
            island = max(joined, key=len)
            island.append(node)
        else:
            continue
        island_of.update(dict.fromkeys(results, island))
    for island in filter(None, islands):
        ops = ", ".join(dict.fromkeys(node.op for node in island))
        size = "the node runs" if len(island) == 1 else f"{len(island)} nodes from here on ({ops}) run"
        yield Fault(
            f"{size} in float between quantized ones, which integer-only hardware cannot do",
            "Unless that is meant, use operators that have integer kernels, or quantize these too.",
            island[0],
            scope.output(island[0]),
        )


def _is_float(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f"


def _parameters(codes: Codes) -> str:
    return f"scale {codes.scale:g} and zero point {codes.zero_point}"

"""The scratch buffers that TFLite Micro's reference kernels ask of the arena, in the order that they ask."""

from collections.abc import Callable, Mapping

from requant._footprint.operands import OUTPUT, Operands
from requant._model import Graph, Node
from requant._model.dtypes import DTYPES

_WORD = 4  # an int or a float
_POINTER = 8  # as on the host that the target is held to; a board's are no larger
_LSTM_CELL_STATE = 19


def scratch_sizes(graph: Graph, node: Node) -> list[int]:
    """Return the bytes of each buffer that `node` needs while it runs. Some may be empty."""
    return _RULES[node.op](Operands(graph, node)) if node.op in _RULES else []


def _unpacked_weights(x: Operands) -> list[int]:
    return [x.count(1)] if x.type(1) == "int4" else []


def _transposed_sums(x: Operands) -> list[int]:
    if x.type(2) == "int16":
        return [8 * x.count(3) if x.type(3) == "int16" else 0, 8 * x.count(OUTPUT)]
    return [_WORD * x.count(OUTPUT)] if x.type(2) == "int8" else []


def _axes(x: Operands) -> list[int]:
    return [_WORD * len(x.shape(0)), _WORD * x.count(1)]


def _sums_and_axes(x: Operands) -> list[int]:
    return [_WORD * x.count(OUTPUT) if x.type(0) in ("int8", "int16") else 0, *_axes(x)]


def _svdf(x: Operands) -> list[int]:
    return [_WORD * x.dim(0, 0) * x.dim(1, 0), _WORD * x.count(OUTPUT) if x.type(0) == "int8" else 0]


def _lstm_gates(x: Operands) -> list[int]:
    return 4 * [x.count(_LSTM_CELL_STATE) * DTYPES[x.type(_LSTM_CELL_STATE) or "int8"].itemsize]


def _detection(x: Operands) -> list[int]:
    boxes, classes, kept = x.dim(0, 1), _option(x, "num_classes"), _option(x, "max_detections")
    words_per_box = 4, x.dim(1, 2), 1, 1, kept, kept, 1, kept, max(classes, kept), min(boxes, kept)
    return [boxes, *(_WORD * boxes * words for words in words_per_box)]


def _padded_frame(x: Operands) -> list[int]:
    """The output has a real and an imaginary part for each of length / 2 + 1 frequencies."""
    return [max(x.dim(OUTPUT, -1) - 2, 0) * DTYPES[x.type(0) or "int8"].itemsize]


def _option(x: Operands, name: str) -> int:
    value = x.node.options.get(name)
    return max(value, 0) if isinstance(value, int) else 0


_RULES: Mapping[str, Callable[[Operands], list[int]]] = {
    "ADD_N": lambda x: [_POINTER * len(x.node.inputs)],
    "CONV_2D": _unpacked_weights,
    "DEPTHWISE_CONV_2D": _unpacked_weights,
    "FULLY_CONNECTED": _unpacked_weights,
    "MEAN": _sums_and_axes,
    "MIRROR_PAD": lambda x: 2 * [_WORD * len(x.shape(0))],
    "REDUCE_ALL": _axes,
    "REDUCE_MAX": _axes,
    "REDUCE_MIN": _axes,
    "SUM": _sums_and_axes,
    "SVDF": _svdf,
    "SignalRfft": _padded_frame,
    "TFLite_Detection_PostProcess": _detection,
    "TRANSPOSE_CONV": _transposed_sums,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm_gates,
}

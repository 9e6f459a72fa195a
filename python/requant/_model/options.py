"""Operator options: their defaults, and the private encodings of the custom operators that requant runs."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from requant._base.errors import ModelError
from requant._model.formats import CIRCLE_ONLY_OPERATORS, get_format
from requant._model.frozen import FrozenMap, frozen_map

DETECTION = "TFLite_Detection_PostProcess"
TRANSPOSE_BIAS = "Convolution2DTransposeBias"

_DETECTION_TYPES = {
    "max_detections": int,
    "max_classes_per_detection": int,
    "detections_per_class": int,
    "use_regular_nms": bool,
    "nms_score_threshold": float,
    "nms_iou_threshold": float,
    "num_classes": int,
    "y_scale": float,
    "x_scale": float,
    "h_scale": float,
    "w_scale": float,
}
_CUSTOM_DEFAULTS: dict[str, dict[str, Any]] = {
    DETECTION: {name: kind() for name, kind in _DETECTION_TYPES.items()} | {"detections_per_class": 100},
    TRANSPOSE_BIAS: {"padding": "SAME", "stride_w": 0, "stride_h": 0},
}
_MAX_DETECTION_BYTES = 1 << 12
_TRANSPOSE_BIAS_LAYOUT = struct.Struct("<3i")
_TRANSPOSE_BIAS_PADDINGS = {1: "SAME", 2: "VALID"}


def complete_options(op: str, options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return `options` with defaults added, and with values as they would be read from a file."""
    table = get_format("circle" if op in CIRCLE_ONLY_OPERATORS else "tflite").options.get(op)
    defaults = table.defaults if table else _CUSTOM_DEFAULTS.get(op, {})
    if type(options) is FrozenMap and options.keys() == defaults.keys():
        return options
    return frozen_map(defaults | {name: _plain(value, defaults.get(name)) for name, value in options.items()})


def subgraph_options(options: Mapping[str, Any]) -> dict[str, int]:
    """Return those of a node's options that hold the index of a subgraph for it to call."""
    return {name: value for name, value in options.items() if name.endswith("subgraph_index")}


def _plain(value: Any, default: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(default, float) and isinstance(value, int | float):
        with np.errstate(over="ignore"):
            return float(np.float32(value))
    return tuple(value) if isinstance(value, list) else value


def decode_custom_options(op: str, raw: bytes) -> Mapping[str, Any]:
    """Return the options that `raw` holds; none for an operator whose encoding is not known."""
    if op == DETECTION:
        return complete_options(op, _decode_detection(raw))
    if op == TRANSPOSE_BIAS:
        if len(raw) < _TRANSPOSE_BIAS_LAYOUT.size:
            raise ModelError(f"its options take {_TRANSPOSE_BIAS_LAYOUT.size} bytes, not {len(raw)}")
        padding, stride_w, stride_h = _TRANSPOSE_BIAS_LAYOUT.unpack_from(raw)
        padding = _TRANSPOSE_BIAS_PADDINGS.get(padding, padding)
        return {"padding": padding, "stride_w": stride_w, "stride_h": stride_h}
    return {}


@lru_cache(maxsize=16)  # many nodes may share one vector of options
def _decode_detection(raw: bytes) -> dict[str, Any]:
    from flatbuffers import flexbuffers

    if len(raw) > _MAX_DETECTION_BYTES:
        raise ModelError(f"its options take {len(raw)} bytes; the limit is {_MAX_DETECTION_BYTES}")
    try:
        # Only scalars are fetched, by name, so nested containers cannot multiply the work.
        entries, found = flexbuffers.GetRoot(raw).AsMap, {}
        for name in _DETECTION_TYPES:
            with suppress(KeyError):
                found[name] = entries[name]
        values = {name: entry.AsFloat if entry.IsFloat else entry.AsInt for name, entry in found.items()}
        options = {name: _DETECTION_TYPES[name](value) for name, value in values.items()}
    except Exception as error:  # the library verifies nothing, and fails in many ways
        raise ModelError("its options are not a valid FlexBuffers map") from error
    for name, value in options.items():
        if isinstance(value, int) and not -(2**31) <= value < 2**31:
            raise ModelError(f"its option {name} is {value}, which does not fit int32")
    return options


def encode_custom_options(op: str, options: Mapping[str, Any]) -> bytes:
    """Return the bytes that hold a custom operator's complete `options`."""
    known = _CUSTOM_DEFAULTS.get(op, {})
    if unknown := options.keys() - known.keys():
        raise ModelError(f"{op} has no option {min(unknown)!r}; it has {', '.join(known) or 'none'}")
    if op == DETECTION:
        from flatbuffers import flexbuffers

        return bytes(
            flexbuffers.Dumps({name: kind(options[name]) for name, kind in _DETECTION_TYPES.items()})
        )
    if op == TRANSPOSE_BIAS:
        numbers = {name: number for number, name in _TRANSPOSE_BIAS_PADDINGS.items()}
        padding = numbers.get(options["padding"], options["padding"])
        try:
            return _TRANSPOSE_BIAS_LAYOUT.pack(padding, options["stride_w"], options["stride_h"])
        except struct.error:
            raise ModelError(f"{op} takes SAME or VALID padding and integer strides, not {options}") from None
    return b""

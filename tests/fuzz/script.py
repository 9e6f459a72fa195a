"""Writes models and Hexagon NN graphs as the scripts that the fuzzers in tests/c/fuzz read."""

import json
import math
import struct

import numpy as np

from requant._model.marshalling import describe
from requant._native import _core

COMPUTED, CONSTANT, VARIABLE, INPUT = range(4)
ON_HEXAGON = 1
LISTED_VALUES = 24
MAX_VALUES = 1 << 12


def number(value):
    value = int(value)
    return bytes([value + 16]) if -16 <= value < 208 else b"\xff" + struct.pack("<I", value % 2**32)


def listed(items):
    items = list(items)
    return bytes([len(items)]) + b"".join(items)


def numbers(integers):
    return listed(map(number, np.frombuffer(integers, np.int32) if isinstance(integers, bytes) else integers))


def values(array, always=False):
    """A few values are spelled out, since they may be parameters. Many are left to chance."""
    flat = np.ravel(array)
    if flat.size > LISTED_VALUES and not always:
        return listed([])
    if flat.dtype == np.float32:
        return listed(value.tobytes() for value in flat[:LISTED_VALUES])
    return numbers(flat[:LISTED_VALUES] if flat.dtype.kind not in "fc" else [])


def _tensor(description, is_input):
    _, type, shape, data, is_variable, (scales, zero_points, axis, block_size) = description
    script = bytes([_core.dtypes().index(type)]) + numbers(shape) + number(len(scales) // 4)
    if scales:
        script += number(axis) + number(block_size)
        script += values(np.frombuffer(scales, np.float32)[:3]) + values(
            np.frombuffer(zero_points, np.int32)[:3]
        )
    if is_input:
        return script + bytes([INPUT]) + values([1, 0] if type in ("int32", "int64") else [])
    if data is None:
        return script + bytes([VARIABLE if is_variable else COMPUTED])
    return script + bytes([CONSTANT]) + values(data)


def _option(name, value):
    encoders = {
        int: number,
        float: lambda real: np.float32(real).tobytes(),
        str: lambda text: text.encode() + b"\0",
        bytes: numbers,
    }
    kind = next(kind for kind, type in enumerate(encoders) if isinstance(value, type))
    return name.encode() + b"\0" + bytes([kind]) + list(encoders.values())[kind](value)


def _node(op, _is_custom, inputs, outputs, intermediates, options):
    row = [name for name, _ in _core.operators()].index(op.decode())
    wiring = b"".join(map(numbers, (inputs, outputs, intermediates)))
    return bytes([row]) + wiring + listed(_option(*option) for option in options)


def model_script(model, target):
    """Return the script of a model that requant can run, or None if it is too large to fuzz well."""
    tensors = [tensor for subgraph in model.subgraphs for tensor in subgraph.tensors]
    if len(tensors) > 40 or len(model.subgraphs) > 3 or any(math.prod(t.shape) > MAX_VALUES for t in tensors):
        return None
    on_hexagon = target == "hexagon"
    header = bytes([0 if on_hexagon else _core.targets().index(target), ON_HEXAGON * on_hexagon])
    return header + listed(
        listed(_tensor(tensor, index in subgraph.inputs) for index, tensor in enumerate(described))
        + listed(_node(*node) for node in nodes)
        + numbers(outputs)
        for subgraph, (described, nodes, _, outputs) in zip(model.subgraphs, describe(model), strict=True)
    )


def _shape(sizes):
    return b"".join(map(number, [1] * (4 - len(sizes)) + list(sizes)))


def _data(array):
    kind = 2 if array.dtype == np.float32 else 1 if array.itemsize == 4 else 0
    return bytes([kind]) + number(array.size) + values(array, always=kind == 2)


def vector_script(vector):
    """Return the script of the graph in a recorded Hexagon vector."""
    graph = json.loads(vector["graph"].tobytes())
    constants = (
        number(c["id"]) + _shape(c["shape"]) + _data(vector[f"const_{c['id']}"]) for c in graph["consts"]
    )
    paddings = ["NA", "SAME", "VALID", "MIRROR_REFLECT", "MIRROR_SYMMETRIC"]

    def node(n):
        padding = paddings.index(n["padding"]) if isinstance(n["padding"], str) else n["padding"]
        head = number(n["id"]) + number(n["op_id"]) + number(padding) + numbers(np.ravel(n["inputs"]))
        return head + listed(
            number(output["elementsize"]) + _shape(output["shape"]) for output in n["outputs"]
        )

    def arguments(prefix):
        arrays = [vector[key] for key in sorted(vector) if key.startswith(prefix)]
        return listed(_shape(array.shape) + _data(array) for array in arrays)

    return (
        b"\0"
        + listed(constants)
        + listed(map(node, graph["nodes"]))
        + arguments("input_")
        + arguments("nnlib_output_")
    )

"""Hexagon NN graphs as plain data, and a ctypes client for libraries with Qualcomm's interface."""

import ctypes
import json
import math
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from requant._native import _core
from support.shared import shared

NONE, SAME, VALID, REFLECT, SYMMETRIC, SAME_CAFFE = range(6)
SCALAR = ((1, 1, 1, 1), 4)


class Refused(Exception):
    """A library or driver failed. The text is its log."""


class Output(ctypes.Structure):
    _fields_ = (
        ("rank", ctypes.c_uint32),
        ("max_sizes", ctypes.c_uint32 * 8),
        ("elementsize", ctypes.c_uint32),
        ("zero_offset", ctypes.c_int32),
        ("stepsize", ctypes.c_float),
    )


class Tensordef(ctypes.Structure):
    _fields_ = (
        ("shape", ctypes.c_uint32 * 4),
        ("data", ctypes.c_void_p),
        ("data_len", ctypes.c_int32),
        ("data_valid_len", ctypes.c_uint32),
        ("unused", ctypes.c_uint32),
    )


def four(shape):
    return (1,) * (4 - len(shape)) + tuple(shape)


def interface_library():
    """Our executor with the interface of Qualcomm's library. Every build but a wheel's has it."""
    return Path(_core.__file__).resolve().with_name("_dsp_stand_in") / "libhexagon_interface.so"


@cache
def our_library():
    return ctypes.CDLL(str(interface_library()))


@cache
def op_ids():
    name = ctypes.create_string_buffer(64)
    return {
        name.value.decode(): op
        for op in range(512)
        if not our_library().hexagon_nn_op_id_to_name(op, name, 64)
    }


@dataclass
class Graph:
    """Constants are (id, shape, array), and nodes (id, op, padding, sources, outputs)."""

    consts: list = field(default_factory=list)
    nodes: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    results: list = field(default_factory=list)  # (dtype, count)

    @classmethod
    def feeding(cls, *inputs):
        """Start a graph. Input i is the source (1, i)."""
        graph = cls(inputs=list(inputs))
        graph.node("INPUT", [], [(four(x.shape), x.itemsize) for x in inputs])
        return graph

    def const(self, array, shape=None):
        self.consts.append((1000 + len(self.consts), shape or four(array.shape), array))
        return self.consts[-1][0], 0

    def window(self, rows, cols):
        return self.const(np.zeros(1, np.int32), (1, rows, cols, 1))

    def source(self, value):
        """A tuple is a source already; a float, an int, a list of ints or an array becomes a constant."""
        if isinstance(value, tuple):
            return value
        if isinstance(value, np.ndarray):
            return self.const(value)
        return self.const(np.array(value, np.float32 if isinstance(value, float) else np.int32))

    def node(self, op, inputs, outputs, padding=NONE):
        number = len(self.nodes) + 1
        self.nodes.append((number, op_ids()[op], padding, [self.source(x) for x in inputs], outputs))
        return [(number, i) for i in range(len(outputs))]

    def codes(self, op, inputs, shape, padding=NONE, size=1):
        """Add a node whose outputs are data, minimum and maximum."""
        return self.node(op, inputs, [(four(shape), size), SCALAR, SCALAR], padding)

    def finish(self, *sources, dtype=np.uint8):
        """Add the OUTPUT node. Sources after the first are floats if they were declared as scalars."""
        for i, (number, index) in enumerate(sources):
            declared = self.nodes[number - 1][4][index]
            self.results.append((np.float32 if i and declared == SCALAR else dtype, math.prod(declared[0])))
        self.node("OUTPUT", sources, [])
        return self


def recorded(name):
    """Return the graph of a vector recorded from Qualcomm's library, its description and its outputs."""
    with np.load(shared(name), allow_pickle=False) as file:
        about = json.loads(file["graph"].tobytes())
        expected = [file[f"nnlib_output_{i}"] for i in range(len(about["outputs"]))]
        consts = [(c["id"], c["shape"], file[f"const_{c['id']}"]) for c in about["consts"]]
        inputs = [file[f"input_{i}"] for i in range(len(about["inputs"]))]
    nodes = [
        (
            n["id"],
            n["op_id"],
            n["padding"],
            n["inputs"],
            [(o["shape"], o["elementsize"]) for o in n["outputs"]],
        )
        for n in about["nodes"]
    ]
    return Graph(consts, nodes, inputs, [(y.dtype, y.size) for y in expected]), about, expected


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def tensordefs(arrays):
    return (Tensordef * len(arrays))(*[Tensordef(four(x.shape), address(x), x.nbytes) for x in arrays])


def shaped(buffer, tensordef):
    """An output in its reported shape; as flat bytes if its elements are not of the buffer's type."""
    data, shape = buffer.view(np.uint8)[: tensordef.data_valid_len], tuple(tensordef.shape)
    return data.view(buffer.dtype).reshape(shape) if data.size == math.prod(shape) * buffer.itemsize else data


class Session:
    """One graph inside `library`, whose functions take `handle` first."""

    def __init__(self, library, handle, graph):
        self.library, self.handle, self.graph = library, handle, graph

    def call(self, function, *arguments):
        if getattr(self.library, f"hexagon_nn_{function}")(self.handle, *arguments):
            log = ctypes.create_string_buffer(4096)
            self.library.hexagon_nn_getlog(self.handle, log, len(log))
            raise Refused(log.value.decode(errors="replace"))

    def prepare(self):
        for number, shape, array in self.graph.consts:
            self.call("append_const_node", number, *shape, array.tobytes(), array.nbytes)
        for number, op, padding, sources, outputs in self.graph.nodes:
            pairs = np.array(sources, np.uint32)
            declared = (Output * len(outputs))(*[Output(4, tuple(shape), size) for shape, size in outputs])
            self.call("append_node", number, op, padding, address(pairs), len(pairs), declared, len(outputs))
        self.call("prepare")
        return self

    def execute(self, *inputs, room=1):
        """Return the outputs, in the four-axis shapes that the library reports."""
        inputs = [np.ascontiguousarray(x) for x in inputs or self.graph.inputs]
        outputs = [np.zeros(count * room, dtype) for dtype, count in self.graph.results]
        defs = tensordefs(outputs)
        self.call("execute_new", tensordefs(inputs), len(inputs), defs, len(outputs))
        return [shaped(y, d) for y, d in zip(outputs, defs, strict=True)]


@contextmanager
def on_host(graph):
    """Prepare `graph` in our own library."""
    handle = ctypes.c_int32()
    assert our_library().hexagon_nn_init(ctypes.byref(handle)) == 0
    try:
        yield Session(our_library(), handle, graph).prepare()
    finally:
        assert our_library().hexagon_nn_teardown(handle) == 0


def run(graph):
    with on_host(graph) as session:
        return session.execute()

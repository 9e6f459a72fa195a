"""Each operator without weights, in common types and shapes, against a copy of its bytes.

A node that takes many times as long as that copy is a cliff: some model will spend most of its time there.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import requant as rq
from benchmarks.tables import print_table
from requant._model import Builder
from requant._model.operators import TRAITS

Shape = tuple[int, ...]

ACTIVATIONS = ("float32", "int8", "int16")
IMAGE, RGB, PLANE, CHANNELS = (1, 32, 32, 32), (1, 96, 96, 3), (1, 96, 96, 1), (32,)
MASK = (1, 96, 96, 2)
LONG_ROWS, SHORT_ROWS = (64, 512), (2048, 16)
NEED_POSITIVES = ("DIV", "FLOOR_DIV", "FLOOR_MOD", "LOG", "POW", "SQRT", "RSQRT")
SHOWN = 25


@dataclass(frozen=True)
class Case:
    """A node. Among its `inputs` a shape is fed in each of the `dtypes`, and an array is a constant."""

    op: str
    inputs: Sequence[Shape | NDArray[Any]]
    options: Mapping[str, Any] = field(default_factory=dict)
    dtypes: Sequence[str] = ACTIVATIONS
    output: str | None = None  # its dtype, if that is not the inputs'

    def __str__(self) -> str:
        shapes = [str(list(x) if isinstance(x, tuple) else x.tolist()) for x in self.inputs if np.size(x) < 9]
        return " ".join([*shapes, *map(str, self.options.values()), *filter(None, [self.output])])


def integers(*values: Any) -> NDArray[np.int32]:
    return np.array(values, np.int32)


def elementwise() -> Iterator[Case]:
    pairs = [(IMAGE, IMAGE), (IMAGE, CHANNELS), (RGB, PLANE), (IMAGE, ())]
    for op in ("ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU"):
        yield from (Case(op, pair, dtypes=(*ACTIVATIONS, "int32")) for pair in pairs)
    for op in ("EQUAL", "LESS"):
        yield Case(op, pairs[0], dtypes=(*ACTIVATIONS, "int32", "int64"), output="bool")
    yield from (Case(op, pairs[0], dtypes=["bool"]) for op in ("LOGICAL_AND", "LOGICAL_OR"))
    yield Case("LOGICAL_NOT", [IMAGE], dtypes=["bool"])
    yield Case("SELECT_V2", [np.random.default_rng(0).random(IMAGE) < 0.5, IMAGE, IMAGE])
    yield from (Case("POW", [IMAGE, np.array(n, np.float32)], dtypes=["float32"]) for n in (2, -0.5, 0.75))
    yield from (Case(op, pairs[0], dtypes=["float32", "int32"]) for op in ("FLOOR_DIV", "FLOOR_MOD"))
    yield from (Case(op, pairs[0], dtypes=["uint32"]) for op in ("BITWISE_XOR", "RIGHT_SHIFT", "MUL"))
    yield Case("ADD_N", [IMAGE] * 3)
    for op in ("ABS", "NEG", "RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "ELU", "GELU", "LOGISTIC", "TANH"):
        yield from (Case(op, [shape]) for shape in (IMAGE, (1, 1024)))
    for op in ("EXP", "LOG", "SQRT", "RSQRT", "SQUARE", "SIN", "COS", "FLOOR", "ROUND", "SIGN"):
        yield Case(op, [IMAGE])
    yield Case("QUANTIZE", [IMAGE], output="int8")
    yield Case("DEQUANTIZE", [IMAGE], dtypes=["int8", "int16"], output="float32")
    yield Case("CAST", [IMAGE], dtypes=["bool", "uint8", "int32", "int64"], output="float32")
    yield Case("CAST", [IMAGE], dtypes=["bool", "int64", "float32"], output="int32")


def reductions() -> Iterator[Case]:
    for rows in (LONG_ROWS, SHORT_ROWS, (16384, 2)):
        yield Case("SOFTMAX", [rows], {"beta": 1.0})
        yield from (Case(op, [rows]) for op in ("LOG_SOFTMAX", "L2_NORMALIZATION"))
        yield from (Case(op, [rows, integers(1)]) for op in ("MEAN", "SUM", "REDUCE_MAX"))
        yield Case("ARG_MAX", [rows, integers(1)], {"output_type": "INT32"}, output="int32")
    yield from (Case(op, [IMAGE, integers(1, 2)]) for op in ("MEAN", "SUM", "REDUCE_MAX"))


def images() -> Iterator[Case]:
    for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        for shape, size, stride in ((IMAGE, 2, 2), (IMAGE, 3, 1), (RGB, 2, 2), ((1, 13, 13, 128), 13, 1)):
            window = {"filter_height": size, "filter_width": size, "stride_h": stride, "stride_w": stride}
            yield Case(op, [shape], window | {"padding": "SAME"})
    for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield from (Case(op, [x, 2 * integers(*x[1:3])]) for x in (IMAGE, RGB, MASK, PLANE))


def movements() -> Iterator[Case]:
    for shape in (IMAGE, RGB):
        yield Case("TRANSPOSE", [shape, integers(0, 3, 1, 2)])
        yield Case("TRANSPOSE", [(1, shape[3], *shape[1:3]), integers(0, 2, 3, 1)])
        yield Case("TRANSPOSE", [shape, integers(0, 2, 1, 3)])
        yield Case("PAD", [shape, integers([0, 0], [1, 1], [1, 1], [0, 0])])
        yield Case("PAD", [shape, integers([0, 0], [0, 0], [0, 0], [0, 8])])
        yield Case("MIRROR_PAD", [shape, integers([0, 0], [1, 1], [1, 1], [0, 0])], {"mode": "REFLECT"})
        yield Case("CONCATENATION", [shape, shape], {"axis": 3})
        yield Case("STRIDED_SLICE", [shape, integers(0, 0, 0, 0), integers(*shape), integers(1, 2, 2, 1)])
        yield Case("GATHER", [shape, integers(2, 1, 0)], {"axis": 3})
        yield Case("SPACE_TO_DEPTH", [shape], {"block_size": 2})
    yield Case("STRIDED_SLICE", [IMAGE, integers(0, 0, 0, 0), integers(*IMAGE), integers(1, 1, 1, 2)])
    yield Case("TRANSPOSE", [(1, 32, 32, 2, 24), integers(0, 1, 2, 4, 3)])
    yield Case("DEPTH_TO_SPACE", [IMAGE], {"block_size": 2})
    yield Case("TILE", [PLANE, integers(1, 1, 1, 3)])


def quantization_of(dtype: str, scale: float) -> rq.Quantization | None:
    return {"int8": rq.Quantization(scale, -3), "int16": rq.Quantization(scale / 256)}.get(dtype)


def build(case: Case, dtype: str) -> rq.Model:
    builder = Builder()
    inputs = [
        builder.input(dtype, x, quantization_of(dtype, 0.03)) if isinstance(x, tuple) else builder.constant(x)
        for x in case.inputs
    ]
    result = case.output or dtype
    quantization = TRAITS[case.op].fixed_output.get(result) or quantization_of(result, 0.03)
    output = builder.tensor(result, (), quantization)
    builder.node(case.op, inputs, [output], **case.options)
    return builder.model([output])


def random_values(op: str, tensor: rq.Tensor) -> NDArray[Any]:
    """Of either sign, so that branches cannot be predicted, wherever the operator allows that."""
    rng, positive = np.random.default_rng(0), op in NEED_POSITIVES
    values = rng.integers(1 if positive else -100, 100, tensor.shape)
    return np.asarray(values / 25 if tensor.dtype.kind == "f" else values).astype(tensor.dtype)


def least_seconds(net: rq.Interpreter, inputs: Sequence[NDArray[Any]], rounds: int) -> tuple[str, float]:
    """Return the node's kernel and time, without the cost of the call around it."""
    profiles = [net.profile(*inputs, runs=3) for _ in range(rounds)]
    return profiles[0].kernel[0], min(profile.time[0] for profile in profiles)


def copy_seconds_per_byte(rounds: int) -> float:
    """CONCATENATION of one operand is a plain copy, which is timed just as the other nodes are."""
    net = rq.Interpreter(build(Case("CONCATENATION", [IMAGE]), "float32"), threads=1)
    x = np.zeros(IMAGE, np.float32)
    return least_seconds(net, [x], rounds)[1] / x.nbytes


def measure(rounds: int) -> Iterator[tuple[float, list[object]]]:
    """Yield how many copies of its largest tensor each case costs, and its row."""
    per_byte = copy_seconds_per_byte(rounds)
    for case in (*elementwise(), *reductions(), *images(), *movements()):
        for dtype in case.dtypes:
            try:
                with warnings.catch_warnings(action="error", category=rq.TargetWarning):
                    net = rq.Interpreter(build(case, dtype), threads=1)
            except (rq.UnsupportedError, rq.TargetWarning):  # no converter emits what LiteRT cannot run
                continue
            inputs = [random_values(case.op, tensor) for tensor in net.model.inputs]
            largest = max(*inputs, *net.invoke(*inputs), key=lambda array: array.nbytes)
            kernel, seconds = least_seconds(net, inputs, rounds)
            copies = seconds / (largest.nbytes * per_byte)
            each = f"{1e9 * seconds / largest.size:.2f}"
            yield copies, [case.op, dtype, case, kernel, each, f"{copies:.0f}"]


def run(rounds: int) -> None:
    results = sorted(measure(rounds), key=lambda result: -result[0])
    header = ["Operator", "Type", "Operands", "Kernel", "ns for each value", "Copies"]
    print_table(f"The {SHOWN} slowest operators", header, (row for _, row in results[:SHOWN]))
    median = np.median([copies for copies, _ in results])
    print(f"\nThe median of {len(results)} cases takes as long as {median:.0f} copies of its largest tensor.")

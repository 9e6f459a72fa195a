"""`save_golden`: a C header with inputs and all that a target makes of them, for a board to check itself."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._base.files import write_atomically
from requant._base.version import __version__
from requant._base.wording import mention
from requant._data import Sequences
from requant._diff.checksum import C_FUNCTION, checksum
from requant._diff.diff import bind_inputs
from requant._diff.dump import has_plain_values
from requant._evaluate.runner import open_for_entry
from requant._interpreter import Interpreter
from requant._model import Model, ModelSource, Tensor, load
from requant._model.c_writer import comment, guard, identifier
from requant._model.entry_points import count_state, with_first
from requant._model.qarray import QArray
from requant._runtime.entry import Entry
from requant._targets.registry import Target

MAX_VALUES = 1 << 24
_VALUES_PER_LINE = 16


class _Call(NamedTuple):
    inputs: Sequence[NDArray[Any]]
    outputs: Sequence[NDArray[Any]]
    sizes: dict[int, int]  # in bytes, of each node's outputs
    checksums: list[int]


def save_golden(
    model: ModelSource,
    data: Any,
    path: str | os.PathLike[str],
    *,
    target: Target | None = None,
    samples: int | None = None,
    codes: bool | None = None,
    preprocess: Callable[[Any], Any] | None = None,
    stream: bool | None = None,
    signature: str | None = None,
) -> int:
    """Write a C header of inputs, the target's outputs and a CRC-32 of each node's output, for a board.

    It has the first `samples` of `data`, or all, and their number is returned. The other keywords are those
    of `Interpreter.predict`. Names in the header start with the file's, as in `golden_input_0`.
    """
    if isinstance(data, Sequences):
        raise ValueError("golden vectors are single samples or one stream, and not sequences or feedback")
    if samples is not None and operator.index(samples) < 1:
        raise ValueError(f"samples must be at least 1, not {samples}")
    model = load(model)
    entry = Entry(model, signature)
    dataset = open_for_entry(model, entry, data, codes=codes, preprocess=preprocess, stream=stream)
    model = with_first(model, entry.index)
    net, calls, values = Interpreter(model, target), list[_Call](), 0
    rows = (
        tuple(x[row, ...] for x in batch.inputs) for batch in dataset.batches() for row in range(len(batch))
    )
    for sample in islice(rows, samples):
        if not stream:
            net.reset()
        calls.append(call := _call(model, net, sample))
        values += sum(x.size for x in (*call.inputs, *call.outputs)) + len(call.checksums)
        if values > MAX_VALUES:
            raise ValueError(f"{len(calls):,} samples pass the limit of {MAX_VALUES:,} values: take fewer")
        if call.sizes != calls[0].sizes or [x.size for x in call.inputs] != [x.size for x in calls[0].inputs]:
            raise ValueError(f"tensors have other sizes in sample {len(calls) - 1} than in sample 0")
    if not calls:
        raise ValueError("the data has no samples")
    write_atomically(path, map(str.encode, _header(identifier(Path(path).stem), model, net, calls, stream)))
    return len(calls)


def _call(model: Model, net: Interpreter, sample: tuple[NDArray[Any], ...]) -> _Call:
    inputs = bind_inputs(model, sample)
    trace = net.trace(*inputs)
    written = (model.tensors[index] for node in model.nodes for index in node.outputs)
    results = {t.index: _plain(trace[t]) for t in written if has_plain_values(t) and t in trace}
    sizes = {index: values.nbytes for index, values in results.items()}
    return _Call(inputs, list(map(_plain, trace.outputs)), sizes, list(map(checksum, results.values())))


def _plain(values: NDArray[Any] | QArray) -> NDArray[Any]:
    return values.codes if isinstance(values, QArray) else values


def _header(
    name: str, model: Model, net: Interpreter, calls: Sequence[_Call], stream: bool | None
) -> Iterator[str]:
    opening, closing = guard(name)
    count, tensors = f"{name.upper()}_SAMPLES", f"{name.upper()}_TENSORS"
    yield comment(f"What the target {net.target} computes, written by requant {__version__}.") + "\n"
    if count_state(model, 0):
        order = "Reset it once, and run the samples in order." if stream else "Reset it before each sample."
        yield comment(f"The model keeps state. {order}") + "\n"
    yield f"{opening}#include <math.h>\n#include <stddef.h>\n#include <stdint.h>\n\n"
    yield f"#define {count} {len(calls)}\n#define {tensors} {len(calls[0].sizes)}\n"
    for role, ends in (("input", model.inputs), ("output", model.outputs)):
        for at, tensor in enumerate(ends):
            rows = [(call.inputs if role == "input" else call.outputs)[at] for call in calls]
            yield f"\n{comment(_description(tensor, rows[0]))}\n"
            yield from _array(f"{name}_{role}_{at}[{count}]", rows, _literals)
    yield (
        "\n/* The nodes' outputs in running order. One that is not exact depends on float arithmetic, whose\n"
        " * rounding may differ on the board, and its checksum with it. */\n"
        f"typedef struct {{ int node, index; size_t bytes; int is_exact; }} {name}_tensor;\n"
        f"static const {name}_tensor {name}_tensors[] = {{\n"
    )
    yield from list(_tensor_rows(model, calls[0].sizes)) or ["  {-1, -1, 0, 0},\n"]
    yield "};\n\n"
    checksums = [np.array(call.checksums, np.uint32) for call in calls]
    yield from _array(f"{name}_checksums[{count}]", checksums, lambda row: [f"{x:#010x}" for x in row])
    yield "\n" + C_FUNCTION.format(name=f"{name}_crc32") + closing


def _description(tensor: Tensor, values: NDArray[Any]) -> str:
    text = f"{tensor.type}{list(values.shape)}"
    if (quantization := tensor.quantization) and quantization.axis is None and values.dtype.kind in "iu":
        text += f", scale {quantization.scale:.9g}, zero point {quantization.zero_point}"
    return f"{text}: {mention(tensor)}"


def _tensor_rows(model: Model, sizes: dict[int, int]) -> Iterator[str]:
    inexact: set[int] = set()
    for node in model.nodes:
        is_tainted = not inexact.isdisjoint(node.inputs)
        for tensor in (model.tensors[index] for index in node.outputs):
            if is_tainted or tensor.dtype.kind in "fc":
                inexact.add(tensor.index)
            if tensor.index in sizes:
                fields = node.index, tensor.index, sizes[tensor.index], int(tensor.index not in inexact)
                yield f"  {{{', '.join(map(str, fields))}}}, {comment(f'{node.op}, {mention(tensor)}')}\n"


def _array(
    declarator: str, rows: Sequence[NDArray[Any]], spell: Callable[[NDArray[Any]], list[str]]
) -> Iterator[str]:
    """Types that C lacks, such as float16, are given as their bytes. C has no empty array."""
    dtype = rows[0].dtype
    type = "float" if dtype == np.float32 else f"{dtype.name}_t" if dtype.kind in "iu" else "uint8_t"
    flat = [row.ravel().view(np.uint8) if type == "uint8_t" else row.ravel() for row in rows]
    yield f"static const {type} {declarator}[{max(flat[0].size, 1)}] = {{\n"
    for row in flat:
        items = spell(row) or ["0"]
        lines = (
            ", ".join(items[at : at + _VALUES_PER_LINE]) for at in range(0, len(items), _VALUES_PER_LINE)
        )
        yield "  {" + indent(",\n".join(lines), "   ").lstrip() + "},\n"
    yield "};\n"


def _literals(values: NDArray[Any]) -> list[str]:
    if values.dtype.kind == "f":
        named = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
        return [named.get(text, f"{text}f") for text in map("{:#.9g}".format, values.tolist())]
    suffix = "u" if values.dtype == np.uint64 else ""
    return ["INT64_MIN" if value == -(1 << 63) else f"{value}{suffix}" for value in values.tolist()]

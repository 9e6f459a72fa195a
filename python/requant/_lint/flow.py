"""Rules for how quantization passes from one tensor to the next."""

import math
from collections.abc import Iterator
from itertools import chain, product

from requant._lint.codes import CODES, Codes, codes_of
from requant._lint.scope import Scope, Violation
from requant._model import Node, Tensor
from requant._model.operators import WIDENED_SOFTMAX_OUTPUT, traits_of
from requant._targets.diagnostics import evidence


def misread_by(written: Codes, read: Codes) -> float:
    """Return the greatest error, in codes, of copying the codes of one tensor into another."""
    gain, shift = written.scale / read.scale, written.zero_point - read.zero_point
    return max(abs(code * gain - (code + shift)) for code in (written.low, written.high))


def changed_by_movement(scope: Scope) -> Iterator[Violation]:
    for node in scope.nodes:
        if (positions := traits_of(node).passes_codes) is None:
            continue
        sources = [x for x in map(codes_of, scope.at(node.inputs[positions])) if x]
        results = [y for y in map(codes_of, scope.at(node.outputs)) if y]
        # Each input against the first output, and each other output against the first input.
        for x, y in chain(product(sources, results[:1]), product(sources[:1], results[1:])):
            rescales = node.op == "CONCATENATION" and y.tensor.type == "uint8"
            if not rescales and 0 not in x.tensor.shape and misread_by(x, y) >= 0.5:
                yield Violation(
                    f"it has {_parameters(y)}, but the node does not rescale the codes of tensor "
                    f"{x.tensor.index}, which has {_parameters(x)}",
                    "Give both tensors the same quantization, or put a QUANTIZE between them.",
                    node,
                    y.tensor,
                )
                break


def fixed_output_ranges(scope: Scope) -> Iterator[Violation]:
    for node in scope.nodes:
        x, y = scope.input(node), codes_of(scope.output(node))
        if x is None or y is None or (fixed := traits_of(node).fixed_output.get(y.tensor.type)) is None:
            continue
        if node.op == "SOFTMAX" and y.tensor.type == "int16" and x.type != "int16":
            fixed = WIDENED_SOFTMAX_OUTPUT
        # A SOFTMAX that demands only the zero point reads its output's scale, which may then reach 1 exactly.
        reads_scale = node.op == "SOFTMAX" and "softmax-zero-point" in evidence(scope.runtime)
        tolerance = 1 / 250 if reads_scale else 1e-3
        if y.zero_point != fixed.zero_point or not math.isclose(y.scale, fixed.scale, rel_tol=tolerance):
            yield Violation(
                f"it has {_parameters(y)}, but runtimes demand or assume scale 1/{1 / fixed.scale:.0f} "
                f"and zero point {fixed.zero_point}",
                "Give the output the operator's fixed range, and put a QUANTIZE after it to get another.",
                node,
                y.tensor,
            )


def float_islands(scope: Scope) -> Iterator[Violation]:
    """An island is the float nodes between a DEQUANTIZE of activations and a QUANTIZE."""
    to_be_quantized: set[int] = set()
    for node in reversed(scope.nodes):
        if node.op == "QUANTIZE" or not to_be_quantized.isdisjoint(node.outputs):
            to_be_quantized.update(x.index for x in scope.at(node.inputs) if _is_float(x))
    islands: list[list[Node]] = []
    island_of: dict[int, list[Node]] = {}
    for node in scope.nodes:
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
        yield Violation(
            f"{size} in float between quantized ones, which integer-only hardware cannot do",
            "Unless that is meant, use operators that have integer kernels, or quantize these too.",
            island[0],
            scope.output(island[0]),
        )


def _is_float(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f"


def _parameters(codes: Codes) -> str:
    return f"scale {codes.scale:g} and zero point {codes.zero_point}"

"""Random quantized nodes at extreme scales, for holding a target to its runtime where arithmetic overflows.

Each is an ordinary node of `support.corners` or `support.probes` whose scales, zero points, bias, options and
inputs have been drawn again. `extreme_node(seed)` is the same on every machine.
"""

import functools
import math
from dataclasses import replace

import numpy as np

from requant._model import Quantization
from requant._model.dtypes import code_range
from requant._native import _core
from support import oracle
from support.check import assert_same
from support.corners import CORNERS, pick
from support.graphs import random_values
from support.listening import run_calls_and_listen
from support.probes import forms, probe
from support.seeded import Random

MAX_VALUES = 6000  # in all the tensors of a node, so that each is cheap
RUN = 10  # so many seeds in a row start from one ordinary node
LEAST_SCALE, GREATEST_SCALE = 2.0**-40, 2.0**20

BIAS_AT = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}
FIXED_OUTPUTS = ["SOFTMAX", "LOG_SOFTMAX", "LOGISTIC", "TANH", "L2_NORMALIZATION"]
ROOTS = ["SQRT", "RSQRT"]
ACTIVATIONS = ["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
ACTIVATED = [*BIAS_AT, "ADD", "SUB", "MUL", "DIV", "AVERAGE_POOL_2D", "MAX_POOL_2D"]


@functools.cache
def _probes():
    """Every probe of one quantized node that LiteRT has. Those that only move codes count a fifth."""
    found = []
    for op, _ in _core.operators():
        for form in forms(op):
            if not {form.type, form.partner} & {"int4", "int8", "uint8", "int16"}:
                continue
            model, inputs = probe(op, form)
            scales = {t.quantization.scales[0] for t in model.tensors if t.quantization}
            if scales and len(model.subgraphs) == 1 and _silent_outputs(model, [inputs], "litert"):
                computes = len(scales) > 1 or model.outputs[0].type in ("bool", "float32")
                found += [(model, [inputs])] * (5 if computes else 1)
    return found


@functools.lru_cache(1)
def _ordinary_node(seed):
    rng = Random("ordinary", seed)
    if rng.random() < 0.5:
        return pick(rng, *_probes())
    corner = pick(rng, *CORNERS.values())
    for _ in range(8):
        model, calls = corner(rng)
        if sum(math.prod(tensor.shape) for tensor in model.tensors) <= MAX_VALUES:
            break
    return model, calls


def _stretched(rng, tensor, octaves, is_weights):
    q = tensor.quantization
    factor = math.ldexp(1 + rng.random(), math.floor((2 * rng.random() - 1) * octaves))
    scales = np.clip(q.scales * factor, LEAST_SCALE, GREATEST_SCALE)
    if rng.random() < 0.2:
        scales = np.ldexp(1.0, np.frexp(scales)[1])
    zero_points, is_symmetric = q.zero_points, tensor.type != "uint8" and is_weights
    if not is_symmetric and rng.random() < {"int8": 0.4, "uint8": 0.4, "int16": 0.03}.get(tensor.type, 0):
        low, high = code_range(tensor.type)
        zero_points = pick(rng, low, high, (low + high + 1) // 2, int(rng.integers(low, high)))
    return Quantization(scales, zero_points, q.axis)


def _with_new_scales(rng, node, tensors):
    """Tensors that shared a quantization mostly still do, and an output with a fixed one mostly keeps it."""
    octaves, keeps_ties, drawn = pick(rng, 2, 6, 6, 12, 12, 20, 30), rng.random() < 0.85, {}
    for tensor in tensors:
        q = tensor.quantization
        is_fixed = node.op in FIXED_OUTPUTS and tensor.index in node.outputs
        if q is None or rng.random() < (0.9 if is_fixed else 0.15 * (not keeps_ties)):
            yield tensor
            continue
        if q not in drawn or not keeps_ties or (node.op in ACTIVATED[:-2] and rng.random() < 0.7):
            drawn[q] = _stretched(rng, tensor, octaves, tensor.data is not None and node.op != "PRELU")
        yield replace(tensor, quantization=drawn[q])


def _fitted_bias(rng, bias, x, weights):
    """Its scale follows from the others, and its values sometimes reach the end of int32 or go far past."""
    scales = weights.quantization.scales * np.float32(x.quantization.scale)
    bits = pick(rng, 0, 0, 0, 16, 24, 31, 31 if bias.type == "int32" else 40)
    data = rng.integers(-(2**bits), 2**bits, bias.shape, bias.dtype) if bits else bias.data
    return replace(bias, quantization=Quantization(scales, 0, bias.quantization.axis), data=data)


def _new_options(rng, node):
    options = dict(node.options)
    if node.op in ACTIVATED:
        options["fused_activation_function"] = pick(rng, *ACTIVATIONS)
    if node.op in ("ADD", "SUB"):
        options["pot_scale_int16"] = pick(rng, False, True)
    if node.op == "LEAKY_RELU":
        options["alpha"] = pick(rng, 0.2, 0.01, 0.0, 1.0, -0.5, 3.0, 1e-6)
    if node.op == "SOFTMAX":
        options["beta"] = pick(rng, 1.0, 1.0, 1.0, 0.01, 30.0)
    return options


def _new_values(rng, op, tensor, ordinary):
    """Codes span their type or lie near the zero point, but for those that `op` has no answer to."""
    if tensor.type == "float32" and op == "QUANTIZE":
        return np.ldexp(ordinary, int(rng.integers(-20, 20)))
    if tensor.quantization is None:
        return ordinary
    zero_point, (low, high) = tensor.quantization.zero_point, code_range(tensor.type)
    steps = (random_values(rng, tensor).astype(np.int64) - zero_point) >> pick(rng, 0, 0, 0, 4, 10)
    if op == "DIV":
        steps[steps == 0] = 1 if zero_point < high else -1
    return (zero_point + (np.abs(steps) if op in ROOTS else steps)).clip(low, high).astype(tensor.dtype)


def extreme_node(seed):
    """Return a model of one node, and its calls."""
    rng, (model, calls) = Random("extreme", seed), _ordinary_node(seed // RUN)
    (graph,), (node,) = model.subgraphs, model.nodes
    tensors = list(_with_new_scales(rng, node, graph.tensors))
    if len(node.inputs) > (at := BIAS_AT.get(node.op, math.inf)) and tensors[node.inputs[at]].quantization:
        x = node.inputs[2 if node.op == "TRANSPOSE_CONV" else 0]
        bias = _fitted_bias(rng, tensors[node.inputs[at]], tensors[x], tensors[node.inputs[1]])
        tensors[bias.index] = bias
    nodes = (replace(node, options=_new_options(rng, node)),)
    model = replace(model, subgraphs=(replace(graph, tensors=tuple(tensors), nodes=nodes),))
    return model, [
        [_new_values(rng, node.op, *pair) for pair in zip(model.inputs, inputs, strict=True)]
        for inputs in calls
    ]


def _silent_outputs(model, calls, target):
    """Return requant's outputs, unless it warns or refuses."""
    try:
        results, said = run_calls_and_listen(model, calls, target)
    except ValueError:
        return None
    return None if said else results


def _difference(run, model, calls, target, results):
    try:
        for ours, theirs in zip(results, run(model, calls, target), strict=True):
            for pair in zip(ours, theirs, strict=True):
                assert_same(*pair)
    except (oracle.OracleRefused, AssertionError) as error:
        return str(error)
    return None


def verdicts(seed, targets):
    """Yield for each target "equal", "said" if requant warns or refuses, or else how the runtime differs."""
    model, calls = extreme_node(seed)
    content = model.to_bytes()
    for target in targets:
        if (results := _silent_outputs(model, calls, target)) is None:
            yield "said"
        elif _difference(oracle.run_quickly, content, calls, target, results):
            yield _difference(oracle.run, content, calls, target, results) or "equal"
        else:
            yield "equal"

"""Random parameters for the recurrent operators."""

import dataclasses

import numpy as np

import requant as rq
from support.graphs import const, random_values, var


def reals(rng, *shape):
    return const((rng.standard_normal(shape) * 0.4).astype(np.float32))


def codes(rng, dtype, shape, scale, limit=127):
    """A symmetric constant whose scale is near `scale`."""
    values = rng.integers(-limit, limit, shape, endpoint=True).astype(dtype)
    return const(values, (scale * rng.uniform(0.7, 1.4), 0))


def matrix(rng, kind, *shape):
    """Weights beside float activations. `kind` is "float", "symmetric" or "asymmetric"."""
    return reals(rng, *shape) if kind == "float" else codes(rng, "int8", shape, 0.004)


def state(dtype, shape, q=None):
    return var(dtype, shape, q, is_variable=True)


def calls(rng, model, count=3):
    return [[random_values(rng, tensor) for tensor in model.inputs] for _ in range(count)]


def showing_state(model):
    """The model with its variables as further outputs, where one wrong last bit shows."""
    (graph,) = model.subgraphs
    variables = [tensor.index for tensor in graph.tensors if tensor.is_variable]
    return rq.Model((dataclasses.replace(graph, outputs=(*graph.outputs, *variables)),))


def operands(model, x):
    """The inputs of the model's node as arguments of rq.ops, with its state as after a reset."""

    def value(tensor):
        q = tensor.quantization
        zeros = np.full(tensor.shape, q.zero_point if q else 0, tensor.dtype)
        array = zeros if tensor.is_variable else x if tensor.data is None else tensor.data
        return rq.QArray(array, q) if q else array

    return [value(model.tensors[i]) if i >= 0 else None for i in model.nodes[0].inputs]


def assert_equals_model(results, model, x):
    """Assert that the results of an rq.ops function are the model's outputs and state."""
    for result, expected in zip(results, rq.Interpreter(showing_state(model)).invoke(x), strict=True):
        np.testing.assert_array_equal(getattr(result, "codes", result), expected, strict=True)

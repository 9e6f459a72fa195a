"""Random parameters for the recurrent operators."""

import dataclasses

import numpy as np

import requant as rq
from support.graphs import const, one_op, random_values, var

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"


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


def gates(form, make, count=4):
    return [None if gate == 0 and "coupled" in form else make() for gate in range(count)]


def batch_of(shape, options):
    return shape[-2] if len(shape) == 2 or options.get("time_major") else shape[0]


def integer_lstm(rng, form="plain", op=SEQUENCE, shape=(3, 20, 13), exponent=-11, dtype="int8", **options):
    """Some gates saturate. LiteRT's peepholes need as many outputs as cells."""
    batch, cells = batch_of(shape, options), 45
    outputs = 10 if "projection" in form and "peephole" not in form else cells
    wide = dtype == "int16"
    q_in, q_out = ((0.02 / 256, 0), (3.1e-5, 0)) if wide else ((0.0213, -9), (0.0071, 5))
    inputs = [
        var(dtype, shape, q_in),
        *gates(form, lambda: codes(rng, "int8", (cells, shape[-1]), 0.009)),
        *gates(form, lambda: codes(rng, "int8", (cells, outputs), 0.007)),
        *gates(form, lambda: codes(rng, "int16", cells, 2e-5, 32767) if "peephole" in form else None, 3),
        *gates(form, lambda: const(rng.integers(-5000, 5000, cells).astype("int64" if wide else "int32"))),
        codes(rng, "int8", (outputs, cells), 0.003) if "projection" in form else None,
        const(rng.integers(-5000, 5000, outputs).astype("int32")) if "projection" in form else None,
        state(dtype, (batch, outputs), q_out),
        state("int16", (batch, cells), (2.0**exponent, 0)),
        *gates(form, lambda: codes(rng, "int16", cells, 5e-5, 32767) if "norm" in form else None),
    ]
    inner = [var("int16", (0,), (rng.uniform(3e-4, 6e-4), 0)) for _ in range(4)]
    inner.append(var(dtype, (0,), (0.0083, -7) if "projection" in form else q_out))
    output = var(dtype, (*shape[:-1], outputs), q_out)
    return one_op(op, inputs, [output], intermediates=inner, fused_activation_function="TANH", **options)


def integer_svdf(rng, rank=2, memory=5, units=19, bias=True, dtype="int16", batch=40, q_state=None):
    filters, narrow = units * rank, dtype == "int8"
    q_state = q_state or ((0.11, -4) if narrow else (3.7e-4, 0))
    time = codes(rng, dtype, (filters, memory), 0.004 if narrow else 3e-4, 127 if narrow else 2000)
    q_bias = (q_state[0] * time.quantization.scale, 0)
    inputs = [
        var("int8", (batch, 9), (0.031, 11)),
        codes(rng, "int8", (filters, 9), 0.01),
        time,
        const(rng.integers(-9000, 9000, units).astype("int32"), q_bias) if bias else None,
        state(dtype, (batch, filters * memory), q_state),
    ]
    output = var("int8", (batch, units), (0.13, -20))
    return one_op("SVDF", inputs, [output], rank=rank, fused_activation_function="RELU")

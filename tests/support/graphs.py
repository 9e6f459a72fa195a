"""One-operator models and random values for them.

model = one_op("ADD", [var("int8", (2, 3), q), const(codes, q)], [var("int8", (2, 3), q)])
x = random_values(rng, model.inputs[0])
"""

import numpy as np

from requant._model import Builder, Quantization, Tensor
from requant._model.dtypes import DTYPES, code_range, type_name


def _quantization(q):
    return Quantization(*q) if isinstance(q, tuple) else q


def var(dtype, shape, q=None, **fields):
    """A graph input or output; with is_variable=True, state. `q` is a Quantization or its arguments."""
    return Tensor(-1, "", type_name(dtype), shape, _quantization(q), **fields)


def const(array, q=None, type=None):
    """A constant. Python numbers and lists become int32 or float32."""
    data = np.asarray(array)
    if type is None and not isinstance(array, np.ndarray | np.generic):
        type = {"i": "int32", "f": "float32"}.get(data.dtype.kind)
    type = type_name(data.dtype if type is None else type)
    return var(type, data.shape, q, data=data.astype(DTYPES[type]))


def one_op(op, inputs, outputs, /, *, intermediates=(), format="tflite", **options):
    """A model of one node. An input is a var, a const, None if omitted, or bare values for a const."""
    builder = Builder()

    def add(spec, is_input=False):
        if spec is None:
            return -1
        if not isinstance(spec, Tensor):
            spec = const(spec)
        is_fed = is_input and spec.data is None and not spec.is_variable
        return (builder.input if is_fed else builder.tensor)(
            spec.type,
            spec.shape,
            spec.quantization,
            data=spec.data,
            is_variable=spec.is_variable,
            shape_signature=spec.shape_signature,
        )

    sources = [add(spec, is_input=True) for spec in inputs]
    results = [add(spec) for spec in outputs]
    builder.node(op, sources, results, intermediates=[add(spec) for spec in intermediates], **options)
    return builder.model(results, format=format)


def random_values(rng, tensor):
    """Values for a tensor or var: integers over the type's whole range, floats from a normal distribution."""
    if tensor.type == "bool":
        return np.asarray(rng.random(tensor.shape) < 0.5)
    if tensor.dtype.kind in "iu":
        return np.asarray(rng.integers(*code_range(tensor.type), tensor.shape, tensor.dtype, endpoint=True))
    return np.asarray(rng.standard_normal(tensor.shape), tensor.dtype)

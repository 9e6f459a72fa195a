"""The table of operator traits, held to the core's list of operators and to LiteRT."""

import numpy as np
import pytest

import requant as rq
from requant._model.operators import TRAITS, WIDENED_SOFTMAX_OUTPUT, Traits, traits_of
from requant._native import _core
from requant._quantize.rules import RULES
from support import oracle
from support.graphs import one_op, var

FUNCTIONS = {
    "SOFTMAX": lambda x: np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True),
    "LOG_SOFTMAX": lambda x: x - np.log(np.exp(x).sum(axis=-1, keepdims=True)),
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "L2_NORMALIZATION": lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True),
}
INPUTS = {
    "int8": rq.Quantization(1 / 32, 0),
    "uint8": rq.Quantization(1 / 32, 128),
    "int16": rq.Quantization(1 / 4096, 0),
}
FIXED_OUTPUTS = [
    (op, type, type, quantization)
    for op, types in _core.operators()
    for type, quantization in TRAITS.get(op, Traits()).fixed_output.items()
    if type in types
] + [("SOFTMAX", "int8", "int16", WIDENED_SOFTMAX_OUTPUT)]


def test_the_table_has_a_row_for_each_operator_of_the_core_and_no_other():
    assert TRAITS.keys() == dict(_core.operators()).keys()


def test_the_quantizer_has_rules_only_for_operators_of_the_core():
    assert RULES.keys() <= dict(_core.operators()).keys()


def test_a_custom_operator_does_not_get_the_traits_of_a_builtin_of_its_name():
    assert traits_of(rq.Node(0, "RESHAPE", (0,), (1,))).passes_codes
    assert traits_of(rq.Node(0, "RESHAPE", (0,), (1,), custom_options=b"")) == Traits()
    assert traits_of(rq.Node(0, "Unheard", (0,), (1,))) == Traits()


def litert_error(op, input_type, output_type, output):
    """Return the greatest error of LiteRT's real result, which is infinite if it refuses the model."""
    x = np.array([[-3, -1, 0.5, 2], [0.25, 0, -0.5, 1], [3, -3, -2, 0]])
    given = INPUTS[input_type]
    options = {"beta": 1.0} if op == "SOFTMAX" else {}
    model = one_op(op, [var(input_type, x.shape, given)], [var(output_type, x.shape, output)], **options)
    codes = (x / given.scale + given.zero_point).astype(input_type)
    try:
        (result,) = oracle.run(model.to_bytes(), [[codes]])[0]
    except oracle.OracleRefused:
        return np.inf
    return np.abs(output.dequantize(result) - FUNCTIONS[op](x)).max()


@pytest.mark.parametrize(("op", "input_type", "output_type", "fixed"), FIXED_OUTPUTS)
def test_litert_is_right_with_the_fixed_output_range_and_no_other(op, input_type, output_type, fixed):
    tolerance = max(1.5 * fixed.scale, 1e-3)
    assert litert_error(op, input_type, output_type, fixed) <= tolerance
    if op == "TANH" and output_type != "int16":
        # LiteRT makes a lookup table for any output range, so hold this one to the function's own.
        least, greatest = np.iinfo(output_type).min, np.iinfo(output_type).max
        assert [(code - fixed.zero_point) * fixed.scale for code in (least, greatest + 1)] == [-1, 1]
        return
    coarser = rq.Quantization(2 * fixed.scale, fixed.zero_point)
    assert litert_error(op, input_type, output_type, coarser) > 4 * tolerance

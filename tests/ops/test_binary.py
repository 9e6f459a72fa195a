"""The element-wise operators of several inputs, against the runtimes."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same, target_warns
from support.elementwise import binary_case, code_pairs, random_q
from support.graphs import const, one_op, random_values, var

COMPARISONS = ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
OUTPUT_SPANS = {"ADD": 16, "SUB": 16, "MUL": 40, "DIV": 30, "SQUARED_DIFFERENCE": 100, "PRELU": 20}

QUANTIZED = {
    "litert": dict.fromkeys(["ADD", "SUB", "MUL", "DIV", "PRELU"], "int8 uint8 int16")
    | {"SQUARED_DIFFERENCE": "int8"},
    "xnnpack": dict.fromkeys(["ADD", "SUB", "MUL", "DIV", "PRELU"], "int8 uint8 int16")
    | {"SQUARED_DIFFERENCE": "int8"},
    "tflite": dict.fromkeys(["ADD", "SUB", "MUL"], "int8 uint8 int16")
    | {"DIV": "uint8", "PRELU": "int8 uint8", "SQUARED_DIFFERENCE": "int8"},
    "tflm": dict.fromkeys(["ADD", "SUB", "MUL", "PRELU", "SQUARED_DIFFERENCE"], "int8 int16")
    | {"DIV": "int8"},
}


def real(codes, q):
    return (codes.astype(np.float64) - q[1]) * q[0]


@pytest.mark.parametrize(
    ("target", "op", "dtype"),
    [(target, op, dtype) for target, ops in QUANTIZED.items() for op in ops for dtype in ops[op].split()],
)
def test_codes(rng, target, op, dtype):
    for activation in ACTIVATIONS:
        a, b = code_pairs(rng, dtype)
        if op == "PRELU" and dtype == "int16":
            b = b.astype(np.int8)
        qa, qb, output = (
            random_q(rng, dtype, 12),
            random_q(rng, b.dtype, 8),
            random_q(rng, dtype, OUTPUT_SPANS[op]),
        )
        options = {} if op in ("PRELU", "SQUARED_DIFFERENCE") else {"fused_activation_function": activation}
        if op == "DIV":  # the runtimes shift by over 31 bits where the quotient is less than a step
            b[b == qb[1]] += 1
            large = np.abs(real(a, qa) / real(b, qb)) >= output[0]
            a, b = a[large], b[large]
        warns = "quotient" if op == "DIV" else None
        assert_matches(*binary_case(op, a, b, qa, qb, output, **options), target, warns=warns)


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
@pytest.mark.parametrize("scales", [(1, 1, 2), (1, 2, 4), (3, 1, 2), (1, 1, 1), (40, 1, 1), (1, 0.3, 600)])
def test_ties_and_lopsided_scales(rng, target, op, scales):
    q = [(scale / 16, zero_point) for scale, zero_point in zip(scales, (3, -7, 11), strict=True)]
    assert_matches(*binary_case(op, *code_pairs(rng, "int8"), *q), target)


@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
def test_xnnpack_leaves_extreme_ratios_to_the_builtin_kernels(rng, op):
    q = (0.07, 3), (1.3e-5, -7), (0.11, 11)
    assert_matches(*binary_case(op, *code_pairs(rng, "int8"), *q), "xnnpack")


@pytest.mark.parametrize("target", ["litert", "xnnpack", "tflite", "tflm"])
@pytest.mark.parametrize("op", ["ADD", "SUB"])
def test_int16_powers_of_two(rng, target, op):
    for exponents in (-12, -15, -12), (-13, -12, -12), (-12, -12, -12):
        for shifts in True, False:
            q = [(2.0**exponent, 0) for exponent in exponents]
            assert_matches(*binary_case(op, *code_pairs(rng, "int16"), *q, pot_scale_int16=shifts), target)


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", 0), ("uint8", 128)])
def test_mul_from_int16_to_8_bits(rng, dtype, zero_point):
    q = (2**-15, 0)
    assert_matches(*binary_case("MUL", *code_pairs(rng, "int16"), q, q, (2**-7, zero_point), dtype))


def test_quotients_below_a_step_are_right_where_litert_overshifts(rng):
    a, b = code_pairs(rng, "int8")
    b[b == 0] = 1
    q = (0.01, 3), (0.05, 0), (0.1, -5)
    model, inputs = binary_case("DIV", a, b, *q)
    exact = np.clip(real(a, q[0]) / real(b, q[1]) / 0.1 - 5, -128, 127)
    with target_warns("DIV"):
        assert np.abs(rq.Interpreter(model).invoke(*inputs)[0] - exact).max() < 0.501


def test_a_sum_whose_multiplier_aborts_litert_saturates(isa):
    a, b = np.array([[1, 0, -1, 100], [-1, 1, 0, 100]], np.int8)
    model, inputs = binary_case("ADD", a, b, (1.0, 0), (1.0, 0), (1e-7, 0))
    with target_warns("ADD"):
        assert rq.Interpreter(model).invoke(*inputs)[0].tolist() == [0, 127, -128, 127]


@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
@pytest.mark.parametrize(
    "shapes",
    [
        ((), ()),
        ((5, 70), ()),
        ((3,), (1, 40, 90, 3)),
        ((1, 196, 1), (1, 196, 50)),
        ((48, 48, 1), (1, 17)),
        ((2, 1, 3, 1, 2, 1), (4, 1, 5, 1, 3)),
        ((3, 9000), (9000,)),
        ((2, 0, 3), (1, 3)),
    ],
    ids=str,
)
def test_broadcasting(rng, dtype, shapes):
    a, b = (random_values(rng, var(dtype, shape)) for shape in shapes)
    q = [] if dtype == "float32" else [random_q(rng, dtype, span) for span in (8, 8, 16)]
    for op in "SUB", "MUL":
        assert_matches(*binary_case(op, a, b, *q))


@pytest.mark.parametrize("threads", [1, 3])
def test_rank_8_on_threads(rng, isa, threads):
    a = rng.standard_normal((3, 1, 5, 1, 7, 1, 9, 1), np.float32)
    b = rng.standard_normal((2, 1, 3, 1, 4, 1, 5), np.float32)
    model, inputs = binary_case("SUB", a, b)
    assert_same(rq.Interpreter(model, threads=threads).invoke(*inputs)[0], a - b, np.inf)


@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "MAXIMUM", "LESS"])
@pytest.mark.parametrize("side", [0, 1])
def test_one_constant_code_becomes_a_table(rng, op, side):
    q = [random_q(rng, "int8", span) for span in (8, 8, 30)]
    operands = [var("int8", (3, 300), q[0])]
    operands.insert(side, const(np.int8(37), q[1]))
    model = one_op(op, operands, [var("bool", (3, 300)) if op == "LESS" else var("int8", (3, 300), q[2])])
    x = random_values(rng, model.inputs[0])
    assert_matches(model, x)
    assert rq.Interpreter(model).profile(x).kernel[0].startswith("lookup") or rq.info()["isa"] == "ref"


PLAIN = {
    "ADD": "float32 float16 int16 int32 int64",
    "SUB": "float32 int32 int64",
    "MUL": "float32 float16 int16 int32 int64 uint32",
    "DIV": "float32 int32",
    "SQUARED_DIFFERENCE": "float32 int32",
    "PRELU": "float32",
    "MAXIMUM": "float32 float16 int8 uint8 int16 int32 int64",
    "MINIMUM": "float32 float16 int8 uint8 int16 int32 int64",
    "FLOOR_DIV": "float32 int8 int16 int32",
    "FLOOR_MOD": "float32 int8 int16 int32 int64",
    "ATAN2": "float32 float64",
    "LOGICAL_AND": "bool",
    "LOGICAL_OR": "bool",
    "BITWISE_XOR": "int8 uint8 int16 uint16 int32 uint32",
    "RIGHT_SHIFT": "int8 uint8 int16 uint16 int32 uint32",
}


@pytest.mark.parametrize(("op", "dtype"), [(op, dtype) for op in PLAIN for dtype in PLAIN[op].split()])
def test_plain_numbers(rng, op, dtype):
    a, b = random_values(rng, var(dtype, (7, 45))), random_values(rng, var(dtype, (7, 45)))
    if b.dtype.kind in "iu":
        b[:4] = rng.integers(-40, 70, (4, 45)).astype(dtype)
        b[b == 0] = 1
    assert_matches(*binary_case(op, a, b), min_db=120)


@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL", "DIV"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_plain_numbers_take_activations(rng, op, dtype):
    a, b = (rng.uniform(-9, 9, 99)).astype(dtype), rng.choice([-3, -1, 1, 2], 99).astype(dtype)
    for activation in ACTIVATIONS:
        assert_matches(*binary_case(op, a, b, fused_activation_function=activation), min_db=np.inf)


def test_pow(rng):
    bases, exponents = rng.integers(-6, 7, 99), rng.integers(0, 11, 99)
    assert_matches(*binary_case("POW", bases.astype(np.int32), exponents.astype(np.int32)))
    assert_matches(*binary_case("POW", bases.astype(np.float32), (exponents / 2 - 2).astype(np.float32)))
    x = var("float32", (3, 33))
    for exponent in 2.0, [3.0], [[[3.0]]], 0.5, -0.5, 0.75:
        y = var("float32", np.broadcast_shapes(x.shape, np.shape(exponent)))
        assert_matches(one_op("POW", [x, exponent], [y]), random_values(rng, x), min_db=120)


@pytest.mark.parametrize(("op", "expected"), [("DIV", -(2**63)), ("FLOOR_DIV", -(2**63)), ("FLOOR_MOD", 0)])
def test_the_least_integer_over_minus_one_wraps(op, expected):
    model, inputs = binary_case(op, np.array([-(2**63)]), np.array([-1]))
    with target_warns("no working", when=op != "FLOOR_MOD"):
        assert rq.Interpreter(model).invoke(*inputs)[0] == expected


@pytest.mark.parametrize("op", COMPARISONS)
def test_comparisons(rng, op):
    a, b = rng.integers(-3, 4, (2, 9, 11))
    for dtype in "float32", "int32", "int64":
        assert_matches(*binary_case(op, a.astype(dtype), b[0].astype(dtype), dtype="bool"))
    special = np.array([np.nan, np.inf, -0.0, 0], np.float32)
    assert_matches(*binary_case(op, special, special[:, None], dtype="bool"))
    for dtype in "int8", "uint8", "int16":
        q = random_q(rng, dtype, 0.5), random_q(rng, dtype, 0.5)
        assert_matches(*binary_case(op, *code_pairs(rng, dtype), *q, dtype="bool"))


@pytest.mark.parametrize("target", ["tflite", "tflm"])
def test_comparisons_of_codes_on_other_targets(rng, target):
    for op in COMPARISONS:
        q = random_q(rng, "int8", 0.5), random_q(rng, "int8", 0.5)
        assert_matches(*binary_case(op, *code_pairs(rng, "int8"), *q, dtype="bool"), target)


def test_codes_with_large_scales_compare_by_value(rng):
    a, b = code_pairs(rng, "int8")
    model, inputs = binary_case("LESS", a, b, (3.0, 5), (8.0, -2), dtype="bool")
    with target_warns("LESS"):
        assert_same(rq.Interpreter(model).invoke(*inputs)[0], 3 * (a - 5.0) < 8 * (b + 2.0))


@pytest.mark.parametrize("dtype", ["float32", "bool", "int8", "int16", "int64"])
@pytest.mark.parametrize(
    ("op", "shapes", "result"),
    [
        ("SELECT", [(4, 5), (4, 5), (4, 5)], (4, 5)),
        ("SELECT", [(4,), (4, 4, 3), (4, 4, 3)], (4, 4, 3)),
        ("SELECT", [(), (4, 5), (4, 5)], (4, 5)),
        ("SELECT", [(1,), (), (1, 1)], (1,)),
        ("SELECT_V2", [(3, 1, 5), (4, 1), ()], (3, 4, 5)),
    ],
    ids=str,
)
def test_select(rng, dtype, op, shapes, result):
    operands = [var(*spec) for spec in zip(["bool", dtype, dtype], shapes, strict=True)]
    assert_matches(one_op(op, operands, [var(dtype, result)]), [random_values(rng, x) for x in operands])


@pytest.mark.parametrize(("dtype", "target"), [("float32", "litert"), ("int32", "litert"), ("int8", "tflm")])
def test_add_n(rng, dtype, target):
    q, output = ((0.0173, 0), (0.0391, -9)) if dtype == "int8" else (None, None)
    terms = [var(dtype, (3, 500), q)] * 4
    model = one_op("ADD_N", terms, [var(dtype, (3, 500), output)])
    assert_matches(model, [random_values(rng, term) for term in terms], target)


def test_add_n_counts_each_zero_point_once_unlike_tflm():
    terms = [rq.QArray(np.int8([10, 11, -5]), rq.Quantization(0.5, 10))] * 3
    with target_warns("ADD_N"):
        assert rq.ops.add_n(terms, output=rq.Quantization(0.5, 1), target="tflm").codes.tolist() == [
            1,
            4,
            -44,
        ]


@pytest.mark.parametrize(
    ("op", "b", "q", "message"),
    [
        ("DIV", np.int32([1, 0]), None, "input 1.*division by zero, at element 1"),
        ("DIV", np.int8([5, 0]), (0.5, 5), "division by zero, at element 0"),
        ("FLOOR_DIV", np.int16([0, 1]), None, "division by zero"),
        ("FLOOR_MOD", np.int64([0, 1]), None, "division by zero"),
        ("POW", np.int32([2, -1]), None, "element 1 is -1.*negative powers"),
    ],
)
def test_undefined_integers_are_bad_data(op, b, q, message):
    model, inputs = binary_case(op, b, b, q, q, q)
    net = rq.Interpreter(model)
    with pytest.raises(ValueError, match=message) as caught:
        net.invoke(*inputs)
    assert not isinstance(caught.value, rq.ModelError)


F23, CODES = var("float32", (2, 3)), var("int8", (2, 3), (0.5, 0))


@pytest.mark.parametrize(
    ("op", "inputs", "output", "message"),
    [
        ("ADD", [F23, var("float32", (2,))], F23, r"\[2,3\] and \[2\] do not broadcast"),
        ("ADD", [F23, CODES], F23, "input 1.*must be float32"),
        ("MUL", [CODES, CODES], F23, "output 0.*must be int8"),
        ("SUB", [CODES, var("int8", (2, 3))], CODES, "input 1.*needs a scale"),
        ("ADD", [var("float32", (60000, 1)), var("float32", (60000,))], F23, "a tensor holds"),
        ("LESS", [F23, F23], F23, "output 0.*must be bool"),
        ("SELECT", [var("bool", (3,)), F23, F23], F23, r"input 0.*shape must be \[2,3\]"),
        ("SELECT_V2", [F23, F23, F23], F23, "input 0.*must be bool"),
        ("ADD_N", [F23, var("float32", (3,))], F23, "input 1.*shape must be"),
        ("ADD_N", [CODES, var("int8", (2, 3), (0.25, 0))], CODES, "quantized like input 0"),
    ],
)
def test_bad_graphs(op, inputs, output, message):
    with pytest.raises(rq.ModelError, match=message):
        rq.Interpreter(one_op(op, inputs, [output]))


@pytest.mark.parametrize("target", ["litert", "xnnpack"])
@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE"])
def test_infinity_becomes_the_largest_float_except_in_xnnpack(op, target):
    a, b = np.float32([1, -np.inf, np.inf, 3e38, 2]), np.float32([-np.inf, 2, 3, 3e38, 0])
    x = var("float32", a.shape)
    assert_matches(one_op(op, [x, x], [x]), [a, b], target, np.inf)

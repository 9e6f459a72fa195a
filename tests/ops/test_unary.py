"""The element-wise operators of one input, against the runtimes."""

import itertools

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same, target_warns
from support.elementwise import every_code, random_q, unary_case
from support.graphs import const, one_op, random_values, var

TARGETS = ["litert", "xnnpack", "tflite", "tflm"]
NOT_IN_REFERENCE_RESOLVER = {"CEIL", "ELU", "ROUND"}
FIXED_OUTPUTS = {
    "LOGISTIC": {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)},
    "TANH": {"int8": (2**-7, 0), "uint8": (2**-7, 128), "int16": (2**-15, 0)},
}

LITERT_CODES = {
    **dict.fromkeys(["RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "GELU"], "int8 uint8 int16"),
    **dict.fromkeys(["RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"], "int8 uint8"),
    **dict.fromkeys(["ABS", "EXP", "LOG", "SQRT", "RSQRT"], "int8 int16"),
    "ELU": "int8",
}
CODES = {
    "litert": LITERT_CODES,
    "xnnpack": LITERT_CODES,
    "tflite": LITERT_CODES | {"GELU": "int8 uint8", "ELU": "", "SQRT": ""},
    "tflm": dict.fromkeys(["RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "ABS", "RSQRT"], "int8 int16")
    | {"HARD_SWISH": "int8", "ELU": "int8"},
}


def oracle_for(op, target="litert"):
    return "builtin" if target == "litert" and op in NOT_IN_REFERENCE_RESOLVER else None


@pytest.mark.parametrize(
    ("target", "op", "dtype"),
    [(target, op, dtype) for target, ops in CODES.items() for op in ops for dtype in ops[op].split()],
)
def test_every_code(rng, target, op, dtype):
    for number, span in enumerate([2, 7, 14, 20]):
        q = random_q(rng, dtype, span)
        output = FIXED_OUTPUTS[op][dtype] if op in FIXED_OUTPUTS else random_q(rng, dtype, span)
        options = {
            "LEAKY_RELU": {"alpha": [0.2, 0.001, 1.7, -0.3][number]},
            "GELU": {"approximate": number % 2 == 1},
        }.get(op, {})
        x = every_code(dtype)
        if op.endswith("SQRT"):
            x = x[x >= q[1]]
        if number == 0:  # too few to be tabulated
            x = x[:: x.size // 999 + 1]
        assert_matches(*unary_case(op, x, q, output, **options), target, oracle=oracle_for(op, target))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("op", FIXED_OUTPUTS)
def test_int16_sigmoids_at_powers_of_two(target, op):
    for scale in 2**-13, 2**-12, 2**-12 * 1.0003, 2**-11, 2**-10:
        assert_matches(*unary_case(op, every_code("int16"), (scale, 0), (2**-15, 0)), target)


FLOAT_OPS = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1
    RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH"""


@pytest.mark.parametrize("op", FLOAT_OPS.split())
def test_floats(rng, op):
    options = {"LEAKY_RELU": [{"alpha": 0.3}], "GELU": [{}, {"approximate": True}]}.get(op, [{}])
    for spread, chosen in itertools.product([0.01, 1, 12], options):
        x = np.append(rng.standard_normal(999) * spread, np.arange(-5, 6) / 2 * spread).astype(np.float32)
        if op == "RSQRT":
            x = np.append(x, np.float32([-0.0, 0, np.inf]))
        assert_matches(*unary_case(op, x, **chosen), min_db=110, oracle=oracle_for(op))


@pytest.mark.parametrize("op", ["COS", "FLOOR", "LOGISTIC", "NEG", "SIN", "TANH"])
def test_float16(rng, op):
    assert_matches(*unary_case(op, (rng.standard_normal(999) * 3).astype(np.float16)), min_db=60)


@pytest.mark.parametrize(
    ("op", "dtypes"),
    [
        ("ABS", "int16 int32"),
        ("NEG", "int8 int16 int32 int64"),
        ("SIGN", "int32 float64"),
        ("LOGICAL_NOT", "bool"),
    ],
)
def test_plain_numbers(rng, op, dtypes):
    for dtype in dtypes.split():
        x = random_values(rng, var(dtype, (3, 33)))
        x[0, :2] = 0, np.iinfo(dtype).min if x.dtype.kind == "i" else 1e-300
        assert_matches(*unary_case(op, x))


@pytest.mark.parametrize("op", ["SQRT", "RSQRT"])
@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -100), ("int16", 0)])
def test_roots_below_at_and_above_zero(op, dtype, zero_point):
    model, [x] = unary_case(op, np.array([0, 1, 2], dtype) + zero_point, (0.01, zero_point), (0.1, 0))
    assert_matches(model, x)
    with pytest.raises(ValueError, match=f"{op}.*element 2 is negative"):
        rq.Interpreter(model).invoke(x[::-1] - 1)


def floats_around_ties(rng, dtype, scale, zero_point):
    steps = rng.integers(np.iinfo(dtype).min - 9, np.iinfo(dtype).max + 9, 1024) - zero_point + 0.5
    ties = (steps * scale).astype(np.float32)
    return np.concatenate(
        [ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), ties * np.float32(0.77)]
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantize_floats(rng, target, dtype):
    for q in random_q(rng, dtype, 10), (0.25, random_q(rng, dtype, 1)[1] | (dtype != "int16")):
        if (target, dtype) != ("tflm", "uint8"):
            assert_matches(
                *unary_case("QUANTIZE", floats_around_ties(rng, dtype, *q), None, q, dtype), target
            )
        x = random_values(rng, var(dtype, (150,)))
        assert_matches(*unary_case("DEQUANTIZE", x, q, None, "float32"), target, min_db=np.inf)


def test_quantize_saturates_where_litert_overflows(isa):
    x = np.tile(np.float32([1e20, np.inf, -1e20, -np.inf, np.nan]), 9)
    with target_warns("QUANTIZE"):
        assert rq.ops.quantize(x, rq.Quantization(0.1, -3)).codes.tolist() == [127, 127, -128, -128, -128] * 9


LITERT_PAIRS = [
    *itertools.product(["int8", "uint8"], ["int8", "uint8", "int16"]),
    *itertools.product(["int16"], ["int8", "int16", "int32"]),
    ("int32", "int8"),
    ("int32", "int16"),
]
TFLM_PAIRS = [
    *itertools.product(["int8", "int16"], ["int8", "int16", "int32"]),
    ("int8", "uint8"),
    ("uint8", "int8"),
    ("int32", "int16"),
]
PAIRS = {
    "tflm": TFLM_PAIRS,
    "tflite": [pair for pair in LITERT_PAIRS if pair[1] != "int16" or "8" not in pair[0]],
}


@pytest.mark.parametrize(
    ("target", "source", "result"),
    [(target, *pair) for target in TARGETS for pair in PAIRS.get(target, LITERT_PAIRS)],
)
def test_requantize(rng, target, source, result):
    x = every_code(source) if source != "int32" else rng.integers(-(2**20), 2**20, 4096, np.int32)
    q = random_q(rng, source, 2**11 if source == "int32" else 1)
    outputs = [random_q(rng, result, span * (2**10 if result == "int32" else 1)) for span in (0.6, 3, 400)]
    for output in *outputs, (q[0], outputs[0][1]), (4 * q[0], outputs[0][1]):
        assert_matches(*unary_case("QUANTIZE", x, q, output, result), target)


def test_xnnpack_requantizes_a_few_bytes_as_the_reference_does():
    x = np.arange(-7, 8, dtype=np.int8)
    assert_matches(*unary_case("QUANTIZE", x, (0.25, 3), (1.0, 100), "uint8"), "xnnpack")


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_per_channel(rng, axis, dtype):
    shape = (3, 4, 5)
    q = rq.Quantization(rng.uniform(0.005, 0.05, shape[axis]), rng.integers(0, 99, shape[axis]), axis)
    [codes] = assert_matches(*unary_case("QUANTIZE", rng.standard_normal(shape, np.float32), None, q, dtype))
    assert_matches(*unary_case("DEQUANTIZE", codes, q, None, "float32"), min_db=np.inf)


def test_dequantize_constant_int4_by_channel_and_block(rng):
    codes, output = rng.integers(-8, 8, (3, 64), np.int8), [var("float32", (3, 64))]
    for q in rq.Quantization(0.3, 1), rq.Quantization([0.1, 0.2, 0.3], axis=0):
        assert_matches(one_op("DEQUANTIZE", [const(codes, q, "int4")], output), [[]], min_db=np.inf)
    scales = rng.uniform(0.1, 1, 6).astype(np.float16).astype(np.float32)
    model = one_op("DEQUANTIZE", [const(codes, rq.Quantization(scales, block_size=32), "int4")], output)
    assert_same(rq.Interpreter(model).invoke()[0], codes * scales.repeat(32).reshape(3, 64), np.inf)


def test_every_float16_converts_as_in_numpy(isa):
    halves = every_code("uint16").view(np.float16)
    with np.errstate(invalid="ignore"):  # on Arm, NumPy warns of the signalling NaNs
        expected = halves.astype(np.float32)
    assert_same(rq.ops.dequantize(halves), expected, np.inf)
    ordered = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.append((ordered[1:] + ordered[:-1]) / 2, np.float32([65520, -1e9, np.nan]))
    x = np.concatenate([ordered, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    with np.errstate(over="ignore"):
        assert_same(rq.ops.cast(x, np.float16), x.astype(np.float16), np.inf)


CAST_TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "float16",
    "float32",
    "float64",
]


@pytest.mark.parametrize("source", CAST_TYPES)
def test_cast(rng, source):
    x = random_values(rng, var(source, (70,)))
    if x.dtype.kind == "f":
        x = np.append(x * 300, [0, np.nan, np.inf, -np.inf, 6e4, -6e4]).astype(source)
    for result in CAST_TYPES:
        assert_matches(*unary_case("CAST", x, dtype=result), min_db=np.inf)


@pytest.mark.parametrize(("low", "high", "bits"), [(-1.1, 2.3, 8), (0.2, 1.5, 4), (-3.0, -0.5, 16)])
def test_fake_quant(rng, low, high, bits):
    x = rng.standard_normal(999, np.float32) * 2
    assert_matches(*unary_case("FAKE_QUANT", x, min=low, max=high, num_bits=bits), min_db=np.inf)


def test_fake_quant_narrow_range_has_one_step_fewer():
    y = rq.ops.fake_quant(np.linspace(-2, 2, 99), -1.5, 1.5, num_bits=3, narrow_range=True)
    assert np.unique(y).tolist() == [-1.5, -1, -0.5, 0, 0.5, 1, 1.5]


@pytest.mark.parametrize("shape", [(), (2, 0, 3), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_any_rank_and_empty_tensors(isa, shape):
    assert_same(rq.ops.exp(np.zeros(shape)), np.ones(shape, np.float32))
    assert_same(
        rq.ops.tanh(rq.QArray(np.zeros(shape, np.int8), rq.Quantization(0.1))).codes, np.zeros(shape, np.int8)
    )


FLOATS, BYTES, WORDS = var("float32", (2, 3)), var("int8", (2, 3), (0.5, 0)), var("int16", (2, 3), (0.5, 0))


@pytest.mark.parametrize(
    ("op", "x", "y", "options", "message"),
    [
        ("RELU", FLOATS, BYTES, {}, "output 0.*must be float32"),
        ("SIN", BYTES, BYTES, {}, "int8"),
        ("TANH", var("int8", (2, 3)), BYTES, {}, "input 0.*needs a scale"),
        ("LOGISTIC", WORDS, WORDS, {}, "output 0.*must be 1/32768"),
        ("HARD_SWISH", BYTES, var("int8", (2, 3), (0.001, 0)), {}, "must be above 1/128 of the input's"),
        ("LEAKY_RELU", BYTES, BYTES, {"alpha": np.inf}, "alpha is inf"),
        ("QUANTIZE", FLOATS, var("int8", (2, 3)), {}, "output 0.*needs a scale"),
        ("QUANTIZE", FLOATS, FLOATS, {}, "output 0.*must be one of"),
        ("DEQUANTIZE", var("int8", (2, 3)), FLOATS, {}, "input 0.*needs a scale"),
        ("FAKE_QUANT", FLOATS, FLOATS, {"min": 1.0, "max": 1.0, "num_bits": 8}, "not empty"),
        ("FAKE_QUANT", FLOATS, FLOATS, {"max": 1.0, "num_bits": 40}, "num_bits is 40"),
    ],
)
def test_bad_graphs(op, x, y, options, message):
    with pytest.raises(rq.ModelError, match=message):
        rq.Interpreter(one_op(op, [x], [y], **options))

"""Operators that move data, against LiteRT in the types that it takes and against NumPy beyond them."""

import numpy as np
import pytest

import requant as rq
from support.check import assert_matches, assert_same
from support.graphs import const, one_op, random_values, var

CODES = ["float32", "int8", "uint8", "int16"]
NUMBERS = [*CODES, "int32", "int64"]
ALL = [*NUMBERS, "bool"]
QUANTIZATIONS = {"int8": (0.5, -7), "uint8": (0.5, 131), "int16": (0.5, 0)}


def of(dtype, shape=()):
    return var(dtype, shape, QUANTIZATIONS.get(dtype))


def check(rng, op, inputs, outputs, **options):
    model = one_op(op, inputs, outputs, **options)
    return assert_matches(model, [random_values(rng, tensor) for tensor in model.inputs], min_db=np.inf)


def random_shape(rng, rank, largest=5):
    return tuple(rng.integers(1, largest + 1, rank).tolist())


@pytest.mark.parametrize("dtype", ALL)
def test_views(rng, dtype):
    x = of(dtype, (2, 1, 3, 1, 4))
    check(rng, "RESHAPE", [x, [4, -1]], [of(dtype)])
    check(rng, "RESHAPE", [x], [of(dtype)], new_shape=(-1, 2, 2))
    check(rng, "RESHAPE", [of(dtype, (1, 1)), const(np.zeros(0, np.int32))], [of(dtype)])
    check(rng, "SQUEEZE", [x], [of(dtype)])
    check(rng, "SQUEEZE", [x], [of(dtype)], squeeze_dims=(-2,))
    for axis in (0, 2, -1):
        check(rng, "EXPAND_DIMS", [x, axis], [of(dtype)])


def test_reshape_takes_its_shape_at_run_time(rng):
    model = one_op("RESHAPE", [of("int8", (2, 6)), var("int32", (2,))], [of("int8")])
    x = random_values(rng, model.inputs[0])
    assert_matches(model, [[x, np.array(shape, np.int32)] for shape in ([3, 4], [-1, 1], [3, 4])])


def test_reshape_of_nothing(rng):
    check(rng, "RESHAPE", [of("float32", (0, 6)), [0, -1]], [of("float32")])
    check(rng, "RESHAPE", [of("float32", (0, 6)), [-1, 3]], [of("float32")])


@pytest.mark.parametrize("dtype", ALL)
def test_transpose(rng, dtype):
    for rank in range(1, 7):
        check(
            rng,
            "TRANSPOSE",
            [of(dtype, random_shape(rng, rank)), rng.permutation(rank).tolist()],
            [of(dtype)],
        )
    check(rng, "TRANSPOSE", [of(dtype, (2, 37, 3, 19)), [0, -2, -1, 1]], [of(dtype)])


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
def test_large_and_rank_8_moves_equal_numpy(rng, dtype):
    for shape in [(300, 517), (3, 70, 5, 130), (2, 3, 2, 1, 3, 2, 2, 3), (4, 0, 3)]:
        x, order = random_values(rng, var(dtype, shape)), rng.permutation(len(shape))
        twos = [2 if size < 3 else 1 for size in shape]
        margins = rng.integers(0, 3, (len(shape), 2))
        np.testing.assert_array_equal(rq.ops.transpose(x, order), x.transpose(order), strict=True)
        np.testing.assert_array_equal(rq.ops.tile(x, twos), np.tile(x, twos), strict=True)
        np.testing.assert_array_equal(rq.ops.reverse_v2(x, order[:2]), np.flip(x, order[:2]), strict=True)
        np.testing.assert_array_equal(
            rq.ops.pad(x, margins, 3), np.pad(x, margins, constant_values=3), strict=True
        )


@pytest.mark.parametrize("dtype", ALL)
def test_slice(rng, dtype):
    for rank in range(1, 6):
        shape = random_shape(rng, rank)
        begin = rng.integers(0, shape)
        size = np.where(rng.random(rank) < 0.3, -1, rng.integers(0, shape - begin, endpoint=True))
        index_type = np.int64 if rank % 2 else np.int32
        check(
            rng, "SLICE", [of(dtype, shape), begin.astype(index_type), size.astype(index_type)], [of(dtype)]
        )


def random_index(rng, shape):
    """Return a NumPy index, and the same as STRIDED_SLICE's inputs and masks."""
    index = []
    for size in shape:
        ends = [None if rng.random() < 0.3 else int(rng.integers(-size - 2, size + 3)) for _ in "be"]
        index.append(
            int(rng.integers(-size, size))
            if rng.random() < 0.25
            else slice(*ends, int(rng.choice([1, 1, 2, 3, -1, -2])))
        )
    if rng.random() < 0.4:
        first = int(rng.integers(len(index)))
        index[first : first + int(rng.integers(1, 3))] = [...]
    if rng.random() < 0.4:
        index.insert(int(rng.integers(len(index) + 1)), None)

    def mask(holds):
        return sum(1 << i for i, entry in enumerate(index) if holds(entry))

    rows = [
        (e.start or 0, e.stop or 0, e.step)
        if isinstance(e, slice)
        else (e, e + 1, 1)
        if isinstance(e, int)
        else (0, 0, 1)
        for e in index
    ]
    return (
        tuple(index),
        [list(column) for column in zip(*rows, strict=True)],
        {
            "begin_mask": mask(lambda e: isinstance(e, slice) and e.start is None),
            "end_mask": mask(lambda e: isinstance(e, slice) and e.stop is None),
            "ellipsis_mask": mask(lambda e: e is ...),
            "new_axis_mask": mask(lambda e: e is None),
            "shrink_axis_mask": mask(lambda e: isinstance(e, int)),
        },
    )


@pytest.mark.parametrize("dtype", ALL)
def test_strided_slice(rng, dtype):
    for _ in range(25):
        shape = random_shape(rng, rng.integers(1, 5))
        _, vectors, masks = random_index(rng, shape)
        check(rng, "STRIDED_SLICE", [of(dtype, shape), *vectors], [of(dtype)], **masks)
    check(rng, "STRIDED_SLICE", [of(dtype, (6, 7)), [1, 2], [3, 4], [1, 2]], [of(dtype)], offset=True)
    check(rng, "STRIDED_SLICE", [of(dtype, (6, 7, 2)), [1], [3], [1]], [of(dtype)])


def test_strided_slice_equals_numpy_indexing(rng):
    for _ in range(200):
        x = random_values(rng, var("int16", random_shape(rng, rng.integers(1, 8), 4)))
        index, vectors, masks = random_index(rng, x.shape)
        np.testing.assert_array_equal(rq.ops.strided_slice(x, *vectors, **masks), x[index], strict=True)


@pytest.mark.parametrize("dtype", ALL)
def test_joins_and_cuts(rng, dtype):
    for axis in (0, 1, -1):
        shapes = [np.array([2, 3, 4]) for _ in range(3)]
        for shape, size in zip(shapes, (1, 0, 5), strict=True):
            shape[axis] = size
        check(rng, "CONCATENATION", [of(dtype, shape) for shape in shapes], [of(dtype)], axis=axis)
        if dtype == "bool":
            continue
        check(rng, "PACK", [of(dtype, (2, 3))] * 3, [of(dtype)], axis=axis, values_count=3)
        check(rng, "SPLIT_V", [of(dtype, (6, 6, 6)), [1, -1, 2], axis], [of(dtype)] * 3, num_splits=3)
        if dtype != "int64":
            check(rng, "UNPACK", [of(dtype, (3, 3, 3))], [of(dtype)] * 3, axis=axis, num=3)
            check(rng, "SPLIT", [axis, of(dtype, (4, 2, 6))], [of(dtype)] * 2, num_splits=2)


def test_concatenation_rescales_uint8(rng):
    for _ in range(20):
        a, b, out = [(rng.uniform(0.01, 0.1), int(rng.integers(256))) for _ in range(3)]
        check(
            rng,
            "CONCATENATION",
            [var("uint8", (40, 9), q) for q in (a, out, b)],
            [var("uint8", (), out)],
            axis=-1,
        )


@pytest.mark.parametrize("dtype", NUMBERS)
def test_pads(rng, dtype):
    for rank in range(1, 6):
        x = of(dtype, random_shape(rng, rank))
        margins = rng.integers(0, 3, (rank, 2), np.int64 if rank == 2 else np.int32)
        check(rng, "PAD", [x, margins], [of(dtype)])
        check(rng, "PADV2", [x, margins, of(dtype)], [of(dtype)])
        for mode, edge in (("REFLECT", 1), ("SYMMETRIC", 0)):
            margins = rng.integers(0, np.array(x.shape)[:, None] - edge, (rank, 2), np.int32, endpoint=True)
            check(rng, "MIRROR_PAD", [x, margins], [of(dtype)], mode=mode)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_block_moves(rng, dtype):
    check(rng, "SPACE_TO_BATCH_ND", [of(dtype, (2, 5, 7, 3)), [2, 3], [[1, 2], [0, 2]]], [of(dtype)])
    check(rng, "SPACE_TO_BATCH_ND", [of(dtype, (2, 5, 3)), [3], [[1, 3]]], [of(dtype)])
    check(rng, "BATCH_TO_SPACE_ND", [of(dtype, (12, 3, 4, 3)), [2, 3], [[1, 0], [2, 1]]], [of(dtype)])
    check(rng, "BATCH_TO_SPACE_ND", [of(dtype, (6, 3, 2)), [3], [[0, 2]]], [of(dtype)])
    if dtype != "int16":
        check(rng, "SPACE_TO_DEPTH", [of(dtype, (2, 6, 9, 2))], [of(dtype)], block_size=3)
        check(rng, "DEPTH_TO_SPACE", [of(dtype, (2, 3, 4, 12))], [of(dtype)], block_size=2)


def test_dilation_written_as_batch_moves_equals_a_dilated_convolution(rng):
    x = rq.QArray(random_values(rng, var("int8", (1, 9, 11, 5))), rq.Quantization(0.05, 37))
    weights = rq.QArray(rng.integers(-127, 128, (4, 3, 3, 5), np.int8), rq.Quantization(0.01))
    bias, output = rng.integers(-999, 999, 4, np.int32), rq.Quantization(0.3, -9)
    images = rq.ops.space_to_batch_nd(x, [2, 2], [[2, 3], [2, 3]])
    images = rq.ops.conv2d(images, weights, bias, padding="valid", output=output)
    by_moves = rq.ops.batch_to_space_nd(images, [2, 2], [[0, 1], [0, 1]])
    dilated = one_op(
        "CONV_2D",
        [
            var("int8", x.shape, x.quantization),
            const(weights.codes, weights.quantization),
            const(bias, (0.0005, 0)),
        ],
        [var("int8", (), output)],
        stride_h=1,
        stride_w=1,
        dilation_h_factor=2,
        dilation_w_factor=2,
    )
    assert_same(by_moves.codes, assert_matches(dilated, x.codes)[0])


@pytest.mark.parametrize("dtype", ALL)
def test_repeats_and_reversals(rng, dtype):
    check(rng, "BROADCAST_TO", [of(dtype, (3, 1, 2)), [2, 3, 4, 2]], [of(dtype)])
    check(rng, "REVERSE_V2", [of(dtype, (3, 4, 2)), [-2]], [of(dtype)])
    check(rng, "TILE", [of(dtype, (3, 1, 2)), [2, 3, 2]], [of(dtype)])


@pytest.mark.parametrize("dtype", ["float32", "uint8", "int16", "int32", "int64"])
def test_reverse_sequence(rng, dtype):
    for time, batch in ((1, 0), (0, 2), (2, 1)):
        check(
            rng,
            "REVERSE_SEQUENCE",
            [of(dtype, (4, 4, 4, 2)), [0, 4, 3, 1]],
            [of(dtype)],
            seq_dim=time,
            batch_dim=batch,
        )


@pytest.mark.parametrize("dtype", ALL)
@pytest.mark.parametrize("index_type", [np.int16, np.int32, np.int64])
def test_gathers(rng, dtype, index_type):
    x = of(dtype, (3, 4, 5, 2))
    check(rng, "GATHER", [x, rng.integers(0, 4, (2, 3), index_type)], [of(dtype)], axis=1)
    check(rng, "GATHER", [x, index_type(1)], [of(dtype)], axis=-1)
    check(rng, "GATHER", [x, rng.integers(0, 5, (3, 6), index_type)], [of(dtype)], axis=2, batch_dims=1)
    for length in (1, 2, 4):
        check(
            rng, "GATHER_ND", [x, rng.integers(0, x.shape[:length], (2, 3, length), index_type)], [of(dtype)]
        )


@pytest.mark.parametrize(
    ("table_type", "quantization", "output"),
    [
        ("float32", None, "float32"),
        ("int8", (0.02, 0), "int8"),
        ("int8", (0.02, 0), "float32"),
        ("uint8", (0.02, 0), "float32"),
        ("int4", (0.02, 0), "float32"),
        ("int8", (np.linspace(0.01, 0.2, 7), 0, 0), "float32"),
    ],
)
def test_embedding_lookup(rng, table_type, quantization, output):
    table = const(random_values(rng, var(table_type, (7, 2, 3))), quantization, table_type)
    model = one_op("EMBEDDING_LOOKUP", [var("int32", (5,)), table], [var(output, ())])
    assert_matches(model, rng.integers(0, 7, 5, np.int32), min_db=np.inf)


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int32", "int64"])
def test_scatters(rng, dtype):
    check(rng, "SCATTER_ND", [[[1, 0], [2, 1], [1, 0]], var(dtype, (3, 4)), [3, 2, 4]], [var(dtype, ())])
    check(
        rng, "SPARSE_TO_DENSE", [[[0, 1], [2, 0]], [3, 2], var(dtype, (2,)), var(dtype, ())], [var(dtype, ())]
    )
    check(rng, "SPARSE_TO_DENSE", [[1, 3], [5], var(dtype, ()), var(dtype, ())], [var(dtype, ())])
    if dtype != "uint8":
        check(rng, "DYNAMIC_UPDATE_SLICE", [var(dtype, (4, 5)), var(dtype, (2, 3)), [1, 9]], [var(dtype, ())])
    for axis in (0, 1, -1):
        check(
            rng,
            "ONE_HOT",
            [[[0, 3], [-1, 9], [2, 2]], 4, var(dtype, ()), var(dtype, ())],
            [var(dtype, ())],
            axis=axis,
        )


def test_generated_tensors(rng):
    x = var("float32", (2, 0, 3))
    check(rng, "SHAPE", [x], [var("int64", ())], out_type="int64")
    check(rng, "RANK", [x], [var("int32", ())])
    check(rng, "BROADCAST_ARGS", [[3, 1, 2], [4, 1]], [var("int32", ())])
    check(rng, "WHERE", [var("bool", (3, 4, 2))], [var("int64", ())])
    check(rng, "BITCAST", [var("int32", (3,))], [var("uint8", ())])
    check(rng, "BITCAST", [var("int16", (3, 2))], [var("int32", ())])
    for dtype in ("float32", "int8", "int16", "int32", "int64", "bool"):
        check(rng, "FILL", [[2, 3], of(dtype)], [of(dtype)])
    for dtype in ("float32", "int32", "int64"):
        check(rng, "ZEROS_LIKE", [var(dtype, (2, 3))], [var(dtype, ())])
        for bounds in ((2, 11, 3), (5, -4, -2), (3, 3, 1), (0.1, 9.7, 1.3)):
            check(rng, "RANGE", [np.array(bound, dtype) for bound in bounds], [var(dtype, ())])


@pytest.mark.parametrize("target", ["tflite", "tflm", "xnnpack"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "int16"])
def test_other_targets_pad_and_join_alike(rng, target, dtype):
    x = of(dtype, (1, 3, 4, 2))
    for model in (
        one_op("PAD", [x, [[0, 0], [1, 2], [2, 0], [0, 1]]], [of(dtype, (1, 6, 6, 3))]),
        one_op(
            "MIRROR_PAD", [x, [[0, 0], [1, 2], [2, 0], [0, 1]]], [of(dtype, (1, 6, 6, 3))], mode="REFLECT"
        ),
        one_op("CONCATENATION", [x, x], [of(dtype, (1, 3, 8, 2))], axis=-2),
        one_op("TRANSPOSE", [x, [0, 3, 1, 2]], [of(dtype, (1, 2, 3, 4))]),
        one_op("STRIDED_SLICE", [x, [0, 2, 0, 0], [1, 0, 4, 2], [1, -1, 3, 1]], [of(dtype, (1, 2, 2, 2))]),
    ):
        if (target, dtype, model.nodes[0].op) != ("tflm", "int16", "MIRROR_PAD"):  # which it lacks
            assert_matches(model, [random_values(rng, tensor) for tensor in model.inputs], target)


def test_functions_equal_numpy():
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    image = x.reshape(1, 2, 2, 6)
    ops, pairs = rq.ops, [[0, 0], [1, 2], [2, 1]]
    for actual, expected in [
        (ops.reshape(x, (-1, 8)), x.reshape(-1, 8)),
        (ops.squeeze(x[:1], 0), x[0]),
        (ops.expand_dims(x, -1), x[..., None]),
        (ops.bitcast(x, np.int32), x.view(np.int32)),
        (ops.broadcast_to(x[0, 0], (2, 4)), x[[0, 0], 0]),
        (ops.broadcast_args((3, 1), 4), [3, 4]),
        (ops.slice(x, (0, 1, 2), (1, -1, 2)), x[:1, 1:, 2:]),
        (ops.dynamic_update_slice(x[0, 0], x[1, 0, :2], 1), [0, 12, 13, 3]),
        (ops.concatenation([x, x], -1), np.concatenate([x, x], -1)),
        (ops.concatenation([1.0, 2.0]), [1, 2]),
        (ops.pack([x, x], 1), np.stack([x, x], 1)),
        (ops.unpack(x, 1), [x[:, i] for i in range(3)]),
        (ops.split(x, 2, 2), np.split(x, 2, 2)),
        (ops.split_v(x, [1, -1], 1)[1], x[:, 1:]),
        (ops.pad(x, pairs), np.pad(x, pairs)),
        (ops.mirror_pad(x, pairs, "symmetric"), np.pad(x, pairs, "symmetric")),
        (ops.space_to_depth(image, 2), x.reshape(1, 1, 1, 24)),
        (ops.depth_to_space(x.reshape(1, 1, 1, 24), 2), image),
        (ops.reverse_sequence(x[0], [2, 0, 4]), [[1, 0, 2, 3], [4, 5, 6, 7], [11, 10, 9, 8]]),
        (ops.gather(x, [2, 0], 1), x[:, [2, 0]]),
        (ops.gather_nd(x, [[1, 2]]), x[[1], [2]]),
        (ops.embedding_lookup([1], x), x[[1]]),
        (ops.scatter_nd([[1], [1]], [2.0, 3.0], 3), [0, 5, 0]),
        (ops.sparse_to_dense([2], 3, [7], -1), [-1, -1, 7]),
        (ops.one_hot([1, 0], 2), [[0, 1], [1, 0]]),
        (ops.where(x > 21), np.argwhere(x > 21)),
        (ops.shape(x), x.shape),
        (ops.rank(x), 3),
        (ops.fill((2, 1), 2.5), [[2.5], [2.5]]),
        (ops.zeros_like(x), 0 * x),
        (ops.range(1, 2, 0.25), [1, 1.25, 1.5, 1.75]),
    ]:
        assert np.shape(actual) == np.shape(expected)
        np.testing.assert_array_equal(actual, expected)


def test_a_qarray_is_padded_with_real_zeros():
    q = rq.QArray(np.array([5], np.int8), rq.Quantization(0.5, -3))
    assert rq.ops.pad(q, [[1, 1]]).dequantize().tolist() == [0, 4, 0]


X = np.zeros((2, 3, 4), np.float32)
IMAGE = X[None]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rq.ops.reshape(X, (5, -1)), r"24 values do not fit the new shape \[5,-1\]"),
        (lambda: rq.ops.reshape(X, (-1, -1)), "more than one -1"),
        (lambda: rq.ops.reshape(X, (1,) * 9), "rank of 9"),
        (lambda: rq.ops.squeeze(X, 1), "axis 1 cannot be squeezed"),
        (lambda: rq.ops.expand_dims(X, 4), r"axis 4 is outside \[-4, 4\)"),
        (lambda: rq.ops.bitcast(X.astype(np.int8), np.int16), "last axis must have size 2"),
        (lambda: rq.ops.transpose(X, (0, 1, 1)), "names axis 1 twice"),
        (lambda: rq.ops.broadcast_to(X, (3, 4)), "does not broadcast"),
        (lambda: rq.ops.tile(X, (1, 1, 2**30)), "would have size"),
        (lambda: rq.ops.slice(X, (0, 2, 0), (1, 2, 1)), "do not lie within axis 1"),
        (lambda: rq.ops.strided_slice(X, [0], [1], [0]), "stride of axis 0 is 0"),
        (lambda: rq.ops.strided_slice(X, [2], [3], shrink_axis_mask=1), "position 2 is outside axis 0"),
        (lambda: rq.ops.strided_slice(X, [0] * 4, [1] * 4), "sliced along 4 axes"),
        (lambda: rq.ops.strided_slice(X, [0, 0], [1, 1], ellipsis_mask=3), "more than one ellipsis"),
        (lambda: rq.ops.concatenation([X, X[:, 1:]], 0), r"input 1.*shape must be \[2,3,4\]"),
        (lambda: rq.ops.concatenation([]), "at least one"),
        (
            lambda: rq.ops.concatenation([rq.QArray(np.int8([1]), rq.Quantization(s)) for s in (1, 2)]),
            "quantize it to those",
        ),
        (lambda: rq.ops.split(X, 2, 1), "2 equal parts"),
        (lambda: rq.ops.split_v(X, [1, 1], 1), "must add up to 3"),
        (lambda: rq.ops.pad(X, [[0, 0], [0, -1], [0, 0]]), "axis 1 cannot be padded by 0 and -1"),
        (lambda: rq.ops.mirror_pad(X, [[2, 0], [0, 0], [0, 0]]), "axis 0 is too short"),
        (lambda: rq.ops.mirror_pad(X, [[0, 0]] * 3, "wrap"), "mode is WRAP"),
        (lambda: rq.ops.space_to_depth(IMAGE, 0), "block_size is 0"),
        (lambda: rq.ops.space_to_depth(IMAGE, 2), "multiples of 2"),
        (lambda: rq.ops.depth_to_space(IMAGE, 3), "multiple of 9"),
        (lambda: rq.ops.space_to_batch_nd(IMAGE, [2, 2], [[0, 0]] * 2), "not a multiple"),
        (lambda: rq.ops.batch_to_space_nd(IMAGE, [0, 1], [[0, 0]] * 2), "each size must be"),
        (lambda: rq.ops.gather(X, [2]), r"index 2 is outside \[0, 2\)"),
        (lambda: rq.ops.gather(X, [[0]], 1, batch_dims=1), "first 1 axes must match"),
        (lambda: rq.ops.gather_nd(X, [[0, -1]]), "index -1 is outside"),
        (lambda: rq.ops.embedding_lookup([7], X), "index 7 is outside"),
        (lambda: rq.ops.scatter_nd([[3]], [1.0], 3), "index 3 is outside"),
        (lambda: rq.ops.reverse_sequence(X, [4, 0]), "length 4 is outside"),
        (lambda: rq.ops.range(0, 5, 0), "must lead from the start to the limit"),
        (lambda: rq.ops.range(0.0, 5, -1), "must lead from the start to the limit"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()

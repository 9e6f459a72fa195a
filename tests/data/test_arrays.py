"""Data held in Python: shapes, dtypes, codes, containers and checks."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from requant._data import Preprocess, open_data
from requant._data.dataset import BATCH_BYTES
from requant._model import Quantization
from requant._model.qarray import QArray
from support.feeding import read, tensor

ROW = tensor((1, 3))
INT8 = tensor((1, 3), "int8", Quantization(0.5, -128))
PAIR = tensor((1, 3), name="a"), tensor((1, 2), "int32", name="b")
X = np.arange(0, 120, 10, dtype=np.float32).reshape(4, 3)
CODES = (2 * X - 128).astype(np.int8)
IDS = np.arange(8).reshape(4, 2)
Y = [2, 0, 1, 1]


@pytest.mark.parametrize(
    ("shape", "signature", "given", "expected"),
    [
        ((1, 4, 5, 3), None, (7, 4, 5, 3), (7, 1, 4, 5, 3)),
        ((1, 4, 5, 3), None, (7, 1, 4, 5, 3), (7, 1, 4, 5, 3)),
        ((1, 4, 5, 3), None, (4, 5, 3), (1, 1, 4, 5, 3)),
        ((1, 4, 4, 1), None, (4, 4, 4), (4, 1, 4, 4, 1)),
        ((1, 4, 4, 1), None, (4, 4, 1), (1, 1, 4, 4, 1)),
        ((1, 4, 4, 1), None, (4, 4), (1, 1, 4, 4, 1)),
        ((1, 4, 5, 1), None, (7, 1, 4, 5), (7, 1, 4, 5, 1)),
        ((1, 1, 6), None, (7, 6), (7, 1, 1, 6)),
        ((1, 1), None, (7,), (7, 1, 1)),
        ((1,), None, (7,), (7, 1)),
        ((), None, (7,), (7,)),
        ((), None, (), (1,)),
        ((6,), None, (7, 6), (7, 6)),
        ((6,), None, (6,), (1, 6)),
        ((2, 6), None, (7, 2, 6), (7, 2, 6)),
        ((2, 6), None, (2, 6), (1, 2, 6)),
        ((1, 6), (-1, 6), (7, 6), (7, 1, 6)),
        ((1, 1, 1, 3), (-1, -1, -1, 3), (7, 4, 5, 3), (7, 1, 4, 5, 3)),
    ],
)
def test_shapes(shape, signature, given, expected, rng):
    x = rng.random(given, np.float32)
    assert_array_equal(read(x, tensor(shape, signature=signature))[0], x.reshape(expected), strict=True)


@pytest.mark.parametrize(
    ("shape", "given", "message"),
    [
        ((1, 4, 5, 3), (7, 3, 4, 5), "looks like NCHW"),
        ((1, 3, 4, 5), (7, 4, 5, 3), "looks like NHWC"),
        ((1, 4, 5, 3), (7, 60), r"\[7, 60\].*\[N, 4, 5, 3\]"),
        ((2, 6), (8, 6), r"reshape\(-1, 2, 6\)"),
        ((1, 6), (0, 6), "empty"),
    ],
)
def test_wrong_shapes(shape, given, message):
    with pytest.raises(ValueError, match=message):
        open_data(np.zeros(given), [tensor(shape)])


@pytest.mark.parametrize(
    "data",
    [
        X.astype(np.float64),
        X.astype(">f4"),
        X.astype(np.uint8),
        np.asfortranarray(X),
        np.broadcast_to(X, X.shape),
        np.repeat(X, 2, axis=1)[:, ::2],
        X.tolist(),
        (X,),
        [X[:3], X[3:3], X[3:]],
        list(X),
        [[x[None]] for x in X],
        {"image": X},
        QArray(CODES, INT8.quantization),
        QArray(np.int8(X / [1, 2, 1]), Quantization([1, 2, 1], axis=1)),
    ],
)
def test_forms_of_one_input(data):
    (batch,) = open_data(data, [ROW]).batches()
    assert_array_equal(batch.inputs[0], X[:, None], strict=True)
    assert batch.inputs[0].flags.c_contiguous
    assert batch.labels is None


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        ((X, IDS), None),
        ([X, IDS], None),
        ({"b": IDS, "first": X}, None),
        ([(X[:1], IDS[:1]), {"a": X[1:], "b": IDS[1:]}], None),
        (((X, IDS), Y), Y),
        ([({"a": X, "b": IDS}, Y)], Y),
        ([(X, IDS, Y)], Y),
    ],
)
def test_forms_of_two_inputs(data, labels):
    a, b, found = read(data, *PAIR, input_names={"first": 0})
    assert_array_equal(a[:, 0], X, strict=True)
    assert_array_equal(b[:, 0], IDS.astype(np.int32), strict=True)
    assert found == labels


@pytest.mark.parametrize(
    ("data", "inputs", "error", "message"),
    [
        ((X, X), [ROW], ValueError, "1 input.*2 array"),
        (X, PAIR, ValueError, "2 input.*1 array"),
        ({"a": X, "c": IDS}, PAIR, ValueError, "no input 'c'"),
        ({"a": X}, PAIR, ValueError, "nothing for input 'b'"),
        ((X, IDS[:3]), PAIR, ValueError, "4 for input 'a', 3 for input 'b'"),
        ((X, IDS + 0.5), PAIR, ValueError, "sample 0 of input 'b' holds 0.5"),
        ((X, IDS << 29), PAIR, ValueError, "sample 2 .* does not fit int32"),
        (X.astype(str), [ROW], TypeError, "needs numbers"),
        (None, [ROW], TypeError, "not NoneType"),
        (["a.png"], [ROW], TypeError, "not str"),
        ([], [ROW], ValueError, "empty"),
        (iter([]), [ROW], ValueError, "empty"),
        ([(X, Y), X], [ROW], ValueError, "only some batches have labels"),
    ],
)
def test_bad_data(data, inputs, error, message):
    with pytest.raises(error, match=message):
        read(data, *inputs)


def test_the_inputs_own_dtype_is_ambiguous():
    with pytest.raises(ValueError, match=r"ambiguous.*codes=True"):
        open_data(CODES, [INT8])
    assert_array_equal(read(CODES, INT8, codes=True)[0][:, 0], CODES, strict=True)
    assert_array_equal(read(CODES, INT8, codes=True, real=True)[0][:, 0], X, strict=True)
    assert_array_equal(read(np.int8(X), INT8, codes=False)[0][:, 0], X, strict=True)
    assert_array_equal(read(np.uint8(X), INT8)[0][:, 0], X, strict=True)
    assert_array_equal(read(np.int8(X), tensor((1, 3), "int8", Quantization(1, 0)))[0][:, 0], X)


def test_a_qarray_stays_codes_only_in_the_inputs_quantization():
    assert_array_equal(read(QArray(CODES, INT8.quantization), INT8)[0][:, 0], CODES, strict=True)
    assert_array_equal(read(QArray(np.int8(X / 2), Quantization(2)), INT8)[0][:, 0], X, strict=True)


def test_codes_must_be_codes():
    with pytest.raises(TypeError, match="needs integers"):
        read(X, INT8, codes=True)
    with pytest.raises(ValueError, match="does not fit int8"):
        read(np.uint8(2 * X), INT8, codes=True)
    with pytest.raises(ValueError, match="no quantized input"):
        read(CODES, ROW, codes=True)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "-infinity"), (1e300, "1e.300")])
def test_a_non_finite_value_names_its_sample(value, name):
    x = np.zeros((9, 3))
    x[7, 1] = value
    with pytest.raises(ValueError, match=f"sample 7 of input 'image' holds {name}"):
        list(open_data(iter([x[:2], x[2:]]), [ROW]).batches(2))


@pytest.mark.parametrize(("top", "message"), [(255, "far outside"), (1 / 255, "sliver"), (1.2, None)])
def test_badly_scaled_data_warns_once(top, message, rng):
    data = open_data(top * rng.random((100, 3)), [tensor((1, 3), "int8", Quantization(1 / 255, -128))])
    with warnings.catch_warnings(record=True, action="always") as caught:
        list(data.batches(10))
        list(data.batches(10))
    assert [(message in str(w.message), w.filename) for w in caught] == [(True, __file__)] * bool(message)


def test_batches_are_bounded_and_consecutive():
    x = np.broadcast_to(np.arange(100, dtype=np.uint8)[:, None], (100, 100_000))
    for data in (x, iter(x)):
        batches = list(open_data(data, [tensor((1, 100_000))], labels=range(100)).batches())
        assert max(batch.inputs[0].nbytes for batch in batches) in range(BATCH_BYTES // 2, BATCH_BYTES + 1)
        for batch in batches:
            indices = list(range(batch.start, batch.start + len(batch)))
            assert batch.inputs[0][:, 0, -1].tolist() == batch.labels.tolist() == indices
        assert sum(map(len, batches)) == 100


def test_a_generator_may_refill_its_buffer_and_runs_once():
    def samples():
        buffer = np.empty(3, np.float32)
        for buffer[:], y in zip(X, Y, strict=True):
            yield buffer, y

    data = open_data(samples(), [ROW])
    assert (data.count, data.repeatable) == (None, False)
    (batch,) = data.batches()
    assert (batch.inputs[0][:, 0].tolist(), batch.labels.tolist()) == (X.tolist(), Y)
    with pytest.raises(ValueError, match="only once"):
        list(data.batches())


def test_samples_of_different_lengths_get_their_own_batches():
    data = open_data([np.ones((2, 5)), np.ones((1, 7))], [tensor((1, 1), signature=(1, -1))])
    assert [batch.inputs[0].shape for batch in data.batches()] == [(2, 1, 5), (1, 1, 7)]


def test_preprocess_sees_one_sample_of_its_own():
    def halve(sample):
        sample /= 2
        return sample[:3]

    wide = np.hstack([X, X])
    x, labels = read((wide, Y), ROW, preprocess=halve)
    assert (x[:, 0].tolist(), labels) == ((X / 2).tolist(), Y)
    assert_array_equal(wide[:, :3], X)
    assert_array_equal(read((IDS, X), *PAIR, preprocess=lambda pair: pair[::-1])[0][:, 0], X)


def test_preprocess_resizes_centres_and_scales():
    image = np.broadcast_to(np.uint8([10, 20, 30]), (9, 7, 3))
    result = Preprocess((4, 5), mean=(2, 4, 6), scale=0.5)(image)
    assert_array_equal(result, np.broadcast_to(np.float32([4, 8, 12]), (4, 5, 3)), strict=True)
    with pytest.raises(ValueError, match="mean has 2 channels"):
        Preprocess(mean=(1, 2))(image)
    with pytest.raises(ValueError, match="size"):
        Preprocess(0)


@pytest.mark.parametrize("container", [list, tuple, iter, lambda clips: [clip.tolist() for clip in clips]])
def test_clips_of_unequal_length_are_each_one_sample_for_preprocess(container):
    clips = container([np.arange(12.0), np.arange(16.0)])
    x, labels = read(clips, tensor((1, 2)), preprocess=lambda clip: np.resize(clip, 16)[-2:])
    assert (x[:, 0].tolist(), labels) == ([[2, 3], [14, 15]], None)

"""What a calibration covers: signatures, called subgraphs, masks and kept samples; and how two merge."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.control import counting_loop
from support.quantizing import Network
from support.shared import shared

VERSION_2 = Path(__file__).parent / "calibration_2.npz"


def two_signatures():
    """The signature "square" gives x * x, and "twice" gives x + x."""
    graphs = []
    for op in ("MUL", "ADD"):
        builder = Builder()
        x, y = builder.input("float32", (1, 2)), builder.tensor("float32", (1, 2))
        builder.node(op, [x, x], [y])
        graphs.append(builder.subgraph([y]))
    keys = [rq.Signature(key, number, {"x": 0}, {"y": 1}) for number, key in enumerate(["square", "twice"])]
    return rq.Model(tuple(graphs), signatures=tuple(keys))


def of_both_signatures():
    model = two_signatures()
    square = rq.calibrate(model, np.float32([[1, 2], [3, -4]]), signature="square", keep=1)
    return square | rq.calibrate(model, np.float32([[5, 6]]), signature="twice", keep=1)


@pytest.mark.parametrize(
    "make",
    [
        of_both_signatures,
        lambda: pickle.loads(pickle.dumps(of_both_signatures())),
        lambda: rq.Calibration.load(VERSION_2),
    ],
    ids=["new", "pickled", "file of version 2"],
)
def test_calibrations_of_two_signatures_merge(make):
    both = make()
    assert (both.subgraphs, both.count, both.outliers()) == ((0, 1), 3, [])
    assert (both.range(1), both.subgraph(1).range(1)) == ((1, 16), (10, 12))
    assert np.ravel(both.channels(1)).tolist() == [1, 4, 9, 16, 5, 10]
    assert [(k.subgraph, k.samples.tolist(), k.inputs[0].tolist()) for k in both._kept] == [
        (0, [1], [[[3, -4]]]),
        (1, [2], [[[5, 6]]]),
    ]
    assert both.without([2]).subgraphs == (0,)
    assert [kept.subgraph for kept in both.without([2])._kept] == [0]
    assert both.digest == of_both_signatures().digest


def test_a_subgraph_that_was_not_calibrated_is_named():
    twice = rq.calibrate(two_signatures(), np.float32([[5, 6]]), signature="twice")
    assert twice.range(1) == (10, 12)
    with pytest.raises(ValueError, match=r"covers the subgraphs \[1\], not 0"):
        twice.subgraph(0)
    with pytest.raises(ValueError, match="different models"):
        twice | rq.calibrate(counting_loop("ADD"), (np.int32([[1]]), np.float32([[1, 2]])))


def test_two_parts_of_the_data_merge_into_the_whole(rng):
    net = Network(rng, (1, 5, 5, 3))
    model, data = net.model([net.dense(net.conv(net.x, 8, "RELU"), 9)]), net.samples(50)
    whole, parts = rq.calibrate(model, data), rq.calibrate(model, data[:21]) | rq.calibrate(model, data[21:])
    for theirs, ours in ((whole, parts), (whole.without([3, 30]), parts.without([3, 30]))):
        for index in whole.tensors:
            for method in ("minmax", "percentile:99", "mse", "kl", "moving_average"):
                assert ours.range(index, method) == theirs.range(index, method)
            np.testing.assert_allclose(ours.channels(index), theirs.channels(index), atol=1e-6)


def test_a_loops_body_is_calibrated_on_every_turn():
    model = counting_loop("ADD")
    calibration = rq.calibrate(model, (np.int32([[3], [0]]), np.float32([[1, -2], [100, 100]])))
    body = calibration.subgraph(2)
    x, doubled = body.tensors
    assert (body.range(x), body.range(doubled)) == ((-8, 4), (-16, 8))
    assert body.channels(x).mean == pytest.approx([7 / 3, -14 / 3])
    assert rq.calibrate(model, (np.int32([[0]]), np.float32([[1, 2]]))).subgraphs == (0, 1)


def test_the_composites_of_a_signature_are_calibrated():
    model = rq.load(shared("exports/llama_f32.tflite"))
    decode = model.subgraphs[1]
    data = tuple(np.ones((2, *decode.tensors[i].shape), decode.tensors[i].dtype) for i in decode.inputs)
    called = {
        n.options["decomposition_subgraph_index"] for n in decode.nodes if n.op == "STABLEHLO_COMPOSITE"
    }
    assert set(rq.calibrate(model, data, signature="decode").subgraphs) == {1, *called}


def test_kept_samples_are_spread_over_the_data_whatever_its_batches():
    data = np.arange(1, 2001, dtype=np.float32).reshape(1000, 2)
    assert rq.calibrate(two_signatures(), data)._kept == ()
    (kept,) = rq.calibrate(two_signatures(), iter(np.array_split(data, 7)), keep=20)._kept
    np.testing.assert_array_equal(kept.inputs[0][:, 0], data[kept.samples])
    assert len(kept.samples) == 20
    assert np.diff([0, *kept.samples, 1000]).max() < 2 * 1000 / 20
    assert len(rq.calibrate(two_signatures(), data[:5], keep=20)._kept[0].samples) == 5


def masked_softmax(mask):
    builder = Builder()
    x = builder.input("float32", (1, 3))
    scores, y = builder.tensor("float32", (1, 3)), builder.tensor("float32", (1, 3))
    builder.node("ADD", [x, builder.constant(np.float32([mask]))], [scores])
    builder.node("SOFTMAX", [scores], [y], beta=1.0)
    return rq.Model((builder.subgraph([y]),)), scores


def test_an_infinite_mask_stays_out_of_the_statistics():
    model, scores = masked_softmax([0, 0, -np.inf])
    calibration = rq.calibrate(model, np.float32([[1, 2, 50], [-3, 4, 60]]))
    assert calibration.range(scores) == (-3, 4)
    assert calibration._record.histogram(calibration.tensors.index(scores)).sum() == 4
    assert np.ravel(calibration.channels(scores)).tolist() == [-3, 2, 0, 1, 4, 0, -1, 3, 0]


def test_nan_that_comes_from_a_constant_is_not_blamed_on_the_sample():
    with pytest.raises(ValueError, match="model's constant"):
        rq.calibrate(masked_softmax([0, 0, np.nan])[0], np.ones((2, 3), np.float32))


@pytest.mark.parametrize("name", ["maxpool", "resnet_data", "bert_data"])
def test_pytorchs_exports_are_calibrated(name):
    model = shared(f"exports/{name.removesuffix('_data')}_f32.tflite")
    calibration = rq.calibrate(model, shared(f"exports/{name}.npz"))
    assert np.abs([calibration.range(index) for index in calibration.tensors]).max() < 1e6


@pytest.mark.parametrize("size", [8, 4096])
def test_a_bin_counts_past_sixteen_bits(size):
    graph = two_signatures().subgraphs[1]
    model = rq.Model((replace(graph, tensors=tuple(replace(t, shape=(1, size)) for t in graph.tensors)),))
    histogram = rq.calibrate(model, np.ones((200_000 // size, size), np.float32))._record.histogram(0)
    assert histogram[histogram > 0].tolist() == [200_000 // size * size]


MANY_TENSORS = """
import numpy as np, requant as rq
from requant._model import Builder
builder = Builder()
x = y = builder.input("float32", (1, 8))
for _ in range(5000):
    last, y = y, builder.tensor("float32", (1, 8))
    builder.node("MUL", [last, builder.constant(np.float32([-1.0001]))], [y])
model, data = rq.Model((builder.subgraph([y]),)), np.random.RandomState(0).randn(200, 8).astype("f")
rq.calibrate(model, data, threads=2)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.slow
def test_small_tensors_take_little_memory():
    done = subprocess.run([sys.executable, "-c", MANY_TENSORS], capture_output=True, check=True)
    assert int(done.stdout) < 150_000  # in kB

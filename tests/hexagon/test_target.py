"""rq.Hexagon as a target: its options, each way of running, and failures."""

import dataclasses
import gc
import pickle
from pathlib import Path

import numpy as np
import pytest

import requant as rq
from requant._native import _core
from support.graphs import random_values
from support.layers import DEPTHWISE, make_layer
from support.shared import shared


@pytest.fixture(scope="module")
def resnet():
    return rq.load(shared("corpus/models/resnet8_int8.tflite"))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"device": "emulater"}, ValueError),
        ({"device": 3}, TypeError),
        ({"max_partitions": 0}, ValueError),
        ({"min_nodes": -1}, ValueError),
        ({"min_nodes": 1.5}, TypeError),
        ({"hazards": "ignore"}, ValueError),
        ({"max_batch_size": 0}, ValueError),
        ({"powersave_level": 256}, ValueError),
        ({"debug_level": -1}, ValueError),
        ({"library_path": 3}, TypeError),
        ({"library_path": "a;b"}, ValueError),
        ({"timeout": 0}, ValueError),
        ({"timeout": "1"}, TypeError),
    ],
)
def test_a_bad_option_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        rq.Hexagon(**options)


def test_the_target_is_an_immutable_value(rng, resnet):
    target = rq.Hexagon(min_nodes=1, hazards="cpu")
    assert {pickle.loads(pickle.dumps(target))} == {target}
    with pytest.raises(dataclasses.FrozenInstanceError):
        target.min_nodes = 3
    net, x = rq.Interpreter(resnet, target), random_values(rng, resnet.inputs[0])
    np.testing.assert_equal(pickle.loads(pickle.dumps(net)).invoke(x), net.invoke(x))


@pytest.mark.parametrize("device", ["host", "emulator"])
def test_predict_on_several_threads_equals_invoke(rng, resnet, device):
    samples = rng.integers(-128, 128, (4, 32, 32, 3), np.int8)
    single = rq.Interpreter(resnet, "hexagon", threads=1)
    codes = np.concatenate([single.invoke(x[None])[0] for x in samples])
    scores = rq.Interpreter(resnet, rq.Hexagon(device), threads=3).predict(samples, codes=True)
    np.testing.assert_array_equal(scores, rq.QArray(codes, resnet.outputs[0].quantization).dequantize())


def test_trace_shows_each_tensor_inside_a_partition(resnet):
    with np.load(shared("corpus/data/cifar10_test.npz")) as data:  # on noise, the last layers drift apart
        x = rq.ops.quantize(data["x"][:1].astype(np.float32), resnet.inputs[0].quantization)
    dsp, cpu = (rq.Interpreter(resnet, target).trace(x) for target in ("hexagon", "litert"))
    made = [node.outputs[0] for node in resnet.nodes]
    gaps = [np.abs(dsp[i].codes.astype(int) - cpu[i].codes).mean() for i in made]
    assert 0 < max(gaps) < 2


@pytest.mark.filterwarnings("ignore:.*Hexagon delegate")
def test_compare_finds_the_miscomputed_nodes_by_their_own_error(rng):
    model = rq.load(shared("bench/unet_int8.tflite"))
    dsp, x = rq.Interpreter(model, "hexagon"), model.inputs[0]
    layers = rq.compare(rq.Interpreter(model), dsp, rq.QArray(random_values(rng, x), x.quantization)).layers
    flagged = layers.node.isin(dsp.offload.node[dsp.offload.hazard.notna()])
    assert flagged.sum() == 3
    assert layers.local_sqnr_db[flagged].max() < layers.local_sqnr_db[~flagged].min()


def test_profile_names_the_offloaded_nodes(rng, resnet):
    table = rq.Interpreter(resnet, "hexagon").profile(random_values(rng, resnet.inputs[0]), runs=1)
    assert set(table.kernel) == {"hexagon"}
    assert table.time[0] > 0


def test_a_missing_library_is_an_error_but_lowering_needs_none(resnet, tmp_path):
    target = rq.Hexagon(tmp_path / "libhexagon_interface.so")
    with pytest.raises(rq.DeviceError, match="libhexagon_interface"):
        rq.Interpreter(resnet, target)
    (graph,) = target.lower(resnet)
    assert graph.model_nodes == list(range(len(resnet.nodes)))


def test_a_depthwise_convolution_of_requant_ops_is_offloaded():
    """With `max_batch_size`, a node that stayed on the CPU would be an error."""
    x, weights = (rq.QArray(np.ones((1, 3, 3, 2), np.int8), rq.Quantization(0.1, 0)) for _ in range(2))
    bias = rq.QArray(np.zeros(2, np.int32), rq.Quantization(0.01, 0))
    target = rq.Hexagon(min_nodes=1, max_batch_size=1)
    result = rq.ops.depthwise_conv2d(
        x, weights, bias, padding="valid", output=rq.Quantization(0.01, 0), target=target
    )
    assert result.codes.ravel().tolist() == [9, 9]


def children():
    return {pid for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()}


def test_the_emulator_ends_with_its_interpreter(resnet):
    before = children()
    net = rq.Interpreter(resnet, rq.Hexagon("emulator"))
    started = children() - before
    assert len(started) == 1
    del net
    assert not started & children()


def test_any_allocation_may_fail(rng):
    shapes = (1, 5, 5, 64), (1, 5, 5, 64), (1, 3, 3, 64)
    model = make_layer(
        rng, DEPTHWISE, "int8-channels", *shapes, padding="SAME", stride_h=2, stride_w=2, depth_multiplier=1
    ).model()
    x, target = random_values(rng, model.inputs[0]), rq.Hexagon(min_nodes=1)
    expected = rq.Interpreter(model, target).invoke(x)
    gc.collect()
    live, outputs, n = _core.live_allocations(), None, 0
    while outputs is None:
        _core.fail_allocation(n := n + 1)
        try:
            target.lower(model)
            outputs = rq.Interpreter(model, target, threads=1).invoke(x)
        except MemoryError:
            pass
        finally:
            unreached = _core.fail_allocation(0)
        assert _core.live_allocations() == live
    assert unreached
    np.testing.assert_equal(outputs, expected)

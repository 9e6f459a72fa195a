"""Allocations that fail, and memory that must come back."""

import gc
import itertools
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._native import _core
from support.check import assert_same
from support.control import counting_loop
from support.graphs import one_op, var
from support.shared import shared
from support.stateful import cell

DIGITS = rq.samples.digits()
X = DIGITS.x[:3]
CLIPS = rq.Sequences([np.ones((3, 2)), np.ones((2, 2))], {"state_out": "state_in"})


def zeros(model):
    return [np.zeros(tensor.shape, tensor.dtype) for tensor in model.inputs]


def each_call(model, target=None):
    net = rq.Interpreter(model, target, threads=2)
    inputs = zeros(model)
    net.trace(*inputs)
    net.profile(*inputs, runs=1)
    return net.invoke(*inputs)[0]


JOBS = {
    "int8": lambda: each_call(DIGITS.int8_model),
    "float32": lambda: each_call(DIGITS.float_model),
    "hexagon": lambda: each_call(DIGITS.int8_model, "hexagon"),
    "recurrent": lambda: each_call(rq.load(shared("corpus/models/mnist_lstm_int8.tflite"))),
    "hybrid": lambda: each_call(rq.load(shared("corpus/models/anomaly_autoencoder_hybrid.tflite"))),
    "loop": lambda: rq.Interpreter(counting_loop("CONCATENATION")).invoke([4], [1, 2])[1],
    "predict": lambda: rq.Interpreter(DIGITS.int8_model, threads=2).predict(X),
    "calibrate": lambda: np.array(rq.calibrate(DIGITS.float_model, X, threads=1).range(0, "mse")),
    "sequences": lambda: np.asarray(
        rq.compare(cell(), cell(0.75), CLIPS, signature="step", threads=1).layers.sqnr_db
    ),
    "compare": lambda: np.asarray(
        rq.compare(DIGITS.float_model, DIGITS.int8_model, X, threads=1).layers.sqnr_db
    ),
}


@pytest.fixture
def live_blocks():
    gc.collect()
    before = _core.live_allocations()
    yield before
    _core.fail_allocation(0)
    gc.collect()
    assert _core.live_allocations() == before


@pytest.mark.parametrize("job", JOBS)
def test_each_allocation_may_fail(job, live_blocks):
    expected = JOBS[job]()
    for n in itertools.count(1):
        _core.fail_allocation(n)
        try:
            result = JOBS[job]()
        except MemoryError:
            continue
        assert _core.fail_allocation(0), f"the failure of allocation {n} went unnoticed"
        break
    assert n > 20
    assert_same(result, expected, np.inf)


def test_an_interpreter_recovers_from_each_failed_allocation(live_blocks):
    model = DIGITS.int8_model
    x = np.ones((5, *model.inputs[0].shape[1:]), np.int8)
    expected = rq.Interpreter(model).invoke(x)[0]
    for n in itertools.count(1):
        net = rq.Interpreter(model)
        _core.fail_allocation(n)
        try:
            net.invoke(x), net.trace(x)
        except MemoryError:
            assert_same(net.invoke(x)[0], expected)
            assert_same(net.trace(x).outputs[0].codes, expected)
        else:
            break
    assert n > 20


def test_thousands_of_cycles_leak_nothing(live_blocks):
    model = one_op("ADD", [var("float32", (1, 4)), np.ones(4, np.float32)], [var("float32", (1, 4))])
    file, broken, x = (
        model.to_bytes(),
        one_op("ADD", [var("int8", (2,))], [var("int8", ())]),
        np.ones((1, 4), np.float32),
    )

    def cycle():
        net = rq.Interpreter(rq.load(file), threads=2)
        net.invoke(x), net.trace(x), net.predict(x), net.reset(), rq.Interpreter(model)
        with pytest.raises(rq.ModelError):
            rq.Interpreter(broken)

    def counts():
        gc.collect()
        watched = (x, x.dtype, model, model.tensors[1].data, _core.Interpreter, rq.ModelError)
        return [sys.getrefcount(item) for item in watched], tracemalloc.get_traced_memory()[0]

    for _ in range(1500):
        cycle()
    tracemalloc.start()
    try:
        cycle()
        references, traced = counts()
        for _ in range(500):
            cycle()
        later_references, later_traced = counts()
    finally:
        tracemalloc.stop()
    assert later_references == references
    assert later_traced - traced < 500 * 16  # less than the smallest object in each cycle


def hostile_models():
    huge = (2**10, 2**10, 2**10)
    yield one_op("RELU", [var("float32", (2**20, 2**20))], [var("float32", ())]), "ModelError"
    yield one_op("TILE", [var("int64", (1, 1, 1)), huge], [var("int64", ())]), "MemoryError"
    yield one_op("RELU", [var("float32", huge, is_variable=True)], [var("float32", ())]), "MemoryError"
    model = one_op("ADD", [var("float32", (1,))] * 2, [var("float32", (1,))])
    (subgraph,) = model.subgraphs
    yield rq.Model((replace(subgraph, nodes=(replace(model.nodes[0], inputs=(0, 2)),)),)), "ModelError"
    yield one_op("CALL_ONCE", [], [], init_subgraph_index=0), "ModelError"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_small_hostile_files_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    """The limit on processor time, 1 to 2 seconds for all the files together, only catches a runaway."""
    script = """if True:
        import resource, sys, time, requant as rq
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (64 << 20),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 2,) * 2)
        for path in sys.argv[1:]:
            try:
                rq.Interpreter(path)
            except (rq.ModelError, MemoryError) as error:
                print(type(error).__name__, "the system refused" in str(error))
    """
    paths, expected = [], []
    for number, (model, error) in enumerate(hostile_models()):
        paths.append(tmp_path / f"{number}.tflite")
        model.save(paths[-1])
        expected.append(f"{error} False")
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == expected

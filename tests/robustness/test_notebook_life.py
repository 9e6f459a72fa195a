"""Interrupts, threads and processes: what happens to an interpreter that lives in a notebook."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import requant as rq
from support.check import assert_same
from support.control import counting_loop
from support.graphs import const, one_op, var

TURNS, X = np.int32([1]), np.float32([1, 2])


def interrupted(call):
    """Run a call that would not end by itself, and press Ctrl-C meanwhile."""
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("method", ["invoke", "trace", "profile"])
def test_ctrl_c_stops_an_endless_loop(method):
    net = rq.Interpreter(counting_loop("MAXIMUM", decrement=0))
    interrupted(lambda: getattr(net, method)(TURNS, X))
    assert net.invoke(0 * TURNS, X)[1].tolist() == [1, 2]


@pytest.mark.parametrize("endless", [0, 1, 39])
@pytest.mark.threaded
def test_ctrl_c_stops_predict_whichever_thread_is_stuck(endless):
    net = rq.Interpreter(counting_loop("MAXIMUM", decrement=0), threads=2)
    turns, x = np.zeros(40, np.int32), np.tile(X, (40, 1))
    turns[endless] = 1
    interrupted(lambda: net.predict((turns, x)))
    assert_same(net.predict((0 * turns, x))[1], x)


@pytest.mark.threaded
def test_ctrl_c_stops_one_long_operator(monkeypatch):
    monkeypatch.setenv("REQUANT_ISA", "scalar")
    image, kernel = (
        var("float32", (1, 512, 512, 64), shape_signature=(1, -1, -1, 64)),
        np.ones((64, 49, 49, 64), np.float32),
    )
    bias = np.zeros(64, np.float32)
    model = one_op("CONV_2D", [image, kernel, bias], [var("float32", ())], stride_h=1, stride_w=1)
    net = rq.Interpreter(model, threads=2)
    interrupted(lambda: net.invoke(np.ones(image.shape, np.float32)))  # 2.6 million million products
    assert net.invoke(np.ones((1, 1, 1, 64), np.float32))[0].ravel().tolist() == [64] * 64


def test_a_signal_handler_cannot_reenter():
    net = rq.Interpreter(counting_loop("MAXIMUM", decrement=0))
    previous = signal.signal(signal.SIGALRM, lambda *_: net.reset())
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(RuntimeError, match="already in a call"):
            net.invoke(TURNS, X)
    finally:
        signal.signal(signal.SIGALRM, previous)


@pytest.fixture
def layer(rng):
    """A convolution large enough to be split over threads, an input, and its result on one thread."""
    q, image = (0.05, 3), (1, 48, 48, 24)
    weights = const(rng.integers(-127, 128, (32, 3, 3, 24), np.int8), (0.002, 0))
    inputs = [var("int8", image, q), weights, const(np.zeros(32, np.int32), (0.05 * 0.002, 0))]
    model = one_op("CONV_2D", inputs, [var("int8", (), q)], stride_h=1, stride_w=1)
    x = rng.integers(-128, 128, image, np.int8)
    return rq.Interpreter(model, threads=3), x, rq.Interpreter(model, threads=1).invoke(x)[0]


@pytest.mark.threaded
def test_threads_share_an_interpreter(layer):
    net, x, expected = layer
    real = net.model.outputs[0].quantization.dequantize(expected)

    def work(turn):
        if turn % 3 == 0:
            assert_same(net.invoke(x)[0], expected)
        elif turn % 3 == 1:
            assert_same(net.trace(x).outputs[0].codes, expected)
        else:
            assert_same(net.predict(np.repeat(x, 5, 0), codes=True), np.repeat(real, 5, 0), np.inf)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(60)))) == 60


@pytest.mark.threaded
def test_threads_compare_two_interpreters_in_either_order():
    digits = rq.samples.digits()
    nets = [rq.Interpreter(digits.int8_model, target, threads=2) for target in ("litert", "tflite")]
    with ThreadPoolExecutor(2) as pool:
        reports = pool.map(lambda turn: rq.compare(*nets[:: (-1) ** turn], digits.x[:20]), range(10))
        assert len({report.accuracy.agreement for report in reports}) == 1


def check_in_descendants(net, x, expected, generations):
    assert_same(net.invoke(x)[0], expected)
    if generations:
        child = multiprocessing.get_context("fork").Process(
            target=check_in_descendants, args=(net, x, expected, generations - 1)
        )
        child.start()
        child.join(60)
        assert child.exitcode == 0
        assert_same(net.invoke(x)[0], expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_and_its_fork_keep_working(layer):
    check_in_descendants(*layer, generations=2)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_during_another_threads_call_is_usable():
    net = rq.Interpreter(counting_loop("ADD"), threads=2)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(net.invoke, np.int32([300_000]), X)
        while net._instance.lock.acquire(blocking=False):
            net._instance.lock.release()
            if running.done():
                break
        child = multiprocessing.get_context("fork").Process(target=net.invoke, args=(TURNS, X), daemon=True)
        child.start()
        child.join(60)
    assert child.exitcode == 0


def test_a_spawned_process_receives_an_interpreter(layer):
    net, x, expected = layer
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(net.invoke, (x,))[0], expected)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the system has no CPU affinity")
def test_the_thread_count_respects_the_affinity(layer):
    allowed = os.sched_getaffinity(0)
    assert rq.Interpreter(layer[0].model).threads == len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert rq.Interpreter(layer[0].model).threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_results_outlive_their_interpreter_and_later_calls(layer):
    _, x, expected = layer
    net = rq.Interpreter(layer[0].model.to_bytes())
    (output,), trace = net.invoke(x), net.trace(x)
    net.invoke(-x), net.trace(-x)
    del net
    gc.collect()
    assert_same(output, expected)
    assert_same(trace.outputs[0].codes, expected)


def test_running_a_model_imports_no_heavy_library():
    script = """if True:
        import sys, numpy, requant as rq
        digits = rq.samples.digits()
        rq.Interpreter(digits.int8_model).predict(digits.x)
        print(*{name.partition(".")[0] for name in sys.modules})
    """
    imported = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"pandas", "matplotlib", "jinja2", "rich", "PIL", "h5py", "distributed"} & set(imported)

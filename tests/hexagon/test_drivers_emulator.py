"""The executor as Hexagon code under qemu: the host's bytes, and clean failures."""

import os
import select
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from requant._targets.hexagon import emulator
from support.hexagon_cases import CASES, convolution
from support.hexagon_drivers import (
    BEST_CPU,
    PROGRAMS,
    SCALAR_CPU,
    emulator_driver,
    emulator_paths,
    prepared,
    run_on,
)
from support.hexagon_nn import Graph, Refused, recorded, run
from support.shared import shared_files

forking = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def driver():
    with emulator_driver() as opened:
        yield opened


@pytest.fixture
def graph():
    return convolution(np.random.default_rng(0))[0]


def children():
    return {
        int(pid) for path in Path("/proc/self/task").glob("*/children") for pid in path.read_text().split()
    }


@pytest.fixture
def started():
    """Gives the processes started by this test, and checks that none is left, not even as a zombie."""
    before = children()
    yield lambda: children() - before
    assert children() <= before


def assert_host_bytes(outputs, graph):
    for ours, hosts in zip(outputs, run(graph), strict=True):
        assert ours.shape == hosts.shape
        assert ours.tobytes() == hosts.tobytes()


def test_hvx_kernels_equal_the_scalar_ones():
    program = emulator.build_program(PROGRAMS / "check_hvx.c")
    done = subprocess.run([emulator_paths()[0], program], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("equal after")) == (0, 8), done.stdout + done.stderr


def test_float_arithmetic_of_the_dsp_is_correctly_rounded():
    edges = np.float32([0, -0.0, 1, 3, 255, np.inf, 1e-45, 1e-38, 3e38]).view(np.uint32)
    random = np.random.default_rng(0).integers(0, 2**32, (20000, 2), np.uint32)
    pairs = np.concatenate([random, [(a, b) for a in edges for b in edges]]).view(np.float32)
    program = emulator.build_program(PROGRAMS / "float_filter.c")
    done = subprocess.run(
        [emulator_paths()[0], program], input=pairs.tobytes(), capture_output=True, check=True
    )
    a, b = pairs.T
    with np.errstate(all="ignore"):
        expected = np.stack([a / b, np.sqrt(a), a * b, a + b], axis=1)
    np.testing.assert_array_equal(np.frombuffer(done.stdout, np.float32).reshape(-1, 4), expected)


@pytest.mark.parametrize("name", shared_files("hexagon/vectors/*.npz"))
def test_recorded_graph_gives_the_hosts_bytes(driver, name):
    graph, _, _ = recorded(name)
    assert_host_bytes(run_on(driver, graph), graph)


@pytest.mark.parametrize("case", CASES)
def test_random_graph_gives_the_hosts_bytes(driver, case):
    for seed in range(8):
        graph, _, _ = case(np.random.default_rng(seed))
        assert_host_bytes(run_on(driver, graph, cpu=BEST_CPU if seed % 4 else SCALAR_CPU), graph)


def test_graphs_run_at_once_and_outlive_the_thread_that_started_them(driver, graph, started):
    scopes = [prepared(driver, graph) for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        sessions = list(threads.map(lambda scope: scope.__enter__(), scopes))
    with ThreadPoolExecutor(3) as threads:
        for outputs in threads.map(lambda session: session.execute(), sessions):
            assert_host_bytes(outputs, graph)
    assert len(started()) == 3
    for scope in scopes:
        scope.__exit__(None, None, None)


@pytest.mark.usefixtures("started")
def test_a_refused_graph_brings_the_log_of_the_dsp(driver):
    graph = Graph.feeding(np.zeros(4, np.uint8))
    graph.finish(*graph.node("ArgMin_8", [(1, 0), -7, 0.0, 1.0], [((1, 1, 1, 1), 4)]))
    with pytest.raises(Refused, match=r"emulator .* prepare .* node 2 \(ArgMin_8\): there is no axis -7"):
        run_on(driver, graph)


def test_the_dsp_keeps_to_the_memory_limit(driver):
    graph = Graph.feeding(np.zeros(2**20, np.uint8)).finish((1, 0))
    with pytest.raises(Refused, match="past the limit"):
        run_on(driver, graph, memory=2**19)


def test_a_death_is_reported_and_the_next_call_starts_afresh(driver, graph, started):
    handler = signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        with prepared(driver, graph) as session:
            (pid,) = started()
            os.kill(pid, signal.SIGKILL)
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            with pytest.raises(Refused, match="died of signal 9"):
                session.execute()
            assert not started()
            assert_host_bytes(session.execute(), graph)
    finally:
        signal.signal(signal.SIGPIPE, handler)


@pytest.mark.usefixtures("started")
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo no such CPU >&2; exit 3", "exit status 3; it wrote: no such CPU"),
        ("echo thinking; sleep 60", "timed out.*it wrote: thinking"),
        ("head -c 600 /dev/zero >&0; sleep 60", "makes no sense"),
    ],
)
def test_a_faulty_emulator_is_reported_with_what_it_wrote(graph, tmp_path, script, message):
    qemu = tmp_path / "qemu"
    qemu.write_text(f"#!/bin/sh\n{script}\n")
    qemu.chmod(0o755)
    timeout = 2.0 if "timed out" in message else 60.0
    with emulator_driver(qemu, timeout) as driver, pytest.raises(Refused, match=message):
        run_on(driver, graph)


def test_a_missing_emulator_is_reported(graph, tmp_path):
    with emulator_driver(tmp_path / "absent") as driver, pytest.raises(Refused, match="absent did not start"):
        run_on(driver, graph)


def test_a_wait_can_be_cancelled(driver, graph, started):
    interrupts = []
    with prepared(driver, graph, cancelled=lambda: bool(interrupts and interrupts.pop())) as session:
        (pid,) = started()
        os.kill(pid, signal.SIGSTOP)
        interrupts.append(True)
        with pytest.raises(Refused, match="cancelled"):
            session.execute()
        assert_host_bytes(session.execute(), graph)


def in_child(work):
    """Fork, and return the child's id. It exits with 0 if `work` returns."""
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


@forking
def test_a_forked_child_gets_its_own_emulator(driver, graph, started):
    scope = prepared(driver, graph)
    with scope as session:
        ours = started()

        def use_and_close():
            assert_host_bytes(session.execute(), graph)
            scope.__exit__(None, None, None)

        assert os.waitpid(in_child(use_and_close), 0)[1] == 0
        assert_host_bytes(session.execute(), graph)
        assert started() == ours


@forking
def test_even_a_stopped_emulator_dies_with_a_killed_parent(driver, graph):
    reader, writer = os.pipe()

    def start_and_wait():
        with prepared(driver, graph):
            (pid,) = children()
            os.kill(pid, signal.SIGSTOP)
            os.write(writer, b"%d" % pid)
            time.sleep(60)

    parent = in_child(start_and_wait)
    os.close(writer)
    qemu = os.pidfd_open(int(os.read(reader, 20)))
    os.kill(parent, signal.SIGKILL)
    os.waitpid(parent, 0)
    assert select.select([qemu], [], [], 30)[0] == [qemu]
    os.close(qemu)
    os.close(reader)


@pytest.mark.parametrize(
    ("present", "packages"), [([], "clang lld qemu-user"), (["qemu-hexagon", "clang"], "lld")]
)
def test_a_missing_tool_says_what_to_install(monkeypatch, tmp_path, present, packages):
    for name in present:
        (tmp_path / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(RuntimeError, match=f"apt install {packages}`"):
        emulator.locate()


def test_racing_builds_leave_one_program_which_an_edit_replaces(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    build = partial(emulator.build_program, patterns=["hexagon/dsp/runtime/system.c"])
    main = tmp_path / "main.c"
    for status in (5, 6):
        main.write_text(f"int main(void) {{ return {status}; }}\n")
        with ThreadPoolExecutor(2) as threads:
            (program,) = set(threads.map(build, [main, main]))
        assert subprocess.run([*emulator.find_tools("qemu-hexagon"), program]).returncode == status
    assert len(list((tmp_path / "requant").iterdir())) == 2

    main.write_text("not C")
    with pytest.raises(RuntimeError, match=r"(?s)could not build.*main\.c"):
        build(main)

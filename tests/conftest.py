"""Options and fixtures of the whole suite."""

import gc
import os

# Before NumPy loads: the tests run side by side, so a pool in each process would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from support import check
from support.recordings import RECORDED
from support.seeded import Random
from support.shared import ROOT

# The options by which pytest runs only part of the suite.
NARROWING = ("file_or_dir", "keyword", "markexpr", "deselect", "ignore", "ignore_glob", "collectonly", "lf")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run slow tests, and the recorded runtimes live")
    parser.addoption("--record", action="store_true", help="ask the recorded runtimes, and keep the answers")
    parser.addoption("--prune", action="store_true", help="drop the recorded answers that no test asks for")


def pytest_configure(config):
    option = config.option
    if option.prune and any(config.getoption(name, None) for name in NARROWING):
        raise pytest.UsageError("--prune needs the whole suite to run")
    if option.prune and not ROOT.is_dir():
        raise pytest.UsageError(f"--prune needs the test data, which is not at {ROOT}")
    if option.prune and option.slow and not option.record:
        raise pytest.UsageError("--slow replays nothing, so --prune needs --record with it")


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        metafunc.parametrize("isa", check.available_isas(), indirect=True)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # the modules and tests last to the end, and every full collection would walk them again


def pytest_runtest_setup(item):
    option, is_slow = item.config.option, item.get_closest_marker("slow")
    if is_slow and not option.slow:
        pytest.skip("runs only with --slow")
    if option.record and not is_slow:
        RECORDED.mode = "record"
    else:
        RECORDED.mode = "live" if option.slow else "replay"


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """Gather what a worker of pytest-xdist has used, so that one process writes the recordings."""
    for runtime, answers in getattr(node, "workeroutput", {}).get("recordings", {}).items():
        RECORDED.used.setdefault(runtime, {}).update(answers)


def pytest_sessionfinish(session, exitstatus):
    config = session.config
    if not (config.option.record or config.option.prune):
        return
    if hasattr(config, "workeroutput"):
        config.workeroutput["recordings"] = RECORDED.used
    else:  # a test that failed may not have asked all its questions
        RECORDED.save(prune=config.option.prune and exitstatus == pytest.ExitCode.OK)


@pytest.fixture
def isa(request):
    """Runs the test once for each instruction-set level of this machine, with REQUANT_ISA set to it."""
    with check.using_isa(request.param):
        yield request.param


@pytest.fixture
def rng(request):
    """A generator seeded from the test's plain parameters, so that each case has its own fixed numbers.

    Names are no part of the seed, nor is `isa`: a host with more levels tries no other numbers.
    """
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    return Random(*sorted(repr(x) for name, x in parameters.items() if name != "isa" and _is_plain(x)))


def _is_plain(value):
    """Whether the value's `repr` is the same in every run and version."""
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return type(value) in (str, int, float, bool, type(None))

"""Options and fixtures of the whole suite."""

import zlib

import numpy as np
import pytest

from support import check, recordings


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="run slow tests, and the slow runtimes live")
    parser.addoption(
        "--record", action="store_true", help="write the slow runtimes' answers to tests/recorded"
    )


def pytest_configure(config):
    if config.getoption("--record") and config.getoption("numprocesses", None):
        raise pytest.UsageError("--record needs a single process: leave out -n")


def pytest_generate_tests(metafunc):
    if "isa" in metafunc.fixturenames:
        metafunc.parametrize("isa", check.available_isas(), indirect=True)


@pytest.hookimpl(tryfirst=True)  # before -k and -m deselect anything
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="runs only with --slow"))
    whole_modules = not config.getoption("lf", False) and not any("::" in arg for arg in config.args)
    if config.getoption("--record") and whole_modules:
        _forget_removed_tests(items)


def _forget_removed_tests(items):
    ids = {item.nodeid for item in items}
    for path, module in {(item.path, item.nodeid.split("::")[0]) for item in items}:
        recording = recordings.Recording(recordings.Recording.path_for(path))
        recording.tests = {name: x for name, x in recording.tests.items() if f"{module}::{name}" in ids}
        recording.save()


@pytest.fixture(scope="module")
def _recording(request):
    recording = recordings.Recording(recordings.Recording.path_for(request.path))
    yield recording
    if request.config.getoption("--record"):
        recording.save()


@pytest.fixture(autouse=True)
def _tape(request, _recording):
    if request.config.getoption("--record") and not request.node.get_closest_marker("slow"):
        mode = "record"
    else:
        mode = "live" if request.config.getoption("--slow") else "replay"
    recordings.tape = recordings.Tape(_recording, request.node.nodeid, mode)
    yield
    recordings.tape = None


@pytest.fixture
def isa(request):
    """Runs the test once for each instruction-set level of this machine, with REQUANT_ISA set to it."""
    with check.using_isa(request.param):
        yield request.param


@pytest.fixture
def rng(request):
    """A generator seeded from the test's name and parameters, so each test has its own fixed numbers."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))

import functools

import pytest

import requant as rq
from support import presenting


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in an empty folder, 80 columns wide."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return functools.partial(presenting.command, capsys)


@pytest.fixture(scope="session")
def digits():
    return rq.samples.digits()

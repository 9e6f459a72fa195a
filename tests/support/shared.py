"""Real models and data sets, which live outside the repository in the folder REQUANT_TEST_DATA names."""

import os
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
ROOT = Path(os.environ.get("REQUANT_TEST_DATA") or REPOSITORY.parent / "shared").resolve()


def shared(relative):
    """Return the path of a shared file or folder. Call it inside a test or fixture.

    Without the shared folder the test is skipped, except under CI=true, where it fails.
    """
    if not ROOT.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"no test data at {ROOT}: set REQUANT_TEST_DATA to the folder that holds it")
    path = ROOT / relative
    if not path.exists():
        pytest.fail(f"the test data at {ROOT} has no {relative}")
    return path


def shared_files(*patterns):
    """Return the relative names that match the glob patterns, to parametrize a test that calls `shared`.

    A pattern without a match stands for itself, so its test is skipped or fails instead of vanishing.
    """
    names = []
    for pattern in patterns:
        names += sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern)) or [pattern]
    return names

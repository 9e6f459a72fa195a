"""A pytest plugin that saves the small models which the tests run, as seeds for the fuzzers.

    pytest -p fuzz.seeds --seeds FOLDER

Between them the tests use every operator, type and target, so mutation starts from graphs that reach `run`.
"""

import collections
import functools
import hashlib
from pathlib import Path

import numpy as np
import pytest

import requant as rq
from fuzz.script import model_script, vector_script
from requant._runtime.instance import Instance
from requant._targets.registry import target_name
from support.shared import ROOT

SEEDS_OF_A_KIND = 3


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True, help="the folder to write the fuzzers' seeds to")


def save(folder, script):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha1(script).hexdigest()).write_bytes(script)


@pytest.fixture(autouse=True, scope="session")
def _save_seeds(pytestconfig):
    folder, seen = pytestconfig.getoption("--seeds"), collections.Counter()
    construct = Instance.__init__

    @functools.wraps(construct)
    def construct_and_save(instance, *arguments, **options):
        construct(instance, *arguments, **options)
        model, target = instance.model, target_name(instance.target)
        kind = target, *(node.op for node in model.nodes), *(tensor.type for tensor in model.tensors)
        if seen[kind] < SEEDS_OF_A_KIND * len(rq.info()["available_isas"]) and (
            script := model_script(model, target)
        ):
            seen[kind] += 1
            save(folder / "graph", script)

    for path in ROOT.glob("hexagon/vectors/*.npz"):
        save(folder / "executor", vector_script(np.load(path)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Instance, "__init__", construct_and_save)
        yield

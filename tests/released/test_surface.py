"""Programs and scripts that were written against release 0.1.0 still find its names, arguments and flags."""

import json
import re
from pathlib import Path

import griffe
import pytest

import requant as rq
from released import RELEASE, surface

FLAGS = json.loads((RELEASE / "flags.json").read_text())


def breaks(released):
    old, new = (griffe.visit("requant", Path("requant.py"), stub) for stub in (released, surface.api()))
    for module in old, new:
        griffe.ModulesCollection().set_member("requant", module)
    return [f"{found.obj.path}: {found.explain()}" for found in griffe.find_breaking_changes(old, new)]


def test_the_python_api_is_kept():
    # None gives the result that False gave, and lets a model with state warn a caller who did not choose.
    (change,) = breaks((RELEASE / "api.txt").read_text())
    assert re.fullmatch(
        r"requant.Interpreter.predict: .*stream.*default was changed.*: False -> None", change
    )


@pytest.mark.parametrize(
    ("owner", "name", "replacement", "message"),
    [
        (rq, "lint", lambda model: None, "lint.*Parameter was removed"),  # imported on first use
        (rq, "lint", lambda target, model: None, "lint.*Positional parameter was moved"),
        (rq.ops, "add", lambda: None, "ops.add.*Parameter was removed"),
        (rq.Interpreter, "reset", lambda self, more: None, "Interpreter.reset.*added as required"),
        (rq, "__all__", [name for name in rq.__all__ if name != "tune"], "tune.*object was removed"),
    ],
)
def test_a_break_is_caught(monkeypatch, owner, name, replacement, message):
    before = surface.api()
    monkeypatch.setattr(owner, name, replacement)
    assert re.search(message, "\n".join(breaks(before)))


@pytest.mark.parametrize("command", sorted({name.split()[0] for name in FLAGS}))
def test_a_command_takes_what_it_took(command):
    today = surface.arguments(command)
    released = {name.split()[1]: x for name, x in FLAGS.items() if name.split()[0] == command}
    assert released.keys() <= today.keys()
    for name, now in today.items():
        then = released.get(name, now | {"required": False})
        assert now["values"] == then["values"], name
        assert then["required"] or not now["required"], name
        assert not now["choices"] or set() < set(then["choices"]) <= set(now["choices"]), name

"""Describes the public surface of whichever requant is installed: its Python API and its command line.

Both come from the live objects, so a name that is imported lazily, inherited or moved between private modules
is seen as a user sees it.
"""

import argparse
import dataclasses
import dis
import inspect
import re
from textwrap import indent
from unittest import mock

import requant
from requant._cli import main

BUILT_BY_USERS = ("Interpreter", "Hexagon", "Quantization", "QArray")
BUILT_BY_USERS += ("Model", "Subgraph", "Signature", "Node", "Tensor")
PROTOCOLS = ("__array__", "__call__", "__contains__", "__getitem__", "__iter__", "__len__")


def api(module=requant):
    """Return a stub of all that the module exports. A submodule stands in it as a class."""
    return "".join(_stub(name, getattr(module, name)) for name in sorted(module.__all__))


def _stub(name, item):
    if inspect.ismodule(item):
        return f"class {name}:\n" + indent(api(item), "    ")
    if inspect.isclass(item):
        bases = [base.__name__ for base in item.__mro__[1:-1] if base.__module__ == "builtins"]
        members = "".join(_stub(member, _member(item, member)) for member in sorted(_members(item)))
        return f"class {name}({', '.join(bases)}):\n" + indent(members or "pass\n", "    ")
    if inspect.isfunction(item) or inspect.ismethod(item):
        bare = [p.replace(annotation=p.empty) for p in inspect.signature(item).parameters.values()]
        # A default such as <class 'numpy.int8'> is no expression, so it is quoted.
        signature = re.sub(r"<[^>]*>", lambda text: repr(text[0]), str(inspect.Signature(bare)))
        return f"def {name}{signature}: ...\n"
    return f"{name} = ...\n"


def _member(cls, name):
    is_field = name in getattr(cls, "__dataclass_fields__", ())
    return None if is_field else getattr(cls, name, None)


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith(("requant", "collections"))]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    for _, method in inspect.getmembers(cls, inspect.isfunction):  # the attributes that instances are given
        names |= {op.argval for op in dis.get_instructions(method) if op.opname == "STORE_ATTR"}
    public = {name for name in names if not name.startswith("_") or name in PROTOCOLS}
    return public | {"__init__"} if cls.__name__ in BUILT_BY_USERS else public


def arguments(command):
    """Return what each flag of a command takes. Positional arguments are keyed by their position."""
    with mock.patch.object(
        argparse.ArgumentParser, "parse_intermixed_args", autospec=True, side_effect=KeyboardInterrupt
    ) as parse:
        main([command])
    actions = parse.call_args.args[0]._actions
    named = {flag: action for action in actions for flag in action.option_strings}
    named |= {str(at): action for at, action in enumerate(a for a in actions if not a.option_strings)}
    return {
        name: {"values": action.nargs, "required": action.required, "choices": list(action.choices or ())}
        for name, action in named.items()
    }

"""Writes docs/reference/api.md from the signatures and docstrings of requant's public names."""

import dataclasses
import enum
import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requant

PAGE = Path(__file__).with_name("reference") / "api.md"

# Fields that only carry a file's contents from loading to saving.
INTERNAL_FIELDS = ("extra", "storage")


def call_of(name: str, function: Any) -> str:
    """Return how the function is called. Editors show the annotations."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", *INTERNAL_FIELDS)
    ]
    call = f"{name}{inspect.Signature(parameters)}".replace("<factory>", "...")
    return re.sub(r"<class '(?:numpy\.)?(\w+)'>|<(\w+\.\w+): \d+>", lambda m: m[2] or f'"{m[1]}"', call)


def prose(item: Any) -> str:
    text = (inspect.getdoc(item) or "").replace("``", "`")
    return re.sub(
        r"^>>> .*(?:\n.+)*", lambda example: f"```pycon\n{example[0]}\n```", text, flags=re.MULTILINE
    )


def entry(title: str, item: Any) -> str:
    return f"**`{title}`**\n\n{prose(item)}"


def describe_class(name: str, cls: type) -> Iterator[str]:
    yield f"### {name}"
    if issubclass(cls, enum.Enum):
        yield f"{prose(cls)} Its members are {', '.join(f'`{member.name}`' for member in cls)}."
        return
    yield entry(call_of(name, cls), cls) if is_built_by_users(cls) else prose(cls)
    fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    if fields := [field for field in fields if not field.startswith("_") and field not in INTERNAL_FIELDS]:
        yield f"Fields: {', '.join(f'`{field}`' for field in fields)}."
    for member_name, member in vars(cls).items():
        if member_name.startswith("_") or member_name in fields or is_metric_method(cls, member_name):
            continue
        if isinstance(member, property | functools.cached_property):
            yield entry(f".{member_name}", member)
        elif callable(method := getattr(cls, member_name)):
            yield entry(call_of(f".{member_name}", method), method)


def is_metric_method(cls: type, name: str) -> bool:
    """Say whether `Metric` describes the member already."""
    base = requant.metrics.Metric
    return cls is not base and issubclass(cls, base) and hasattr(base, name)


def is_built_by_users(cls: type) -> bool:
    is_metric = cls.__module__.startswith("requant.metrics.") and not inspect.isabstract(cls)
    return is_metric or cls.__name__ in (
        "CpuOptions",
        "Options",
        "Interpreter",
        "Hexagon",
        "Quantization",
        "QArray",
        "Preprocess",
        "Labels",
        "Sequences",
    )


def describe_module(title: str, module: Any) -> Iterator[str]:
    yield f"## {title}"
    yield prose(module)
    items = {name: getattr(module, name) for name in module.__all__}
    for name, item in items.items():
        if inspect.isclass(item):
            yield from describe_class(name, item)
        elif inspect.isfunction(item):
            yield f"### {name}"
            yield entry(call_of(name, item), item)
    for name, item in items.items():
        if inspect.ismodule(item):
            yield from describe_module(f"{title}.{name}", item)


def render() -> str:
    heading = "# API reference", "<!-- Generated from the docstrings by `make docs`. -->"
    terms = 'The [glossary](glossary.md) defines terms such as "code", which is a quantized value.'
    return "\n\n".join([*heading, terms, *describe_module("requant", requant)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())

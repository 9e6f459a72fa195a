"""The names of the targets, and what each stands for."""

import pkgutil
from typing import TypeAlias

from requant._model import Model
from requant._native import _core
from requant._targets.backend import Backend

Target: TypeAlias = str | Backend

# The targets that offload nodes, and the class of each, which is imported when it is first needed.
BACKENDS = {
    "hexagon": "requant._targets.hexagon:Hexagon",
}

TARGETS = (*_core.targets(), *BACKENDS)
DEFAULT_TARGETS = {"tflite": "litert", "circle": "luci"}


def backend_class(name: str) -> type[Backend]:
    """Return the class of one of `BACKENDS`."""
    found: type[Backend] = pkgutil.resolve_name(BACKENDS[name])
    return found


def resolve_target(target: Target | None, model: Model) -> Target:
    """Return the backend or the name that `target` stands for, by default that for the model's format."""
    return DEFAULT_TARGETS[model.format] if target is None else named_target(target)


def named_target(target: Target) -> Target:
    """Return the backend or the name that `target` stands for."""
    if isinstance(target, Backend):
        return target
    if not isinstance(target, str):
        classes = " or a ".join(backend_class(name).__name__ for name in BACKENDS)
        raise TypeError(f"target must be a name or a {classes}, not {type(target).__name__}")
    if target in BACKENDS:
        return backend_class(target)()
    if target not in TARGETS:
        raise ValueError(f"unknown target {target!r}; the targets are {', '.join(TARGETS)}")
    return target


def target_name(target: Target) -> str:
    """Return what results call `target`."""
    return target if isinstance(target, str) else target.name


def derives_from(name: str, base: str) -> bool:
    """Return whether the target `name` is `base`, or is defined by how it differs from one that is."""
    parent = None if name in BACKENDS else _core.describe_target(name)[0]
    return name == base or (parent is not None and derives_from(parent, base))


def is_micro(name: str) -> bool:
    """Return whether the target `name` is TFLite Micro, with whatever kernels."""
    return derives_from(name, "tflm")


def format_read_by(target: Target) -> str:
    """Return the format of the files that `target` reads."""
    return _core.describe_target(cpu_target(target))[4]


def cpu_target(target: Target) -> str:
    """Return the name of the target that computes the nodes that are not offloaded."""
    return target if isinstance(target, str) else target._cpu_target

"""The names of the targets, and what each stands for."""

from typing import TypeAlias

from requant._model import Model
from requant._native import _core
from requant._targets.backend import Backend

Target: TypeAlias = str | Backend

TARGETS = (*_core.targets(), "hexagon")
_DEFAULT_TARGETS = {"tflite": "litert", "circle": "luci"}


def resolve_target(target: Target | None, model: Model) -> Target:
    """Return the backend or the name that `target` stands for."""
    if target is None:
        return _DEFAULT_TARGETS[model.format]
    if target == "hexagon":
        from requant._targets.hexagon import Hexagon

        return Hexagon()
    if not isinstance(target, str | Backend):
        raise TypeError(f"target must be a name or a Hexagon, not {type(target).__name__}")
    if isinstance(target, str) and target not in TARGETS:
        raise ValueError(f"unknown target {target!r}; the targets are {', '.join(TARGETS)}")
    return target


def target_name(target: Target) -> str:
    """Return what results call `target`."""
    return target if isinstance(target, str) else target.name

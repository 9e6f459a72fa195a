"""Keeps alive the import paths that the pickles of earlier releases name.

A pickle records a class as its module and name. Where one has moved, this import hook makes a stand-in for
the old module, whose names lead to the new homes. Add a row whenever a class that is pickled moves.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# Both sides are "module:name" below `requant`.
_MOVED = {
    "_analysis.metrics:Accuracy": "_compare.released:ReleasedAccuracy",
    "_analysis.outline:Outline": "_compare.outline:Outline",
    "_analysis.outline:Unit": "_compare.outline:Unit",
    "_analysis.pairing:Pairing": "_compare.pairing:Pairing",
    "_analysis.report:Report": "_compare.released:ReleasedReport",
    "_analysis.sides:Side": "_compare.released:ReleasedPart",
    "_analysis.statistics:Statistics": "_compare.released:ReleasedPart",
    "_analysis.subset:Subset": "_compare.released:ReleasedPart",
    "_diff.replay:Step": "_diff.replayer:ReplayedNode",
    "_findings:Finding": "_base.findings:Finding",
    "_findings:Findings": "_base.findings:Findings",
    "_hexagon.graph:HexagonGraph": "_targets.hexagon.graph:HexagonGraph",
    "_hexagon.target:Hexagon": "_targets.hexagon.target:Hexagon",
    "_ptq.calibration:_from_bytes": "_quantize.calibration:_from_bytes",
    "_qarray:QArray": "_model.qarray:QArray",
    "_search.table:SweepTable": "_sweep.table:SweepTable",
    "_search.tuning:Tuned": "_sweep.tuned:Tuned",
    "_trace:Trace": "_runtime.trace:Trace",
}

_OLD_MODULES = {"requant." + old.partition(":")[0] for old in _MOVED}
_OLD_PACKAGES = {module.rpartition(".")[0] for module in _OLD_MODULES} - {"requant"}


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> object:
        home = _MOVED.get(f"{self.__name__.removeprefix('requant.')}:{name}")
        if home is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, new_name = home.partition(":")
        return getattr(importlib.import_module(f"requant.{module}"), new_name)


class _Finder:
    """A finder and a loader. Their base classes in importlib.abc would take a megabyte to import."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in _OLD_MODULES or name in _OLD_PACKAGES:
            return ModuleSpec(name, self, is_package=name in _OLD_PACKAGES)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """A stand-in has no code to run."""


def install() -> None:
    """Let the old paths be imported. The hook comes last, so it sees only imports that would have failed."""
    sys.meta_path.append(_Finder())

"""The Hexagon target, and its report of where each node runs."""

import math
import numbers
import operator
import os
import sys
from array import array
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from requant._base.errors import DeviceError
from requant._base.resources import DEFAULT_MAX_MEMORY
from requant._model import Model, ModelSource, Node, load
from requant._model.marshalling import describe
from requant._native import _core
from requant._targets.backend import Attachment, Backend, CommandOption
from requant._targets.diagnostics import Diagnostic, Record
from requant._targets.hexagon import emulator
from requant._targets.hexagon.graph import HexagonGraph, describe_boundary

if TYPE_CHECKING:
    import pandas as pd

_ANY_VERSION = 0  # for a node that was built without one
_ON_CPU = -1  # in place of a partition's number
_POWERSAVE_LEVELS, _DEBUG_LEVELS, _BATCH_SIZES = range(256), range(2**31), range(1, 2**31)
_SYSTEM_DSP_FOLDERS = ("/system/lib/rfsa/adsp", "/system/vendor/lib/rfsa/adsp", "/dsp")


class Place(NamedTuple):
    """Where one node runs."""

    partition: int
    reason: str | None
    hazard: str | None


@dataclass(frozen=True)
class Hexagon(Backend):
    """The target that offloads nodes to Qualcomm's DSP, as TFLite's Hexagon delegate does.

    `device` is "host" (our executor of Hexagon NN graphs, in this process), "emulator" (the same as Hexagon
    code under qemu, where a call that takes `timeout` seconds counts as a hang) or the path of Qualcomm's
    libhexagon_interface.so.

    The `max_partitions` largest groups of supported nodes are offloaded, 16 at most, if they have at least
    `min_nodes` nodes. The other nodes run on the CPU as under "litert".

    The delegate takes some nodes that it then computes wrongly. With `hazards` "delegate" so does this
    target, with a `TargetWarning`; with "cpu" they stay on the CPU.

    `max_batch_size` turns on the delegate's dynamic batch, in which a larger batch runs in several rounds. It
    raises `UnsupportedError` unless the whole model is offloaded.

    Only Qualcomm's library acts on `powersave_level` (0, the fastest, to 255), `debug_level` and
    `library_path`, the folder that holds its code for the DSP.
    """

    name: ClassVar[str] = "hexagon"
    _cpu_target: ClassVar[str] = "litert"
    _runtime: ClassVar[str] = "TFLite's Hexagon delegate with Hexagon NN 0x21A01"
    _checked: ClassVar[str] = "60 graphs recorded under qemu, to one code; the delegate was only read"
    _takes_per_channel_dense: ClassVar[bool] = False
    _command_options: ClassVar[tuple[CommandOption, ...]] = (
        CommandOption("device", "host (default), emulator, or the path of Qualcomm's library"),
        CommandOption("max_partitions", "offload at most N groups of nodes", int),
        CommandOption("min_nodes", "offload no group of fewer than N nodes", int),
        CommandOption("hazards", "where nodes that the DSP gets wrong run", ("delegate", "cpu")),
        CommandOption("max_batch_size", "run a dynamic batch, in rounds of at most N samples", int),
        CommandOption(
            "powersave_level", "for Qualcomm's library: 0 (default, fastest) to 255", _POWERSAVE_LEVELS
        ),
        CommandOption("debug_level", "for Qualcomm's library: how much it logs (default: 0)", _DEBUG_LEVELS),
        CommandOption("library_path", "for Qualcomm's library: the folder of its code for the DSP"),
    )

    device: str | os.PathLike[str] = "host"
    max_partitions: int = 4
    min_nodes: int = 2
    hazards: Literal["delegate", "cpu"] = "delegate"
    _: KW_ONLY
    timeout: float = 60.0
    max_batch_size: int | None = None
    powersave_level: int = 0
    debug_level: int = 0
    library_path: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.hazards not in ("delegate", "cpu"):
            raise ValueError(f"hazards must be 'delegate' or 'cpu', not {self.hazards!r}")
        if not isinstance(self.timeout, numbers.Real):
            raise TypeError(f"timeout must be a number of seconds, not {type(self.timeout).__name__}")
        if not 0 < self.timeout < math.inf:
            raise ValueError(f"timeout must be positive and finite, not {self.timeout}")
        vars(self).update(
            device=_device(self.device),
            max_partitions=_positive("max_partitions", self.max_partitions),
            min_nodes=_positive("min_nodes", self.min_nodes),
            powersave_level=_within("powersave_level", self.powersave_level, _POWERSAVE_LEVELS),
            debug_level=_within("debug_level", self.debug_level, _DEBUG_LEVELS),
        )
        if self.max_batch_size is not None:
            vars(self)["max_batch_size"] = _within("max_batch_size", self.max_batch_size, _BATCH_SIZES)
        if self.library_path is not None:
            vars(self)["library_path"] = _library_path(self.library_path)

    def lower(self, model: ModelSource) -> list[HexagonGraph]:
        """Return the Hexagon NN graph of each partition, at the model's own input shapes. Needs no device."""
        return self._survey(load(model), keep_listings=True)[1]

    def _attach(self, model: Model) -> Attachment:
        return _HexagonAttachment(self, model)

    def _for_single_node(self) -> "Hexagon":
        return replace(self, min_nodes=1, max_batch_size=None)

    def _find_hazards(self, model: Model) -> list[Record]:
        places, _ = self._survey(model)
        return [_record(node, place) for node, place in zip(model.nodes, places, strict=True) if place.hazard]

    def _driver(self) -> tuple[Any, ...]:
        if self.device == "host":
            return ("host",)
        if self.device == "emulator":
            return "emulator", *map(os.fsencode, emulator.locate()), self.timeout
        if self.library_path is not None:
            _set_dsp_search_path(os.fspath(self.library_path))
        return "vendor", os.fsencode(self.device)

    def _backend(self, model: Model, driver: tuple[Any, ...] | None, keep_listings: bool = False) -> object:
        given = (node.version for subgraph in model.subgraphs for node in subgraph.nodes)
        versions = array("i", (_ANY_VERSION if v is None else min(max(v, 1), 2**31 - 1) for v in given))
        return _core.hexagon_backend(
            driver,
            versions.tobytes(),
            min(self.max_partitions, sys.maxsize),
            min(self.min_nodes, sys.maxsize),
            self.hazards == "cpu",
            self.max_batch_size or 0,
            self.debug_level,
            self.powersave_level,
            keep_listings,
        )

    def _survey(self, model: Model, keep_listings: bool = False) -> tuple[list[Place], list[HexagonGraph]]:
        """Place the nodes at the model's own input shapes, with no driver and no warnings."""
        backend = self._backend(model, None, keep_listings)
        core = _core.Interpreter(describe(model), self._cpu_target, 1, DEFAULT_MAX_MEMORY, backend)
        inputs = tuple((x.type, tuple(1 if size == -1 else size for size in x.shape)) for x in model.inputs)
        shapes = core.prepare(0, inputs)
        rows, listings = _core.hexagon_placement(backend) or ([], [])
        places = [Place(*row) for row in rows]
        graphs = [
            HexagonGraph(
                [index for index, place in enumerate(places) if place.partition == partition],
                [describe_boundary(model.tensors[i], shapes[i]) for i in sources],
                [describe_boundary(model.tensors[i], shapes[i]) for i in results],
                consts,
                nodes,
            )
            for partition, (sources, results, consts, nodes) in enumerate(listings)
        ]
        return places, graphs


class _HexagonAttachment(Attachment):
    def __init__(self, target: Hexagon, model: Model) -> None:
        self.capsule = target._backend(model, target._driver())
        self._target, self._model = target, model
        self._places: list[Place] | None = None

    def offload(self) -> "pd.DataFrame":
        import pandas as pd

        if latest := _core.hexagon_placement(self.capsule):
            self._places = [Place(*row) for row in latest[0]]
        elif self._places is None:  # a model with free sizes is not prepared until it is called
            self._places = self._target._survey(self._model)[0]
        partitions = pd.Series([place.partition for place in self._places], dtype="Int64")
        offloaded = (partitions != _ON_CPU).astype(bool)
        table = pd.DataFrame(
            {
                "node": range(len(self._places)),
                "op": [node.op for node in self._model.nodes],
                "offloaded": offloaded,
                "partition": partitions.where(offloaded),
                "reason": pd.Series([place.reason for place in self._places], dtype=object),
                "hazard": pd.Series([place.hazard for place in self._places], dtype=object),
            }
        )
        table.attrs["target"] = self._target.name
        return table


def _record(node: Node, place: Place) -> Record:
    """Only for a node that the delegate cannot run is the hazard itself the reason for its place."""
    name, kind = (
        ("hexagon-fails", "refusal") if place.reason == place.hazard else ("hexagon-miscomputes", "bug")
    )
    remedy = f"Change the {node.op} node, or keep it off the DSP, as Hexagon(hazards='cpu') does."
    diagnostic = Diagnostic(name, kind, (node.op,), place.hazard, None, remedy, "warning")
    text = f"the Hexagon delegate takes the node, but {place.hazard}"
    return Record(diagnostic, text, node=node.index, tensor=node.outputs[0])


def _device(given: str | os.PathLike[str]) -> str:
    if isinstance(given, os.PathLike):
        return str(Path(given).absolute())
    if not isinstance(given, str):
        raise TypeError(f"device must be a name or a path, not {type(given).__name__}")
    if given not in ("host", "emulator") and os.sep not in given and ".so" not in given:
        raise ValueError(f"device must be 'host', 'emulator' or the path of a library, not {given!r}")
    return given


def _library_path(given: str | os.PathLike[str]) -> str:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"library_path must be a path, not {type(given).__name__}")
    path = str(Path(given).absolute())
    if ";" in path:
        raise ValueError(f"library_path must be one folder, without a ';' in its name, not {path!r}")
    return path


def _set_dsp_search_path(folder: str) -> None:
    """Follows TfLiteHexagonInitWithPath in the delegate's hexagon_delegate.cc."""
    if not Path(folder).is_dir():
        raise DeviceError(f"library_path: there is no folder {folder!r}")
    os.environ["ADSP_LIBRARY_PATH"] = ";".join((folder, *_SYSTEM_DSP_FOLDERS))


def _integer(name: str, given: int) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(given).__name__}")
    return operator.index(given)


def _positive(name: str, given: int) -> int:
    if (value := _integer(name, given)) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return value


def _within(name: str, given: int, allowed: range) -> int:
    if (value := _integer(name, given)) not in allowed:
        raise ValueError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {value}")
    return value

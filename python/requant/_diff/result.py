"""The result of `diff`: the first difference, a row for each node, and one node saved as a test case."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from requant._base.files import write_atomically
from requant._base.findings import Finding
from requant._base.presentation import ShownAsHtml
from requant._base.wording import counted, listing, printable
from requant._diff.dump import Dump
from requant._diff.replayer import ReplayedNode
from requant._model import Model
from requant._model.extract import single_node

if TYPE_CHECKING:
    import pandas as pd

_CASE_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Difference(Finding):
    """A tensor that the device has otherwise.

    Of its `size` values, `differing` do, by at most `max_difference`: in codes, if it is quantized. If only
    its checksum is known, those two are None and NaN.
    `explained_by` names the other targets that give the device's values for this node.
    """

    differing: int | None
    size: int
    max_difference: float
    explained_by: tuple[str, ...] = ()


class NodeRow(NamedTuple):
    """One node in `Diff.nodes`."""

    node: int
    op: str
    tensor: int | None
    name: str | None
    status: str
    differing: int | None
    size: int | None
    max_difference: float | None
    explained_by: tuple[str, ...]
    note: str


Row = NodeRow  # its name in the pickles of 0.1.0


class Diff(ShownAsHtml):
    """The result of `diff`.

    `first` is the earliest `Difference`, or None. `target` names the arithmetic that the dump was held to,
    and `explained_by` the other targets that give the whole dump, if that one does not. `ignored` lists the
    keys, files and lines of a log that were passed over.
    """

    _decimals: Mapping[int, int] = {}  # which the pickles of 0.1.0 lack

    def __init__(
        self,
        model: Model,
        target: str,
        dump: Dump,
        replay: Sequence[ReplayedNode],
        rows: Sequence[NodeRow],
        first: Difference | None,
        explained_by: tuple[str, ...],
    ) -> None:
        self._model, self._device, self._replay, self._rows = model, dump.values, replay, rows
        self._decimals = dump.decimals
        self.target, self.first, self.explained_by, self.ignored = target, first, explained_by, dump.ignored

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_steps" in state:  # pickled by 0.1.0
            state["_replay"] = state.pop("_steps")
        vars(self).update(state)

    @property
    def nodes(self) -> "pd.DataFrame":
        """A table of node, op, tensor, name, status, differing, size, max_difference, explained_by and note.

        `status` is "same", "differs", "not dumped" or "skipped". `note` says why a node was skipped, or which
        of its inputs are not the device's.
        """
        import pandas as pd

        table = pd.DataFrame(list(self._rows), columns=list(NodeRow._fields))
        table = table.astype(
            {"tensor": "Int64", "differing": "Int64", "size": "Int64", "max_difference": float}
        )
        table.attrs["target"] = self.target
        return table

    def save(self, path: str | os.PathLike[str], node: int | None = None) -> tuple[Path, Path]:
        """Write the first node that differs, or `node`, as a one-operator model with an .npz file beside it.

        The archive has the inputs as x, x1, ..., the target's outputs as y, y1, ... and the device's as
        device_y, device_y1, .... If `path` is a folder, the files are named after the node. Returns their
        paths.
        """
        replayed = self._node_to_save(node)
        path = Path(path)
        if path.is_dir():
            path /= f"node_{replayed.node.index}.{self._model.format}"
        elif path.suffix.lower() == ".npz":
            raise ValueError(f"give the model's path, such as {path.with_suffix('.' + self._model.format)}")
        alone, fed = single_node(self._model, replayed.node.index, replayed.inputs | replayed.outputs)
        arrays: dict[str, Any] = {f"x{at or ''}": replayed.inputs[index] for at, index in enumerate(fed)}
        for at, index in enumerate(replayed.node.outputs):
            arrays[f"y{at or ''}"] = replayed.outputs[index]
            if index in self._device:
                arrays[f"device_y{at or ''}"] = self._device[index]
        archive = io.BytesIO()
        np.savez(archive, **arrays, target=self.target, format=_CASE_FORMAT)
        alone.save(path)
        write_atomically(path.with_suffix(".npz"), archive.getvalue())
        return path, path.with_suffix(".npz")

    def _node_to_save(self, node: int | None) -> ReplayedNode:
        if node is None:
            node = next((row.node for row in self._rows if row.status == "differs"), None)
        if node is None:
            raise ValueError("no node differs, so there is none to save; choose one with node=")
        if not 0 <= node < len(self._replay):
            raise ValueError(f"there is no node {node}; indices run from 0 to {len(self._replay) - 1}")
        if obstacle := self._replay[node].obstacle:
            raise ValueError(f"node {node} was not replayed: {obstacle}")
        return self._replay[node]

    def _summary(self) -> list[str]:
        """Return sentences that say what was compared, and what was not."""
        statuses = [row.status for row in self._rows]
        differing, compared = statuses.count("differs"), statuses.count("differs") + statuses.count("same")
        lines = [f"Against {self.target}: {differing} of {compared} compared nodes differ."]
        if absent := statuses.count("not dumped"):
            nodes = counted(absent, "node")
            lines.append(f"The dump lacks the outputs of {nodes}, so {self.target}'s stood in.")
        if skipped := [row for row in self._rows if row.status == "skipped"]:
            nodes = counted(len(skipped), "node")
            lines.append(f"Skipped {nodes}, from node {skipped[0].node}: {skipped[0].note}.")
        if self._decimals:
            tensors, fewest = counted(len(self._decimals), "float tensor"), min(self._decimals.values())
            lines.append(
                f"The log rounds {tensors} to {fewest} decimals, so a finer difference would not show."
            )
        if self.ignored:
            lines.append(f"Ignored {len(self.ignored)} of the dump's entries ({listing(self.ignored, 5)}).")
        return lines

    def __repr__(self) -> str:
        lines = self._summary()
        if self.first is not None:
            lines.append(str(self.first))
        return "\n".join(fill(printable(line), width=100, break_on_hyphens=False) for line in lines)

"""A partition as the graph that Hexagon NN is given."""

import json
import os
from dataclasses import dataclass
from typing import Any

from requant._base.files import write_atomically
from requant._model import Tensor

_FORMAT = 1
_NNLIB_VERSION = 0x21A01


@dataclass(frozen=True, eq=False, repr=False)
class HexagonGraph:
    """The Hexagon NN graph of one partition, which stands for the model's nodes `model_nodes`.

    Each entry of the four lists is a dict:

    - `inputs` and `outputs`: tensor, dtype, shape and, if quantized, scale and zero_point;
    - `consts`: id, shape, dtype and data, a flat array. A stride or window has its value in its shape;
    - `nodes`, in execution order: id, op, op_id, padding, inputs as [id, output index] pairs, and outputs,
      each with shape and elementsize.
    """

    model_nodes: list[int]
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    consts: list[dict[str, Any]]
    nodes: list[dict[str, Any]]

    def to_json(self) -> str:
        """Return the graph as a JSON object of these fields, `format` and `nnlib_version`."""
        consts = [const | {"data": const["data"].tolist()} for const in self.consts]
        return json.dumps(
            {"format": _FORMAT, "nnlib_version": _NNLIB_VERSION, **vars(self), "consts": consts}
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_json` to a file."""
        write_atomically(path, self.to_json() + "\n")

    def __repr__(self) -> str:
        return f"<HexagonGraph of {len(self.nodes)} nodes, for {len(self.model_nodes)} of the model's>"


def describe_boundary(tensor: Tensor, shape: tuple[int, ...] | None) -> dict[str, Any]:
    """Return the entry of `inputs` or `outputs` for a tensor that has come out with that shape."""
    entry = {"tensor": tensor.index, "dtype": tensor.type, "shape": list(shape or ())}
    if (q := tensor.quantization) is not None and q.axis is None:
        entry |= {"scale": q.scale, "zero_point": q.zero_point}
    return entry

"""The parts of a model: tensors, nodes, subgraphs and signatures.

Each is immutable; `dataclasses.replace` makes a changed copy. A field called `extra` holds what a file said
that matters only for saving it again, under the names of the file's schema.
"""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from requant._model.dtypes import DTYPES, type_name
from requant._model.formats import BUILTIN_OPERATORS
from requant._model.frozen import EMPTY, Value, frozen_array, frozen_map
from requant._model.options import complete_options, decode_custom_options
from requant._model.quantization import Quantization


def _integers(values: Iterable[SupportsIndex]) -> tuple[int, ...]:
    return tuple(map(operator.index, values))


def _no_entries() -> Any:
    return field(default_factory=lambda: EMPTY)


@dataclass(frozen=True, eq=False)
class Storage(Value):
    """A constant as its file holds it, where `Tensor.data` cannot tell: sparse, or of an opaque type."""

    raw: NDArray[np.uint8]
    sparsity: Mapping[str, Any] | None = None
    values: NDArray[Any] | None = field(default=None, compare=False)  # the `Tensor.data` that it stands for


@dataclass(frozen=True, eq=False, repr=False)
class Tensor(Value):
    """A value in a graph. It can be used wherever its index can.

    `type` is a name such as "float32", "int8" or "int4". `data` is a constant's dense, read-only values, with
    one array element for each even if the file packs them. `shape_signature` has -1 where a size may change.
    """

    index: int
    name: str
    type: str
    shape: tuple[int, ...]
    quantization: Quantization | None = None
    data: NDArray[Any] | None = None
    shape_signature: tuple[int, ...] | None = None
    is_variable: bool = False
    storage: Storage | None = None
    extra: Mapping[str, Any] = _no_entries()

    def __post_init__(self) -> None:
        parts = vars(self)
        parts.update(type=type_name(self.type), shape=_integers(self.shape), extra=frozen_map(self.extra))
        if self.shape_signature is not None:
            parts["shape_signature"] = _integers(self.shape_signature) or None
        if self.quantization is not None:
            parts["quantization"] = self.quantization._for_rank(len(self.shape))
        if self.data is not None:
            data = parts["data"] = frozen_array(np.asarray(self.data))
            if data.dtype != self.dtype or data.shape != self.shape:
                raise ValueError(f"{self!r} cannot hold data of {data.dtype}{list(data.shape)}")
        if self.storage is not None and self.storage.values is not self.data:
            parts["storage"] = None

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of the values: int8 for "int4", object for types that NumPy lacks."""
        return DTYPES[self.type]

    def __index__(self) -> int:
        return self.index

    def __repr__(self) -> str:
        parts = [f"{self.index} {self.name!r}", f"{self.type}{list(self.shape)}"]
        if self.data is not None:
            parts.append("constant")
        if self.is_variable:
            parts.append("variable")
        if self.quantization is not None:
            parts.append(repr(self.quantization))
        return f"<Tensor {', '.join(parts)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Node(Value):
    """One use of an operator.

    `op` is the schema's name, such as "CONV_2D", or a custom operator's. `inputs` and `outputs` are tensor
    indices, with -1 for an omitted input. `options` has every field of the operator's schema table, with
    enumerations by name. With `version` None, saving chooses one.
    """

    index: int
    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Mapping[str, Any] = _no_entries()
    intermediates: tuple[int, ...] = ()
    version: int | None = None
    custom_options: bytes | None = None
    extra: Mapping[str, Any] = _no_entries()

    def __post_init__(self) -> None:
        options = self.options
        if self.custom_options is not None and not options:
            options = decode_custom_options(self.op, self.custom_options)
        borrows_name = self.custom_options is not None and self.op in BUILTIN_OPERATORS
        vars(self).update(
            inputs=_integers(self.inputs),
            outputs=_integers(self.outputs),
            intermediates=_integers(self.intermediates),
            options=frozen_map(options) if borrows_name else complete_options(self.op, options),
            extra=frozen_map(self.extra),
        )

    @property
    def is_custom(self) -> bool:
        """Whether the operator is defined outside the schema."""
        return self.custom_options is not None or self.op not in BUILTIN_OPERATORS

    def __repr__(self) -> str:
        op = repr(self.op) if self.is_custom else self.op
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"<Node {self.index} {op} {list(self.inputs)} -> {list(self.outputs)}{options}>"


@dataclass(frozen=True, eq=False, repr=False)
class Subgraph(Value):
    """Tensors, and the nodes that compute them in order. `inputs` and `outputs` are tensor indices."""

    tensors: tuple[Tensor, ...]
    nodes: tuple[Node, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = ""
    extra: Mapping[str, Any] = _no_entries()

    def __post_init__(self) -> None:
        vars(self).update(
            tensors=tuple(self.tensors),
            nodes=tuple(self.nodes),
            inputs=_integers(self.inputs),
            outputs=_integers(self.outputs),
            extra=frozen_map(self.extra),
        )

    def __repr__(self) -> str:
        size = f"{len(self.nodes)} nodes, {len(self.tensors)} tensors"
        return f"<Subgraph {self.name!r}: {size}, {list(self.inputs)} -> {list(self.outputs)}>"


@dataclass(frozen=True, eq=False)
class Signature(Value):
    """A named entry point: a subgraph's index, and names for the tensor indices of its inputs and outputs."""

    key: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]

    def __post_init__(self) -> None:
        vars(self).update(inputs=frozen_map(self.inputs), outputs=frozen_map(self.outputs))

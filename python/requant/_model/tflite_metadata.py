"""What a model's TFLite metadata says about its use: the names of its classes, and how pixels are normalized.

The format is the metadata schema of tensorflow/tflite-support. Only the fields read here are declared.
"""

import io
import zipfile
from dataclasses import dataclass
from functools import cache

import numpy as np

from requant._base.errors import warn
from requant._model.flatbuffer import Decoder, Record, TableSchema
from requant._model.formats import SchemaCompiler
from requant._model.model import Model

_KEY, _IDENTIFIER = "TFLITE_METADATA", b"M001"
_PROCESS_OPTIONS = "Normalization(mean:[f32] std:[f32])"
_TABLES = """
    File(name:str - type:i8)
    Process(options:ProcessOptions)
    TensorInfo(- - - - processes:[Process] - files:[File])
    SubgraphInfo(- - inputs:[TensorInfo] outputs:[TensorInfo])
    Root(- - - subgraphs:[SubgraphInfo])
"""
_LABEL_FILE_TYPES = (2, 3)  # TENSOR_AXIS_LABELS and TENSOR_VALUE_LABELS
_MOST_LABEL_BYTES = 16 << 20


@dataclass(frozen=True)
class Usage:
    """The first list of class names, and the first input's ``(pixels - mean) / std``. Each may be empty."""

    classes: tuple[str, ...] = ()
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


NO_USAGE = Usage()


def usage_of(model: Model) -> Usage:
    """Read the metadata of the first subgraph. A model runs without it, so damage only gets a warning."""
    if _KEY not in model.metadata:
        return NO_USAGE
    try:
        return _read(bytes(model.metadata[_KEY]), model.trailer)
    except Exception as error:  # zipfile and its decompressors fail in many ways
        warn(f"the model's TFLite metadata is not used, since it cannot be read: {error}")
        return NO_USAGE


@cache
def _schema() -> TableSchema:
    compiler = SchemaCompiler({})
    compiler.unions["ProcessOptions"] = compiler.declare(_PROCESS_OPTIONS)
    compiler.declare(_TABLES)
    return compiler.tables["Root"]


def _read(data: bytes, trailer: bytes) -> Usage:
    if data[4:8] != _IDENTIFIER:
        raise ValueError(f"its identifier is {data[4:8]!r}, not {_IDENTIFIER!r}")
    subgraphs = Decoder(data, {}).root(_schema())["subgraphs"]
    if not subgraphs:
        return NO_USAGE
    files = [file for output in subgraphs[0]["outputs"] for file in output["files"]]
    names = [file["name"] for file in files if file["type"] in _LABEL_FILE_TYPES]
    return Usage(_lines(trailer, names[0]) if names else (), *_normalization(subgraphs[0]["inputs"]))


def _normalization(inputs: tuple[Record, ...]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    for process in inputs[0]["processes"] if inputs else ():
        if process["options"]:
            mean, std = (process["options"][1][name] for name in ("mean", "std"))
            if not (mean and std and all(std) and np.isfinite([*mean, *std]).all()):
                raise ValueError(f"it normalizes by a mean of {list(mean)} and a deviation of {list(std)}")
            return mean, std
    return (), ()


def _lines(trailer: bytes, name: str) -> tuple[str, ...]:
    """Return the lines of an associated file, or none if a tool has left the file behind."""
    if not trailer:
        return ()
    with zipfile.ZipFile(io.BytesIO(trailer)) as archive:
        if name not in archive.namelist():
            return ()
        if archive.getinfo(name).file_size > _MOST_LABEL_BYTES:
            raise ValueError(f"{name!r} has more than {_MOST_LABEL_BYTES} bytes")
        return tuple(line.strip() for line in archive.read(name).decode("utf-8-sig").rstrip().splitlines())

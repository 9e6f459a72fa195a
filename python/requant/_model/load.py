"""`load`: reads a Model from a .tflite or .circle file, from C source or from a bundle."""

import io
import os
from pathlib import Path
from typing import BinaryIO, TypeAlias

from requant._base.errors import ModelError
from requant._model.c_writer import SOURCE_SUFFIXES
from requant._model.formats import format_named_by, format_of
from requant._model.model import Model
from requant._model.reader import read_parts

ModelSource: TypeAlias = Model | str | os.PathLike[str] | bytes | bytearray | memoryview

_PICK = "::"
_BUNDLE_SUFFIXES = (".task", ".litertlm")
_START_BYTES = 512


def load(source: ModelSource) -> Model:
    """Return the model in a file, given as a path or bytes. A `Model` passes through.

    The file is .tflite or .circle, C or C++ source with an array of either, MediaPipe's .task or LiteRT-LM's
    .litertlm. The content decides, not the name. Of several models in a file, "face.task::NAME" picks one.
    Raises `ModelError` for a truncated, foreign or inconsistent file.
    """
    if isinstance(source, Model):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return _read(io.BytesIO(bytes(source)), "FILE", None)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a model must be a Model, a path or bytes, not {type(source).__name__}")
    path, name = file_and_member(source)
    try:
        with path.open("rb") as file:
            model = _read(file if file.seekable() else io.BytesIO(file.read()), str(path), name)
    except ModelError as error:
        raise type(error)(f"{os.fspath(source)}: {error}") from None
    vars(model)["_path"] = os.fspath(source)
    return model


def file_and_member(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split "face.task::NAME" into the path and the name, unless a file is called so."""
    file, _, name = os.fspath(source).rpartition(_PICK)
    return (Path(file), name) if file and not Path(source).exists() else (Path(source), None)


def is_named_like_a_model(source: str | os.PathLike[str]) -> bool:
    """Return whether a path ends as those do that `load` takes."""
    path, name = file_and_member(source)
    return bool(name or format_named_by(path)) or path.suffix.lower() in SOURCE_SUFFIXES + _BUNDLE_SUFFIXES


def _read(file: BinaryIO, path: str, name: str | None) -> Model:
    """Only the start of a file that is no model is read, however large it is."""
    start, size = file.read(_START_BYTES), file.seek(0, io.SEEK_END)
    file.seek(0)
    if format_of(start):
        if name is not None:
            raise ModelError(f"the file is one model, so there is no {name!r} to pick from it")
        return Model(**read_parts(file.read(size)))
    from requant._model.containers import read_contained  # only now, since zipfile takes a megabyte to import

    return read_contained(file, start, size, path + _PICK, name)

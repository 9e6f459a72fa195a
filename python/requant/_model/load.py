"""`load`: reads a Model from a .tflite or .circle file, or from its bytes."""

import os
from pathlib import Path
from typing import TypeAlias

from requant._base.errors import ModelError
from requant._model.model import Model
from requant._model.reader import identify, read_parts

ModelSource: TypeAlias = Model | str | os.PathLike[str] | bytes | bytearray | memoryview


def load(source: ModelSource) -> Model:
    """Return the model in a .tflite or .circle file, given as a path or bytes. A `Model` passes through.

    The content decides the format. Raises `ModelError` for a truncated, foreign or inconsistent file.
    """
    if isinstance(source, Model):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(**read_parts(bytes(source)))
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"a model must be a Model, a path or bytes, not {type(source).__name__}")
    try:
        with Path(source).open("rb", buffering=0) as file:
            if file.seekable():  # spares reading all of a large file that is not a model
                identify(file.read(64))
                file.seek(0)
            model = Model(**read_parts(file.readall()))
    except ModelError as error:
        raise type(error)(f"{os.fspath(source)}: {error}") from None
    vars(model)["_path"] = os.fspath(source)
    return model

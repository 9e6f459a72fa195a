"""Picks a model out of a file that holds one or more: a bundle, or C source."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import BinaryIO

from requant._base.errors import ModelError
from requant._base.wording import listing, printable
from requant._model import bundles, c_reader
from requant._model.bundles import MAX_MEMBERS, Member
from requant._model.model import Model
from requant._model.reader import foreign_kind, read_parts, refusal_of

_LISTED = 20


def read_contained(file: BinaryIO, start: bytes, size: int, prefix: str, name: str | None) -> Model:
    """Return the model called `name`, or the only one. To pick one, a user puts `prefix` before its name."""
    if bundles.is_archive(start):
        members, kind = bundles.models_in_archive(file), "a zip archive with no model in it"
    elif start.startswith(bundles.LITERTLM_MARK):
        members, kind = bundles.models_in_litertlm(file), "a .litertlm bundle with no model in it"
    elif c_reader.is_text(start) and not foreign_kind(start):
        if size > c_reader.MAX_SOURCE_BYTES:
            raise ModelError(
                f"the text has {size:,} bytes; the limit for source is {c_reader.MAX_SOURCE_BYTES:,}"
            )
        members = list(islice(c_reader.models_in_source(file.read(size)), MAX_MEMBERS + 1))
        kind = "text, and no array in it starts as a model does; if it only declares one, load the definition"
    else:
        raise refusal_of(start)
    if not members:
        raise ModelError(f"not a .tflite or .circle model: the file is {kind}")
    if len(members) > MAX_MEMBERS:
        raise ModelError(f"the file holds more models than the limit of {MAX_MEMBERS:,}")
    return _pick(members, prefix, name)


def _pick(members: Sequence[Member], prefix: str, name: str | None) -> Model:
    readers, seen = {}, Counter[str]()
    for own, read in members:  # both branches of an #if may define one name
        seen[own] += 1
        readers[own if seen[own] == 1 else f"{own}@{seen[own]}"] = read
    names = [printable(own[:200]) for own in readers]
    how = f"{listing(names, _LISTED)}. Pick one by its name, as in {prefix}{names[0]}"
    if name is None and len(readers) > 1:
        raise ModelError(f"the file holds {len(readers):,} models: {how}")
    if name is not None and name not in readers:
        raise ModelError(f"the file holds no model {name!r}, but {how}")
    name = next(iter(readers)) if name is None else name
    content = readers[name]()
    try:
        return Model(**read_parts(content))
    except ModelError as error:
        raise type(error)(f"in {printable(name[:200])}: {error}") from None

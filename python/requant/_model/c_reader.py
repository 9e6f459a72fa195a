"""Finds the models in C or C++ source: arrays of bytes or of words, and string literals.

This is no compiler. A model is known by its first bytes, so attributes, macros and types around it do not
matter, and conditional compilation is not followed.
"""

import codecs
import re
import warnings
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

from requant._base.errors import ModelError
from requant._model.formats import format_of
from requant._model.reader import read_parts

MAX_SOURCE_BYTES = 1 << 28
_MAX_GROUPS = 1 << 18  # of braces and strings, which are looked into one by one
_MAX_COMMENTS = 1 << 22  # with strings and characters

_STRING = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?'
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]+|[0-7]{1,3}|.)", re.DOTALL)
_NOISE = re.compile(
    _STRING + rb"|/\*.*?(?:\*/|\Z)|//[^\n]*|'(?:[^'\\\n]|\\[^\n]\w{0,3})'|\\\n",
    re.DOTALL,
)
# An #if may choose among declarations, and so end after the brace.
_GROUP = re.compile(rb'\{(?:\s*+#\s*+(?:endif|pragma).*)*+(?P<list>[^{}";]*+)(?P<end>\})?|(?P<text>")')
_STRINGS = re.compile(rb"(" + _STRING + rb")\s*+", re.DOTALL)
_INTEGER = re.compile(
    rb"(?:\([a-z][\w ]*\)|\()?\s*([-+]?(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|\d{1,23}))[uUlL]*\)?"
)
_DECORATION = re.compile(rb"#.*\n|\[\[.*?\]\]|\w+\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|<[^<>]*>")

_LETTERS = {bytes([a]): bytes([b]) for a, b in zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True)}
_ITEM_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_LONGEST_DECLARATION, _LONGEST_START, _BYTES_PER_PIECE = 400, 2000, 1 << 18


def is_text(start: bytes) -> bool:
    """Return whether the file that starts so may be source, in UTF-8, UTF-16 or a code page."""
    has_controls = re.search(rb"[\x01-\x08\x0e-\x1f]", start) and not start.startswith(codecs.BOM_UTF16_LE)
    return len(start) >= 8 and bool(start.strip(b"\0")) and not has_controls


def models_in_source(content: bytes) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Yield the name of each array that holds a model, and a function that reads it."""
    # All that matters is ASCII, so without its zero bytes UTF-16 reads the same.
    text = content.replace(b"\0", b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text, count = _NOISE.subn(_plain, text, _MAX_COMMENTS)
    if count == _MAX_COMMENTS:
        raise ModelError(f"the source has more comments and strings than the limit of {_MAX_COMMENTS:,}")
    text = text.lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16)
    if _item_width(text[:_LONGEST_START]):  # only the values, for an #include between braces
        text = b"{%b}" % text
    at = 0
    for _ in range(_MAX_GROUPS):
        if (group := _GROUP.search(text, at)) is None:
            return
        start, at = group.span()
        if group.lastgroup == "text":
            at = max(string.end() for string in _adjacent_strings(text, start))
            if format_of(_start_of_strings(text, start)):
                yield (name := _name_before(text, start)), partial(_read_strings, text, start, at, name)
        elif width := _item_width(text[group.start("list") : min(at, start + _LONGEST_START)]):
            yield (name := _name_before(text, start)), partial(_read_list, text, group, width, name)
    raise ModelError(f"the source has more braces and strings than the limit of {_MAX_GROUPS:,}")


def _plain(match: re.Match[bytes]) -> bytes:
    """Keep a string, turn a character into its number, and leave of the rest only its line ends."""
    found = match[0]
    if found.startswith(b'"'):
        return found.replace(b"\\\n", b'"\n"')  # a continued string is as good as two
    if found.startswith(b"'"):
        with suppress(ValueError):
            return b"%d" % _unescaped(found[1:-1])[0]
        return b"?"
    return b"\n" * found.count(b"\n") or b" "


def _name_before(text: bytes, start: int) -> str:
    statement = re.split(rb"[;}]", text[max(start - _LONGEST_DECLARATION, 0) : start])[-1]
    declarator = _DECORATION.sub(b" ", statement).rsplit(b"=", 1)[0].rsplit(b"[", 1)[0]
    names: list[bytes] = re.findall(rb"[A-Za-z_]\w*", declarator)
    return names[-1].decode() if names else "array"


@lru_cache(maxsize=4096)
def _integer(item: bytes) -> int:
    if (match := _INTEGER.fullmatch(item.strip())) is None:
        raise ValueError
    is_octal = re.fullmatch(rb"[-+]?0\d+", match[1])
    return int(match[1], 8 if is_octal else 0)


def _pack(items: list[bytes], width: int) -> bytes:
    """Return the bytes of integers that are signed or not. Raises `ValueError` for any other item."""
    values, limit = list(map(_integer, items)), 1 << 8 * width
    if not -limit // 2 <= (least := min(values, default=0)) <= max(values, default=0) < limit:
        raise ValueError
    return array(_ITEM_CODES[width], [value % limit for value in values] if least < 0 else values).tobytes()


def _item_width(start: bytes) -> int | None:
    """Return the size of an item with which a list starts as a model does."""
    items = start.split(b",", 8)[:-1]
    for width in _ITEM_CODES:
        with suppress(ValueError):
            if len(items) * width >= 8 and format_of(_pack(items[: 8 // width], width)):
                return width
    return None


def _read_list(text: bytes, group: re.Match[bytes], width: int, name: str) -> bytes:
    at, end = group.span("list")
    if group["end"] is None:
        raise _damaged(text, end, name, "has no closing brace; is the file cut off?")
    pieces = []
    while at < end:
        comma = text.find(b",", at + _BYTES_PER_PIECE, end)
        items = text[at : end if comma < 0 else comma].split(b",")
        if comma < 0 and not items[-1].strip():
            items.pop()
        try:
            pieces.append(_pack(items, width))
        except ValueError:
            raise _first_bad_item(text, at, items, width, name) from None
        at = end if comma < 0 else comma + 1
    return _of_stated_length(b"".join(pieces), text, name, width)


def _first_bad_item(text: bytes, at: int, items: list[bytes], width: int, name: str) -> ModelError:
    for item in items:
        try:
            _pack([item], width)
        except ValueError:
            break
        at += len(item) + 1
    shown = b" ".join(item.strip()[:200].split())[:30].decode("ascii", "replace")
    return _damaged(
        text, at + len(item) - len(item.lstrip()), name, f"has {shown!r}, which is no {8 * width}-bit integer"
    )


def _adjacent_strings(text: bytes, at: int) -> Iterator[re.Match[bytes]]:
    while string := _STRINGS.match(text, at):
        yield string
        at = string.end()


def _start_of_strings(text: bytes, start: int) -> bytes:
    strings = islice(_adjacent_strings(text[start : start + _LONGEST_START], 0), 8)
    try:  # the cut may fall within an escape
        return b"".join(_unescaped(string[1][1:-1][:64].rstrip(b"\\x")) for string in strings)
    except ValueError:
        return b""


def _read_strings(text: bytes, start: int, end: int, name: str) -> bytes:
    if text[end : end + 1] not in (b";", b",", b"}", b")"):
        raise _damaged(text, end, name, "has a string that does not end; is the file cut off?")
    pieces = []
    for string in _adjacent_strings(text, start):
        try:
            if not string[1][1:].endswith(b'"'):
                raise ValueError("has a string that does not end")
            pieces.append(_unescaped(string[1][1:-1]))
        except ValueError as error:
            raise _damaged(text, string.start(), name, str(error)) from None
    return _of_stated_length(b"".join(pieces), text, name, 1)


def _unescaped(string: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: _byte_of(escape[1]), string)


@lru_cache(maxsize=1024)
def _byte_of(escape: bytes) -> bytes:
    with suppress(ValueError):
        return _LETTERS.get(escape) or bytes([int(escape[1:], 16) if escape[:1] == b"x" else int(escape, 8)])
    raise ValueError(f"has the escape {escape[:10].decode('ascii', 'replace')!r}, which stands for no byte")


def _of_stated_length(data: bytes, text: bytes, name: str, width: int) -> bytes:
    """Hold an array to the length in its brackets, or in a constant such as NAME_len.

    People paste a new model over an old one and leave the length, which the runtime never reads.
    """
    lengths = (
        rb"(?:_(?i:len|length|size)\s*+=\s*+(\d{1,18})[uU]?\s*+[;}]|\[(\d{1,18})\][^;=\[]{0,200}+=\s*+\{)"
    )
    whole_name = rb"%b(?<!\w%b)" % (name.encode(), name.encode())  # starting with a literal keeps it fast
    stated = [int(constant or items) for constant, items in re.findall(whole_name + lengths, text)]
    if not stated or any(size * width == len(data) or 0 <= len(data) - size < width for size in stated):
        return data
    doubt = f"the array {name} has {len(data) // width:,} values, but its length is given as {stated[0]:,}"
    try:
        read_parts(data)
    except ModelError as error:
        raise ModelError(f"{doubt}, so lines were lost or repeated ({error})") from None
    warnings.warn(f"{doubt}: either that is stale, or lines were lost or repeated", stacklevel=2)
    return data


def _damaged(text: bytes, at: int, name: str, fault: str) -> ModelError:
    line = text.count(b"\n", 0, at) + 1
    return ModelError(f"line {line}: the array {name} {fault}")

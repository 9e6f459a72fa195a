"""Writes bytes as an array in source that is both C99 and C++11, and makes a model's text safe in it."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from requant._base.errors import ModelError
from requant._base.version import __version__
from requant._base.wording import printable

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp")
MAX_MODEL_BYTES = 40 << 20  # whose source is still short enough to be read

# TFLite Micro reads a model in place, and wants it aligned to 16 bytes.
ALIGNED = """\
#ifndef REQUANT_ALIGNED
#if defined(__GNUC__)
#define REQUANT_ALIGNED __attribute__((aligned(16), unused))
#elif defined(__cplusplus)
#define REQUANT_ALIGNED alignas(16)
#else
#define REQUANT_ALIGNED _Alignas(16)
#endif
#endif
"""

_BYTES_PER_LINE = 16
_LONGEST_IDENTIFIER, _LONGEST_COMMENT = 48, 200


def identifier(text: str) -> str:
    """Return a prefix for names that resembles `text`. Alone, it might be a keyword."""
    name = re.sub("[^A-Za-z0-9]+", "_", text)[:_LONGEST_IDENTIFIER].strip("_")
    return name if name[:1].isalpha() else f"g_{name}".rstrip("_")


def comment(text: str) -> str:
    """Return a comment of one line, in ASCII, that `text` cannot end, nest or put a trigraph in."""
    plain = printable(text[:_LONGEST_COMMENT]).encode("ascii", "backslashreplace").decode()
    return "/* " + re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", plain) + " */"


def guard(name: str) -> tuple[str, str]:
    """Return the start and the end of a header that can be included twice.

    The macro is unlike those that people write, since their own "model.h" may include this one.
    """
    macro = f"REQUANT_{name.upper()}_INCLUDED"
    return f"#ifndef {macro}\n#define {macro}\n\n", "\n#endif\n"


def model_source(data: bytes, format: str, path: Path) -> Iterator[bytes]:
    """Return the source for `path` that defines a model's array and its length, named as xxd names them."""
    if len(data) > MAX_MODEL_BYTES:
        raise ModelError(f"the model has {len(data):,} bytes; the limit for C source is {MAX_MODEL_BYTES:,}")
    name = f"{identifier(path.stem)}_{format}"
    if path.suffix.lower().startswith(".h"):
        opening, closing = guard(name)
        start = f"{opening}{ALIGNED}\nREQUANT_ALIGNED static "
        end = f"enum {{ {name}_len = {len(data)} }};\n{closing}"
    else:
        declarations = f"extern const unsigned char {name}[];\nextern const unsigned int {name}_len;\n"
        start = f"{ALIGNED}\n{declarations}\nREQUANT_ALIGNED "
        end = f"const unsigned int {name}_len = {len(data)};\n"
    title = comment(f"A .{format} model, written by requant {__version__}.")
    lines = (data[at : at + _BYTES_PER_LINE].hex(" ") for at in range(0, len(data), _BYTES_PER_LINE))
    values = (f"  0x{line.replace(' ', ', 0x')},\n" for line in lines)
    text = chain([f"{title}\n{start}const unsigned char {name}[] = {{\n"], values, [f"}};\n{end}"])
    return map(str.encode, text)

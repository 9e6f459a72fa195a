"""Turns a log's records of one tensor into its values or its checksum, or says what is wrong with them.

Text can be ambiguous: a line end may lie between two numbers or within one, and a log may stop in the middle
of its last. The target's own values then choose among the readings, and never alter an integer.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from requant._diff.checksum import checksum
from requant._diff.log import Piece, Record
from requant._model import Tensor

_AS_SPACES = str.maketrans(dict.fromkeys(',;[]{}()"', " "))
_CHECKSUM = re.compile(
    r"(?:0x(?:f{8})?(?P<hex>[0-9a-f]{1,8})|(?P<signed>-[0-9]{1,10})|(?P<either>[0-9a-f]{1,10}))(?![^\s,;])"
)
_LONGEST_NUMBER = 400
_SIX_DIGITS = 5.1e-6  # what %g rounds away

# Whether the line end after a piece may lie within a number.
_WRAPPINGS: tuple[Callable[[Piece], bool], ...] = (lambda _: False, lambda _: True, lambda p: p.is_full)


class Printed(NamedTuple):
    """What a log has of a tensor. `decimals` is set if floats were rounded to a fixed number of them."""

    values: NDArray[Any] | None = None
    checksum: frozenset[int] | None = None
    decimals: int | None = None


class _DamageError(ValueError):
    """One record cannot be read. Another of the same tensor may still be whole."""


def read_printed(records: Sequence[Record], tensor: Tensor, expected: NDArray[Any] | None) -> Printed:
    """Return what `records` agree on. Raises `ValueError` with the rest of a sentence about the tensor."""
    own = None if expected is None else checksum(expected)
    checksums = _agreed(
        [record for record in records if record.is_checksum],
        lambda record: _checksum(record, own),
        lambda a, b: a == b,
    )
    if checksums:  # a line that stops after the key may have been one more of those
        records = [record for record in records if any(piece.text.strip() for piece in record.pieces)]
    printed = _agreed(
        [record for record in records if not record.is_checksum],
        lambda record: _values(record, tensor, expected),
        lambda a, b: a.values.tobytes() == b.values.tobytes(),
    )
    return (printed or Printed())._replace(checksum=checksums)


def _agreed(records: Sequence[Record], read: Callable[[Record], Any], same: Callable[..., bool]) -> Any:
    """A board that loops or restarts prints a tensor again, and one of those times may be cut off."""
    first, first_line, damage = None, 0, None
    for record in records:
        line = record.pieces[0].line
        try:
            found = read(record)
        except _DamageError as error:
            damage = damage or str(error)
            continue
        if first is None:
            first, first_line = found, line
        elif found is not None and not same(first, found):
            raise ValueError(f"differs between lines {first_line} and {line}: keep the lines of one call")
    if first is None and damage:
        raise ValueError(damage)
    return first


def _checksum(record: Record, own: int | None) -> frozenset[int]:
    """Return what the digits can mean. `own` is the target's checksum, which shows if some were lost."""
    text, last = record.pieces[0].text.strip(), record.pieces[0]
    for piece in record.pieces[1:2]:
        if last.is_full and piece.follows_directly and len(text.removeprefix("0x")) < 8:
            text, last = text + piece.text.strip(), piece
    if not (match := _CHECKSUM.match(text.lower())):
        raise _DamageError(f"has the checksum {text[:20]!r}, which is no 32-bit number")
    digits = match["hex"] or match["signed"] or match["either"]
    meanings = set() if match["signed"] else {int(digits, 16)}
    if not match["hex"] and digits.lstrip("-").isdecimal():
        meanings.add(int(digits) % (1 << 32))
    if own is not None and own not in meanings and _lacks_digits(digits, own):
        raise _DamageError(f"is cut off or garbled: its checksum, {match[0]}, lacks digits")
    if last.is_unended and len(digits) < 8 and match.end() == len(text):
        raise _DamageError("may be cut off, since the log ends within its checksum; if not, end the line")
    return frozenset(meanings)


def _lacks_digits(digits: str, own: int) -> bool:
    spellings = f"{own:08x}", str(own), str(own - (1 << 32))
    return any(re.search(".*".join(digits), whole) for whole in spellings)


def _values(record: Record, tensor: Tensor, expected: NDArray[Any] | None) -> Printed | None:
    count = math.prod(tensor.shape) if expected is None else expected.size
    readings, damage = [], None
    for may_split in _WRAPPINGS if len(record.pieces) > 1 else _WRAPPINGS[:1]:
        for words, last in islice(_groupings(record.pieces, count, may_split), 2):
            try:
                printed = _as_tensor(words, tensor, expected)
            except _DamageError as error:
                damage = damage or error
                continue
            wrong = 0 if expected is None else int(np.count_nonzero(printed.values != expected.ravel()))
            if not wrong and not _goes_on(record.pieces, last):
                return printed
            readings.append((wrong, last, words, printed))
    if not readings:
        if not record.is_certain:
            return None
        raise _fault(record.pieces, count, tensor, damage)
    wrong, last, words, printed = min(
        readings, key=lambda reading: (reading[0], record.pieces[reading[1]].is_full)
    )
    if _goes_on(record.pieces, last):
        raise _DamageError(f"has more values than the {count:,} of shape {list(tensor.shape)}")
    piece = record.pieces[last]
    if expected is not None and piece.text.endswith(words[-1]) and _is_start_of(words[-1], expected.flat[-1]):
        if piece.is_unended:
            raise _DamageError(f"is cut off: the log ends within its last value, {words[-1]}")
        if wrong == 1 and count > 1:  # as when a board restarts
            raise _DamageError(f"seems cut off within its last value, {words[-1]}; if not, add a comma to it")
    return printed


def _words(piece: Piece, most: int) -> list[str]:
    return piece.text.translate(_AS_SPACES).split(None, most)


def _groupings(
    pieces: Sequence[Piece], count: int, may_split: Callable[[Piece], bool]
) -> Iterator[tuple[list[str], int]]:
    """Yield the words, and the index of the last piece, whenever there are `count` at a line's end."""
    words: list[str] = []
    for at, piece in enumerate(pieces):
        more = _words(piece, count + 1)
        if words and may_split(pieces[at - 1]):
            seam = pieces[at - 1].text[-1:] + piece.text[:1]
            if seam.translate(_AS_SPACES).split() == [seam]:
                words[-1] += more.pop(0)
        words += more
        if len(words) > count or (words and len(words[-1]) > _LONGEST_NUMBER):
            return
        if len(words) == count:
            yield words.copy(), at


def _goes_on(pieces: Sequence[Piece], last: int) -> bool:
    """Return whether the next line is one more row of a wrapped record, and not just a number on its own."""
    if last + 1 == len(pieces) or not pieces[last + 1].follows_directly:
        return False
    own, next = (len(_words(piece, 2)) for piece in pieces[last : last + 2])
    is_open = pieces[last].text.rstrip().endswith(",")
    return (last > 0 or is_open) and (next > 1 or own == 1 or is_open)


def _is_start_of(word: str, expected: Any) -> bool:
    if expected.dtype.kind != "f":
        spellings = (
            str(int(expected)),
            f"0x{int(expected) % 256**expected.itemsize:0{2 * expected.itemsize}x}",
        )
        return any(whole != word.lower() and whole.startswith(word.lower()) for whole in spellings)
    spellings = f"{expected:.17f}", f"{expected:.16e}"
    return any(whole.startswith(word) for whole in spellings) and not math.isclose(
        float(word), expected, rel_tol=1e-4, abs_tol=1e-6
    )


def _fault(pieces: Sequence[Piece], count: int, tensor: Tensor, known: _DamageError | None) -> _DamageError:
    """Say what keeps a record from having `count` values."""
    found, carried = 0, ""
    for piece in pieces:
        words = _words(piece._replace(text=carried + piece.text), count + 1)
        is_split = piece.is_full and piece is not pieces[-1] and words and piece.text.endswith(words[-1])
        carried = words.pop()[:_LONGEST_NUMBER] if is_split and pieces[0].is_full else ""
        for word in words[: count + 1]:
            try:
                (_real if tensor.dtype.kind == "f" else _integer)(word)
            except _DamageError as error:
                return _DamageError(f"is cut off or garbled in line {piece.line}: it {error}")
        if (found := found + len(words)) > count:
            return known or _DamageError(f"has more values than the {count:,} of shape {list(tensor.shape)}")
    may_be_checksum = re.fullmatch(r"\s*0x\w{8}\s*", pieces[0].text) and found == 1
    advice = "; if that is its checksum, print 'crc32' before it" if may_be_checksum else ""
    return known or _DamageError(f"is cut off: it has {found:,} of its {count:,} values{advice}")


def _as_tensor(words: list[str], tensor: Tensor, expected: NDArray[Any] | None) -> Printed:
    dtype = tensor.dtype
    if dtype.kind == "f":
        return _unrounded(words, dtype, expected)
    if dtype.kind == "c":
        raise _DamageError("is complex, which a log cannot hold; print its checksum")
    values, limit = list(map(_integer, words)), 2 if dtype.kind == "b" else 256**dtype.itemsize
    least, greatest = min(values, default=0), max(values, default=0)
    if least < -(limit // 2) or greatest >= (limit if least >= 0 else limit // 2):  # signed or unsigned
        raise _DamageError(f"holds values from {least} to {greatest}, which are not {dtype}")
    return Printed(np.array(values, np.int64 if least < 0 else np.uint64).astype(dtype))


@lru_cache(maxsize=1 << 16)
def _integer(word: str) -> int:
    if re.fullmatch("0x[0-9a-f]{1,16}", word, re.IGNORECASE):
        is_sign_extended = len(word) == 10 and word[2] not in "01234567"  # as %x prints a negative value
        return int(word, 16) - (is_sign_extended << 32)
    if re.fullmatch("[-+]?[0-9]{1,20}", word):
        return int(word)
    if "." not in word and re.fullmatch("[0-9a-f]+", word, re.IGNORECASE):
        raise _DamageError(f"has {word[:20]!r}, which is no number; print hexadecimal with 0x before it")
    if not _real(word).is_integer():
        raise _DamageError(f"has {word[:20]!r}, but the tensor holds integers; print its codes")
    return int(float(word))


def _real(word: str) -> float:
    with suppress(ValueError):
        return float(word)
    raise _DamageError(f"has {word[:20]!r}, which is no number")


def _unrounded(words: list[str], dtype: np.dtype[Any], expected: NDArray[Any] | None) -> Printed:
    """A float that is the target's own as far as it was printed is taken to be that."""
    reals = np.array(list(map(_real, words)))
    with np.errstate(all="ignore"):
        values = reals.astype(dtype)
        if expected is None:
            return Printed(values)
        own = expected.ravel()
        fractions = {len(word.partition(".")[2]) for word in words}
        is_fixed = len(fractions) == 1 and min(fractions) > 1 and not re.search("[eE]", "".join(words))
        slack = 0.51 * 10.0 ** -min(fractions) if is_fixed else _SIX_DIGITS * np.abs(reals)
        is_rounded = (values != own) & (np.abs(reals - own) <= slack) & np.isfinite(reals)
    decimals = min(fractions) if is_fixed and is_rounded.any() else None
    return Printed(np.where(is_rounded, own, values), decimals=decimals)

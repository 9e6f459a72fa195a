"""The zip archive of labels and vocabularies that may follow a model in its file.

Its directory counts offsets from the start of the whole file, so they are adjusted whenever it moves. The
`zipfile` module could only do that by decompressing every member.
"""

import struct

_END_MARK, _ENTRY_MARK = b"PK\x05\x06", b"PK\x01\x02"
_END = struct.Struct("<12xIIH")  # directory size, directory offset, comment length
_ENTRY = struct.Struct("<28x3H8xI")  # lengths of name, extra field and comment; the member's offset
_OFFSET = struct.Struct("<I")


def _offsets(data: bytes) -> tuple[int, dict[int, int]] | None:
    """Return where the archive that ends `data` starts, and its offsets by where they are stored."""
    end = data.rfind(_END_MARK, -(_END.size + 0xFFFF))
    if not 0 <= end <= len(data) - _END.size:
        return None
    directory_size, directory_offset, comment = _END.unpack_from(data, end)
    directory = end - directory_size
    if directory < 0 or end + _END.size + comment > len(data):
        return None
    offsets, at = {end + 16: directory_offset}, directory
    while at < end:
        if at + _ENTRY.size > end or not data.startswith(_ENTRY_MARK, at):
            return None
        *lengths, offsets[at + 42] = _ENTRY.unpack_from(data, at)
        at += _ENTRY.size + sum(lengths)
    first = min(offsets.values())
    start = directory - (directory_offset - first)
    if start < 0 or not data.startswith(b"PK", start):
        return None
    return start, {place - start: offset - first for place, offset in offsets.items()}


def find_trailer(data: bytes, position: int = 0) -> bytes:
    """Return the zip archive that ends `data`, if any, made valid for `position` in a file."""
    found = _offsets(data)
    if found is None:
        return b""
    start, offsets = found
    archive = bytearray(data[start:])
    if position + max(offsets.values()) >= 1 << 32:
        position = 0  # too far for the fields; readers then work the position out from the end
    for place, offset in offsets.items():
        _OFFSET.pack_into(archive, place, position + offset)
    return bytes(archive)

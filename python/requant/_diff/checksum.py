"""The checksum by which a board vouches for a tensor without printing it: zlib's CRC-32 of its bytes."""

import zlib
from typing import Any, TypeAlias

from numpy.typing import NDArray

# By tensor, what the printed checksum can mean: digits alone may be decimal or hexadecimal.
Checksums: TypeAlias = dict[int, frozenset[int]]

# The same in C. Without a table it takes no flash to speak of.
C_FUNCTION = """\
static inline uint32_t {name}(const void *data, size_t size) {{
  const unsigned char *bytes = (const unsigned char *)data;
  uint32_t crc = 0xffffffffu;
  for (size_t i = 0; i < size; i++) {{
    crc ^= bytes[i];
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1u ? 0xedb88320u : 0u);
  }}
  return ~crc;
}}
"""


def checksum(values: NDArray[Any]) -> int:
    """Return the checksum of a tensor as it lies in memory."""
    return zlib.crc32(values.tobytes())

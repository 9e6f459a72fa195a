"""Writes files so that a failure, such as a full disk, leaves the old file whole."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_atomically(
    path: str | os.PathLike[str], content: bytes | str | Iterable[bytes | memoryview]
) -> None:
    """Replace the file at `path` with `content` (text as UTF-8, or pieces), all at once or not at all.

    A symbolic link is followed, and an existing file keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    pieces = [data] if isinstance(data, bytes) else data
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as file:  # renaming would put a file in place of the pipe or device
            file.writelines(pieces)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".requant-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()

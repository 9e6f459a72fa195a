"""Writes files so that a failure, such as a full disk, leaves the old file whole."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace the file at `path` with `content` (text as UTF-8), all at once or not at all.

    A symbolic link is followed, and an existing file keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    if Path(path).exists() and not Path(path).is_file():
        Path(path).write_bytes(data)  # renaming would put a file in place of the pipe or device
        return
    target = Path(path).resolve()
    draft = target.with_name(f".requant-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()

"""Lists the samples in a folder, which is either flat or has a folder for each class."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from requant._base.errors import warn
from requant._data.feed import Array

IMAGE_SUFFIXES = tuple(
    f".{name}"
    for name in ["bmp", "gif", "jpeg", "jpg", "pbm", "pgm", "png", "pnm", "ppm", "tif", "tiff", "webp"]
)
AUDIO_SUFFIXES = (".wav",)


@dataclass(frozen=True)
class Listing:
    """A folder's samples. With class folders, `labels` has their numbers, and `classes` any names."""

    folder: Path
    files: list[Path]
    labels: Array | None = None
    classes: tuple[str, ...] = ()

    @property
    def holds_audio(self) -> bool:
        return self.files[0].suffix.lower() in AUDIO_SUFFIXES

    def name(self, index: int) -> str:
        """Return a sample's path within the folder."""
        return self.files[index].relative_to(self.folder).as_posix()


def list_samples(folder: Path) -> Listing:
    """List the folder's images or, if it has none, its recordings."""
    found = files_under(folder, (*IMAGE_SUFFIXES, *AUDIO_SUFFIXES))
    files = [path for path in found if path.suffix.lower() in IMAGE_SUFFIXES] or found
    if not files:
        raise ValueError(f"{folder} holds no images ({', '.join(IMAGE_SUFFIXES)}) and no .wav files")
    if len(files) < len(found):
        warn(f"{folder} holds both images and .wav files: only the images are read")
    return by_class(folder, files)


def by_class(folder: Path, files: list[Path]) -> Listing:
    """Put the `files` of `folder` in order, and label them by the class folders that they lie in, if any."""
    members: dict[str, list[Path]] = {path.name: [] for path in _visible(folder) if path.is_dir()}
    loose: list[Path] = []
    for path in in_natural_order(files):
        members.get(path.relative_to(folder).parts[0], loose).append(path)
    filled = [name for name, own in members.items() if own]
    if not filled:
        return Listing(folder, loose)
    if loose:
        warn(f"{len(loose)} file(s) in {folder}, such as {loose[0].name!r}, are in no class folder: left out")
    if all(name.isdecimal() for name in filled):
        classes, numbers = [], {name: int(name) for name in sorted(filled, key=int)}
    else:
        classes = sorted(members)
        numbers = {name: number for number, name in enumerate(classes)}
        if empty := [name for name in classes if not members[name]]:
            warn(f"{empty} in {folder} hold no samples, but count as classes: remove those that are not")
    labels = np.array([number for name, number in numbers.items() for _ in members[name]], np.int64)
    return Listing(folder, [path for name in numbers for path in members[name]], labels, tuple(classes))


def files_under(folder: Path, suffixes: tuple[str, ...], follow_links: bool = True) -> list[Path]:
    """Return the visible files with these suffixes, at any depth. Only the top level may link to folders."""
    files = []
    for path in _visible(folder):
        if not path.is_dir():
            if path.suffix.lower() in suffixes:
                files.append(path)
        elif follow_links or not path.is_symlink():
            files += files_under(path, suffixes, follow_links=False)
    return files


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith((".", "__", "@"))]


def in_natural_order(paths: list[Path]) -> list[Path]:
    """Sort as a file manager does, with 2.png before 10.png."""
    return sorted(paths, key=lambda path: (re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)), path))

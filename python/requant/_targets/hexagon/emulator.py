"""Cross-compiles the executor for the Hexagon DSP with clang, caches it, and finds the qemu that runs it."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from requant._native import _core

# The Debian package that holds each tool.
_PACKAGES = {"clang": "clang", "ld.lld": "lld", "qemu-hexagon": "qemu-user"}

_FLAGS = (
    "--target=hexagon-unknown-linux-musl",
    "-mv67",  # the newest that qemu 7.2 runs
    "-mhvx=v67",
    "-mhvx-length=128B",
    "-std=c11",
    "-O2",
    "-G0",  # lld cannot link small-data relocations
    "-fno-pic",
    "-ffreestanding",
    "-nostdlibinc",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-mllvm",
    "-rdf-opt=false",  # with it, clang 19 keeps values in registers that calls overwrite
    "-mllvm",
    "-slot1-store-slot0-load=false",  # under qemu 7.2, a load can miss a store in its own packet
    "-nostdlib",
    "-static",
    "-fuse-ld=lld",
)

# Relative to the source folder.
_RUNTIME = ("hexagon/dsp/runtime/*.c", "kernels/hvx/*.c")
_EXECUTOR = ("base/memory.c", "base/spans.c", "hexagon/nn.c", "hexagon/executor/*.c")
_HEADER_FOLDERS = ("base", "include", "quant", "kernels", "hexagon")


def source_folder() -> Path:
    """Return the folder of C sources: the checkout's if this module lies in one, else the wheel's."""
    root = Path(__file__).resolve().parents[3]
    checkout = root.parent / "csrc"
    if root.name == "python" and (checkout / "hexagon").is_dir():
        return checkout
    return Path(_core.__file__).resolve().with_name("_dsp_sources")


def find_tools(*names: str) -> list[Path]:
    """Return the path of each tool. Raises `RuntimeError`, saying what to install, if any is not on PATH."""
    found = {name: shutil.which(name) for name in names}
    if missing := [name for name in names if found[name] is None]:
        packages = " ".join(_PACKAGES[name] for name in missing)
        raise RuntimeError(
            f"the Hexagon emulator needs {', '.join(missing)} on PATH; on Debian or Ubuntu, run "
            f"`sudo apt install {packages}`. device='host' gives the same results and needs nothing installed"
        )
    return [Path(path).absolute() for path in found.values() if path]


def _cache_folder() -> Path:
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (chosen if chosen.is_absolute() else Path.home() / ".cache") / "requant"


def _digest(root: Path, sources: Sequence[Path], flags: Sequence[str]) -> str:
    headers = sorted(path for folder in _HEADER_FOLDERS for path in (root / folder).rglob("*.h"))
    digest = hashlib.sha256(" ".join(flags).encode())
    for path in (*sources, *headers):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:20]


def _compile(root: Path, sources: Sequence[Path], flags: Sequence[str], program: Path) -> None:
    clang, _ = find_tools("clang", "ld.lld")
    includes = [f"-I{root / folder}" for folder in (".", "include", "hexagon/dsp/runtime/include")]
    program.parent.mkdir(parents=True, exist_ok=True)
    # Whoever finishes, in any order, renames a whole and equal file into place.
    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        draft = Path(folder) / program.name
        done = subprocess.run(
            [clang, *flags, *includes, *sources, "-o", draft],
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise RuntimeError(f"{clang} could not build the Hexagon emulator's program:\n{done.stderr}")
        draft.replace(program)


def build_program(main: Path, patterns: Sequence[str] = _RUNTIME, *, asserts: bool = True) -> Path:
    """Return a Hexagon program of `main` and the sources that match `patterns`, built unless it is cached."""
    root = source_folder()
    sources = [main, *(path for pattern in patterns for path in sorted(root.glob(pattern)))]
    flags = _FLAGS if asserts else (*_FLAGS, "-DNDEBUG")
    program = _cache_folder() / f"hexagon-{main.stem}-{_digest(root, sources, flags)}.elf"
    if not program.is_file():
        _compile(root, sources, flags, program)
    return program


def locate() -> tuple[Path, Path]:
    """Return the paths of qemu-hexagon and of the executor built for it, which the emulator driver takes.

    The first call builds the program into ``$XDG_CACHE_HOME/requant`` or ``~/.cache/requant``. Raises
    `RuntimeError` if a tool is missing or the build fails.
    """
    if sys.platform != "linux":
        raise RuntimeError("the Hexagon emulator runs only on Linux; device='host' gives the same results")
    if not shutil.which("qemu-hexagon"):
        find_tools(*_PACKAGES)  # names all that is missing at once
    (qemu,) = find_tools("qemu-hexagon")
    return qemu, build_program(source_folder() / "hexagon/dsp/server.c", _RUNTIME + _EXECUTOR, asserts=False)

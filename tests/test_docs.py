"""Runs the code in the manual and in docstrings, and follows the manual's links.

A page's `python` and `sh` blocks are run in order, in one folder. A `text` block right after one is what it
prints, where `...` stands for anything. A page that needs files of the outside data names them in a comment:

    <!-- files: detector.tflite=tasks/detection/model.tflite images=tasks/detection/images/00*.jpg -->
"""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import requant as rq
from requant._cli import main
from support.shared import REPOSITORY, shared

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
MODULES = [module.name for module in pkgutil.walk_packages(rq.__path__, "requant.")]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """The files and variables that the pages take for granted."""
    digits = rq.samples.digits()
    monkeypatch.chdir(tmp_path)
    shutil.copy(digits.float_path, "net_f32.tflite")
    shutil.copy(digits.int8_path, "net_int8.tflite")
    shutil.copy(digits.test_path, "test.npz")
    shutil.copy(digits.calibration_path, "calibration.npz")
    names = {"float_model": digits.float_model, "model": digits.int8_model, "samples": digits.calibration}
    return names | {"np": np, "rq": rq, "x": digits.x, "y": digits.y}


def copy_files(text):
    for name, source in re.findall(r"(\S+)=(\S+)", " ".join(re.findall(r"<!-- files:([^>]*)-->", text))):
        folder, _, pattern = source.rpartition("/")
        if "*" in pattern:
            Path(name).mkdir()
            for file in shared(folder).glob(pattern):
                shutil.copy(file, name)
        else:
            (shutil.copytree if shared(source).is_dir() else shutil.copyfile)(shared(source), name)


def run_commands(block):
    """A command must succeed, unless a comment says how it ends: `# exits with 1`."""
    for line in block.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True) or [None]
        if program == "requant":
            status = re.search(r"# exits with (\d)", line)
            assert main(arguments) == (int(status[1]) if status else 0), line


# The tutorial and the guides miscalibrate on purpose, and leave some operators in float.
@pytest.mark.filterwarnings(
    "ignore:input .* represents 0 to 0.(0625|25)", "ignore:calibration samples .* all zero"
)
@pytest.mark.filterwarnings("ignore:these operators stay in float")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs(page, workplace, capsys):
    copy_files(page.read_text())
    for language, block, shown in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(block, page.name, "exec"), workplace)
        elif language == "sh":
            run_commands(block)
        printed = capsys.readouterr().out
        if shown and language in ("python", "sh"):
            leeway = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(shown, printed, leeway), f"{block}printed\n{printed}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_api_reference_is_current():
    generator = runpy.run_path(REPOSITORY / "docs/generate_api.py")
    assert generator["PAGE"].read_text() == generator["render"](), "run `make docs`"


def test_the_examples_in_docstrings_hold():
    modules = [importlib.import_module(name) for name in MODULES if not name.endswith("__main__")]
    results = [doctest.testmod(module, extraglobs={"np": np, "rq": rq}) for module in modules]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10

"""Golden vectors, in a C program that replays what tflite-micro computed and prints a log for `diff`."""

import re
import shutil
import subprocess
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import requant as rq
from requant._diff import golden
from requant._model import Builder
from support import damage, oracle
from support.presenting import HOSTILE_NAMES, with_hostile_names
from support.shared import REPOSITORY

pytestmark = pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs compilers")

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
MODEL = rq.samples.digits().int8_model
SAMPLES = rq.samples.digits().x[:3]
CODES = np.int8(np.rint(SAMPLES[:1] / MODEL.inputs[0].quantization.scale) - 128)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    MODEL.save(folder / "model.h")
    assert rq.save_golden(with_hostile_names(MODEL), SAMPLES, folder / "golden.h", target="tflm") == 3
    guide = (REPOSITORY / "docs/guides/microcontroller.md").read_text()
    (folder / "printing.h").write_text(re.search(r"^```c\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)[1])
    source = Path(__file__).with_name("board.c")
    subprocess.run(["cc", "-std=c99", *STRICT, "-I", folder, source, "-o", folder / "board"], check=True)

    def run(model, form):
        tensors = oracle.run(model.to_bytes(), [[CODES]], "tflm", keep_tensors=True)[0].tensors
        trace = [CODES, *(tensors[node.outputs[0]] for node in model.nodes)]
        (folder / "trace").write_bytes(b"".join(values.tobytes() for values in trace))
        with (folder / "serial.log").open("wb") as log:
            failures = subprocess.run([folder / "board", form, folder / "trace"], stdout=log).returncode
        return failures, rq.diff(folder / "model.h", SAMPLES[:1], folder / "serial.log", target="tflm")

    return run


@pytest.mark.parametrize("form", ["values", "checksums"])
def test_a_board_that_agrees_passes(board, form):
    failures, result = board(MODEL, form)
    assert (failures, result.first, result.ignored) == (0, None, ())
    assert set(result.nodes.status) == {"same"}


@pytest.mark.parametrize("form", ["values", "checksums"])
@pytest.mark.parametrize("node", [0, 5, 7])
def test_one_wrong_filter_on_the_board_is_found(board, form, node):
    weights = MODEL.tensors[MODEL.nodes[node].inputs[1]]
    wrong = weights.data.copy()
    wrong[1] = -wrong[1]
    failures, result = board(damage.with_tensors(MODEL, replace(weights, data=wrong)), form)
    assert 0 < failures <= len(MODEL.nodes) - node
    assert (result.first.node, result.first.cause, result.first.severity) == (
        node,
        "different-result",
        "error",
    )
    assert list(result.nodes.status).count("differs") == 1
    assert (result.first.differing is None) == (form == "checksums")


def test_every_type_and_name_compiles_to_its_bytes(tmp_path):
    values = [
        np.float32([0.1, -1e-45, 3e38, -0.0, 16777216]),
        np.int64([-(2**63), 2**63 - 1]),
        np.int32([-(2**31), 7]),
        np.int16([-32768]),
        np.array([True, False]),
    ]
    builder, outputs = Builder(), []
    for x, name in zip(values, ["*/ int x; /*", "??/", "\\", *HOSTILE_NAMES], strict=False):
        outputs.append(builder.tensor(x.dtype.name, (1, x.size)))
        builder.node(
            "RESHAPE",
            [builder.input(x.dtype.name, (1, x.size), name=name)],
            outputs[-1:],
            new_shape=(1, x.size),
        )
    rq.save_golden(builder.model(outputs), tuple(x[None] for x in values), tmp_path / "2 go.h")
    arrays = [f"g_2_go_{role}_{at}" for role in ("input", "output") for at in range(len(values))]
    prints = "".join(f'printf("%lu ", (unsigned long)g_2_go_crc32({a}, sizeof {a}));' for a in arrays)
    (tmp_path / "main.cc").write_text(f'#include <stdio.h>\n#include "2 go.h"\nint main() {{ {prints} }}\n')
    subprocess.run(["c++", "-std=c++11", *STRICT, "main.cc", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "main"]).split()
    assert list(map(int, printed)) == 2 * [zlib.crc32(x) for x in values]
    assert re.findall(r"^  \{\d+, \d+, \d+, (\d)\}, /", (tmp_path / "2 go.h").read_text(), re.M) == list(
        "01111"
    )


def test_what_cannot_be_golden_vectors_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "golden.h"
    with pytest.raises(ValueError, match="not sequences"):
        rq.save_golden(MODEL, rq.Sequences([SAMPLES]), path)
    monkeypatch.setattr(golden, "MAX_VALUES", 100)
    with pytest.raises(ValueError, match="2 samples pass the limit"):
        rq.save_golden(MODEL, SAMPLES, path)
    assert not path.exists()
    assert rq.save_golden(MODEL, SAMPLES, path, samples=1) == 1


def test_inputs_of_several_sizes_are_refused(tmp_path):
    builder = Builder()
    x, y = builder.input("float32", (1, 4, 2), shape_signature=(1, -1, 2)), builder.tensor("float32", (1, 2))
    builder.node("MEAN", [x, builder.constant(np.int32([1]))], [y])
    samples = (np.ones((1, length, 2), np.float32) for length in (4, 2))
    with pytest.raises(ValueError, match="other sizes in sample 1"):
        rq.save_golden(builder.model([y]), samples, tmp_path / "golden.h")

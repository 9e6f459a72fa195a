"""What holds for every command: errors, exit status, pipes, signals, narrow terminals and hostile names."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support.presenting import HOSTILE_NAMES, badly_calibrated, with_hostile_names

PROGRAM = [sys.executable, "-m", "requant"]


@pytest.fixture
def folder(cli, digits):
    digits.float_model.save("f32.tflite")
    digits.int8_model.save("int8.tflite")
    Path("cut.tflite").write_bytes(digits.int8_path.read_bytes()[:999])
    Path("junk.npz").write_text("not an archive")
    Path("short.txt").write_text("1\n2\n")
    np.save("x.npy", digits.x[:70])
    np.save("codes.npy", np.zeros((3, 8, 8, 1), np.int8))
    np.save("wide.npy", np.zeros((3, 9, 9, 1), np.float32))
    np.save("nan.npy", np.where(np.arange(3)[:, None, None, None] == 2, np.nan, digits.x[:3]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("frobnicate", "frobnicate"),
        ("demo --jso", "--jso"),
        ("demo --report out.txt", ".html"),
        ("demo --report nowhere/out.html", "nowhere"),
        ("inspect absent.tflite", "absent.tflite: No such file"),
        ("inspect .", "directory"),
        ("inspect cut.tflite", "cut.tflite"),
        ("inspect int8.tflite --target tpu", "tpu"),
        ("inspect int8.tflite --min-nodes 1", "--target hexagon"),
        ("lint x.npy", "x.npy"),
        ("run int8.tflite", "DATA"),
        ("run int8.tflite x.npy --data x.npy", "twice"),
        ("run int8.tflite junk.npz", "junk.npz"),
        ("run int8.tflite wide.npy", "[3, 9, 9, 1]"),
        ("run int8.tflite nan.npy", "sample 2"),
        ("run int8.tflite codes.npy", "--no-codes"),
        ("run int8.tflite x.npy --labels short.txt", "2 labels"),
        ("run int8.tflite x.npy --scale 1/0", "1/0"),
        ("run int8.tflite x.npy --size 8x", "--size"),
        ("run int8.tflite x.npy --target hexagon --device ./absent.so", "absent.so"),
        ("compare f32.tflite int8.tflite", "DATA"),
        ("compare f32.tflite int8.tflite x.npy x.npy", "4 files"),
        ("compare f32.tflite int8.tflite x.npy --max-drop 0.01", "--labels"),
        ("compare f32.tflite int8.tflite x.npy --min-sqnr nan", "nan"),
        ("compare f32.tflite int8.tflite x.npy --metric best", "best"),
        ("diff int8.tflite x.npy junk.npz --sample 70", "no sample 70"),
        ("diff int8.tflite x.npy junk.npz --sample 1", "junk.npz"),
        ("quantize f32.tflite x.npy", "--output"),
        ("quantize f32.tflite x.npy -o q.tflite --override nothing=float", "nothing"),
        ("sweep f32.tflite x.npy", "CALIBRATION"),
        ("sweep f32.tflite x.npy x.npy --ranges mse,best", "best"),
        ("bench int8.tflite --threads 0", "--threads"),
    ],
)
def test_bad_input_exits_2_with_one_paragraph_that_names_the_cause(cli, folder, line, cause):
    status, out, err = cli(*line.split(), "--json")
    assert (status, out) == (2, "")
    assert err.startswith("requant: error: ") and cause in err and "\n\n" not in err


@pytest.mark.parametrize(
    "name", ["demo", "inspect", "run", "compare", "lint", "diff", "quantize", "sweep", "tune", "bench"]
)
def test_every_command_has_help(cli, name):
    status, out, _ = cli(name, "--help")
    assert status == 0 and "--json" in out and name in cli("--help").out


def test_version(cli):
    assert cli("--version") == (0, f"requant {rq.__version__}\n", "")


@pytest.mark.filterwarnings("default:input .* represents")
def test_warnings_stay_out_of_json(cli, folder):
    ran = cli("run", "int8.tflite", "x.npy", "--scale", 255, "--json")
    assert ran.json["samples"] == 70 and ran.err.startswith("requant: warning: ")


def test_a_narrow_terminal_cuts_no_number(cli, folder, monkeypatch):
    def rows():
        return re.findall(r"^ +\d+  [A-Z].*", cli("compare", "int8.tflite", "x.npy").out, re.MULTILINE)

    roomy = rows()
    monkeypatch.setenv("COLUMNS", "20")
    assert rows() == roomy and len(roomy) == 9


@pytest.mark.filterwarnings("default:input .* represents")
def test_names_stay_text(cli, folder, digits, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    hostile = with_hostile_names(digits.float_model)
    hostile.save("f32.tflite")
    badly_calibrated(hostile, digits.calibration).save("int8.tflite")
    graph = Builder()
    x, y = graph.input("float32", (1,)), graph.tensor("float32", (1,))
    graph.node("".join(HOSTILE_NAMES), [x], [y])
    graph.model([y]).save("custom.tflite")
    lines = [
        "inspect int8.tflite --tensors",
        "compare f32.tflite int8.tflite x.npy",
        "run f32.tflite wide.npy",
    ]
    lines += [f"{name} custom.tflite" for name in ("inspect", "lint", "bench")]
    printed = "".join("".join(cli(*line.split())[1:]) for line in lines)
    assert printed.replace("\n", "").isprintable()
    assert "[/bold][link=x]:smile:" in printed and r"\x1b[2J" in printed


def test_names_that_the_locale_lacks_are_spelled_out(folder, digits):
    with_hostile_names(digits.int8_model).save("int8.tflite")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*PROGRAM, "inspect", "int8.tflite", "--tensors"], env=environment)
    assert rb"\u540d" in out


@pytest.mark.parametrize("line", ["inspect int8.tflite", "inspect int8.tflite --json", "--version"])
def test_a_closed_pipe_is_quiet(folder, line, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        ran = subprocess.run([*PROGRAM, *line.split()], stdout=pipe, stderr=subprocess.PIPE)
    assert (ran.returncode, ran.stderr) == (128 + signal.SIGPIPE, b"")


def test_ctrl_c_is_quiet(cli, folder, monkeypatch):
    monkeypatch.setattr(rq.Interpreter, "invoke", lambda *_: signal.raise_signal(signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    try:
        assert cli("bench", "int8.tflite") == (128 + signal.SIGINT, "", "")
    finally:
        signal.signal(signal.SIGINT, usual)

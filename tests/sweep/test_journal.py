"""The journal keeps what is finished, and gives it back only for the same inputs."""

import json
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import requant as rq
from released import RELEASE
from requant._sweep.journal import read_rows
from requant._sweep.result import Result
from support.searching import GRID, ROWS, digits, sweep, watch_quantize

FIXTURE = RELEASE / "journal.jsonl"
FIXTURES = {1: FIXTURE, 2: Path(__file__).with_name("journal_2.jsonl")}

INTERRUPTED = """
import os, signal, sys, pytest
from support import searching

def stop(count):
    if count == 4:
        os.kill(os.getpid(), int(sys.argv[2]))

signal.signal(signal.SIGINT, signal.default_int_handler)
searching.watch_quantize(pytest.MonkeyPatch(), stop)
searching.sweep(journal=sys.argv[1])
"""


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "sweep.jsonl"


@pytest.fixture
def calls(monkeypatch):
    return watch_quantize(monkeypatch)


def test_a_whole_journal_runs_no_model(journal, monkeypatch):
    grid = {"ranges": ["mse", "sideways"], "overrides": [None, {"*": "float"}]}
    first = sweep(journal=journal, grid=grid)
    assert first["sqnr_db"][1] == math.inf and first["error"][2]
    written = journal.read_bytes()
    monkeypatch.delattr(rq.Interpreter, "__init__")
    pd.testing.assert_frame_equal(sweep(journal=journal, grid=grid), first, check_exact=True)
    assert journal.read_bytes() == written


def test_a_larger_grid_does_only_what_is_new(journal, calls):
    sweep(journal=journal)
    calls.clear()
    _, _, x, y = digits()
    batches = [x[:123].astype(np.float64), x[123:]]
    sweep(journal=journal, grid={"equalize": [False, True], "target": "litert"}, data=batches, labels=list(y))
    assert calls == [{"equalize": True, "target": "litert"}]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_rerun_finishes_an_interrupted_sweep(journal, calls, number):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", INTERRUPTED, journal, str(int(number))]
    assert subprocess.run(command, env=environment, capture_output=True).returncode == -number
    table = sweep(journal=journal)
    assert calls == [{"activations": "int16", "ranges": ranges} for ranges in GRID["ranges"]]
    pd.testing.assert_frame_equal(table, sweep(), check_exact=True)


@pytest.mark.parametrize("whole_lines", [0, 2])
@pytest.mark.parametrize("kept", [1, 15, 300, -2])
def test_a_torn_line_is_made_again(journal, calls, whole_lines, kept):
    expected = sweep(journal=journal)
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[:whole_lines]) + lines[whole_lines][:kept])
    calls.clear()
    for _ in range(2):
        pd.testing.assert_frame_equal(sweep(journal=journal), expected)
        assert len(calls) == ROWS - whole_lines


def test_each_row_is_on_disk_before_the_next_starts(journal, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(
        os, "fsync", lambda file: (fsync(file), synced.append(journal.read_text().count("\n")))
    )
    seen = []
    watch_quantize(monkeypatch, lambda count: seen.append(synced[-1]))
    sweep(journal=journal)
    assert seen == list(range(ROWS))


@pytest.mark.parametrize("error", [MemoryError, rq.DeviceError, OSError])
def test_a_passing_failure_is_tried_again(journal, monkeypatch, error):
    def fail_once(count):
        if count == 2:
            raise error

    calls = watch_quantize(monkeypatch, fail_once)
    assert list(sweep(journal=journal)["error"]) == [None, error.__name__, None, None, None, None]
    assert sweep(journal=journal)["error"].isna().all()
    assert calls[ROWS:] == [calls[1]]


def changed(array):
    array = array.copy()
    array.flat[-1] = 1 if array.flat[-1] == 0 else 0
    return array


def other_model():
    twin = rq.samples.digits().int8_model.dequantized()
    return {"float_model": twin, "calibration": rq.calibrate(twin, rq.samples.digits().calibration)}


CHANGES = {
    "model": other_model,
    "calibration": lambda: {"calibration": digits()[1].without([0])},
    "data": lambda: {"data": changed(digits()[2])},
    "preprocess": lambda: {"preprocess": lambda sample: sample / 2},
    "labels": lambda: {"labels": changed(digits()[3])},
    "no labels": lambda: {"labels": None},
    "metric": lambda: {"metric": "top2"},
    "target": lambda: {"grid": {"target": "tflm"}},
    "option": lambda: {"grid": {"io": "float"}},
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_inputs_get_rows_of_their_own(journal, calls, change):
    for changes in ({}, CHANGES[change]()) * 2:
        sweep(**{"journal": journal, "grid": {}, **changes})
    assert len(calls) == 2


def test_another_version_or_instruction_set_gets_rows_of_its_own(journal, calls, monkeypatch):
    for version, isa in [("1.0", "scalar"), ("1.1", "scalar"), ("1.0", "ref")] * 2:
        monkeypatch.setattr("requant._base.version.__version__", version)
        monkeypatch.setenv("REQUANT_ISA", isa)
        sweep(journal=journal, grid={})
    assert len(calls) == 3


def test_settings_that_print_alike_are_told_apart(journal, calls):
    model = digits()[0]
    overrides = [
        {0: "float"},
        {"0": "float"},
        {model.nodes[0]: "float"},
        {model.nodes[1]: "float"},
        {model.outputs[0]: "float"},
        {"*": "int16", "SOFTMAX": "float"},
        {"SOFTMAX": "float", "*": "int16"},
    ]
    grids = [{"overrides": [one]} for one in overrides]
    grids += [{"target": rq.Hexagon(min_nodes=count)} for count in (1, 100)]
    for grid in grids * 2:
        sweep(journal=journal, grid=grid, data=digits()[2][:8], labels=None)
    assert len(calls) == len(grids)


def test_a_metric_that_cannot_be_identified_is_not_journaled(journal, tmp_path):
    with (tmp_path / "log").open("w") as log, pytest.warns(UserWarning, match="not journaled") as caught:
        table = sweep(journal=journal, metric=lambda outputs, labels: log.write("x") * labels)
    assert len(caught) == 1 and table["error"].isna().all() and not journal.read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        b"notes",
        b"a,b\n1,2\n",
        b'{"format": "other", "version": 1}\n',
        b'{\n  "format": "requant-sweep"\n}\n',
        b"\n\nnotes\n",
        rq.samples.digits().float_path.read_bytes(),
    ],
    ids=range(6),
)
def test_another_kind_of_file_is_left_alone(journal, content):
    journal.write_bytes(content)
    with pytest.raises(ValueError, match="not a sweep journal"):
        sweep(journal=journal)
    assert journal.read_bytes() == content


def test_a_newer_journal_is_left_alone(journal):
    content = FIXTURE.read_text() + json.dumps({"format": "requant-sweep", "version": 3}) + "\n"
    journal.write_text(content)
    with pytest.raises(ValueError, match="version 3"):
        sweep(journal=journal)
    assert journal.read_text() == content


def test_a_bad_path_raises_at_once(tmp_path, calls):
    with pytest.raises(FileNotFoundError):
        sweep(journal=tmp_path / "absent" / "sweep.jsonl")
    with pytest.raises(ValueError, match="not a regular file"):
        sweep(journal=tmp_path)
    assert not calls


@pytest.mark.parametrize("version", FIXTURES)
def test_each_version_is_read_whole_and_extended(journal, version):
    fixture = FIXTURES[version]
    records = [json.loads(line) for line in fixture.read_text().splitlines()]
    assert {record["version"] for record in records} == {version}
    shutil.copy(fixture, journal)
    sweep(journal=journal, grid={"ranges": "kl"})
    assert journal.read_bytes().startswith(fixture.read_bytes())
    rows = list(read_rows(journal))
    assert len(rows) == len(records) + 1 == 6
    for (key, result), record in zip(rows, records, strict=False):
        stored = {
            name: math.inf if x == "inf" else x for name, x in record["result"].items() if x is not None
        }
        assert key == record["key"]
        assert repr(result) == repr(Result(**stored))


def test_no_flipped_bit_changes_a_row_or_refuses_the_file(journal):
    line = FIXTURES[2].read_bytes().splitlines(keepends=True)[0]
    journal.write_bytes(line)
    (row,) = map(repr, read_rows(journal))
    for bit in range(8 * len(line)):
        damaged = bytearray(line)
        damaged[bit // 8] ^= 1 << bit % 8
        journal.write_bytes(damaged)
        assert list(map(repr, read_rows(journal))) in ([], [row])


@pytest.mark.parametrize("damage", [(b'{"format"', b'z"format"'), (b'"accuracy": 0.', b'"accuracy": 8.')])
@pytest.mark.parametrize("version", FIXTURES)
def test_damage_costs_only_its_own_row(journal, version, damage):
    journal.write_bytes(FIXTURES[version].read_bytes().replace(*damage, 1))
    assert repr(list(read_rows(journal))) == repr(list(read_rows(FIXTURES[version]))[1:])


def test_a_journal_that_an_editor_saved_is_read_whole(journal):
    journal.write_text(FIXTURES[2].read_text(), encoding="utf-8-sig", newline="\r\n")
    assert repr(list(read_rows(journal))) == repr(list(read_rows(FIXTURES[2])))

"""The commands on the way to a microcontroller."""

import json
from pathlib import Path

import requant as rq
from support import oracle
from support.sources import as_task


def test_inspect_shows_the_footprint(cli):
    model = rq.samples.digits().int8_model
    model.save("net.tflite")
    head = oracle.arena_head(model.to_bytes())
    brief = cli("inspect", "net.tflite").out
    assert f"{head:,} bytes" in brief and "persistent" in brief and "resolver." not in brief
    for option in (["--memory"], ["--target", "cmsis-nn"]):
        assert "\nresolver.AddSoftmax();\n" in cli("inspect", "net.tflite", *option).out
    assert "microcontroller" not in cli("inspect", "net.tflite", "--target", "hexagon").out
    assert f"{head:,} bytes" in cli("inspect", "net.tflite", "--target", "hexagon", "--memory").out
    cost = json.loads(cli("inspect", "net.tflite", "--json").out)["footprint"]
    assert (cost["arena_bytes"], len(cost["nodes"])) == (head, len(model.nodes))


def test_commands_read_and_write_source_and_bundles(cli, digits):
    models = {"float": digits.float_model.to_bytes(), "int8": digits.int8_model.to_bytes()}
    Path("both.task").write_bytes(as_task(models))
    assert "as in both.task::float" in cli("lint", "both.task").err
    made = json.loads(
        cli("quantize", "both.task::float", digits.calibration_path, "-o", "net.cc", "--json").out
    )
    assert made["size_bytes"] == len(rq.load("net.cc").to_bytes())
    assert made["float_size_bytes"] == len(models["float"])
    assert "the float model itself" in cli("quantize", "net.cc::net_tflite", "-o", "net.cc").err
    for taken, message in (("net.cc", "the float model itself"), ("new.cc", "cannot hold both")):
        assert (
            message in cli("quantize", "net.cc::net_tflite", "-o", "new.cc", "--save-calibration", taken).err
        )
    assert "DATA is missing" in cli("compare", "both.task::float", "net.cc").err
    assert rq.compare("both.task::float", "net.cc", digits.x[:20]).accuracy.agreement == 1


def test_run_writes_golden_vectors(cli, digits):
    arguments = "run", digits.int8_path, digits.test_path, "--samples", 2
    assert "a board needs its own" in cli(*arguments, "-o", "golden.h").out
    assert cli(*arguments, "-o", "golden.h", "--target", "esp-nn", "--json").json["samples"] == 2
    Path("api").mkdir()
    rq.save_golden(digits.int8_model, digits.x[:2], "api/golden.h", target="esp-nn")
    assert Path("golden.h").read_text() == Path("api/golden.h").read_text()
    assert "needs -o FILE.h" in cli(*arguments).err

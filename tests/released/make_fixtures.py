"""Writes what the installed release promises and stores, from the digits sample, into a new folder.

PYTHONPATH=tests python -m released.make_fixtures tests/released/VERSION
"""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import requant as rq
from released import surface
from requant._cli import main

DIGITS = rq.samples.digits()
COMMAND_LINES = {
    "demo": "demo",
    "inspect": "inspect int8.tflite --tensors",
    "inspect_hexagon": "inspect int8.tflite --target hexagon",
    "run": "run int8.tflite test.npz",
    "compare": "compare float.tflite int8.tflite test.npz",
    "lint": "lint int8.tflite --target luci",
    "diff": "diff int8.tflite test.npz dump.npz --sample 0",
    "quantize": "quantize float.tflite calibration.npz -o quantized.tflite",
    "sweep": "sweep float.tflite calibration.npz test.npz --ranges minmax",
    "bench": "bench int8.tflite --runs 1 --nodes",
}


def write_inputs():
    """Write the files that `COMMAND_LINES` name into the current folder."""
    DIGITS.float_model.save("float.tflite")
    DIGITS.int8_model.save("int8.tflite")
    np.savez("test.npz", x=DIGITS.x[:8], y=DIGITS.y[:8])
    np.savez("calibration.npz", x=DIGITS.calibration[:16])
    (x,) = DIGITS.int8_model.inputs
    trace = rq.Interpreter(DIGITS.int8_model).trace(rq.ops.quantize(DIGITS.x[:1], x.quantization))
    dump = {str(node.outputs[0]): trace[node.outputs[0]].codes for node in DIGITS.int8_model.nodes}
    dump[str(DIGITS.int8_model.outputs[0].index)] = trace.outputs[0].codes ^ 1
    np.savez("dump.npz", **dump)


def json_of(command_line):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        main([*command_line.split(), "--json"])
    return json.loads(output.getvalue())


def write_lines(path, entries):
    """Write a JSON object with a line for each entry."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_fixtures(folder):
    commands = sorted({line.split()[0] for line in COMMAND_LINES.values()})
    flags = {f"{command} {flag}": x for command in commands for flag, x in surface.arguments(command).items()}
    (folder / "api.txt").write_text(surface.api())
    write_lines(folder / "flags.json", flags)
    write_lines(folder / "commands.json", {name: json_of(line) for name, line in COMMAND_LINES.items()})
    json_of(f"{COMMAND_LINES['diff']} --save diff_case.tflite")
    json_of("quantize float.tflite calibration.npz -o equalized.tflite --equalize")
    for name in "diff_case.tflite", "diff_case.npz", "equalized.tflite":
        (folder / name).write_bytes(Path(name).read_bytes())


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    destination.mkdir()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_inputs()
        write_fixtures(destination)

"""Run in a fresh environment on each platform: uses each part that needs more than the package's modules."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import requant as rq

assert Path(rq.__file__).is_relative_to(sys.prefix), rq.__file__
assert Path(rq.__file__).with_name("py.typed").is_file()
digits = rq.samples.digits()

model = rq.quantize(digits.float_model, rq.calibrate(digits.float_model, digits.calibration))
report = rq.compare(digits.float_model, model.to_bytes(), digits.x, labels=digits.y)
assert report.accuracy.candidate > 0.95, report
with tempfile.TemporaryDirectory() as folder:
    report.save(Path(folder, "report.html"))

    calibration = rq.calibrate(digits.float_model, digits.calibration)
    grid, journal = {"ranges": ["minmax", "mse"]}, Path(folder, "journal.jsonl")
    for _ in range(2):
        rq.sweep(digits.float_model, calibration, digits.x, labels=digits.y, grid=grid, journal=journal)
    assert len(journal.read_bytes().splitlines()) == 2, "the second sweep should only read the journal"

one, several = (rq.Interpreter(digits.int8_model, threads=threads).predict(digits.x) for threads in (1, 3))
np.testing.assert_array_equal(several, one)

host = rq.Interpreter(digits.int8_model, rq.Hexagon(device="host"))
assert host.offload.offloaded.any()
if shutil.which("qemu-hexagon"):
    emulator = rq.Interpreter(digits.int8_model, rq.Hexagon(device="emulator"))
    np.testing.assert_array_equal(emulator.predict(digits.x[:4]), host.predict(digits.x[:4]))
print(f"requant {rq.__version__} works with NumPy {np.__version__}")

"""Run by .ci/package in a fresh environment: uses each part that needs more than the package's modules."""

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

host, emulator = (
    rq.Interpreter(digits.int8_model, rq.Hexagon(device=device)) for device in ("host", "emulator")
)
assert host.offload.offloaded.any()
np.testing.assert_array_equal(emulator.predict(digits.x[:4]), host.predict(digits.x[:4]))
print(f"requant {rq.__version__} works with NumPy {np.__version__}")

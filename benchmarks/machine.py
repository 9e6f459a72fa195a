"""What the figures were measured on."""

import os
import platform
import re
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

import requant as rq
from benchmarks.subjects import HAS_OPENVINO


def measure_peak() -> tuple[float, float]:
    """Return one core's greatest rate of multiply-adds, in billions a second: in 8-bit, and in float32."""
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "peak"), Path(__file__).with_name("peak.c")
        subprocess.run(
            [os.environ.get("CC", "cc"), "-O2", "-march=native", source, "-o", program], check=True
        )
        integer, real = subprocess.run([program], check=True, capture_output=True, text=True).stdout.split()
    return float(integer), float(real)


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    cpu = platform.processor() or platform.machine()
    if len(fields) == 3:
        cpu = f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
    return cpu


def describe() -> str:
    info = rq.info()
    openvino = f"OpenVINO {version('openvino')}" if HAS_OPENVINO else "no OpenVINO"
    return (
        f"{cpu_name()}, {info['threads']} cores, {info['isa']} kernels; requant {info['version']}, "
        f"ai-edge-litert {version('ai-edge-litert')}, {openvino}, NumPy {version('numpy')}, "
        f"Python {platform.python_version()}"
    )

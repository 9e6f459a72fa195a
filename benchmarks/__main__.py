"""Times requant beside its peers, and prints Markdown tables. Run it with nothing else at work."""

import argparse
from pathlib import Path

from benchmarks import (
    comparing,
    corpus,
    hexagon,
    machine,
    operators,
    quantizers,
    rounding,
    scale,
    speed,
    sweeping,
    workflows,
)

SECTIONS = {
    "speed": lambda options: speed.run(options.rounds, options.chart),
    "corpus": lambda options: corpus.run(options.rounds, options.model),
    "operators": lambda options: operators.run(options.rounds),
    "workflows": lambda options: workflows.run(options.rounds),
    "comparing": lambda options: comparing.run(options.rounds),
    "sweeping": lambda options: sweeping.run(options.rounds),
    "rounding": lambda options: rounding.run(),
    "quantizers": lambda options: quantizers.run(),
    "hexagon": lambda options: hexagon.run(options.rounds),
    "scale": lambda options: scale.run(options.rounds),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
parser.add_argument("--rounds", type=int, default=9, help="turns that each contender has (default: 9)")
parser.add_argument("--chart", type=Path, help="where to draw the chart of int8 speeds")
parser.add_argument("--model", type=Path, action="append", default=[], help="one more for `corpus` to time")
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"unknown section {min(unknown)}")

print(machine.describe())
for name in options.sections or SECTIONS:
    SECTIONS[name](options)

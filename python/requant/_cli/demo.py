"""Compare a small float model with its int8 twin; both come with requant."""

import argparse
from dataclasses import replace

import requant
from requant._cli import compare
from requant._cli.terminal import Outcome, Verbatim

_INTRODUCTION = """\
A small CNN that reads handwritten digits, in float and in int8.
The digits are E. Alpaydin and C. Kaynak's, from the UCI repository (CC BY 4.0)."""
_NEXT_STEP = """\
Now try your own models:
  requant compare float.tflite int8.tflite data.npz --report report.html"""


def configure(parser: argparse.ArgumentParser) -> None:
    compare.add_report(parser)


def execute(arguments: argparse.Namespace) -> Outcome:
    digits = requant.samples.digits()
    report = requant.compare(digits.float_model, digits.int8_model, digits.x, digits.y)
    outcome = compare.present(report, arguments.report)
    return replace(outcome, text=[_INTRODUCTION, *outcome.text, Verbatim(_NEXT_STEP)])

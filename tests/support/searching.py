"""A small sweep, and the things that other processes import to take part in it."""

import functools
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import requant as rq
from requant._model import Builder

GRID = {"activations": ["int8", "int16"], "ranges": ["minmax", "mse", "percentile:99"]}
ROWS = 6


@functools.cache
def digits():
    """Return the arguments of a search: a float model, its calibration, samples and labels."""
    sample = rq.samples.digits()
    return sample.float_model, rq.calibrate(sample.float_model, sample.calibration), sample.x, sample.y


def sweep(**changes):
    """Sweep the digits, with some arguments changed."""
    given = dict(zip(("float_model", "calibration", "data", "labels"), digits(), strict=True))
    return rq.sweep(**{**given, "grid": GRID, **changes})


def watch_quantize(monkeypatch, before=lambda count: None):
    """Return a list that gets the options of each setting that a sweep quantizes in this process."""
    calls = []

    def quantize(*arguments, **options):
        calls.append(options)
        before(len(calls))
        return rq.quantize(*arguments, **options)

    monkeypatch.setattr("requant._sweep.sweep.quantize", quantize)
    return calls


def hits(outputs, labels):
    return outputs.argmax(axis=1) == labels


@dataclass
class Witness:
    """Top-1 as a metric that travels with the models and data, and notes in `folder` where it goes.

    With `fatal`, the first worker to score a second setting kills itself.
    """

    folder: Path
    fatal: bool = False
    home: int = os.getpid()

    def __setstate__(self, state):
        vars(self).update(state)
        self._note("arrivals")

    def __call__(self, outputs, labels):
        if os.getpid() != self.home:
            self._note("scorings")
            if self.fatal and self.noted("scorings").count(os.getpid()) == 2:
                self._die_once()
        return np.asarray(hits(outputs, labels))

    def noted(self, event):
        """Return a worker's process id for each time that `event` happened in it."""
        path = self.folder / event
        pids = map(int, path.read_text().split() if path.exists() else [])
        return [pid for pid in pids if pid != self.home]

    def _note(self, event):
        with (self.folder / event).open("a") as file:
            print(os.getpid(), file=file)

    def _die_once(self):
        try:
            (self.folder / "killed").touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)


def dense_chain(layers, width, rng):
    """Return a float model of dense layers, each of which rotates its input."""
    builder = Builder()
    x = builder.input("float32", (1, width))
    for _ in range(layers):
        weights = builder.constant(np.linalg.qr(rng.standard_normal((width, width)))[0].astype(np.float32))
        result = builder.tensor("float32", (1, width))
        builder.node("FULLY_CONNECTED", [x, weights, None], [result])
        x = result
    return builder.model([x])

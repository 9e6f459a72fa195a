"""`calibrate`: runs a float model on sample data, and gathers its tensors' ranges, means and histograms."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from requant._base.errors import warn
from requant._evaluate.batches import read_batches
from requant._evaluate.runner import Runner
from requant._evaluate.spread import Spread
from requant._model import ModelSource, load
from requant._quantize.calibration import Calibration
from requant._quantize.gather import Gatherer
from requant._quantize.kept import group_kept
from requant._quantize.source import Source
from requant._runtime.instance import Instance

_LISTED_SAMPLES = 10


def calibrate(
    float_model: ModelSource,
    data: Any,
    *,
    preprocess: Callable[[Any], Any] | None = None,
    threads: int | None = None,
    signature: str | None = None,
    stream: bool | None = None,
    keep: int = 0,
) -> Calibration:
    """Run `float_model` once on each sample of `data`, and return what `quantize` needs to know.

    `data`, `preprocess`, `signature` and `stream` are as for `Interpreter.predict`; a few hundred typical
    samples are enough. The calibration also keeps `keep` of them, spread evenly, for the methods that run the
    model again: whole ones of `Sequences`, or the first frames of a stream. `threads` changes no result.

    Raises `ValueError`, naming the sample, if the data or any tensor holds NaN or infinity, and if all the
    data is zero. Single samples that are all zero give a warning.
    """
    if operator.index(keep) < 0:
        raise ValueError(f"keep must be a number of samples, not {keep}")
    source = Source(load(float_model))
    runner = Runner(Instance(source.model, threads=threads, prepare=False), signature).taking(data)
    gatherer, spread, filled = Gatherer(source, runner.entry.index), Spread(), set[int]()
    dataset = runner.open(data, stream=stream, preprocess=preprocess)
    for batch in read_batches(dataset, "calibrate"):
        # The samples of a calibration are whole sequences, or else the frames of a stream.
        is_first = np.ones(len(batch), bool) if batch.ends is None else batch.positions == 0
        samples = gatherer.count - 1 + np.cumsum(is_first)
        has_signal = np.any([x.reshape(len(batch), -1).any(axis=1) for x in batch.inputs], axis=0)
        filled.update(samples[has_signal].tolist())
        gatherer.add(runner, batch, samples)
        if keep:
            spread.offer(batch, keep, max_frames=keep if stream else sys.maxsize)
    if not (stream and filled):  # silence is a normal part of a stream
        _report_blank([sample for sample in range(gatherer.count) if sample not in filled], gatherer.count)
    kept = group_kept(runner, spread.pieces())
    entry = runner.entry
    states = tuple((entry.index, entry.outputs[y].index, entry.inputs[x].index) for y, x in runner.feedback)
    del runner  # the record can have its memory
    return Calibration(gatherer.record(kept, states), source)


def _report_blank(blank: list[int], count: int) -> None:
    if not count:
        raise ValueError("the calibration data has no samples")
    if len(blank) == count:
        which = "sample 0 is" if count == 1 else f"every sample, from sample 0 to {count - 1}, is"
        raise ValueError(f"{which} all zero, which gives no ranges; calibrate on real inputs")
    if blank:
        listed = ", ".join(map(str, blank[:_LISTED_SAMPLES]))
        more = f" and {len(blank) - _LISTED_SAMPLES} more" if len(blank) > _LISTED_SAMPLES else ""
        which = f"sample {listed} is" if len(blank) == 1 else f"samples {listed}{more} are"
        warn(f"calibration {which} all zero")

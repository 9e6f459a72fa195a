"""Holds requant's results against an oracle's."""

import contextlib
import os
import re
import warnings
from unittest import mock

import numpy as np

import requant as rq
from support import oracle as oracles
from support.recordings import Digest


def sqnr_db(expected, actual):
    """Return the power of `expected` over that of the difference in decibels, infinite if they are equal."""
    expected, actual = np.asarray(expected, np.float64), np.asarray(actual, np.float64)
    signal, noise = np.sum(expected**2), np.sum((actual - expected) ** 2)
    with np.errstate(divide="ignore"):
        return np.inf if noise == 0 else float(10 * np.log10(signal / noise))


def available_isas():
    """Return the values of REQUANT_ISA that this machine runs, from "ref" up.

    A level that only mixes the kernels of two others is left to the kernel checker, unless it is the best.
    """
    *lower, best = rq.info()["available_isas"]
    return [*(isa for isa in lower if isa not in ("avx512bw", "armv8")), best]


@contextlib.contextmanager
def using_isa(isa):
    """Cap the kernels of the interpreters made inside the `with`."""
    with mock.patch.dict(os.environ, REQUANT_ISA=isa):
        yield isa


@contextlib.contextmanager
def target_warns(pattern, when=True):
    """Assert that the body gives a TargetWarning, and only such as match `pattern`.

    If `pattern` is None or `when` is false, assert that it gives none, whatever the warning filters are.
    """
    __tracebackhide__ = True
    pattern = pattern if when else None
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", rq.TargetWarning)
        yield
    texts = [str(warning.message) for warning in heard]
    unexpected = [text for text in texts if pattern is None or not re.search(pattern, text)]
    assert not unexpected, f"unexpected warning: {unexpected[0]}"
    assert texts or pattern is None, f"no TargetWarning matches {pattern!r}"


def assert_same(actual, expected, min_db=80, what="result"):
    """Assert equal shapes, dtypes and integers, and floats within `min_db` with NaN and inf in place."""
    __tracebackhide__ = True
    actual = np.asarray(actual)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        problem = f"is {actual.dtype}{list(actual.shape)}, expected {expected.dtype}{list(expected.shape)}"
    elif isinstance(expected, Digest):
        problem = Digest.of(actual) != expected and "differs from the recording; pass --slow to see how"
    elif expected.dtype.kind == "c":
        problem = _float_difference(*(np.stack([z.real, z.imag], -1) for z in (actual, expected)), min_db)
    elif expected.dtype.kind == "f":
        problem = _float_difference(actual, expected, min_db)
    else:
        problem = _difference(actual, expected, actual != expected)
    if problem:
        raise AssertionError(f"{what} {problem}")


def assert_matches(model, calls_or_inputs, target="litert", min_db=80, oracle=None, warns=None):
    """Assert that `model`, an `rq.Model`, gives what the runtime of `target` does, at every ISA level.

    `calls_or_inputs` is an array, the list of one call's inputs, or a list of such lists, which run in order
    on one interpreter. `oracle` names another runtime to ask. `warns` is the pattern of the TargetWarning to
    expect: any other fails, since it may mean that we fell back to the arithmetic of litert. Returns our
    outputs of the last call.
    """
    __tracebackhide__ = True
    calls = _as_calls(calls_or_inputs)
    runtime = oracle or target
    expected = oracles.run(model.to_bytes(), calls, runtime, digests=True)
    for isa in available_isas():
        with using_isa(isa), target_warns(warns):
            net = rq.Interpreter(model, target=target)
            for number, (inputs, wanted) in enumerate(zip(calls, expected, strict=True)):
                where = f"target {target} on {isa} against {runtime}, call {number}"
                outputs = net.invoke(*inputs)
                assert len(outputs) == len(wanted), f"{where}: {len(outputs)} outputs, not {len(wanted)}"
                for position, pair in enumerate(zip(outputs, wanted, strict=True)):
                    assert_same(*pair, min_db, f"{where}: output {position}")
    return outputs


def _as_calls(given):
    if not isinstance(given, list | tuple):
        return [[given]]
    return given if given and isinstance(given[0], list | tuple) else [given]


def _float_difference(actual, expected, min_db):
    if np.array_equal(actual, expected):  # saves a dozen copies of a large tensor
        return None
    finite = np.isfinite(actual) & np.isfinite(expected)
    agreed = finite | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    if not agreed.all():
        return _difference(actual, expected, ~agreed)
    db = sqnr_db(expected[finite], actual[finite])
    if db >= min_db:
        return None
    return (
        f"reaches {db:.1f} dB of {min_db}, and {_difference(actual, expected, finite & (actual != expected))}"
    )


def _difference(actual, expected, wrong):
    places = [tuple(place) for place in np.argwhere(wrong)[:5].tolist()]
    if not places:
        return None
    summary = f"differs in {np.count_nonzero(wrong)} of {wrong.size} values"
    if expected.dtype.kind in "iuf":
        summary += f", by up to {np.abs(actual[wrong].astype(np.float64) - expected[wrong]).max():g}"
    return "\n  ".join([summary, *(f"{list(at)}: {actual[at]}, expected {expected[at]}" for at in places)])

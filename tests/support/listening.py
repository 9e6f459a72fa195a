"""What requant says about a target while it runs a model, and whether the runtime bears that out."""

import warnings

import numpy as np

import requant as rq
from support import oracle
from support.check import assert_same


def run_and_listen(model, inputs, target):
    """Return the outputs of one call, and the text of each TargetWarning."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", rq.TargetWarning)
        outputs = rq.Interpreter(model, target).invoke(*inputs)
    return outputs, [str(warning.message) for warning in heard if warning.category is rq.TargetWarning]


def complaint(runtime, model, inputs, ours):
    """Say how the runtime refuses the model or departs from our outputs, if it does."""
    try:
        (theirs,) = oracle.run(model.to_bytes(), [inputs], runtime, digests=True)
        for actual, expected in zip(ours, theirs, strict=True):
            assert_same(actual, expected, min_db=55 if actual.dtype == np.float16 else 80)
    except (oracle.OracleRefused, AssertionError) as error:
        return str(error)
    return None

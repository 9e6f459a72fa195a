"""What requant says about a target while it runs a model, and whether the runtime bears that out."""

import warnings

import numpy as np

import requant as rq
from requant._lint.lint import SERIOUS_CAUSES
from requant._targets.diagnostics import survey
from support import oracle
from support.check import assert_same


def run_and_listen(model, inputs, target):
    """Return the outputs of one call, and the text of each TargetWarning."""
    (outputs,), said = run_calls_and_listen(model, [inputs], target)
    return outputs, said


def run_calls_and_listen(model, calls, target):
    """The same for several calls of one interpreter."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", rq.TargetWarning)
        net = rq.Interpreter(model, target)
        outputs = [net.invoke(*inputs) for inputs in calls]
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


def assert_lint_reports_warnings(model, target):
    """Whatever an interpreter warns of before it sees data, lint reports, or a worse finding at that node."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", rq.TargetWarning)
        rq.Interpreter(model, target, threads=1)
    if not heard:
        return
    records, findings = survey(model, target), rq.lint(model, target)
    flagged = {finding.node for finding in findings if finding.cause in SERIOUS_CAUSES}
    for warning in heard:
        nodes = {record.node for record in records if str(warning.message).startswith(f"{record.text};")}
        assert nodes & flagged, f"lint is silent about: {warning.message}"

"""Forms that LiteRT runs and TFLite Micro refuses or gets wrong, each beside a twin that it runs."""

import numpy as np
import pytest

from support.check import assert_matches
from support.elementwise import binary_case, every_code, unary_case
from support.graphs import const, one_op, var
from support.listening import assert_lint_reports_warnings, complaint, run_and_listen
from support.recurrent import calls, integer_lstm, integer_svdf
from support.seeded import Random

X = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)


def on_x(op, operands, shape, dtype="float32", **options):
    return one_op(op, [var("float32", X.shape), *operands], [var(dtype, shape)], **options), [X]


def resize(is_constant):
    size = np.int32([4, 6])
    model, inputs = on_x(
        "RESIZE_BILINEAR", [const(size) if is_constant else var("int32", (2,))], (1, 4, 6, 4)
    )
    return model, inputs if is_constant else [X, size]


def transpose(rank):
    x = X.reshape((1,) * (rank - 4) + X.shape)
    order = np.arange(rank, dtype=np.int32)[::-1].copy()
    return one_op("TRANSPOSE", [var("float32", x.shape), const(order)], [var("float32", x.T.shape)]), [x]


def strided_slice(new_axis):
    shape = (1, 1, 2, 3, 4) if new_axis else X.shape
    ends = [1, 1, 2, 3] if new_axis else list(X.shape)
    return on_x("STRIDED_SLICE", [[0] * 4, ends, [1] * 4], shape, new_axis_mask=new_axis)


def recurrent(build, **options):
    rng = Random("micro")
    model = build(rng, **options)
    return model, calls(rng, model, 1)[0]


# A function that makes a node of one argument, the argument that TFLite Micro runs, and one that it does not.
FORMS = {
    "empty-tensor": (lambda rows: binary_case("MUL", X[:, :rows], X[:, :rows]), 1, 0),
    "int64-result": (
        lambda t: on_x("ARG_MAX", [const(np.int32([3]))], (1, 2, 3), t, output_type=t),
        "int32",
        "int64",
    ),
    "cast-output": (lambda t: on_x("CAST", [], X.shape, t), "int8", "uint8"),
    "indices": (lambda t: on_x("GATHER", [const(np.zeros(1, t))], X.shape), "int32", "int64"),
    "paddings": (lambda t: on_x("PAD", [const(np.ones((4, 2), t))], (3, 4, 5, 6)), "int32", "int64"),
    "plain-int16": (lambda t: binary_case("MUL", X.astype(t), X.astype(t)), "int32", "int16"),
    "channel-quantize": (
        lambda q: unary_case("QUANTIZE", X, None, q, "int8"),
        (0.5, 0),
        ([0.5, 2], [0, 0], 1),
    ),
    "permutation": (transpose, 5, 6),
    "computed-size": (resize, True, False),
    "expanding-slice": (strided_slice, 0, 1),
    "plain-lstm-only": (lambda form: recurrent(integer_lstm, form=form), "plain", "coupled"),
    "svdf-bias": (lambda bias: recurrent(integer_svdf, bias=bias), True, False),
    "flat-sigmoid": (
        lambda s: unary_case("TANH", every_code("int8"), (s, 0), (2.0**-7, 0)),
        2.0**-27,
        2.0**-29,
    ),
    "pooled-codes": (
        lambda z: unary_case(
            "MAX_POOL_2D",
            X.astype(np.int8),
            (1.0, 0),
            (1.0, z),
            filter_height=1,
            filter_width=1,
            stride_h=1,
            stride_w=1,
            padding="SAME",
        ),
        0,
        1,
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_is_warned_of_and_its_twin_is_not(name):
    make, good, bad = FORMS[name]
    assert_matches(*make(good), "tflm")
    model, inputs = make(bad)
    outputs, said = run_and_listen(model, inputs, "tflm")
    assert len(said) == 1
    assert complaint("tflm", model, inputs, outputs)
    assert_lint_reports_warnings(model, "tflm")

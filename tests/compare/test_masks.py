"""Masked values are neither signal nor error."""

import numpy as np
import pytest

import requant as rq
from requant._model import Builder, Graph
from requant._model.masks import masked_tensors
from support.shared import shared


def attention(mask, offset=0.0):
    """SOFTMAX of five scores times 1 + `offset`, plus a mask that is constant or, if None, an input."""
    builder = Builder()
    x = builder.input("float32", [1, 3, 5], name="x")
    scores, masked, y = (
        builder.tensor("float32", [1, 3, 5], name=name) for name in ("scores", "masked", "y")
    )
    builder.node("MUL", [x, builder.constant(np.float32([1 + offset]))], [scores])
    added = builder.input("float32", [1, 3, 5], name="mask") if mask is None else builder.constant(mask)
    builder.node("ADD", [scores, added], [masked])
    builder.node("SOFTMAX", [masked], [y], beta=1.0)
    return builder.model([y])


@pytest.mark.parametrize(("value", "is_input"), [(-1000, False), (-np.inf, False), (-1e9, True)])
def test_only_the_unmasked_values_are_measured(rng, value, is_input):
    kept = np.tri(3, 5, 1, bool)[None]
    mask, x = np.float32(np.where(kept, 0, value)), np.float32(rng.standard_normal((20, 3, 5)))
    models = (attention(None if is_input else mask, offset) for offset in (0, 0.01))
    report = rq.compare(*models, (x, mask.repeat(20, axis=0)) if is_input else x)
    row = report.layers.set_index("name").loc["masked"]
    assert row.sqnr_db == pytest.approx(40, abs=0.01)
    assert row.reference_min == x[kept.repeat(20, axis=0)].min()
    least = np.where(kept, x, np.inf).min(axis=(0, 1))
    np.testing.assert_array_equal(report.channels("masked").reference_min[:4], least[:4])


def test_an_ordinary_bias_is_no_mask():
    assert masked_tensors(Graph(attention(np.full((1, 3, 5), -20, np.float32)).subgraphs[0])) == {}


def test_an_exported_mask_leaves_no_infinite_error():
    models = (shared(f"exports/bert_{kind}.tflite") for kind in ("f32", "static_wi8_ai8"))
    report = rq.compare(*models, dict(np.load(shared("exports/bert_data.npz"))))
    assert report.layers.sqnr_db.min() > 0

"""The operators with weights where no runtime can be asked: ONE's targets, and forms that LiteRT lacks or
gets wrong. They are held to a model in NumPy and Python integers."""

import math
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support import oracle
from support.check import assert_same, target_warns
from support.graphs import const
from support.layers import CONV, DENSE, DEPTHWISE, MATMUL, TRANSPOSED, boundary_case, random_layer


def accumulators(layer, x):
    x = x.astype(np.int64) - layer.x.quantization.zero_point
    axis = layer.weights.quantization.axis or 0
    weights = np.moveaxis(
        np.moveaxis(layer.weights.data, axis, -1) - layer.weights.quantization.zero_points, -1, axis
    )
    if layer.op == MATMUL:
        swap = {True: lambda a: a.swapaxes(-1, -2), False: lambda a: a}
        return swap[layer.options.get("adj_x", False)](x) @ swap[layer.options.get("adj_y", False)](weights)
    if layer.op == DENSE:
        return x @ weights.T + layer.bias.data
    sums = np.zeros(layer.y.shape, np.int64) + layer.bias.data
    for (iy, oy, ky), (ix, ox, kx) in ((a, b) for a in taps(layer, 1) for b in taps(layer, 2)):
        if layer.op == DEPTHWISE:
            sums[:, oy, ox] += x[:, iy, ix].repeat(sums.shape[3] // x.shape[3], axis=1) * weights[0, ky, kx]
        else:
            sums[:, oy, ox] += x[:, iy, ix] @ weights[:, ky, kx].T
    return sums


def taps(layer, axis):
    """Each (input, output, kernel) position that is connected along one axis."""
    name, order = " hw"[axis], -1 if layer.op == TRANSPOSED else 1
    stride, dilation = layer.options[f"stride_{name}"], layer.options.get(f"dilation_{name}_factor", 1)
    kernel, (large, small) = layer.weights.shape[axis], (layer.x.shape[axis], layer.y.shape[axis])[::order]
    pad = max((small - 1) * stride + (kernel - 1) * dilation + 1 - large, 0) // 2
    places = [(s * stride + k * dilation - pad, s, k) for s in range(small) for k in range(kernel)]
    return [(*(at, s)[::order], k) for at, s, k in places if 0 <= at < large]


def rescale(sums, real, wide):
    fraction, exponent = math.frexp(real)
    mantissa = math.floor(fraction * 2**31 + 0.5)
    if wide:
        return (sums * min((mantissa + 2**15) >> 16, 32767) + 2 ** (14 - exponent)) >> (15 - exponent)
    high = (sums * mantissa + 2**30) >> 31
    return np.sign(high) * ((np.abs(high) + 2**-exponent // 2) >> -exponent)


def expected_codes(layer, x, *, float_product, symmetric):
    sums, q = accumulators(layer, x), layer.y.quantization
    products = layer.weights.quantization.scales.astype(np.float32 if float_product else np.float64)
    reals = (products * products.dtype.type(layer.x.quantization.scale)).astype(np.float64) / q.scale
    wide = layer.x.type == "int16" and (layer.bias is None or layer.bias.type == "int64")
    columns = [
        rescale(sums[..., c], real, wide) for c, real in enumerate(np.broadcast_to(reals, sums.shape[-1]))
    ]
    limits = np.iinfo(layer.y.dtype)
    codes = np.stack(columns, axis=-1) + q.zero_point
    return codes.clip(-limits.max if symmetric and limits.min else limits.min, limits.max).astype(
        layer.y.dtype
    )


def check(rng, op, form, target, warns=None, **arithmetic):
    layer = random_layer(rng, op, form, **({} if op == MATMUL else {"fused_activation_function": "NONE"}))
    for case, x in [(layer, *layer.inputs(rng)), boundary_case(rng, op, form)]:
        dilations = {case.options.get(f"dilation_{axis}_factor") for axis in "hw"}
        misdilated = (
            (target, op) == ("onert-micro", CONV) and len(dilations) > 1 and case.weights.shape[2] > 1
        )
        with target_warns("dilat" if misdilated else warns):
            (y,) = rq.Interpreter(case.model(), target=target).invoke(x)
        assert_same(y, expected_codes(case, x, **arithmetic))


@pytest.mark.parametrize("op", [CONV, DEPTHWISE, TRANSPOSED, DENSE])
@pytest.mark.parametrize(
    "form", ["uint8", "uint8-channels", "int8-channels", "int16x16", "int16x16-channels"]
)
def test_luci(rng, isa, op, form):
    if (op, form.split("-")[0]) in [(DENSE, "int16x16"), (TRANSPOSED, "int8")]:  # which luci lacks
        check(rng, op, form, "luci", "no working", float_product=False, symmetric=False)
        return
    in_double = form == "uint8" and op in (CONV, DEPTHWISE)
    warns = "first scale" if op == DENSE and "channels" in form else None
    check(rng, op, form, "luci", warns, float_product=not in_double, symmetric=True)


@pytest.mark.parametrize(
    ("op", "form"),
    [(CONV, "int8-channels"), (DEPTHWISE, "int8-channels"), (DENSE, "int8")],
)
def test_onert_micro(rng, op, form):
    check(rng, op, form, "onert-micro", float_product=True, symmetric=False)


@pytest.mark.parametrize(
    ("op", "form"),
    [
        *(
            (op, form)
            for op in (CONV, DEPTHWISE, TRANSPOSED)
            for form in ("uint8-channels", "int16x16-channels")
        ),
        (DEPTHWISE, "int16x8-narrow-channels"),
        (DEPTHWISE, "int16x4-channels"),
        (TRANSPOSED, "int8x4-channels"),
        (MATMUL, "int8-channels"),
        (MATMUL, "int16x8-channels"),
    ],
)
def test_forms_that_litert_refuses_or_misreads(rng, isa, op, form):
    check(rng, op, form, "litert", op, float_product=False, symmetric=False)


def test_hybrid_depthwise_with_one_scale(rng):
    """LiteRT reads past the scale, so it is asked about the same scale for each channel."""
    layer = random_layer(rng, DEPTHWISE, "hybrid")
    scales = rq.Quantization(np.full(layer.y.shape[3], layer.weights.quantization.scale), axis=3)
    inputs = layer.inputs(rng)
    ((expected,),) = oracle.run(
        replace(layer, weights=const(layer.weights.data, scales)).model().to_bytes(), [inputs]
    )
    with target_warns("no working"):
        assert_same(rq.Interpreter(layer.model()).invoke(*inputs)[0], expected)


@pytest.mark.parametrize(("target", "form"), [("onert-micro", "hybrid-channels"), ("luci", "hybrid-int4")])
def test_weight_only_fully_connected(rng, target, form):
    layer = random_layer(rng, DENSE, form, fused_activation_function="NONE")
    (x,) = layer.inputs(rng)
    expected = x @ (layer.weights.data * layer.weights.quantization.scales[:, None]).T + layer.bias.data
    assert_same(rq.Interpreter(layer.model(), target=target).invoke(x)[0], expected, min_db=110)

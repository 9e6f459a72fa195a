"""Random one-node models of the operators that have weights, in each of their forms."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from requant._model import Quantization, Tensor
from requant._model.dtypes import code_range
from support.graphs import const, one_op, random_values, var

CONV, DEPTHWISE, TRANSPOSED = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"
DENSE, MATMUL = "FULLY_CONNECTED", "BATCH_MATMUL"


class Form(NamedTuple):
    input: str
    weights: str
    bias: str
    per_channel: bool = False
    output: str | None = None


FORMS = {
    "float32": Form("float32", "float32", "float32"),
    "uint8": Form("uint8", "uint8", "int32"),
    "uint8-channels": Form("uint8", "uint8", "int32", True),
    "uint8-to-int16": Form("uint8", "uint8", "int32", output="int16"),
    "int8": Form("int8", "int8", "int32"),
    "int8-channels": Form("int8", "int8", "int32", True),
    "int8x4": Form("int8", "int4", "int32"),
    "int8x4-channels": Form("int8", "int4", "int32", True),
    "int16x8": Form("int16", "int8", "int64"),
    "int16x8-channels": Form("int16", "int8", "int64", True),
    "int16x8-narrow": Form("int16", "int8", "int32"),
    "int16x8-narrow-channels": Form("int16", "int8", "int32", True),
    "int16x4-channels": Form("int16", "int4", "int64", True),
    "int16x16": Form("int16", "int16", "int64"),
    "int16x16-channels": Form("int16", "int16", "int64", True),
    "hybrid": Form("float32", "int8", "float32"),
    "hybrid-channels": Form("float32", "int8", "float32", True),
    "hybrid-uint8": Form("float32", "uint8", "float32"),
    "hybrid-int4": Form("float32", "int4", "float32"),
    "hybrid-int4-channels": Form("float32", "int4", "float32", True),
}


@dataclass(frozen=True)
class Layer:
    op: str
    x: Tensor
    weights: Tensor
    bias: Tensor | None
    y: Tensor
    options: dict

    def model(self):
        operands = [self.x, self.weights] if self.bias is None else [self.x, self.weights, self.bias]
        if self.op == TRANSPOSED:
            operands[:2] = [list(self.y.shape), self.weights, self.x]
        return one_op(self.op, operands, [self.y], **self.options)

    def inputs(self, rng):
        """Random activations, and random values for the weights and bias if they are fed."""
        values = [random_values(rng, self.x)]
        if self.weights.data is None:
            values.insert(0 if self.op == TRANSPOSED else 1, _weight_values(rng, self.x.type, self.weights))
        if self.bias is not None and self.bias.data is None:
            values.append(rng.uniform(-99, 99, self.bias.shape).astype(self.bias.dtype))
        return values

    def feeding(self, *names):
        """The same layer with these constants turned into inputs."""
        return replace(self, **{name: replace(getattr(self, name), data=None) for name in names})

    def holding(self, **arrays):
        """The same layer with other values in its constants."""
        tensors = {name: getattr(self, name) for name in arrays}
        return replace(self, **{k: const(arrays[k], t.quantization, t.type) for k, t in tensors.items()})

    def multipliers(self):
        scales = self.weights.quantization.scales.astype(np.float64)
        return np.broadcast_to(
            self.x.quantization.scale * scales / self.y.quantization.scale, self.y.shape[-1]
        )


def make_layer(rng, op, form, x_shape, weights_shape, y_shape, *, gain=None, spread=2, **options):
    """A layer whose outputs span their type, or whose multipliers are about `gain`. `spread` is the ratio of
    the largest channel scale to the smallest."""
    name, form, channels = form, FORMS[form], y_shape[-1]
    axis = {DEPTHWISE: 3, MATMUL: len(weights_shape) - 1 - options.get("adj_y", 0)}.get(op, 0)
    count = channels if form.per_channel else 1
    scales = (rng.uniform(0.002, 0.02) * spread ** rng.uniform(-0.5, 0.5, count)).astype(np.float32)
    zero_points = rng.integers(100, 156, count) if form.input == "uint8" else np.zeros(count, int)
    axis = axis if form.per_channel else None
    q_weights = None if name == "float32" else Quantization(scales, zero_points, axis)
    weights = const(
        _weight_values(rng, form.input, var(form.weights, weights_shape)), q_weights, form.weights
    )
    if form.input == "float32":
        bias = const(rng.standard_normal(channels).astype(np.float32))
        x, y = var("float32", x_shape), var("float32", y_shape)
    else:
        output = form.output or form.input
        depth = np.prod(weights_shape[-2:] if op == MATMUL else weights_shape) / channels
        typical_sum = _span(form.input) * _span(form.weights) * np.sqrt(depth) / 12
        x = _activations(rng, form.input, x_shape, rng.uniform(4, 40) / _span(form.input))
        gain = gain or _span(output) / (6 * typical_sum)
        y = _activations(
            rng, output, y_shape, x.quantization.scale * scales.mean() / gain * rng.uniform(1, 1.1)
        )
        q_bias = Quantization(scales * np.float32(x.quantization.scale), 0, 0 if form.per_channel else None)
        bias = const(rng.normal(0, typical_sum / 2, channels).astype(form.bias), q_bias)
        if "narrow" in name and op != DEPTHWISE:
            options["quantized_bias_type"] = "int32"
        if form.weights == "int16" and op == DENSE:
            options["quantized_bias_type"] = "int64"
    return Layer(op, x, weights, None if op == MATMUL else bias, y, options)


def random_layer(rng, op, form, **options):
    """A layer of random geometry and options."""
    batch, depth, channels = _draw(rng, 1, 2), _draw(rng, 1, 20), _draw(rng, 2, 40)
    if op != MATMUL:
        activation = str(rng.choice(["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]))
        options = {"fused_activation_function": activation} | options
    if op in (DENSE, MATMUL):
        rows, depth = _draw(rng, 1, 9), 2 * depth
        if FORMS[form].input == "float32":
            options = {"asymmetric_quantize_inputs": bool(_draw(rng, 0, 1))} | options
        if op == DENSE:
            return make_layer(rng, op, form, (rows, depth), (channels, depth), (rows, channels), **options)
        adj_x, adj_y = bool(_draw(rng, 0, 1)), bool(_draw(rng, 0, 1))
        left = (batch, *(rows, depth)[:: -1 if adj_x else 1])
        right = (batch, *(depth, channels)[:: -1 if adj_y else 1])
        return make_layer(
            rng, op, form, left, right, (batch, rows, channels), adj_x=adj_x, adj_y=adj_y, **options
        )

    padding = str(rng.choice(["SAME", "VALID"]))
    kernel, strides = rng.integers(1, 5, 2), rng.integers(1, 4, 2)
    dilations = 1 if op == TRANSPOSED else rng.integers(1, 4, 2)
    span = (kernel - 1) * dilations + 1
    large = span + rng.integers(0, 9, 2)
    small = (large - (span if padding == "VALID" else 1)) // strides + 1
    options |= {"padding": padding, "stride_h": strides[0], "stride_w": strides[1]}
    if op == TRANSPOSED:
        shapes = (batch, *small, depth), (channels, *kernel, depth), (batch, *large, channels)
        return make_layer(rng, op, form, *shapes, **options)
    options |= {"dilation_h_factor": dilations[0], "dilation_w_factor": dilations[1]}
    if op == DEPTHWISE:
        multiplier = options["depth_multiplier"] = int(rng.choice([1, 1, 2, 3]))
        depth, channels = channels, channels * multiplier
    weights = (1, *kernel, channels) if op == DEPTHWISE else (channels, *kernel, depth)
    return make_layer(rng, op, form, (batch, *large, depth), weights, (batch, *small, channels), **options)


def pointwise_layer(rng, op, form, channels, depth=2, **options):
    """A layer that makes one row of outputs from one row of inputs."""
    if op in (DENSE, MATMUL):
        weights = (channels, depth) if op == DENSE else (depth, channels)
        return make_layer(rng, op, form, (1, depth), weights, (1, channels), **options)
    options |= {"padding": "VALID", "stride_h": 1, "stride_w": 1}
    if op == DEPTHWISE:
        shapes = (1, 1, depth, channels), (1, 1, depth, channels), (1, 1, 1, channels)
        return make_layer(rng, op, form, *shapes, depth_multiplier=1, **options)
    return make_layer(
        rng, op, form, (1, 1, 1, depth), (channels, 1, 1, depth), (1, 1, 1, channels), **options
    )


def boundary_case(rng, op, form, channels=256, largest=2**29):
    """A layer and an input whose accumulators lie within a few units of where the result steps. They are
    large, so a multiplier that differs in its 25th bit shows."""
    low, high = code_range(FORMS[form].output or FORMS[form].input)
    largest = 2**21 if op == MATMUL else largest
    layer = pointwise_layer(rng, op, form, channels, 256 if op == MATMUL else 2, gain=(high - low) / largest)
    codes = rng.integers(low // 2, high // 2, channels) - layer.y.quantization.zero_point * (low < 0)
    codes -= (high // 4) * (low == 0)
    sums = np.rint((codes + 0.5) / layer.multipliers()).astype(np.int64) + rng.integers(-2, 3, channels)
    zero_point = layer.x.quantization.zero_point
    x = np.full(layer.x.shape, zero_point, layer.x.dtype)
    if op != MATMUL:
        return layer.holding(bias=sums), x
    x[0, 0], x[0, 1:] = zero_point + 1, zero_point + 64
    shares = (sums // 64 + np.arange(255)[:, None]) // 255
    return layer.holding(weights=np.vstack([sums % 64, shares]).clip(-128, 127)), x


def _weight_values(rng, input_type, tensor):
    values = random_values(rng, tensor)
    if input_type == "float32" and values.itemsize == 1:  # LiteRT's hybrid kernels for x86 get -128 wrong
        values = values.view(np.int8).clip(min=-127).view(values.dtype)
    return values


def _draw(rng, low, high):
    return int(rng.integers(low, high, endpoint=True))


def _span(type):
    low, high = code_range(type)
    return float(high - low)


def _activations(rng, type, shape, scale):
    zero_point = {"uint8": _draw(rng, 70, 180), "int8": _draw(rng, -60, 60), "int16": 0}[type]
    return var(type, shape, (scale, zero_point))

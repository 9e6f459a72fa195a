"""A small digit classifier in float, and a plain min-max quantizer for it, to plant defects in."""

from functools import cache

import numpy as np

import requant as rq
from requant._model import Builder

BOX_SIZE = 500


@cache
def digits():
    """Return flat images, labels and calibration images."""
    sample = rq.samples.digits()
    return sample.x.reshape(-1, 64), sample.y, sample.calibration.reshape(-1, 64)


def trained_layers():
    """Return [weights, bias] of two random ReLU layers and a last one fitted by ridge regression."""
    x, y, _ = digits()
    rng, layers = np.random.default_rng(0), []
    for width in (64, 48):
        weights = np.linalg.qr(rng.standard_normal((x.shape[1], width)))[0].T
        layers.append([weights, 0.3 - (x @ weights.T).mean(axis=0)])
        x = np.maximum(x @ weights.T + layers[-1][1], 0)
    fit = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ (8 * np.eye(10)[y]))
    return [*layers, [fit.T, np.zeros(10)]]


def rescale_channel(layers, layer, channel, factor):
    """Make one channel larger, and the weights that read it smaller, so that the function stays the same."""
    layers[layer][0][channel] *= factor
    layers[layer][1][channel] *= factor
    layers[layer + 1][0][:, channel] /= factor
    return layers


def build(layers, calibration=None, *, type="int8", weight_limit=127, per_channel=True, boxes=False):
    """Return the float model, or a quantized one given `calibration`. Layer i writes the tensor "dense{i}".

    With `boxes`, the output "joined" has the scores and then four large numbers.
    """
    builder = Builder()
    values = np.zeros((1, 64)) if calibration is None else calibration

    def activation(name, values, add=builder.tensor, quantization=None):
        shape = (1, values.shape[1])
        if calibration is None:
            return add("float32", shape, name=name)
        return add(type, shape, quantization or _covering(values, type), name)

    def dense(source, weights, bias, name, values, function="NONE", quantization=None):
        if calibration is None:
            constants = [builder.constant(np.float32(weights)), builder.constant(np.float32(bias))]
        else:
            peaks = np.abs(weights).max(axis=1) if per_channel else np.abs(weights).max(keepdims=True)[0]
            steps = peaks / weight_limit
            bias_steps = steps * builder.tensors[source].quantization.scale
            codes = np.round(bias / bias_steps)
            codes = np.int64(codes) if type == "int16" else np.int32(codes.clip(-(2**30), 2**30))
            constants = [
                builder.constant(np.int8(np.round(weights / steps[:, None])), rq.Quantization(steps, axis=0)),
                builder.constant(codes, rq.Quantization(bias_steps, axis=0)),
            ]
        result = activation(name, values, quantization=quantization)
        builder.node("FULLY_CONNECTED", [source, *constants], [result], fused_activation_function=function)
        return result

    tensor = activation("image", values, builder.input)
    for number, (weights, bias) in enumerate(layers):
        is_last = number == len(layers) - 1
        values = np.maximum(values @ weights.T + bias, -np.inf if is_last else 0)
        tensor = dense(tensor, weights, bias, f"dense{number}", values, "NONE" if is_last else "RELU")
    fixed = rq.Quantization(2**-8, -128) if type == "int8" else rq.Quantization(2**-15)
    scores = activation("scores", values, quantization=fixed)
    builder.node("SOFTMAX", [tensor], [scores], beta=1.0)
    if not boxes:
        return builder.model([scores])

    weights, bias = np.eye(10)[:4] * BOX_SIZE / 16, np.full(4, BOX_SIZE / 2)
    corners = values @ weights.T + bias
    shared = None if calibration is None else _covering(corners, type)
    parts = [scores, dense(tensor, weights, bias, "boxes", corners)]
    if calibration is not None:
        parts[0] = activation("coarse scores", values, quantization=shared)
        builder.node("QUANTIZE", [scores], parts[:1])
    joined = activation("joined", np.hstack([values, corners]), quantization=shared)
    builder.node("CONCATENATION", parts, [joined], axis=-1)
    return builder.model([joined])


def _covering(values, type):
    low, high = min(values.min(), 0), max(values.max(), 0)
    if type == "int16":
        return rq.Quantization(max(-low, high) / 32767)
    return rq.Quantization((high - low) / 255, round(-128 - 255 * low / (high - low)))

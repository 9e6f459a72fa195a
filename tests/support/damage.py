"""Damages a quantized model at random, in the ways that converters, editors and bad calibration do.

Each kind takes a model and a `support.seeded.Random`, and returns None if the model has no place for it.
"""

from dataclasses import replace

import numpy as np

import requant as rq
from requant._model.operators import traits_of

ACTIVATION = "fused_activation_function"


def with_tensors(model, *changed):
    by_index = {tensor.index: tensor for tensor in changed}
    tensors = tuple(by_index.get(tensor.index, tensor) for tensor in model.tensors)
    return replace(model, subgraphs=(replace(model.subgraphs[0], tensors=tensors), *model.subgraphs[1:]))


def with_node(model, node, **changes):
    nodes = tuple(replace(node, **changes) if one is node else one for one in model.nodes)
    return replace(model, subgraphs=(replace(model.subgraphs[0], nodes=nodes), *model.subgraphs[1:]))


def with_options(model, node, **options):
    return with_node(model, node, options={**node.options, **options})


def _pick(rng, items):
    return items[int(rng.integers(0, len(items)))] if len(items) else None


def _layer(model, rng):
    """Return the weights and the bias of some layer, and the weights' axis of filters."""
    node = _pick(rng, [node for node in model.nodes if traits_of(node).layout and min(node.inputs) >= 0])
    layout = traits_of(node).layout
    return *(model.tensors[index] for index in layout.operands(node)[1:]), layout.axis


def _tied(model, rng):
    """Return some activation whose range is free, with all that must have the same."""
    fixed = {model.tensors[n.outputs[0]].quantization for n in model.nodes if traits_of(n).fixed_output}
    free = [t for t in model.tensors if t.data is None and t.quantization and t.quantization not in fixed]
    chosen = _pick(rng, free)
    return [tensor for tensor in free if tensor.quantization == chosen.quantization]


def _requantized(model, tensors, scale, zero_point):
    """Give `tensors` another range, and their readers the biases that go with it, as a converter would."""
    changed = [replace(tensor, quantization=rq.Quantization(scale, zero_point)) for tensor in tensors]
    ratio = scale / tensors[0].quantization.scale
    for node in (node for node in model.nodes if traits_of(node).layout):
        x, _, bias = traits_of(node).layout.operands(node)
        if bias >= 0 and x in [tensor.index for tensor in tensors]:
            old = model.tensors[bias]
            data = np.round(old.data / ratio).clip(-(2**30), 2**30).astype(old.dtype)
            quantization = rq.Quantization(old.quantization.scales * ratio, axis=0)
            changed.append(replace(old, data=data, quantization=quantization))
    return with_tensors(model, *changed)


def narrow_range(model, rng):
    tensors = _tied(model, rng)
    given = tensors[0].quantization
    return _requantized(model, tensors, given.scale / 2 ** rng.uniform(1, 8), given.zero_point)


def wide_range(model, rng):
    tensors = _tied(model, rng)
    given = tensors[0].quantization
    return _requantized(model, tensors, given.scale * 2 ** rng.uniform(3, 9), given.zero_point)


def zero_point(model, rng):
    tensors = _tied(model, rng)
    return _requantized(
        model, tensors, tensors[0].quantization.scale, _pick(rng, [-128, -64, 0, 90, 120, 127])
    )


def scale_alone(model, rng):
    tensors, factor = _tied(model, rng), 2 ** rng.uniform(-3, 4)
    given = tensors[0].quantization
    quantization = rq.Quantization(given.scale * factor, given.zero_point)
    return with_tensors(model, *(replace(tensor, quantization=quantization) for tensor in tensors))


def _with_weights(model, weights, values):
    return with_tensors(
        model, replace(weights, data=np.clip(np.round(values), -127, 127).astype(weights.dtype))
    )


def noisy_weights(model, rng):
    weights = _layer(model, rng)[0]
    noise = rng.standard_normal(weights.shape) * weights.data.std() * rng.uniform(0.2, 1.5)
    return _with_weights(model, weights, weights.data + noise)


def coarse_weights(model, rng):
    weights, step = _layer(model, rng)[0], _pick(rng, [42, 63, 127])
    return _with_weights(model, weights, np.round(weights.data / step) * step)


def lost_filters(model, rng):
    weights, _, axis = _layer(model, rng)
    factors = np.where(rng.uniform(0, 1, weights.shape[axis]) < 0.3, _pick(rng, [0, -1]), 1)
    return _with_weights(model, weights, np.moveaxis(np.moveaxis(weights.data, axis, -1) * factors, -1, axis))


def swapped_channels(model, rng):
    weights, _, axis = _layer(model, rng)
    axis = _pick(rng, [axis, -1])
    order = np.arange(weights.shape[axis])
    order[:3] = order[:3][::-1]
    return _with_weights(model, weights, np.take(weights.data, order, axis))


def flipped_kernel(model, rng):
    weights = _layer(model, rng)[0]
    return _with_weights(model, weights, np.flip(weights.data, 1))


def weight_scales(model, rng):
    weights, _, axis = _layer(model, rng)
    scales = weights.quantization.scales
    wrong = _pick(rng, [scales[::-1], scales * 4, scales / 4, np.full_like(scales, scales[0])])
    return with_tensors(model, replace(weights, quantization=rq.Quantization(wrong, axis=axis)))


def biases(model, rng):
    bias = _layer(model, rng)[1]
    codes = bias.data.astype(np.float64)
    spike = codes + (np.arange(len(codes)) == 1) * 50 * np.abs(codes).max()
    wrong = _pick(rng, [codes * 0, -codes, codes * 8, codes * 256, codes[::-1], spike])
    return with_tensors(model, replace(bias, data=wrong.clip(-(2**29), 2**29).astype(bias.dtype)))


def other_activation(model, rng):
    node = _pick(rng, [node for node in model.nodes if ACTIVATION in node.options])
    others = [name for name in ("RELU", "RELU6", "RELU_N1_TO_1") if name != node.options[ACTIVATION]]
    return with_options(model, node, **{ACTIVATION: _pick(rng, others)})


def dropped_activation(model, rng):
    """The range is made to reach below 0, since saturation would otherwise do the activation's work."""
    if node := _pick(rng, [node for node in model.nodes if node.options.get(ACTIVATION, "NONE") != "NONE"]):
        given = model.tensors[node.outputs[0]].quantization
        tied = [tensor for tensor in model.tensors if tensor.data is None and tensor.quantization == given]
        return _requantized(with_options(model, node, **{ACTIVATION: "NONE"}), tied, 2 * given.scale, 0)
    return None


def dilation(model, rng):
    node = _pick(rng, [n for n in model.nodes if n.options.get("padding") == "SAME" and "CONV" in n.op])
    return node and with_options(model, node, dilation_h_factor=2, dilation_w_factor=2)


def other_operator(model, rng):
    swaps = {"MAX_POOL_2D": "AVERAGE_POOL_2D", "AVERAGE_POOL_2D": "MAX_POOL_2D", "ADD": "SUB"}
    node = _pick(rng, [node for node in model.nodes if node.op in swaps])
    return node and with_node(model, node, op=swaps[node.op], version=None)


def pool_window(model, rng):
    node = _pick(rng, [n for n in model.nodes if "POOL" in n.op and n.options["stride_h"] > 1])
    return node and with_options(model, node, filter_height=1, filter_width=1)


def wrong_pad(model, rng):
    if node := _pick(rng, [node for node in model.nodes if node.op == "PAD"]):
        amounts = model.tensors[node.inputs[1]]
        one_sided = np.stack([amounts.data.sum(axis=1), 0 * amounts.data[:, 0]], axis=1)
        return with_tensors(model, replace(amounts, data=one_sided.astype(amounts.dtype)))
    return None


def lost_branch(model, rng):
    node = _pick(rng, [node for node in model.nodes if node.op == "ADD"])
    return node and with_node(model, node, inputs=(_pick(rng, node.inputs),) * 2)


def rewired(model, rng):
    """A node reads an earlier tensor of the same shape."""
    tensors = model.tensors
    choices = [
        (node, earlier.outputs[0])
        for node in model.nodes
        for earlier in model.nodes[: node.index]
        if earlier.outputs[0] not in node.inputs and traits_of(node).layout
        if tensors[earlier.outputs[0]].shape == tensors[node.inputs[0]].shape
    ]
    node, index = _pick(rng, choices) or (None, None)
    return node and with_node(model, node, inputs=(index, *node.inputs[1:]))


def lost_class(model, rng):
    node = [node for node in model.nodes if traits_of(node).layout][-1]
    bias = model.tensors[traits_of(node).layout.operands(node)[2]]
    is_lost = np.arange(bias.data.size) == rng.integers(0, bias.data.size)
    return with_tensors(model, replace(bias, data=np.where(is_lost, -(2**22), bias.data).astype(bias.dtype)))


def softmax_beta(model, rng):
    node = _pick(rng, [node for node in model.nodes if node.op == "SOFTMAX"])
    return node and with_options(model, node, beta=_pick(rng, [1e-3, 0.02]))


def twice(model, rng):
    for _ in range(2):
        model = _pick(rng, KINDS[:-1])(model, rng) or model
    return model


KINDS = (
    *(narrow_range, wide_range, zero_point, scale_alone),
    *(noisy_weights, coarse_weights, lost_filters, swapped_channels, flipped_kernel, weight_scales, biases),
    *(other_activation, dropped_activation, dilation, other_operator, pool_window, wrong_pad, lost_branch),
    *(rewired, lost_class, softmax_beta, twice),
)

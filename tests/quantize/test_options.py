"""The options of `quantize`: overrides, input and output types, formats, equalization and bias correction."""

import inspect
import itertools

import numpy as np
import pytest

import requant as rq
from requant._quantize.probe import Probes
from requant._quantize.quantizer import Quantizer
from requant._quantize.settings import DEFAULTS
from support.check import sqnr_db, target_warns
from support.quantizing import CODES, Network, assert_litert_agrees, images, predict
from support.shared import shared

SHAPE = (1, 4, 4, 4)
POOL = {"filter_width": 2, "filter_height": 2, "stride_w": 1, "stride_h": 1}
UNEVEN = np.array([1, 3000, 0.2, 1])


@pytest.fixture
def chain(rng):
    """x, CONV_2D, first[0], MAX_POOL_2D, pooled, CONV_2D, second, FULLY_CONNECTED, logits, SOFTMAX, scores"""
    net = Network(rng, SHAPE)
    pooled = net.op("MAX_POOL_2D", [net.conv(net.x, 6, "RELU", 0.3, "first[0]")], name="pooled", **POOL)
    logits = net.dense(net.conv(pooled, 2, gains=0.1, name="second"), 5, "logits")
    model, data = net.model([net.op("SOFTMAX", [logits], name="scores", beta=1.0)]), net.samples()
    return model, rq.calibrate(model, data), data


def computing_types(model):
    nodes = [node for node in model.nodes if "QUANTIZE" not in node.op]
    return [model.tensors[node.outputs[0]].type for node in nodes]


@pytest.mark.parametrize(
    ("base", "held"), [("int8", "float"), ("int8", "int16"), ("uint8", "int16"), ("int16", "int8")]
)
@pytest.mark.parametrize(
    ("selector", "lifted"),
    [
        ("second", [2, 3]),
        ("first[0]", [0, 1, 2]),
        ("pool*", [0, 1, 2]),
        (0, [0]),
        (np.int64(1), [0]),
        ("FULLY_CONNECTED", [3]),
        ("node:3", [3]),
        (lambda model: model.nodes[4], [4]),
        (lambda model: model.tensor("logits"), [3, 4]),
    ],
)
def test_an_override_lifts_the_nodes_that_hold_its_selection(chain, selector, lifted, base, held):
    model, calibration, data = chain
    overrides = {selector(model) if callable(selector) else selector: held}
    result = rq.quantize(model, calibration, activations=base, overrides=overrides)
    assert computing_types(result) == [
        held.replace("float", "float32") if i in lifted else base for i in range(5)
    ]
    assert_litert_agrees(result, [data[0]])
    assert sqnr_db(predict(model, data), predict(result, data)) > 25


def test_a_later_override_takes_precedence(chain):
    model, calibration, data = chain
    assert np.array_equal(
        predict(rq.quantize(model, calibration, overrides={"*": "float"}), data), predict(model, data)
    )
    result = rq.quantize(model, calibration, overrides={"*": "float", "node:2": "int8"})
    assert computing_types(result) == ["float32", "float32", "int8", "float32", "float32"]


def test_a_node_keeps_its_number_when_float16_weights_are_folded(rng):
    model = rq.load(shared("corpus/models/face_detection_f16.tflite"))
    node = [node for node in model.nodes if node.op == "CONV_2D"][5]
    calibration = rq.calibrate(model, rng.random((1, 128, 128, 3), np.float32))
    result = rq.quantize(model, calibration, overrides={f"node:{node.index}": "int16"})
    assert [
        n.outputs for n in result.nodes if n.op == "CONV_2D" and result.tensors[n.inputs[0]].type == "int16"
    ] == [node.outputs]
    assert not any(t.type in ("float16", "float32") for t in result.tensors)


@pytest.mark.parametrize("selector", ["nothing*", "TANH", "node:5", 99, -1])
def test_a_selector_that_matches_nothing_raises(chain, selector):
    with pytest.raises(ValueError, match="matches nothing"):
        rq.quantize(*chain[:2], overrides={"second": "float", selector: "float"})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"activations": "int4"}, ValueError, "unknown activations 'int4'; choose from int8"),
        ({"weights": "per-channel"}, ValueError, "unknown weights"),
        ({"weight_bits": 3}, ValueError, "unknown weight_bits"),
        ({"ranges": "entropy"}, ValueError, "unknown ranges"),
        ({"ranges": "percentile"}, ValueError, "above 50"),
        ({"ranges": "percentile:nan"}, ValueError, "above 50"),
        ({"ranges": "percentile:0.999"}, ValueError, "above 50"),
        ({"equalize": "no"}, ValueError, "unknown equalize"),
        ({"format": "onnx"}, ValueError, "unknown format"),
        ({"io": "int32"}, ValueError, "unknown io"),
        ({"overrides": {"second": "float16"}}, ValueError, "unknown override"),
        ({"overrides": ["second"]}, TypeError, "must be a dict"),
        ({"overrides": {1.0: "float"}}, TypeError, "a selector is"),
        ({"activations": "uint8", "weights": "per_channel"}, ValueError, "no per-channel weights for uint8"),
        ({"activations": "uint8", "weight_bits": 4}, ValueError, "4-bit weights for uint8"),
        ({"activations": "int16", "weight_bits": 16}, ValueError, "format='circle'"),
    ],
)
def test_a_bad_option_raises(chain, options, error, message):
    with pytest.raises(error, match=message):
        rq.quantize(*chain[:2], **options)


@pytest.mark.parametrize(("activations", "io"), list(itertools.product(CODES, [*CODES, "float32"])))
def test_inputs_and_outputs_take_the_type_of_io(chain, activations, io):
    model, calibration, data = chain
    result = rq.quantize(model, calibration, activations=activations, io=io)
    ends = [(t.index, t.name, t.type) for t in result.inputs + result.outputs]
    assert ends == [(t.index, t.name, io) for t in model.inputs + model.outputs]
    assert_litert_agrees(result, [data[0]])
    assert sqnr_db(predict(model, data), predict(result, data)) > 25


@pytest.mark.parametrize(
    ("activations", "weights", "bias", "min_db"),
    [("uint8", "uint8", "int32", 25), ("int16", "int16", "int64", 65)],
)
def test_circle_has_its_own_forms(chain, activations, weights, bias, min_db):
    model, calibration, data = chain
    with target_warns("FULLY_CONNECTED .*no int16 form on luci", when=activations == "int16"):
        result = rq.load(rq.quantize(model, calibration, activations=activations, format="circle").to_bytes())
    w, b = (result.tensors[index] for index in result.nodes[0].inputs[1:])
    assert (result.format, w.type, b.type, w.quantization.scales.size) == ("circle", weights, bias, 6)
    assert (len(set(w.quantization.zero_points)) > 1) == (activations == "uint8")
    error = np.abs(w.quantization.dequantize(w.data) - model.tensors[w.index].data).reshape(6, -1)
    assert (error.max(axis=1) <= 0.51 * w.quantization.scales).all()
    assert sqnr_db(predict(model, data), predict(result, data)) > min_db


def through(net, path, x):
    """Return the result of the nodes that `path` names, on a tensor of SHAPE."""
    axes, sides = net.constant(np.int32([1, 2])), net.constant(np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
    kernel = net.floats(net.rng.standard_normal((1, 3, 3, 8)))
    return {
        "direct": lambda: x,
        "pool": lambda: net.op("AVERAGE_POOL_2D", [x], **POOL),
        "leaky": lambda: net.op("LEAKY_RELU", [x], alpha=0.1),
        "pad": lambda: net.op("PAD", [x, sides], (1, 6, 6, 4)),
        "mean": lambda: net.op("MEAN", [x, axes], (1, 4)),
        "flatten": lambda: net.op("RESHAPE", [x, net.constant(np.int32([1, 64]))], (1, 64)),
        "residual": lambda: net.op("ADD", [x, net.conv(net.x, 4, gains=UNEVEN)]),
        "depthwise": lambda: net.op(
            "DEPTHWISE_CONV_2D", [x, kernel], (1, 4, 4, 8), depth_multiplier=2, stride_w=1, stride_h=1
        ),
        "relu6": lambda: net.op("RELU6", [x]),
        "offset": lambda: net.op("ADD", [x, net.floats([1, 2, 3, 4])]),
        "transpose": lambda: net.op("TRANSPOSE", [x, net.constant(np.int32([0, 3, 2, 1]))]),
        "channel mean": lambda: net.op("MEAN", [x, net.constant(np.int32([-1]))], (1, 4, 4)),
    }[path]()


@pytest.mark.parametrize("weights", ["per_channel", "per_tensor"])
@pytest.mark.parametrize(
    "path", ["direct", "pool", "leaky", "pad", "mean", "flatten", "residual", "depthwise"]
)
def test_equalization_cures_a_loud_channel(rng, path, weights):
    net = Network(rng, SHAPE)
    y = net.tensors[through(net, path, net.conv(net.x, 4, "RELU", UNEVEN))]
    gains = np.resize(UNEVEN.repeat(2 if path == "depthwise" else 1), np.prod(y.shape))
    kernel = net.floats(rng.standard_normal((16, gains.size)) / gains)
    model, data = net.model([net.op("FULLY_CONNECTED", [y.index, kernel, -1], (1, 16))]), net.samples()
    calibration, exact = rq.calibrate(model, data), predict(model, data)

    def db(**options):
        return sqnr_db(exact, predict(rq.quantize(model, calibration, weights=weights, **options), data))

    assert db(equalize=True, overrides={"*": "float"}) > 110
    assert db(equalize=True) > 27 > 15 > db()


@pytest.mark.parametrize("path", ["relu6", "offset", "transpose", "channel mean"])
def test_equalization_leaves_alone_a_path_that_it_would_change(rng, path):
    net = Network(rng, SHAPE)
    model = net.model([net.dense(through(net, path, net.conv(net.x, 4, "RELU", UNEVEN)), 3)])
    calibration = rq.calibrate(model, net.samples())
    assert rq.quantize(model, calibration, equalize=True) == rq.quantize(model, calibration)


def test_equalization_repairs_the_outlier_model_in_eight_bits():
    model, (x, y) = rq.load(shared("faults/outlier_f32.tflite")), images("mnist_test", 1000)
    result = rq.quantize(model, rq.calibrate(model, images("mnist_calibration", 200)[0]), equalize=True)
    assert {tensor.type for tensor in result.tensors if tensor.data is None} == {"int8"}
    assert np.mean(predict(result, x).argmax(axis=1) == y) >= 0.947 - 0.01


@pytest.mark.parametrize(
    ("op", "shape"),
    [
        ("CONV_2D", (8, 4, 4, 4)),
        ("CONV_2D", (8, 4, 4, 2)),
        ("DEPTHWISE_CONV_2D", (1, 4, 4, 8)),
        ("FULLY_CONNECTED", (8, 64)),
    ],
)
def test_bias_correction_cancels_the_mean_error_of_the_weights(rng, op, shape):
    net = Network(rng, SHAPE)
    options = {} if op == "FULLY_CONNECTED" else {"padding": "VALID", "stride_w": 1, "stride_h": 1}
    y = net.op(op, [net.x, net.floats(rng.standard_normal(shape))], (1, 8), **options)
    model, data = net.model([y]), net.samples(200) * 0.1 + np.float32([3, -1, 0, 2])
    with target_warns("without a bias", when=op == "CONV_2D"):
        calibration, expected = rq.calibrate(model, data), predict(model, data)

    def mean_error(**options):
        result = rq.quantize(model, calibration, weight_bits=4, **options)
        return np.abs((predict(result, data) - expected).mean(axis=0)).mean()

    assert mean_error(bias_correction=True) < mean_error() / 10


def test_mse_clips_four_bit_weights_to_err_less(rng):
    net = Network(rng, (1, 512))
    model = net.model([net.dense(net.x, 8)])
    calibration = rq.calibrate(model, net.samples())
    plain, clipped = (
        rq.quantize(model, calibration, weight_bits=4, ranges=r).tensors[1] for r in ("minmax", "mse")
    )
    plain_db, clipped_db = (
        sqnr_db(model.tensors[1].data, w.quantization.dequantize(w.data)) for w in (plain, clipped)
    )
    assert clipped_db > plain_db + 0.5


def test_the_int8_weights_of_a_hybrid_model_are_not_rounded_again():
    model = rq.load(shared("corpus/models/kws_dscnn_hybrid.tflite"))
    result = rq.quantize(model, rq.calibrate(model, images("kws_test", 8, 1)[0]))
    hybrid = [tensor for tensor in model.tensors if tensor.type == "int8"]
    assert hybrid
    for tensor in hybrid:
        np.testing.assert_array_equal(result.tensors[tensor.index].data, tensor.data)


def test_a_probe_rounds_one_tensor_as_quantize_does(chain):
    model, calibration, data = chain
    whole, exact = rq.quantize(model, calibration), rq.Interpreter(model).trace(data[0])
    index, weights = model.tensor("second").index, whole.tensors[1]
    quantizer = Quantizer(model, calibration)
    plan = quantizer.plan()
    probes = Probes(plan, quantizer.round_weights(plan))
    trace = rq.Interpreter(probes.rounding([index])).trace(data[0])
    np.testing.assert_array_equal(trace["pooled"], exact["pooled"])
    np.testing.assert_array_equal(
        trace[index], rq.ops.quantize(exact[index], whole.tensors[index].quantization).dequantize()
    )
    rounded = probes.rounding([1]).tensors[1]
    np.testing.assert_array_equal(rounded.data, weights.quantization.dequantize(weights.data))


def test_the_keywords_of_quantize_are_the_declared_options():
    parameters = inspect.signature(rq.quantize).parameters.values()
    assert {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY} == DEFAULTS


def test_a_quantizer_rounds_again_only_the_layers_that_a_setting_changes(chain):
    model, calibration, _ = chain
    quantizer, overrides = Quantizer(model, calibration), {"FULLY_CONNECTED": "int16"}
    before, after = quantizer.plan(), quantizer.plan(overrides=overrides)
    assert [layer is after.layers[place] for place, layer in before.layers.items()] == [True, True, False]
    first, second = quantizer.convert().model, quantizer.convert(overrides=overrides).model
    assert first.tensors[1].data is second.tensors[1].data
    assert second == rq.quantize(model, calibration, overrides=overrides)

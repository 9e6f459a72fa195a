"""Small float networks to quantize, and the check that LiteRT agrees about the result."""

import warnings

import numpy as np

import requant as rq
from requant._model import Builder
from requant._model.extract import single_node
from requant._model.operators import traits_of
from support import oracle
from support.check import assert_same
from support.shared import shared

CODES = ("int8", "uint8", "int16")


class Network(Builder):
    """Builds a float graph with random weights. Each method returns its result's index."""

    def __init__(self, rng, shape):
        super().__init__()
        self.rng = rng
        self.x = self.input("float32", shape, name="x")

    def floats(self, values):
        return self.constant(np.asarray(values, np.float32))

    def op(self, op, inputs, shape=None, name=None, **options):
        result = self.tensor("float32", self.tensors[inputs[0]].shape if shape is None else shape, name=name)
        self.node(op, inputs, [result], **options)
        return result

    def conv(self, x, channels, activation="NONE", gains=1, name=None):
        """A 1x1 convolution, whose output channels are multiplied by `gains`."""
        *outer, depth = self.tensors[x].shape
        weights = self.rng.standard_normal((channels, 1, 1, depth)) * np.reshape(gains, (-1, 1, 1, 1))
        operands = [x, self.floats(weights), self.floats(self.rng.standard_normal(channels) * gains)]
        options = {"stride_w": 1, "stride_h": 1, "fused_activation_function": activation}
        return self.op("CONV_2D", operands, (*outer, channels), name, **options)

    def dense(self, x, units, name=None):
        weights = self.rng.standard_normal((units, np.prod(self.tensors[x].shape)))
        return self.op("FULLY_CONNECTED", [x, self.floats(weights), -1], (1, units), name)

    def samples(self, count=32):
        return self.rng.standard_normal((count, *self.tensors[self.x].shape)).astype(np.float32)


def images(name, count, divisor=255):
    """Return the first samples of a shared data set, and their labels."""
    with np.load(shared(f"corpus/data/{name}.npz")) as data:
        return data["x"][:count] / np.float32(divisor), data["y"][:count]


def predict(model, data):
    return rq.Interpreter(model).predict(data, stream=False)


def quantize_and_report(model, calibration, **options):
    """Return the quantized model, and the text of the one warning that it may give."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = rq.quantize(model, calibration, **options)
    assert len(caught) <= 1
    return result, str(caught[0].message) if caught else ""


def serious_findings(model, target=None):
    return [finding for finding in rq.lint(model, target) if finding.severity != "note"]


def encoded(model, sample):
    """Return one sample's real values in the dtypes of the model's inputs."""
    return [
        rq.ops.quantize(x, output=tensor.quantization, dtype=tensor.dtype).codes if tensor.quantization else x
        for tensor, x in zip(model.inputs, sample, strict=True)
    ]


def assert_litert_agrees(model, sample):
    """Assert that LiteRT runs `model`, and that each node with integer codes gives exactly what ours does.

    A float node's last bit may differ and then change a code, so such a node's readers are run alone.
    A layer that quantizes its float input as it runs is such a node too.
    """
    inputs = encoded(model, sample)
    content = model.to_bytes("tflite")
    theirs = oracle.run(content, [inputs], keep_tensors=True)[0].tensors
    trace = rq.Interpreter(content).trace(*inputs)

    def ours(index):
        return getattr(trace[index], "codes", trace[index])

    for node in model.nodes:
        if not any(model.tensors[i].type in CODES for i in (*node.inputs, *node.outputs) if i >= 0):
            continue
        if all(
            np.array_equal(ours(i), theirs[i])
            for i in node.inputs
            if i >= 0 and model.tensors[i].data is None
        ):
            outputs = map(ours, node.outputs)
        else:
            alone, fed = single_node(model, node.index, theirs)
            outputs = rq.Interpreter(alone).invoke(*(theirs[i] for i in fed))
        is_hybrid = bool(traits_of(node).layout) and model.tensors[node.outputs[0]].type == "float32"
        for index, output in zip(node.outputs, outputs, strict=True):
            assert_same(output, theirs[index], 80 if is_hybrid else np.inf, f"{node}: tensor {index}")

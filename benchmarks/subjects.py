"""The models and data that are timed, and the peers that they are timed against."""

import importlib.util
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import interpreter as litert
from numpy.typing import NDArray

import requant as rq

SHARED = Path(os.environ.get("REQUANT_TEST_DATA") or Path(__file__).resolve().parents[2] / "shared")

# OpenVINO is timed only if it is installed.
HAS_OPENVINO = importlib.util.find_spec("openvino") is not None

INT8 = ["mobilenet_v2_int8", "resnet18_int8", "unet_int8", "vit_int8"]
MLPERF_TINY = ["resnet8_int8", "vww_mobilenet_int8", "kws_dscnn_int8", "anomaly_autoencoder_int8"]
INT16 = ["mobilenet_v2_int16", "unet_int16"]
FLOAT32 = ["mobilenet_v2_float32", "unet_float32", "vit_float32"]


def model_path(name: str) -> Path:
    for folder in ("bench", "corpus/models"):
        if (path := SHARED / folder / f"{name}.tflite").exists():
            return path
    raise SystemExit(f"no model {name} under {SHARED}; set REQUANT_TEST_DATA to the folder of test data")


def cifar(part: str) -> tuple[NDArray[np.float32], NDArray[Any]]:
    data = np.load(SHARED / f"corpus/data/cifar10_{part}.npz")
    return data["x"].astype(np.float32), data["y"]


def random_inputs(model: rq.Model) -> list[NDArray[Any]]:
    rng = np.random.default_rng(0)

    def values(t: rq.Tensor) -> NDArray[Any]:
        if t.dtype.kind == "f":
            return rng.random(t.shape).astype(t.dtype)
        if t.dtype.kind == "b" or t.dtype.itemsize > 2:  # masks and indices, for which 1 is always valid
            return np.ones(t.shape, t.dtype)
        return rng.integers(np.iinfo(t.dtype).min, np.iinfo(t.dtype).max, t.shape, t.dtype, endpoint=True)

    return list(map(values, model.inputs))


class Peer:
    """ai-edge-litert, called as a script would: its default kernels, or its reference kernels."""

    def __init__(
        self, model: Path | bytes, threads: int = 1, reference: bool = False, keep: bool = False
    ) -> None:
        self.net = litert.Interpreter(
            **({"model_content": model} if isinstance(model, bytes) else {"model_path": str(model)}),
            num_threads=threads,
            experimental_op_resolver_type=litert.OpResolverType["BUILTIN_REF" if reference else "AUTO"],
            experimental_preserve_all_tensors=keep,
        )
        self.net.allocate_tensors()
        self.inputs, self.outputs = self.net.get_input_details(), self.net.get_output_details()

    def invoke(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        for detail, x in zip(self.inputs, inputs, strict=True):
            self.net.set_tensor(detail["index"], x)
        self.net.invoke()
        return [self.net.get_tensor(detail["index"]) for detail in self.outputs]

    def encode(self, x: NDArray[np.float32]) -> NDArray[Any]:
        """Return real values in the first input's type."""
        dtype, (scale, zero_point) = self.inputs[0]["dtype"], self.inputs[0]["quantization"]
        if not scale:
            return x
        limits = np.iinfo(dtype)
        return np.clip(np.rint(x / np.float32(scale)) + zero_point, limits.min, limits.max).astype(dtype)

    def predict(self, x: NDArray[np.float32]) -> NDArray[Any]:
        return np.concatenate([self.invoke(sample[None])[0] for sample in self.encode(x)])


def openvino_call(model: Path, threads: int) -> Callable[..., object]:
    """Return a function that calls OpenVINO. Left to itself, that may run floats in bfloat16."""
    import openvino

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(str(model), "CPU", settings).create_infer_request()
    return lambda *inputs: request.infer(inputs, share_inputs=True)


def calling(function: Callable[..., object], arguments: Sequence[object]) -> Callable[[], object]:
    return lambda: function(*arguments)


def multiply_adds(model: rq.Model) -> int:
    """Count the products in a call by the operators' definitions, however few a kernel needs."""
    total = 0
    for node in model.nodes:
        if not node.inputs or not node.outputs:
            continue
        operands = [model.tensors[i].shape for i in node.inputs]
        outputs = math.prod(model.tensors[node.outputs[0]].shape)
        if node.op in ("CONV_2D", "FULLY_CONNECTED"):
            total += outputs * math.prod(operands[1][1:])
        elif node.op == "DEPTHWISE_CONV_2D":
            total += outputs * math.prod(operands[1][1:3])
        elif node.op == "TRANSPOSE_CONV":
            total += math.prod(operands[2]) * math.prod(operands[1][:3])
        elif node.op == "BATCH_MATMUL":
            total += outputs * operands[0][-2 if node.options["adj_x"] else -1]
    return total

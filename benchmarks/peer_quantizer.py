"""Quantizes a float .tflite with another tool, and prints the CPU seconds that this took.

    python peer_quantizer.py RECIPE FLOAT.tflite SAMPLES.npz RESULT.tflite

It runs in the Python that has that tool, since each pins versions of its own, and so it imports no requant.
The samples are stored under the names that the model's first signature has for its inputs.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Samples = list[dict[str, Any]]
Recipe = Callable[[bytes, Samples], bytes]


def edge_quantizer(is_static: bool, bits: int, granularity: str, algorithm: str) -> Recipe:
    from ai_edge_quantizer import algorithm_manager, qtyping, quantizer

    def quantize(model: bytes, samples: Samples) -> bytes:
        tool = quantizer.Quantizer(bytearray(model))
        layers = ".*", qtyping.TFLOperationName.ALL_SUPPORTED
        form = qtyping.QuantGranularity[granularity], algorithm_manager.AlgorithmName[algorithm]
        if not is_static:
            tool.add_dynamic_config(*layers, bits, *form)
            return bytes(tool.quantize().quantized_model)
        # An operator that has no 4-bit form keeps the earlier entry, and so stays in integers.
        tool.add_static_config(*layers, 8, 8, *form)
        tool.add_static_config(*layers, 8, bits, *form)
        return bytes(tool.quantize(tool.calibrate({None: samples}, num_threads=1)).quantized_model)

    return quantize


def tensorflow() -> Recipe:
    """TFLiteConverter takes no .tflite, so these are its steps once it has made the float one."""
    import tensorflow as tf
    from tensorflow.lite.python import convert
    from tensorflow.lite.python.optimize import calibrator

    def quantize(model: bytes, samples: Samples) -> bytes:
        tool = calibrator.Calibrator(calibrator.add_intermediate_tensors(model))
        ends = {"input_data_type": tf.int8, "output_data_type": tf.int8}
        return bytes(convert.mlir_quantize(tool.calibrate(lambda: iter(samples)), **ends))

    return quantize


RECIPES: dict[str, Callable[[], Recipe]] = {
    "tensorflow": tensorflow,
    "static_wi8_ai8": partial(edge_quantizer, True, 8, "CHANNELWISE", "MIN_MAX_UNIFORM_QUANT"),
    "static_wi4_ai8_octav": partial(edge_quantizer, True, 4, "CHANNELWISE", "OCTAV"),
    "dynamic_wi8": partial(edge_quantizer, False, 8, "CHANNELWISE", "MIN_MAX_UNIFORM_QUANT"),
    "dynamic_wi4b32": partial(edge_quantizer, False, 4, "BLOCKWISE_32", "MIN_MAX_UNIFORM_QUANT"),
    "dynamic_wi4b32_octav": partial(edge_quantizer, False, 4, "BLOCKWISE_32", "OCTAV"),
}


def main(recipe: str, model: str, data: str, result: str) -> None:
    quantize, arrays = RECIPES[recipe](), dict(np.load(data))
    samples = [dict(zip(arrays, sample, strict=True)) for sample in zip(*arrays.values(), strict=True)]
    started = time.process_time()
    Path(result).write_bytes(quantize(Path(model).read_bytes(), samples))
    print(time.process_time() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])

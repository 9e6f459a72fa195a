"""Stands in for `ai_edge_litert.interpreter`, `ai_edge_litert.compiled_model` and `tf.lite.Interpreter`.

Change the import, and a script runs. `OpResolverType.BUILTIN_REF` selects the target "litert", and the
default selects "xnnpack".
"""

from requant.litert._compiled_model import (
    CompiledModel,
    CpuKernelMode,
    CpuOptions,
    HardwareAccelerator,
    Options,
)
from requant.litert._delegates import Delegate, load_delegate
from requant.litert._interpreter import Interpreter, InterpreterWithCustomOps, OpResolverType, SignatureRunner
from requant.litert._tensor_buffer import TensorBuffer

__all__ = [
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "Delegate",
    "HardwareAccelerator",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "Options",
    "SignatureRunner",
    "TensorBuffer",
    "load_delegate",
]

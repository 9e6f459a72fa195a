"""LiteRT's newer interface, `CompiledModel`, on the same workspaces as its interpreter."""

import enum
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from requant._model import Model, ModelSource, Signature, Tensor, load
from requant.litert._errors import RuntimeValueError, also_runtime_errors
from requant.litert._tensor_buffer import TensorBuffer
from requant.litert._workspace import Workspace, make_workspaces

_Value = TypeVar("_Value")
_HOST_MEMORY = 1  # LiteRT's number for that kind of buffer


class HardwareAccelerator(enum.IntFlag):
    """Where a `CompiledModel` is to run. Only `CPU` is taken."""

    CPU = 1
    GPU = 2
    NPU = 4


class CpuKernelMode(enum.IntEnum):
    """Selects the target "xnnpack", "litert" or "builtin"."""

    DELEGATE = 0
    XNNPACK = 0
    REFERENCE = 1
    BUILTIN = 2


_TARGETS = {
    CpuKernelMode.XNNPACK: "xnnpack",
    CpuKernelMode.REFERENCE: "litert",
    CpuKernelMode.BUILTIN: "builtin",
}


@dataclass
class CpuOptions:
    """How many threads a `CompiledModel` uses, and which kernels it reproduces."""

    num_threads: int = 0
    kernel_mode: CpuKernelMode | None = None


@dataclass
class Options:
    """The options of a `CompiledModel`. LiteRT's own objects serve as well."""

    hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU
    cpu_options: CpuOptions = field(default_factory=CpuOptions)

    @classmethod
    def create(cls) -> Self:
        """Return the default options."""
        return cls()


def _signatures(model: Model) -> list[Signature]:
    """Tensors are in their subgraph's order. A model without a signature has one that LiteRT makes up."""

    def in_order(named: Mapping[str, int], order: Sequence[int]) -> dict[str, int]:
        return dict(sorted(named.items(), key=lambda item: order.index(item[1])))

    def by_name(tensors: Sequence[Tensor]) -> dict[str, int]:
        counts = Counter(tensor.name for tensor in tensors)
        return {t.name if counts[t.name] == 1 else f"{t.name}:{t.index}": t.index for t in tensors}

    ends = map(by_name, (model.inputs, model.outputs))
    return [
        replace(
            signature,
            inputs=in_order(signature.inputs, model.subgraphs[signature.subgraph].inputs),
            outputs=in_order(signature.outputs, model.subgraphs[signature.subgraph].outputs),
        )
        for signature in model.signatures or [Signature("<placeholder signature>", 0, *ends)]
    ]


class CompiledModel:
    """Has the methods of LiteRT's, for the CPU. Make one with `from_file` or `from_buffer`."""

    def __init__(
        self, source: ModelSource, hardware_accel: HardwareAccelerator | None, options: Options | None
    ) -> None:
        if options is not None and hardware_accel is not None:
            raise ValueError("Pass either options or hardware_accel, not both.")
        options = options or Options(hardware_accel or HardwareAccelerator.CPU)
        cpu = options.cpu_options or CpuOptions()
        with also_runtime_errors():
            if options.hardware_accelerators != HardwareAccelerator.CPU:
                raise ValueError("requant reproduces no GPU or NPU; ask for HardwareAccelerator.CPU alone")
            try:
                model = load(source)
            except OSError as error:
                raise ValueError(f"Failed to load model from {source!r}: {error.strerror}") from error
            target = _TARGETS[CpuKernelMode(cpu.kernel_mode or 0)]
            self._workspaces = make_workspaces(model, target, max(cpu.num_threads, 1), keep_tensors=False)
            self._signatures = _signatures(model)
            self._workspaces[self._signatures[0].subgraph].check()

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: object = None,
        options: Options | None = None,
    ) -> Self:
        """Load a file. `environment` changes nothing."""
        return cls(os.fsdecode(model_path), hardware_accel, options)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: object = None,
        options: Options | None = None,
    ) -> Self:
        """Load the bytes of a file."""
        return cls(model_data, hardware_accel, options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the model's memory."""
        self._workspaces = []

    def is_fully_accelerated(self) -> bool:
        """Return False, since no accelerator is used."""
        return False

    def get_num_signatures(self) -> int:
        """Return how many signatures there are. A model without any is given one."""
        return len(self._signatures)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """Return the names of each signature's inputs and outputs."""
        return {s.key: {"inputs": list(s.inputs), "outputs": list(s.outputs)} for s in self._signatures}

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        """Return the same for one signature, with its `key`."""
        key = self._at(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_signature_index(self, key: str) -> int:
        """Return the position of a signature, or -1."""
        return next((i for i, signature in enumerate(self._signatures) if signature.key == key), -1)

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Any]:
        """Describe each input, by its name in the signature."""
        signature = self._named(signature_key)
        return {name: self._details(signature, index) for name, index in signature.inputs.items()}

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Any]:
        """Describe each output, by its name in the signature."""
        signature = self._named(signature_key)
        return {name: self._details(signature, index) for name, index in signature.outputs.items()}

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> dict[str, Any]:
        """Return the size of an input's buffer."""
        return _requirements(self.create_input_buffers(signature_index), input_index)

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> dict[str, Any]:
        """Return the size of an output's buffer."""
        return _requirements(self.create_output_buffers(signature_index), output_index)

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """Return a buffer for each input."""
        signature = self._at(signature_index)
        return [self._buffer(signature, index) for index in signature.inputs.values()]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        """Return a buffer for each output."""
        signature = self._at(signature_index)
        return [self._buffer(signature, index) for index in signature.outputs.values()]

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        """Return a buffer for one input."""
        signature = self._named(signature_key)
        return self._buffer(signature, _look_up(signature.inputs, input_name, "input"))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        """Return a buffer for one output."""
        signature = self._named(signature_key)
        return self._buffer(signature, _look_up(signature.outputs, output_name, "output"))

    def resize_input_tensor(
        self, input_index: int, dims: Sequence[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """Give an input, by its position, another shape. With `strict`, only sizes marked -1 may change."""
        signature = self._at(signature_index)
        name = _look_up(dict(enumerate(signature.inputs)), input_index, "input")
        self.resize_input_tensor_by_name(signature.key, name, dims, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Sequence[int], strict: bool = True
    ) -> None:
        """Do the same by name."""
        signature = self._named(signature_key)
        self._workspace(signature).resize(_look_up(signature.inputs, input_name, "input"), dims, strict)

    def run_by_index(
        self,
        signature_index: int,
        input_buffers: Sequence[TensorBuffer],
        output_buffers: Sequence[TensorBuffer],
    ) -> None:
        """Run a signature, with a buffer for each of its inputs and outputs in order."""
        signature = self._at(signature_index)
        needed, given = (
            (len(signature.inputs), len(signature.outputs)),
            (len(input_buffers), len(output_buffers)),
        )
        if needed != given:
            raise RuntimeValueError(
                f"signature {signature.key!r} needs {needed} input and output buffers, not {given}"
            )
        self._run(signature, input_buffers, output_buffers)

    def run_by_name(
        self,
        signature_key: str,
        input_map: Mapping[str, TensorBuffer],
        output_map: Mapping[str, TensorBuffer],
    ) -> None:
        """Run a signature, with the buffers by name."""
        signature = self._named(signature_key)
        inputs = [_look_up(input_map, name, "buffer for input") for name in signature.inputs]
        outputs = [_look_up(output_map, name, "buffer for output") for name in signature.outputs]
        self._run(signature, inputs, outputs)

    def _run(
        self, signature: Signature, inputs: Iterable[TensorBuffer], outputs: Iterable[TensorBuffer]
    ) -> None:
        workspace = self._workspace(signature)
        arrays = dict(zip(signature.inputs.values(), (buffer._array for buffer in inputs), strict=True))
        with also_runtime_errors():
            for index, array in arrays.items():
                if array.ndim == len(workspace.shape(index)):  # a buffer of host memory is flat
                    workspace.resize(index, array.shape, strict=False)
            workspace.allocate()
            for index, array in arrays.items():
                workspace.write(index, array.reshape(workspace.shape(index)))
            workspace.invoke()
        for index, buffer in zip(signature.outputs.values(), outputs, strict=True):
            result = workspace.view(index)
            buffer._first_bytes(result.nbytes)[:] = result.reshape(-1).view(np.uint8)

    def _at(self, index: int) -> Signature:
        return _look_up(dict(enumerate(self._signatures)), index, "signature")

    def _named(self, key: str) -> Signature:
        return _look_up({signature.key: signature for signature in self._signatures}, key, "signature")

    def _workspace(self, signature: Signature) -> Workspace:
        if not self._workspaces:
            raise RuntimeValueError("the CompiledModel has been closed")
        return self._workspaces[signature.subgraph]

    def _details(self, signature: Signature, index: int) -> dict[str, Any]:
        workspace = self._workspace(signature)
        if index not in workspace.subgraph.inputs:
            workspace.allocate()
        tensor = workspace.subgraph.tensors[index]
        return {
            "name": tensor.name,
            "index": index,
            "dtype": tensor.type,
            "shape": list(workspace.shape(index)),
        }

    def _buffer(self, signature: Signature, index: int) -> TensorBuffer:
        shape = self._details(signature, index)["shape"]
        return TensorBuffer(np.zeros(shape, self._workspace(signature).subgraph.tensors[index].dtype))


def _look_up(choices: Mapping[Any, _Value], key: object, what: str) -> _Value:
    if key not in choices:
        raise RuntimeValueError(f"there is no {what} {key!r}, only {list(choices)}")
    return choices[key]


def _requirements(buffers: Sequence[TensorBuffer], position: int) -> dict[str, Any]:
    size = _look_up(dict(enumerate(buffers)), position, "tensor at position")._array.nbytes
    return {"buffer_size": size, "supported_types": [_HOST_MEMORY]}

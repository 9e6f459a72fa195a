"""LiteRT's Python interface, on requant's interpreter."""

import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._model import load
from requant.litert._delegates import NO_DELEGATES
from requant.litert._details import node_details
from requant.litert._workspace import make_workspaces
from requant.litert._wrapper import Wrapper


class OpResolverType(enum.Enum):
    """Which of LiteRT's kernel sets to reproduce."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _target_for(resolver: Any) -> str:
    """Goes by name, so that a script may keep TensorFlow's or LiteRT's own enumeration."""
    name = getattr(resolver, "name", None)
    if name not in OpResolverType.__members__:
        raise ValueError(f"{resolver!r} is not an OpResolverType")
    return {"BUILTIN_REF": "litert", "BUILTIN_WITHOUT_DEFAULT_DELEGATES": "builtin"}.get(str(name), "xnnpack")


class SignatureRunner:
    """Calls one of a model's signatures: inputs by keyword in, a dict of outputs out."""

    def __init__(self, interpreter: "Interpreter | None" = None, signature_key: str | None = None) -> None:
        if interpreter is None:
            raise ValueError("give the interpreter whose signature is to be run")
        signatures = interpreter._model.signatures
        matching = [signature for signature in signatures if signature_key in (None, signature.key)]
        if len(matching) != 1:
            keys = [signature.key for signature in signatures]
            raise ValueError(f"signature_key {signature_key!r} does not select one of the signatures {keys}")
        (self._signature,) = matching
        self._workspace = interpreter._interpreter.workspace(self._signature.subgraph)

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        """Run the signature, resizing it to the inputs' shapes."""
        workspace, indices = self._workspace, self._signature.inputs
        if inputs.keys() != indices.keys():
            raise ValueError(
                f"signature {self._signature.key!r} takes {sorted(indices)}, not {sorted(inputs)}"
            )
        for name, value in inputs.items():
            workspace.resize(indices[name], np.shape(value), strict=False)
        workspace.allocate()
        for name, value in inputs.items():
            workspace.write(indices[name], value)
        workspace.invoke()
        return {name: workspace.view(index).copy() for name, index in sorted(self._signature.outputs.items())}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        """Describe each input, by its name in the signature."""
        return self._details(self._signature.inputs)

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        """Describe each output, by its name in the signature."""
        return self._details(self._signature.outputs)

    def _details(self, indices: Mapping[str, int]) -> dict[str, dict[str, Any]]:
        return {name: self._workspace.details([index])[0] for name, index in sorted(indices.items())}


class Interpreter:
    """Takes the arguments of LiteRT's interpreter and has its methods.

    Delegates are refused. The options that only tune LiteRT's delegates or memory are accepted, and change
    nothing. An intermediate tensor can be read only with `experimental_preserve_all_tensors`.
    """

    def __init__(
        self,
        model_path: str | bytes | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("give either model_path or model_content")
        if experimental_delegates:
            raise ValueError(NO_DELEGATES)
        if (
            isinstance(model_path, bytes) and b"\0" not in model_path
        ):  # no path has that byte, and every model does
            source = os.fsdecode(model_path)
        if num_threads is not None and not isinstance(num_threads, int):
            raise ValueError(f"num_threads must be an int, not {type(num_threads).__name__}")
        try:
            self._model = load(source)
        except OSError as error:  # scripts expect LiteRT's exception
            raise ValueError(f"Could not open {model_path!r}: {error.strerror}") from error
        target = _target_for(experimental_op_resolver_type)
        threads = 1 if num_threads is None else num_threads
        workspaces = make_workspaces(self._model, target, threads, experimental_preserve_all_tensors)
        self._interpreter = Wrapper(self._model, workspaces)
        self._main = self._interpreter.workspace(0)
        self._compresses_zero_points = experimental_compress_quantization_zero_points

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        """The argument of that name."""
        return self._compresses_zero_points

    def allocate_tensors(self) -> None:
        """Work out all shapes from the inputs'. Needed first, and again after a resize."""
        self._main.warn_if_lent()
        self._main.allocate()

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """Give an input, by tensor index, another shape. With `strict`, only sizes marked -1 may change."""
        self._main.warn_if_lent()
        self._main.resize(input_index, tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy `value` into an input, or into the state of a recurrent operator."""
        self._main.write(tensor_index, value)

    def invoke(self) -> None:
        """Run the model on the inputs as they were last set."""
        self._main.warn_if_lent()
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """Return a copy of a tensor, or raise `ValueError` saying how to make it readable."""
        return self._interpreter.workspace(subgraph_index).view(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """Return a function that gives the tensor without copying it. An input may be written through it.

        Such an array of a result is not updated by later calls, which warn while it is still held.
        """
        return lambda: self._main.lend(tensor_index)

    def reset_all_variables(self) -> None:
        """Reset the state of recurrent operators. As in LiteRT, resource variables keep their values."""
        self._main.reset_variables()

    def num_subgraphs(self) -> int:
        """Return how many subgraphs the model has."""
        return len(self._model.subgraphs)

    def get_input_details(self) -> list[dict[str, Any]]:
        """Describe each input."""
        return self._main.details(self._main.subgraph.inputs)

    def get_output_details(self) -> list[dict[str, Any]]:
        """Describe each output."""
        return self._main.details(self._main.subgraph.outputs)

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """Describe each tensor in the file. LiteRT also lists its kernels' temporaries."""
        workspace = self._interpreter.workspace(subgraph_index)
        return workspace.details(range(len(workspace.subgraph.tensors)))

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """Return the names of each signature's inputs and outputs."""
        return {
            key: {direction: list(indices) for direction, indices in tensors.items()}
            for key, tensors in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """Return the runner of a signature, whose key may be left out if it is the only one."""
        return SignatureRunner(self, signature_key)

    # LiteRT marks the next four private, but scripts use them.

    def _get_ops_details(self) -> list[dict[str, Any]]:
        return [self._get_op_details(node.index) for node in self._model.nodes]

    def _get_op_details(self, op_index: int) -> dict[str, Any]:
        return node_details(self._model.nodes[op_index], self._model.tensors)

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> dict[str, Any]:
        return self._interpreter.workspace(subgraph_index).details([tensor_index])[0]

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            signature.key: {
                "inputs": dict(sorted(signature.inputs.items())),
                "outputs": dict(sorted(signature.outputs.items())),
            }
            for signature in self._model.signatures
        }


class InterpreterWithCustomOps(Interpreter):
    """An `Interpreter`. The registerers are not called, so only requant's own custom operators run."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)

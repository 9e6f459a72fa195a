"""Recognizes a model that an accelerator's compiler has turned into code."""

from collections.abc import Sequence

from requant._base.errors import UnsupportedError
from requant._model.graph import Node, Subgraph

# By the custom operator into which a compiler puts all that it took: the compiler, and its accelerator.
_COMPILERS = {
    "ethos-u": ("Vela", "an Arm Ethos-U"),
    "edgetpu-custom-op": ("edgetpu_compiler", "the Edge TPU"),
}


def compiled_node(subgraphs: Sequence[Subgraph]) -> Node | None:
    """Return the first such operator, if there is one."""
    return next((node for graph in subgraphs for node in graph.nodes if node.op in _COMPILERS), None)


def refuse_compiled(subgraphs: Sequence[Subgraph]) -> None:
    """Raise `UnsupportedError` if there is one."""
    if node := compiled_node(subgraphs):
        compiler, accelerator = _COMPILERS[node.op]
        raise UnsupportedError(
            f"the model was compiled for {accelerator}, and holds code that only that can run: {node.op}, at "
            f"node {node.index}. Give requant the .tflite file from before {compiler} compiled it"
        )

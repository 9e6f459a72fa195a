"""Models as immutable Python values, and the .tflite and .circle files that hold them."""

from requant._model.builder import Builder
from requant._model.graph import Node, Signature, Subgraph, Tensor
from requant._model.load import ModelSource, load
from requant._model.model import Model
from requant._model.quantization import Quantization
from requant._model.view import Graph

__all__ = [
    "Builder",
    "Graph",
    "Model",
    "ModelSource",
    "Node",
    "Quantization",
    "Signature",
    "Subgraph",
    "Tensor",
    "load",
]

"""The compiled object behind LiteRT's interpreter, which scripts reach into as `interpreter._interpreter`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from requant._model import Model
from requant.litert._workspace import Workspace


class Wrapper:
    """Has the methods that describe the graph, and those that run one subgraph."""

    def __init__(self, model: Model, workspaces: list[Workspace]) -> None:
        self._model, self._workspaces = model, workspaces

    def workspace(self, index: int) -> Workspace:
        if not 0 <= index < len(self._workspaces):
            raise ValueError(f"there is no subgraph {index}; the model has {len(self._workspaces)}")
        return self._workspaces[index]

    def NumSubgraphs(self) -> int:
        return len(self._workspaces)

    def NumTensors(self, subgraph_index: int = 0) -> int:
        return len(self.workspace(subgraph_index).subgraph.tensors)

    def NumNodes(self) -> int:
        return len(self._model.nodes)

    def NodeName(self, index: int) -> str:
        return self._model.nodes[index].op

    def NodeInputs(self, index: int) -> NDArray[np.int32]:
        return np.array(self._model.nodes[index].inputs, np.int32)

    def NodeOutputs(self, index: int) -> NDArray[np.int32]:
        return np.array(self._model.nodes[index].outputs, np.int32)

    def InputIndices(self) -> NDArray[np.int32]:
        return np.array(self._model.subgraphs[0].inputs, np.int32)

    def OutputIndices(self) -> NDArray[np.int32]:
        return np.array(self._model.subgraphs[0].outputs, np.int32)

    def TensorName(self, index: int, subgraph_index: int = 0) -> Any:
        return self._detail("name", index, subgraph_index)

    def TensorSize(self, index: int, subgraph_index: int = 0) -> Any:
        return self._detail("shape", index, subgraph_index)

    def TensorType(self, index: int, subgraph_index: int = 0) -> Any:
        return self._detail("dtype", index, subgraph_index)

    def TensorQuantization(self, index: int, subgraph_index: int = 0) -> Any:
        return self._detail("quantization", index, subgraph_index)

    def SetNumThreads(self, count: int) -> None:
        """Changes nothing, since results are the same on any number of threads."""

    def AllocateTensors(self, subgraph_index: int = 0) -> None:
        self.workspace(subgraph_index).allocate()

    def SetTensor(self, index: int, value: ArrayLike, subgraph_index: int = 0) -> None:
        self.workspace(subgraph_index).write(index, value)

    def Invoke(self, subgraph_index: int = 0) -> None:
        self.workspace(subgraph_index).invoke()

    def GetTensor(self, index: int, subgraph_index: int = 0) -> NDArray[Any]:
        return self.workspace(subgraph_index).view(index).copy()

    def _detail(self, key: str, index: int, subgraph_index: int) -> Any:
        return self.workspace(subgraph_index).details([index])[0][key]

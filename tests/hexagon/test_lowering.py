"""Lowered graphs and their results against those recorded with Qualcomm's library."""

import json

import numpy as np
import pytest

import requant as rq
from released import RELEASE
from support.graphs import one_op, var
from support.shared import shared, shared_files

pytestmark = pytest.mark.filterwarnings("error::requant.TargetWarning")

VECTORS = shared_files("hexagon/vectors/*.npz")
EVERY_NODE = rq.Hexagon(min_nodes=1)

ALMOST_EXACT = {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "RSQRT"}
MOVEMENT = {"DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "MIRROR_PAD", "PAD", "PACK", "RESHAPE", "SLICE", "SPLIT"}
MOVEMENT |= {"STRIDED_SLICE", "TRANSPOSE", "RESIZE_NEAREST_NEIGHBOR", "CONCATENATION"}


class Vector:
    def __init__(self, name):
        with np.load(shared(name), allow_pickle=False) as file:
            self.model = rq.load(file["model"].tobytes())
            self.graph = json.loads(file["graph"].tobytes())
            for const in self.graph["consts"]:
                const["data"] = file[f"const_{const['id']}"].tolist()
            self.inputs = [file[f"input_{i}"] for i in range(len(self.graph["inputs"]))]
            self.outputs = [file[f"nnlib_output_{i}"] for i in range(len(self.graph["outputs"]))]

    def differences(self):
        outputs = rq.Interpreter(self.model, EVERY_NODE).invoke(*self.inputs)
        assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in self.outputs]
        pairs = zip(outputs, self.outputs, strict=True)
        return np.concatenate([np.abs(ours.astype(int) - theirs).ravel() for ours, theirs in pairs])


def structure(graph):
    """The nodes, with each id replaced by the position of its node or by the constant itself."""
    meanings = {c["id"]: (c["shape"], c["dtype"], c["data"]) for c in graph["consts"]}
    meanings |= {node["id"]: position for position, node in enumerate(graph["nodes"])}
    return [
        node | {"id": None, "inputs": [(meanings[source], index) for source, index in node["inputs"]]}
        for node in graph["nodes"]
    ]


@pytest.mark.parametrize("name", VECTORS)
def test_graph_has_the_recorded_structure_and_constants(name):
    vector = Vector(name)
    (graph,) = (json.loads(lowered.to_json()) for lowered in EVERY_NODE.lower(vector.model))
    assert structure(graph) == structure(vector.graph)
    read = {source for node in vector.graph["nodes"] for source, _ in node["inputs"]}
    assert len(graph["consts"]) == sum(const["id"] in read for const in vector.graph["consts"])
    assert graph["nnlib_version"] == vector.graph["nnlib_version"]
    for side in ("inputs", "outputs"):
        assert [{k: v for k, v in x.items() if k != "tensor"} for x in graph[side]] == vector.graph[side]


@pytest.mark.parametrize("name", VECTORS)
def test_outputs_are_close_to_the_recorded(name):
    vector = Vector(name)
    assert vector.differences().max() <= (0 if vector.graph["tflite_op"] in MOVEMENT else 1)


def test_layers_with_weights_and_rsqrt_are_almost_always_equal():
    vectors = [vector for vector in map(Vector, VECTORS) if vector.graph["tflite_op"] in ALMOST_EXACT]
    assert np.mean(np.concatenate([vector.differences() for vector in vectors]) == 0) >= 0.999


@pytest.mark.parametrize("name", VECTORS)
def test_emulator_gives_the_bytes_of_the_host(name):
    vector = Vector(name)
    emulated = rq.Interpreter(vector.model, rq.Hexagon("emulator", min_nodes=1)).invoke(*vector.inputs)
    np.testing.assert_equal(emulated, rq.Interpreter(vector.model, EVERY_NODE).invoke(*vector.inputs))


def test_saved_graph_has_the_committed_format(tmp_path):
    x = var("uint8", (2, 3), (0.5, 10))
    (graph,) = EVERY_NODE.lower(one_op("RELU6", [x], [x]))
    graph.save(tmp_path / "relu6.json")
    expected = RELEASE / "relu6_graph.json"
    assert json.loads((tmp_path / "relu6.json").read_text()) == json.loads(expected.read_text())

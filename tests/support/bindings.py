"""Model files made and read by the generated bindings of ai-edge-litert, independently of requant."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as tflite


def make(kind, **fields):
    """An object of the bindings, such as make("Tensor", shape=[2])."""
    made = getattr(tflite, f"{kind}T")()
    assert fields.keys() <= vars(made).keys()
    vars(made).update(fields)
    return made


def pack(model, identifier=b"TFL3"):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


def unpack(content):
    return tflite.ModelT.InitFromPackedBuf(content, 0)


def buffer(values):
    return make("Buffer", data=np.asarray(values).ravel().view(np.uint8))


def add_model():
    """y = x + [[0, 1, 2], [3, 4, 5]] in float32, as objects for a test to change before packing."""
    graph = make(
        "SubGraph",
        tensors=[make("Tensor", name=name, shape=[2, 3], buffer=int(name == "w")) for name in "xwy"],
        operators=[make("Operator", inputs=[0, 1], outputs=[2])],
        inputs=[0],
        outputs=[2],
    )
    buffers = [make("Buffer"), buffer(np.arange(6, dtype=np.float32))]
    return make("Model", version=3, operatorCodes=[make("OperatorCode")], subgraphs=[graph], buffers=buffers)


def sparse_model():
    """DENSIFY of a 4 x 4 matrix that stores three of its four 2 x 2 blocks."""

    def compressed(segments, indices):
        return make(
            "DimensionMetadata",
            format=tflite.DimensionType.SPARSE_CSR,
            arraySegmentsType=tflite.SparseIndexVector.Int32Vector,
            arraySegments=make("Int32Vector", values=segments),
            arrayIndicesType=tflite.SparseIndexVector.Uint8Vector,
            arrayIndices=make("Uint8Vector", values=indices),
        )

    two = make("DimensionMetadata", denseSize=2)
    levels = [two, compressed([0, 2, 3], [0, 1, 1]), two, two]
    model = add_model()
    graph = model.subgraphs[0]
    sparsity = make("SparsityParameters", traversalOrder=[0, 1, 2, 3], blockMap=[0, 1], dimMetadata=levels)
    graph.tensors = [make("Tensor", shape=[4, 4], buffer=1, sparsity=sparsity), make("Tensor", shape=[4, 4])]
    graph.operators, graph.inputs, graph.outputs = [make("Operator", inputs=[0], outputs=[1])], [], [1]
    model.operatorCodes[0].builtinCode = model.operatorCodes[0].deprecatedBuiltinCode = 124
    model.buffers[1] = buffer(np.arange(1, 13, dtype=np.float32))
    return model

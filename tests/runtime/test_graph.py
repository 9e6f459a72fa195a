"""What the core checks in a graph, what it folds, and how it shares memory."""

import re

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from requant._native import _core
from support.check import assert_matches
from support.graphs import one_op, random_values, var


def graph(*nodes, outputs=(1,)):
    builder = Builder()
    builder.input("float32", (2,))
    for _ in range(3):
        builder.tensor("float32", (2,))
    for node in nodes:
        builder.node(*node)
    return builder.model(outputs)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (
            graph(("ADD", [0, 2], [1]), ("ADD", [0, 1], [2])),
            r'node 0 \(ADD\): input tensor 2 "t2" has no data.*cyclic',
        ),
        (graph(("ADD", [0, 1], [1])), "no earlier node produces it"),
        (graph(("ADD", [0, 0], [0])), "already has a source"),
        (graph(("ADD", [0, 0], [1]), ("ADD", [0, 0], [1])), "already has a source"),
        (graph(("ADD", [0, 9], [1])), "tensor 9 does not exist"),
        (graph(("ADD", [0, 0], [1]), outputs=[3]), 'output tensor 3 "t3" has no data'),
        (graph(("ADD", [0], [1])), "has 1 inputs, but needs at least 2"),
        (graph(("ADD", [0, 0, 0], [1])), "takes at most 2"),
        (graph(("ADD", [0, None], [1])), "input 1 is needed but left out"),
        (graph(("ADD", [0, 0], [1, 2])), "has 2 outputs, not 1"),
        (one_op("RELU", [var("float32", (2**16, 2**16))], [var("float32", ())]), "more than the limit"),
    ],
)
def test_a_malformed_graph_is_refused(model, cause):
    with pytest.raises(rq.ModelError, match=cause):
        rq.Interpreter(model)


def test_a_vendors_operator_may_take_scratch_memory_as_an_input():
    compiled = graph(("some-npu", [0, 2], [1]))
    with pytest.raises(rq.UnsupportedError, match="some-npu, at node 0"):
        rq.Interpreter(compiled)
    assert "cyclic" not in repr(rq.lint(compiled))
    with pytest.raises(rq.ModelError, match=r"node 1 \(ADD\): input tensor 2 .* has no data"):
        rq.Interpreter(graph(("some-npu", [0, 2], [3]), ("ADD", [2, 3], [1])))


def test_everything_unsupported_is_listed_at_once():
    builder = Builder()
    x = builder.input("bool", (2,))
    for op in ("Mystery", "SOFTMAX", "Mystery", "\x1b[2JRiddle"):
        builder.node(op, [x], [builder.tensor("bool", (2,))])
    with pytest.raises(rq.UnsupportedError) as raised:
        rq.Interpreter(builder.model([1]))
    mystery, softmax, riddle = str(raised.value).splitlines()[1:]
    assert mystery == "  Mystery, at node 0 and 1 more"
    assert softmax.startswith("  SOFTMAX on bool, at node 1; it takes float32")
    assert riddle == r"  \x1b[2JRiddle, at node 3"


@pytest.mark.parametrize(
    ("tensor", "cause"), [(var("string", (1,)), "type string"), (var("int8", (1,) * 9), "rank above 8")]
)
def test_tensors_beyond_the_core_are_unsupported(tensor, cause):
    with pytest.raises(rq.UnsupportedError, match=f"(?s){cause}.*Mystery"):
        rq.Interpreter(one_op("Mystery", [tensor], [tensor]))


def test_a_huge_tensor_is_refused_before_it_is_allocated():
    model = one_op("FILL", [[2**15, 2**15, 1], np.int64(1)], [var("int64", ())])
    with pytest.raises(MemoryError, match="raise max_memory"):
        rq.Interpreter(model)


def test_constants_and_shape_arithmetic_are_folded(rng):
    b = Builder()
    x = b.input("float32", (1, 2, 3), shape_signature=(-1, 2, 3))
    shape, batch, wanted = (b.tensor("int32", ()) for _ in range(3))
    flat, weights, y = (b.tensor("float32", ()) for _ in range(3))
    b.node("SHAPE", [x], [shape], out_type="int32")
    b.node("GATHER", [shape, b.constant(np.int32(0))], [batch])
    b.node("PACK", [batch, b.constant(np.int32(6))], [wanted], values_count=2)
    b.node("RESHAPE", [x, wanted], [flat])
    b.node("DEQUANTIZE", [b.constant(rng.standard_normal((4, 6)).astype(np.float16))], [weights])
    b.node("FULLY_CONNECTED", [flat, weights, None], [y])
    model = b.model([y])
    calls = [[rng.standard_normal((rows, 2, 3), np.float32)] for rows in (1, 4, 2)]
    assert_matches(model, calls)
    kernels = rq.Interpreter(model).profile(*calls[1]).kernel.tolist()
    assert kernels[:5] == ["folded", "folded", "folded", "view", "folded"]


def random_dag(rng, nodes):
    """Integer vectors of many sizes and lifetimes, with views among them."""
    b = Builder()
    sizes = {b.input("int32", (size,)): size for size in (3, 40, 100)}
    for _ in range(nodes):
        x = int(rng.choice(list(sizes)[-12:]))
        other = int(rng.choice([tensor for tensor in sizes if sizes[tensor] == sizes[x]]))
        y, size = b.tensor("int32", ()), int(rng.integers(1, sizes[x] + 1))
        choice = rng.integers(4) if sizes[x] < 500 else 3
        if choice == 0:
            b.node("BITWISE_XOR", [x, other], [y])
        elif choice == 1:
            b.node("RESHAPE", [x, b.constant(np.int32([-1]))], [y])
        elif choice == 2:
            b.node("CONCATENATION", [x, other, x], [y])
        else:
            b.node("SLICE", [x, b.constant(np.int32([sizes[x] - size])), b.constant(np.int32([size]))], [y])
        sizes[y] = (sizes[x], sizes[x], 3 * sizes[x], size)[choice]
    return b.model(rng.choice(list(sizes), 12, replace=False).tolist())


def test_tensors_that_share_the_arena_never_clash(rng):
    for _ in range(10):
        model = random_dag(rng, 120)
        assert_matches(model, [random_values(rng, tensor) for tensor in model.inputs])


def test_the_arena_reuses_memory():
    b = Builder()
    x = b.input("float32", (1 << 18,))
    for _ in range(100):
        b.node("REVERSE_V2", [x, b.constant(np.int32([0]))], [x := b.tensor("float32", ())])
    net, values = rq.Interpreter(b.model([x]), max_memory=3 << 20), np.arange(1 << 18, dtype=np.float32)
    np.testing.assert_array_equal(net.invoke(values)[0], values)
    with pytest.raises(MemoryError):
        net.trace(values)


def test_a_repeated_call_does_not_allocate():
    model = rq.samples.digits().int8_model
    late = one_op("RESHAPE", [var("int8", (2, 6)), var("int32", (2,))], [var("int8", ())])
    for net, inputs in (
        (rq.Interpreter(model), [np.zeros(model.inputs[0].shape, np.int8)]),
        (rq.Interpreter(late), [np.zeros((2, 6), np.int8), np.int32([3, 4])]),
    ):
        net.invoke(*inputs)
        _core.fail_allocation(1)
        try:
            net.invoke(*inputs)
        finally:
            assert _core.fail_allocation(0) == 1


def test_a_node_without_outputs_is_refused_on_a_target_that_lacks_its_operator():
    model = one_op("LSTM", [var("float32", (1, 2)), None, np.ones((2, 2), np.float32)], [])
    with pytest.raises(rq.ModelError, match="it has 0 outputs, not 1"):
        rq.Interpreter(model, "tflm")


def test_a_complex_constant_need_only_be_aligned_as_its_parts_are():
    floats = np.zeros(3, np.float64).view(np.float32)
    floats[1:5] = 1, 2, 3, 4
    floats.setflags(write=False)
    numbers = var("complex64", (2,), data=floats[1:5].view(np.complex64))
    model = one_op("IMAG", [numbers], [var("float32", (2,))])
    assert model.tensors[0].data.ctypes.data % 8 == 4
    assert rq.Interpreter(model).invoke()[0].tolist() == [2, 4]


@pytest.mark.parametrize(
    ("op", "words"),
    [
        ("ethos-u", "an Arm Ethos-U.*from before Vela"),
        ("edgetpu-custom-op", "the Edge TPU.*before edgetpu_compiler"),
    ],
)
def test_a_model_compiled_for_an_accelerator_asks_for_the_file_from_before(op, words):
    builder = Builder()
    x, y = (
        builder.input("int8", (1, 4), rq.Quantization(0.5)),
        builder.tensor("int8", (1, 4), rq.Quantization(0.5)),
    )
    commands, scratch = (
        builder.constant(np.zeros(16, np.uint8)),
        builder.tensor("uint8", (64,)),
    )  # never written
    builder.node(op, [commands, scratch, x], [y])
    saved = builder.model([y]).to_bytes()
    for target in ("litert", "tflm", "hexagon"):
        with pytest.raises(rq.UnsupportedError, match=f"compiled for {words}"):
            rq.Interpreter(saved, target)
    for use in (rq.load(saved).dequantized, lambda: rq.quantize(saved, activations="dynamic")):
        with pytest.raises(rq.UnsupportedError, match=words):
            use()
    assert re.search(words, rq.lint(saved)[0].message)

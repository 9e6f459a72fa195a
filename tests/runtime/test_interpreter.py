"""The Interpreter's calls, their arguments and their errors."""

import pickle

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support import oracle
from support.check import assert_matches, assert_same, using_isa
from support.graphs import one_op, random_values, var
from support.shared import shared


@pytest.fixture(scope="module")
def digits():
    return rq.samples.digits()


def codes_of(x, tensor):
    scale, zero_point = np.float32(tensor.quantization.scale), tensor.quantization.zero_point
    return np.clip(np.rint(x.astype(np.float32) / scale) + zero_point, -128, 127).astype(np.int8)


def test_predict_equals_a_loop_over_litert(digits, isa):
    model, x = digits.int8_model, digits.x[:40]
    codes = codes_of(x, model.inputs[0])
    outputs = oracle.run(model.to_bytes(), [[sample[None]] for sample in codes])
    expected = model.outputs[0].quantization.dequantize(np.concatenate([y for (y,) in outputs]))
    for threads in (1, 3):
        net = rq.Interpreter(model, threads=threads)
        for result in (net.predict(x), net.predict(codes, codes=True), net.predict(iter([x[:7], x[7:]]))):
            assert_same(result, expected, np.inf)


def test_predict_rounds_real_values_as_numpy_does(rng):
    q = rq.Quantization(0.25, -3)
    net = rq.Interpreter(one_op("RESHAPE", [var("int8", (1, 70), q), [1, 70]], [var("int8", (1, 70), q)]))
    x = rng.integers(-270, 270, (5, 70)) / 8
    assert_same(net.predict(x), q.dequantize(codes_of(x, net.model.inputs[0])), np.inf)


@pytest.mark.threaded
def test_float_results_do_not_depend_on_how_they_are_asked_for(digits):
    x = digits.x[:5].astype(np.float32)
    expected = rq.Interpreter(digits.float_model, threads=1).predict(x)
    net = rq.Interpreter(digits.float_model, threads=2)
    assert_same(net.invoke(x)[0], expected, np.inf)
    assert_same(net.trace(x[:1]).outputs[0], expected[:1], np.inf)


@pytest.mark.threaded
@pytest.mark.parametrize(
    "name", ["mobilenet_v2_int8", "unet_int8", "unet_int16", "unet_float32", "vit_int8", "vit_float32"]
)
def test_threads_change_no_result(rng, name):
    model = rq.load(shared(f"bench/{name}.tflite"))
    x = random_values(rng, model.inputs[0])
    alone, split = (rq.Interpreter(model, threads=threads).invoke(x)[0] for threads in (1, 5))
    assert_same(split, alone, np.inf)


def test_trace_gives_every_tensor_by_index_or_name(digits):
    model = digits.int8_model
    x = codes_of(digits.x[:1], model.inputs[0])
    trace = rq.Interpreter(model).trace(x)
    (expected,) = oracle.run(model.to_bytes(), [[x]], keep_tensors=True)
    assert (trace.target, list(trace)) == ("litert", list(range(len(model.tensors))))
    for tensor in model.tensors:
        value = trace[tensor.index]
        assert isinstance(value, rq.QArray) == (tensor.quantization is not None)
        assert_same(getattr(value, "codes", value), expected.tensors[tensor.index])
    assert trace[model.outputs[0].name] == trace.outputs[0]
    for missing in ("no such name", -1, len(model.tensors)):
        assert missing not in trace


def test_profile_has_a_row_for_each_node(digits):
    model = digits.int8_model
    table = rq.Interpreter(model).profile(codes_of(digits.x[:1], model.inputs[0]), runs=3)
    assert list(table.columns) == ["node", "op", "kernel", "time"]
    assert table.op.tolist() == [node.op for node in model.nodes]
    assert table.kernel.all() and (table.time >= 0).all() and table.time.sum() > 0


def difference(signature=None):
    builder = Builder()
    a, b = (builder.input("float32", (2, 3), name=name, shape_signature=signature) for name in "ab")
    y = builder.tensor("float32", (2, 3))
    builder.node("SUB", [a, b], [y])
    return builder.model([y], signatures=[rq.Signature("minus", 0, {"left": a, "right": b}, {"y": y})])


A, B = np.arange(12, dtype=np.float32).reshape(2, 2, 3) ** 2


def test_inputs_come_in_any_form_and_layout():
    net = rq.Interpreter(difference())
    read_only, wide = A.copy(), np.repeat(A, 2, axis=1)
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"." + A.tobytes(), np.float32, offset=1).reshape(2, 3)
    forms = [(A, B), ((A, B),), ([A, B],), ({"b": B, "a": A},), ({"left": A, "right": B},), (A.tolist(), B)]
    forms += [(a, B) for a in (np.asfortranarray(A), read_only, wide[:, ::2], unaligned, A.astype(">f4"))]
    for inputs in forms:
        assert_same(net.invoke(*inputs)[0], A - B, np.inf)
    assert_same(net.invoke(A, B, signature="minus")[0], A - B, np.inf)


@pytest.mark.parametrize(
    ("inputs", "error", "cause"),
    [
        ((A,), ValueError, "takes 2 inputs"),
        ((A, B.astype(np.float64)), TypeError, "'b' must be float32, not float64"),
        ((A, "text"), TypeError, "'b' must be float32"),
        ((A.T, B), ValueError, r"'a' must have shape \[2, 3\], not \[3, 2\]"),
        ((np.stack([A, A]), B), ValueError, "use predict"),
        (({"a": A},), ValueError, r"no value was given for the inputs \['b'\]"),
        (({"a": A, "c": B},), ValueError, "no input 'c'"),
        (({"a": A, "left": A},), ValueError, "given twice"),
        ((rq.QArray(A.astype(np.int8), rq.Quantization(1)), B), ValueError, "has no quantization"),
    ],
)
def test_bad_inputs_name_their_cause(inputs, error, cause):
    with pytest.raises(error, match=cause):
        rq.Interpreter(difference()).invoke(*inputs)


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"target": "tensorflow"}, ValueError, "unknown target 'tensorflow'; the targets are litert, "),
        ({"target": 3}, TypeError, "target must be"),
        ({"threads": 0}, ValueError, "threads must be from 1"),
        ({"threads": 1.5}, TypeError, "integer"),
        ({"max_memory": 100}, MemoryError, "raise max_memory"),
    ],
)
def test_bad_settings_name_their_cause(settings, error, cause):
    with pytest.raises(error, match=cause):
        rq.Interpreter(difference(), **settings)


def test_the_environment_caps_the_instruction_set():
    with using_isa("scalar"):
        assert rq.info()["isa"] == "scalar"
    with using_isa("mmx"), pytest.raises(ValueError, match='REQUANT_ISA is "mmx"'):
        rq.Interpreter(difference())


def test_free_sizes_change_between_calls(rng):
    calls = [list(rng.standard_normal((2, rows, 3), np.float32)) for rows in (5, 1, 900, 0, 2)]
    assert_matches(difference(signature=(-1, 3)), calls)


def test_a_failed_call_leaves_the_interpreter_usable():
    net = rq.Interpreter(difference(signature=(-1, 3)))
    with pytest.raises(rq.ModelError, match=r"\[3,3\] and \[2,3\] do not broadcast"):
        net.invoke(np.ones((3, 3), np.float32), B)
    assert_same(net.invoke(A, B)[0], A - B, np.inf)


def test_a_second_signature_runs_its_own_subgraph():
    first, second = difference(), one_op("ADD", [var("int32", (2,)), [10, 20]], [var("int32", (2,))])
    signatures = (*first.signatures, rq.Signature("plus", 1, {"x": 0}, {"y": 2}))
    net = rq.Interpreter(rq.Model(first.subgraphs + second.subgraphs, signatures))
    assert net.invoke({"x": [1, 2]}, signature="plus")[0].tolist() == [11, 22]
    assert net.trace([1, 2], signature="plus")[1].tolist() == [10, 20]
    with pytest.raises(ValueError, match=r"no signature 'times'; it has \['minus', 'plus'\]"):
        net.invoke(A, signature="times")


@pytest.mark.threaded
def test_predict_names_the_sample_that_fails():
    model = one_op("GATHER", [np.float32([1, 2, 3]), var("int32", (1,))], [var("float32", (1,))])
    indices = np.zeros(50, np.int32)
    indices[37] = 3
    with pytest.raises(ValueError, match=r"sample 37: node 0 \(GATHER\).*index 3 is outside"):
        rq.Interpreter(model, threads=2).predict(indices)


def test_predict_refuses_outputs_of_changing_shape():
    net = rq.Interpreter(one_op("WHERE", [var("bool", (1, 2))], [var("int64", ())]))
    with pytest.raises(ValueError, match="invoke them one by one"):
        net.predict(np.array([[True, True], [True, False]]))


def test_the_default_target_follows_the_format():
    assert rq.Interpreter(difference()).target == "litert"
    assert rq.Interpreter(difference().to_bytes("circle")).target == "luci"


def test_a_pickled_interpreter_keeps_its_settings():
    net = pickle.loads(pickle.dumps(rq.Interpreter(difference(), "tflm", 3)))
    assert (net.target, net.threads) == ("tflm", 3)
    assert_same(net.invoke(A, B)[0], A - B, np.inf)

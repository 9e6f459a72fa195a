"""The same scripts on requant.litert and on ai-edge-litert."""

import inspect
import math
import os
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from ai_edge_litert import compiled_model as their_compiled
from ai_edge_litert import interpreter as theirs

import requant as rq
from requant import litert as ours
from requant._model import Builder, Signature
from support.graphs import const, one_op, var
from support.shared import shared


def assert_alike(actual, expected, where="result"):
    assert type(actual) is type(expected), where
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key, value in expected.items():
            assert_alike(actual[key], value, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            assert_alike(*pair, f"{where}[{position}]")
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, where, strict=True)
    else:
        assert actual == expected, where


def on_both(script, path, resolver="BUILTIN_REF", **options):
    results = []
    for module in (ours, theirs):
        kernels = module.OpResolverType[resolver]
        net = module.Interpreter(str(path), experimental_op_resolver_type=kernels, **options)
        results.append(script(net, np.random.default_rng(0)))
    assert_alike(*results)


def feed(net, rng):
    for detail in net.get_input_details():
        net.set_tensor(detail["index"], rng.integers(-128, 128, detail["shape"]).astype(detail["dtype"]))


def call(net, rng):
    feed(net, rng)
    net.invoke()
    return [net.get_tensor(detail["index"]) for detail in net.get_output_details()]


@pytest.fixture
def digits():
    return rq.samples.digits().int8_path


def test_the_constructor_and_methods_are_litert_s():
    for name, function in inspect.getmembers(theirs.Interpreter, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            expected, actual = (
                inspect.signature(f).parameters for f in (function, getattr(ours.Interpreter, name))
            )
            assert list(actual) == list(expected), name


@pytest.mark.parametrize(
    "name",
    [
        "resnet8_int8",
        "resnet8_f32",
        "kws_dscnn_hybrid",
        "mobilenet_v1_025_128_uint8",
        "face_detection_sparse_f16",
        "wakeword_stateful_int8",
    ],
)
def test_details_are_equal_key_for_key(name):
    path = shared(f"corpus/models/{name}.tflite")

    def script(net, rng):
        before = (
            net.get_input_details(),
            net.get_output_details(),
            net.get_tensor_details(),
            net._get_ops_details(),
        )
        net.allocate_tensors()
        return (
            before,
            net.get_input_details(),
            net.get_output_details(),
            net.get_signature_list(),
            net.num_subgraphs(),
        )

    on_both(script, path)


@pytest.mark.parametrize("resolver", ["AUTO", "BUILTIN", "BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"])
def test_each_resolver_gives_its_own_numbers(resolver):
    def script(net, rng):
        net.allocate_tensors()
        return [call(net, rng) for _ in range(5)]

    on_both(script, shared("corpus/models/anomaly_autoencoder_int8.tflite"), resolver, num_threads=2)


def test_resizing_and_writing_in_place(digits):
    def script(net, rng):
        (x,), (y,) = net.get_input_details(), net.get_output_details()
        net.resize_tensor_input(x["index"], [3, *x["shape"][1:]], strict=True)
        net.allocate_tensors()
        resized = net.get_input_details(), net.get_output_details()
        first = call(net, rng)
        net.tensor(x["index"])()[1] = 7
        net.invoke()
        return resized, first, net.tensor(y["index"])().copy()

    on_both(script, digits)


def test_preserved_tensors_have_their_true_values(digits):
    def script(net, rng):
        net.allocate_tensors()
        call(net, rng)
        return [net.get_tensor(tensor.index) for tensor in rq.load(digits).tensors]

    on_both(script, digits, experimental_preserve_all_tensors=True)


@pytest.mark.parametrize("name", ["keyword_svdf_int8", "wakeword_stateful_int8"])
def test_state_is_kept_and_reset_alike(name):
    def script(net, rng):
        net.allocate_tensors()
        before = [call(net, rng) for _ in range(30)]
        net.reset_all_variables()
        return before, [call(net, rng) for _ in range(3)]

    on_both(script, shared(f"corpus/models/{name}.tflite"))


def test_signature_runners(digits):
    def script(net, rng):
        runner = net.get_signature_runner()
        ((name, detail),) = runner.get_input_details().items()
        batches = [rng.integers(-128, 128, (n, *detail["shape"][1:]), np.int8) for n in (2, 1)]
        return [runner(**{name: x}) for x in batches], runner.get_output_details(), net.get_signature_list()

    on_both(script, digits)


def test_an_intermediate_tensor_is_never_read_from_reused_memory(digits, rng):
    net = ours.Interpreter(model_content=digits.read_bytes())
    net.allocate_tensors()
    call(net, rng)
    with pytest.raises(ValueError, match="pass experimental_preserve_all_tensors=True"):
        net.get_tensor(net._get_ops_details()[0]["outputs"][0])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda net: net.set_tensor(0, np.zeros((1, 8, 8, 1), np.float32)),
        lambda net: net.set_tensor(0, np.zeros((8, 8), np.int8)),
        lambda net: net.get_tensor(999),
        lambda net: net.get_tensor_details(4),
        lambda net: net.get_signature_runner("missing"),
        lambda net: net.get_signature_runner()(wrong=np.zeros(1)),
        lambda net: net.resize_tensor_input(0, [1, 9, 9, 1], strict=True),
        lambda net: (net.resize_tensor_input(0, [2, 8, 8, 1]), net.invoke()),
        lambda net: type(net)(),
        lambda net: type(net)("no/such/file.tflite"),
        lambda net: type(net)(model_content=b"not a model at all"),
        lambda net: type(net)(model_content=b"x", num_threads=1.5),
    ],
)
def test_mistakes_raise_the_exception_that_litert_raises(digits, mistake):
    def script(net, rng):
        net.allocate_tensors()
        with pytest.raises((ValueError, RuntimeError)) as raised:
            mistake(net)
        return isinstance(raised.value, RuntimeError)

    on_both(script, digits)


def test_what_cannot_be_reproduced_is_said(digits):
    with pytest.raises(ValueError, match="loads no delegates"):
        ours.Interpreter(digits, experimental_delegates=[object()])


@pytest.mark.parametrize("make", ["load_delegate", "Delegate"])
def test_a_script_goes_on_without_its_optional_delegate(make):
    for kind in (OSError, ValueError):
        with pytest.raises(kind, match=r"libedgetpu\.so\.1: requant loads no delegates"):
            getattr(ours, make)("libedgetpu.so.1", {"device": "usb"})


def test_batching_by_resizing_the_output_too(digits):
    def script(net, rng):
        (x,), (y,) = net.get_input_details(), net.get_output_details()
        net.resize_tensor_input(x["index"], [4, *x["shape"][1:]])
        net.resize_tensor_input(y["index"], [4, 3])
        resized = net.get_output_details()
        net.allocate_tensors()
        return resized, call(net, rng), net.get_output_details()

    on_both(script, digits)


def custom(op="Mystery"):
    return one_op(op, [var("int8", (1, 4), (0.5, 0))], [var("int8", (1, 4), (0.5, 0))]).to_bytes()


def gather_out_of_range(make, digits):
    model = one_op("GATHER", [const(np.float32([1, 2])), var("int32", (1,))], [var("float32", (1,))])
    net = make(model_content=model.to_bytes())
    net.allocate_tensors()
    net.set_tensor(net.get_input_details()[0]["index"], np.int32([2]))
    return net.invoke


def bad_resize(make, digits):
    net = make(str(digits))
    net.resize_tensor_input(0, [1, 8, 8])
    return net.allocate_tensors


@pytest.mark.parametrize(
    ("prepare", "kind"),
    [
        (gather_out_of_range, ValueError),
        (bad_resize, rq.ModelError),
        (lambda make, _: make(model_content=custom()).allocate_tensors, rq.UnsupportedError),
        (lambda make, digits: partial(make(str(digits)).resize_tensor_input, 1, [7, 7]), ValueError),
    ],
)
def test_what_is_a_runtime_error_in_litert_is_that_and_our_own_type(digits, prepare, kind):
    for module in (theirs, ours):
        step = prepare(
            partial(module.Interpreter, experimental_op_resolver_type=module.OpResolverType.BUILTIN_REF),
            digits,
        )
        with pytest.raises(RuntimeError) as raised:
            step()
    assert isinstance(raised.value, kind)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), RuntimeError)


def test_a_model_that_cannot_run_is_described(tmp_path):
    (path := tmp_path / "custom.tflite").write_bytes(custom())
    on_both(lambda net, _: (net.get_input_details(), net.get_tensor_details(), net._get_ops_details()), path)


def test_state_is_read_and_set():
    path = shared("corpus/models/mnist_lstm_int8.tflite")
    state = [tensor for tensor in rq.load(path).tensors if tensor.is_variable]

    def script(net, rng):
        net.allocate_tensors()
        seen = [[net.get_tensor(tensor.index) for tensor in state], call(net, rng)]
        seen.append([net.get_tensor(tensor.index) for tensor in state])
        for tensor in state:
            net.set_tensor(tensor.index, rng.integers(-99, 99, tensor.shape).astype(tensor.dtype))
        return seen, [net.get_tensor(tensor.index) for tensor in state], call(net, rng)

    on_both(script, path)


def test_set_state_reaches_the_next_call():
    path = shared("corpus/models/keyword_svdf_int8.tflite")
    state = [tensor.index for tensor in rq.load(path).tensors if tensor.is_variable]

    def script(net, rng):
        net.allocate_tensors()
        for index in state:
            net.tensor(index)()[...] = rng.integers(-99, 99, net.get_tensor(index).shape)
        call(net, rng)
        return [net.get_tensor(index) for index in state]

    on_both(script, path)


def test_preserved_tensors_can_be_read_before_a_call(digits):
    def script(net, rng):
        net.allocate_tensors()
        arrays = [net.get_tensor(node["outputs"][0]) for node in net._get_ops_details()]
        return [(array.shape, array.dtype) for array in arrays]

    on_both(script, digits, experimental_preserve_all_tensors=True)


def test_a_result_that_is_still_viewed_is_kept_and_warned_of(digits):
    def script(net, rng):
        net.allocate_tensors()
        call(net, rng)
        row = net.tensor(net.get_output_details()[0]["index"])()[0]
        for step in (net.allocate_tensors, lambda: call(net, np.random.default_rng(5))):
            is_ours = isinstance(net, ours.Interpreter)
            with pytest.warns(RuntimeWarning, match="old values") if is_ours else pytest.raises(RuntimeError):
                step()
        kept = row.copy()
        del row
        return kept, call(net, rng)

    on_both(script, digits)


def test_an_input_may_stay_viewed(digits):
    net = ours.Interpreter(digits)
    net.allocate_tensors()
    (x := net.tensor(0)())[...] = 5
    net.invoke()
    assert_alike(
        net.get_tensor(net.get_output_details()[0]["index"]), rq.Interpreter(digits, "xnnpack").invoke(x)[0]
    )


def test_the_less_usual_ways_in(digits):
    results = []
    for module in (ours, theirs):
        net = module.InterpreterWithCustomOps([], model_path=os.fsencode(digits))
        runner, inner = module.SignatureRunner(net, "serving_default"), net._interpreter
        graph = (
            inner.NumNodes(),
            inner.NodeName(0),
            inner.NodeInputs(0),
            inner.InputIndices(),
            inner.OutputIndices(),
        )
        tensor = [getattr(inner, f"Tensor{part}")(0, 0) for part in ("Name", "Size", "Type", "Quantization")]
        flag = net.experimental_compress_quantization_zero_points
        results.append((graph, tensor, flag, runner(image=np.ones((1, 8, 8, 1), np.int8))))
    assert_alike(*results)
    assert ours.Interpreter(digits.read_bytes(), num_threads=1000).num_subgraphs() == 1


def compiled_on_both(script, path, mode=None):
    results = []
    for module in (ours, their_compiled):
        options = mode and module.Options(
            cpu_options=module.CpuOptions(kernel_mode=module.CpuKernelMode[mode])
        )
        with module.CompiledModel.from_file(str(path), options=options) as model:
            results.append(script(model, np.random.default_rng(0)))
    assert_alike(*results)


def run_compiled(model, rng):
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer in inputs:
        details = buffer.get_tensor_details()
        buffer.write(rng.integers(-128, 128, details["shape"]).astype(details["dtype"]))
    model.run_by_index(0, inputs, outputs)
    details = [buffer.get_tensor_details() for buffer in outputs]
    return details, [y.read(math.prod(d["shape"]), d["dtype"]) for y, d in zip(outputs, details, strict=True)]


@pytest.mark.parametrize("name", ["CompiledModel", "TensorBuffer"])
def test_a_compiled_model_has_litert_s_methods(name):
    for method, function in inspect.getmembers(getattr(their_compiled, name), inspect.isroutine):
        if not method.startswith("_"):
            actual = getattr(getattr(ours, name), method)
            assert list(inspect.signature(actual).parameters) == list(inspect.signature(function).parameters)


@pytest.mark.parametrize("mode", [None, "XNNPACK", "REFERENCE", "BUILTIN"])
def test_a_compiled_model_gives_the_numbers_of_its_kernels(mode):
    path = shared("corpus/models/kws_dscnn_int8.tflite")
    compiled_on_both(lambda model, rng: [run_compiled(model, rng) for _ in range(20)], path, mode)


@pytest.mark.parametrize("has_signature", [True, False])
def test_a_compiled_model_describes_and_orders_its_tensors_alike(tmp_path, has_signature):
    builder = Builder()
    z, a = (
        builder.input("float32", (n, 3), name=name, shape_signature=(-1, 3))
        for name, n in [("z", 1), ("a", 2)]
    )
    less, more = (
        builder.tensor("float32", (2, 3), name=name, shape_signature=(-1, 3)) for name in ("y", "b")
    )
    builder.node("SUB", [z, a], [less])
    builder.node("ADD", [z, a], [more])
    signature = Signature("both", 0, {"u": a, "v": z}, {"more": more, "the rest": less})
    replace(builder.model([less, more]), signatures=[signature] * has_signature).save(
        path := tmp_path / "m.tflite"
    )

    def script(model, rng):
        key, names = next(iter(model.get_signature_list().items()))
        seen = [
            model.get_signature_by_index(0),
            model.get_num_signatures(),
            model.get_signature_index("none"),
        ]
        seen += [model.get_input_tensor_details(key), run_compiled(model, rng)]
        model.resize_input_tensor_by_name(key, "u" if has_signature else "a", [5, 3])
        seen += [model.get_output_tensor_details(key), model.get_output_buffer_requirements(1)]
        inputs = {name: model.create_input_buffer_by_name(key, name) for name in names["inputs"]}
        outputs = {name: model.create_output_buffer_by_name(key, name) for name in names["outputs"]}
        for buffer in inputs.values():
            buffer.write(rng.random(buffer.get_tensor_details()["shape"], np.float32))
        model.run_by_name(key, inputs, outputs)
        return seen, {name: buffer.read(15, np.float32) for name, buffer in outputs.items()}

    compiled_on_both(script, path)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda model: model.create_input_buffers(0)[0].write(np.zeros(99, np.int8)),
        lambda model: model.create_output_buffers(0)[0].read(11, np.int8),
        lambda model: model.create_input_buffer_by_name("serving_default", "missing"),
        lambda model: model.get_input_tensor_details("missing"),
        lambda model: model.run_by_index(0, [], model.create_output_buffers(0)),
        lambda model: model.resize_input_tensor(0, [1, 9, 8, 1]),
        lambda model: model.from_file("no/such/file.tflite"),
        lambda model: model.from_buffer(b"not a model at all"),
    ],
)
def test_mistakes_with_a_compiled_model_are_runtime_errors(digits, mistake):
    for module in (ours, their_compiled):
        with pytest.raises(RuntimeError):
            mistake(module.CompiledModel.from_file(str(digits)))


def test_a_compiled_model_refuses_other_hardware(digits):
    with pytest.raises(RuntimeError, match="no GPU or NPU"):
        ours.CompiledModel.from_file(digits, ours.HardwareAccelerator.GPU)


def test_host_memory_is_shared_with_a_compiled_model(digits, rng):
    x, y = np.zeros((1, 8, 8, 1), np.int8), np.zeros((1, 10), np.int8)
    buffers = [[ours.TensorBuffer.create_from_host_memory(array)] for array in (x, y)]
    x[...] = rng.integers(-128, 128, x.shape)
    ours.CompiledModel.from_file(digits).run_by_index(0, *buffers)
    assert_alike(y, rq.Interpreter(digits, "xnnpack").invoke(x)[0])


def test_a_compiled_model_keeps_inputs_of_one_name_apart():
    builder = Builder()
    a, b = (builder.input("float32", (2,), name="") for _ in range(2))
    builder.node("SUB", [a, b], [difference := builder.tensor("float32", (2,))])
    model = ours.CompiledModel.from_buffer(builder.model([difference]).to_bytes())
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer, values in zip(inputs, np.float32([[5, 7], [1, 2]]), strict=True):
        buffer.write(values)
    model.run_by_index(0, inputs, outputs)
    assert outputs[0].read(2, np.float32).tolist() == [4, 5]
